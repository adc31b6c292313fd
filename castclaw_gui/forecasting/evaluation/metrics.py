"""Forecast error metrics. Arrays are windows by steps; a cell with a NaN is excluded."""

import numpy as np

from castclaw_gui.domain.commands import Metric
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.problem import DECILES

NEAR_ZERO_FRACTION = 0.01
"""The fraction of the mean magnitude below which a percentage error is undefined."""


def compute_mean(values: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    """Return the mean of the non-NaN `values`, or NaN without a warning if there are none."""
    is_observed = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(is_observed, values, 0).sum(axis) / is_observed.sum(axis))


def compute_pinball_loss(actual: Floats, quantiles: Floats) -> Floats:
    """Return each cell's mean pinball loss over the deciles."""
    error = actual[..., None] - quantiles
    return np.asarray(np.maximum(DECILES * error, (DECILES - 1) * error).mean(-1))


def compute_losses(metric: Metric, actual: Floats, point: Floats, quantiles: Floats) -> Floats:
    """Return each cell's loss. `metric` increases with their mean, so a paired test applies."""
    error = np.abs(actual - point)
    if metric in ("mse", "rmse"):
        return error**2
    if metric == "pinball":
        return compute_pinball_loss(actual, quantiles)
    if metric in ("smape", "mape"):
        size = np.abs(actual) if metric == "mape" else (np.abs(actual) + np.abs(point)) / 2
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where(error == 0, 0, np.where(size > 0, 100 * error / size, np.nan))
    return error


def compute_score(
    metric: Metric, actual: Floats, point: Floats, quantiles: Floats, naive_mae: float
) -> float:
    """Return `metric`. MASE divides by `naive_mae`, the seasonal naive MAE on the history."""
    loss = compute_losses(metric, actual, point, quantiles)
    value = float(compute_mean(loss))
    if metric == "rmse":
        return float(np.sqrt(value))
    if metric == "mase":
        return value / naive_mae if naive_mae > 0 else np.nan
    if metric == "wape":
        size = float(compute_mean(np.abs(actual[~np.isnan(loss)])))
        return 100 * value / size if size > 0 else np.nan
    return value


def has_values_near_zero(values: Floats) -> bool:
    """Return whether any of `values` is too small for a percentage error."""
    return bool(np.any(np.abs(values) <= NEAR_ZERO_FRACTION * compute_mean(np.abs(values))))


def compute_naive_error(history: Floats, season: int) -> float:
    """Return the seasonal naive MAE on `history`, at lag 1 if it has at most two seasons."""
    lag = season if len(history) > 2 * season else 1
    return float(compute_mean(np.abs(history[lag:] - history[:-lag])))


def compute_coverage(actual: Floats, quantiles: Floats) -> float:
    """Return the fraction of `actual` inside the 80% band."""
    low, high = quantiles[..., 0], quantiles[..., -1]
    is_covered = (low <= actual) & (actual <= high)
    return float(compute_mean(np.where(np.isnan(actual + low), np.nan, is_covered)))


def compute_scores(
    actual: Floats, point: Floats, quantiles: Floats, naive_mae: float
) -> dict[str, float]:
    """Return every finite metric, by name. Percentages range from 0 to 100."""
    names: list[Metric] = ["mae", "mse", "rmse", "mase", "wape", "smape", "pinball"]
    if not has_values_near_zero(actual):
        names.append("mape")
    scores_by_name: dict[str, float] = {
        n: compute_score(n, actual, point, quantiles, naive_mae) for n in names
    }
    scores_by_name["bias"] = float(compute_mean(point - actual))
    scores_by_name["coverage"] = 100 * compute_coverage(actual, quantiles)
    return {name: value for name, value in scores_by_name.items() if np.isfinite(value)}


def compute_load_scores(
    actual: Floats, point: Floats, days: Floats, hours: Floats
) -> dict[str, float]:
    """Return grid operators' metrics, averaged over whole days.

    They are 1 minus the relative RMS error, and the errors of the peak's size and time. The result
    is empty unless `actual` is well above zero.
    """
    is_observed = ~np.isnan(actual + point)
    if not is_observed.any() or actual[is_observed].min() <= 0 or has_values_near_zero(actual):
        return {}
    # Windows may overlap, so a day's key includes its window index.
    keys = (np.indices(days.shape)[0] * 1e7 + days)[is_observed]
    split_indices = np.flatnonzero(np.diff(keys)) + 1
    groups = np.split(
        np.stack([actual[is_observed], point[is_observed], hours[is_observed]]),
        split_indices,
        axis=1,
    )
    daily_scores = [
        (
            100 * (1 - np.sqrt(np.mean(((day_point - day_actual) / day_actual) ** 2))),
            abs(day_point.max() - day_actual.max()),
            abs(day_hours[day_point.argmax()] - day_hours[day_actual.argmax()]),
        )
        for day_actual, day_point, day_hours in groups
        if np.ptp(day_hours) >= 22
    ]
    names = ("daily_accuracy", "peak_error", "peak_hours_off")
    return (
        dict(zip(names, np.mean(daily_scores, axis=0).tolist(), strict=True))
        if daily_scores
        else {}
    )
