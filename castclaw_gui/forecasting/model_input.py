"""The data available at one origin, which is a forecaster's only input."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.model_keys import encode_grid
from castclaw_gui.forecasting.problem import HolidayCalendar, Problem
from castclaw_gui.forecasting.weather.climatology import extend_with_normal_weather

EXTRAPOLATION_CYCLE_COUNT = 8
"""The number of latest cycles from which a covariate is extrapolated, if they hold 28 rows."""


@dataclass(frozen=True, eq=False)
class ModelInput:
    """The data available at one origin.

    Arrays begin at the target's first value, which is row `start` of the grid.
    """

    grid: Grid
    start: int
    target: Floats
    """Up to the origin, with its gaps."""
    known: Floats
    """Covariates by rows, through the horizon."""
    past: Floats
    """Covariates by rows, up to the origin."""
    holidays: npt.NDArray[np.bool_]
    """Through the horizon."""
    steps: int
    lookback: int | None
    mean: bool
    """Whether the point forecast should be the mean, not the median."""
    calendar: HolidayCalendar | None = None
    """Only transforms read it."""
    shrinks_seasons: bool = False
    """Whether a seasonal pattern that is estimated from few cycles is shrunk."""
    time_covariates: Floats | None = None
    """Covariates by rows, through the horizon. Only the Chronos models read them."""
    is_for_fit: bool = False
    """Whether a model is fitted on it, and then serves later origins."""

    def __len__(self) -> int:
        return len(self.target)

    @property
    def seasons(self) -> tuple[int, ...]:
        """The grid's season lengths that exceed one step."""
        return tuple(season for season in self.grid.seasons if season > 1)

    @property
    def season(self) -> int:
        """The shortest cycle, or 1."""
        return min(self.seasons, default=1)

    @cached_property
    def values(self) -> Floats:
        """The target with its gaps filled."""
        return fill_gaps(self.target, self.season)

    @property
    def context(self) -> Floats:
        """The filled values that the lookback allows a forecast to read."""
        return self.values[-(self.lookback or len(self)) :]

    def compute_key(self, *extra: object) -> str:
        """Return the SHA-256 of the settings, the arrays and `extra`."""
        grid = json.dumps(encode_grid(self.grid), separators=(",", ":"))
        settings = (grid, self.start, self.steps, self.lookback, self.mean)
        digest = hashlib.sha256(repr((settings, self.known.shape, self.past.shape, extra)).encode())
        for part in (self.target, self.known, self.past, self.holidays):
            digest.update(np.ascontiguousarray(part).tobytes())
        return digest.hexdigest()


def build_model_input(problem: Problem, origin: int) -> ModelInput:
    """Return the data of `problem` that was available at `origin`, before any transform."""
    dataset = problem.dataset
    if problem.screened_target:
        history = problem.screened_target.get_history(origin)
        target = np.append(history, dataset.columns[problem.target][origin:])
        dataset = replace(dataset, columns={**dataset.columns, problem.target: target})
    observed_rows = np.flatnonzero(~np.isnan(dataset.columns[problem.target][:origin]))
    start = int(observed_rows[0]) if len(observed_rows) else origin
    rows = np.arange(start, origin + problem.steps)

    def read_columns(columns: tuple[str, ...], end: int) -> Floats:
        table = np.full((len(columns), end - start), np.nan)
        for row, name in zip(table, columns, strict=True):
            if name in dataset.vintages:
                row[:] = dataset.get_published_values(name, rows[: len(row)], origin)
            else:
                values = dataset.columns[name][start:end]
                row[: len(values)] = values
        return table

    known = read_columns(problem.known, origin + problem.steps)
    for name, step_count in problem.partly_known:
        column, end = known[problem.known.index(name)], origin - start + step_count
        season, missing_count = min(dataset.grid.seasons, default=1), len(column[end:])
        extension = None
        if name in problem.normal_weather:
            extension = extend_with_normal_weather(
                column[:end], origin - start, dataset.grid, missing_count
            )
        if extension is None:
            extension = extrapolate_covariate(column[:end], season, missing_count)
        column[end:] = extension
    for name, values in problem.scenario_values:
        known[problem.known.index(name), origin - start :] = values
    holidays = np.zeros(len(rows), dtype=bool)
    if problem.holidays is not None:
        flags = problem.holidays[start : origin + problem.steps]
        holidays[: len(flags)] = flags
    return ModelInput(
        dataset.grid,
        start,
        read_columns((problem.target,), origin)[0],
        known,
        read_columns(problem.past, origin),
        holidays,
        problem.steps,
        problem.lookback,
        problem.point == "mean",
        problem.calendar,
    )


def extrapolate_covariate(values: Floats, season: int, step_count: int) -> Floats:
    """Return the next `step_count` expected values: the recent cycle, plus an AR(1) deviation."""
    season = season if len(values) >= 3 * season else 1
    cycle_count = min(max(EXTRAPOLATION_CYCLE_COUNT, 28 // season), len(values) // season)
    recent = values[len(values) - cycle_count * season :]
    if np.isnan(recent).all():
        return np.full(step_count, np.nan)
    cycles = fill_gaps(recent, season).reshape(-1, season)
    profile = np.median(cycles, axis=0)
    # Shrink the phases towards their mean, by the share of their spread that noise would give.
    noise = np.pi / 2 * np.var(cycles - profile) / max(1, cycle_count - 1)
    profile -= (profile - profile.mean()) * min(1, 2 * noise / (profile.var() or 1))
    deviations = (cycles - profile).ravel()
    energy = deviations @ deviations
    persistence = max(0.0, float(deviations[1:] @ deviations[:-1] / energy)) if energy else 0.0
    decay = persistence ** np.arange(1, step_count + 1)
    return np.asarray(np.resize(profile, step_count) + deviations[-1] * decay)


def fill_gaps(values: Floats, season: int) -> Floats:
    """Fill each gap in `values` with the preceding season, offset to meet both of its ends."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        return values
    if is_missing.all():
        return np.zeros_like(values)
    rows = np.arange(len(values))
    observed_rows = rows[~is_missing]
    interpolated = np.interp(rows, observed_rows, values[observed_rows])
    if season == 1:
        return interpolated
    cycles = np.pad(
        np.where(is_missing, -1, rows), (season, -len(rows) % season), constant_values=-1
    )
    source_rows = np.maximum.accumulate(cycles.reshape(-1, season)).ravel()[: len(rows)]
    seasonal_values = np.where(source_rows >= 0, values[source_rows], interpolated)
    offset = np.interp(rows, observed_rows, (values - seasonal_values)[observed_rows])
    # In a trailing gap the offset decays, so that one noisy value does not shift the whole gap.
    offset[observed_rows[-1] :] *= 0.9 ** np.minimum(np.arange(len(rows) - observed_rows[-1]), 400)
    imputed = np.clip(
        seasonal_values + offset, values[observed_rows].min(), values[observed_rows].max()
    )
    return np.where(is_missing, imputed, values)


def select_covariates(columns: Floats, target: Floats, max_count: int) -> list[int]:
    """Return the indices of the non-constant `columns` most correlated with `target`.

    The result is ascending, and has at most `max_count` items.
    """
    correlations = {}
    for index, column in enumerate(columns[:, : len(target)]):
        is_paired = ~np.isnan(column + target)
        if is_paired.any() and np.ptp(column[is_paired]):
            x, y = column[is_paired], target[is_paired]
            correlations[index] = abs(np.mean((x - x.mean()) / x.std() * (y - y.mean())))
    return sorted(sorted(correlations, key=lambda index: -correlations[index])[:max_count])
