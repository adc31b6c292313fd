"""Computes and describes what a change moves in the forecast, without recording anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from castclaw_gui.domain.commands import Constraint, Override, Statement
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.formatting import format_number, format_timestamp
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.postprocess import constraint_solver
from castclaw_gui.forecasting.postprocess.overrides import apply_override, get_observed_values
from castclaw_gui.forecasting.postprocess.rounding import round_cumulatively
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.query.selection import select_series
from castclaw_gui.query.sources.measures import read_measure
from castclaw_gui.query.units import is_amount

MAX_LISTED_SERIES = 3


@dataclass(frozen=True, eq=False)
class PointForecast:
    """The active point forecast of every series. One series is a panel of one."""

    dataset: Dataset
    target: str
    rows: Rows
    values: Floats
    """Series by steps."""
    is_level: bool = False
    """Whether its values are averaged over time, like prices, and not summed."""

    def get_history(self) -> Floats:
        """Return the target's values before the forecast, series by rows."""
        data = self.dataset
        history = (
            data.get_series_values(self.target) if data.parts else data.columns[self.target][None]
        )
        return history[:, : self.rows[0]]

    def select_series(self, scope: Scope) -> Mask:
        """Return whether each series is in `scope`."""
        parts = self.dataset.parts
        return select_series(parts, scope) if parts else np.ones(1, bool)


@dataclass(frozen=True, eq=False)
class Movement:
    """The difference between two point forecasts of the same steps."""

    before: PointForecast
    after: Floats

    @property
    def changed_mask(self) -> Mask:
        """Whether each cell, series by steps, has moved."""
        return np.asarray(~np.isclose(self.after, self.before.values, 1e-9, 0, equal_nan=True))

    @property
    def total_change(self) -> float:
        """The sum of the changes, in the target's units."""
        return float(np.nansum(self.after - self.before.values))

    def describe(self) -> str:
        """Return a sentence with the series and steps that move, and by how much."""
        changed, forecast = self.changed_mask, self.before
        if not changed.any():
            return "No value of the forecast changes."
        rows, series = forecast.rows[changed.any(axis=0)], np.flatnonzero(changed.any(axis=1))
        first, last = map(format_timestamp, forecast.dataset.grid.format_labels(rows[[0, -1]]))
        steps = f"at {first}" if len(rows) == 1 else f"in {len(rows):,} steps, {first} to {last}"
        if parts := forecast.dataset.parts:
            names = ", ".join(map(parts.get_series_name, series[:MAX_LISTED_SERIES]))
            more = ", …" * (len(series) > MAX_LISTED_SERIES)
            steps += f", in {len(series):,} of {len(parts.keys):,} series ({names}{more})"
        old, new = float(forecast.values[changed].sum()), float(self.after[changed].sum())
        cell_count = int(changed.sum())
        if forecast.is_level:
            old, new = old / cell_count, new / cell_count
        text = f"from {format_number(old)} to {format_number(new)} ({_format_change(new - old)})"
        if cell_count > 1:
            text += " on average" if forecast.is_level else " in total"
        return f"{forecast.target} {steps}: {text}."


def compare_forecasts(before: PointForecast, after: PointForecast) -> Movement:
    """Return the movement between forecasts of the same steps. A missing series counts as zero."""
    old, new = before.dataset.parts, after.dataset.parts
    if not (old and new) or old.keys == new.keys:
        return Movement(before, after.values)
    wider = max(before, after, key=lambda forecast: len(forecast.values))
    assert wider.dataset.parts
    keys, tables = pd.MultiIndex.from_tuples(wider.dataset.parts.keys), []
    for forecast, parts in ((before, old), (after, new)):
        indices = pd.MultiIndex.from_tuples(parts.keys).get_indexer(keys)
        tables.append(np.where(indices[:, None] >= 0, forecast.values[indices], 0))
    return Movement(replace(wider, values=tables[0]), tables[1])


def _format_change(change: float) -> str:
    return "+" * (change > 0) + format_number(change)


def get_point_forecast(state: State) -> PointForecast | None:
    """Return the active version's point forecast, or None if there is no active version."""
    if not (version := state.active):
        return None
    numbers, results = state.load_forecast_arrays(version), load_series_results(state)
    is_level = not is_amount(state, read_measure(state, "actual"))
    if results:
        return PointForecast(results.dataset, results.target, numbers.rows, results.final, is_level)
    dataset, target = state.load_version_dataset(version), version.task.payload.task.target
    return PointForecast(dataset, target, numbers.rows, numbers.point[None], is_level)


def apply_statements(
    forecast: PointForecast, statements: Sequence[Statement], cells: WindowCells
) -> PointForecast:
    """Return one series' `forecast` after the overrides, then the constraints, of `statements`.

    Raise `InfeasibleConstraintsError` if the constraints cannot all hold.
    """
    values, step_count = forecast.values, len(forecast.rows)
    for override in (s for s in statements if isinstance(s, Override)):
        observed = get_observed_values(override, cells, -1, forecast.get_history())
        mask = cells.get_scope_mask(override.scope)[-1, :step_count]
        values = apply_override(override, values, mask, observed)
    for constraint in (s for s in statements if isinstance(s, Constraint)):
        bounds = constraint_solver.build_bounds([constraint], cells)[-1]
        point = np.pad(values[0], (0, len(bounds.low) - step_count), "edge")
        links = constraint_solver.build_linear_constraints([constraint], cells, -1)
        point = constraint_solver.project_forecast(
            round_cumulatively(point, bounds.is_integer), bounds, links
        )
        values = point[None, :step_count]
    return replace(forecast, values=values)
