"""The distribution of one step, as a quantile function through its published quantiles."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.problem import compute_z_scores

PATH_COUNT = 512
TAIL_SCORES = (2.0, 3.2)
"""The normal scores of the knots beyond the outer quantiles. The last is beyond every path."""
TAIL_GROWTH = 0.6
"""How much the slope of a tail grows for each unit of normal score; errors have heavy tails."""


def compute_normal_scores(levels: Sequence[float] | Floats) -> Floats:
    """Return the standard normal quantile at each of `levels`, which are in percent."""
    return compute_z_scores(np.divide(levels, 100))


PATH_LEVELS = 100 * (np.arange(PATH_COUNT) + 0.5) / PATH_COUNT
"""At each step, the paths take these levels in some order."""


@lru_cache(8)
def get_knots(levels: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Return the knots' normal scores, and the matrix that maps quantiles at `levels` to them.

    The quantile function is linear in the normal score between knots. `levels` starts with the
    deciles, whose outer slopes the tails continue.
    """
    scores, identity = compute_normal_scores(levels), np.eye(len(levels))
    knots = {float(score): row for score, row in zip(scores, identity, strict=True)}
    for sign, outer, inner in ((-1, 0, 2), (1, 8, 6)):
        slope = (identity[outer] - identity[inner]) / abs(scores[outer] - scores[inner])
        end = int(np.argmax(sign * scores))
        for tail_score in TAIL_SCORES:
            if (distance := tail_score - abs(scores[end])) > 0:
                extension = slope * distance * (1 + TAIL_GROWTH * distance)
                knots[sign * tail_score] = identity[end] + extension
    ordered = sorted(knots)
    return np.array(ordered), np.stack([knots[score] for score in ordered], axis=1)


def build_interpolation_matrix(knot_scores: Floats, levels: Sequence[float] | Floats) -> Floats:
    """Return the matrix, knots by `levels`, that evaluates a quantile function at `levels`."""
    scores = compute_normal_scores(levels)
    return np.stack([np.interp(scores, knot_scores, row) for row in np.eye(len(knot_scores))])


@lru_cache(8)
def get_path_matrix(levels: tuple[float, ...]) -> Floats:
    """Return the matrix that maps the knots of `levels` to the values at `PATH_LEVELS`."""
    return build_interpolation_matrix(get_knots(levels)[0], PATH_LEVELS)
