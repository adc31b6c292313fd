"""A reweighting of the blend's members by their recent errors."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.postprocess.corrections.pattern import (
    PRIOR_WINDOW_COUNT,
    CorrectionInputs,
    Pattern,
)

LEARNING_RATE = 0.25
"""The relative growth of a member's weight for each standard error of its gradient."""
DECAY_WINDOW_COUNT = 20
"""The age, in windows, at which a gradient's weight has decayed by a factor of e."""


def build_regressors(inputs: CorrectionInputs, _: Correction) -> list[Floats]:
    """Return the change in the blend after an exponentiated-gradient update of its weights.

    The method is Kivinen and Warmuth's (1997). Every weight stays between 0 and 1.
    """
    members = np.array(inputs.members[: len(inputs.shares)])
    deviations = members - np.tensordot(inputs.shares, members, 1)
    error = inputs.actual - (members[0] - deviations[0])
    gradients = np.nan_to_num(
        compute_mean(
            (error if inputs.cells.task.has_squared_metric else np.sign(error)) * deviations, axis=2
        )
    )
    age = inputs.cells.windows.completed_counts[:, None] - 1 - np.arange(len(inputs.point))
    decay = np.where(age >= 0, np.exp(-np.abs(age) / DECAY_WINDOW_COUNT), 0)
    known_count = (age >= 0) @ gradients.any(axis=0).astype(float)
    inflation = 1 + 2 * PRIOR_WINDOW_COUNT / np.maximum(known_count, 1)
    scale = np.sqrt(decay**2 @ (gradients**2).mean(axis=0) * inflation)
    weights = (
        np.exp(LEARNING_RATE * gradients @ decay.T / np.where(scale > 0, scale, 1)).T
        * inputs.shares
    )
    return [np.einsum("wm,mws->ws", weights / weights.sum(axis=1, keepdims=True), deviations)]


PATTERN = Pattern("shares", "reweighted blend", build_regressors, is_proposed=lambda _: False)
