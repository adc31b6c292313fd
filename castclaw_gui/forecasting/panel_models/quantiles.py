"""Calibrates quantiles across series, from the errors before each origin.

Each error is divided by a scale that was known at its origin. The scaled errors of all series then
share one distribution, which one short series could not show.
"""

import numpy as np

from castclaw_gui.domain.dataset import Floats, take_rows
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.panel_models.intermittency import measure_intermittency
from castclaw_gui.forecasting.zoo.statistical.seasonality import (
    MIN_CYCLE_COUNT,
    average_observed,
    compute_mean_changes,
)

MAX_WINDOW_COUNT = 24
"""The number of earlier windows whose errors are used."""
MIN_SPAN, SPAN_CYCLE_COUNT = 36, 8
"""The rows from which a series' volatility is measured: at least this many, and as many cycles."""
PRIOR_WINDOW_COUNT = 4
"""The weight of the panel's error, against that of a series' own windows."""
PRIOR_ERROR_COUNT = 20
"""The weight of a default distribution, against that of the observed errors."""
PRIOR_STEP_ERROR_COUNT = 5
"""The weight of the error over all steps, against that of one step's errors."""
WINDOW_DECAY = 0.85
LEVEL_POWER = 0.4
"""The error of a non-negative series grows with this power of its forecast."""
MIN_SEASONAL_WINDOW_COUNT = 3
"""With this many windows whose history showed the season, a series' earlier ones are ignored."""
MAX_SCALED_ERROR = 5
"""An outlier counts as this many mean errors in a scale."""
CALIBRATION_WINDOW_COUNT, MIN_CALIBRATION_ERROR_COUNT = 4, 2000
"""The distribution is that of the latest windows, or of more if they hold too few errors."""


def compute_panel_quantiles(
    point: Floats,
    demand: Floats,
    origins: Rows,
    rows: Rows,
    levels: Floats,
    season: int,
    first_window: int,
) -> Floats:
    """Return series by windows from `first_window` by steps by `levels`.

    `point` is series by windows by steps, and forecasts `rows` from `origins`; it is NaN where a
    series is inactive. `demand` is series by rows. `season` is the shortest cycle, or 1.
    """
    actual, span = take_rows(demand, rows), max(MIN_SPAN, SPAN_CYCLE_COUNT * season)
    errors, calibrated_errors, size_ratios = np.full((3, *point.shape), np.nan)
    quantiles = np.empty((*point[:, first_window:].shape, len(levels)))
    has_cycles = np.zeros(point.shape[:2], bool)
    for window, origin in enumerate(origins.tolist()):
        history, forecast = demand[:, max(0, origin - span) : origin], point[:, window]
        earlier = slice(max(0, window - MAX_WINDOW_COUNT), window)
        has_cycles[:, window] = np.sum(~np.isnan(history), axis=1) >= MIN_CYCLE_COUNT * season
        has_enough = has_cycles[:, earlier].sum(axis=1, keepdims=True) >= MIN_SEASONAL_WINDOW_COUNT
        is_used = (has_cycles[:, earlier] | ~has_enough)[..., None] & (rows[earlier] < origin)
        unknown = np.where(is_used, 0, np.nan)
        is_non_negative = ~(demand[:, :origin] < 0).any(axis=1)
        is_intermittent = is_non_negative & (measure_intermittency(history, (season,)) > 0.5)
        volatility = _estimate_volatility(
            history, forecast, season, is_non_negative, has_cycles[:, window]
        )
        scale = volatility * _estimate_error_factors(errors[:, earlier] + unknown)
        sizes = average_observed(np.where(history > 0, history, np.nan))[:, None]
        sizes = np.fmax(sizes, forecast)
        if window >= first_window:
            offsets = _estimate_offsets(calibrated_errors[:, earlier] + unknown, levels)
            band = forecast[..., None] + np.nan_to_num(scale)[..., None] * offsets
            band[is_intermittent] = _compute_demand_quantiles(
                forecast[is_intermittent],
                sizes[is_intermittent],
                size_ratios[:, earlier] + unknown,
                levels,
            )
            band[(band < 0) & (is_non_negative[:, None] & (forecast >= 0))[..., None]] = 0
            quantiles[:, window - first_window] = band
        error = np.where(is_intermittent[:, None], np.nan, actual[:, window] - forecast)
        errors[:, window], calibrated_errors[:, window] = error / volatility, error / scale
        has_sale = is_intermittent[:, None] & (actual[:, window] > 0) & (sizes * forecast > 0)
        np.divide(actual[:, window], sizes, out=size_ratios[:, window], where=has_sale)
    return quantiles


def _estimate_volatility(
    history: Floats, forecast: Floats, season: int, is_non_negative: Mask, has_cycles: Mask
) -> Floats:
    """Return the mean absolute error that `history` suggests for `forecast`; NaN if constant."""
    steps, size = forecast.shape[1], average_observed(np.abs(history))
    # The models forecast no season until it has been seen about twice, and then its swing is error.
    seasonal = np.where(has_cycles, compute_mean_changes(history, season), np.nan)
    swing = np.where(has_cycles, np.nan, compute_mean_changes(history, max(1, season // 2)))
    short = np.fmin(compute_mean_changes(history, 1), seasonal)
    # With a single value, all that is known is its size.
    short = np.where(np.isnan(short), size / 4, short)
    lag = season * -(-min(steps, MIN_SPAN // 2) // season)
    long = np.fmax.reduce([short, swing, compute_mean_changes(history, lag)])
    growth = np.sqrt(np.arange(steps) / steps)
    volatility = short[:, None] + (long - short)[:, None] * growth
    relative_level = np.abs(forecast) / np.where(size > 0, size, np.inf)[:, None]
    volatility *= np.where(
        is_non_negative[:, None], np.clip(relative_level, 0.01, 9) ** LEVEL_POWER, 1
    )
    return np.where(volatility > 0, volatility, np.nan)


def _estimate_error_factors(errors: Floats) -> Floats:
    """Return series by steps: the mean size of `errors`, which is series by windows by steps."""
    sizes, steps = np.abs(errors), errors.shape[2]
    is_observed = ~np.isnan(sizes)
    if is_observed.sum() < 2 or not (typical_size := np.quantile(sizes[is_observed], 0.6)):
        return np.ones((len(errors), steps))
    sizes = np.minimum(sizes / typical_size, MAX_SCALED_ERROR)
    # Neighbouring steps share their errors, and a step without errors follows the nearest ones.
    lead_times = np.arange(1, steps + 1)
    starts, stops = lead_times - 1 - lead_times // 5, np.minimum(lead_times * 6 // 5, steps)
    sums, counts = (
        np.append(0, np.cumsum(np.nansum(table, axis=(0, 1)))) for table in (sizes, is_observed)
    )
    sums, counts = sums[stops] - sums[starts], counts[stops] - counts[starts]
    means = (sums + PRIOR_STEP_ERROR_COUNT) / (counts + PRIOR_STEP_ERROR_COUNT)
    step_factors = np.interp(lead_times, lead_times[counts > 0], means[counts > 0])
    weights = WINDOW_DECAY ** np.arange(errors.shape[1])[::-1, None] / steps
    total = np.nansum(sizes / step_factors * weights, axis=(1, 2)) + PRIOR_WINDOW_COUNT
    series_factors = total / ((is_observed * weights).sum(axis=(1, 2)) + PRIOR_WINDOW_COUNT)
    return np.asarray(typical_size * np.outer(series_factors, step_factors))


def _estimate_offsets(errors: Floats, levels: Floats) -> Floats:
    """Return the quantiles of the latest `errors`, each side apart so that the median is 0."""
    counts = np.cumsum(np.count_nonzero(~np.isnan(errors), axis=(0, 2))[::-1])
    window_count = int(np.searchsorted(counts, MIN_CALIBRATION_ERROR_COUNT)) + 1
    recent = errors[:, -max(window_count, CALIBRATION_WINDOW_COUNT) :]
    tail_levels = np.abs(2 * levels - 1)
    lower = _estimate_magnitudes(-recent[recent <= 0], tail_levels)
    upper = _estimate_magnitudes(recent[recent >= 0], tail_levels)
    return np.sign(levels - 0.5) * np.where(levels < 0.5, lower, upper)


def _estimate_magnitudes(samples: Floats, levels: Floats) -> Floats:
    """Return the quantiles of `samples`, shrunk to those of an exponential distribution."""
    prior = -np.log1p(-levels)
    if not len(samples):
        return prior
    observed = np.quantile(samples, levels, method="weibull")
    return np.asarray(
        prior + (observed - prior) * len(samples) / (len(samples) + PRIOR_ERROR_COUNT)
    )


def _compute_demand_quantiles(
    rates: Floats, sizes: Floats, size_ratios: Floats, levels: Floats
) -> Floats:
    """Return quantiles of intermittent demand: zero, or else a sale of about `sizes`.

    `size_ratios` holds earlier sales, as ratios to their expected size.
    """
    probabilities = np.maximum(rates / np.where(sizes > 0, sizes, 1), 1e-9)[..., None]
    sale_levels, grid = 1 - (1 - levels) / probabilities, np.linspace(0, 0.999, 1000)
    ratios = _estimate_magnitudes(size_ratios[~np.isnan(size_ratios)], grid)
    return np.asarray(sizes[..., None] * np.interp(sale_levels, grid, ratios, left=0))
