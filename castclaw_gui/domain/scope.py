"""The periods to which a constraint, hypothesis or override applies."""

import calendar
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal

from pydantic import Field, NaiveDatetime

from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.system.value import Value


class Condition(Value):
    """A covariate beyond a threshold or, with none, in the outer third of its recent values."""

    column: str
    side: Literal["high", "low"]
    threshold: float | None = None

    def describe(self) -> str:
        """Return the condition as a phrase that begins with "when"."""
        if self.threshold is None:
            return f"when {self.column} is {self.side}"
        word = "above" if self.side == "high" else "below"
        return f"when {self.column} is {word} {self.threshold:,.10g}"


KeyFilter = tuple[tuple[str, tuple[str, ...]], ...]
"""Key columns of a dataset of many series, each with the values that are selected."""


class Scope(Value):
    """Selects the periods and series that match every field that is set. Times are local."""

    hours: tuple[Annotated[int, Field(ge=0, le=23)], ...] = ()
    weekdays: tuple[Annotated[int, Field(ge=0, le=6)], ...] = ()
    """Monday is 0."""
    months: tuple[Annotated[int, Field(ge=1, le=12)], ...] = ()
    block: Block | None = Field(default=None, exclude_if=lambda block: block is None)
    """A message gives only its name; the session fills in the project's definition."""
    holidays: bool = False
    event: str = ""
    days: tuple[date, ...] = ()
    """The days of that event or, without one, days that a message listed."""
    condition: Condition | None = None
    start: NaiveDatetime | None = None
    end: NaiveDatetime | None = None
    """The exclusive upper bound."""
    series: str | None = None
    """Among many series, the name of one or of a group."""
    keys: KeyFilter = ()
    """Among many series, the key values that a message named. No values means all of them."""

    def describe(self) -> str:
        """Return the scope as an adverbial phrase, or "" if it covers all periods."""
        days = f"the days of “{self.event}”" if self.event else ", ".join(map(str, self.days))
        parts = [
            self.series and f"for {self.series}",
            self.keys and "for " + " / ".join(" and ".join(v) or f"each {k}" for k, v in self.keys),
            self.hours and "at " + _format_hour_ranges(self.hours),
            self.weekdays and "on " + ", ".join(f"{calendar.day_name[d]}s" for d in self.weekdays),
            self.months and "in " + ", ".join(calendar.month_name[m] for m in self.months),
            self.block and f"in the block “{self.block.name}”",
            self.holidays and "on holidays",
            self.days and f"on {days}",
            self.condition and self.condition.describe(),
            _format_time_range(self.start, self.end) or None,
        ]
        return " ".join(part for part in parts if isinstance(part, str))


def _format_time_range(start: datetime | None, end: datetime | None) -> str:
    """Return the range as whole months or whole days if it is such. `end` is exclusive."""
    bounds = [bound for bound in (start, end) if bound]
    has_time = any(bound.time() != time() for bound in bounds)
    is_monthly = all(bound.day == 1 for bound in bounds)
    pattern = "%Y-%m-%d %H:%M" if has_time else "%b %Y" if is_monthly else "%Y-%m-%d"
    if has_time or not (start and end and start < end):
        phrases = ("from", start), ("until" if has_time else "before", end)
        return " ".join(f"{word} {bound:{pattern}}" for word, bound in phrases if bound)
    first, last = f"{start:{pattern}}", f"{end - timedelta(days=1):{pattern}}"
    return f"{'in' if is_monthly else 'on'} {first}" if first == last else f"from {first} to {last}"


def _format_hour_ranges(hours: Sequence[int]) -> str:
    start_hours = [hour for hour in sorted(hours) if (hour - 1) % 24 not in hours] or [0]
    ranges = []
    for start_hour in start_hours:
        length = next((n for n in range(1, 24) if (start_hour + n) % 24 not in hours), 24)
        ranges.append(f"{start_hour:02}:00–{(start_hour + length - 1) % 24:02}:59")
    return ", ".join(ranges)
