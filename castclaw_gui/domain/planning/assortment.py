"""Arranges a panel's series as products by locations, and adds those of new products."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Dataset, Labels, PanelSeries
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.planning.hierarchy import get_hierarchy
from castclaw_gui.domain.planning.products import Launch, PhaseOut, ProductStatement, Succession

NAME_SEPARATOR = " / "


@dataclass(frozen=True, eq=False)
class Assortment:
    """The product and the location of each series."""

    parts: PanelSeries
    key: str | None
    """The key column of the products. With None, each series is a product."""

    @cached_property
    def products(self) -> Labels:
        """The product of each series."""
        if self.key in self.parts.by:
            return self.parts.dimensions[self.key]
        return np.array([NAME_SEPARATOR.join(key) for key in self.parts.keys], object)

    @cached_property
    def product_dimensions(self) -> list[str]:
        """The dimensions that have one value for each product, such as its brand or category."""
        hierarchy = get_hierarchy(self.parts)
        level = hierarchy.get_level([self.key] if self.key in self.parts.by else self.parts.by)
        return [n for n in self.parts.dimensions if level.is_nested_in(hierarchy.get_level([n]))]

    @cached_property
    def locations(self) -> Rows:
        """A code for each series' values of the other keys, such as its store."""
        keys = [name for name in self.parts.by if name not in self.product_dimensions]
        return get_hierarchy(self.parts).get_level(keys).codes

    def select_locations(self, statement: ProductStatement) -> Mask:
        """Return whether each series is in a location that `statement` covers."""
        mask = np.ones(len(self.products), bool)
        for name, values in statement.scope.keys:
            if values and name in self.parts.dimensions and name not in self.product_dimensions:
                mask &= pd.Index(self.parts.dimensions[name], object).isin(values)
        return mask

    def find_series(self, product: str, statement: ProductStatement) -> dict[int, int]:
        """Return the series index of `product` in each location that `statement` covers."""
        indices = np.flatnonzero((self.products == product) & self.select_locations(statement))
        return dict(zip(self.locations[indices].tolist(), indices.tolist(), strict=True))

    def get_product_values(self, statement: ProductStatement) -> dict[str, str]:
        """Return the values of `product_dimensions` that the data or else `statement` gives."""
        if len(indices := np.flatnonzero(self.products == statement.product)):
            return {n: self.parts.dimensions[n][indices[0]] for n in self.product_dimensions}
        values = {n: v[0] for n, v in statement.scope.keys if v and n in self.product_dimensions}
        if self.key in self.parts.by:
            return values | {self.key: statement.product}
        return values | dict(
            zip(self.parts.by, statement.product.split(NAME_SEPARATOR), strict=False)
        )

    def select_donors(self, statement: Succession | Launch, is_eligible: Mask | bool) -> Mask:
        """Return the eligible series of other products that `statement` borrows from."""
        is_candidate = np.asarray((self.products != statement.product) & is_eligible)
        if isinstance(statement, Succession):
            return np.asarray(is_candidate & (self.products == statement.predecessor))
        if statement.like:
            return np.asarray(is_candidate & np.any([*map(self.select_named, statement.like)], 0))
        shared_counts = np.zeros(len(self.products))
        for name, value in self.get_product_values(statement).items():
            shared_counts += self.parts.dimensions[name] == value
        return np.asarray(
            is_candidate & (shared_counts == shared_counts.max(0, initial=0, where=is_candidate))
        )

    def select_named(self, name: str) -> Mask:
        """Return the series of the product `name` or, if there is none, of the group `name`."""
        columns = (self.products, *(self.parts.dimensions[n] for n in self.product_dimensions))
        masks = [np.asarray(column == name) for column in columns]
        return next((mask for mask in masks if mask.any()), masks[0])


def pair_series(parts: PanelSeries, succession: Succession) -> dict[int, int]:
    """Return the successor's series for each series of the predecessor."""
    assortment = Assortment(parts, succession.key)
    successors = assortment.find_series(succession.product, succession)
    predecessors = assortment.find_series(succession.predecessor, succession)
    return {old: successors[key] for key, old in predecessors.items() if key in successors}


def list_product_series(parts: PanelSeries, statement: ProductStatement) -> list[int]:
    """Return the series of the product of `statement`, in the locations that it covers."""
    assortment = Assortment(parts, statement.key)
    return list(assortment.find_series(statement.product, statement).values())


def select_outgoing_series(parts: PanelSeries, statements: Iterable[object]) -> Mask:
    """Return whether a phase-out or a succession among `statements` ends each series."""
    mask = np.zeros(len(parts.keys), bool)
    for statement in statements:
        if isinstance(statement, PhaseOut):
            mask[list_product_series(parts, statement)] = True
        elif isinstance(statement, Succession):
            mask[list(pair_series(parts, statement))] = True
    return mask


def add_planned_series(dataset: Dataset, statements: Iterable[object]) -> Dataset:
    """Return `dataset` with an empty series for each new product and location of `statements`.

    They follow the series of the data, whose indices therefore stay the same.
    """
    additions = tuple(s for s in statements if isinstance(s, Succession | Launch))
    return _add_series(dataset, additions) if additions and dataset.parts else dataset


@lru_cache(4)
def _add_series(dataset: Dataset, statements: tuple[Succession | Launch, ...]) -> Dataset:
    assert dataset.parts
    parts = dataset.parts
    # After an undo, a statement may precede the one that adds its predecessor.
    for _ in statements:
        before = parts
        for statement in statements:
            parts = _append_labels(parts, _list_missing_series(parts, statement))
        if parts is before:
            break
    if not (added_count := len(parts.keys) - len(dataset.parts.keys)):
        return dataset
    columns = {
        name: np.pad(table, ((0, added_count), (0, 0)), constant_values=np.nan)
        for name, table in parts.columns.items()
    }
    return replace(dataset, parts=replace(parts, columns=columns))


def _list_missing_series(
    parts: PanelSeries, statement: Succession | Launch
) -> list[dict[str, str]]:
    """Return the dimension values of the product in each donor's location that lacks it."""
    assortment = Assortment(parts, statement.key)
    donors = np.flatnonzero(
        assortment.select_donors(statement, assortment.select_locations(statement))
    )
    if not len(donors):
        return []
    product_values = {
        name: parts.dimensions[name][donors[0]] for name in assortment.product_dimensions
    } | assortment.get_product_values(statement)
    existing = assortment.find_series(statement.product, statement)
    locations, first_indices = np.unique(assortment.locations[donors], return_index=True)
    return [
        {name: column[donor] for name, column in parts.dimensions.items()} | product_values
        for location, donor in zip(locations.tolist(), donors[first_indices], strict=True)
        if location not in existing
    ]


def _append_labels(parts: PanelSeries, series: list[dict[str, str]]) -> PanelSeries:
    if not series:
        return parts
    return replace(
        parts,
        keys=(*parts.keys, *(tuple(values[name] for name in parts.by) for values in series)),
        attributes={
            name: (*labels, *(values[name] for values in series))
            for name, labels in parts.attributes.items()
        },
    )
