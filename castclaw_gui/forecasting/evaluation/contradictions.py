"""Finds the periods in which similar periods, earlier years or recent levels refute a forecast.

A distance is a difference divided by the larger of the two values. It counts only if it is large,
and also several times the distance at which the reference usually lies from the actuals.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluation.ordinary_levels import (
    compute_median,
    is_daily_or_finer,
)
from castclaw_gui.forecasting.evaluation.period_kinds import PeriodKind
from castclaw_gui.forecasting.evaluation.reference_values import YEAR_COUNT, ReferenceValues

MIN_DISTANCE = 0.25
"""At this distance one value is a third above the other."""
REPEATED_NOISE_RATIO, SINGLE_NOISE_RATIO = 2.5, 4.0
"""The least multiple of the usual distance, for several precedents that agree and for only one."""
MIN_AGREEING_FRACTION = 0.75
MIN_SINGLE_YEAR_FRACTION = 0.03
"""Any year has odd days, so a single year must contradict this fraction of the periods."""
RANGE_MARGIN = 0.5
"""How far a step may lie outside the history's range, as a fraction of that range."""

ReferenceCode = Literal["similar", "year", "moving", "recent", "range"]


@dataclass(frozen=True, eq=False)
class Contradiction:
    """A reference that differs from the forecast. Arrays are by period or, for "range", by step."""

    code: ReferenceCode
    mask: Mask
    forecast: Floats
    reference: Floats
    precedent_count: int = 0
    """The number of past periods or years behind the reference."""
    kind: PeriodKind | None = None
    alternatives: dict[str, Floats] = field(default_factory=dict)
    """References that the history cannot decide between, by a phrase that names each."""


def find_contradictions(references: ReferenceValues, point: Floats) -> Iterator[Contradiction]:
    """Yield what contradicts `point`, the most specific first. A NaN step is not checked."""
    forecast, sizes = references.aggregate_steps(point), references.sizes
    # The references of a sliver of a day are noisier than those of the other days.
    forecast[sizes < sizes.max() / 2] = np.nan
    forecast[references.get_closed_mask(references.periods.horizon_rows)] = np.nan
    kinds = [kind for kind in references.periods.horizon_kinds if kind.code != "season"]
    contradictions = (
        *(_compare_similar(references, forecast, kind) for kind in kinds),
        *_find_moving_features(references, forecast),
        _compare_alignments(references, forecast),
        _compare_recent(references, forecast),
        _compare_range(references, point),
    )
    yield from (contradiction for contradiction in contradictions if contradiction.mask.any())


def _find_missed_moves(
    references: ReferenceValues, forecast: Floats, values: Floats, levels: Floats, threshold: Floats
) -> Mask:
    """Return where `values` leave the ordinary `levels`, and `forecast` falls short of them."""
    return (
        (references.compute_distance(forecast, values) > threshold)
        & (references.compute_distance(levels, values) > threshold / 2)
        & ((forecast - values) * (levels - values) > 0)
    )


def _get_threshold(counts: np.ndarray, noise: float) -> Floats:
    ratios = np.where(counts > 1, REPEATED_NOISE_RATIO, SINGLE_NOISE_RATIO)
    return np.asarray(np.maximum(MIN_DISTANCE, ratios * noise))


def _compare_similar(
    references: ReferenceValues, forecast: Floats, kind: PeriodKind
) -> Contradiction:
    levels = references.compute_local_levels(forecast)
    values = references.project_similar_periods(kind, levels)
    values = np.vstack([values, np.full(len(forecast), np.nan)])
    counts, median = np.count_nonzero(~np.isnan(values), axis=0), compute_median(values)
    threshold = _get_threshold(counts, references.noise.level)
    is_agreeing = _find_missed_moves(references, forecast, values, levels, threshold / 2)
    is_agreeing &= (values - forecast) * (median - forecast) > 0
    mask = _find_missed_moves(references, forecast, median, levels, threshold)
    mask &= is_agreeing.sum(axis=0) >= MIN_AGREEING_FRACTION * counts
    if kind.code == "holiday":
        # Holidays differ, so the same one of last year outranks the others.
        last_year = np.array([year[0] for year in references.years])
        mask &= ~(references.compute_distance(forecast, last_year) < threshold / 2).any(axis=0)
    return Contradiction("similar", mask, forecast, median, int(counts[mask].max(initial=0)), kind)


def _compare_alignments(references: ReferenceValues, forecast: Floats) -> Contradiction:
    """Compare `forecast` with earlier years, which are aligned by weekday and perhaps by date."""
    years = references.years
    contradictions = [_compare_years(references, forecast, index) for index in range(len(years))]
    if len(years) == 1:
        return contradictions[0]
    medians = [compute_median(values) for values in years]
    is_ambiguous = references.compute_distance(*medians) > MIN_DISTANCE
    is_moved = references.compute_distance(forecast, references.levels) > MIN_DISTANCE
    for contradiction, other in zip(contradictions, medians[::-1], strict=True):
        # A forecast that has the feature on the other alignment's days has not missed it.
        is_followed = references.compute_distance(forecast, other) < MIN_DISTANCE / 2
        followed = np.flatnonzero(is_followed & is_ambiguous & is_moved)
        offsets = np.arange(-YEAR_COUNT, YEAR_COUNT + 1)
        indices = np.arange(len(forecast))
        contradiction.mask[np.isin(indices, followed[:, None] + offsets)] = False
        # Before a lasting step, the ambiguous days are those on which the forecast has yet to move.
        is_near_move = np.isin(indices, np.flatnonzero(is_followed & is_moved)[:, None] + offsets)
        contradiction.mask[is_followed & is_ambiguous & is_near_move] = False
    by_weekday, by_date = contradictions
    mask = by_weekday.mask | by_date.mask
    if not (by_weekday.mask.any() and by_date.mask.any() and is_ambiguous[mask].any()):
        return by_weekday if by_weekday.mask.any() else by_date
    spreads = [compute_mean(np.abs(v - m)[:, mask]) for v, m in zip(years, medians, strict=True)]
    if max(by_weekday.precedent_count, by_date.precedent_count) > 1:
        return by_weekday if spreads[0] < spreads[1] else by_date
    alternatives = {
        f"last year, by {name}": np.where(contradiction.mask, contradiction.reference, np.nan)
        for name, contradiction in (("date", by_date), ("weekday", by_weekday))
    }
    return replace(by_date, alternatives=alternatives)


def _compare_years(references: ReferenceValues, forecast: Floats, alignment: int) -> Contradiction:
    """Compare `forecast` with the earlier years at index `alignment` of `references.years`."""
    values = references.years[alignment]
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    threshold = _get_threshold(counts, references.noise.year)
    is_missed = _find_missed_moves(references, forecast, values, references.levels, threshold)
    # A year's level comes from a few weeks, so scaling alone must not make the difference.
    unscaled = references.get_actuals(references.year_shifts[alignment])
    is_missed &= references.compute_distance(forecast, unscaled) > threshold / 2
    is_missed &= (unscaled - forecast) * (values - forecast) > 0
    is_above = np.where(is_missed, np.sign(values - forecast), 0).sum(axis=0) > 0
    is_missed &= (values > forecast) == is_above
    votes = is_missed.sum(axis=0)
    mask = (votes >= np.minimum(counts, 2)) & (votes > 0)
    if np.all(counts[mask] == 1) and mask.mean() < MIN_SINGLE_YEAR_FRACTION:
        mask[:] = False
    reference = compute_median(np.where(is_missed, values, np.nan))
    return Contradiction("year", mask, forecast, reference, int(votes[mask].max(initial=0)))


def _find_moving_features(references: ReferenceValues, forecast: Floats) -> Iterator[Contradiction]:
    """Yield a peak or a dip that fell in one step in one year, and in the next step in another."""
    periods, years = references.periods, references.years[0]
    if is_daily_or_finer(periods.dataset.grid) or periods.task.country:
        return
    threshold = max(MIN_DISTANCE, REPEATED_NOISE_RATIO * references.noise.year)
    for later, earlier in combinations(range(len(years)), 2):
        first, second = years[later], years[earlier]
        is_far = references.compute_distance(first, second) > threshold
        # The two steps have changed places.
        is_swapped = is_far[:-1] & is_far[1:] & ~np.isnan(forecast[:-1] + forecast[1:])
        for left, right in ((first, second), (second, first)):
            is_swapped &= references.compute_distance(left[:-1], right[1:]) < threshold * 0.75
        if is_swapped.any():
            mask = np.isin(np.arange(len(forecast)) - np.argmax(is_swapped), (0, 1))
            year = periods.days[periods.horizon_rows[mask][0]].item().year
            alternatives = {
                f"the pattern of {year - 1 - index}": np.where(mask, years[index], np.nan)
                for index in (later, earlier)
            }
            yield Contradiction("moving", mask, forecast, second, 2, alternatives=alternatives)


def _compare_recent(references: ReferenceValues, forecast: Floats) -> Contradiction:
    """Compare `forecast` with the range that all references span."""
    years = references.years
    medians = [compute_median(values) for values in years]
    shifts = references.year_shifts
    if len(shifts) > 1:
        # After a leap day in the horizon, the same date lies one more day back.
        shifts = [*shifts, shifts[1] + references.sizes.max()]
    unscaled = [compute_median(references.get_actuals(year_shifts)) for year_shifts in shifts]
    values = np.vstack([references.levels, references.continuations, *medians, *unscaled])
    # Two years have no majority, so either of them supports the forecast.
    is_undecided = np.count_nonzero(~np.isnan(years[0]), axis=0) < 3
    values = np.vstack([values, np.where(is_undecided, years[0], np.nan)])
    nearest = np.clip(forecast, np.fmin.reduce(values), np.fmax.reduce(values))
    mask = references.compute_distance(forecast, nearest) > max(
        MIN_DISTANCE, references.noise.extreme
    )
    # A special period may well be unlike any before it.
    mask &= ~references.get_special_mask(np.zeros(1, np.int64))[0]
    # Far ahead only an earlier year knows the season, if the history has one.
    has_year = len(references.history) > references.year_shifts[0][0]
    mask &= ~(references.is_distant & np.isnan(medians).all(axis=0) & has_year)
    is_seasonal = (references.is_distant | ~is_undecided) & ~np.isnan(medians[0])
    reference = np.where(is_seasonal, medians[0], references.levels)
    # After a closed season or a gap there is no ordinary level.
    reference = np.where(np.isnan(reference), nearest, reference)
    return Contradiction("recent", mask, forecast, reference)


def _compare_range(references: ReferenceValues, point: Floats) -> Contradiction:
    history = references.history
    low, high = np.fmin.reduce(history), np.fmax.reduce(history)
    trend = np.nan_to_num(references.continuations[-1] - references.levels)
    trend = np.repeat(trend, references.sizes)
    nearest = np.clip(point, low + np.minimum(trend, 0), high + np.maximum(trend, 0))
    mask = np.abs(point - nearest) > RANGE_MARGIN * (high - low)
    mask &= references.compute_distance(point, nearest) > MIN_DISTANCE
    # A kind of period that has no past has no range either.
    for kind in references.periods.horizon_kinds:
        if not kind.mask[: len(history)].any():
            mask &= ~kind.mask[references.periods.horizon_rows]
    return Contradiction("range", mask, point, np.clip(point, low, high))
