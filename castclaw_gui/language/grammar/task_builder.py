"""Builds one task command from the clauses' settings, converting lengths to steps."""

import math
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Grid
from castclaw_gui.domain.question import Choice, Question
from castclaw_gui.domain.recipe import PRIOR
from castclaw_gui.language.grammar.reading import Reading, ask_question
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.periods import (
    UNIT_SECONDS,
    Period,
    create_offset,
    get_calendar_period,
)
from castclaw_gui.language.lexer.quantities import Duration

MAX_CHOICE_COUNT = 12
_COUNTS = ("budget", "windows", "validation_windows")
_LENGTHS = ("gap", "lookback", "stride", "horizon")
_CONVERTED = {*_LENGTHS, "target", "granularity", "aggregate"}


class InvalidLengthError(Exception):
    """A length that the grid cannot hold. The message is the question to ask."""


def build_task_command(settings: dict[str, Any], context: ParserContext) -> Reading:
    """Return the `TaskCommand` for `settings`, with questions about what is missing."""
    fields = {
        n: v for n, v in settings.items() if n in TaskCommand.model_fields and n not in _CONVERTED
    }
    fields |= {name: round(settings[name].count) for name in _COUNTS if name in settings}
    notices = []
    if metrics := settings.get("metric"):
        fields["metric"] = metrics[0]
        if metrics[1:]:
            notices.append(
                f"Revisions are judged by one metric: {metrics[0].upper()}, the first named."
            )
    if PRIOR in fields.get("models", ()) and not (context.has_prior or "prior_column" in fields):
        fields["models"] = tuple(name for name in fields["models"] if name != PRIOR) or None
        notices.append(
            "No forecast of your own is attached, so I start from my models. Add its file, or name"
            " its column, to start from yours."
        )
    if "asked_for" in settings and len(context.end_rows) == 1 and context.has_generic_target:
        # The only column, whose name does not say what it measures.
        settings = settings | {"target": tuple(context.end_rows)}
        notices.append(
            f"I took “{settings['asked_for']}” to mean the column {settings['target'][0]}."
        )
    if "helpers" in settings:
        notices.append(
            f"The task card shows whether {', '.join(settings['helpers'])} counts as known ahead."
        )
    if unit := settings.get("granularity"):
        ratio = UNIT_SECONDS[unit] / context.grid.step_seconds
        if ratio < 0.6:
            return ask_question(
                f"The file has one value per {context.grid.format_duration(1)}, so it cannot be"
                f" forecast by the {unit}. Which period do you want?",
                **{
                    f"By_{period}": f"Forecast the next 4 {period}s per {period}"
                    for period in ("hour", "day", "week", "month", "quarter", "year")
                    if UNIT_SECONDS[period] > 0.9 * context.grid.step_seconds
                },
            )
        if ratio >= 1.1 or context.granularity:
            fields |= {"granularity": unit, "aggregate": settings.get("aggregate")}
    questions = []
    try:
        fields |= _resolve_lengths(settings, fields.get("granularity"), context)
    except InvalidLengthError as unclear:
        questions.append(_ask_horizon(str(unclear), fields.get("granularity"), context.grid))
    is_in_days = getattr(settings.get("horizon"), "unit", "") in ("day", "week")
    if context.grid.zone and is_in_days and "horizon" in fields:
        fields["local_days"] = True
    _resolve_required_fields(fields, questions, settings, context)
    notices += _describe_forecast_dates(fields, context)
    return Reading((TaskCommand(**fields),), tuple(questions), tuple(notices))


def _resolve_required_fields(
    fields: dict[str, Any],
    questions: list[Question],
    settings: dict[str, Any],
    context: ParserContext,
) -> None:
    """Adds the target and the horizon to the fields where they are known, and asks otherwise."""
    option_settings = context.option_settings or TaskCommand()
    last = context.previous_task
    candidates = settings.get("target")
    is_open = context.open_question is not None and context.open_question.option == "target"
    if candidates and len(candidates) == 1:
        fields["target"] = candidates[0]
    elif candidates and context.target in candidates:
        fields["target"] = context.target
    elif candidates is None and last.target and not context.target:
        fields["target"] = last.target
    elif not option_settings.target and (candidates is not None or is_open or not context.target):
        questions.insert(0, _ask_target(settings, context))
    if "horizon" not in fields and not any(q.option == "horizon" for q in questions):
        unit = fields.get("granularity")
        is_given = option_settings.horizon or option_settings.issued_at or "issued_at" in fields
        if last.horizon and not (context.horizon or unit):
            fields["horizon"] = last.horizon
        elif not is_given and (unit or not context.horizon):
            questions.append(_ask_horizon("How far ahead should I forecast?", unit, context.grid))


def _resolve_lengths(
    settings: dict[str, Any], unit: str | None, context: ParserContext
) -> dict[str, int]:
    changed = unit is not None
    unit = unit or context.granularity or (context.option_settings or TaskCommand()).granularity
    lengths = {}
    for name in _LENGTHS:
        if (length := settings.get(name)) is not None:
            lengths[name] = _count_steps(length, unit, context, name)
    if isinstance(settings.get("horizon"), Period):
        lengths["horizon"] -= lengths.get("gap", 0)
        if lengths["horizon"] <= 0:
            raise InvalidLengthError(
                "That date is not after the end of the data, "
                f"{context.clock.last:%Y-%m-%d %H:%M}. How far ahead should I forecast?"
            )
    if "and" in settings:
        lengths["horizon"] += _count_steps(settings["and"], unit, context, "horizon")
    if settings.get("longer") and not changed:
        lengths["horizon"] += context.horizon or 0
    if changed and "horizon" not in lengths and context.horizon:
        count = context.horizon * context.step_seconds / UNIT_SECONDS[str(unit)]
        if count % 1 == 0:
            lengths["horizon"] = int(count)
    return lengths


def _count_steps(
    length: Duration | Period, unit: str | None, context: ParserContext, name: str
) -> int:
    """`unit` is the granularity, where it is not the grid's own."""
    grid, now = context.grid, context.clock.now
    if isinstance(length, Duration) and length.unit == "working day" and name == "horizon":
        length = _resolve_working_days(length, now) if grid.step_seconds <= DAY_SECONDS else length
    if isinstance(length, Period) and name == "lookback":
        length = Duration((now - length.start).total_seconds(), "second")
    if isinstance(length, Period):
        # A moment, as in "until 18:00", is the last to be forecast.
        end_time = length.end + timedelta(seconds=length.start == length.end and name == "horizon")
        if unit is None:
            return grid.find_row(end_time) - context.end_row
        elapsed = end_time - get_calendar_period(now, unit).start
        return math.ceil(round(elapsed.total_seconds() / UNIT_SECONDS[unit], 1))
    step = UNIT_SECONDS[unit] if unit else grid.step_seconds
    daily = unit is None and grid.unit == "day" and grid.step == 1
    if length.unit == "step" or (daily and length.unit == "day"):
        exact = length.count
    elif daily and length.unit == "hour":
        exact = length.count / 24
    else:
        exact = length.count * UNIT_SECONDS[length.unit] / step
    if 0 < exact < 0.9:
        raise InvalidLengthError(
            f"That {name} is shorter than one step, which is "
            f"{f'1 {unit}' if unit else grid.format_duration(1)}. How far ahead should I forecast?"
        )
    is_in_months = length.unit in ("month", "quarter", "year")
    if is_in_months and step < 7 * DAY_SECONDS and 0 < length.count <= 100:
        far: datetime = now + create_offset(
            length.unit, length.count * (-1 if name == "lookback" else 1)
        )
        if unit:
            return round(abs((far - now).total_seconds()) / step)
        return abs(grid.find_row(far) - context.end_row)
    return round(exact) if is_in_months or step > 27 * DAY_SECONDS else math.ceil(round(exact, 6))


def _resolve_working_days(length: Duration, now: datetime) -> Duration | Period:
    if not 1 <= length.count <= 10_000:
        return length
    last = np.busday_offset(now.date(), math.ceil(length.count) - 1, roll="forward")
    return Period(now, datetime.fromisoformat(str(last)) + timedelta(days=1))


def _ask_target(settings: dict[str, Any], context: ParserContext) -> Question:
    names = settings.get("target") or sorted(
        context.end_rows, key=lambda name: name != context.target
    )
    text = "Which column should I forecast?"
    if "asked_for" in settings:
        text = f"No column is called “{settings['asked_for']}”. {text}"
    choices = tuple(Choice(label=name, value=name) for name in names[:MAX_CHOICE_COUNT])
    return Question(text=text, option="target", choices=choices)


def _ask_horizon(text: str, unit: str | None, grid: Grid) -> Question:
    step = UNIT_SECONDS[unit] if unit else grid.step_seconds
    usual = (
        (DAY_SECONDS / 2, (1, 2, 7)),
        (2 * DAY_SECONDS, (7, 14, 28)),
        (8 * DAY_SECONDS, (28, 91, 364)),
        (YEAR_SECONDS / 2, (91, 183, 365)),
    )
    days = next((days for below, days in usual if step < below), (365, 1096, 1826))
    counts = dict.fromkeys(max(1, round(count * DAY_SECONDS / step)) for count in days)
    choices = (
        Choice(
            label=f"{n} {unit}{'s' * (n > 1)}" if unit else grid.format_duration(n), value=str(n)
        )
        for n in counts
    )
    return Question(text=text, option="horizon", choices=tuple(choices))


def _describe_forecast_dates(fields: dict[str, Any], context: ParserContext) -> list[str]:
    horizon, gap = fields.get("horizon", 0), fields.get("gap", 0)
    grid = context.grid
    coarse = fields.get("granularity") or context.granularity
    if horizon <= 0 or not is_far_from_today(context):
        return []
    if coarse or not 0 < (horizon + gap) * grid.step_seconds < 100 * YEAR_SECONDS:
        return [f"Dates count from the end of the data, {context.clock.last:%Y-%m-%d}."]
    first, last = grid.get_wall_times([context.end_row + gap, context.end_row + gap + horizon - 1])
    if fields.get("local_days"):
        last = first + timedelta(seconds=(horizon - 1) * grid.step_seconds)
    form = "%Y-%m-%d %H:%M" if grid.unit == "second" else "%Y-%m-%d"
    return [
        f"Dates count from the end of the data, so the forecast covers {first:{form}} to "
        f"{last:{form}}."
    ]


def is_far_from_today(context: ParserContext) -> bool:
    """Return whether the data ends more than a day and more than a step from the current time."""
    apart = abs((datetime.now() - context.clock.now).total_seconds())
    return apart > max(DAY_SECONDS, context.grid.step_seconds)
