"""Parses an update file's times, using the source's earlier rows where the file is ambiguous."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from castclaw_gui.data.cells.headings import classify_heading
from castclaw_gui.data.cells.text_table import TextTable, Times, sample_cells
from castclaw_gui.data.sources.source_rows import SourceRows
from castclaw_gui.data.time.date_order import ORDER_NAMES
from castclaw_gui.data.time.date_parser import ORDERS
from castclaw_gui.data.time.time_columns import RowTimes, parse_row_times
from castclaw_gui.data.time.time_zones import find_modal_step, to_local_time, to_utc
from castclaw_gui.data.time.timestamps import Timestamps, add_seconds
from castclaw_gui.domain.column_names import find_column
from castclaw_gui.domain.grid import DAY_SECONDS, ONE_SECOND
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.domain.read_options import ReadOptions, WeekNumbering
from castclaw_gui.system.errors import InvalidInputError

CONTEXT_ROW_COUNT = 600
"""The number of earlier rows that are parsed with a file whose time spans several columns."""
MIN_DISTANCE_RATIO = 3
"""The factor by which a date order must fit the earlier rows better than the next one."""


def parse_times(
    table: TextTable,
    name: str,
    options: ReadOptions,
    earlier: SourceRows | None,
    notes: list[str],
    *,
    can_ask: bool,
) -> tuple[RowTimes, dict[str, str]]:
    """Return the table's times, and the source's date order for each date separator.

    With `can_ask` false, the best-fitting order is used where `AmbiguousInputError` would be
    raised.
    """
    date_orders = dict(earlier.schema.date_orders) if earlier else {}
    if earlier:
        options = _inherit_time_columns(options, table, earlier)

    def parse_with_order(order: str | None, order_notes: list[str]) -> RowTimes:
        ordered_options = options.model_copy(update={"date_order": order})
        in_context = earlier and _parse_in_context(table, name, ordered_options, earlier)
        return in_context or parse_row_times(table, name, ordered_options, order_notes)

    if earlier is None or options.date_order:
        chosen = parse_with_order(options.date_order, notes)
    else:
        # Without an order, an ambiguous short file would be guessed at or asked about.
        try:
            chosen = parse_with_order(None, [])
        except AmbiguousInputError:
            chosen = parse_with_order(ORDERS[0], [])
    cells = (
        "".join(sample_cells(table.columns[chosen.source_columns[0]], 1))
        if chosen.source_columns[0] in table.columns
        else ""
    )
    if not (match := re.match(r"\D*\d\d?\s?([-/.\s])\s?\d\d?\D", cells)):
        return chosen, date_orders
    candidates = _parse_each_order(parse_with_order)
    separator = match[1]
    if earlier is None or options.date_order:
        order = next(
            (o for o, candidate in candidates.items() if _is_same(candidate, chosen)), None
        )
    else:
        order = _choose_order(candidates, earlier, date_orders.get(separator), name, can_ask)
        chosen = parse_with_order(order, notes)
    return chosen, date_orders | ({separator: order} if order else {})


def _inherit_time_columns(
    options: ReadOptions, table: TextTable, earlier: SourceRows
) -> ReadOptions:
    """Name the time and issue columns and the week numbering, which a few rows do not show."""
    sources, excluded_columns = earlier.timing.source_columns, earlier.timing.excluded_columns
    time = options.time or find_column(sources[0], table.columns)
    issued = options.issued
    if earlier.timing.issue_times and not issued:
        candidates = sorted(
            excluded_columns - set(sources),
            key=lambda name: ("issue" not in classify_heading(name), name),
        )
        issued = next((name for name in candidates if name in table.columns), None)
    weeks = options.weeks or _get_week_numbering(earlier.timing.timestamps.wall)
    return options.model_copy(update={"time": time, "issued": issued, "weeks": weeks})


def _get_week_numbering(wall: Times) -> WeekNumbering | None:
    """Return the numbering of weeks that starts them at `wall`, unless ISO weeks do."""
    days = wall.astype("M8[D]")
    weekdays = (days.astype(np.int64) + 3) % 7
    if weekdays.any() and not ((days - days.astype("M8[Y]")).astype(np.int64) % 7).any():
        return "january"
    return "sunday" if (weekdays == 6).all() else None


def _parse_in_context(
    table: TextTable, name: str, options: ReadOptions, earlier: SourceRows
) -> RowTimes | None:
    """Parse after the latest earlier rows, which show how hour or period columns count.

    Return None if the time is in one column, or if those rows' own times are not reproduced.
    """
    sources = earlier.timing.source_columns
    if len(sources) < 2 or not table.columns.keys() >= set(sources):
        return None
    context = earlier.take_rows(np.arange(len(earlier))[-CONTEXT_ROW_COUNT:])
    columns = {
        title: pa.concat_arrays([context.get_column(title), column])
        for title, column in table.columns.items()
    }
    combined = replace(
        table, columns=columns, line_numbers=np.r_[context.table.line_numbers, table.line_numbers]
    )
    try:
        parsed = parse_row_times(combined, name, options, [])
    except InvalidInputError, AmbiguousInputError:
        return None
    is_new = np.arange(len(combined)) >= len(context)
    stamps = parsed.timestamps.filter_rows(is_new)
    if (parsed.timestamps.wall[~is_new] != context.timing.timestamps.wall).any() or np.isnat(
        stamps.wall
    ).all():
        return None
    return replace(
        parsed,
        timestamps=stamps,
        issue_times=parsed.issue_times and parsed.issue_times.filter_rows(is_new),
    )


def _parse_each_order(parse: Callable[[str, list[str]], RowTimes]) -> dict[str, RowTimes]:
    """Return the timing under each date order that leaves the fewest rows without a time."""
    candidates = {}
    for order in ORDERS:
        with suppress(InvalidInputError):
            candidates[order] = parse(order, [])
    invalid_counts = {order: np.isnat(c.timestamps.wall).sum() for order, c in candidates.items()}
    min_invalid_count = min(invalid_counts.values(), default=0)
    return {
        order: c for order, c in candidates.items() if invalid_counts[order] == min_invalid_count
    }


def _is_same(first: RowTimes, second: RowTimes) -> bool:
    return np.array_equal(first.timestamps.wall, second.timestamps.wall, equal_nan=True)


def _choose_order(
    candidates: dict[str, RowTimes],
    earlier: SourceRows,
    known_order: str | None,
    name: str,
    can_ask: bool,
) -> str | None:
    """Choose the known order unless another one clearly continues the earlier rows."""
    walls = earlier.timing.timestamps.wall
    has_value = earlier.has_values(earlier.measure_columns)
    end = walls[has_value].max() if has_value.any() else walls.max()
    step = max(find_modal_step(walls), DAY_SECONDS)
    times = {
        o: np.unique(c.timestamps.wall[~np.isnat(c.timestamps.wall)]) for o, c in candidates.items()
    }
    spans = {o: (t[-1] - t[0]) / ONE_SECOND for o, t in times.items()}
    distances = {o: step + spans[o] + abs(t[-1] - end) / ONE_SECOND for o, t in times.items()}
    ranked = sorted(candidates, key=distances.__getitem__)
    if not ranked:
        return None
    best = ranked[0]
    alternatives = [order for order in ranked if not _is_same(candidates[order], candidates[best])]
    is_clear = (
        not alternatives or distances[alternatives[0]] >= MIN_DISTANCE_RATIO * distances[best]
    )
    if known_order in candidates:
        # A correction of the past is far from the end too, so distance alone cannot overrule.
        is_scattered = spans[known_order] > MIN_DISTANCE_RATIO * spans[best]
        is_far_ahead = times[known_order][0] > end
        overruled = is_clear and times[best][-1] > end and (is_scattered or is_far_ahead)
        return best if overruled else known_order
    if is_clear or not can_ask:
        return best
    choices = tuple(
        Choice(
            label=f"{ORDER_NAMES[order].capitalize()}: {times[order][-1].astype('M8[D]')} is last",
            value=order,
        )
        for order in (best, *alternatives)
    )
    text = f"The dates in {name} are ambiguous. Which reading is right?"
    raise AmbiguousInputError(Question(text=text, option="date_order", choices=choices))


def convert_stamps(stamps: Timestamps, earlier: Timestamps | None, zone: str | None) -> Timestamps:
    """Express `stamps` as `earlier` is: with UTC offsets, or as wall time in `zone`."""
    wall, offsets = stamps.wall, stamps.offsets
    if offsets is not None:
        offsets = pd.Series(offsets).ffill().bfill().fillna(0).to_numpy()
    if earlier is None:
        return replace(stamps, offsets=offsets, levels=None)
    if offsets is None and earlier.offsets is not None:
        offsets = np.full(len(wall), earlier.offsets[-1])
        if zone:
            offsets = (wall - to_utc(wall, zone)) / ONE_SECOND
    elif offsets is not None and zone and (earlier.offsets is None or not offsets.any()):
        utc = add_seconds(wall, -offsets)
        wall = to_local_time(utc, zone)
        offsets = (wall - utc) / ONE_SECOND
    offsets = None if earlier.offsets is None else offsets
    return replace(stamps, wall=wall, offsets=offsets, levels=None)
