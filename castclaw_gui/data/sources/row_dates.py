"""Finds rows whose date is probably mistyped."""

import numpy as np
import pandas as pd

from castclaw_gui.data.sources.distinct_values import list_distinct_values
from castclaw_gui.data.sources.row_matching import pair_codes
from castclaw_gui.data.sources.source_rows import SourceRows, concatenate_rows
from castclaw_gui.data.table.series_filter import combine_codes
from castclaw_gui.domain.grid import DAY_SECONDS, Mask, Rows

MIN_TIME_COUNT = 6
"""Fewer distinct times do not show which gaps are usual."""


def _get_max_usual_gap(times: Rows) -> float:
    """Return the seconds past which a gap between these sorted times is an outlier."""
    gaps = np.diff(times)
    return float(
        max(3 * np.quantile(gaps, 0.98), min(7 * np.median(gaps), 300 * DAY_SECONDS), DAY_SECONDS)
    )


def find_outlier_rows(earlier: SourceRows | None, rows: SourceRows, target: str | None) -> Mask:
    """Return the rows at the last time with a `target` value, if it is far past all others."""
    if target is None:
        return np.zeros(len(rows), bool)
    seconds, has_value = rows.seconds, rows.has_values([target])
    earlier_times = earlier.seconds[earlier.has_values([target])] if earlier else seconds[:0]
    times = list_distinct_values(np.r_[earlier_times, seconds[has_value]])
    is_outlier = (
        len(times) > MIN_TIME_COUNT
        and times[-1] not in earlier_times
        and times[-1] - times[-2] > _get_max_usual_gap(times[:-1])
    )
    return has_value & (seconds == times[-1]) if is_outlier else np.zeros(len(rows), bool)


def find_redated_rows(previous: SourceRows, newer: SourceRows, known_times: Rows) -> Mask:
    """Return the rows of the `previous` file that the `newer` one lists under another date.

    Such a row is missing from `newer`, which has an additional row with the same cells: between
    the same neighbours, or anywhere if the row's time is far outside the other `known_times`.
    """
    rows, old_count = concatenate_rows(previous, newer), len(previous)
    columns = [name for name in newer.data_columns if name in previous.table.columns]
    measures = [name for name in rows.measure_columns if name in columns]
    identities = rows.encode_rows([name for name in columns if name not in measures], rows.seconds)
    pairs = pair_codes(identities[:old_count], identities[old_count:])
    missing = np.flatnonzero((pairs < 0) & previous.has_values(measures))
    is_common = np.isin(np.arange(len(newer)), pairs)
    additional = np.flatnonzero(~is_common)
    redated = np.zeros(old_count, bool)
    if not len(missing) or not len(additional):
        return redated
    cells = rows.encode_rows(columns)
    candidates = np.r_[missing, additional + old_count]

    def find_matches(codes: Rows) -> Mask:
        return pair_codes(codes[: len(missing)], codes[len(missing) :]) >= 0

    # Files that share one time only are disjoint: in a log, that time's rows need not be equal.
    if len(list_distinct_values(newer.seconds[is_common])) > 1:
        new_anchors = np.where(is_common, np.arange(len(newer)), -1)
        positions = combine_codes(
            *(
                np.r_[_fill_anchors(pairs, step), _fill_anchors(new_anchors, step)][candidates]
                for step in (1, -1)
            )
        )
        matched = pd.Series(find_matches(combine_codes(positions, cells[candidates])))
        # One equal row in a longer run of missing rows is a coincidence.
        redated[missing] = matched.groupby(positions[: len(missing)]).transform("all")
    times = list_distinct_values(known_times)
    if len(times) > MIN_TIME_COUNT:
        isolated = times[[0, -1]][np.diff(times)[[0, -1]] > _get_max_usual_gap(times[1:-1])]
        is_isolated = np.isin(previous.seconds[missing], isolated)
        if newer.seconds.min() > previous.seconds.max():
            is_isolated &= previous.seconds[missing] < times[-1]
        if old_count < len(known_times) or is_common.any():
            redated[missing] |= is_isolated & find_matches(cells[candidates])
    return redated


def _fill_anchors(anchors: Rows, step: int) -> Rows:
    """Return 1 plus the nearest non-negative anchor before (`step` 1) or after each row, or 0."""
    shifted = anchors[::step] + 1
    nearest = np.maximum.accumulate(np.where(shifted > 0, np.arange(len(shifted)), 0))
    return shifted[nearest][::step]


def drop_equal_rows(rows: SourceRows, excluded: SourceRows) -> SourceRows:
    """Return `rows` without one equal row for each row of `excluded`."""
    both = concatenate_rows(rows, excluded)
    codes = both.encode_rows(excluded.data_columns, both.seconds)
    return rows.drop_rows(pair_codes(codes[: len(rows)], codes[len(rows) :]) >= 0)
