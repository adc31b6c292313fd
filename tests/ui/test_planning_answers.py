"""The charts, headings and totals that a planner reads."""

import numpy as np
import pytest

from castclaw_gui.charts.answer_chart import build_answer_chart
from castclaw_gui.charts.forecast_charts import build_forecast_chart
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.report.answer_layout import build_answer_layout
from castclaw_gui.report.series_section import build_series_section
from castclaw_gui.session.dialogue.answer_table import AnswerTable
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.grid_driver import GridDriver
from tests.planning_data import generate_budgeted_sales

NORTH, SOUTH = (Scope(keys=(("region", (name,)),)) for name in ("North", "South"))


def build_table(panel_analyst, **fields):
    return AnswerTable.from_result(answer_query(panel_analyst.state, Query(**fields)))


def test_the_bars_of_an_explanation_are_the_effects_of_its_causes(panel_analyst):
    table = build_table(panel_analyst, explain=True, scope=SOUTH)
    chart = build_answer_chart(table, "")
    _, *stacks, net = chart.marks
    totals = {bars.name: np.sum(bars.y - bars.base) for bars in stacks}
    effects = dict(zip(table.get_column("cause"), table.get_column("value"), strict=True))
    assert totals["level"] == pytest.approx(effects["level"])
    assert net.y.sum() == pytest.approx(table.get_column("difference")[0])
    assert build_answer_layout(table).headers == ["cause", "effect"]


def test_the_bars_of_lead_time_demand_are_units(panel_analyst):
    table = build_table(panel_analyst, service_level=95, lead_time=2)
    (bars,) = build_answer_chart(table, "").marks
    assert (bars.name, bars.y.tolist()) == ("units", table.get_column("value"))


def test_a_chart_of_chances_omits_the_threshold(panel_analyst):
    table = build_table(panel_analyst, chance="above", compare_to="budget", per="month")
    (line,) = build_answer_chart(table, "").marks
    assert line.name == "chance" and line.y.max() <= 1


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"compare_to": "budget"}, ["the forecast", "budget"]),
        ({"scope": NORTH, "compare_scope": SOUTH}, ["North", "South"]),
    ],
)
def test_the_headings_and_lines_of_a_comparison_name_its_sides(panel_analyst, fields, expected):
    table = build_table(panel_analyst, per="month", **fields)
    assert build_answer_layout(table).headers[1:3] == expected
    assert [mark.name for mark in build_answer_chart(table, "").marks if mark.name] == expected


def test_the_history_is_the_sum_of_the_series_before_and_after_the_task(driver, tmp_path):
    table = generate_budgeted_sales().rename(columns={"units": "nights"})
    table.to_csv(path := tmp_path / "nights.csv", index=False)
    expected = table.dropna().groupby("month")["nights"].sum().tolist()
    file = Attachment(path, "data", ReadOptions(by=("region", "product")))
    task = TaskCommand(target="nights", horizon=3, models=("seasonal-naive",), budget=0)
    for request in (Request([file]), Request(commands=[task])):
        driver.workspace.view_model.send_request(request)
        chart = build_forecast_chart(driver.wait_until_idle())
        content = driver.open_tab(driver.workspace.data).table.table_model.content
        assert content.get_cells(0)[1] == expected[0]
        assert next(m for m in chart.marks if m.role == "history").y.tolist() == expected


@pytest.mark.slow
def test_an_update_ends_with_the_changes_and_shows_group_totals(driver, panel_analyst, tmp_path):
    driver.window.open_files([panel_analyst.session.record.path])
    driver.wait_until_idle()
    driver.trigger_action("Freeze the cycle")
    driver.submit_form(name="April")
    driver.wait_until_idle()
    generate_budgeted_sales(month_count=41).to_csv(path := tmp_path / "may.csv", index=False)
    driver.drop_files(path)
    state = driver.wait_until_idle()
    assert "Since v1 “April”" in driver.read_labels(driver.workspace.chat.cards[-1])
    driver.click_button("Other settings")
    assert "Action limit" in driver.chat_text and "Budget" not in driver.chat_text
    changes = build_table(driver, review="changes", group_by=("series",))
    assert {"now", "before"} <= set(build_answer_layout(changes).headers)
    (bars,) = build_answer_chart(changes, "").marks
    assert bars.y.tolist() == changes.get_column("difference")

    assert state.task.ensemble
    north = load_series_results(state).final[:3, 0].sum()
    assert GridDriver(driver).get_value("North", "Jun 2024") == pytest.approx(north)
    totals = next(b for b in build_series_section(state).blocks if b.title == "Group totals")
    name, _, point, low, high = totals.rows[0]
    assert (name, point) == ("North", pytest.approx(north)) and low < point < high
