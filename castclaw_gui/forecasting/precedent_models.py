"""Selects the models that also forecast the precedents, each of which may need a fit of its own."""

from dataclasses import replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.evaluation.windows import Windows
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.zoo import model_registry

QUICK_MODELS = frozenset({"ridge", "kernel", "analogue-kernel", "ets", "theta"})
"""The fitted models that are quick to fit again. Stored job keys depend on this set."""
MIN_FIT_FRACTION = 0.75
"""The fit that serves a precedent has seen at least this fraction of the rows before it."""


def select_model_origins(model: str, problem: Problem, windows: Windows) -> list[int]:
    """Return the origins of the precedents in `windows` from which `model` forecasts.

    A pretrained model is slow at every origin, so it skips those of a partial validation.
    """
    origins = windows.origins[: windows.precedent_count]
    if windows.is_partial:
        origins = np.array(windows.special_origins, np.int64)
    if not len(origins):
        return []
    spec = model_registry.get_spec(model)
    is_fitted = spec.fitting == "cutoff"
    is_skipped = windows.is_partial and spec.fitting == "pretrained"
    if is_skipped or (is_fitted and model not in QUICK_MODELS):
        return []
    start = int(np.argmax(~np.isnan(problem.dataset.columns[problem.target])))
    cutoffs = start + (origins - start) * (MIN_FIT_FRACTION if is_fitted else 1)
    return [
        origin
        for origin, cutoff in zip(origins.tolist(), cutoffs.astype(int).tolist(), strict=True)
        if not model_registry.describe_incompatibility(spec, replace(problem, first_origin=cutoff))
    ]


def merge_precedents(points: list[Floats], weights: list[float], count: int) -> list[Floats]:
    """Return `points`, with the blend of the others for a member that lacks a precedent.

    The precedents are the first `count` windows.
    """
    if not count:
        return points
    members = np.array(points)
    head = members[:, :count]
    shares = np.reshape(weights, (-1, 1, 1)) * ~np.isnan(head)
    with np.errstate(invalid="ignore"):
        blend = np.nansum(head * shares, axis=0) / shares.sum(axis=0)
    np.copyto(head, blend, where=np.isnan(head))
    return list(members)
