"""Scores each override of the issued forecasts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.dataset import Dataset, Floats, PanelSeries
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.planning.hierarchy import Level, get_hierarchy
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluation.windows import Windows
from castclaw_gui.forecasting.postprocess.overrides import apply_override, get_observed_values
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.query.selection import parse_series_name, select_series
from castclaw_gui.query.sources.source import (
    get_column_table,
    read_column_at,
    take_or_nan,
)
from castclaw_gui.query.track_record.scores import AGENT, ANALYST, IssuedForecast, TrackRecord


@dataclass(frozen=True)
class OverrideOutcome:
    """An override's effect on one issued forecast, at the level at which it was made.

    Errors are those of the level's nodes, summed over the nodes and steps.
    """

    forecast: IssuedForecast
    override: Override
    value_count: int
    """The number of its values that have an actual."""
    error_before: float
    error_after: float
    level: str = ""
    """The name of that level, such as "state" or "total"; empty for a single series."""

    @property
    def gain(self) -> float:
        """The absolute error that it removed; NaN while none of its values has an actual."""
        return self.error_before - self.error_after if self.value_count else np.nan


def list_override_outcomes(state: State, record: TrackRecord) -> list[OverrideOutcome]:
    """Return the outcome of each override in each forecast of `record`, oldest first.

    Overlapping overrides are applied in order, so that each is credited with its own change.
    """
    has_statements = any(
        isinstance(event.payload.statement, Override)
        for event in state.list_events(ev.StatementAdded, state.data_start_id)
    )
    forecasts = record.forecasts if has_statements else ()
    return [outcome for f in forecasts for outcome in _iter_outcomes(state, record, f)]


def _iter_outcomes(
    state: State, record: TrackRecord, forecast: IssuedForecast
) -> Iterator[OverrideOutcome]:
    version, dataset = forecast.version, record.dataset
    task, overrides = version.task.payload.task, version.forecast.recipe.overrides
    if task.by:
        statements = state.get_state_at(version.event.id).statements
        overrides = tuple(s for s in statements if isinstance(s, Override))
    if not overrides or AGENT not in forecast.points:
        return
    rows = state.load_forecast_arrays(version).rows
    if results := load_series_results(state, version):
        dataset, point, final = results.dataset, results.without_overrides.copy(), results.final
        actual = _read_series_actuals(record, dataset, forecast.rows)
    else:
        # Only an override that reads data needs the dataset as it was.
        if dataset.grid != forecast.values.grid or any(map(_needs_past_data, overrides)):
            dataset = state.load_version_dataset(version)
        point, final = forecast.points[AGENT][None].copy(), forecast.points[ANALYST][None]
        actual = forecast.actual[None]
    windows = Windows(np.array([version.task.payload.origin]), rows[None], 0, 0)
    holidays = cache(lambda country: load_calendars(state)(country, dataset.grid, rows[-1] + 1))
    cells, parts = WindowCells(task, dataset, windows, holidays), dataset.parts
    selections, last_indices = [], np.full(point.shape, -1)
    for index, override in enumerate(overrides):
        members = np.flatnonzero(select_series(parts, override.scope) if parts else [True])
        selections.append((members, cells.get_scope_mask(override.scope)[0]))
        last_indices[np.ix_(*selections[-1])] = index
    for index, (override, (members, steps)) in enumerate(zip(overrides, selections, strict=True)):
        if not (len(members) and steps.any()):
            continue
        selected = np.ix_(members, steps)
        before, after, is_last = point[selected], final[selected], last_indices[selected] == index
        if not is_last.all():
            history = get_column_table(dataset, task.target)[members]
            observed = get_observed_values(override, cells, 0, history, members if parts else None)
            applied = apply_override(override, point[members], steps, observed)
            after = np.where(is_last, after, applied[:, steps])
        point[selected] = after
        level, name = _find_level(parts, override.scope, members)
        errors = np.abs([level.sum_series(values - actual[selected]) for values in (before, after)])
        error_before, error_after = np.nansum(errors, axis=(1, 2)).tolist()
        value_count = int(np.sum(~np.isnan(errors[1])))
        yield OverrideOutcome(forecast, override, value_count, error_before, error_after, name)


def _find_level(parts: PanelSeries | None, scope: Scope, members: Rows) -> tuple[Level, str]:
    """Return the partition of `members` by the keys that `scope` names, and its display name."""
    if parts is None:
        return Level((), np.zeros(1, np.int64)), ""
    keys = *scope.keys, *(parse_series_name(scope.series, parts) if scope.series else ())
    level = get_hierarchy(parts).get_level(
        [*dict.fromkeys(n for n, _ in keys if n in parts.dimensions)]
    )
    selected = Level(level.dimensions, np.unique(level.codes[members], return_inverse=True)[1])
    return selected, "series" if selected.node_count == len(members) else level.name


def _needs_past_data(override: Override) -> bool:
    return bool(override.column or override.reference_day or override.scope.condition)


def _read_series_actuals(record: TrackRecord, dataset: Dataset, rows: Rows) -> Floats:
    """Return the current actuals at `rows`, for each series of the older `dataset`."""
    current, parts = record.dataset.parts, dataset.parts
    assert parts
    indices = {key: index for index, key in enumerate(current.keys if current else ())}
    actual = read_column_at(record.dataset, record.target, rows)
    return take_or_nan(actual, np.array([indices.get(key, -1) for key in parts.keys]))
