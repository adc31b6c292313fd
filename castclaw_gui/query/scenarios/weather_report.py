"""Computes the weather replay of a project, and words it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from castclaw_gui.context.stored_calendars import TaskCalendars
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.domain.planning.weather_replay import WeatherReplay
from castclaw_gui.forecasting.cleaning import mask_excluded_rows
from castclaw_gui.forecasting.weather.climatology import get_year_length, is_weather
from castclaw_gui.forecasting.weather.replay import HIGH_QUANTILE, replay_weather
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.scenarios.comparison import is_target_amount
from castclaw_gui.query.units import split_unit
from castclaw_gui.system.errors import InvalidInputError

MIN_RELIABLE_YEAR_COUNT = 20
MAX_CHARTED_YEAR_COUNT = 5
MIN_STEP_SECONDS = 300
MAX_COLUMN_COUNT = 8


def compute_weather_replay(state: State, holidays: Sequence[date] | None = None) -> WeatherReplay:
    """Return the replay of the task's target, or of the total of many series.

    `holidays` are those of a stored replay. By default, the task's country's are looked up.
    """
    if not (state.task and state.dataset):
        raise InvalidInputError("A weather replay needs a task; say first what to forecast.")
    task = state.task
    data = mask_excluded_rows(replace(state.dataset, parts=None), task)
    grid, origin = data.grid, data.get_end_row(task.target)
    is_daily = grid.unit == "day" and grid.step == 1
    is_intraday = grid.unit == "second" and not DAY_SECONDS % grid.step
    if not (is_daily or (is_intraday and grid.step >= MIN_STEP_SECONDS)) or task.cumulative:
        raise InvalidInputError(
            "A weather replay needs a step from 5 minutes to a day, and no running total."
        )
    columns = [
        name
        for name in (*task.known, *task.past)
        if is_weather(name, data.columns[name][:origin], grid)
    ][:MAX_COLUMN_COUNT]
    if not columns:
        raise InvalidInputError(
            "A weather replay needs a weather column, such as temperature, with a year of history."
        )
    if holidays is None:
        length = origin + round(get_year_length(grid) * 1.01)
        calendars = TaskCalendars({}, nationwide_only=False)
        holidays = (
            sorted(calendars.get_holidays(task.country, grid, length)) if task.country else ()
        )
    return replay_weather(data, task.target, columns, holidays, not is_target_amount(state))


def find_replay_event(state: State) -> ev.AnalysisCompleted | None:
    """Return the payload of the latest replay of the current task and data, or None."""
    events = reversed(state.list_events(ev.AnalysisCompleted, state.fresh_start_id))
    return next((event.payload for event in events if event.payload.weather_replay), None)


def find_weather_replay(state: State) -> WeatherReplay | None:
    """Return the latest replay of the current task and data, or None."""
    payload = find_replay_event(state)
    return payload.weather_replay if payload else None


def list_replay_replies(state: State, start_event_id: int) -> list[str]:
    """Return the summary of each replay after `start_event_id`, and a line for each year."""
    lines = []
    for event in state.list_events(ev.AnalysisCompleted, start_event_id):
        if replay := event.payload.weather_replay:
            total_name = "energy" if replay.is_energy else "total"
            lines.append(event.payload.text)
            lines += [
                f"Weather of {year.label}: peak {format_number(year.peak)} on"
                f" {year.peak_time:%Y-%m-%d}, {total_name} {format_number(year.energy)}."
                for year in replay.years
            ]
    return lines


def build_replay_event(state: State, replay: WeatherReplay) -> ev.AnalysisCompleted:
    """Return the payload that holds `replay`, with its summary, its table and its chart."""
    assert state.task
    total_name = "Energy" if replay.is_energy else "Total"
    table = (
        ("Weather of", "Peak", "Time of the peak", total_name, "Actual peak in that year"),
        *(
            (y.label, y.peak, f"{y.peak_time:%a %Y-%m-%d %H:%M}", y.energy, y.actual_peak)
            for y in replay.years
        ),
        ("Normal", replay.normal_peak, "", replay.normal_energy, None),
        ("1 in 10", replay.high_peak, "", replay.high_energy, None),
    )
    series = get_monthly_peaks(replay)
    return ev.AnalysisCompleted(
        title="Weather replay",
        text=describe_replay(replay, state.task.target),
        table=table,
        figure=ev.EvidenceChart.from_arrays("Peak of each month", "line", replay.months, series),
        weather_replay=replay,
    )


def get_monthly_peaks(replay: WeatherReplay) -> dict[str, Floats]:
    """Return the monthly peaks of the weather years with the highest peaks, by their label."""
    highest = sorted(replay.years, key=lambda year: -year.peak)[:MAX_CHARTED_YEAR_COUNT]
    years = (year for year in replay.years if year in highest)
    return {f"Weather of {year.label}": np.array(year.monthly_peaks) for year in years}


def describe_replay(replay: WeatherReplay, target: str) -> str:
    """Return the normal and the 1-in-10 figures, and how far to trust them."""
    unit = split_unit(target)[1]
    total_unit = unit
    if replay.is_energy:
        total_unit = f"{unit}h" if unit.upper().endswith("W") else unit and f"{unit}-hours"

    def format_value(value: float, value_unit: str) -> str:
        return f"{format_number(value)} {value_unit}".strip()

    year_count = len(replay.years)
    text = (
        f"From {replay.start:%Y-%m-%d} to {replay.end:%Y-%m-%d}, the peak is"
        f" {format_value(replay.normal_peak, unit)} in a normal year, and"
        f" {format_value(replay.high_peak, unit)} in 1 year of 10. The"
        f" {'energy' if replay.is_energy else 'total'} is"
        f" {format_value(replay.normal_energy, total_unit)} and"
        f" {format_value(replay.high_energy, total_unit)}. This replays"
        f" {format_count(year_count, 'year')} of {', '.join(replay.columns)} at the level of the"
        " latest year, with no growth."
    )
    if not replay.holidays:
        text += " It knows no public holidays; name a country to include them."
    if year_count < MIN_RELIABLE_YEAR_COUNT:
        text += (
            f" With only {format_count(year_count, 'year')}, the 1-in-10 figures are uncertain:"
            f" the chance is {HIGH_QUANTILE**year_count:.0%} that the history holds no year"
            " that extreme, and then they are too low."
        )
    return text
