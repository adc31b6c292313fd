"""Reads the occurrences of the events in an iCalendar file."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import pandas as pd

from castclaw_gui.system.errors import InvalidInputError

MAX_OCCURRENCE_COUNT = 100_000
MAX_FUTURE_YEAR_COUNT = 5
"""An event that recurs indefinitely is expanded for this many years from now."""


@dataclass(frozen=True)
class Occurrence:
    """One occurrence of an event. `end` is exclusive; naive times are the data's wall time."""

    name: str
    start: datetime
    end: datetime
    is_utc: bool = False
    """The file gave UTC, which does not say where the event takes place."""

    def get_day_range(self, zone: str | None = None) -> tuple[date, date]:
        """Return the first and the last day in `zone`.

        With no `zone`, use the event's own zone or, for a UTC time, this machine's.
        """
        times = [self.start, max(self.start, self.end - timedelta(seconds=1))]
        if self.start.tzinfo and zone:
            times = [pd.Timestamp(value).tz_convert(zone) for value in times]
        elif self.is_utc:
            times = [value.astimezone() for value in times]
        return times[0].date(), times[1].date()


def read_occurrences(content: bytes, file_name: str) -> Iterator[Occurrence]:
    """Yield the occurrences that are not cancelled.

    Raises `InvalidInputError` if `content` is invalid or has no events.
    """
    import icalendar
    import recurring_ical_events

    try:
        calendar = icalendar.Calendar.from_ical(content)
        if not (events := calendar.walk("VEVENT")):
            raise InvalidInputError(f"{file_name} holds no event with a date.")
        if str(calendar.get("METHOD", "")).upper() == "CANCEL":
            return
        for event in events:
            # A cancelled occurrence need not repeat its start.
            if "DTSTART" not in event and "RECURRENCE-ID" in event:
                event["DTSTART"] = event["RECURRENCE-ID"]
        # A cancelled series includes the occurrences that were moved.
        cancelled_ids = _find_cancelled_ids(events)
        for index, event in enumerate(recurring_ical_events.of(calendar).all()):
            start, end = (_to_datetime(event[key].dt) for key in ("DTSTART", "DTEND"))
            if start.year > date.today().year + MAX_FUTURE_YEAR_COUNT:
                return
            if index > MAX_OCCURRENCE_COUNT:
                raise InvalidInputError(
                    f"{file_name} has over {MAX_OCCURRENCE_COUNT:,} events, the most for a"
                    " calendar."
                )
            if not _is_cancelled(event) and event.get("UID") not in cancelled_ids:
                is_utc = start.tzname() == UTC.tzname(None)
                yield Occurrence(str(event.get("SUMMARY", "")), start, end, is_utc)
    except (ValueError, LookupError) as error:
        raise InvalidInputError(
            f"{file_name} is not an iCalendar file that can be read: {error}."
        ) from error


def _find_cancelled_ids(events: list[Any]) -> set[str]:
    """Return each UID whose series is cancelled in its latest revision."""
    series = (event for event in events if "UID" in event and "RECURRENCE-ID" not in event)
    latest = {e["UID"]: e for e in sorted(series, key=lambda e: int(e.get("SEQUENCE", 0)))}
    return {uid for uid, event in latest.items() if _is_cancelled(event)}


def _is_cancelled(event: Any) -> bool:
    return str(event.get("STATUS", "")).upper() == "CANCELLED"


def _to_datetime(value: date) -> datetime:
    return value if isinstance(value, datetime) else datetime.combine(value, time.min)
