"""Seasonal decomposition of many series at once. Arrays are series by rows, with NaN for gaps."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Floats

MIN_CYCLE_COUNT = 1.9
"""A series with fewer cycles of values gets no seasonal pattern."""
NOISE_FACTOR = 1.3
"""A harmonic is dropped unless its power exceeds that of the noise by this factor."""
MAX_SEASONAL_FILL_LENGTH = 31
"""A gap is filled from one cycle before only if the cycle has at most this many rows."""


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Seasonally adjusted series, and the seasonal terms of the steps after them."""

    adjusted: Floats
    factors: Floats
    offsets: Floats

    def restore_seasons(self, forecast: Floats) -> Floats:
        """Return `forecast` of `adjusted`, which is series by steps, with the seasonal terms."""
        return forecast * self.factors + self.offsets


def average_observed(
    values: Floats, weights: npt.NDArray[np.floating] | float = 1.0, axis: int = 1
) -> Floats:
    """Return the weighted mean along `axis` of the `values` that are not NaN, or else NaN."""
    is_observed = ~np.isnan(values)
    weight_sum = (is_observed * weights).sum(axis)
    total = (np.where(is_observed, values, 0) * weights).sum(axis)
    return np.asarray(total / np.where(weight_sum > 0, weight_sum, np.nan))


def compute_mean_changes(history: Floats, lag: int) -> Floats:
    """Return each series' mean absolute change over `lag` rows, or NaN if it has no such pair."""
    return average_observed(np.abs(history[:, lag:] - history[:, :-lag]))


def fill_forward(history: Floats, season: int = 1) -> Floats:
    """Fill each gap from a short `season` before, or else from the row before. Leading NaN stay."""
    is_missing = np.isnan(history)
    if not (is_missing[:, 1:] > is_missing[:, :-1]).any():
        return history
    for lag in (season, 1) if 1 < season <= MAX_SEASONAL_FILL_LENGTH else (1,):
        cycles = _split_cycles(history, lag)
        sources = np.where(np.isnan(cycles), 0, np.arange(cycles.shape[1])[:, None])
        filled = np.take_along_axis(cycles, np.maximum.accumulate(sources, axis=1), 1)
        history = filled.reshape(len(history), -1)[:, -history.shape[1] :]
    return history


def decompose_series(
    history: Floats, seasons: tuple[int, ...], steps: int, decay: float
) -> Decomposition:
    """Remove each of `seasons` in turn: as factors from a positive series, otherwise as offsets.

    A cycle's weight is `decay` times that of the next.
    """
    is_positive, row_count = ~(history <= 0).any(axis=1, keepdims=True), history.shape[1]
    factors, offsets = np.ones((len(history), steps)), np.zeros((len(history), steps))
    for season in (s for s in seasons if row_count >= MIN_CYCLE_COUNT * s):
        trend = _estimate_trend(fill_forward(history, season), season)
        deviations = (history - trend) / np.where(is_positive & (trend > 0), trend, 1)
        terms = estimate_seasonal_terms(deviations, season, steps, decay, NOISE_FACTOR)
        factor = np.where(is_positive, np.maximum(1 + terms, 0.02), 1)
        offset = np.where(is_positive, 0, terms)
        history = (history - offset[:, :row_count]) / factor[:, :row_count]
        factors, offsets = factors * factor[:, row_count:], offsets + offset[:, row_count:]
    return Decomposition(history, factors, offsets)


def estimate_seasonal_terms(
    deviations: Floats, season: int, steps: int, decay: float, noise_factor: float
) -> Floats:
    """Return the centred mean cycle of `deviations` at each row, and at `steps` further rows.

    Each harmonic is shrunk by `noise_factor` times the share of its power that noise explains.
    """
    cycles = _split_cycles(deviations, season)
    is_observed, weights = ~np.isnan(cycles), decay ** np.arange(cycles.shape[1])[::-1, None]
    pattern = np.nan_to_num(average_observed(cycles, weights))
    cycle_weights = is_observed.mean(axis=2) * weights.T
    weight_sum = np.maximum(cycle_weights.sum(axis=1, keepdims=True), 1e-100)
    inverse_count = (cycle_weights * weights.T).sum(axis=1, keepdims=True) / weight_sum**2
    residual_power = np.abs(np.fft.rfft(np.nan_to_num(cycles - pattern[:, None]))) ** 2
    noise = (residual_power * weights).sum(axis=1) / weight_sum
    noise *= inverse_count / np.maximum(1 - inverse_count, 0.1)
    spectrum = np.fft.rfft(pattern)
    harmonics = np.arange(1, spectrum.shape[1])
    # One harmonic's power is a poor estimate, so it is averaged with its neighbours'.
    kernel = np.minimum.outer(harmonics, harmonics) / np.maximum.outer(harmonics, harmonics)
    power, noise = np.abs(spectrum[:, 1:]) ** 2 @ kernel, noise[:, 1:] @ kernel
    spectrum[:, 1:] *= np.maximum(1 - noise_factor * noise / np.where(power > 0, power, 1), 0)
    spectrum[:, 0] = 0
    has_cycles = is_observed.sum(axis=(1, 2))[:, None] >= MIN_CYCLE_COUNT * season
    phases = np.arange(-deviations.shape[1], steps) % season
    return np.asarray((np.fft.irfft(spectrum, season) * has_cycles)[:, phases])


def _split_cycles(values: Floats, season: int) -> Floats:
    """Return series by cycles by phases. The last row is the last phase."""
    padded = np.pad(values, ((0, 0), (-values.shape[1] % season, 0)), constant_values=np.nan)
    return padded.reshape(len(values), -1, season)


def _estimate_trend(filled: Floats, season: int) -> Floats:
    """Return the centred moving average over `season` rows, extrapolated to both ends."""
    sums = np.pad(np.cumsum(np.nan_to_num(filled), axis=1), ((0, 0), (1, 0)))
    means = (sums[:, season:] - sums[:, :-season]) / season
    if season % 2 == 0:
        means = (means[:, 1:] + means[:, :-1]) / 2
    last = means.shape[1] - 1
    first = np.minimum(np.isnan(filled).sum(axis=1, keepdims=True), last)
    positions = np.arange(filled.shape[1]) - season // 2
    nearest = np.clip(positions, first, last)
    inner = np.clip(nearest + np.sign(nearest - positions) * season, first, last)
    level, inner_level = (np.take_along_axis(means, rows, 1) for rows in (nearest, inner))
    change = (level - inner_level) * abs(positions - nearest) / np.maximum(abs(nearest - inner), 1)
    return np.asarray(level + np.clip(change, -np.abs(level) / 2, np.abs(level) / 2))
