"""The planning grid and the planning cycle, in the real window."""

import pandas as pd
import pytest
from PySide6.QtCore import QItemSelection, QItemSelectionModel, QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.project import events as ev
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.desktop import LEFT_BUTTON
from tests.grid_driver import GridDriver
from tests.synthetic import generate_product_sales


@pytest.fixture
def grid_driver(driver, panel_analyst):
    driver.window.open_files([panel_analyst.session.record.path])
    driver.wait_until_idle()
    return GridDriver(driver)


def test_the_forecast_tab_replaces_the_grid_of_a_closed_project(driver, grid_driver):
    workspace = driver.workspace
    assert workspace.tabs.currentWidget() is workspace.series
    driver.window.close_project()
    driver.wait_until_idle()
    assert workspace.tabs.currentWidget() is workspace.forecast


def test_a_group_is_overridden_around_a_locked_series_and_restored(driver, grid_driver):
    header = grid_driver.view.verticalHeader()
    arrow = QPoint(20, header.sectionViewportPosition(grid_driver.find_row("North")) + 8)
    QTest.mouseClick(header.viewport(), LEFT_BUTTON, pos=arrow)
    driver.wait_until_idle()
    assert grid_driver.list_names() == ["", "North", "North / Food", "North / Drinks", "South"]
    food, north, total = (
        grid_driver.get_value(n, "Jun 2024") for n in ("North / Food", "North", "")
    )
    grid_driver.trigger_action("North / Food", "Jun 2024", "Lock")
    position = grid_driver.view.horizontalScrollBar().value()

    grid_driver.type_entry("North", "Jun 2024", "2000", "new listing")
    assert grid_driver.get_value("North", "Jun 2024") == pytest.approx(2000)
    assert grid_driver.get_value("North / Food", "Jun 2024") == food
    assert grid_driver.get_value("", "Jun 2024") == pytest.approx(total + 2000 - north)
    assert "new listing" in grid_driver.get_tooltip("North / Drinks", "Jun 2024")
    assert "Locked" in grid_driver.get_tooltip("North / Food", "Jun 2024")
    assert "new listing" not in grid_driver.get_tooltip("North / Food", "Jun 2024")
    assert not grid_driver.get_tooltip("South", "Jun 2024") and not grid_driver.get_tooltip(
        "North", "Jul 2024"
    )
    assert grid_driver.view.currentIndex() == grid_driver.find_index("North", "Jun 2024")
    assert grid_driver.view.horizontalScrollBar().value() == position
    details = grid_driver.read_details("Jun 2024")
    assert details["overrides"] == pytest.approx(2000 - north)
    assert details["gap"] == pytest.approx(2000 - details["reference"])
    assert (
        grid_driver.pane.plot.chart.title == driver.workspace.view_model.selected_series == "North"
    )
    assert {"80% band", "statistical", "budget"} <= {
        m.name for m in grid_driver.pane.plot.chart.marks
    }

    grid_driver.trigger_action("North / Drinks", "Jun 2024", "Remove the override")
    assert "of a higher level" in driver.chat_text
    grid_driver.trigger_action("North / Food", "Jun 2024", "Unlock")
    grid_driver.type_entry("North", "Jun 2024", "+10%", "promotion")
    assert grid_driver.get_value("North / Food", "Jun 2024") == pytest.approx(1.1 * food)
    driver.trigger_action("Undo the last")
    driver.wait_until_idle()
    assert grid_driver.get_value("North", "Jun 2024") == pytest.approx(2000)
    QTest.keyClick(grid_driver.view, Qt.Key.Key_Delete)
    driver.wait_until_idle()
    assert grid_driver.get_value("North", "Jun 2024") == pytest.approx(north)


def test_a_block_is_copied_pasted_and_imported_in_any_order_of_levels(
    driver, grid_driver, tmp_path
):
    driver.click_button("Levels…")
    driver.submit_form(level_1="category", level_2="region", level_3="none")
    grid_driver.pane.grid.periods.setCurrentText("Quarters")
    driver.wait_until_idle()
    assert grid_driver.list_names() == ["", "Food", "Drinks"]
    corners = grid_driver.find_index("Food", "Q2 2024"), grid_driver.find_index("Drinks", "Q3 2024")
    flags = QItemSelectionModel.SelectionFlag.ClearAndSelect
    grid_driver.view.selectionModel().select(QItemSelection(*corners), flags)
    QTest.keyClick(grid_driver.view, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    block = [line.split("\t") for line in QApplication.clipboard().text().splitlines()]
    assert float(block[1][0]) == grid_driver.get_value("Drinks", "Q2 2024")

    for text in ("1\t2\t3\t4", "many\t1"):
        grid_driver.paste_text(text)
    assert "do not fit" in driver.chat_text and "“many” is not a value" in driver.chat_text
    grid_driver.paste_text(f"{block[0][0]}\t1,500\n{block[1][0]}\t4000\n")
    driver.submit_form(reason="sales meeting")
    assert len(driver.wait_until_idle().statements) == 2
    values = [grid_driver.get_value(name, "Q3 2024") for name in ("", "Food", "Drinks")]
    assert values == pytest.approx([5500, 1500, 4000])

    (path := tmp_path / "overrides.csv").write_text(
        "category,month,value,reason\nFood,2024-10-01,321,from sales\n"
    )
    driver.trigger_action("Import overrides")
    driver.choose_file(path)
    driver.wait_until_idle()
    assert grid_driver.get_value("Food", "Q4 2024") == pytest.approx(321)

    grid_driver.pane.grid.periods.setCurrentText("Fiscal years")
    driver.wait_until_idle()
    driver.click_button("June", driver.workspace.chat)
    driver.wait_until_idle()
    assert grid_driver.get_value("Food", "FY2025") == pytest.approx(1500 + 321)


def test_a_cycle_is_reviewed_frozen_exported_compared_and_scored(driver, grid_driver, tmp_path):
    exceptions = grid_driver.pane.exception_list
    grid_driver.pane.page_bar.setCurrentIndex(1)
    exceptions.table.selectRow(0)
    assert exceptions.exceptions[0].name == "South / Tea"
    driver.click_button("Show in the grid")
    driver.wait_until_idle()
    assert grid_driver.view.list_selected_cells()[0].node.name == "South / Tea"
    assert driver.workspace.view_model.selected_series == "South / Tea"
    grid_driver.pane.page_bar.setCurrentIndex(1)
    driver.click_button("Mark as reviewed")
    driver.wait_until_idle()
    assert [e.name for e in exceptions.exceptions if e.is_reviewed] == ["South / Tea"]

    driver.trigger_action("Freeze the cycle")
    assert "Give the cycle a name" in driver.submit_form().error_label.text()
    driver.submit_form(name="April")
    driver.trigger_action("Export layouts")
    driver.submit_form(name="ERP", columns="region=PLANT, time, forecast=QTY, cycle", decimals="0")
    driver.wait_until_idle()
    driver.trigger_action("Export the forecast")
    driver.submit_form()
    driver.choose_file(tmp_path / "erp.csv")
    driver.wait_until_idle()
    exported = pd.read_csv(tmp_path / "erp.csv")
    assert exported.iloc[0][["PLANT", "QTY", "cycle"]].tolist() == [
        "North",
        grid_driver.get_value("North", "May 2024"),
        "April",
    ]

    grid_driver.pane.page_bar.setCurrentIndex(0)
    grid_driver.type_entry("North", "May 2024", "+100", "late order", Qt.Key.Key_Down)
    assert "late order" in grid_driver.get_tooltip("North", "May 2024")
    assert not grid_driver.get_tooltip("South", "May 2024")
    for text, review in (("What changed since", "changes"), ("Accuracy by lag", "accuracy")):
        driver.trigger_action(text)
        answer = driver.wait_until_idle().find_last_event(ev.QueryAnswered).payload
        assert answer.query.review == review and grid_driver.pane.answer_table.isVisible()


def test_promotions_get_rows_for_baseline_and_uplift_and_a_what_if(driver, tmp_path):
    generate_product_sales(count=8, weeks=110, ahead=4).to_csv(tmp_path / "p.csv", index=False)
    file = Attachment(tmp_path / "p.csv", "data", ReadOptions(by=("sku",)))
    task = TaskCommand(target="units", horizon=4, models=("seasonal-naive",), budget=0)
    driver.workspace.view_model.send_request(Request([file], commands=[task]))
    driver.wait_until_idle()
    grid_driver = GridDriver(driver)
    table = grid_driver.model.content.table
    past = [
        grid_driver.read_details(column.label) for column in table.columns if not column.is_future
    ]
    assert max(values["uplift"] for values in past) > 0
    assert all(v["baseline"] + v["uplift"] == pytest.approx(v["actual"]) for v in past)
    grid_driver.trigger_action("0003", table.columns[-1].label, "What if…")
    driver.submit_form(how="is", size="1")
    assert driver.wait_until_idle().versions[-1].status == "scenario"
    assert "for 0003" in driver.chat_text


def test_products_are_changed_and_their_lead_time_demand_is_shown(driver, grid_driver):
    QTest.keyClicks(grid_driver.pane.grid.search, "bread")
    driver.wait_until_idle()
    name = "North / Bread"
    grid_driver.trigger_action(name, "Jul 2024", "Product change…")
    driver.submit_form(kind="is phased out")
    driver.wait_until_idle()
    assert grid_driver.get_value(name, "Jun 2024") > 0 == grid_driver.get_value(name, "Jul 2024")
    driver.trigger_action("Product change")
    driver.submit_form(product="Rye bread", kind="launches like", other="Milk", percent="50")
    driver.wait_until_idle()
    grid_driver.type_entry("North / Rye bread", "Aug 2024", "77", "first order")
    assert grid_driver.get_value("North / Rye bread", "Aug 2024") == pytest.approx(77)
    grid_driver.trigger_action(name, "Jul 2024", "Demand over a lead time…")
    driver.submit_form(lead_time="2")
    query = driver.wait_until_idle().find_last_event(ev.QueryAnswered).payload.query
    assert (query.lead_time, query.service_level) == (2, 95)
    assert dict(query.scope.keys)["product"] == ("Bread",)


def test_a_short_pane_keeps_the_rows_of_the_grid_after_an_answer(driver, grid_driver):
    pane, view = grid_driver.pane, grid_driver.view
    driver.window.resize(1366, 640)
    driver.send_message("total by region")
    pane.page_bar.setCurrentIndex(0)
    driver.wait_until_idle()
    assert view.viewport().height() >= 3 * view.verticalHeader().defaultSectionSize()


def test_the_plan_is_the_default_export_and_another_suffix_is_refused(
    driver, grid_driver, tmp_path
):
    for name in ("plan.xlsx", "plan.pdf"):
        driver.trigger_action("Export the forecast")
        driver.submit_form()
        driver.choose_file(tmp_path / name)
        driver.wait_until_idle()
    assert (tmp_path / "plan.xlsx").read_bytes().startswith(b"PK")
    assert not (tmp_path / "plan.pdf").exists() and "but this export is" in driver.chat_text


def test_a_file_that_continues_the_data_is_an_update_without_a_question(driver, tmp_path):
    table = generate_product_sales(count=3, weeks=40).drop(columns="promotion")
    times = table[table.columns.difference(["sku", "units"])[0]]
    table[times < times.max()].to_csv(tmp_path / "to_june.csv", index=False)
    table.to_csv(tmp_path / "to_july.csv", index=False)
    file = Attachment(tmp_path / "to_june.csv", "data", ReadOptions(by=("sku",)))
    task = TaskCommand(target="units", horizon=2, models=("seasonal-naive",))
    driver.workspace.view_model.send_request(Request([file], commands=[task]))
    driver.wait_until_idle()
    driver.drop_files(tmp_path / "to_july.csv")
    driver.wait_until_idle()
    assert driver.state.data.role == "update"
