"""Computes the whole units that cover the demand over a lead time, at a service level."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.postprocess.lead_time_demand import LeadTimeDemand, calibrate_level
from castclaw_gui.query.figures import Figures
from castclaw_gui.query.slices.aggregates import Aggregator
from castclaw_gui.query.slices.slice import Slice, assign_periods
from castclaw_gui.query.sources.version_arrays import load_version_arrays
from castclaw_gui.system.errors import InvalidInputError

MAX_CALIBRATION_WINDOW_COUNT = 12
ROUNDING_TOLERANCE = 1e-6
"""Paths have single precision, so a whole number may come out slightly larger."""


def compute_lead_time_figures(cells: Slice) -> Iterator[Figures]:
    """Yield each group's units at the query's service level, its forecast and their difference."""
    query, source = cells.plan.query, cells.source
    assert query.service_level
    cells = _select_lead_time(cells)
    aggregator = Aggregator(cells, "sum")
    forecast = aggregator.aggregate_values()
    history = cells.groups.combine_series(source.values[:, : source.history_count])
    demand = LeadTimeDemand.from_history(history, forecast[:, 0], len(cells.rows))
    units = np.zeros(forecast.shape)
    if not demand.is_sparse.all():
        quantiles = aggregator.compute_quantiles([query.service_level])[..., 0]
        units = np.ceil(np.maximum(quantiles, 0) * (1 - ROUNDING_TOLERANCE))
    if demand.is_sparse.any():
        level = calibrate_level(query.service_level / 100, _compute_past_levels(cells))
        units[demand.is_sparse, 0] = demand.compute_quantiles(level)
    if np.isnan(units).all():
        raise InvalidInputError(f"There is no band for {source.label}, so no service level.")
    columns = {"value": units, "forecast": forecast, "safety_stock": units - forecast}
    yield Figures(cells, columns | {"step_count": np.full((1, 1), len(cells.rows))})


def _select_lead_time(cells: Slice) -> Slice:
    """Return the first `lead_time` cells, all of which must be forecasts."""
    source, grid = cells.source, cells.grid
    if source.version is None or source.origins is not None:
        raise InvalidInputError(f"A service level needs a forecast, and not {source.label}.")
    if (cells.indices < source.history_count).any():
        first = grid.format_labels(source.rows[source.history_count :][:1])[0]
        raise InvalidInputError(f"A lead time starts with the forecast, on {first}, or later.")
    step_count = cells.plan.query.lead_time or len(cells.rows)
    if step_count > len(cells.rows):
        raise InvalidInputError(
            f"The lead time is {grid.format_duration(step_count)}, but the forecast covers only"
            f" {grid.format_duration(len(cells.rows))} of it. Extend the horizon."
        )
    arrays = {
        name: getattr(cells, name)[..., :step_count]
        for name in ("indices", "rows", "times", "values")
    }
    return assign_periods(replace(cells, **arrays))


def _compute_past_levels(cells: Slice) -> Floats:
    """Return the covering level of each sparse series in the latest validation windows."""
    source = cells.source
    assert source.version
    arrays = load_version_arrays(cells.plan.state, source.version)
    steps = cells.indices - source.history_count
    forecast, actual = (a[:, :, steps].sum(axis=2) for a in (arrays.past_point, arrays.past_actual))
    windows = np.flatnonzero(~np.isnan(actual).all(axis=0))[-MAX_CALIBRATION_WINDOW_COUNT:]
    levels = [np.empty(0)]
    for window in windows.tolist():
        history = source.values[:, : arrays.total.past_origins[window]]
        mean = np.where(np.isnan(actual[:, window]), 0, forecast[:, window])
        demand = LeadTimeDemand.from_history(history, mean, len(steps))
        levels.append(demand.compute_covering_levels(actual[:, window]))
    return np.concatenate(levels)
