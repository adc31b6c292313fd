"""A panel's plan, which is its statistical forecast after the statements, and how it is stored."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from castclaw_gui.domain.arrays import Arrays, pack_arrays, unpack_arrays
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.size_limits import MAX_CELL_COUNT


@dataclass(frozen=True, eq=False)
class PlanArrays:
    """Arrays of series by windows by steps, from the anchor window on. Their names are stored."""

    base_point: Floats
    """The forecast before overrides and constraints, with launches and phase-outs."""
    base_quantiles: Floats
    """The quantiles of `base_point`, with one more axis, of levels."""
    point: Floats
    validated: Floats
    """`point` without the overrides."""
    override_ids: Rows
    """The event id of the last override that applied to the cell, or 0."""
    lock_ids: Rows
    """The event id of the lock on the cell, or 0."""
    band_centers: Floats
    """The value to which the band moves from `base_point`; NaN stands for `point`."""
    band_factors: Floats
    band_low: Floats
    band_high: Floats
    is_integer: Mask
    is_nondecreasing: Mask

    @classmethod
    def from_forecast(cls, point: Floats, quantiles: Floats) -> PlanArrays:
        """Return the plan that changes nothing. `point` may have earlier windows too."""
        point = point[:, -quantiles.shape[1] :]
        ids, mask = np.zeros(point.shape, np.int64), np.zeros(point.shape, bool)
        factors, low, high = (np.full(point.shape, value) for value in (1.0, -np.inf, np.inf))
        return cls(point, quantiles, point, point, ids, ids, point, factors, low, high, mask, mask)

    def to_arrays(self) -> Arrays:
        """Return the arrays by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def copy(self) -> PlanArrays:
        """Return a plan whose arrays may be written, except for the two base arrays."""
        names = self.to_arrays().keys() - {"base_point", "base_quantiles"}
        return replace(self, **{name: getattr(self, name).copy() for name in names})

    def resize(self, series_count: int) -> PlanArrays:
        """Return the first `series_count` series, with zero forecasts for any that are missing."""
        if series_count == len(self.point):
            return self
        quantiles = np.zeros((series_count, *self.base_quantiles.shape[1:]))
        padding = PlanArrays.from_forecast(quantiles[..., 0], quantiles).to_arrays()
        return PlanArrays(
            **{
                name: np.concatenate([values[:series_count], padding[name][len(values) :]])
                for name, values in self.to_arrays().items()
            }
        )

    @cached_property
    def quantiles(self) -> Floats:
        """Return the quantiles of `point`: `base_quantiles` scaled, moved, rounded and bounded."""
        centers = np.where(np.isnan(self.band_centers), self.point, self.band_centers)
        shifts = centers - self.base_point * self.band_factors
        is_bounded = np.isfinite(self.band_low) | np.isfinite(self.band_high)
        cells = (shifts != 0) | (self.band_factors != 1) | is_bounded | self.is_integer
        if not cells.any():
            return self.base_quantiles
        quantiles = self.base_quantiles.copy()
        values = quantiles[cells] * self.band_factors[cells, None] + shifts[cells, None]
        np.rint(values, out=values, where=self.is_integer[cells, None])
        quantiles[cells] = values.clip(self.band_low[cells, None], self.band_high[cells, None]) + 0
        windows = self.is_nondecreasing.any(axis=-1)
        quantiles[windows] = np.minimum(
            np.maximum.accumulate(quantiles[windows], axis=1), self.band_high[windows][..., None]
        )
        return quantiles


def _iter_changes(plan: PlanArrays, base: PlanArrays) -> Iterator[tuple[str, Mask]]:
    """Yield the name of each array of `plan` that differs from `base`, and where it does."""
    for name, values in plan.to_arrays().items():
        if values is not (old := getattr(base, name)):
            is_changed = (values != old) & ~(np.isnan(values) & np.isnan(old))
            if is_changed.any():
                yield name, is_changed


def is_same_plan(plan: PlanArrays, other: PlanArrays) -> bool:
    """Return whether every array of `plan` equals that of `other`."""
    return len(plan.point) == len(other.point) and not any(_iter_changes(plan, other))


def encode_plan(plan: PlanArrays, base: PlanArrays) -> bytes:
    """Return the cells in which `plan` differs from `base`, as a compressed blob."""
    arrays: Arrays = {"series_count": np.array(len(plan.point))}
    for name, is_changed in _iter_changes(plan, base.resize(len(plan.point))):
        arrays[f"{name}.mask"] = np.packbits(is_changed)
        arrays[name] = getattr(plan, name)[is_changed].astype(np.float64)
    return zlib.compress(pack_arrays(arrays), 1)


def decode_plan(content: bytes, base: PlanArrays) -> PlanArrays:
    """Return `base` with the cells of `content`. Raise `ValueError` if they do not fit it."""
    try:
        arrays = unpack_arrays(zlib.decompressobj().decompress(content, 16 * MAX_CELL_COUNT))
        series_count = int(arrays["series_count"])
        if not 0 < series_count * base.base_quantiles[0].size <= 2 * MAX_CELL_COUNT:
            raise ValueError(f"series_count {series_count} is past the limit")
        tables = base.resize(series_count).to_arrays()
        for name in tables.keys() & arrays.keys():
            table = tables[name] = tables[name].copy()
            bits = np.unpackbits(arrays[f"{name}.mask"], count=table.size)
            table[bits.reshape(table.shape).astype(bool)] = arrays[name]
    except (zlib.error, KeyError, TypeError, OverflowError) as error:
        raise ValueError("its arrays cannot be read") from error
    return PlanArrays(**tables)
