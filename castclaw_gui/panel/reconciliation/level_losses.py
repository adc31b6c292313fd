"""The losses by which the gate compares a reconciled forecast with the bottom-up one."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.planning.hierarchy import Level
from castclaw_gui.forecasting.evaluation.metrics import compute_mean

MAX_LEVEL_LOSS_RATIO = 1.005
"""Gains at other levels do not justify a level's loss above this multiple of bottom-up's."""
COPY_COUNT = 20
"""The gate's variance from this many equal copies is 95% of that of the windows' means."""


def compute_level_losses(
    levels: Sequence[Level], actual: Floats, bottom_up: Floats, reconciled: Floats, is_squared: bool
) -> tuple[Floats, Floats]:
    """Return the losses of `bottom_up` and `reconciled`, each as levels by windows by steps.

    The arguments are series by windows by steps. A level's loss is the sum over its nodes,
    relative to the mean of bottom-up's, so that every level has equal weight.
    """
    errors = np.stack([actual - bottom_up, actual - reconciled], axis=1)
    power = 2 if is_squared else 1
    losses = np.stack([compute_mean(np.abs(n.sum_series(errors)) ** power, 0) for n in levels], 1)
    means = compute_mean(losses[0].reshape(len(levels), -1), 1)
    losses /= np.where(means > 0, means, np.nan)[:, None, None]
    return losses[0], losses[1]


def average_levels(losses: Floats) -> Floats:
    """Return the mean of the levels' `losses`, repeated on axis 0 for the pooled gate.

    The gate counts the spread along that axis as noise, but levels are no sample: they differ in
    how much they can gain. With equal copies, it takes all of its variance from the windows.
    """
    return np.broadcast_to(compute_mean(losses, 0), (COPY_COUNT, *losses.shape[1:]))


def has_worse_level(reconciled_losses: Floats) -> bool:
    """Return whether any level of `compute_level_losses` exceeds `MAX_LEVEL_LOSS_RATIO`."""
    means = compute_mean(reconciled_losses.reshape(len(reconciled_losses), -1), 1)
    return bool((means > MAX_LEVEL_LOSS_RATIO).any())
