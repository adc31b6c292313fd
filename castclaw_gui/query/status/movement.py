"""Describes what an edit moved, and tells the runs that only applied an edit."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.grid import Grid, Mask, Rows
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.change_preview import Movement, PointForecast
from castclaw_gui.query.status.key_figures import (
    AGGREGATE_FUNCTIONS,
    choose_aggregate,
    format_step_in_horizon,
    round_like,
)
from castclaw_gui.query.units import split_unit
from castclaw_gui.query.wording.phrases import format_quantity

MAX_LISTED_RANGE_COUNT = 3
_AGGREGATE_NAMES = {"sum": "total", "mean": "average", "max": "final value"}


def describe_movement(state: State, movement: Movement) -> str:
    """Return which steps and series moved, by how much, and the horizon's new total or mean."""
    changed, forecast = movement.changed_mask, movement.before
    if not changed.any():
        return "No value of the forecast changes."
    aggregate, unit = choose_aggregate(state), split_unit(forecast.target)[1]
    is_step = changed.any(axis=0)
    subject = _describe_steps(forecast.dataset.grid, forecast.rows, is_step)
    if series := _describe_series(forecast, changed.any(axis=1)):
        subject = f"{series}: {subject}"
    text = _describe_change(forecast.values[changed], movement.after[changed], aggregate == "sum")
    if changed.all():
        return f"{subject} {text}{f' {unit}' * bool(unit)}."
    name, reduce = _AGGREGATE_NAMES[aggregate], AGGREGATE_FUNCTIONS[aggregate]
    before, after = (float(reduce(np.nansum(v, axis=0))) for v in (forecast.values, movement.after))
    verb = "stays at" if format_number(before) == format_number(after) else "is now"
    return f"{subject} {text}; the overall {name} {verb} {format_quantity(after, unit)}."


def _describe_change(old: Floats, new: Floats, is_summed: bool) -> str:
    reduce, differences = np.nansum if is_summed else np.nanmean, new - old
    before, after = float(reduce(old)), float(reduce(new))
    size = round_like(abs(after - before), after) or abs(after - before)
    if np.isclose(after, before, rtol=1e-9, atol=0):
        return f"moved by up to {format_number(np.nanmax(np.abs(differences)))} each way"
    is_uniform = len(old) == 1 or (not is_summed and np.allclose(differences, differences[0]))
    qualifier = "" if is_uniform else " in total" if is_summed else " on average"
    return (
        f"{'rose' if after > before else 'fell'} by {format_number(size)}{qualifier},"
        f" from {format_number(before)} to {format_number(after)}"
    )


def _describe_steps(grid: Grid, rows: Rows, is_step: Mask) -> str:
    """Return the ranges of `rows[is_step]`. A range of clock times names its end, not its last."""
    selected = rows[is_step]
    ranges = np.split(selected, np.flatnonzero(np.diff(selected) > 1) + 1)
    is_listed, phrases = len(ranges) <= MAX_LISTED_RANGE_COUNT, []
    for members in ranges if is_listed else [selected]:
        start, last, end = grid.get_wall_times([members[0], members[-1], members[-1] + 1])
        phrase, last_phrase = (format_step_in_horizon(grid, rows, time) for time in (start, last))
        if grid.unit == "second":
            end_time = f"{end:%H:%M}" if end.date() == last.date() else "24:00"
            is_one_day = start.date() == last.date()
            last_phrase = end_time if is_one_day else last_phrase[: -len(end_time)] + end_time
        phrases.append(phrase + f" to {last_phrase}" * (len(members) > 1))
    prefix = "" if is_listed else f"{format_count(len(selected), 'period')} from "
    return prefix + " and ".join(phrases)


def _describe_series(forecast: PointForecast, is_series: Mask) -> str:
    """Return the key values that the series in `is_series` share, with their count."""
    if (parts := forecast.dataset.parts) is None:
        return ""
    keys = [parts.keys[index] for index in np.flatnonzero(is_series)]
    shared = " / ".join(values[0] for values in zip(*keys, strict=True) if len(set(values)) == 1)
    if len(keys) == 1:
        return shared
    count = f"{len(keys):,} series"
    return f"All {count}" if is_series.all() else f"{shared} ({count})" if shared else count


def is_movement_reply(state: State, payload: ev.Payload) -> bool:
    """Return whether `payload` is the reply that says what an edit moved."""
    if not isinstance(payload, ev.ReplySent) or payload.question or len(payload.evidence) != 1:
        return False
    evidence = state.events[payload.evidence[0] - 1].payload
    return isinstance(evidence, ev.Forecast) and evidence.standing == "active"


def find_edit_stop_ids(state: State) -> set[int]:
    """Return the ids of the stop events of runs that only applied statements to a forecast."""
    kinds = ev.RunStopped, ev.TaskSet, ev.StatementAdded, ev.StatementWithdrawn, ev.RecipeAdopted
    stop_ids, has_result, is_edited = set(), False, False
    for event in state.list_events_of_types(kinds):
        match event.payload:
            case ev.TaskSet(fresh=is_fresh):
                has_result, is_edited = has_result and not is_fresh, True
            case ev.RunStopped(stop=reason):
                if has_result and is_edited and reason != "user":
                    stop_ids.add(event.id)
                has_result, is_edited = reason != "user", False
            case _:
                is_edited = True
    return stop_ids
