import sqlite3
from contextlib import closing
from datetime import date, datetime

import numpy as np
import pytest

from castclaw_gui.context import library, special_days, user_calendars
from castclaw_gui.domain.grid import Grid
from castclaw_gui.system import paths

WEEKLY = "UID:a DTSTART;VALUE=DATE:20260302 RRULE:FREQ=WEEKLY;COUNT=3"
SECOND = "UID:a RECURRENCE-ID;VALUE=DATE:20260309"


@pytest.fixture
def import_events(tmp_path):
    def import_events(*events):
        body = " ".join(f"BEGIN:VEVENT SUMMARY:sale {event} END:VEVENT" for event in events)
        path = tmp_path / "shop.ics"
        path.write_text("\n".join(f"BEGIN:VCALENDAR VERSION:2.0 {body} END:VCALENDAR".split()))
        return user_calendars.add_calendar(path)

    return import_events


def list_days(zone=None):
    return [
        day.day for day in user_calendars.load_user_calendars(zone).get("shop", {}).get("sale", ())
    ]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([f"{WEEKLY} STATUS:TENTATIVE"], [2, 9, 16]),
        ([f"{WEEKLY} STATUS:CANCELLED"], []),
        ([WEEKLY, f"{SECOND} DTSTART;VALUE=DATE:20260309 STATUS:cancelled"], [2, 16]),
        ([WEEKLY, f"{SECOND} STATUS:CANCELLED"], [2, 16]),
        ([f"{WEEKLY} STATUS:CANCELLED", f"{SECOND} DTSTART;VALUE=DATE:20260310"], []),
        ([f"{WEEKLY} SEQUENCE:2", f"{WEEKLY} SEQUENCE:1 STATUS:CANCELLED"], [2, 9, 16]),
    ],
)
def test_cancelled_occurrences_are_omitted_and_replace_earlier_imports(
    import_events, events, expected
):
    import_events(WEEKLY)
    assert import_events(*events) == len(expected)
    assert list_days() == expected


def test_a_utc_event_falls_on_the_days_of_the_data(import_events):
    import_events("UID:a DTSTART:20260303T150000Z DTEND:20260304T150000Z")
    assert (list_days("Asia/Tokyo"), list_days("UTC")) == ([4], [3, 4])
    grid = Grid(start=datetime(2026, 3, 2, 15), unit="second", step=3600, zone="Asia/Tokyo")
    columns, _ = special_days.build_calendar_columns(grid, 72, None, ["shop"])
    assert np.flatnonzero(columns["sale"]).tolist() == list(range(24, 48))
    assert user_calendars.remove_calendar("shop") and not user_calendars.load_user_calendars()


def test_without_a_data_zone_an_event_keeps_its_own(import_events):
    import_events(
        "UID:a DTSTART;TZID=Pacific/Auckland:20260304T000000 DURATION:PT24H",
        "UID:b DTSTART:20260310T233000 DURATION:PT10M",
    )
    assert (list_days(), list_days("Europe/Paris")) == ([4, 10], [3, 4, 10])


def test_a_library_of_format_1_keeps_its_events():
    paths.get_home_directory().mkdir(parents=True, exist_ok=True)
    with closing(
        sqlite3.connect(paths.get_home_directory() / library.LIBRARY_FILE_NAME)
    ) as connection:
        connection.executescript(
            "CREATE TABLE events (calendar TEXT, name TEXT, day TEXT); PRAGMA user_version = 1;"
            "INSERT INTO events VALUES ('shop', 'sale', '2026-03-02');"
        )
    assert user_calendars.load_user_calendars() == {"shop": {"sale": (date(2026, 3, 2),)}}
