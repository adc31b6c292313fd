"""Decides which rows of a newer file restate which earlier rows.

Each function takes the earlier rows and the newer ones as one table, in which the first
`old_count` rows are the earlier ones.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from castclaw_gui.data.cells.text_table import Times
from castclaw_gui.data.sources.distinct_values import list_distinct_values
from castclaw_gui.data.sources.log_overlap import estimate_frequencies
from castclaw_gui.data.sources.overlap_resolver import OverlapResolver
from castclaw_gui.data.sources.source_rows import SourceRows, count_occurrences
from castclaw_gui.data.table.column_roles import is_transaction_log
from castclaw_gui.data.table.series_filter import combine_codes, count_duplicates
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Mask, Rows
from castclaw_gui.domain.question import Question

MAX_REPEAT_SHARE = 0.02
"""The share of repeated keys up to which a table still has one row for each key."""
MIN_REEXPORT_SHARE = 0.8
"""The share of a log's earlier rows in a period that a file must list to replace that period."""


@dataclass(frozen=True)
class RowMatch:
    """The relation between earlier and newer rows."""

    replacements: Rows
    """For each earlier row, the index among the newer rows of its restatement, or -1."""
    removed: Mask
    """The earlier rows that the newer file withdraws."""
    question: Question | None = None
    """Set if the overlap is ambiguous. The other fields then have the most probable one."""


def match_rows(
    rows: SourceRows,
    old_count: int,
    shared_columns: list[str],
    zone: str | None,
    is_summed: bool,
    answers: Collection[str],
) -> RowMatch:
    """Match by key if the table has one row for each key, and otherwise as a transaction log.

    `shared_columns` are the data columns that both sides have. `is_summed` says that the user
    chose to add up rows with equal times. `answers` are the user's answers for the newer file.
    """
    measures = set(rows.measure_columns)
    descriptors = [name for name in shared_columns if name not in measures]
    keys = _find_key_columns(rows, old_count, descriptors, is_summed)
    if keys is None:
        return _match_log(rows, old_count, descriptors, shared_columns, answers)
    return _match_by_key(rows, old_count, keys, zone)


def pair_codes(old_codes: Rows, new_codes: Rows) -> Rows:
    """Pair equal codes one to one, in order. Return each old code's new index, or -1."""
    if not len(old_codes) or not len(new_codes):
        return np.full(len(old_codes), -1)
    occurrences = np.r_[count_occurrences(old_codes), count_occurrences(new_codes)]
    return _find_indices(combine_codes(np.r_[old_codes, new_codes], occurrences), len(old_codes))


def _find_indices(codes: Rows, old_count: int) -> Rows:
    return np.asarray(pd.Index(codes[old_count:]).get_indexer(codes[:old_count]), np.int64)


def has_regular_step(seconds: Rows, min_share: float = 0.5) -> bool:
    """Return whether `min_share` of the steps between distinct times equal the median step."""
    steps = np.diff(list_distinct_values(seconds))
    if not len(steps):
        return True
    median = np.median(steps)
    # Months differ in length by a tenth.
    return bool(np.mean(np.abs(steps - median) <= 0.11 * median) >= min_share)


def _find_key_columns(
    rows: SourceRows, old_count: int, descriptors: list[str], is_summed: bool
) -> list[str] | None:
    """Return the columns that identify a row together with its time, or None for a log."""
    seconds = rows.seconds
    time_count = len(list_distinct_values(seconds))
    has_clock = (
        len(list_distinct_values(rows.timing.timestamps.wall.astype(np.int64) % DAY_SECONDS)) > 2
    )
    numeric = dict.fromkeys(rows.schema.numeric_columns, np.zeros(0))
    if (has_clock and not has_regular_step(seconds)) or is_transaction_log(
        rows.table, numeric, time_count
    ):
        return None

    def count_repeats(names: list[str]) -> int:
        codes = rows.encode_rows(names, seconds)
        return count_duplicates(codes[:old_count]) + count_duplicates(codes[old_count:])

    keys = list(rows.schema.key_columns)
    repeat_count = count_repeats(keys)
    if repeat_count <= (0 if is_summed and not has_clock else max(MAX_REPEAT_SHARE * len(rows), 1)):
        return keys
    # Rows that are added up, such as those of several stores, may still have a key.
    while repeat_count:
        counts = {name: count_repeats([*keys, name]) for name in descriptors if name not in keys}
        best = min(counts, key=counts.__getitem__, default=None)
        if best is None or counts[best] == repeat_count:
            return None
        keys, repeat_count = [*keys, best], counts[best]
    return keys if len(rows) >= 0.5 * time_count * (rows.encode_rows(keys).max() + 1) else None


def _match_by_key(rows: SourceRows, old_count: int, keys: list[str], zone: str | None) -> RowMatch:
    slots = rows.encode_rows(keys, _get_periods(rows, old_count))
    occurrences = np.r_[count_occurrences(slots[:old_count]), count_occurrences(slots[old_count:])]
    ambiguous = np.zeros(len(rows), bool)
    if zone and rows.timing.timestamps.offsets is None:
        wall = rows.timing.timestamps.wall
        ambiguous = _find_ambiguous_times(wall, zone)
        new_wall, new_slots = wall[old_count:], slots[old_count:]
        first_hour = ambiguous[old_count:] & (new_wall < new_wall.min() + np.timedelta64(1, "h"))
        if ambiguous[old_count + new_wall.argmin()] and not first_hour.all():
            # The file starts within the repeated hour, so a time listed once is the second one.
            occurrences[old_count:] += first_hour & (np.bincount(new_slots)[new_slots] == 1)
    replacements = _find_indices(combine_codes(slots, occurrences), old_count)
    is_listed = np.isin(slots[:old_count], slots[old_count:])
    return RowMatch(replacements, is_listed & (replacements < 0) & ~ambiguous[:old_count])


def _find_ambiguous_times(wall: Times, zone: str) -> Mask:
    localized = pd.DatetimeIndex(wall).tz_localize(zone, "NaT", "shift_forward")
    return np.asarray(localized.isna())


def _get_periods(rows: SourceRows, old_count: int) -> Rows:
    """Return each row's time, as a month or a day where that is the step of the earlier rows."""
    wall = rows.timing.timestamps.wall
    distinct_times = list_distinct_values(wall[:old_count])
    for unit, min_step in (("M8[M]", 28 * DAY_SECONDS), ("M8[D]", DAY_SECONDS)):
        steps = np.diff(distinct_times).astype(np.int64)
        is_unique = len(list_distinct_values(distinct_times.astype(unit))) == len(distinct_times)
        is_four_weekly = unit == "M8[M]" and not (steps % (7 * DAY_SECONDS)).any()
        if len(steps) and np.median(steps) >= min_step and is_unique and not is_four_weekly:
            return np.asarray(wall.astype(unit), np.int64)
    return rows.seconds


def _match_log(
    rows: SourceRows,
    old_count: int,
    descriptors: list[str],
    shared_columns: list[str],
    answers: Collection[str],
) -> RowMatch:
    """Match rows of which several may share a time, and even every cell."""
    seconds = rows.seconds
    series = rows.encode_rows(rows.schema.key_columns)
    row_codes = rows.encode_rows(shared_columns, seconds)
    descriptor_codes = rows.encode_rows(descriptors, seconds)
    slots = rows.encode_rows(rows.schema.key_columns, seconds)
    old, new = slice(old_count), slice(old_count, None)

    # Equal rows pair first; the rest pair as corrections if only their measures differ.
    equal_pairs = pair_codes(row_codes[old], row_codes[new])
    pairs = equal_pairs.copy()
    old_rest = np.flatnonzero(pairs < 0)
    new_rest = np.setdiff1d(np.arange(len(rows) - old_count), pairs)
    first_time, last_time = _get_ranges(seconds[new], series[new], series[old])
    # At the file's first time, it restates the last of the earlier rows.
    is_at_start = seconds[old_rest] == first_time[old_rest]
    old_rest = np.r_[old_rest[is_at_start][::-1], old_rest[~is_at_start]]
    corrections = pair_codes(descriptor_codes[old_rest], descriptor_codes[new][new_rest])
    pairs[old_rest[corrections >= 0]] = new_rest[corrections[corrections >= 0]]

    old_first, old_last = seconds[old].min(), seconds[old].max()
    old_last_time = _get_ranges(seconds[old], series[old], series[old])[1]
    overlaps = (first_time < old_last_time) & (last_time > old_first) & (first_time < old_last)
    in_range = overlaps & (seconds[old] >= first_time) & (seconds[old] <= last_time)
    covered = in_range & ((seconds[old] > first_time) | (first_time == last_time))
    is_reexport = covered.any() and np.mean(pairs[covered] >= 0) >= MIN_REEXPORT_SHARE
    restated = in_range & is_reexport
    removed = restated & (pairs < 0) & (seconds[old] > first_time) & (seconds[old] < last_time)
    if not count_duplicates(descriptor_codes[old]) and not count_duplicates(descriptor_codes[new]):
        return RowMatch(pairs, removed)

    # Elsewhere a pair may be a coincidence, as when a file continues the last day.
    resolver = OverlapResolver(
        old_count=old_count,
        value_codes=(value_codes := rows.encode_rows(shared_columns)),
        series=series,
        frequencies=estimate_frequencies(value_codes[old]),
        disjoint_weight=count_duplicates(slots[old]) / old_count,
        equal_pairs=equal_pairs,
        pairs=pairs,
        removed=removed,
    )
    is_uncertain = (pairs >= 0) & ~restated
    if is_reexport:
        # A series with few rows may have only one time in the period that the file repeats.
        is_uncertain &= (equal_pairs < 0) | (first_time != old_last_time)
    question = None
    is_continuation = seconds[new].min() == old_last
    if is_continuation or seconds[new].max() == old_first:
        is_boundary = seconds == (old_last if is_continuation else old_first)
        members = np.flatnonzero(is_boundary)
        if is_uncertain[is_boundary[old]].any():
            is_resolved, choices = resolver.resolve_boundary(members, is_continuation, answers)
            is_uncertain &= ~(is_boundary[old] & is_resolved)
            if choices:
                time = str(rows.timing.timestamps.wall[members[0]]).removesuffix("T00:00:00")
                question = Question(
                    text=f"The new file and the earlier data both have rows for {time}, and some"
                    " are alike. Which of the file's rows for that time were already counted?",
                    choices=choices,
                )
    candidates = np.flatnonzero(np.isin(slots, slots[old][is_uncertain]))
    for positions in pd.Series(candidates).groupby(slots[candidates]).indices.values():
        resolver.resolve_slot(candidates[positions])
    return RowMatch(resolver.pairs, resolver.removed, question)


def _get_ranges(seconds: Rows, series: Rows, requested_series: Rows) -> tuple[Floats, Floats]:
    """Return the first and last time of each requested series, NaN if it has no row."""
    ranges = pd.Series(seconds).groupby(series).agg(["min", "max"]).reindex(requested_series)
    return ranges["min"].to_numpy(np.float64), ranges["max"].to_numpy(np.float64)
