import time
from dataclasses import astuple
from datetime import datetime
from itertools import pairwise
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from castclaw_gui.charts.axes import CategoryAxis, TimeAxis
from castclaw_gui.charts.chart import SERIES_ROLES, Chart, LineMark, MarkRole, to_floats
from castclaw_gui.charts.items.appearance import Appearance
from castclaw_gui.charts.items.axis_items import ValueAxisItem, create_x_axis_item
from castclaw_gui.charts.styles import STYLES
from castclaw_gui.domain.grid import Grid

pytestmark = pytest.mark.usefixtures("qapp")

BERLIN = Grid(start=datetime(2024, 3, 29, 23), unit="second", step=3600, zone="Europe/Berlin")
BUSINESS_DAYS = Grid(start=datetime(2024, 1, 1), unit="day", weekmask="1111100")
YEARLY = Grid(start=datetime(1850, 1, 1), unit="month", step=12)
GRIDS = (
    BERLIN,
    BUSINESS_DAYS,
    YEARLY,
    Grid(start=datetime(2020, 1, 31), unit="month", month_end=True),
)


def get_x_ticks(axis, start, end, width):
    item = create_x_axis_item(axis, Appearance(1))
    [(spacing, positions)] = item.tickValues(start, end, width)
    return list(zip(positions, item.tickStrings(positions, 1, spacing), strict=True))


def get_x_labels(*arguments):
    return [label for _, label in get_x_ticks(*arguments)]


@pytest.fixture(params=["UTC", "Asia/Kathmandu", "America/St_Johns"])
def system_zone(request):
    if not hasattr(time, "tzset"):
        pytest.skip("time.tzset is unavailable")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


def test_ticks_are_local_times_across_a_clock_change_in_any_system_zone(system_zone):
    days = [(0, "30 Mar"), (24, "31 Mar"), (47, "1 Apr"), (71, "2 Apr")]
    assert get_x_ticks(TimeAxis(BERLIN), 0, 72, 150) == days
    hours = [(24, "31 Mar"), (25, "01:00"), (26, "03:00"), (27, "04:00")]
    assert get_x_ticks(TimeAxis(BERLIN), 24, 27, 400) == hours


def test_working_days_have_no_weekend_ticks():
    assert get_x_labels(TimeAxis(BUSINESS_DAYS), 3, 6, 400) == ["4 Jan", "5 Jan", "8 Jan", "9 Jan"]


def test_tick_label_is_the_date_of_its_row():
    sundays = Grid(start=datetime(2024, 1, 7), unit="day", step=7)
    assert get_x_ticks(TimeAxis(sundays), 1, 3, 400)[-2:] == [(2, "21 Jan"), (3, "28 Jan")]


def test_month_ticks_stay_on_quarters_while_panning():
    for start in (0.5, 1.5, 2.5):
        labels = get_x_labels(TimeAxis(GRIDS[3]), start, start + 12, 220)
        assert labels == ["Apr 2020", "Jul 2020", "Oct 2020", "Jan 2021"]


def test_years_are_round_and_labels_no_finer_than_the_grid():
    assert get_x_labels(TimeAxis(YEARLY), 0, 170, 150) == ["1850", "1900", "1950", "2000"]
    assert TimeAxis(YEARLY).format_label(1.2) == "1851"
    assert TimeAxis(BERLIN).format_label(26) == "Sun 2024-03-31 03:00"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(GRIDS), st.floats(-1e9, 1e9), st.floats(-2, 9), st.integers(1, 900))
def test_any_pan_or_zoom_gives_separated_ticks_in_view(grid, start, power, width):
    end = start + 10**power
    positions = [x for x, _ in get_x_ticks(TimeAxis(grid), start, end, width)]
    assert all((b - a) / (end - start) * width > 20 for a, b in pairwise(positions))
    assert all(start <= x <= end for x in positions)


def test_categories_are_skipped_only_where_their_labels_would_overlap():
    axis = CategoryAxis(tuple(f"name {index}" for index in range(7)))
    assert get_x_labels(axis, 0, 6, 600) == list(axis.names)
    assert get_x_labels(axis, 0, 6, 80) == ["name 0", "name 3", "name 6"]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0, 2100, ["0", "500", "1,000", "1,500", "2,000"]),
        (0.991, 1.022, ["1.00", "1.01", "1.02"]),
        (-3, 3, ["-2", "0", "2"]),
        (-3e-9, 3e-9, ["-2e-09", "0", "2e-09"]),
    ],
)
def test_value_ticks_are_round_and_distinct(low, high, expected):
    item = ValueAxisItem(Appearance(1))
    [(spacing, values)] = item.tickValues(low, high, 100)
    assert item.tickStrings(values, 1, spacing) == expected


def test_value_labels_do_not_overlap_on_a_short_axis():
    [(_, values)] = ValueAxisItem(Appearance(1.5)).tickValues(3, 22, 30)
    assert values == [10, 20]


def test_y_range_includes_near_bound_and_excludes_far_bound():
    x = to_floats([0, 1])
    marks = [
        LineMark("", role, x, to_floats(y))
        for role, y in (("active", [100, 110]), ("bound", [0, 112]))
    ]
    low, high = Chart("", CategoryAxis(("a", "b")), tuple(marks)).compute_y_range(0, 1)
    assert 95 < low < 100 and 112 < high < 115


@pytest.mark.parametrize(
    "roles", [("active", "superseded", "rejected", "stale", "scenario", "bound"), SERIES_ROLES]
)
def test_roles_on_one_chart_have_distinct_dash_patterns(roles):
    assert len({STYLES[role].dash for role in roles}) == len(roles)


def test_every_role_has_a_colour_for_light_and_another_for_dark():
    assert all(len(set(astuple(STYLES[role])[:2])) == 2 for role in get_args(MarkRole))
