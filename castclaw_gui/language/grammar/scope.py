"""The slots that select periods and series. Every rule fills them in the same way."""

from collections import defaultdict
from datetime import datetime, time, timedelta
from typing import Any, Literal, get_args

from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.domain.commands import Granularity
from castclaw_gui.domain.scope import Condition, KeyFilter, Scope
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import list_doubts
from castclaw_gui.language.lexer.column_marks import split_column_name
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.periods import (
    ONE_DAY,
    DateReference,
    Period,
    create_offset,
    find_calendar_unit,
)

type Tense = Literal["future", "coming", "past", "nearest"]
"""Which Friday is meant: the next or every one, the next, the latest, or the next only if the
forecast covers it."""

MAX_SPAN_COUNT = 1000
_WEATHER_COLUMNS = {
    "COLD/HOT": {"temperature", "temp"},
    "WINDY/CALM": {"wind"},
    "SUNNY": {"solar", "pv", "sun", "sunshine", "irradiance"},
    "RAINY": {"rain", "rainfall", "precipitation"},
}
_CYCLES = {"hours": range(24), "weekdays": range(7), "months": range(1, 13)}


def take_scope(clause: Phrase, context: ParserContext, tense: Tense = "future") -> Scope:
    """Take the periods and series from `clause`, and leave what does not fit."""
    fields: dict[str, Any] = {"keys": take_keys(clause, context)}
    if tense == "future":
        fields["condition"] = _take_condition(clause, context)
    if "DAY to DAY" in clause:
        # In "winter, June to August", the dates say what the season means.
        clause.take("_summer/_winter/_spring/_autumn")
    patterns = _take_exceptions(clause)
    if "EXCEPT .* SCOPE" in clause:
        return Scope(**fields)
    hours = _take_bare_hours(clause, tense != "future") if context.grid.unit == "second" else []
    blocks = clause.find_all("BLOCK&!MAX_ONLY") if context.grid.unit == "second" else []
    if len(blocks) == 1 and not ("EVERY/TIME&CLOCK" in clause.original or patterns or hours):
        clause.take("BLOCK hour/block/period*")
        name = get_block_name(blocks[0])
        fields["block"] = None if name == "base" else Block(name=name)
    fields |= _take_range(clause, context, tense)
    dates = clause.get_values("DAY")
    is_habit = (
        fields.get("end")
        or "HABIT&!each | each DAY | DAY _mornings/_evenings/_afternoons/_nights" in clause
    )
    if dates and all(date.recurrence for date in dates) and is_habit and tense == "future":
        patterns += [date.recurrence for date in clause.take_all("DAY").get_values()]
    elif dates and not fields.keys() & {"start", "end"}:
        fields |= _take_date_list(clause, context, tense)
    patterns += [Scope(hours=_take_clock_hours(clause, hours, fields, context))]
    patterns += clause.take_all("EVERY").get_values()
    for name in _CYCLES:
        fields.setdefault(name, tuple(sorted({n for p in patterns for n in getattr(p, name)})))
    return Scope(holidays=any(pattern.holidays for pattern in patterns), **fields)


def get_block_name(block: Phrase) -> str:
    """Return the standard name of a built-in block, or else the user's own name."""
    names = {
        "peak": "peak/peakload/peak_load/on_peak/onpeak",
        "off-peak": "off_peak/offpeak",
        "base": "base/baseload/base_load",
    }
    typed = block.without("THE").text or block.text.split(maxsplit=1)[-1]
    return block.select(names) or typed.lower()


def count_steps(scope: Scope, context: ParserContext) -> float:
    """Return about how many steps `scope` covers. An open edge is that of the horizon."""
    seconds = (
        (scope.end or context.clock.end) - (scope.start or context.clock.now)
    ).total_seconds()
    return seconds / context.step_seconds * (len(scope.hours) or 24) / 24


def find_scope_unit(scope: Scope) -> str | None:
    """Return the calendar unit of which the time range of `scope` is exactly one period."""
    return find_calendar_unit(scope.start, scope.end) if scope.start and scope.end else None


def is_period_total(value: float, scope: Scope, context: ParserContext) -> bool:
    """Return whether `value` is too large for one step of an amount, and so is that of `scope`."""
    step_count, level = count_steps(scope, context), context.recent_level
    is_comparable = context.is_amount and scope.start and not context.key_values
    return bool(
        is_comparable and level and step_count > 1.5 and value > 1.2 * level * step_count**0.5
    )


def find_unit(phrase: Phrase) -> Granularity | None:
    """Return the shortest calendar unit that a word or a length in `phrase` names."""
    units = (unit for unit in get_args(Granularity) if f"{unit}/_{unit}/_{unit}s" in phrase)
    return next(units, "week" if "_weekend" in phrase else None)


def take_keys(clause: Phrase, context: ParserContext) -> KeyFilter:
    """Take the named series, and return the key values that they select."""
    excluded = clause.take("EXCEPT/without for/in? SERIES (LIST SERIES)*").get_values()
    selected: dict[str, list[str]] = defaultdict(list)
    for keys in clause.take_all("SERIES").get_values():
        for column, values in keys:
            selected[column] += values
    for column, values in context.key_values:
        if removed := {
            v for keys in excluded for name, named in keys if name == column for v in named
        }:
            # An empty list would select every value.
            selected[column] = [v for v in selected[column] or values if v not in removed] or [""]
    columns = (column for column, _ in context.key_values if column in selected)
    return tuple((column, tuple(dict.fromkeys(selected[column]))) for column in columns)


def resolve_date(date: DateReference, context: ParserContext, tense: Tense) -> Period:
    """Return the period that `date` means in `tense`."""
    is_beyond = date.future.start >= context.clock.end > context.clock.now
    return date.past if tense == "past" or (tense == "nearest" and is_beyond) else date.future


def resolve_edge(edge: Phrase, context: ParserContext, tense: Tense = "future") -> Period:
    """Return the period of the date in `edge`, or an instant if it also has a time."""
    period = resolve_date(edge.get_values("DAY")[0], context, tense)
    moments = [datetime.combine(period.start.date(), t) for t in edge.get_values("TIME")]
    return Period(moments[0], moments[0]) if moments else period


def _take_range(clause: Phrase, context: ParserContext, tense: Tense) -> dict[str, datetime]:
    now = context.clock.now
    if match := clause.take("FROM/between? <EDGE> to/UNTIL/DASH <EDGE>"):
        first_edge = match.take("<EDGE>")
        first, last = (resolve_edge(edge, context, tense) for edge in (first_edge, match))
        first_date, last_date = first_edge.get_values("DAY")[0], match.get_values("DAY")[0]
        if first_date.cycle == "week" and (week := clause.take("DAY&_week").get_values()):
            first = first.align("week", week[0].future.start)
        # An edge that leaves its week or year open takes it from the other edge.
        if last_date.cycle:
            last = last.align(last_date.cycle, first.start)
        elif cycle := first_date.cycle:
            first = first.align(cycle, last.end).shift(cycle, -1)
        return {"start": first.start, "end": last.end}
    fields = {}
    if match := clause.take("FROM/after <EDGE> ONWARD? | <EDGE> ONWARD&!on | ONWARD_DATE"):
        period = resolve_edge(match, context, "past" if "since" in match else tense)
        fields["start"] = period.end if "after" in match else period.start
    if match := clause.take("UNTIL/before/as_at <EDGE> | SPAN .? [to/ending <EDGE>]"):
        clause.update_tags("SPAN", add="BACKWARD")
        is_past = "as_at" in match or ("SPAN" in clause and tense == "nearest")
        period = resolve_edge(match, context, "past" if is_past else tense)
        fields["end"] = period.start if "before" in match else period.end
    cue = "(?! SPAN&_a)" if tense != "future" else "for/NEXT/first/over/during/all/whole"
    span = clause.find(f"RECENT SPAN | BACKWARD | {cue} SPAN (?! ago/earlier) | for SPAN")
    for length in span.get_values():
        if 0 < length.count < MAX_SPAN_COUNT and length.unit not in ("step", "working day"):
            size, is_past = create_offset(length.unit, length.count), "RECENT/BACKWARD" in span
            clause.take("RECENT/first? SPAN")
            start = fields.get("end", now) - size if is_past else fields.get("start", now)
            return {"start": start, "end": start + size}
    return fields


def _take_date_list(clause: Phrase, context: ParserContext, tense: Tense) -> dict[str, Any]:
    """Take dates that adjoin, overlap, or are whole days or months."""
    # In "Monday or Friday next week", the week is that of both.
    week = clause.take("DAY&!_week LIST DAY&!_week !LIST&!DAY* [DAY&_week]").get_value()
    dates, is_list = clause.get_values("DAY"), "DAY LIST" in clause
    periods = [resolve_date(date, context, tense) for date in dates]
    if week:
        periods = [p.align("week", resolve_date(week, context, tense).start) for p in periods]
    if is_list and not dates[-1].cycle:
        # In "May and June 2018", the year is that of both.
        years = periods[-1].start.year
        periods = [
            p.shift("year", years - p.start.year) if date.cycle == "year" else p
            for date, p in zip(dates, periods, strict=True)
        ]
    elif len(dates) == 2 and dates[0].cycle == "year" and "DAY of/in? DAY&_year" in clause:
        periods[0] = periods[0].align("year", periods[1].start)
    if "DAY&_rest/_remainder | rest/remainder of | remaining/still_to_come/to_come/left" in clause:
        periods = [Period(max(p.start, context.clock.now), p.end) for p in periods]
    periods.sort()
    fields: dict[str, Any] = {"start": periods[0].start, "end": max(p.end for p in periods)}
    if not is_list and periods[-1].start < min(p.end for p in periods):
        fields = {"start": periods[-1].start, "end": min(p.end for p in periods)}
    elif "DAY !DAY&!LIST{2,} DAY" in clause and not is_list:
        return {}
    elif any(max(p.end for p in periods[:n]) < periods[n].start for n in range(1, len(periods))):
        days = [p.start + n * ONE_DAY for p in periods for n in range((p.end - p.start).days)]
        length = fields["end"] - fields["start"]
        if not is_list:
            return {}
        if length <= 7 * ONE_DAY:
            fields["weekdays"] = tuple(sorted({day.weekday() for day in days}))
        elif length <= 366 * ONE_DAY and all(edge.day == 1 for p in periods for edge in p):
            fields["months"] = tuple(sorted({day.month for day in days}))
        else:
            fields["days"] = tuple(day.date() for day in days)
    clause.take_all("(rest/remainder/end of)? DAY")
    return fields


def _take_bare_hours(clause: Phrase, is_query: bool) -> list[int]:
    """Take "8-20" as hours, where it cannot be the clause's size."""
    pattern = "from/between/hour? NUM to/until/through/DASH NUM" + "| at NUM" * is_query
    for match in clause.find_all(pattern)[:1]:
        numbers = match.get_values()
        is_free = is_query or "SIZE .* SIZE .* SIZE | hour/_hours NUM .* NUM | SUPPLIED" in clause
        if is_free and all(n.value in range(25) and not n.unit for n in numbers):
            clause.take(pattern)
            start, end = int(numbers[0].value), int(numbers[-1].value) + ("through" in match)
            count = (end - start) % 24 or (24 if start != end else 1)
            return [(start + n) % 24 for n in range(count)]
    return []


def _take_clock_hours(
    clause: Phrase, hours: list[int], fields: dict[str, Any], context: ParserContext
) -> tuple[int, ...]:
    """Return `hours` with the times of day. One time on one day narrows `fields` instead."""
    while match := clause.take("after/before/from/until TIME"):
        hour = match.get_values()[0].hour
        hours += range(hour, 24) if "after/from" in match else range(hour or 24)
    times: list[time] = clause.take_all("TIME").get_values()
    hours += [hour for scope in clause.take_all("EVERY&CLOCK").get_values() for hour in scope.hours]
    # Beside a clock time, a part of the day only says whether it is before or after noon.
    parts_of_day = "EVERY&_morning/_afternoon/_evening/_midday/_night"
    if (times or hours) and "_afternoon/_evening" in clause.take_all(parts_of_day):
        times = [t.replace(hour=t.hour % 12 + 12) for t in times]
        hours = [hour % 12 + 12 for hour in hours]
    if len(times) == 1 and "start" in fields and fields.get("end") == fields["start"] + ONE_DAY:
        fields["start"] = datetime.combine(fields["start"].date(), times.pop())
        fields["end"] = fields["start"] + timedelta(seconds=min(context.grid.step_seconds, 3600))
    return (*hours, *(clock_time.hour for clock_time in times))


def _take_exceptions(clause: Phrase) -> list[Scope]:
    """Take "except on weekends", and return the weekdays."""
    pattern = "(EXCEPT for/on/in/at/during* | not on/in/at/during) EVERY/DAY (LIST EVERY/DAY)*"
    excluded = [getattr(value, "recurrence", value) for value in clause.find(pattern).get_values()]
    for name, cycle in _CYCLES.items():
        if excluded and all(
            s and s.model_dump(exclude_defaults=True).keys() == {name} for s in excluded
        ):
            clause.take(pattern)
            rest = set(cycle).difference(*(getattr(scope, name) for scope in excluded))
            return [Scope.model_validate({name: sorted(rest)})]
    return []


def _take_condition(clause: Phrase, context: ParserContext) -> Condition | None:
    when, column = "(IF&!unless | on/in/during day/hour with/when/of)", "COL&!TARGET"
    patterns = [
        f"{when} {column} .? ABOVE/BELOW NUM",
        f"{when} {column} BE/gets/goes? DEGREE? HIGHER/LOWER",
        f"({when} (there is)? | with | BELIEVE | ^) <EXTENT> {column} (?= .)",
    ]
    for pattern in patterns[: 2 + bool(context.target or "COL .* COL" in clause)]:
        if (match := clause.find(pattern)) and len(names := match.get_values("COL")[0]) == 1:
            clause.take(pattern)
            threshold = next((number.value for number in match.get_values("NUM")), None)
            is_low = "BELOW" in match if threshold is not None else "LOWER/little" in match
            return Condition(column=names[0], side="low" if is_low else "high", threshold=threshold)
    condition = find_weather_condition(clause, context)
    if condition and condition.column != context.target:
        clause.take("<WEATHER>")
        return condition
    return None


def find_weather_condition(clause: Phrase, context: ParserContext) -> Condition | None:
    """Return the condition of a word such as "cold", if exactly one column measures it."""
    for words, names in _WEATHER_COLUMNS.items():
        columns = [name for name in context.end_rows if names & set(split_column_name(name))]
        if (word := clause.find(f"{words} (?! NUM)")) and len(columns) == 1:
            return Condition(column=columns[0], side="low" if "COLD/CALM" in word else "high")
    return None


def check_scope(clause: Phrase, scope: Scope, context: ParserContext) -> tuple[str, ...]:
    """Return doubts where `scope` may not be the periods and series that `clause` names."""
    text, clock = clause.original, context.clock
    days, times = text.find_all("DAY"), text.find_all("EVERY/TIME")
    length = scope.end - scope.start if scope.start and scope.end else ONE_DAY
    is_range = "<EDGE> to/UNTIL/DASH <EDGE>" in text
    is_mixed = (
        (days[1:] and (times[1:] or "DAY LIST .? DAY" not in text) and not is_range)
        or "DAY .? SIZE .? DAY | DAY on/in/for/of DAY | EXCEPT .* DAY/EVERY at/on? SCOPE" in text
        or ("DAY&HOLIDAY" in text and scope.weekdays)
        or ("EVERY LIST EVERY" in text and scope.hours and scope.weekdays)
        or (is_range and length > 300 * ONE_DAY > 300 * timedelta(seconds=clock.step_seconds / 2))
    )
    return list_doubts(
        *((True, date.doubt) for date in text.get_values("DAY")),
        (
            "SIZE .* SUBJECT/COL (?! must/can/can_not) .* FINITE .* DAY/TIME" in text,
            "I cannot tell where the order ends.",
        ),
        (context.grid.unit != "second" and scope.hours, "The data has no times of day."),
        (scope.hours and "MINUTES" in text, "I can select only whole hours."),
        (
            "(^ | !UNTIL&!to) (DAY&_end | end of)" in text,
            "I cannot tell which days the end of the period covers.",
        ),
        ("CUT/take SIZE from DAY $" in text, "I took “from” to mean from then on."),
        (is_mixed, "I cannot tell how the periods combine."),
        (
            sum(len(values) > 1 for _, values in scope.keys) > 1,
            "I cannot tell how the series combine.",
        ),
        (scope.end and scope.end <= clock.now, "That period ends before the forecast starts."),
        (length <= timedelta(), "That period ends before it starts."),
    )
