"""Rounds a table of series by periods so that its totals are kept."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows

TOLERANCE = 1e-7
"""A value this close to a multiple of the unit counts as that multiple."""


def round_table(
    values: Floats,
    decimals: int,
    levels: Sequence[Rows] = (),
    fixed: tuple[Mask, Floats] | None = None,
) -> Floats:
    """Round each of `values`, series by periods, up or down to `decimals` digits.

    The grand total becomes its own rounded value. In each period, the total and the sum of each
    group stay within one unit. Remainders carry over, so that each row keeps its sum too.

    Args:
        levels: The group of each series at each level, coarse first, each nested in the last.
        fixed: A mask of cells, and the rounded values that they take. The other cells make up for
            them as far as rounding up or down allows.
    """
    scaled = np.nan_to_num(values) * 10.0**decimals
    totals = scaled.sum(axis=0)
    if fixed:
        scaled = np.where(fixed[0], np.nan_to_num(fixed[1]) * 10.0**decimals, scaled)
    floors = np.floor(scaled + TOLERANCE)
    fractions = np.where(scaled - floors > TOLERANCE, scaled - floors, 0)
    open_counts = np.count_nonzero(fractions, axis=0)
    shares = np.clip(totals - floors.sum(axis=0), 0, open_counts)
    grand_total = np.clip(np.rint(totals.sum()) - floors.sum(), 0, open_counts.sum())
    counts = _apportion_totals(shares, np.zeros(len(shares), np.int64), np.array([grand_total]), 0)
    nested = [np.zeros(len(values), np.int64), *levels, np.arange(len(values))]
    carries = [np.zeros(codes.max() + 1) for codes in nested[1:]]
    parents = [coarse[np.unique(fine, return_index=True)[1]] for coarse, fine in pairwise(nested)]
    for period, fraction in enumerate(fractions.T):
        fraction, node_counts = (
            _rescale_fractions(fraction, shares[period]),
            counts[period : period + 1],
        )
        for codes, parent_codes, carry in zip(nested[1:], parents, carries, strict=True):
            node_shares = np.bincount(codes, fraction)
            node_counts = _apportion_totals(node_shares, parent_codes, node_counts, carry)
            carry += node_shares - node_counts
        floors[:, period] += node_counts
    return np.where(np.isnan(values), np.nan, floors / 10.0**decimals + 0.0)


def _rescale_fractions(fractions: Floats, total: float) -> Floats:
    """Return `fractions` moved towards 0 or 1 until their sum is `total`. A zero stays zero."""
    room = np.where(fractions > 0, 1 - fractions, 0) if total > fractions.sum() else fractions
    return np.asarray(fractions + room * (total - fractions.sum()) / (room.sum() or 1))


def _apportion_totals(
    shares: Floats, parents: Rows, totals: Floats, carry: Floats | float
) -> Floats:
    """Return `shares` rounded so that they sum to `totals` in each parent, by largest remainder."""
    floors = np.floor(shares + TOLERANCE)
    is_open = shares - floors > TOLERANCE
    order = np.lexsort((np.where(is_open, floors - shares - carry, np.inf), parents))
    ranks = np.empty(len(shares), np.int64)
    ranks[order] = np.arange(len(shares)) - np.searchsorted(parents[order], parents[order])
    return np.asarray(floors + is_open * (ranks < (totals - np.bincount(parents, floors))[parents]))


def round_quantiles(quantiles: Floats, point: Floats, rounded: Floats, decimals: int) -> Floats:
    """Round `quantiles`, whose last axis is the level, each staying on its side of `point`.

    `rounded` is `point` after rounding.
    """
    nearest, point, rounded = np.round(quantiles, decimals), point[..., None], rounded[..., None]
    below = np.where(quantiles <= point, np.minimum(nearest, rounded), nearest)
    return np.where(quantiles >= point, np.maximum(below, rounded), below) + 0.0
