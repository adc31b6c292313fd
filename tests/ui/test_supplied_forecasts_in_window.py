"""The roles of dropped columns, and the leaderboard in the Backtest tab."""

import pytest

from castclaw_gui.domain.commands import TaskCommand
from tests.desktop import wait_until
from tests.vendors import generate_vendors, write_column


def select_item(box, data):
    box.setCurrentIndex(box.findData(data))
    box.activated.emit(box.currentIndex())


@pytest.mark.slow
def test_dropped_columns_get_their_roles_and_are_ranked(driver, tmp_path):
    table = generate_vendors().assign(budget=100.0, wind=lambda t: t.cirrus[::-1].to_numpy())
    driver.drop_files(write_column(table.load[:-3], tmp_path / "load.csv", "load"))
    driver.wait_until_idle()
    table[["acme", "budget", "wind", "cirrus"]].to_csv(tmp_path / "mixed.csv")
    for path, answers in (
        (
            tmp_path / "mixed.csv",
            ("each column", "A forecast", "A reference", "A driver", "Not used"),
        ),
        (write_column(table.borealis, tmp_path / "borealis.csv", "forecast"), ("A forecast",)),
    ):
        driver.drop_files(path)
        for answer in answers:
            driver.wait_until_idle()
            driver.click_button(answer, driver.workspace.chat)
        driver.wait_until_idle()
    driver.workspace.view_model.send_commands(TaskCommand(horizon=3, models=("prior",), budget=0))
    task = driver.wait_until_idle().task
    assert (task.supplied_columns, task.reference) == (("acme", "borealis"), "budget")
    assert (task.known, task.past) == (("wind",), ())

    view = driver.open_tab(driver.workspace.backtest).leaderboard
    select_item(view.subject, "supplied")
    select_item(view.breakdown, "weekday")
    wait_until(lambda: "acme in 6 and borealis in 1" in view.summary.text())
    assert view.table.table_model.content.row_count == 14
    select_item(view.subject, "removal")
    wait_until(lambda: "Without acme, MAE would rise" in view.summary.text())

    pane = driver.open_tab(driver.workspace.data)
    pane.columns.setCurrentText("acme")
    select_item(pane.role, "")
    task = driver.wait_until_idle().task
    assert (task.supplied_columns, task.known) == (("borealis",), ("wind",))


def test_open_takes_several_files_and_finds_the_actuals(driver, tmp_path):
    table = generate_vendors()
    write_column(table.acme, tmp_path / "acme_20230401.csv", "forecast")
    write_column(table.load[:-3], tmp_path / "meter.csv", "load")
    driver.trigger_action("Open or add")
    driver.dialog.setDirectory(str(tmp_path))
    driver.choose_file('"acme_20230401.csv" "meter.csv"')
    driver.wait_until_idle()
    driver.click_button("A forecast", driver.workspace.chat)
    state = driver.wait_until_idle()
    assert (state.data.target, state.settings.supplied_columns) == ("load", ("acme",))
    assert driver.window.path.stem == "meter"
