"""Parses the text form of option values. Each parser raises `ValueError` for invalid text."""

import math
import re
from datetime import datetime, time, timedelta

WEEKDAY_NAMES = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def parse_number(text: str) -> float:
    """Return the finite number in `text`."""
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text!r} is not a finite number")
    return value


def parse_split(text: str) -> tuple[float, float, float]:
    """Return the training, validation and test shares in `text`, such as "7:1:2"."""
    training, validation, test = map(parse_number, text.split(":"))
    return training, validation, test


def parse_clock_time(text: str) -> time:
    """Return the time of day in `text`, which has the form HH:MM."""
    hour, minute = map(int, text.split(":"))
    return time(hour, minute)


def parse_numbers(text: str) -> tuple[float, ...]:
    """Return the comma-separated numbers in `text`."""
    return tuple(map(parse_number, text.split(",")))


def parse_names(text: str) -> tuple[str, ...]:
    """Return the comma-separated names in `text`, in lower case."""
    return tuple(name.strip().lower() for name in text.split(","))


def parse_change(text: str) -> dict[str, object]:
    """Return the fields of a `WhatIf`: "COL+5" adds, "COL-10%" scales and "COL=20" sets.

    " from DATE" and " to DATE" may follow. Both days are included.
    """
    period = r"(?: +from +(\d{4}-\d\d-\d\d))?(?: +to +(\d{4}-\d\d-\d\d))?"
    if not (match := re.fullmatch(r"(.+?)\s*(=\s*[-+]?|[-+])([\d.]+)(%?)" + period, text)):
        raise ValueError("expected COL+5, COL-10% or COL=20, then optionally from DATE to DATE")
    start, last = (day and datetime.fromisoformat(day) for day in match.group(5, 6))
    scope = {"start": start, "end": last and min(last, datetime(9999, 1, 1)) + timedelta(1)}
    field = "value" if "=" in match[2] else "percent" if match[4] else "amount"
    size = parse_number(match[2].lstrip("= ") + match[3])
    return {"column": match[1], field: size, "scope": scope}


def parse_hours(text: str) -> tuple[int, ...]:
    """Return the hours that `text` covers: "8-20" is 8 to 19, "22-6" wraps, and "8" is one hour."""
    match = re.fullmatch(r"(\d\d?)(?:-(\d\d?))?", text.strip())
    if not match or int(match[1]) > 23 or int(match[2] or 0) > 24:
        raise ValueError("expected a range of hours from 0 to 24, such as 8-20")
    start = int(match[1])
    end = int(match[2] or start + 1)
    if start == end:
        raise ValueError("the range of hours is empty, since its end is excluded")
    return tuple(hour % 24 for hour in range(start, end + 24 * (end < start)))


def parse_weekdays(text: str) -> tuple[int, ...]:
    """Return the weekdays in `text`, such as "mon-fri" or "sat,sun". Monday is 0."""
    weekdays: set[int] = set()
    for part in text.lower().split(","):
        names = [name.strip() for name in part.split("-", 1)]
        if not set(names) <= set(WEEKDAY_NAMES):
            raise ValueError("expected weekdays such as mon-fri or sat,sun")
        first, last = WEEKDAY_NAMES.index(names[0]), WEEKDAY_NAMES.index(names[-1])
        weekdays.update((first + offset) % 7 for offset in range((last - first) % 7 + 1))
    return tuple(sorted(weekdays))
