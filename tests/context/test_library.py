from datetime import date, datetime

import numpy as np
import pytest

from castclaw_gui.context import library_import, notes, special_days, user_calendars
from castclaw_gui.domain.grid import Grid
from castclaw_gui.report.exports import render_report
from castclaw_gui.system.errors import InvalidInputError
from tests.analyst import Analyst
from tests.synthetic import generate_series

DAYS, MONTHS = (Grid(start=datetime(2024, 1, 1), unit=unit) for unit in ("day", "month"))


def list_marked_dates(values):
    return DAYS.format_labels(np.flatnonzero(values))


def test_bridge_days_and_make_up_working_days():
    assert list_marked_dates(
        special_days.build_calendar_columns(DAYS, 366, "DE", ())[0]["bridge days"]
    ) == [
        "2024-05-10",
        "2024-10-04",
        "2024-12-27",
    ]
    assert list_marked_dates(
        special_days.build_calendar_columns(DAYS, 60, "CN", ())[0]["make-up working days"]
    ) == [
        "2024-02-04",
        "2024-02-18",
    ]
    assert (
        "known only to" in special_days.build_calendar_columns(DAYS, 20 * 366 // 2, "CN", ())[1][0]
    )


def test_months_count_their_working_days_and_moving_holidays(tmp_path):
    columns, _ = special_days.build_calendar_columns(MONTHS, 16, "DE", ())
    assert columns["working days"][:5].tolist() == [22, 21, 20, 21, 20]
    assert columns["moving holidays"][[2, 3, 14, 15]].tolist() == [1, 1, 0, 2]
    state = Analyst(tmp_path).start_run(
        generate_series(frequency="MS", rows=40, horizon=3), horizon=3, country="DE"
    )
    assert "working days (calendar)" in state.task.calendar_columns


def test_a_calendar_is_imported_and_warns_past_its_last_year(tmp_path):
    (tmp_path / "works.ics").write_text(
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\nSUMMARY:Shutdown\nDTSTART;VALUE=DATE:20230729\n"
        "DTEND;VALUE=DATE:20230731\nRRULE:FREQ=YEARLY;COUNT=2\nEND:VEVENT\nEND:VCALENDAR\n"
    )
    (tmp_path / "fairs.csv").write_text(
        "Name,To,From\nSpring fair,2024-03-02,2024-03-01\nGala,2024-05-20,\n"
    )
    for name in ("works.ics", "fairs.csv"):
        library_import.import_file(tmp_path / name)
    assert user_calendars.get_calendar("FAIRS")[1] == {
        "Spring fair": (date(2024, 3, 1), date(2024, 3, 2)),
        "Gala": (date(2024, 5, 20),),
    }
    columns, warnings = special_days.build_calendar_columns(DAYS, 400, None, ("works",))
    assert (
        list_marked_dates(columns["Shutdown"]) == ["2024-07-29", "2024-07-30"]
        and "only to 2024" in warnings[0]
    )


def test_each_recurring_kind_of_a_large_calendar_has_its_own_column(tmp_path):
    rows = [f"Talk {day},2024-04-0{day}" for day in range(1, 6)]
    rows += [
        f"{name},2024-0{month}-{day}"
        for name, day in (("Fair", 10), ("Strike", 20))
        for month in (2, 6)
    ]
    (tmp_path / "town.csv").write_text("\n".join(["Name,Date", *rows]))
    library_import.import_file(tmp_path / "town.csv")
    columns, _ = special_days.build_calendar_columns(DAYS, 366, None, ("town",))
    assert {name: values.sum() for name, values in columns.items()} == {
        "Fair": 2,
        "Strike": 2,
        "town": 5,
    }


def test_notes_are_found_by_stem_in_any_format_and_in_chinese(tmp_path):
    (tmp_path / "a.txt").write_bytes(
        "春节期间工厂停工，负荷明显下降，节后一周逐步恢复到正常水平。".encode("utf-16")
    )
    (tmp_path / "b.pdf").write_bytes(
        render_report("pdf", Analyst(tmp_path).start_run(generate_series(), budget=0))
    )
    for name in ("a.txt", "b.pdf", "a.txt"):
        library_import.import_file(tmp_path / name)
    assert [passage.source for passage in notes.search_notes("负荷", 5)] == ["a.txt"]
    assert notes.search_notes('"decisions" OR (', 1)[0].source.startswith("b.pdf, page")
    assert "primer on retail" in notes.search_notes("promotions", 1)[0].source
    library_import.remove_entry("a.txt")
    assert not notes.search_notes("负荷", 5)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", b""),
        ("a.pdf", b"%PDF-1.4 cut"),
        ("a.csv", b"x,y\na,b\n"),
        ("a.json", b"{"),
        ("a.ics", b"BEGIN:VCALENDAR\nx"),
    ],
)
def test_invalid_file_is_named_in_the_error_and_not_imported(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInputError, match=name):
        library_import.import_file(tmp_path / name)
    assert not library_import.list_entries()
