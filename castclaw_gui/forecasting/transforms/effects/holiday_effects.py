"""Estimates the effect of each special day, past and future, from similar special days.

An effect is a day's deviation from its ordinary baseline, as a fraction of that baseline. Its mean
over the day and its shape within the day are Gaussian processes over the special days. Their prior
mean closes a share of the day's gap: the difference between its weekday and the weekly rest day.
"""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.transforms.effects.day_kinds import MINOR_KINDS, DayKind, DayKinds
from castclaw_gui.forecasting.transforms.effects.gaussian_process import (
    compute_log_likelihood,
    fit_process,
)
from castclaw_gui.forecasting.transforms.effects.holiday_kernels import HolidayKernels
from castclaw_gui.forecasting.transforms.effects.weekly_baseline import (
    compute_weekly_baseline,
    smooth_rows,
)

MAX_PAST_DAY_COUNT = 280
"""The time of a fit is cubic in this. Holidays are kept first, then the latest days near them."""
MIN_ORDINARY_DAY_COUNT = 10
MIN_REFUTING_HOLIDAY_COUNT = 3
"""With fewer past holidays, not counting minor ones, the prior stands even if no effect shows."""
FLOOR_SHARE = 0.1
"""An effect is relative to at least this share of the series' mean size."""
MAX_NEGATIVE_SHARE = 0.02
"""A series with more negative values has additive effects."""
MIN_DAY_COVERAGE = 0.7
MIN_CONTINUOUS_SLOT_COUNT = 12
MAX_NOISE_INFLATION, INFLATION_DECAY_DAY_COUNT = 1.6, 20
"""The noise of the latest days counts up to this many times, if it persists from day to day. That
leaves more of their deviation in the input, for the models to carry forward."""
MIN_SHAPE_UNIT = 0.2
"""A shape is relative to its day's mean, but at least to this share of the baseline."""
MIN_NOISE, MIN_EFFECT = 1e-3, 0.02
YEAR_END_SHARE = 0.3
"""From Christmas Eve to New Year's Day, the prior falls by this much more of the weekly gap."""
MAJOR_GAP_SHARE, MAJOR_SHIFT_SHARE = 0.15, 1.2
"""On a major holiday, the prior falls by these multiples of the weekly gap and the weekly shift."""
MIDNIGHT_DECAY_HOURS = 7.0
"""A future day starts from the effect of the night before, which fades to 1/e by this hour."""
LOG_OFFSET = 0.25
"""Keeps the logarithm of a closed day's level finite. It is a share of the baseline."""
NOISE_DECAY_DAY_COUNT, LOCAL_NOISE_WEIGHT = 12.0, 0.7
"""A day's noise variance has this weight on the ordinary days near it, and the rest on all."""


@dataclass(frozen=True, eq=False)
class HolidayEffects:
    """The effects on a table of days by slots."""

    effects: Floats
    """As fractions of `units`; 0 on ordinary days."""
    noise: Floats
    """The standard deviation of an ordinary day's mean near each day, as a fraction of `units`."""
    units: Floats
    """The baseline, but at least `floor`."""
    floor: float | None
    """None for a series that takes both signs, whose unit is constant."""


@dataclass(frozen=True, eq=False)
class _Parts:
    """Relative deviations, split into each day's weighted mean and the rest."""

    levels: Floats
    """NaN on a day with too few values."""
    shapes: Floats

    def select_days(self, indices: Rows | Mask) -> _Parts:
        return _Parts(self.levels[indices], self.shapes[indices])

    def combine(self, floor: float | None) -> Floats:
        return self.levels[:, None] + self.shapes * _get_shape_units(self.levels, floor)


@dataclass(frozen=True, eq=False)
class _Deviations:
    """A table's deviations from its baseline, for every day."""

    units: Floats
    floor: float | None
    slot_weights: Floats
    actual: _Parts
    gaps: _Parts
    weekly_gaps: Floats
    """The mean difference between the rest day and a working day."""
    weekly_shifts: Floats
    """The mean absolute difference between them that cancels over the day, as a share of both."""
    noise: _Parts
    """The deviations of ordinary days."""


def estimate_holiday_effects(
    table: Floats, days: DayKinds, weekend: tuple[int, ...]
) -> HolidayEffects | None:
    """Return the effects, or None if there are too few ordinary days, or holidays show none."""
    if not np.nansum(np.abs(table)):
        return None
    deviations = _measure_deviations(table, days, weekend)
    if np.count_nonzero(~np.isnan(deviations.noise.levels)) < MIN_ORDINARY_DAY_COUNT:
        return None
    kernels = HolidayKernels(days, _select_days(days, ~np.isnan(deviations.actual.levels)))
    components = kernels.build_effect_kernels()
    noise = _measure_noise(deviations.noise.levels)
    levels, evidence = _fit_levels(deviations, kernels, components, noise[kernels.indices])
    shapes = np.zeros((len(levels), 1))
    if table.shape[1] > 1:
        shapes, shape_evidence = _fit_shapes(deviations, kernels, components)
        evidence += shape_evidence
    if evidence < 0 and _has_enough_precedents(deviations, kernels):
        return None
    # A past holiday that was not fitted is replaced with its baseline.
    effects = np.nan_to_num(deviations.actual.combine(deviations.floor))
    effects[np.isin(days.kinds, MINOR_KINDS)] = 0
    effects[kernels.indices] = _Parts(levels, shapes).combine(deviations.floor)
    if table.shape[1] >= MIN_CONTINUOUS_SLOT_COUNT:
        effects += _compute_midnight_offsets(effects, table, deviations)
    return HolidayEffects(effects, noise, deviations.units, deviations.floor)


def _has_enough_precedents(deviations: _Deviations, kernels: HolidayKernels) -> bool:
    """Return whether past holidays can refute the prior. A major one needs a major precedent."""
    is_observed = ~np.isnan(deviations.actual.levels[kernels.indices])
    if kernels.is_major.any() and not (kernels.is_major & is_observed).any():
        return False
    holiday_count = np.count_nonzero(is_observed & kernels.is_day_off & ~kernels.is_minor)
    return bool(holiday_count >= MIN_REFUTING_HOLIDAY_COUNT)


def _compute_midnight_offsets(effects: Floats, table: Floats, deviations: _Deviations) -> Floats:
    """Return the offsets that join each future day's `effects` to those of the day before.

    They shrink as far as past deviations have jumped at midnight with the day's mean.
    """
    actual = np.where(np.isnan(table), np.nan, deviations.actual.combine(deviations.floor))
    jumps = actual[1:, 0] - actual[:-1, -1]
    changes = np.diff(effects @ deviations.slot_weights) * ~np.isnan(jumps)
    continuity = np.nansum((changes - jumps) * changes) / (changes @ changes + MIN_EFFECT**2)
    is_future = np.arange(len(table)) > np.flatnonzero(~np.isnan(table).all(axis=1))[-1]
    offsets = is_future * (np.roll(effects[:, -1], 1) - effects[:, 0]) * np.clip(continuity, 0, 1)
    hours = np.linspace(0, 24, table.shape[1], endpoint=False)
    return np.outer(offsets, np.exp(-((hours / MIDNIGHT_DECAY_HOURS) ** 2)))


def _get_shape_units(levels: Floats, floor: float | None) -> Floats:
    return np.maximum(1 + levels[:, None] * bool(floor), MIN_SHAPE_UNIT)


def _measure_deviations(table: Floats, days: DayKinds, weekend: tuple[int, ...]) -> _Deviations:
    values = table[~np.isnan(table)]
    size = float(np.abs(values).mean())
    floor = FLOOR_SHARE * size if np.mean(values < 0) < MAX_NEGATIVE_SHARE else None
    scaled = np.log(np.maximum(table, -floor / 2) + floor) if floor else table
    baseline = compute_weekly_baseline(scaled, days.kinds == DayKind.ORDINARY)

    def invert_scaling(scaled_values: Floats) -> Floats:
        return np.exp(scaled_values) - floor if floor else scaled_values

    def get_weekday_values(weekday: int) -> Floats:
        return invert_scaling(baseline.profile[weekday % 7 :: 7].repeat(7, axis=0) + baseline.level)

    expected = invert_scaling(baseline.profile + baseline.level)
    units = np.fmax(expected, floor) if floor else np.full_like(table, size)
    # A slot that never has a value, such as the night of opening hours, has no weight.
    slot_weights = units.mean(axis=0) * (np.mean(np.isnan(table), axis=0) < 1)
    slot_weights /= slot_weights.sum()

    def split_parts(differences: Floats) -> _Parts:
        relative, weights = differences / units, ~np.isnan(differences) * slot_weights
        coverage = weights.sum(axis=1)
        levels = np.nansum(relative * weights, axis=1)
        levels /= np.where(coverage > MIN_DAY_COVERAGE, coverage, np.nan)
        shapes = (relative - levels[:, None]) / _get_shape_units(levels, floor)
        return _Parts(levels, np.nan_to_num(shapes))

    rest, work = map(get_weekday_values, (max(weekend, default=6), min(weekend, default=5) - 2))
    references = np.where((days.kinds == DayKind.MAKE_UP)[:, None], work, rest)
    return _Deviations(
        units,
        floor,
        slot_weights,
        split_parts(table - expected),
        split_parts(np.nan_to_num(references - expected)),
        split_parts(np.nan_to_num(rest - work)).levels,
        _measure_shifts(rest, work, floor),
        split_parts(table - invert_scaling(scaled - baseline.residuals)),
    )


def _measure_shifts(rest: Floats, work: Floats, floor: float | None) -> Floats:
    """Return the share of each day's activity that `rest` has at other times than `work`."""
    if floor is None:
        return np.zeros(len(rest))
    differences = rest - work
    rises, falls = (np.nansum(np.maximum(sign * differences, 0), axis=1) for sign in (1, -1))
    totals = np.nansum(np.maximum((rest + work) / 2, floor), axis=1)
    return np.asarray(np.minimum(2 * np.minimum(rises, falls) / np.maximum(totals, floor), 1))


def _measure_noise(errors: Floats) -> Floats:
    """Return the standard deviation of `errors` near each day. Weather makes it vary by season."""
    overall = np.nanmean(np.abs(errors))
    local = np.nan_to_num(smooth_rows(np.abs(errors), NOISE_DECAY_DAY_COUNT), nan=overall)
    variances = LOCAL_NOISE_WEIGHT * local**2 + (1 - LOCAL_NOISE_WEIGHT) * overall**2
    return np.asarray(np.maximum(1.25 * np.sqrt(variances), MIN_NOISE))


def _convert_to_log(levels: Floats, floor: float | None) -> Floats:
    """Return relative `levels` on a scale on which effects add up as factors; near 0, unchanged."""
    if floor is None:
        return levels
    return np.asarray((1 + LOG_OFFSET) * np.log1p(np.maximum(levels, -1) / (1 + LOG_OFFSET)))


def _convert_from_log(levels: Floats, floor: float | None) -> Floats:
    if floor is None:
        return levels
    return np.asarray(np.maximum((1 + LOG_OFFSET) * np.expm1(levels / (1 + LOG_OFFSET)), -1))


def _select_days(days: DayKinds, is_observed: Mask) -> Rows:
    """Return the special days to fit: the most useful past ones, and all that are not observed."""
    is_special = days.kinds != DayKind.ORDINARY
    observed = np.flatnonzero(is_special & is_observed)
    last = np.flatnonzero(is_observed).max(initial=0)
    # A minor day of the last 13 months ranks with the holidays.
    is_expendable = np.isin(days.kinds[observed], MINOR_KINDS) & (observed < last - 400)
    kept = observed[np.lexsort((-observed, is_expendable))[:MAX_PAST_DAY_COUNT]]
    unobserved = np.flatnonzero(is_special & ~is_observed)
    return np.union1d(kept, unobserved[unobserved >= last - 400])


def _fit_levels(
    deviations: _Deviations, kernels: HolidayKernels, components: list[Floats], noise_sizes: Floats
) -> tuple[Floats, float]:
    """Return each day's mean effect, and the log Bayes factor against no effect at all."""
    indices, errors = kernels.indices, deviations.noise.levels
    levels, gaps, weekly_gaps = (
        _convert_to_log(values[indices], deviations.floor)
        for values in (deviations.actual.levels, deviations.gaps.levels, deviations.weekly_gaps)
    )
    weekly_gaps = np.minimum(weekly_gaps, 0)
    year_end_gaps = kernels.days.is_year_end[indices] * weekly_gaps
    closures = kernels.is_major * (
        MAJOR_GAP_SHARE * weekly_gaps - MAJOR_SHIFT_SHARE * deviations.weekly_shifts[indices]
    )
    prior = kernels.shares * gaps + YEAR_END_SHARE * year_end_gaps + closures
    residuals, is_observed = levels - prior, ~np.isnan(levels)
    holiday_residuals = (residuals / kernels.rank_depths)[is_observed & kernels.is_day_off]
    variance = (holiday_residuals @ holiday_residuals + MIN_EFFECT**2 + 0.1 * np.mean(gaps**2)) / (
        len(holiday_residuals) + 1
    )
    correlation = np.nansum(errors[1:] * errors[:-1]) / (np.nansum(errors**2) or 1.0)
    persistence = float(np.clip(correlation + 0.1, 0, 0.85))
    noise = 0.9 * persistence**kernels.lags + 0.1 * np.eye(len(indices))
    ages = np.maximum(np.flatnonzero(~np.isnan(deviations.actual.levels))[-1] - indices, 0)
    inflation = np.interp(correlation, (0.1, 0.4), (0, MAX_NOISE_INFLATION - 1))
    sizes = noise_sizes * (1 + inflation * np.exp(-ages / INFLATION_DECAY_DAY_COUNT))
    noise *= np.outer(sizes, sizes)
    share_kernels = kernels.build_share_kernels(common=0.5, individual=0.05)
    # The series may also refute the prior's terms for the year's end, days worked and ranks.
    doubts = (
        YEAR_END_SHARE * year_end_gaps,
        0.7 * kernels.shares * gaps * ~kernels.is_day_off,
        0.7 * closures,
        0.7 * gaps * kernels.is_minor,
    )
    gap_kernels = [np.outer(gaps, gaps) * kernel for kernel in share_kernels]
    gap_kernels[0] += sum(np.outer(doubt, doubt) for doubt in doubts)
    posterior = fit_process(
        [*(variance * c for c in components), *gap_kernels],
        noise,
        residuals[:, None],
        is_observed,
    )
    evidence = posterior.log_likelihood - compute_log_likelihood(
        noise, levels[:, None], is_observed
    )
    return _convert_from_log(prior + posterior.mean[:, 0], deviations.floor), evidence


def _fit_shapes(
    deviations: _Deviations, kernels: HolidayKernels, components: list[Floats]
) -> tuple[Floats, float]:
    """Return each day's effect around its mean, and the log Bayes factor of the rest day's part."""
    actual, weights = deviations.actual.select_days(kernels.indices), deviations.slot_weights
    gaps, is_observed = deviations.gaps.shapes[kernels.indices], ~np.isnan(actual.levels)
    errors = deviations.noise.shapes[~np.isnan(deviations.noise.levels)]
    variance = max(1.25 * float((np.abs(errors) @ weights).mean()), MIN_NOISE) ** 2
    # First the share of the rest day's shape, by projection; then whatever is left, by slot.
    norms = np.maximum(gaps**2 @ weights, 1e-9)
    shares = ((actual.shapes * gaps) @ weights / norms)[:, None]
    unexplained = (actual.shapes - shares * gaps) ** 2 @ weights
    # Neighbouring slots err alike, so a day counts as about three observations.
    noise = np.diag(0.3 * np.maximum(unexplained, variance) / norms)
    prior = kernels.shares[:, None]
    share_kernels = kernels.build_share_kernels(common=0.3, individual=0.12)
    posterior = fit_process(share_kernels, noise, shares - prior, is_observed)
    evidence = posterior.log_likelihood - compute_log_likelihood(noise, shares, is_observed)
    shapes = (prior + posterior.mean) * gaps
    slot_scales = np.sqrt(np.maximum(weights * len(weights), 1e-9))
    residuals = (actual.shapes - shapes) * slot_scales
    if not (is_precedent := is_observed & kernels.is_day_off).any():
        return shapes, evidence
    remainder = fit_process(
        [np.mean(residuals[is_precedent] ** 2) * component for component in components],
        variance * (0.7 * np.eye(len(gaps)) + 0.3 * 0.6**kernels.lags),
        residuals,
        is_observed,
    )
    return shapes + remainder.mean / slot_scales, evidence
