"""Measures what the combination would lose without a supplied forecast."""

from collections.abc import Iterator, Sequence

import numpy as np

from castclaw_gui.domain.commands import Metric
from castclaw_gui.domain.grid import Mask
from castclaw_gui.forecasting.combination.supplied import learn_weights
from castclaw_gui.query.leaderboard.forecasters import Forecaster, PastForecasts
from castclaw_gui.query.leaderboard.scoring import Breakdown, Standing, compute_standings

ALL_SUPPLIED_NAME = "any supplied forecast"


def select_members(past: PastForecasts) -> list[Forecaster]:
    """Return the supplied forecasts and the models in use, or all models if those are only one."""
    candidates = [item for item in past.forecasters if item.kind != "delivered"]
    members = [item for item in candidates if item.kind == "supplied" or item.is_used]
    return members if len(members) > 1 else candidates


def get_test_mask(past: PastForecasts, members: Sequence[Forecaster]) -> Mask:
    """Return the held-out windows or, without any, those on which the weights have been learnt."""
    if past.default_basis == "held_out" or any(item.kind == "model" for item in members):
        return past.get_basis_mask(past.default_basis)
    mask = past.get_basis_mask("history")
    mask[: min(len(mask) // 3, past.cells.windows.scored.start)] = False
    return mask


def iterate_removals(
    past: PastForecasts,
    removed: Sequence[Forecaster],
    mask: Mask,
    metric: Metric,
    breakdown: Breakdown | None,
) -> Iterator[Standing]:
    """Yield the standings of the combination without each of `removed`, against that of all.

    If `removed` has all of several supplied forecasts, the last is that of the models alone. The
    weights of each window are learnt from earlier windows only.
    """
    members = select_members(past)
    complete = _combine_members(past, members, "all")
    subsets = [(item.name, [m for m in members if m is not item]) for item in removed]
    models = [member for member in members if member.kind == "model"]
    if models and len(removed) > 1 and set(removed) == set(members) - set(models):
        subsets.append((ALL_SUPPLIED_NAME, models))
    for name, subset in subsets:
        reduced = _combine_members(past, subset, name)
        standings = compute_standings(past, (complete, reduced), mask, metric, breakdown, complete)
        yield from (standing for standing in standings if standing.forecaster is reduced)


def _combine_members(past: PastForecasts, members: Sequence[Forecaster], name: str) -> Forecaster:
    actuals = np.where(past.get_basis_mask("history"), past.actual, np.nan)
    points = [
        learn_weights(np.stack([item.point[series] for item in members]), past.cells, actual)[0]
        for series, actual in enumerate(actuals)
    ]
    return Forecaster(name, "supplied", np.stack(points))
