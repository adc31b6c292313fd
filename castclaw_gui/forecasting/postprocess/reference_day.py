"""The curve of a past day, scaled from the level before that day to the recent level."""

from datetime import date, datetime, time, timedelta

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Grid, Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.system.errors import InvalidInputError

LEVEL_SECONDS = 14 * DAY_SECONDS
"""The span over which a level is taken. Weekly and coarser grids use a year."""


def find_day_rows(grid: Grid, day: date) -> Rows:
    """Return the rows of the local `day` or, on a coarser grid, the row of its period."""
    midnight = datetime.combine(day, time())
    first, stop = grid.find_row(midnight), grid.find_row(midnight + timedelta(days=1))
    if first == stop and grid.step_seconds >= 7 * DAY_SECONDS:
        return np.array([first if grid.labels_period_ends else first - 1])
    return np.arange(first, stop)


def validate_reference_day(day: date, dataset: Dataset, target: str) -> None:
    """Raise `InvalidInputError` unless `target` has at least half of its values on `day`."""
    end_row = dataset.get_end_row(target)
    first, last = dataset.grid.get_wall_times([0, max(end_row - 1, 0)]).date
    # The bounds come first, since find_row overflows on a day that is far from the grid.
    is_near = abs((day - first).days) + abs((day - last).days) <= (last - first).days + 2 * 366
    values = dataset.get_values(target, find_day_rows(dataset.grid, day)) if is_near else ()
    if not len(values) or np.isnan(values).mean() > 0.5:
        raise InvalidInputError(
            f"{target} has too few values on {day} for it to be a reference day. Choose a day"
            f" with data, from {first} to {last}."
        )


def compute_reference_curve(
    day: date, grid: Grid, history: Floats, origin: int, local_times: npt.NDArray[np.datetime64]
) -> Floats:
    """Return series by `local_times`: the values of `day` at the same times of day, rescaled.

    `history` is series by rows, and is read only before `origin`. A series with no value on `day`
    gets NaN.
    """
    known = history[:, :origin]
    rows = find_day_rows(grid, day)
    rows = rows[(rows >= 0) & (rows < known.shape[1])]
    curves = np.full((len(history), len(local_times)), np.nan)
    source_seconds = _get_seconds_of_day(grid.get_wall_times(rows).to_numpy())
    for curve, values in zip(curves, known, strict=True):
        if (is_observed := ~np.isnan(values[rows])).any():
            # A clock change repeats an hour, and np.interp needs ascending times.
            seconds, indices = np.unique(source_seconds[is_observed], return_index=True)
            source = values[rows][is_observed][indices]
            unscaled = np.interp(_get_seconds_of_day(local_times), seconds, source)
            curve[:] = _rescale_values(unscaled, values, int(rows[0]), grid)
    return curves


def _get_seconds_of_day(times: npt.NDArray[np.datetime64]) -> Rows:
    return np.asarray(times.astype("M8[s]").astype(np.int64) % DAY_SECONDS)


def _rescale_values(source: Floats, history: Floats, source_row: int, grid: Grid) -> Floats:
    """Move `source` from the level before `source_row` to the level at the end of `history`."""
    is_coarse = grid.step_seconds >= 7 * DAY_SECONDS
    span = max(1, round((YEAR_SECONDS if is_coarse else LEVEL_SECONDS) / grid.step_seconds))
    is_observed = ~np.isnan(history)
    first_row, end_row = np.argmax(is_observed), len(history) - np.argmax(is_observed[::-1])
    earlier = history[max(first_row, source_row - span) :][:span]
    recent = history[:end_row][-span:]
    earlier_level, recent_level = (_compute_level(values, grid) for values in (earlier, recent))
    if np.isnan(earlier_level + recent_level):
        return source
    if np.any(earlier < 0) or np.any(recent < 0):
        return source + (recent_level - earlier_level)
    return source * (recent_level / earlier_level if earlier_level and recent_level else 1.0)


def _compute_level(values: Floats, grid: Grid) -> float:
    """Return the median of the days' nonzero means, which holidays and closed days do not move."""
    size = max(1, round(DAY_SECONDS / grid.step_seconds))
    padded = np.pad(values, (-len(values) % size, 0), constant_values=np.nan)
    means = compute_mean(padded.reshape(-1, size), axis=1)
    nonzero_means = means[np.abs(means) > 0]
    return float(np.median(nonzero_means) if len(nonzero_means) else compute_mean(means))
