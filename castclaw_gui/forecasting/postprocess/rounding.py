"""Rounds forecasts to whole numbers without changing their totals."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask


def round_cumulatively(values: Floats, mask: Mask) -> Floats:
    """Round `values` in `mask` so that each running total along the last axis is within 1."""
    mask = mask & ~np.isnan(values)
    fractions = np.where(mask, values - np.floor(values), 0)
    totals = np.floor(np.cumsum(fractions, axis=-1) + 0.5)
    return np.where(mask, np.floor(values) + np.diff(totals, axis=-1, prepend=0), values)


def round_keeping_totals(
    point: Floats, overridden: Floats, is_integer: Mask
) -> tuple[Floats, Floats]:
    """Round a forecast without and with its overrides, in the cells of `is_integer`.

    Overridden cells are rounded among themselves, so that an override moves no other cell.
    """
    rounded, is_overridden = round_cumulatively(point, is_integer), overridden != point
    return rounded, np.where(
        is_overridden, round_cumulatively(overridden, is_integer & is_overridden), rounded
    )
