"""Exporting the brief from the window."""

from pypdf import PdfReader

from castclaw_gui.project.brief_note import get_note
from castclaw_gui.system.settings import Settings


def test_the_dialog_records_the_note_and_writes_the_brief(forecast_driver, tmp_path):
    forecast_driver.trigger_action("Export the brief")
    note_field = forecast_driver.dialog.fields["note"]
    note_field.setPlainText("x" * 700)
    assert "has room for 600" in forecast_driver.submit_form().error_label.text()
    note_field.setPlainText("Mind the frost.")
    forecast_driver.submit_form(author="A. Lindqvist")
    forecast_driver.choose_file(tmp_path / "b.pdf")
    assert get_note(forecast_driver.wait_until_idle()) == "Mind the frost."
    text = " ".join(PdfReader(tmp_path / "b.pdf").pages[0].extract_text().split())
    assert "Mind the frost." in text and "A. Lindqvist" in text
    assert Settings.load().author == "A. Lindqvist"
