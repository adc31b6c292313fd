"""Builds the report's first page, for a run in any state."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.backtest_charts import (
    ScoredWindows,
    build_replay_chart,
    get_scored_windows,
)
from castclaw_gui.charts.forecast_charts import build_forecast_chart, get_plotted_column
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.project import events as ev
from castclaw_gui.project.brief_note import get_note
from castclaw_gui.project.series_error import compute_series_error
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.cycle.cycles import find_last_cycle
from castclaw_gui.query.scenarios.comparison import get_scenario_title
from castclaw_gui.query.status.status import compute_status
from castclaw_gui.query.status.trust import get_validation_error
from castclaw_gui.query.track_record.change import describe_change
from castclaw_gui.report.cycle_section import build_change_summary, build_exception_summary
from castclaw_gui.report.document import (
    KeyFigure,
    KeyFigures,
    Section,
    TextBlock,
    Tone,
    create_chart_block,
)
from castclaw_gui.report.tested_forecasts import build_verdict_excerpt

MAX_SCENARIO_LINE_COUNT = 2


def get_backtest_windows(state: State) -> ScoredWindows | None:
    """Return the held-out windows if the task is a scored backtest, or else None."""
    return (
        get_scored_windows(state)
        if state.task and state.task.windows and state.score_event
        else None
    )


def get_forecast_label(version: Version | None) -> ev.Label:
    """Return the provenance label of a chart or table of `version`.

    With no version, only the user's data is shown. A version with overrides mixes two sources.
    """
    if version is None:
        return "user input"
    return "derived analysis" if version.forecast.recipe.overrides else version.event.label


def format_heading(state: State) -> tuple[str, str]:
    """Return the report's title, and a subtitle with the period and the source files."""
    target, active = get_plotted_column(state), state.active
    files = [e.payload.name for e in state.list_events(ev.FileAdded, state.data_start_id - 2)]
    source = ", ".join(dict.fromkeys(files[:1] + files[-2:]))
    if active is None:
        return f"No forecast of {target} yet" if state.task else "No forecast yet", source
    axis, windows = TimeAxis(state.load_version_dataset(active).grid), get_backtest_windows(state)
    rows = windows.rows[windows.rows >= 0] if windows else state.load_forecast_arrays(active).rows
    period = " to ".join(dict.fromkeys(axis.format_labels([rows.min(), rows.max()])))
    length = windows.describe() if windows else axis.grid.format_duration(len(rows))
    title = f"{'Backtest' if windows else 'Forecast'} of {target}"
    if key_columns := active.task.payload.task.by:
        title += f", by {' and '.join(key_columns)}"
    return title, f"{length}, {period}  ·  {source}"


def build_summary_section(state: State, decimals: int | None = None) -> Section:
    """Return the section with the decision, its evidence, the key figures and the warnings."""
    active, windows = state.active, get_backtest_windows(state)
    scenarios = [version for version in state.versions if version.status == "scenario"]
    chart = (
        build_replay_chart(windows)
        if windows
        else build_forecast_chart(state, scenarios[-MAX_SCENARIO_LINE_COUNT:])
    )
    stop = state.stop_event
    trust = stop and stop.payload.summary and stop.payload.summary + _describe_rival(state)
    return Section.from_blocks(
        "Summary",
        build_decision_block(state),
        TextBlock("How far to trust it", trust, stop.label) if stop and trust else None,
        *_build_alert_blocks(state),
        build_exception_summary(state),
        build_verdict_excerpt(state),
        build_change_summary(state),
        _build_key_figures(state, active, decimals) if active else None,
        create_chart_block(chart, get_forecast_label(active), is_wide=True),
        *_build_note_blocks(state),
    )


def _describe_rival(state: State) -> str:
    """Return a sentence on the most accurate supplied forecast, after a space, or ""."""
    rival = (status := compute_status(state)) and status.trust.rival
    if not (rival and state.task and rival.name in state.task.supplied_columns):
        return ""
    return (
        f" On the same steps, its MAE was {format_number(rival.error * (1 - rival.gain))} against"
        f" {format_number(rival.error)} for {rival.name}: {abs(rival.gain):.0%}"
        f" {'closer' if rival.gain > 0 else 'further off'}."
    )


def build_decision_block(state: State) -> TextBlock:
    """Return the run's decision, or the reason that there is none."""
    stop, active = state.stop_event, state.active
    if active and (scenario_title := get_scenario_title(state)):
        return TextBlock(scenario_title, active.forecast.text, active.event.label, "warning")
    if stop and active:
        is_settled = stop.payload.stop in ("supported", "little_value") and not state.warnings
        tone: Tone = "good" if is_settled and not state.questions else "warning"
        title = f"Decision: {stop.payload.title}" + f" “{active.alias}”" * bool(active.alias)
        if stop.payload.stop == "user":
            title = f"Stopped by you at {active.label}"
        return TextBlock(title, stop.payload.text, stop.label, tone)
    if active:
        text = (
            f"The run has not ended. So far the forecast is {active.label}: {active.forecast.name}."
        )
        return TextBlock("No decision yet", text, "derived analysis", "warning")
    sentences = (
        (stop, "You stopped the run before it had made one."),
        (state.versions, "The earlier forecasts are stale: the task or the data changed since."),
        (state.questions, "A question has to be answered first."),
        (not state.task, "No task has been set."),
    )
    text = " ".join(sentence for condition, sentence in sentences if condition)
    return TextBlock(
        "There is no forecast", text or "The run has not ended.", "derived analysis", "warning"
    )


def _build_key_figures(state: State, active: Version, decimals: int | None) -> KeyFigures:
    metric, stop = active.task.payload.task.metric, state.stop_event
    scores = state.score_event.payload.scores if state.score_event else active.forecast.scores
    basis = "held-out" if state.score_event else "validation"
    expected = stop.payload.expected_error if stop else None
    if expected is not None and not state.score_event:
        expected = get_validation_error(active)
    is_finished = stop and stop.payload.stop != "user"
    missing_reason = "too little history to tell" if is_finished else "the run did not finish"
    detail = missing_reason if expected is None else f"{metric.upper()}, from {basis} windows"
    unit, has_many_series = "%" * ("ape" in metric), bool(active.task.payload.task.by)
    errors = [
        KeyFigure(
            "Error of the total" if has_many_series else "Expected error", expected, detail, unit
        )
    ]
    if (series_error := compute_series_error(state)) is not None:
        errors.append(KeyFigure("Error per series", series_error, detail, unit))
    numbers = state.load_forecast_arrays(active)
    has_band = not np.isnan(numbers.quantiles).all()
    coverage = scores.get("coverage") if has_band else None
    no_coverage_reason = "not yet tested" if has_band else "there is no band"
    band = KeyFigure(
        "80% band held",
        coverage and round(coverage),
        no_coverage_reason
        if coverage is None
        else f"of {basis} {'totals' if has_many_series else 'actuals'}",
        "%",
    )
    if get_backtest_windows(state):
        other_metric = "rmse" if metric == "mae" else "mae"
        values = [
            KeyFigure(other_metric.upper(), scores.get(other_metric), "on the same windows"),
            KeyFigure("Bias", scores.get("bias"), "above zero is too high"),
        ]
        return KeyFigures("Key figures", (*errors, *values, band), "derived analysis")
    point, axis = numbers.point, TimeAxis(state.load_version_dataset(active).grid)
    valid_steps = np.flatnonzero(~np.isnan(point))
    values = []
    if len(valid_steps):
        period_text = f"over {axis.grid.format_duration(len(valid_steps))}"
        name = "Average total" if has_many_series else "Average"
        values.append(KeyFigure(name, float(point[valid_steps].mean()), period_text))
    if len(valid_steps) > 1:
        extremes = ("Highest", np.nanargmax(point)), ("Lowest", np.nanargmin(point))
        # At most five figures fit in the row.
        for name, step in extremes[: 3 - len(errors)]:
            label = axis.format_label(numbers.rows[step])
            values.append(KeyFigure(name + " total" * has_many_series, float(point[step]), label))
    if decimals is not None:
        values = [replace(f, value=f.value and round(f.value, decimals)) for f in values]
    return KeyFigures("Key figures", (*values, *errors, band), "derived analysis")


def _build_alert_blocks(state: State) -> Iterator[TextBlock]:
    stop, active = state.stop_event, state.active
    if active and not get_backtest_windows(state):
        end = state.load_version_dataset(active).get_end_row(active.task.payload.task.target)
        if state.load_forecast_arrays(active).rows[0] < end:
            text = (
                "This is the forecast of the first held-out window, not of the time after the data."
            )
            yield TextBlock("Not a forecast of the future", text, "derived analysis", "warning")
    # A question about a message, such as one that was not understood, changed nothing.
    questions = [
        e.payload.text for e in state.questions if e.payload.about != "message" or not active
    ]
    warnings = [text for text in state.warnings if not any(text in q for q in questions)]
    for noun, items in (("open question", questions), ("warning", warnings)):
        if items:
            text = "\n".join("• " * (len(items) > 1) + item for item in items)
            yield TextBlock(format_count(len(items), noun), text, "derived analysis", "warning")
    if not state.warnings and stop and stop.payload.summary and stop.payload.stop != "user":
        yield TextBlock("Warnings", "None.", "derived analysis")


def _build_note_blocks(state: State) -> Iterator[TextBlock]:
    if counts := Counter(statement.kind.replace("_", " ") for statement in state.statements):
        listing = ", ".join(f"{kind} ({count:,})" for kind, count in counts.items())
        yield TextBlock(
            "Set by you", f"In force, and listed under “Inputs”: {listing}.", "user input"
        )
    has_cycle_summary = state.active and find_last_cycle(state, state.active)
    if not has_cycle_summary and (change := describe_change(state)):
        yield TextBlock("Since the last issued forecast", change, "derived analysis")
    if note := get_note(state):
        yield TextBlock("Your note", note, "user input")
