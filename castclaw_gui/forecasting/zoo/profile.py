"""The long-horizon model: a weekly level, plus the shape of the week at that time of year."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import make_interp_spline

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.model_input import ModelInput, select_covariates
from castclaw_gui.forecasting.problem import DECILES, compute_z_scores
from castclaw_gui.forecasting.zoo import weekly_level, weekly_shape
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job, Outlook

MAX_WEEK_COUNT = 6 * 52
MAX_Z_SCORE = 2.0
"""For a median forecast, errors are clipped to this many standard deviations."""
MAX_COVARIATE_COUNT = 8
MAX_MISSING_FRACTION = 0.05
"""A covariate that lacks more of the horizon is not used."""
DECILE_Z_SCORES = compute_z_scores(DECILES)


def fit_model(job: Job) -> Fitted:
    """Choose between values and logarithms for the weekly level, and fit its variances."""
    recent = _limit_history(job.seen)
    levels = _compute_levels(_split_into_weeks(recent, _estimate_effects(recent)))
    variances, density = weekly_level.estimate_variances(levels)
    is_logarithmic = False
    if np.nanmin(levels) > 0:
        job.check()
        log_variances, log_density = weekly_level.estimate_variances(np.log(levels))
        if is_logarithmic := bool(log_density - np.nansum(np.log(levels)) > density):
            variances = log_variances
    return Fitted(
        lambda seen: _forecast_origin(_limit_history(seen), variances, is_logarithmic),
        "trend, and yearly, weekly and daily shapes" + ", on logarithms" * is_logarithmic,
    )


def _limit_history(model_input: ModelInput) -> ModelInput:
    """Return `model_input` without the rows before its lookback or `MAX_WEEK_COUNT`."""
    length = min(MAX_WEEK_COUNT * model_input.grid.seasons[-1], model_input.lookback or np.inf)
    first = int(max(0, len(model_input) - length))
    target = model_input.target[first:]
    return replace(
        model_input,
        start=model_input.start + first,
        target=model_input.values[first:] if np.isnan(target).all() else target,
        known=model_input.known[:, first:],
        past=model_input.past[:, first:],
        holidays=model_input.holidays[first:],
    )


def _estimate_effects(model_input: ModelInput) -> Floats:
    """Return each row's centred effect of the holidays and the covariates that cover the horizon.

    It is piecewise linear, and fitted to changes over a week, which no trend or shape confounds.
    """
    origin, lag = len(model_input), model_input.grid.seasons[-1]
    columns = np.vstack([model_input.known, model_input.holidays])
    columns = columns[np.isnan(columns[:, origin:]).mean(axis=1) <= MAX_MISSING_FRACTION]
    terms = []
    for column in columns[select_covariates(columns, model_input.target, MAX_COVARIATE_COUNT)]:
        knots = np.unique(np.nanquantile(column[:origin], [0, 1 / 3, 2 / 3]))
        knots = knots[knots < np.nanmax(column[:origin])]
        terms += [column, *(np.maximum(column, knot) for knot in knots[1:])]
    if not terms:
        return np.zeros(columns.shape[1])
    basis = np.array(terms).T
    basis = (basis - np.nanmean(basis[:origin], axis=0)) / np.nanstd(basis[:origin], axis=0)
    table = np.column_stack([basis[:origin], model_input.target])
    changes = table[lag:] - table[:-lag]
    changes = changes[~np.isnan(changes).any(axis=1)]
    gram, penalty = changes.T @ changes, (0.01 * len(changes) + 1) * np.eye(len(terms))
    coefficients = np.linalg.solve(gram[:-1, :-1] + penalty, gram[:-1, -1])
    return np.asarray(np.nan_to_num(basis) @ coefficients)


def _split_into_weeks(model_input: ModelInput, effects: Floats) -> Floats:
    """Return the target less `effects` as weeks by days by steps. The last ends at the origin."""
    seasons, values = model_input.grid.seasons, model_input.target - effects[: len(model_input)]
    padded = np.pad(values, (-len(values) % seasons[-1], 0), constant_values=np.nan)
    steps_per_day = seasons[0] if len(seasons) > 1 else 1
    return padded.reshape(-1, seasons[-1] // steps_per_day, steps_per_day)


def _compute_levels(weeks: Floats) -> Floats:
    """Return each week's mean, corrected for gaps; NaN if it has under half the usual values."""
    shape = compute_mean(weeks - weekly_shape.compute_weekly_means(weeks)[:, None, None], axis=0)
    counts = np.count_nonzero(~np.isnan(weeks), axis=(1, 2))
    levels = weekly_shape.compute_weekly_means(weeks - shape)
    return np.where(2 * counts >= np.median(counts[counts > 0]), levels, np.nan)


def _forecast_origin(model_input: ModelInput, variances: Floats, is_logarithmic: bool) -> Outlook:
    effects, steps = _estimate_effects(model_input), model_input.steps
    weeks = _split_into_weeks(model_input, effects)
    levels, future_count = _compute_levels(weeks), -(-steps // weeks[0].size)
    if is_logarithmic and np.nanmin(levels) > 0:
        posterior = weekly_level.forecast_levels(np.log(levels), variances, future_count)
        mean = np.exp(posterior.mean)
        posterior = replace(
            posterior, mean=mean, deviation=posterior.deviation * mean[len(weeks) :]
        )
    else:
        posterior = weekly_level.forecast_levels(levels, variances, future_count)
    point, noise = _add_shapes(weeks, levels, posterior.mean, model_input.mean)
    deviation = np.hypot(noise, posterior.deviation[:, None, None]).ravel()[:steps]
    point = point.ravel()[:steps] + effects[len(model_input) :]
    return Outlook(point, point[:, None] + np.outer(deviation, DECILE_Z_SCORES))


def _add_shapes(
    weeks: Floats, levels: Floats, expected_levels: Floats, is_mean: bool
) -> tuple[Floats, Floats]:
    """Return the future weeks, and the standard deviation of each step around its week's level.

    `levels` are those of the past `weeks`. `expected_levels` also cover the future ones.
    """
    count, total_count = len(weeks), len(expected_levels)
    positions = (np.arange(total_count * weeks[0].size) + 0.5) / weeks[0].size - 0.5
    path = make_interp_spline(np.arange(total_count), expected_levels, 1)(positions)
    path = path.reshape(-1, *weeks.shape[1:])
    actual_path = path[:count] + (levels - expected_levels[:count])[:, None, None]
    scale, actual_scale = np.ones_like(path), np.ones_like(actual_path)
    if np.nanmin(levels) > 0:
        exponent = weekly_shape.estimate_amplitude_exponent(weeks - actual_path, levels)
        scale, actual_scale = (
            np.maximum(values, np.nanmin(levels) / 4) ** exponent for values in (path, actual_path)
        )
    shapes = (weeks - actual_path) / actual_scale
    shape = weekly_shape.smooth_shapes(shapes, total_count)
    errors = shapes - shape[:count]
    sizes = weekly_shape.DEVIATION_PER_MEAN_ERROR * np.abs(errors)
    if not is_mean:
        limit = MAX_Z_SCORE * compute_mean(sizes.reshape(-1, weeks.shape[2]), axis=0)
        shape = weekly_shape.smooth_shapes(shape[:count] + errors.clip(-limit, limit), total_count)
    total_errors = (weeks - path[:count]) / scale[:count] - shape[:count]
    shape += weekly_shape.estimate_date_effects(total_errors, total_count)
    if not is_mean:
        shape += np.nanmedian(total_errors)
    noise = scale * np.maximum(weekly_shape.smooth_shapes(sizes, total_count), 0)
    return (path + scale * shape)[count:], noise[count:]
