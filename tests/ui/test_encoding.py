"""The dialog that changes a file's encoding."""

from PySide6.QtCore import Qt

from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.agent.test_encoding import MISREAD, garble_name, write_table
from tests.desktop import wait_until


def test_choosing_a_preview_corrects_the_column_names(driver, tmp_path):
    driver.drop_files(write_table(tmp_path / "first.csv", "sales"))
    driver.wait_until_idle()
    file = Attachment(write_table(tmp_path / "sales.csv", "销量"), "data", MISREAD)
    driver.workspace.view_model.send_request(Request([file]))
    assert driver.wait_until_idle().columns == [garble_name("销量")]
    driver.trigger_action("Text encoding")
    dialog = driver.dialog
    wait_until(dialog.preview_list.count)
    (item,) = dialog.preview_list.findItems("date, 销量", Qt.MatchFlag.MatchContains)
    dialog.preview_list.setCurrentItem(item)
    driver.click_button("Read again", dialog)
    assert driver.wait_until_idle().columns == ["销量"]
