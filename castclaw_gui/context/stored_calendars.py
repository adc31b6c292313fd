"""The holidays of a task: looked up once, stored in the project, and read from there after."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from castclaw_gui.context.holiday_flags import load_calendar
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.grid import Grid, Mask
from castclaw_gui.domain.recipe import Correction, Recipe
from castclaw_gui.forecasting.evaluation.ordinary_levels import is_daily_or_finer
from castclaw_gui.forecasting.problem import HolidayCalendar
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError

Holidays = dict[date, str]


@dataclass(frozen=True, eq=False)
class TaskCalendars:
    """An `Evaluator`'s holiday source. A country that is not stored is looked up once."""

    stored: dict[str, HolidayCalendar]
    nationwide_only: bool
    """Whether a lookup gives a bare country code its format 1 meaning."""
    looked_up: dict[str, HolidayCalendar] = field(default_factory=dict)

    def __call__(self, country: str, grid: Grid, length: int) -> Mask:
        """Return whether each of the first `length` rows falls on a holiday."""
        holidays = np.array(list(self.get_holidays(country, grid, length)), "M8[D]")
        return np.isin(grid.get_wall_times(np.arange(length)).to_numpy().astype("M8[D]"), holidays)

    def get_holidays(self, country: str, grid: Grid, length: int) -> Holidays:
        """Return the name of each holiday by date. A step longer than a day is never a holiday."""
        holidays = self.get_calendar(country, grid, length).holidays
        return holidays if is_daily_or_finer(grid) else {}

    def get_calendar(self, country: str, grid: Grid, length: int) -> HolidayCalendar:
        """Return the calendar of `country`. `length` is the row count of a lookup."""
        if country in self.stored:
            return self.stored[country]
        if country not in self.looked_up:
            calendar = HolidayCalendar({})
            # The code was valid when the task was set, but a later library may have dropped it.
            with suppress(InvalidInputError):
                calendar = load_calendar(
                    country, grid, length, nationwide_only=self.nationwide_only
                )
            self.looked_up[country] = calendar
        return self.looked_up[country]

    def fork(self) -> TaskCalendars:
        """Return a source for another record, which stores only its own further lookups."""
        return TaskCalendars(self.stored | self.looked_up, self.nationwide_only)

    def create_events(self, state: State) -> Iterator[ev.CalendarStored]:
        """Yield a payload for each looked-up calendar that `state` lacks."""
        recorded = read_stored_holidays(state) if self.looked_up else {}
        for country, calendar in self.looked_up.items():
            if country not in recorded:
                count = format_count(len(calendar.holidays), "holiday")
                yield ev.CalendarStored(
                    title=f"Holidays of {country}",
                    text=f"Stored the {count} that this task uses.",
                    country=country,
                    holidays=calendar.holidays,
                    weekend=calendar.weekend,
                    workdays=calendar.workdays,
                    major_days=calendar.major_days,
                    minor_days=calendar.minor_days,
                )


def read_calendar(payload: ev.CalendarStored) -> HolidayCalendar:
    """Return the calendar that `payload` stores."""
    return HolidayCalendar(
        payload.holidays, payload.weekend, payload.workdays, payload.major_days, payload.minor_days
    )


def read_stored_holidays(state: State) -> dict[str, HolidayCalendar]:
    """Return the calendars that are stored for the current task, by country."""
    events = state.list_events(ev.CalendarStored, state.fresh_start_id)
    return {event.payload.country: read_calendar(event.payload) for event in events}


def load_calendars(state: State) -> TaskCalendars:
    """Return the holiday source of the current task. Only format 1 ran with no environment."""
    since = state.fresh_start_id
    environments = (
        *(event.payload.environment for event in state.list_events(ev.ModelRun, since)),
        *(event.payload.environment for event in state.list_events(ev.SeriesChecked, since)),
    )
    return TaskCalendars(read_stored_holidays(state), nationwide_only=None in environments)


def list_holiday_countries(recipe: Recipe) -> set[str | None]:
    """Return the countries whose holidays the scopes of `recipe` select; None is the task's."""
    corrections = (a for a in recipe.adjustments if isinstance(a, Correction))
    return {c.country for c in corrections if c.scope.holidays} | {
        None for statement in recipe.statements if statement.scope.holidays
    }
