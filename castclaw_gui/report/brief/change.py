"""Words what changed since the last issued forecast, for a reader who knows no version."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.query import SERIES_GROUP, Query
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.cycle.changes import MIN_CAUSE_SHARE, UNCHANGED_OVERRIDES
from castclaw_gui.query.cycle.cycles import find_last_cycle, find_last_issued, has_same_overrides
from castclaw_gui.query.explanation.causes import NEW_DATA, describe_cause
from castclaw_gui.query.forecast_stages import has_overrides
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.query.query_evaluator import evaluate_query
from castclaw_gui.query.sources.version_lookup import get_data_end
from castclaw_gui.query.status.key_figures import KeyFigures, round_like
from castclaw_gui.query.wording.phrases import format_quantity, format_span, format_step
from castclaw_gui.report.brief.document import Passage
from castclaw_gui.report.brief.override_effects import rank_overrides
from castclaw_gui.report.figure_tables import FigureTables
from castclaw_gui.report.value_format import split_sentences
from castclaw_gui.system.errors import InvalidInputError

MAX_CAUSE_COUNT, MAX_MOVER_COUNT = 4, 3
MAX_REASON_COUNT, MAX_REASON_LENGTH, MAX_SINGLE_REASON_LENGTH = 3, 60, 120
AGGREGATE_NOUNS = {"sum": "total", "mean": "average", "max": "final value"}
CHANGE_CAUSES = {
    "new_actuals": "new actuals",
    "statistical": "revised outlook",
    "overrides": "overrides",
    "series_added": "new series",
    "series_ended": "ended series",
    "periods_added": "new periods",
}
"""The name of each cause's column in the review `changes`."""


def build_change_passage(state: State, figures: KeyFigures) -> Passage:
    """Return the change since the last issued forecast, and the effect of the overrides."""
    assert state.active and state.task
    items = ["No earlier forecast was issued to compare with."]
    if last := find_baseline_version(state):
        is_same_data = get_data_end(state, last) == get_data_end(state, state.active)
        describe = _describe_revision if state.task.by or is_same_data else _describe_new_period
        try:
            items = list(describe(state, last, figures))
        except InvalidInputError:
            items = ["The last issued forecast covers other periods or series."]
    items.append(_describe_override_effect(state, figures))
    return Passage("What changed", tuple(filter(None, items)))


def find_baseline_version(state: State) -> Version | None:
    """Return the last version issued from older data or, with none, the last frozen one."""
    assert state.active
    return find_last_issued(state, state.active) or find_last_cycle(state, state.active)


def get_issue_name(version: Version) -> str:
    """Return the name of the issued `version` in a sentence."""
    return f"“{version.alias}”" if version.alias else "the last forecast"


def read_series_changes(state: State, last: Version) -> pd.DataFrame:
    """Return the review `changes` of each series that moved since `last`, indexed by its name."""
    assert state.task
    query = Query(review="changes", compare_version=last.forecast.number, group_by=(SERIES_GROUP,))
    frame = answer_query(state, query).table
    frame.index = [" / ".join(key) for key in frame.iloc[:, 1 : 1 + len(state.task.by)].to_numpy()]
    return frame[frame["difference"].abs() > 1e-9 * frame["value"].abs()]


def _format_change(difference: float, reference: float) -> str:
    """Return `difference`, signed and as precise as `reference`, or "" if it rounds to zero."""
    text = format_quantity(round_like(float(difference), float(reference)), is_signed=True)
    return text if text.strip("+-0.") else ""


def _describe_move(row: pd.Series, value: float, figures: KeyFigures) -> str:
    quantity = format_quantity(value, figures.unit)
    if not (size := _format_change(row["difference"], value)):
        return f"is unchanged at {quantity}"
    direction = "up" if row["difference"] > 0 else "down"
    if figures.aggregate != "mean" and row["other"] > 0:
        percent = float(100 * abs(row["difference"]) / row["other"])
        size += f" ({percent:.1f}%)" * (percent >= 0.05)
    totals = f", from {format_number(row['other'])} to {quantity}"
    return f"is {direction} {size.lstrip('+-')}{totals}"


def _describe_causes(
    effects: Iterable[tuple[str, float]], reference: float, kept_name: str = ""
) -> str:
    """Return the largest `effects` and the one named `kept_name`, then the sum of the others."""
    ranked = [(n, e) for n, e in effects if pd.notna(e) and _format_change(e, reference)]
    ranked.sort(key=lambda item: -abs(item[1]))
    minor = [item for item in ranked[MAX_CAUSE_COUNT - 1 :] if item[0] != kept_name]
    if len(minor) > 1:
        ranked = [item for item in ranked if item not in minor]
        ranked.append(("smaller causes", sum(effect for _, effect in minor)))
    parts = [f"{name} {_format_change(effect, reference) or 0}" for name, effect in ranked]
    return f"Why: {', '.join(parts)}." if parts else ""


def _describe_revision(state: State, last: Version, figures: KeyFigures) -> Iterator[str]:
    query = Query(review="changes", compare_version=last.forecast.number)
    row = answer_query(state, query).table.iloc[0]
    noun = "average" if figures.aggregate == "mean" else "total"
    grid, rows = state.load_version_dataset(last).grid, state.load_forecast_arrays(last).rows
    steps = dict.fromkeys(format_step(grid, time) for time in grid.get_wall_times(rows[[0, -1]]))
    subject = f"the {noun} for {' to '.join(steps)}"
    assert state.active
    text = f"Since {get_issue_name(last)}, {subject} {_describe_move(row, row['value'], figures)}."
    active_rows = state.load_forecast_arrays(state.active).rows
    if not np.array_equal(rows, active_rows):
        shift = int(active_rows[0] - rows[0])
        is_same_grid = grid == state.load_version_dataset(state.active).grid
        if is_same_grid and shift > 0 and len(rows) == len(active_rows):
            text += f" The headline's period has since moved on by {grid.format_duration(shift)}."
        else:
            text += " The headline covers another period."
    yield text
    is_unchanged = has_same_overrides(state, state.active, last)
    names = CHANGE_CAUSES | {
        "overrides": UNCHANGED_OVERRIDES if is_unchanged else "changes to overrides"
    }
    effects = {name: row[cause] for cause, name in names.items() if cause in row}
    min_size = MIN_CAUSE_SHARE * max(map(abs, effects.values()))
    yield _describe_causes(((n, e) for n, e in effects.items() if abs(e) >= min_size), row["value"])
    if state.task and state.task.by:
        movers = [
            f"{name} {size}"
            for name, mover in read_series_changes(state, last).head(MAX_MOVER_COUNT).iterrows()
            if (size := _format_change(mover["difference"], mover["value"]))
        ]
        yield f"Moved most: {', '.join(movers)}." * bool(movers)


def _describe_new_period(state: State, last: Version, figures: KeyFigures) -> Iterator[str]:
    query = Query(aggregates=(figures.aggregate,), explain=True, compare_to="previous")
    evaluation = evaluate_query(state, query)
    table, first = evaluation.table, evaluation.figures[0]
    row, period = table.iloc[0], format_span(first.cells)
    assert first.other
    other_period, noun = format_span(first.other), AGGREGATE_NOUNS[figures.aggregate]
    move = _describe_move(row, row["explained"], figures)
    if other_period == period:
        yield f"Since the last forecast, the {noun} for {period} {move}."
    else:
        yield f"Against the last forecast, which was for {other_period}, the {noun} {move}."
    assert state.active
    has_expired = has_overrides(state, last) and not has_overrides(state, state.active)
    override_name = "expired overrides" if has_expired else "overrides"
    names = {"overrides": override_name, "corrections": "automatic adjustments"}
    effects: dict[str, float] = {}
    for kind, detail, effect in table[["cause", "detail", "value"]].to_numpy():
        name = "the latest data" if detail == NEW_DATA else describe_cause(kind, detail)
        name = names.get(kind, name)
        effects[name] = effects.get(name, 0) + effect
    yield _describe_causes(effects.items(), row["explained"], override_name)
    actual = first.other.source.dataset.get_values(first.other.source.column, first.other.rows)
    if figures.aggregate != "max" and not np.isnan(actual).any():
        value = float(actual.sum() if figures.aggregate == "sum" else actual.mean())
        yield f"The actual {noun} for {other_period} was {format_quantity(value, figures.unit)}."


def _describe_override_effect(state: State, figures: KeyFigures) -> str:
    if not (count := sum(isinstance(statement, Override) for statement in state.statements)):
        return ""
    query = Query(aggregates=(figures.aggregate,), compare_to="without_overrides")
    subject = f"The analyst's {format_count(count, 'override') if count > 1 else 'override'}"
    try:
        row = evaluate_query(state, query).table.iloc[0]
    except InvalidInputError:
        # A panel of format 1 has no values from before its overrides.
        return f"{subject} {'is' if count == 1 else 'are'} included."
    noun = AGGREGATE_NOUNS[figures.aggregate] if figures.step_count > 1 else "forecast"
    suffix = "s" * (count == 1)
    difference = round_like(float(row["difference"]), figures.value)
    if not _format_change(difference, figures.value):
        return f"{subject} leave{suffix} the {noun} as it was."
    return (
        f"{subject} {'raise' if difference > 0 else 'lower'}{suffix} the {noun} by"
        f" {format_quantity(abs(difference), figures.unit)}.{_describe_reasons(state, figures)}"
    )


def _describe_reasons(state: State, figures: KeyFigures) -> str:
    """Return the overrides' reasons if they are few and short, or else that of the largest."""
    reasons = [
        *dict.fromkeys(s.reason for s in state.statements if isinstance(s, Override) and s.reason)
    ]
    if len(reasons) <= MAX_REASON_COUNT and all(len(r) <= MAX_REASON_LENGTH for r in reasons):
        return f" Reasons: {'; '.join(r.rstrip('.') for r in reasons)}." * bool(reasons)
    ranked = (override.reason for override in rank_overrides(FigureTables(state, figures)))
    reason = next(filter(None, ranked), "")
    if len(reason) > MAX_SINGLE_REASON_LENGTH:
        # The override table has the longer text.
        reason = split_sentences(reason)[0].strip()
    is_shown = 0 < len(reason) <= MAX_SINGLE_REASON_LENGTH
    return f" Main reason: {reason.rstrip('.')}." * is_shown
