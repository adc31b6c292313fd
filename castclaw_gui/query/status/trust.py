"""How far to trust the active forecast: its past error, beside that of the best alternative."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from castclaw_gui.data.panel_builder import sum_series
from castclaw_gui.domain.column_names import qualify_column
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.grid import DAY_SECONDS, Grid
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.accuracy_figures import drop_early_windows, read_at_cells
from castclaw_gui.query.forecast_stages import has_overrides
from castclaw_gui.query.sources import measures
from castclaw_gui.query.sources.source import Source, read_column_at
from castclaw_gui.query.track_record.overrides import list_override_outcomes
from castclaw_gui.query.track_record.scores import compute_track_record
from castclaw_gui.query.units import split_unit
from castclaw_gui.query.wording.phrases import format_quantity

MIN_TRUSTED_WINDOW_COUNT = 6
RECENT_FORECAST_COUNT = 12
"""Overrides are scored in this many of the latest issued forecasts."""
MIN_ADVICE_LOSS = 0.05
"""A total whose error exceeds its rival's by more than this fraction gets advice."""
MAX_STATED_PERCENT = 100
"""A larger relative error comes from values near zero, and says nothing."""


@dataclass(frozen=True)
class Rival:
    """A supplied or a naive forecast, scored on the steps that it shares with the active one."""

    name: str
    error: float
    gain: float
    """The fraction of `error` that the active forecast removes; negative if it is further off."""


@dataclass(frozen=True)
class Trust:
    """The error of the active forecast, in the target's units; with many series, of their total."""

    error: float | None
    """The mean absolute error to expect at one step. None if there is too little history."""
    text: str
    """A few sentences for the analyst."""
    rival: Rival | None = None
    """The most accurate supplied forecast or, without one that differs, the naive forecast."""


def compute_trust(state: State) -> Trust:
    """Return the error of the active version on its held-out, or else its validation, windows."""
    version = state.active
    assert version
    source = measures.read_backtest(state, version) or drop_early_windows(
        measures.read_validation(state, version)
    )
    assert source.actual is not None and source.origins is not None
    errors = _sum_errors(source.values, source)
    if not (is_scored := ~np.isnan(errors)).any():
        return Trust(None, "There is too little history to tell how far to trust it.")
    grid, past_error = source.dataset.grid, float(compute_mean(errors))
    ratio = _get_horizon_ratio(version) if source.is_replay else 1
    unit = split_unit(source.column)[1]
    size = format_quantity(float(f"{past_error * ratio:.3g}"), "points" if unit == "%" else unit)
    actual = np.where(np.isnan(source.values), np.nan, source.actual)
    size += f" per {grid.format_period()}"
    total_error = ratio * np.nansum(errors)
    size += _format_percent(" ({} of past actuals)", total_error, np.nansum(actual, axis=0))
    if len(actual) > 1:
        series_error = ratio * np.nansum(np.abs(source.values - actual))
        size += _format_percent(", and a single series by {}", series_error, actual)
    subject = "the total" if version.task.payload.task.by else "it"
    sentences = [f"Expect {subject} to be off by about {size}."]
    if ratio != 1:
        side = "more" if ratio > 1 else "less"
        sentences.append(f"That is {side} than usual, as the period holds special days.")
    supplied = {
        name: read_at_cells(
            measures.read_measure(state, qualify_column(name)).align_to(source.dataset), source
        )
        for name in version.task.payload.task.supplied_columns
    }
    followed = [
        name
        for name, values in supplied.items()
        if np.allclose(values[:, is_scored], source.values[:, is_scored], equal_nan=True)
    ]
    sentences += [f"It follows {name}." for name in followed[:1]]
    if rival := _find_rival(supplied, source):
        span = _format_span(grid, int(np.ptp(source.rows[is_scored])) + 1)
        basis = f"Over the last {span}" if source.is_replay else f"Over {span} of backtest"
        sentences.append(f"{basis} {subject} was {_describe_gain(rival.gain)} {rival.name}.")
        if len(actual) > 1 and rival.gain < -MIN_ADVICE_LOSS:
            sentences.append("Check the total against that, and override it if need be.")
    if (window_count := len(np.unique(source.origins[is_scored]))) < MIN_TRUSTED_WINDOW_COUNT:
        sentences.append(f"Only {format_count(window_count, 'past forecast')} could test it.")
    if has_overrides(state, version):
        sentences.append(_describe_override_record(state, unit))
    return Trust(past_error * ratio, " ".join(sentences), rival)


def _describe_override_record(state: State, unit: str) -> str:
    """Return how the overrides of the latest issued forecasts did, or that none is scored."""
    record = compute_track_record(state)
    recent = record and record.get_latest(RECENT_FORECAST_COUNT)
    outcomes = list_override_outcomes(state, recent) if recent else []
    if not len(gains := np.array([outcome.gain for outcome in outcomes if outcome.value_count])):
        return "Manual changes are untested."
    total = float(gains.sum())
    return (
        f"Recent manual changes {'removed' if total >= 0 else 'added'}"
        f" {format_quantity(abs(total), unit)} of error: {np.sum(gains > 0):,} helped and"
        f" {np.sum(gains < 0):,} hurt."
    )


def _sum_errors(values: Floats, source: Source) -> Floats:
    """Return the absolute error of the total of `values` at each cell of `source`, or NaN."""
    assert source.actual is not None
    return np.abs(sum_series(values - source.actual))


def get_validation_error(version: Version) -> float | None:
    """Return the error that `compute_trust` states without a backtest, in the task's metric."""
    error = version.forecast.scores.get(version.task.payload.task.metric)
    return error if _get_horizon_ratio(version) == 1 else version.forecast.horizon_error


def _get_horizon_ratio(version: Version) -> float:
    """Return the factor by which the horizon's special periods change the error; 1 within 10%."""
    metric, forecast = version.task.payload.task.metric, version.forecast
    if not (forecast.horizon_error and (usual := forecast.scores.get(metric))):
        return 1
    ratio: float = (forecast.horizon_error / usual) ** (0.5 if metric == "mse" else 1)
    return 1 if math.isclose(ratio, 1, rel_tol=0.1) else ratio


def _find_rival(supplied: dict[str, Floats], source: Source) -> Rival | None:
    for forecasts in (supplied.items(), _iter_naive_forecasts(source)):
        rivals = [rival for item in forecasts if (rival := _score_rival(*item, source))]
        if rivals:
            return min(rivals, key=lambda rival: rival.gain)
    return None


def _score_rival(name: str, values: Floats, source: Source) -> Rival | None:
    """Return the score of `values`, or None if it is undefined or they are the active forecast."""
    is_missing = np.isnan(values + source.values)
    if np.allclose(values[~is_missing], source.values[~is_missing]):
        return None
    error, active_error = (
        float(compute_mean(_sum_errors(np.where(is_missing, np.nan, table), source)))
        for table in (values, source.values)
    )
    return Rival(name, error, 1 - active_error / error) if error > 0 else None


def _iter_naive_forecasts(source: Source) -> Iterator[tuple[str, Floats]]:
    """Yield the name and values of each forecast that repeats the last cycle before the origin."""
    assert source.origins is not None
    grid = source.dataset.grid
    for season in grid.seasons or (1,):
        rows = source.origins - season + (source.rows - source.origins) % season
        cycle = _format_span(grid, season) if season > 1 else "value"
        yield f"repeating the last {cycle}", read_column_at(source.dataset, source.column, rows)


def _format_span(grid: Grid, step_count: int) -> str:
    day_count = round(step_count * grid.step_seconds / DAY_SECONDS)
    is_in_days = grid.unit == "second" and day_count > 1
    return format_count(day_count, "day") if is_in_days else grid.format_duration(step_count)


def _format_percent(template: str, error_sum: float, actual: Floats) -> str:
    """Return `template` with the WAPE, or "" if it is above `MAX_STATED_PERCENT`."""
    volume = np.nansum(np.abs(actual))
    if not 100 * error_sum < MAX_STATED_PERCENT * volume:
        return ""
    percent = 100 * error_sum / volume
    return template.format(f"{percent:.{int(percent < 10)}f}%")


def _describe_gain(gain: float) -> str:
    if abs(gain) < 0.005:
        return "as close as"
    return f"{abs(gain):.0%} {'closer' if gain > 0 else 'further off'} than"
