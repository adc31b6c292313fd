"""Reduces the rows or columns of an array by group, without a loop over the groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows


@dataclass(frozen=True, eq=False)
class Partition:
    """Assigns each index of an axis to one of `count` groups. Reductions skip NaN."""

    codes: Rows
    """The group of each index, or -1 for none."""
    count: int
    axis: int

    @cached_property
    def order(self) -> Rows:
        """The assigned indices, sorted by group."""
        # NumPy sorts 16-bit integers by radix, in linear time.
        codes = self.codes.astype(np.int16) if self.count < 2**15 else self.codes
        order = np.arange(len(codes)) if self._is_sorted else np.argsort(codes, kind="stable")
        return order[np.count_nonzero(self.codes < 0) :]

    @cached_property
    def sizes(self) -> Rows:
        """The number of indices in each group."""
        return np.bincount(self.codes + 1, minlength=self.count + 1)[1:]

    @cached_property
    def starts(self) -> Rows:
        """The position in `order` at which each group starts."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def first_indices(self) -> Rows:
        """The first index of each group. No group may be empty."""
        return self.order[self.starts]

    @cached_property
    def _is_sorted(self) -> bool:
        return bool((np.diff(self.codes, prepend=0) >= 0).all())

    def get_members(self, group: int) -> Rows:
        """Return the indices in `group`."""
        return self.order[self.starts[group] : self.starts[group] + self.sizes[group]]

    def reduce(self, function: np.ufunc, values: Floats) -> Floats:
        """Return `function` reduced over each group of `values`; NaN for an empty group."""
        ordered = values if self._is_sorted else np.take(values, self.order, self.axis)
        if (self.sizes == 1).all():
            return ordered
        is_filled = self.sizes > 0
        reduced = function.reduceat(ordered, self.starts[is_filled], self.axis)
        if is_filled.all():
            return reduced
        result = np.full((self.count, *np.delete(values.shape, self.axis)), np.nan)
        result[is_filled] = np.moveaxis(reduced, self.axis, 0)
        return np.moveaxis(result, 0, self.axis)

    def count_values(self, values: Floats) -> Floats:
        """Return the number of `values` in each group that are not NaN."""
        if not (is_missing := np.isnan(values)).any():
            other_axes = tuple(axis for axis in range(values.ndim) if axis != self.axis)
            shape = (*values.shape[: self.axis], self.count, *values.shape[self.axis + 1 :])
            return np.broadcast_to(np.expand_dims(self.sizes.astype(float), other_axes), shape)
        return np.nan_to_num(self.reduce(np.add, 1.0 - is_missing))

    def sum_values(self, values: Floats) -> Floats:
        """Return the sum of each group's `values`, or NaN if it has none."""
        if self.sizes.max() == 1 or not (is_missing := np.isnan(values)).any():
            return self.reduce(np.add, values)
        sums = self.reduce(np.add, np.where(is_missing, 0, values))
        return np.where(self.count_values(values) > 0, sums, np.nan)

    def average_values(self, values: Floats) -> Floats:
        """Return the mean of each group's `values`, or NaN if it has none."""
        if self.sizes.max() == 1:
            return self.reduce(np.add, values)
        return self.sum_values(values) / np.maximum(self.count_values(values), 1)


def divide_or_nan(numerator: Floats, denominator: Floats) -> Floats:
    """Return the quotient, with NaN where `denominator` is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
