"""Applies the analyst's overrides to point forecasts."""

import numpy as np

from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.dataset import Dataset, Floats, take_rows
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluation.windows import Windows
from castclaw_gui.forecasting.postprocess.reference_day import compute_reference_curve
from castclaw_gui.system.errors import InvalidInputError


def apply_override(override: Override, point: Floats, mask: Mask, observed: Floats) -> Floats:
    """Return `point`, series by steps, with `override` applied to the steps in `mask`.

    A value or an amount refers to the sum of the series, and is allocated in proportion to their
    forecasts. `observed` is the result of `get_observed_values`.
    """
    result, values = point.copy(), point[:, mask]
    if override.reference_day or override.column:
        curve = override.weight * observed[:, np.flatnonzero(mask)] + (1 - override.weight) * values
        result[:, mask] = np.where(np.isnan(curve), values, curve)
        return result
    if override.multiple:
        # Halves round away from zero, as in a spreadsheet.
        counts = np.sign(values) * np.floor(np.abs(values) / override.multiple + 0.5)
        result[:, mask] = counts * override.multiple
        return result
    if override.percent is not None:
        result[:, mask] += np.abs(values) * override.percent / 100
        return result
    is_aggregate = override.total or (override.mean and override.value is not None)
    axis = None if is_aggregate else 0
    sizes = np.where(values.any(axis=axis, keepdims=True), np.abs(values), 1.0)
    shares = sizes / sizes.sum(axis=axis, keepdims=True)
    if override.value is None:
        result[:, mask] += shares * (override.amount or 0)
    elif len(point) == 1 and not is_aggregate:
        result[:, mask] = override.value
    else:
        current = values.sum(axis=axis, keepdims=True) + np.nansum(observed)
        step_count = mask.sum() + (~np.isnan(observed)).any(axis=0).sum() if override.mean else 1
        result[:, mask] += shares * (override.value * step_count - current)
    return result


def get_observed_values(
    override: Override,
    cells: WindowCells,
    window: int,
    history: Floats,
    members: Mask | Rows | None = None,
) -> Floats:
    """Return the data that `override` reads at the origin of `window`, for each series.

    That is a reference day's or a column's value at each step, or the actuals that count towards a
    total or a mean. `history` is series by rows; in a panel, it holds the series `members`.
    """
    origin = int(cells.windows.origins[window])
    if override.reference_day:
        return compute_reference_curve(
            override.reference_day, cells.dataset.grid, history, origin, cells.local_times[window]
        )
    if override.column:
        values = _read_column(override.column, cells, window, members)
        return np.broadcast_to(values, (len(history), values.shape[-1]))
    if not ((override.total or override.mean) and override.scope.start):
        return history[:, :0]
    rows = np.arange(max(0, cells.dataset.grid.find_row(override.scope.start)), origin)
    past = WindowCells(
        cells.task, cells.dataset, Windows(np.array([origin]), rows[None], 0, 0), cells.holidays
    )
    return history[:, rows[past.get_scope_mask(override.scope)[0]]]


def _read_column(name: str, cells: WindowCells, window: int, members: Mask | Rows | None) -> Floats:
    """Return the column `name` in `window`, as far as it was known at the origin."""
    data, task = cells.dataset, cells.task
    rows, origin = cells.windows.rows[window], int(cells.windows.origins[window])
    if name in task.past and origin < data.get_end_row(task.target):
        return np.full(len(rows), np.nan)
    if members is not None and data.parts and name in data.parts.columns:
        return take_rows(data.parts.columns[name][members], rows)
    return data.get_published_values(name, rows, origin)


def validate_override_column(override: Override, dataset: Dataset, target: str) -> None:
    """Raise `InvalidInputError` unless `override.column` has a value in its period, ahead."""
    assert override.column
    if override.column == target:
        raise InvalidInputError(f"{target} is the target, so its forecast cannot be taken from it.")
    scope, grid, parts = override.scope, dataset.grid, dataset.parts
    first = max(dataset.get_end_row(target), grid.find_row(scope.start) if scope.start else 0)
    stop = grid.find_row(scope.end) if scope.end else None
    table = (dataset.get_series_values if parts else dataset.columns.__getitem__)(override.column)
    if np.isnan(table[..., first : stop and max(stop, 0)]).all():
        raise InvalidInputError(
            f"{override.column} has no value for the forecast {scope.describe()}".rstrip() + "."
        )


def compute_band_factors(
    overrides: tuple[Override, ...], cells: WindowCells, is_future: Mask
) -> Floats:
    """Return the factor on each cell's band: a percentage scales it, and a value of 0 closes it."""
    factors = np.ones(is_future.shape)
    for override in overrides:
        mask = is_future & cells.get_scope_mask(override.scope)
        if override.percent is not None:
            factors[mask] *= abs(1 + override.percent / 100)
        elif override.value is not None or override.reference_day:
            factors[mask] = override.value != 0
    return factors


def apply_overrides(
    overrides: tuple[Override, ...], point: Floats, cells: WindowCells, is_future: Mask
) -> Floats:
    """Return one series' `point`, windows by steps, with `overrides` applied in `is_future`."""
    result, history = point.copy(), cells.dataset.columns[cells.task.target][None]
    for override in overrides:
        mask = is_future & cells.get_scope_mask(override.scope)
        for window in np.flatnonzero(mask.any(axis=1)).tolist():
            observed = get_observed_values(override, cells, window, history)
            result[window] = apply_override(override, result[None, window], mask[window], observed)
    return result
