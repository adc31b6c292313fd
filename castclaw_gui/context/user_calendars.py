"""The user's own calendars, imported from iCalendar files or tables."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
from sqlite_utils import Database

from castclaw_gui.context import library
from castclaw_gui.context.icalendar_reader import Occurrence, read_occurrences
from castclaw_gui.data.cells.text_table import TextTable, mask_nonempty
from castclaw_gui.data.file_reader import load_file
from castclaw_gui.data.formats.containers import list_sheets
from castclaw_gui.data.time.time_columns import parse_row_times
from castclaw_gui.domain.column_names import find_column, format_name_list
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.system.errors import InvalidInputError

MAX_EVENT_DAY_COUNT = 100_000
Calendar = dict[str, tuple[date, ...]]
"""The days of each event, by its name."""


def is_calendar_file(path: Path) -> bool:
    """Return whether the suffix of `path` is that of an iCalendar file or a table."""
    return path.suffix.lower() in (".ics", ".csv", ".tsv", ".xlsx", ".xls")


def add_calendar(path: Path) -> int:
    """Add the calendar at `path`, replacing one of the same name, and return its day count."""
    content = load_file(path)
    is_icalendar = b"BEGIN:VCALENDAR" in content[:100]
    occurrences = (read_occurrences if is_icalendar else _read_table_occurrences)(
        content, path.name
    )
    days, day_rows, zoned_rows = set[tuple[str, date]](), set[tuple[str, str, str]](), []
    for occurrence in occurrences:
        first, last = occurrence.get_day_range()
        if len(days) + (last - first).days > MAX_EVENT_DAY_COUNT:
            raise InvalidInputError(
                f"{path.name} has over {MAX_EVENT_DAY_COUNT:,} days of events, the most for a"
                " calendar."
            )
        name, covered = occurrence.name or path.stem, _list_days(first, last)
        days.update((name, day) for day in covered)
        if occurrence.start.tzinfo:
            # Its days depend on the time zone of the data, so they are derived when it is read.
            times = occurrence.start.isoformat(), occurrence.end.isoformat()
            zoned_rows.append((path.stem, name, *times, occurrence.is_utc))
        else:
            day_rows.update((path.stem, name, str(day)) for day in covered)
    # A file whose events are all cancelled still replaces the calendar that listed them.
    if not (days or is_icalendar):
        raise InvalidInputError(f"{path.name} holds no event with a date.")
    with library.open_library(write=True) as db:
        _delete_calendar(db, path.stem)
        db.conn.executemany("INSERT INTO events VALUES (?, ?, ?)", sorted(day_rows))
        db.conn.executemany("INSERT INTO zoned_events VALUES (?, ?, ?, ?, ?)", zoned_rows)
    return len(days)


def _list_days(first: date, last: date) -> list[date]:
    return [first + timedelta(offset) for offset in range((last - first).days + 1)]


def _read_table_occurrences(content: bytes, name: str) -> Iterator[Occurrence]:
    """Yield an occurrence per row. The columns are a date, an optional end date and name."""
    cells = next(iter(list_sheets(content, name, None).values()))()
    columns = cells.columns.values() if isinstance(cells, TextTable) else cells.columns
    date_columns, text_columns = [], []
    for column in (part.fill_null("") for part in list(columns)[:10]):
        # A heading or a title has no date, and drops out below.
        table = TextTable({"date": column}, np.arange(len(column)))
        try:
            days = parse_row_times(table, name, ReadOptions(), []).timestamps.wall.astype("M8[D]")
            date_columns.append(np.where(mask_nonempty(column), days, np.datetime64("NaT", "D")))
        except InvalidInputError:
            text_columns.append(column.to_pylist())
    if not date_columns:
        raise InvalidInputError(f"{name} has no column of dates.")
    first_days, last_days = (
        select(date_columns[0], date_columns[-1]).tolist() for select in (np.fmin, np.fmax)
    )
    names = (
        [" ".join(cell.split()) for cell in text_columns[0]]
        if text_columns
        else [""] * len(last_days)
    )
    for event, first, last in zip(names, first_days, last_days, strict=True):
        if first:
            yield Occurrence(
                event, datetime.combine(first, time.min), datetime.combine(last, time.max)
            )


def _delete_calendar(db: Database, name: str) -> bool:
    row_counts = [
        db.execute(f"DELETE FROM {table} WHERE calendar = ?", [name]).rowcount
        for table in ("events", "zoned_events")
    ]
    return any(row_counts)


def remove_calendar(name: str) -> bool:
    """Remove the calendar `name`, and return whether it existed."""
    with library.open_library(write=True) as db:
        return _delete_calendar(db, name)


def load_user_calendars(zone: str | None = None) -> dict[str, Calendar]:
    """Return the library's calendars by name, with the days of timed events taken in `zone`."""
    rows = set[tuple[str, date, str]]()
    with library.open_library() as db:
        for calendar, name, day in db.execute("SELECT * FROM events"):
            rows.add((calendar, date.fromisoformat(day), name))
        for calendar, name, start, end, is_utc in db.execute("SELECT * FROM zoned_events"):
            occurrence = Occurrence(
                name, datetime.fromisoformat(start), datetime.fromisoformat(end), bool(is_utc)
            )
            rows.update((calendar, d, name) for d in _list_days(*occurrence.get_day_range(zone)))
    days_by_calendar: dict[str, dict[str, list[date]]] = defaultdict(lambda: defaultdict(list))
    for calendar, day, name in sorted(rows):
        days_by_calendar[calendar][name].append(day)
    return {
        calendar: {n: tuple(d) for n, d in events.items()}
        for calendar, events in days_by_calendar.items()
    }


def get_calendar(name: str, zone: str | None = None) -> tuple[str, Calendar]:
    """Return the stored name and the calendar that `name` matches, or raise `InvalidInputError`."""
    calendars_by_name = load_user_calendars(zone)
    if not (matched_name := find_column(name, calendars_by_name)):
        raise InvalidInputError(
            f"The library has no calendar “{name}”; it has"
            f" {format_name_list(calendars_by_name) or 'none'}."
        )
    return matched_name, calendars_by_name[matched_name]


def get_last_year(calendar: Calendar) -> int:
    """Return the year of the latest event in `calendar`."""
    return max(days[-1].year for days in calendar.values())
