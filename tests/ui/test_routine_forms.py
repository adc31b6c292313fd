import pytest
from PySide6.QtWidgets import QLineEdit

from castclaw_gui.project import events as ev
from tests.synthetic import generate_series, write_csv


def write_update(table, day, directory):
    """Write the three days before `day`, and the plan for `day`, so that no model is trained."""
    rows = table[(day - 3) * 24 : (day + 1) * 24]
    return write_csv(rows.assign(load=rows["load"][:-24]), directory / f"plant_{day}.csv")


@pytest.mark.slow
def test_patterns_outputs_and_templates_in_the_window(forecast_driver, tmp_path):
    driver, table = forecast_driver, generate_series(seed=1, rows=94 * 24)
    driver.trigger_action("Sources and outputs")
    driver.submit_form(**{"source 0": "plant_*.csv", "path": "bid_{date}.csv"})
    before = driver.wait_until_idle()
    driver.drop_files(*(write_update(table, day, tmp_path) for day in (92, 91)))
    state = driver.wait_until_idle()
    assert len(state.list_events(ev.TaskSet, len(before.events))) == 1
    [bid_path] = tmp_path.glob("bid_*.csv")
    assert f"Wrote {bid_path.name}" in driver.chat_text
    driver.trigger_action("Save the task as a template")
    driver.choose_file(tmp_path / "task.json")
    driver.trigger_action("Undo")
    assert driver.wait_until_idle().data.dataset == before.data.dataset

    (tmp_path / "other").mkdir()
    driver.trigger_action("New from a pattern or template")
    paths = {"data": "plant*.csv", "template": "task.json", "output_directory": "other"}
    for name, path in paths.items():
        driver.dialog.fields[name].findChild(QLineEdit).setText(str(tmp_path / path))
    driver.dialog.accept()
    assert driver.wait_until_idle().task.prior_column == "plan"
    assert [path.name for path in (tmp_path / "other").iterdir()] == [bid_path.name]
