"""The rows of the planning grid: the nodes of a hierarchy, in any order of its dimensions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import PanelSeries
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.planning.hierarchy import get_hierarchy
from castclaw_gui.domain.scope import KeyFilter, Scope
from castclaw_gui.query.partition import Partition
from castclaw_gui.query.selection import select_series


@dataclass(frozen=True)
class Node:
    """The series that have the values `keys`. Nodes with equal `keys` are equal."""

    keys: KeyFilter
    """In the order of `PanelSeries.dimensions`, whatever the drill order; empty for the total."""
    name: str = field(compare=False)
    """The values of `keys`, joined by slashes. That of one series omits its attributes."""
    label: str = field(compare=False)
    """The value that tells the node from its siblings."""
    members: Rows = field(compare=False)
    depth: int = field(default=0, compare=False)
    is_expanded: bool | None = field(default=None, compare=False)
    """None for a node without children."""


def get_default_levels(parts: PanelSeries) -> tuple[str, ...]:
    """Return the keys in order, each preceded by the attributes that group its values."""
    hierarchy = get_hierarchy(parts)
    levels = {name: hierarchy.get_level([name]) for name in parts.dimensions}
    attributes = sorted(parts.attributes, key=lambda name: levels[name].node_count)
    names: list[str] = []
    for key in parts.by:
        names += [
            name
            for name in attributes
            if 1 < levels[name].node_count < levels[key].node_count
            and levels[key].is_nested_in(levels[name])
        ]
        names.append(key)
    return tuple(dict.fromkeys(names))


def build_node(parts: PanelSeries, keys: KeyFilter) -> Node:
    """Return the node of the series that have `keys`."""
    values = dict(keys)
    keys = tuple((name, values[name]) for name in parts.dimensions if values.get(name))
    label = next((values[name][0] for name in reversed(parts.by) if values.get(name)), "")
    members = np.flatnonzero(select_series(parts, Scope(keys=keys)))
    return Node(keys, _join_values(parts, keys), label, members)


def _join_values(parts: PanelSeries, keys: KeyFilter) -> str:
    is_series = tuple(name for name, _ in keys[: len(parts.by)]) == parts.by
    return " / ".join(" and ".join(v) for _, v in (keys[: len(parts.by)] if is_series else keys))


def get_series_keys(parts: PanelSeries, series_index: int, names: Collection[str]) -> KeyFilter:
    """Return the values of the dimensions `names` for the series at `series_index`."""
    return tuple((n, (v[series_index],)) for n, v in parts.dimensions.items() if n in names)


def format_node_name(parts: PanelSeries, node: Node) -> str | None:
    """Return a name that `parse_series_name` resolves to the series of `node`; None for all."""
    if not node.keys or any(len(values) != 1 for _, values in node.keys):
        return None
    if dict(node.keys).keys() >= set(parts.by):
        return parts.get_series_name(int(node.members[0]))
    (column, (value,)), *other_keys = node.keys
    first_column = next(name for name, labels in parts.dimensions.items() if value in labels)
    if not other_keys and first_column == column:
        return value
    return " / ".join(f"{column}={values[0]}" for column, values in node.keys)


def list_nodes(
    parts: PanelSeries, levels: Sequence[str], expanded: Collection[KeyFilter], search_text: str
) -> list[Node]:
    """Return the total and the children of each node in `expanded`, depth first.

    With `search_text`, only nodes with a series that matches each of its words are listed, and a
    node is also expanded while its own values do not match.
    """
    words = search_text.casefold().split()
    is_match = _match_series(parts, levels, words)

    def iter_subtree(members: Rows, depth: int) -> Iterator[Node]:
        keys = get_series_keys(parts, members[0], levels[:depth])
        label = parts.dimensions[levels[depth - 1]][members[0]] if depth else ""
        path = " ".join(values[0] for _, values in keys).casefold()
        is_expanded = keys in expanded or not all(word in path for word in words)
        is_leaf = depth == len(levels)
        name = _join_values(parts, keys)
        yield Node(keys, name, label, members, depth, None if is_leaf else is_expanded)
        if is_expanded and not is_leaf:
            codes, labels = pd.factorize(parts.dimensions[levels[depth]][members])
            partition = Partition(codes, len(labels), 0)
            for child in np.split(members[partition.order], partition.starts[1:]):
                if not words or is_match[child].any():
                    yield from iter_subtree(child, depth + 1)

    return list(iter_subtree(np.arange(len(parts.keys)), 0))


def _match_series(parts: PanelSeries, levels: Sequence[str], words: Sequence[str]) -> Mask:
    """Return whether each series has every one of `words` in its values of `levels`."""
    if not words:
        return np.ones(len(parts.keys), bool)
    paths = map(" ".join, zip(*(parts.dimensions[name] for name in levels), strict=True))
    return np.array([all(word in path for word in words) for path in map(str.casefold, paths)])
