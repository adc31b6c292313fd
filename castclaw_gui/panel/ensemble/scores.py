"""The expected error of each series, and the leaderboard of the ensemble's members."""

from collections.abc import Mapping

import numpy as np

from castclaw_gui.agent.model_selection import FALLBACK_MODEL
from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.commands import Metric
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.planning.ensemble_recipe import EnsembleRecipe, MemberScore
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.problem import DECILES
from castclaw_gui.panel.ensemble.checks import forecast_seasonal_naive
from castclaw_gui.panel.ensemble.composition import Ensemble
from castclaw_gui.panel.ensemble.inputs import EnsembleInputs

ENSEMBLE_NAME = "ensemble"
MIN_COVERED_FRACTION = 0.5
"""A member that forecast less of the compared cells gets no scores."""


def _compute_naive_errors(inputs: EnsembleInputs) -> Floats:
    """Return each series' denominator of MASE; NaN where it is 0."""
    evaluator = inputs.panel.evaluator
    history = inputs.demand[:, : evaluator.anchor]
    seasonal, plain = (
        compute_mean(np.abs(history[:, lag:] - history[:, :-lag]), 1)
        for lag in (evaluator.season, 1)
    )
    lengths = np.logical_or.accumulate(~np.isnan(history), axis=1).sum(axis=1)
    errors = np.where(lengths > 2 * evaluator.season, seasonal, plain)
    return np.where(errors > 0, errors, np.nan)


def compute_expected_errors(ensemble: Ensemble, numbers: Arrays) -> tuple[Floats, Floats]:
    """Return each series' error in the task's metric, and its sum of absolute errors in a window.

    They are those of the held-out windows if the task has any, and else of the scored ones.
    """
    inputs, task, point = ensemble.inputs, ensemble.inputs.panel.task, numbers["point"]
    windows, quantiles = inputs.windows, numbers["quantiles"]
    scored = slice(windows.anchor, None) if task.windows or task.split else windows.scored
    if task.metric == "pinball" and scored == windows.scored:
        quantiles = ensemble.compute_quantiles(point, scored.start)[:, : scored.stop - scored.start]
    actual, point = inputs.actual[:, scored], point[:, scored]
    losses = metrics.compute_losses(task.metric, actual, point, quantiles[..., : len(DECILES)])
    errors = compute_mean(losses, (1, 2))
    if task.metric == "rmse":
        errors = np.sqrt(errors)
    elif task.metric == "mase":
        errors = errors / _compute_naive_errors(inputs)
    elif task.metric == "wape":
        sizes = compute_mean(np.abs(actual), (1, 2))
        errors = 100 * errors / np.where(sizes > 0, sizes, np.nan)
    return errors, compute_mean(np.abs(actual - point), (1, 2)) * task.horizon


def compute_leaderboard(
    ensemble: Ensemble, recipe: EnsembleRecipe, point: Floats, seconds: Mapping[str, float]
) -> tuple[MemberScore, ...]:
    """Return the scores of the stored forecast `point`, each member and seasonal naive.

    Where a member has no forecast of a compared cell, `point` stands in. `seconds` is by member.
    """
    inputs, is_compared = ensemble.inputs, ensemble.is_comparable
    anchor, naive_errors = inputs.windows.anchor, _compute_naive_errors(inputs)
    actual = np.where(is_compared, inputs.actual[:, :anchor], np.nan)
    weights = {
        member: weight[:, -1] * ~np.isnan(ensemble.points[member][:, -1, 0])
        for member, weight in ensemble.scale_weights(recipe.factors).items()
    }
    weight_sum = np.sum(list(weights.values()), axis=0)
    shares = {
        m: compute_mean(w / np.where(weight_sum > 0, weight_sum, np.nan))
        for m, w in weights.items()
    }
    naive = forecast_seasonal_naive(inputs, inputs.panel.evaluator.season)
    names: list[Metric] = ["mae", "mse", "rmse", "wape", "smape"]
    entries = []
    for name, forecast in {ENSEMBLE_NAME: point, FALLBACK_MODEL: naive, **ensemble.points}.items():
        is_missing, scores = np.isnan(forecast), dict[str, float]()
        if compute_mean(1.0 - is_missing[:, :anchor][is_compared]) >= MIN_COVERED_FRACTION:
            forecast = inputs.apply_bounds(np.where(is_missing, point, forecast))[:, :anchor]
            cells = actual[is_compared], forecast[is_compared]
            scores = {n: metrics.compute_score(n, *cells, np.empty(0), np.nan) for n in names}
            series_errors = compute_mean(np.abs(actual - forecast), (1, 2))
            scores["mase"] = float(compute_mean(series_errors / naive_errors))
        entries.append(
            MemberScore(
                name=name,
                scores={metric: score for metric, score in scores.items() if np.isfinite(score)},
                weight=float(np.nan_to_num(shares.get(name, name == ENSEMBLE_NAME))),
                seconds=sum(seconds.values()) if name == ENSEMBLE_NAME else seconds.get(name, 0),
            )
        )
    return tuple(entries)
