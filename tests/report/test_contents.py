"""The report's content, for a run in each possible state."""

import hashlib
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.domain.commands import Constraint, Hypothesis, Override, Stop, TaskCommand
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.report.comparison import compare_intervention, list_interventions
from castclaw_gui.report.exports import REPORT_FORMATS, render_report
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from tests.report.readers import read_json_items, read_page_texts, read_sheets
from tests.synthetic import generate_series, write_csv

OVERRIDE = Override(scope=Scope(hours=(3,)), value=7, reason="shut")


def test_first_page_has_summary_and_later_pages_have_audit_details(analyst):
    table = generate_series()
    state = analyst.start_run(table.assign(plan=table["plan"] - 15 * (table.index.hour > 17)))
    first_page, *rest = read_page_texts(state)
    stop, body = state.stop_event.payload, " ".join(rest)
    assert f"Decision: Revise to {state.active.id}" in first_page
    assert (
        format_number(stop.expected_error) in first_page
        and format_number(analyst.numbers.point.max()) in first_page
    )
    assert all(" ".join(warning.split()) in first_page for warning in state.warnings)
    digest = hashlib.sha256((analyst.directory / "series.csv").read_bytes()).hexdigest()
    assert digest in body.replace(" ", "") and state.events[-1].hash in body
    assert f"({state.active.id}) against plan (v1)" in body
    assert all(check.text[:40] in body for check in analyst.list_payloads(ev.CheckCompleted)[-3:])
    assert all(f"{value:.1f}" in body for value in analyst.numbers.point)


@pytest.mark.slow
def test_every_item_has_one_of_the_four_labels(analyst):
    state = analyst.start_run(generate_series(), OVERRIDE, country="DE")
    for around in (None, 1):
        report_items = read_json_items(state, around=around).values()
        labels = {row["Label"] for item in report_items for row in item.get("rows", ())}
        labels |= {item["label"] for item in report_items if item["type"] != "table"}
        assert labels == set(get_args(ev.Label))


@pytest.mark.slow
def test_workbook_and_json_contain_recorded_values(analyst):
    state = analyst.start_run(generate_series(), OVERRIDE)
    rows, numbers = read_json_items(state)["Forecast"]["rows"], analyst.numbers
    assert [row["Forecast"] for row in rows] == numbers.point.tolist()
    assert [row["Without overrides"] for row in rows] == numbers.validated.tolist()
    assert [row["q30"] for row in rows] == numbers.quantiles[:, 2].tolist()
    workbook = read_sheets(render_report("xlsx", state))
    assert [row[1] for row in workbook["Forecast"][1:]] == pytest.approx(numbers.point)
    assert workbook["Forecast"][2][0] == generate_series().index[-23]
    assert len(workbook["Events"]) == 1 + len(state.events)
    assert "set to 7" in " ".join(read_page_texts(state))


@pytest.mark.slow
def test_requested_quantile_is_printed(analyst):
    state = analyst.start_run(generate_series(), quantiles=(97.5,))
    assert [
        r["q97.5"] for r in read_json_items(state)["Forecast"]["rows"]
    ] == analyst.numbers.asked[:, 0].tolist()
    assert "High (q90) q97.5" in " ".join(read_page_texts(state))


@pytest.mark.slow
def test_report_renders_state_after_every_event(analyst):
    analyst.start_run(generate_series(rows=40 * 24), OVERRIDE)
    state = analyst.send_commands(TaskCommand(horizon=12))
    for event in state.events:
        earlier_state = state.get_state_at(event.id)
        titles = list(read_json_items(earlier_state))
        expected = (
            "Decision"
            if earlier_state.stop_event
            else "No decision"
            if earlier_state.active
            else "There is no"
        )
        assert titles[0].startswith(expected)
        assert ("Forecast" in titles) == bool(earlier_state.active)


@pytest.mark.slow
def test_after_a_correction_stale_versions_have_no_score_and_no_chart(analyst):
    analyst.start_run(generate_series())
    state = analyst.send_commands(TaskCommand(horizon=12))
    report_items = read_json_items(state)
    assert (
        report_items["Versions"]["rows"][0]["Status"],
        report_items["Versions"]["rows"][0]["MAE"],
    ) == (
        "stale",
        None,
    )
    assert len(report_items["Forecast"]["rows"]) == 12
    assert not any(title.endswith("(v1)") for title in report_items)
    assert "are stale" in read_page_texts(state.get_state_at(state.fresh_start_id))[0]


def test_stopped_run_is_reported_as_incomplete(analyst):
    for event in analyst.session.handle_request(analyst.build_request(generate_series())):
        if isinstance(event.payload, ev.Forecast):
            break
    first_page = read_page_texts(analyst.send_commands(Stop()))[0]
    assert f"Stopped by you at {analyst.state.active.id}" in first_page
    assert "stopped before its checks were finished" in first_page and "None." not in first_page


def test_an_escalation_and_its_question_are_on_page_one(analyst):
    table = generate_series()
    table.loc[table.index[-3], "temperature"] = 500
    state = analyst.start_run(table)
    first_page = read_page_texts(state)[0]
    assert "Escalate" in first_page and state.questions[0].payload.text[:40] in first_page


def test_a_scenario_is_shown_but_is_not_the_forecast(analyst):
    table = generate_series()
    analyst.start_run(table)
    ahead = Scope(start=table.index[-24], end=table.index[-1])
    state = analyst.send_commands(
        Hypothesis(text="a strike", scope=ahead, direction="lower", percent=20)
    )
    [scenario] = read_json_items(state)["Scenarios"]["rows"]
    assert scenario["Average"] == pytest.approx(np.mean(analyst.numbers.point * ([0.8] * 23 + [1])))
    values = [row["Forecast"] for row in read_json_items(state)["Forecast"]["rows"]]
    assert values == pytest.approx(table["plan"].to_numpy()[-24:], abs=1e-3)


@pytest.mark.slow
def test_a_supplied_forecast_with_no_past_has_no_band_and_no_expected_error(analyst):
    table = generate_series(rows=30 * 24)
    table["plan"] = table["plan"].where(table["load"].isna())
    state = analyst.start_run(table, models=("prior", "seasonal-naive"))
    first_page, report_items = read_page_texts(state)[0], read_json_items(state)
    assert "there is no band" in first_page and "too little history to tell" in first_page
    assert list(report_items["Forecast"]["rows"][0]) == ["Time", "Forecast", "plan", "Label"]
    assert report_items["Forecast"]["rows"][0]["Label"] == "user input"


@pytest.mark.slow
def test_a_backtest_reports_its_windows_and_no_forecast_of_the_future(analyst):
    state = analyst.start_run(generate_series(), windows=4)
    first_page, report_items = read_page_texts(state)[0], read_json_items(state)
    assert (
        "Backtest of load" in first_page
        and format_number(state.score_event.payload.scores["mae"]) in first_page
    )
    assert len(report_items["Backtest"]["rows"]) == 96 and "Forecast" not in report_items
    assert (
        "Not a forecast of the future"
        in read_page_texts(state.get_state_at(state.score_event.id - 1))[0]
    )


@pytest.mark.slow
def test_split_reports_validation_and_held_out_scores_separately(analyst):
    state = analyst.start_run(generate_series(), split=(7, 1, 2))
    mae = read_json_items(state)[f"Error of {state.active.id}"]["rows"][0]
    assert mae["Held out"] == state.score_event.payload.scores["mae"] != mae["Validation"]
    assert "from held-out windows" in read_page_texts(state)[0]


def test_short_series_before_1900_renders_as_pdf_and_xlsx(analyst):
    years = pd.date_range("1851", periods=3, freq="YS", name="time")
    table = pd.DataFrame({"load": [10.0, 12, 15]}, index=years)
    state = analyst.start_run(table, horizon=2, prior_column=None, models=("seasonal-naive",))
    assert "2 years, 1854 to 1855" in read_page_texts(state)[0]
    assert read_sheets(render_report("xlsx", state))["Forecast"][1][0].startswith("1854-01-01")


def test_report_without_forecast_shows_open_question(analyst, tmp_path):
    for kind in REPORT_FORMATS:
        with pytest.raises(InvalidInputError, match="nothing to report"):
            render_report(kind, analyst.state)
    file = Attachment(write_csv(generate_series(), tmp_path / "a.csv"))
    first_page = read_page_texts(
        analyst.send_request(Request([file], commands=[TaskCommand(target="load")]))
    )[0]
    assert "No forecast yet" in first_page and "How far ahead" in first_page


def test_a_comparison_runs_from_just_before_an_intervention_to_the_next(analyst):
    analyst.start_run(generate_series())
    capped = analyst.send_commands(Constraint(max=540))
    state = analyst.send_commands(OVERRIDE)
    _, cap, _ = list_interventions(state)
    comparison = compare_intervention(state, cap.id + 2)
    assert (comparison.intervention, comparison.after.events) == (cap, capped.events)
    capped_count = np.count_nonzero(generate_series()["plan"].to_numpy()[-24:] > 540)
    assert f"differs on {capped_count} of the 24 steps" in comparison.summary
    assert [(p.change, p.after) for p in comparison.topics["Statements"]] == [
        ("new", "Constraint: at most 540")
    ]
    assert {pair.change for pair in comparison.topics["Evidence"]} >= {"changed", "same"}
    assert comparison.summary in read_page_texts(state, around=cap.id)[0]
    with pytest.raises(InvalidInputError, match="no event 9999"):
        render_report("pdf", state, around=9999)


def test_json_items_have_the_released_keys(analyst):
    report_items = read_json_items(analyst.start_run(generate_series()))
    assert {item["type"]: list(item) for item in report_items.values()} == {
        "passage": ["type", "title", "text", "label", "tone"],
        "figures": ["type", "title", "label", "figures"],
        "chart": ["type", "title", "label", "note"],
        "table": ["type", "title", "note", "rows"],
    }
    assert list(report_items["Key figures"]["figures"][0]) == ["name", "value", "detail", "unit"]


def test_workbook_has_a_sheet_for_each_analysis_with_the_same_title(analyst):
    analyst.start_run(generate_series())
    for value in (1, 2):
        analyst.session.record.add_event(
            ev.AnalysisCompleted(title="SQL", code=f"SELECT {value} AS n", table=(("n",), (value,)))
        )
    workbook = read_sheets(render_report("xlsx", analyst.state))
    assert list(workbook)[:2] == ["Forecast", "Summary"]
    assert [workbook[name][1][0] for name in ("SQL", "SQL (2)")] == [1, 2]


@pytest.mark.slow
def test_pdf_omits_messages_that_changed_nothing_and_charts_no_identical_curves(analyst):
    analyst.start_run(generate_series(rows=30 * 24))
    for message in ("what is the highest value?", "never above 9000"):
        state = analyst.send_request(Request(message=message))
    text, items = " ".join(read_page_texts(state)), read_json_items(state)
    assert "never above 9000" in text and "highest value" not in text
    assert "“what is the highest value?”" in [r["You"] for r in items["What you asked for"]["rows"]]
    assert not any(" against " in title for title in items)
    assert text.count(state.stop_event.payload.text) == 1
