"""Builds the report's tables of versions, of the gate's verdicts and of the leaderboard."""

from dataclasses import replace

import numpy as np

from castclaw_gui.charts.forecast_charts import build_versions_chart
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_record import find_active_ensemble
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import get_version_name
from castclaw_gui.project.versions import Version
from castclaw_gui.query.leaderboard.entries import compute_leaderboard
from castclaw_gui.report.document import (
    EVENT_COLUMN,
    LABEL_COLUMN,
    ChartBlock,
    Column,
    ReportTable,
    Section,
)
from castclaw_gui.report.inputs import HASH_COLUMN

MAX_CHART_COUNT, MAX_EXCERPT_ROW_COUNT, MAX_PRINTED_VERDICT_COUNT = 4, 5, 20
MIN_VISIBLE_SHARE = 0.01
"""Two curves that never differ by this share of their range look identical."""
OUTCOME_NAMES = {
    "better": "passed",
    "worse": "worse",
    "no_better": "no better",
    "too_little": "too little history",
}


def build_tested_forecasts_section(state: State) -> Section:
    """Return the section with every version, charts of the candidates, and the leaderboard."""
    metric = state.task.metric if state.task else "mae"
    rows = [
        (
            version.event.id,
            version.label,
            version.status,
            _describe_version(state, version),
            f"{version.forecast.name}\n{version.forecast.text}",
            # A stale version was scored on other windows, or on another series.
            None if version.status == "stale" else version.forecast.scores.get(metric),
            version.forecast.arrays,
            version.event.label,
        )
        for version in state.versions
    ]
    columns = (
        EVENT_COLUMN,
        Column("Version", "name"),
        Column("Status", "name"),
        Column("What it is"),
        Column("Recipe and reason", is_printed=False),
        Column(metric.upper(), "number"),
        replace(HASH_COLUMN, is_printed=False),
        LABEL_COLUMN,
    )
    subject = metric.upper() + " of the total" * bool(state.task and state.task.by)
    note = f"{subject} is on the recent validation windows, with constraints applied."
    return Section.from_blocks(
        "Tested forecasts",
        ReportTable("Versions", columns, rows, note=note, printed_rows=slice(-30, None)),
        *_build_version_charts(state),
        _build_earlier_verdict_table(state),
        _build_leaderboard_table(state, metric),
    )


def _describe_version(state: State, version: Version) -> str:
    """Return the name of `version`, its recipe if that is new, and any broken constraint."""
    forecast, name = version.forecast, get_version_name(state, version)
    recipe = forecast.recipe.without_statements()
    recent_versions = state.versions[max(0, forecast.number - 21) : forecast.number - 1]
    is_edit = any(v.forecast.recipe.without_statements() == recipe for v in recent_versions)
    is_said = is_edit or name.casefold() == forecast.name.casefold()
    lines = [name, "" if is_said else forecast.name, forecast.text * bool(forecast.breaks)]
    return "\n".join(dict.fromkeys(filter(None, lines)))


def _build_version_charts(state: State) -> list[ChartBlock]:
    """Return charts of the latest tested candidates, each with the version that it challenged."""
    pairs: list[tuple[Version, Version]] = []
    previous_active: Version | None = None
    for version in (version for version in state.versions if version.status != "stale"):
        if previous_active and version.forecast.verdict:
            pairs.append((previous_active, version))
        if version.forecast.standing == "active":
            previous_active = version
    blocks: list[ChartBlock] = []
    curves: list[Floats] = []
    for old, new in reversed(pairs):
        old_point, new_point = (state.load_forecast_arrays(v).point for v in (old, new))
        if not any(_look_identical(new_point, curve) for curve in (old_point, *curves)):
            curves.append(new_point)
            blocks.insert(0, ChartBlock(build_versions_chart(state, old, new), new.event.label))
        if len(blocks) == MAX_CHART_COUNT:
            break
    return blocks


def _look_identical(first: Floats, second: Floats) -> bool:
    tolerance = MIN_VISIBLE_SHARE * np.ptp(np.nan_to_num(first))
    return first.shape == second.shape and np.allclose(
        first, second, atol=tolerance, equal_nan=True
    )


def build_verdict_excerpt(state: State) -> ReportTable:
    """Return the gate's latest verdicts on the current task, which the summary prints."""
    table = _build_verdict_table(state)
    stale_count = sum(v.status == "stale" and bool(v.forecast.verdict) for v in state.versions)
    rows = table.rows[stale_count:][-MAX_EXCERPT_ROW_COUNT:]
    return replace(table, title="What was tested", rows=rows, has_sheet=False)


def _build_earlier_verdict_table(state: State) -> ReportTable:
    """Return every verdict. The PDF prints only those that the summary does not."""
    table = _build_verdict_table(state)
    stop = len(table.rows) - len(build_verdict_excerpt(state).rows)
    return replace(table, printed_rows=range(stop)[-MAX_PRINTED_VERDICT_COUNT:])


def _build_verdict_table(state: State) -> ReportTable:
    pooled_tests = ev.PooledCorrectionTested | ev.EnsembleRevisionTested
    tested = [version for version in state.versions if version.forecast.verdict]
    verdicts = [(v.label, get_version_name(state, v), v.forecast.verdict) for v in tested] + [
        (f"event {event.id}", event.payload.title, event.payload.verdict)
        for event in state.events[state.fresh_start_id :]
        if isinstance(event.payload, pooled_tests)
    ]
    rows = [
        (
            label,
            name,
            OUTCOME_NAMES[verdict.outcome],
            f"{verdict.first[:10]} to {verdict.last[:10]}" if verdict.first else "none",
            verdict.windows,
            verdict.change,
            verdict.margin,
            verdict.p_value,
            verdict.alpha,
        )
        for label, name, verdict in verdicts
        if verdict
    ]
    columns = (
        Column("Version", "name"),
        Column("Candidate"),
        Column("Outcome", "name"),
        Column("Judged on", is_printed=False),
        Column("Windows", "number", "d"),
        Column("Change", "number", "+.1%"),
        Column("95% margin", "number", ".1%"),
        Column("p", "number", ".2g"),
        Column("Level", "number", ".4f"),
    )
    note = (
        "A candidate passes if it lowers the error on windows that did not suggest it, and p is"
        " within the level. The level falls with each candidate tried."
    )
    return ReportTable("The gate", columns, rows, "derived analysis", note)


def _build_member_table(ensemble: ev.EnsembleBuilt) -> ReportTable:
    names = ("mase", "wape", "mae")
    rows = [
        (entry.name, entry.weight, *map(entry.scores.get, names), entry.seconds)
        for entry in ensemble.leaderboard
    ]
    columns = (
        Column("Model"),
        Column("Share", "number", ".0%"),
        *(Column(name.upper(), "number") for name in names),
        Column("Seconds", "number", ".2f"),
    )
    note = "At the level “series”, on the same validation windows."
    return ReportTable("Each model alone", columns, rows, "derived analysis", note)


def _build_leaderboard_table(state: State, metric: str) -> ReportTable:
    if ensemble := find_active_ensemble(state):
        return _build_member_table(ensemble.payload)
    entries = compute_leaderboard(state)
    rows = [
        (
            entry.event,
            entry.name,
            entry.kind + ", on fewer steps" * entry.is_partial,
            "yes" if entry.is_used else "no",
            entry.error,
            entry.versus or None,
            entry.difference,
            entry.margin,
            entry.seconds,
        )
        for entry in entries
    ]
    columns = (
        EVENT_COLUMN,
        Column("Model"),
        Column("Kind", "name"),
        Column("In the forecast", "name"),
        Column(metric.upper(), "number"),
        Column("Best other", "name"),
        Column("Difference", "number"),
        Column("95% margin", "number"),
        Column("Seconds", "number", ".2f", is_printed=False),
    )
    subject = "For each series, on" if state.task and state.task.by else "On"
    note = f"{subject} the same windows. Only the delivered forecast has constraints."
    return ReportTable("Each model alone", columns, rows, "derived analysis", note)
