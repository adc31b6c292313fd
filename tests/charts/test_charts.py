import numpy as np
import pandas as pd
import pytest

from castclaw_gui.charts import backtest_charts, diagnostic_charts, forecast_charts
from castclaw_gui.charts.contribution_chart import build_contribution_chart
from castclaw_gui.domain.commands import Constraint, Override, TaskCommand
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.events import EvidenceChart
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.synthetic import generate_series, write_csv


def get_marks(chart, role):
    return [mark for mark in chart.marks if mark.role == role]


def test_data_with_no_task_is_plotted_without_a_copy(analyst, tmp_path):
    assert forecast_charts.build_forecast_chart(analyst.state) is None
    state = analyst.send_request(
        Request([Attachment(write_csv(generate_series(), tmp_path / "a.csv"))])
    )
    (line,) = forecast_charts.build_forecast_chart(state).marks
    assert np.shares_memory(line.y, state.dataset.columns["load"])
    assert len(forecast_charts.build_covariate_charts(state)) == 2


def test_a_binding_bound_shows_the_unconstrained_values(analyst):
    table = generate_series()
    plan = table["plan"].to_numpy()[-24:]
    chart = forecast_charts.build_forecast_chart(analyst.start_run(table, Constraint(max=540)), ())
    (unconstrained,) = get_marks(chart, "unconstrained")
    assert unconstrained.y == pytest.approx(plan[plan > 540], abs=1e-3)
    assert "At most 540" in [mark.name for mark in get_marks(chart, "bound")]
    assert get_marks(chart, "active")[-1].y.max() == 540


def test_the_bold_line_includes_overrides(analyst):
    before = analyst.start_run(generate_series())
    after = analyst.send_commands(Override(scope=Scope(hours=(3,)), value=1))
    chart = forecast_charts.build_forecast_chart(after)
    assert get_marks(chart, "active")[-1].y == pytest.approx(analyst.numbers.point)
    (unedited,) = get_marks(chart, "unedited")
    assert np.flatnonzero(np.isfinite(unedited.y)).tolist() == [2, 3, 4]
    assert unedited.y[3] == before.load_forecast_arrays(before.active).point[3]
    marker = get_marks(chart, "override")[-1]
    assert (chart.axis.get_local_time(marker.x[0]).hour, marker.y.tolist()) == (3, [1])
    change = forecast_charts.build_difference_chart(after, before.active, after.active).marks[-1]
    assert np.flatnonzero(change.y).tolist() == [3]


def test_each_holiday_is_one_span_of_its_whole_day(analyst):
    table = generate_series()
    table.index = pd.date_range(end="2023-12-26 23:00", periods=len(table), freq="h", name="time")
    chart = forecast_charts.build_forecast_chart(analyst.start_run(table, country="DE"))
    spans = get_marks(chart, "holiday")[-2:]
    assert [str(chart.axis.get_local_time(s.start + 0.5)) for s in spans] == [
        "2023-12-25 00:00:00",
        "2023-12-26 00:00:00",
    ]
    assert [s.end - s.start for s in spans] == [24, 24]


@pytest.mark.slow
def test_a_version_of_another_target_is_not_drawn(analyst):
    old = analyst.start_run(generate_series(), prior_column=None, models=("seasonal-naive",)).active
    state = analyst.send_commands(TaskCommand(target="temperature", known=()))
    assert forecast_charts.build_version_lines(state, old) == []
    assert forecast_charts.build_difference_chart(state, old, state.active) is None


@pytest.mark.parametrize("settings", [{}, {"windows": 5}])
def test_scored_windows_reproduce_recorded_scores(analyst, settings):
    state = analyst.start_run(generate_series(), **settings)
    windows = backtest_charts.get_scored_windows(state)
    scores = state.score_event.payload.scores if settings else state.active.forecast.scores
    assert windows.is_held_out == bool(settings)
    for by in ("step", "hour"):
        assert backtest_charts.build_error_chart(windows, by).marks[0].y.mean() == pytest.approx(
            scores["mae"]
        )
    assert backtest_charts.build_coverage_chart(windows).marks[0].y[-1] == pytest.approx(
        scores["coverage"]
    )
    assert backtest_charts.build_residual_chart(windows).marks[-1].y.mean() == pytest.approx(
        -scores["bias"]
    )
    actual, point = backtest_charts.build_window_chart(windows, -1).marks[-2:]
    assert actual.y == pytest.approx(generate_series()["load"].dropna().to_numpy()[-24:], abs=1e-3)
    assert point.y == pytest.approx(backtest_charts.build_replay_chart(windows).marks[-1].y[-24:])


def test_error_by_hour_peaks_at_biased_hour(analyst):
    table = generate_series()
    state = analyst.start_run(table.assign(plan=table["plan"] + 80 * (table.index.hour == 7)))
    chart = backtest_charts.build_error_chart(
        backtest_charts.get_scored_windows(state, state.versions[0]), "hour"
    )
    assert chart.axis.format_label(chart.marks[1].y.argmax()) == "07:00"


def test_decomposition_sums_to_series_and_profile_locates_peak(analyst):
    state = analyst.start_run(generate_series())
    trend_chart, cycle, remainder = diagnostic_charts.build_decomposition_charts(state)
    values, trend = (mark.y for mark in trend_chart.marks)
    total = trend + cycle.marks[-1].y + remainder.marks[-1].y
    assert total[100:-100] == pytest.approx(values[100:-100])
    assert np.nanstd(remainder.marks[-1].y) < values.std() / 3
    day, week = diagnostic_charts.build_profile_charts(state)
    assert day.axis.format_label(day.marks[-1].y.argmax()) in ("05:00", "06:00", "07:00")
    assert week.axis.format_label(week.marks[-1].y.argmin()) in ("Sat", "Sun")


def test_contribution_matches_true_effect_and_is_zero_for_noise(analyst):
    table = generate_series()
    noise = np.random.default_rng(0).normal(size=len(table))
    effect = 20 * table["temperature"]
    table = table.assign(noise=noise, load=table["load"] + effect, plan=table["plan"] + effect)
    chart = build_contribution_chart(analyst.start_run(table, known=("noise", "temperature")))
    contributions = {mark.name: mark.y - mark.base for mark in chart.marks[1:-1]}
    expected = 22 * table["temperature"].diff(24).to_numpy()[-24:]
    assert contributions["temperature"] == pytest.approx(expected, rel=0.1)
    assert np.abs(contributions["noise"]).max() < 0.05 * np.abs(expected).max()


def test_a_figure_keeps_its_gaps_and_sets_bars_side_by_side():
    figure = EvidenceChart(
        title="t", style="bar", x=("2024-01-01T06:00:00", "b"), series={"a": (1, None), "b": (2, 3)}
    )
    chart = diagnostic_charts.build_figure_chart(figure)
    first, second = chart.marks
    assert np.isnan(first.y[1]) and second.x[0] - first.x[0] == pytest.approx(first.width)
    assert chart.axis.names == ("2024-01-01 06:00", "b")
