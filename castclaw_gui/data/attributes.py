"""Finds the attributes of a panel: columns that describe a series, such as its category."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from castclaw_gui.data.cells.number_parser import is_missing
from castclaw_gui.data.cells.text_table import TextColumn, TextTable, Times, factorize_column
from castclaw_gui.domain.column_names import normalize_name
from castclaw_gui.domain.grid import Rows

MISSING_LABEL = "(none)"
"""The value of a series whose cells are all empty."""
MAX_RECLASSIFIED_SHARE = 0.2
"""The share of the series whose value may change, once each. One series always may."""


class Attribute(NamedTuple):
    """A column with one value for each series, apart from empty cells and reclassifications."""

    labels: tuple[str, ...]
    """Each series' latest value, in its most frequent spelling."""
    is_constant: bool
    """Whether every series has had its value since its first row, so it is no covariate."""


def extract_attributes(
    table: TextTable, titles: Iterable[str], series: Rows, times: Times
) -> dict[str, Attribute]:
    """Return those columns of `titles` that are attributes with two or more values.

    `series` and `times` hold each row's series index and time.
    """
    if not (titles := list(titles)):
        return {}
    order = np.lexsort((times, series))
    columns = {title: _extract_attribute(table.columns[title], series, order) for title in titles}
    return {title: a for title, a in columns.items() if a and len(set(a.labels)) > 1}


def _extract_attribute(column: TextColumn, series: Rows, order: Rows) -> Attribute | None:
    """Return None if `column` varies over time. `order` sorts the rows by series, then time."""
    spellings, codes = factorize_column(column)
    codes, series, series_count = codes[order], series[order], int(series.max()) + 1
    # "NA" is also a region and "None" a brand, so they count as empty only beside another value.
    is_placeholder = np.array([is_missing(text) for text in spellings])[codes]
    is_empty = np.array([not text.strip() for text in spellings])[codes]
    has_value = np.bincount(series[~is_placeholder], minlength=series_count) > 0
    is_filled = ~is_empty & ~(is_placeholder & has_value[series])
    is_first = np.diff(series, prepend=-1) > 0
    # A column that is filled now and then holds events, such as the names of promotions.
    is_sparse = is_filled.sum() < 0.5 * np.isin(series, series[is_filled]).sum()
    starts_late = (is_filled & ~is_first & ~np.roll(is_filled, 1)).any()
    if not is_filled.any() or (is_sparse and starts_late):
        return None
    folded = pd.factorize(np.array([normalize_name(text) for text in spellings], object))[0]
    by_frequency = np.argsort(-np.bincount(codes, minlength=len(spellings)), kind="stable")
    names = np.array(spellings, object)[
        by_frequency[np.unique(folded[by_frequency], return_index=True)[1]]
    ]
    values, series = folded[codes[is_filled]], series[is_filled]
    is_last = np.diff(series, append=series_count) > 0
    reclassified = series[:-1][(np.diff(values) != 0) & ~is_last[:-1]]
    max_count = min(len(np.unique(reclassified)), max(1, MAX_RECLASSIFIED_SHARE * series_count))
    if len(reclassified) > max_count:
        return None
    labels = np.full(series_count, MISSING_LABEL, object)
    labels[series[is_last]] = names[values[is_last]]
    return Attribute(tuple(labels), not (starts_late or len(reclassified)))
