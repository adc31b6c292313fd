"""The tick spacings that pyqtgraph's date axis chooses from.

They replace its defaults, which label a day without its month and shift hourly ticks by the
system's zone even when `utcOffset` is set.
"""

import math
from collections.abc import Callable

import numpy as np
from pyqtgraph.graphicsItems.DateAxisItem import (
    DAY_SPACING,
    MONTH_SPACING,
    YEAR_SPACING,
    TickSpec,
    ZoomLevel,
    makeSStepper,
    makeYStepper,
)

Stepper = Callable[..., float]
"""pyqtgraph's protocol: takes a timestamp, a skip factor and `first`; returns the next tick."""

DAY_FORMAT = "%d %b"
FIRST_MONDAY_TIMESTAMP = 4 * DAY_SPACING


def _create_day_stepper(day_count: int) -> Stepper:
    """Align ticks to Mondays. pyqtgraph's stepper aligns them to the epoch, a Thursday."""
    step, offset = makeSStepper(day_count * DAY_SPACING), FIRST_MONDAY_TIMESTAMP
    return lambda timestamp, factor, first: step(timestamp - offset, factor, first) + offset


def _create_month_stepper(month_count: int) -> Stepper:
    """Align ticks to January. pyqtgraph's stepper counts from the start of the view."""

    def get_next_tick(timestamp: float, factor: int, first: bool) -> float:
        month = np.datetime64(int(timestamp), "s").astype("M8[M]").astype(np.int64)
        next_month = np.datetime64(int(month // month_count + 1) * month_count, "M")
        return float(next_month.astype("M8[s]").astype(np.int64))

    return get_next_tick


def _create_level(stepper: Stepper, pattern: str, widest_label: str) -> ZoomLevel:
    # A nominal spacing of one second keeps pyqtgraph from consulting the system's zone.
    return ZoomLevel([TickSpec(1, stepper, pattern)], widest_label)


def _create_levels() -> dict[float, ZoomLevel]:
    levels = {math.inf: _create_level(makeYStepper(1000), "%Y", "00000")}
    for years in (500, 200, 100, 50, 20, 10, 5, 2, 1):
        levels[years * YEAR_SPACING] = _create_level(makeYStepper(years), "%Y", "00000")
    for months in (6, 3, 2, 1):
        stepper = _create_month_stepper(months)
        levels[months * MONTH_SPACING] = _create_level(stepper, "%b %Y", "May 0000")
    for days in (14, 7, 2, 1):
        levels[days * DAY_SPACING] = _create_level(_create_day_stepper(days), DAY_FORMAT, "00 May")
    for minutes in (720, 360, 180, 120, 60, 30, 15, 10, 5, 2, 1):
        levels[60 * minutes] = _create_level(makeSStepper(60 * minutes), "%H:%M", "00 May")
    for seconds in (30, 15, 10, 5, 2, 1):
        levels[seconds] = _create_level(makeSStepper(seconds), "%H:%M:%S", "00:00:00")
    return levels


ZOOM_LEVELS = _create_levels()
"""Each level by its tick spacing in seconds, from the coarsest to the finest."""
