"""Selects the series of a query, and groups them by their keys."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pandas as pd

from castclaw_gui.domain.column_names import find_column, format_name_list
from castclaw_gui.domain.dataset import Floats, PanelSeries
from castclaw_gui.domain.query import SERIES_GROUP, TIME_GROUPS
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.partition import Partition
from castclaw_gui.query.selection import list_key_values, select_series
from castclaw_gui.system.errors import InvalidInputError


@dataclass(frozen=True, eq=False)
class SeriesGroups:
    """The selected series, in one group for each combination of some keys' values."""

    partition: Partition
    keys: dict[str, npt.NDArray[np.object_]]
    """For each key that is grouped by, its value in each group."""

    @property
    def is_total(self) -> bool:
        """Whether the only group holds every series."""
        return not self.partition.codes.any()

    def combine_series(self, values: Floats, is_additive: bool = True) -> Floats:
        """Return the sum or mean of each group's `values`, which have the series on axis 0."""
        if len(values) == len(self.partition.codes):
            combine = self.partition.sum_values if is_additive else self.partition.average_values
            return combine(values)
        if not self.is_total:
            raise InvalidInputError("That version has only a total, and no figure for each series.")
        return values


def split_group_names(
    names: Sequence[str], parts: PanelSeries | None
) -> tuple[list[str], list[str]]:
    """Return the key columns and the time groups among `names`. A key takes precedence."""
    keys, time_groups = [], []
    for name in names:
        if key := find_column(name, parts.dimensions if parts else ()):
            keys.append(key)
        elif name in TIME_GROUPS:
            time_groups.append(name)
        elif name == SERIES_GROUP:
            keys.extend(parts.by if parts else ())
        else:
            keys.append(_match_key(name, parts))
    return list(dict.fromkeys(keys)), list(dict.fromkeys(time_groups))


def group_series(parts: PanelSeries | None, scope: Scope, key_names: Sequence[str]) -> SeriesGroups:
    """Return the series in `scope`, grouped by `key_names` in order of first appearance."""
    scope = match_key_values(scope, parts)
    if parts is None and scope.series:
        raise InvalidInputError(f'There is no series "{scope.series}"; this has only a total.')
    if parts is None:
        return SeriesGroups(Partition(np.zeros(1, np.int64), 1, 0), {})
    is_selected = select_series(parts, scope)
    if not is_selected.any():
        series = Scope(keys=scope.keys, series=scope.series).describe()
        raise InvalidInputError(f"The data has no series {series}.")
    columns = {name: parts.dimensions[name] for name in key_names}
    codes = np.where(is_selected, 0, -1)
    for column in columns.values():
        column_codes, values = pd.factorize(column[is_selected])
        codes[is_selected] = pd.factorize(codes[is_selected] * len(values) + column_codes)[0]
    partition = Partition(codes, int(codes.max()) + 1, 0)
    return SeriesGroups(
        partition, {name: column[partition.first_indices] for name, column in columns.items()}
    )


def match_key_values(scope: Scope, parts: PanelSeries | None) -> Scope:
    """Return `scope` with its keys and their values spelled as in `parts`."""
    if not scope.keys:
        return scope
    key_values, selection = dict(list_key_values(parts)), defaultdict[str, list[str]](list)
    for name, values in scope.keys:
        key = _match_key(name, parts)
        for value in values:
            if (match := find_column(value, key_values[key])) is None:
                raise InvalidInputError(
                    f'There is no {key} "{value}"; there are {format_name_list(key_values[key])}.'
                )
            selection[key].append(match)
    keys = tuple((key, tuple(values)) for key, values in selection.items())
    return scope.model_copy(update={"keys": keys})


def _match_key(name: str, parts: PanelSeries | None) -> str:
    if parts is None:
        raise InvalidInputError(
            f'There is no key "{name}"; this has only one series, or only a total.'
        )
    if (key := find_column(name, parts.dimensions)) is None:
        raise InvalidInputError(
            f'There is no key "{name}"; the series have {format_name_list(parts.dimensions)}.'
        )
    return key
