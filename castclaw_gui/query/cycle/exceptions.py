"""Selects the few series that need the analyst's attention, each with one cause."""

import math
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from castclaw_gui.data.value_edits import list_reviewed_rows
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.planning.series_causes import ExceptionCause, describe_cause
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import (
    STATUS_REMARKS,
    SeriesResults,
    SeriesStatus,
    load_series_results,
)
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.changes import ForecastPair
from castclaw_gui.query.cycle.cycles import find_cycle_before_update
from castclaw_gui.query.cycle.levels import SERIES_LEVEL, label_level
from castclaw_gui.query.query_result import QueryResult
from castclaw_gui.query.series_groups import group_series
from castclaw_gui.query.sources.version_arrays import load_version_arrays
from castclaw_gui.query.wording.group_differences import describe_reference_gaps
from castclaw_gui.query.wording.phrases import describe_selection
from castclaw_gui.system.errors import InvalidInputError

EXCEPTION_SHARE, MIN_LIST_LENGTH, MAX_LIST_LENGTH = 0.05, 3, 20
"""The list has room for this share of the series, within these bounds."""
ABC_SHARES = (0.8, 0.95)
"""The cumulative shares of volume at which the classes A and B end."""
MIN_DEVIATION_RATIO, MIN_ERROR_MULTIPLE = 0.25, 2
"""A deviation from the last cycle counts above this ratio and multiple of the expected error."""
CYCLE_CAUSES = ("missed", "changed")
"""The causes that are measured from the last cycle, so that an update makes them other ones."""
ENDED_TOPIC = "ended"
SUSPECT_REMARK = "A value in its history looks like an error, and is left out."
DECIDED_REMARK = "A value in its history looks like an error, and stays left out as you answered."
STATUS_CAUSES: dict[SeriesStatus, ExceptionCause] = {
    SeriesStatus.ABSENT: "absent",
    SeriesStatus.ENDED: "ended",
    SeriesStatus.OUT_OF_STOCK: "out_of_stock",
    SeriesStatus.LATEST_MISSING: "latest_missing",
    SeriesStatus.NEW: "new",
}
type SeriesKey = tuple[str, ...]


@dataclass(frozen=True)
class SeriesException:
    """A series that needs attention."""

    index: int
    key: SeriesKey
    cause: ExceptionCause
    description: str
    """The cause as a sentence."""
    error_at_stake: float
    """The absolute error to expect over the horizon, in the target's units."""
    abc_class: str
    review_id: int | None
    """The id of the event that marked it as reviewed with this cause."""

    @property
    def name(self) -> str:
        """The key values, joined by slashes."""
        return " / ".join(self.key)

    @property
    def is_reviewed(self) -> bool:
        """Whether it has been marked as reviewed with this cause."""
        return self.review_id is not None


def list_exceptions(
    state: State, scope: Scope | None = None, limit: int | None = None
) -> list[SeriesException]:
    """Return the exception list of the series in `scope`: open ones first, by error at stake.

    One that was reviewed on the current data keeps its position in the selection, so that the list
    can be finished. One that was reviewed on earlier data is omitted. `limit` sets the length.
    """
    if not (results := load_series_results(state)):
        return []
    is_selected = group_series(results.parts, scope or Scope(), ()).partition.codes >= 0
    current = [
        exception
        for exception in list_candidates(state)
        if exception.review_id is None or exception.review_id > state.fresh_start_id
    ]
    listed_count = sum(is_selected[e.index] for e in current[: _get_list_length(len(is_selected))])
    length = limit or max(int(listed_count), _get_list_length(int(is_selected.sum())))
    selected = [exception for exception in current if is_selected[exception.index]]
    # A series stays listed while the question about its suspect value is open.
    suspect_indices = set() if limit else _find_suspect_series(results)
    asked = [e for e in selected[length:] if e.index in suspect_indices]
    listed = [*selected[:length], *asked[: max(0, MAX_LIST_LENGTH - length)]]
    return sorted(listed, key=lambda exception: exception.is_reviewed)


def _get_list_length(series_count: int) -> int:
    return min(MAX_LIST_LENGTH, max(MIN_LIST_LENGTH, math.ceil(EXCEPTION_SHARE * series_count)))


def rank_series(state: State) -> list[int]:
    """Return the index of every series: the exception list, then the others by falling volume."""
    if not (results := load_series_results(state)):
        return []
    by_volume = np.argsort(-results.volume, kind="stable").tolist()
    return list(dict.fromkeys([*(e.index for e in list_exceptions(state)), *by_volume]))


def list_reviews(state: State) -> dict[SeriesKey, tuple[ExceptionCause, int]]:
    """Return the reviewed cause and the event id of each series that is marked as reviewed."""
    reviews = {}
    for event in state.list_events(ev.ExceptionsReviewed, state.data_start_id):
        for key, cause in event.payload.causes:
            reviews[key] = cause, event.id
            if not event.payload.is_reviewed:
                del reviews[key]
    return reviews


def classify_volumes(volume: Floats) -> list[str]:
    """Return the ABC class of each of `volume`, by the share of all that larger ones hold."""
    order = np.argsort(-volume, kind="stable")
    preceding = np.empty(len(volume))
    preceding[order] = np.cumsum(volume[order]) - volume[order]
    bounds = np.array(ABC_SHARES) * volume.sum()
    return ["ABC"[index] for index in np.searchsorted(bounds, preceding, "right")]


_CANDIDATES = WeakKeyDictionary[State, list[SeriesException]]()


def list_candidates(state: State) -> list[SeriesException]:
    """Return every series that has a cause, by falling error at stake; cached for `state`."""
    if state not in _CANDIDATES:
        results = load_series_results(state)
        _CANDIDATES[state] = _find_candidates(results) if results else []
    return _CANDIDATES[state]


def _find_candidates(results: SeriesResults) -> list[SeriesException]:
    state, step_count = results.state, results.final.shape[1]
    errors = _get_expected_errors(results, step_count)
    deviations, reviews = _find_deviations(state, errors, step_count), list_reviews(state)
    classes, exceptions = classify_volumes(results.volume), []
    suspect_indices, decision_ids = _find_suspect_series(results), _find_decisions(results)
    ended_subjects = [
        set(e.payload.question.subject) for e in state.questions if e.payload.topic == ENDED_TOPIC
    ]
    for index, (key, outcome) in enumerate(zip(results.parts.keys, results.outcomes, strict=True)):
        status, error = results.statuses[index], float(errors[index])
        if index in deviations:
            error = max(error, deviations[index][1])
        cause: ExceptionCause | None = STATUS_CAUSES.get(status)
        description = STATUS_REMARKS.get(status, "")
        if cause == "ended":
            # It is forecast as zero, so its usual volume is at stake until the analyst answers.
            is_open = any(" / ".join(key) in names or not names for names in ended_subjects)
            error = float(results.volume[index] * step_count * is_open)
        elif outcome.cause and (not cause or outcome.cause == "model_failure"):
            cause, description = outcome.cause, describe_cause(outcome.cause, outcome.cause_size)
        elif not cause and index in deviations:
            cause, _, description = deviations[index]
        elif not cause and index in suspect_indices:
            cause, description = "suspect_values", SUSPECT_REMARK
        elif not cause and outcome.warnings:
            cause, description = "warning", outcome.warnings[0]
        elif not cause and index in decision_ids:
            cause, description = "suspect_values", DECIDED_REMARK
            if decision_id := decision_ids[index]:
                reviews[key] = cause, decision_id
        if cause and error > 0:
            reviewed_cause, event_id = reviews.get(key, (None, None))
            review_id = event_id if reviewed_cause == cause else None
            exceptions.append(
                SeriesException(index, key, cause, description, error, classes[index], review_id)
            )
    return sorted(exceptions, key=lambda exception: -exception.error_at_stake)


def _find_suspect_series(results: SeriesResults) -> set[int | None]:
    """Return the indices of the series with excluded values that await a decision."""
    state = results.state
    assert state.task
    reviewed = list_reviewed_rows(results.dataset, results.target, state.settings.value_edits or ())
    return {
        rows.series
        for rows in state.task.excluded_rows
        if reviewed.keys().isdisjoint((rows.series, row) for row in range(rows.start, rows.stop))
    }


def _find_decisions(results: SeriesResults) -> dict[int, int | None]:
    """Return the event id of each decision since the last update to leave a suspect value out.

    The keys are series indices. The id is None if a later review or reopening replaces it.
    """
    state, parts = results.state, results.parts
    assert state.task
    excluded = {rows.series for rows in state.task.excluded_rows if rows.series is not None}
    indices = {parts.get_series_name(index): index for index in excluded}
    decision_ids: dict[int, int | None] = {}
    kinds = ev.CommandsParsed, ev.ExceptionsReviewed
    for event in state.list_events_of_types(kinds, state.fresh_start_id):
        if isinstance(event.payload, ev.CommandsParsed):
            commands = (c for c in event.payload.commands if isinstance(c, TaskCommand))
            names = {edit.series for command in commands for edit in command.value_edits or ()}
            decision_ids |= {index: event.id for name, index in indices.items() if name in names}
        elif isinstance(event.payload, ev.ExceptionsReviewed):
            keys = {key for key, _ in event.payload.causes}
            decision_ids |= {index: None for index in decision_ids if parts.keys[index] in keys}
    return decision_ids


def _get_expected_errors(results: SeriesResults, step_count: int) -> Floats:
    """Return each series' stored error over the horizon, or else its validation MAE or volume."""
    errors = np.array([outcome.absolute_error for outcome in results.outcomes], float)
    if np.isnan(errors).any():
        assert results.state.active
        arrays = load_version_arrays(results.state, results.state.active)
        past_errors = np.abs(arrays.past_actual - arrays.past_point).reshape(len(errors), -1)
        errors = np.where(np.isnan(errors), compute_mean(past_errors, 1) * step_count, errors)
    return np.where(np.isnan(errors), results.volume * step_count, errors)


def _find_deviations(
    state: State, errors: Floats, step_count: int
) -> dict[int, tuple[ExceptionCause, float, str]]:
    """Return the cause, size and description of each large deviation from the last frozen cycle.

    `errors` is each series' expected error over `step_count` steps.
    """
    assert state.active
    cycle, pair = find_cycle_before_update(state, state.active), None
    with suppress(InvalidInputError):
        pair = cycle and ForecastPair.from_versions(state, state.active, cycle)
    if not (cycle and pair and pair.new.dataset.parts):
        return {}
    rows, series = pair.new.rows, slice(len(errors))
    is_ahead = np.arange(len(rows)) >= pair.new.history_count
    comparisons: dict[ExceptionCause, tuple[str, Floats, Floats, Mask]] = {
        "changed": (
            "statistical forecast is",
            pair.new_statistical,
            pair.old_statistical,
            is_ahead,
        ),
        "missed": ("actuals were", pair.new.values, pair.old_final, pair.is_elapsed),
    }
    deviations: dict[int, tuple[ExceptionCause, float, str]] = {}
    for cause, (subject, new, old, cells) in comparisons.items():
        differences = new[series, cells] - old[series, cells]
        is_compared = ~np.isnan(differences)
        totals = np.nansum(differences, axis=1)
        volumes = np.where(is_compared, np.abs(old[series, cells]), 0).sum(axis=1)
        noise = MIN_ERROR_MULTIPLE * errors * is_compared.sum(axis=1) / step_count
        is_large = np.abs(totals) > np.maximum(MIN_DEVIATION_RATIO * volumes, noise)
        for index in np.flatnonzero(is_large & (volumes > 0)).tolist():
            ratio, side = totals[index] / volumes[index], "above" if totals[index] > 0 else "below"
            size = max(abs(float(totals[index])), deviations.get(index, ("", 0.0))[1])
            deviations[index] = cause, size, f"Its {subject} {abs(ratio):.0%} {side} {cycle.label}."
    return deviations


def answer_exceptions(state: State, query: Query) -> QueryResult:
    """Return the exception list of the series that `query` selects."""
    if not (results := load_series_results(state)):
        raise InvalidInputError("Exceptions need a forecast of many series; see --by.")
    exceptions = list_exceptions(state, query.scope, query.limit)
    columns = {
        "error_at_stake": np.array([e.error_at_stake for e in exceptions], float),
        "abc_class": [e.abc_class for e in exceptions],
        "cause": [e.cause for e in exceptions],
        "description": [e.description for e in exceptions],
        "is_reviewed": np.array([e.is_reviewed for e in exceptions], bool),
    }
    keys = {
        name + " (key)" * (name in columns): [e.key[position] for e in exceptions]
        for position, name in enumerate(results.parts.by)
    }
    selection = describe_selection(query.scope)
    interpretation = (
        f"The exceptions{f' {selection}' * bool(selection)}, at the level “{SERIES_LEVEL}”, by the"
        " absolute error at stake over the horizon."
    )
    table = label_level(pd.DataFrame(keys | columns), SERIES_LEVEL)
    gaps = describe_reference_gaps(state) if query.scope == Scope() else ""
    summary = f"{describe_exceptions(exceptions)} {gaps}".rstrip()
    return QueryResult(query, table, interpretation, summary, {})


def describe_exceptions(exceptions: list[SeriesException]) -> str:
    """Return the number of open `exceptions`, and the first of them."""
    if not (open_exceptions := [e for e in exceptions if not e.is_reviewed]):
        return "Every exception is reviewed." if exceptions else "No exception is open."
    first, reviewed_count = open_exceptions[0], len(exceptions) - len(open_exceptions)
    return (
        f"{format_count(len(open_exceptions), 'exception')} to review"
        + f", and {reviewed_count:,} reviewed" * bool(reviewed_count)
        + f". First is {first.name} (class {first.abc_class},"
        f" {format_number(first.error_at_stake)} at stake): {first.description}"
    )
