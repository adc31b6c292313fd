"""The slots of a query that say what is measured, and what it is compared with."""

from typing import Any

from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.scope import Tense, get_block_name, take_scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.periods import UNIT_SECONDS, Period, get_calendar_period

type Slots = dict[str, Any]

_PIVOTS = (
    "against/than/relative_to/same_as/compared/minus/stack_up/alongside/next_to",
    "COMPARE&!ABOVE&!BELOW .* <OPERAND_HEAD> QUERY_WORD? LIST/with/to (?= <OPERAND_HEAD>)",
    "BLOCK/EVERY/SERIES LIST (?= .+ spread/difference/gap/delta/ratio)",
    "TIME/EVERY&CLOCK .{0,3} over (?= TIME) | COMPARE&!over .* BLOCK .? over (?= BLOCK)",
    "COMPARE/GROWTH/far in/of? TARGET/SHARE/BE/SUBJECT* from/to/with/on/over/since",
    "ABOVE/BELOW/REACH/on_track/off/far_off&!over&!top&!do&!sell (or ABOVE/BELOW)? for/to? REACH?"
    " (?= .? COL&!TARGET | SUPPLIED/USUAL)",
    "over (?= SUPPLIED) | ABOVE/BELOW&!over&!past&!top | tops/match"
    "| DAY on/over (?= DAY) | GROWTH .* DAY .* on/over (?= DAY) | (?= same .? DAY/SPAN)",
)
"""What precedes the other operand, in order of precedence."""


def take_measures(clause: Phrase, context: ParserContext) -> tuple[str, ...]:
    """Take the names of what is measured, other than the active forecast."""
    if clause.take("RECENT/_yesterday/_last UNIT/cycle? FORECAST/version/run/cycle&!VALUE"):
        return ("previous",)
    names = clause.take_all("COL/MEASURE&!TARGET").list_items()
    if "MEASURE" in clause.original:
        clause.take_all("MEASURE_NOUN")
    names += ["supplied"] * (context.has_prior and bool(clause.take_all("SUPPLIED")))
    if names and "OURS/FORECAST/TARGET LIST | LIST OURS/FORECAST/TARGET" in clause:
        names.insert(0, "forecast")
    is_listed = "ACTUAL LIST COL | COL LIST ACTUAL" in clause.original
    if clause.take_all("ACTUAL") and (is_listed or not names):
        names.append("actual")
    if context.has_generic_target:
        clause.take_all("MEASURE_NOUN")
    return tuple(dict.fromkeys(map(context.get_measure_name, names)))


def take_comparison(clause: Phrase, slots: Slots, context: ParserContext, tense: Tense) -> Slots:
    """Take the other operand of a comparison, and return the `Query` fields that name it."""
    is_change = "GROWTH&!up&!down | up/down .* on/from/against/SHARE" in clause
    is_scored, is_explained = "metrics" in slots, "explain" in slots
    baselines = {
        "without_overrides": is_scored and "OVERRIDE_NOUN" in clause,
        "previous_period": "PERIOD_OVER_PERIOD" in clause,
        "previous": is_explained
        and (("what change" in clause and "DAY" not in clause) or _has_moved(clause, context)),
        "last_year": "YEAR_OVER_YEAR/grow/growth/shrink" in clause,
    }
    fields: Slots = next(({"compare_to": name} for name in baselines if baselines[name]), {})
    if other := _take_other_operand(clause, is_explained or is_change, is_scored):
        fields = _read_operand(other, clause, context, tense)
    elif is_scored and context.has_prior and "SUPPLIED" in clause and "OURS/beat" in clause:
        fields = {"compare_to": take_measures(clause, context)[0]}
    elif (
        "^ (?! .* MAX/MIN .* MAX/MIN) .* variance/shortfall/gap" in clause
        and len(plans := [*filter(context.is_forecast_column, context.end_rows)]) == 1
        and not fields
    ):
        fields = {"compare_to": context.get_measure_name(plans[0])}
    if fields:
        clause.take_all("<COMPARISON_FILLER>/far/off/worse&!MAX&!MIN&!BLOCK | tops")
    if fields.keys() & {"compare_to", "compare_scope"} and "rank" in slots and not is_scored:
        fields["rank_by"] = "percent" if is_change else "difference"
        fields |= {"rank": "lowest"} if "MAX shortfall/miss" in clause.original else {}
    return fields


def _has_moved(clause: Phrase, context: ParserContext) -> bool:
    """Return whether `clause` asks why the forecast of a future period has changed."""
    is_future = all(date.future.end > context.clock.now for date in clause.get_values("DAY"))
    is_future &= not any(
        date.past.end <= context.clock.now for date in clause.get_values("DAY&_last")
    )
    return context.has_earlier_forecast and is_future and "<MOVED>" in clause.original


def _take_other_operand(clause: Phrase, is_change: bool, is_scored: bool) -> Phrase:
    # The other operand of a change is where it starts: "from 2017 to 2018".
    change = "<CHANGE_START>"
    if is_change and (start := clause.take(change)):
        clause.take("from/between (?= to)")
        return start
    gap = "NEUTRAL/MEAN/SUM/with/against/what/PAST&!VALUE&!FORECAST&!OURS*?"
    matches = (
        clause.take(f"({pivot}) {gap} [<OPERAND>]") for pivot in _PIVOTS[: 2 if is_scored else None]
    )
    return next(filter(None, matches), clause[:0])


def _read_operand(other: Phrase, clause: Phrase, context: ParserContext, tense: Tense) -> Slots:
    """Return the fields for `other`. Its parts that the first operand lacks go back to `clause`."""
    fields: Slots = {}
    measures = [name for name in take_measures(other, context) if name != "actual"]
    if versions := other.take("VER").get_values():
        fields["compare_version"] = versions[0]
    elif measures or "USUAL&!MEAN" in other:
        fields["compare_to"] = measures[0] if measures else "usual"
    elif "OURS/FORECAST" in other and "SCOPE" not in other:
        fields["compare_to"] = "forecast"
    elif "RECENT NUM | ^ !VALUE* RECENT !VALUE* $" in other:
        return {"compare_to": "previous_period"}
    block = other.take("BLOCK&!MAX_ONLY")
    if block and fields and "BLOCK" not in clause:
        clause.append(block)
    elif block and get_block_name(block) not in map(get_block_name, clause.find_all("BLOCK")):
        fields["compare_block"] = get_block_name(block)
    if "DAY" in clause and "DAY&_year/_fy" not in clause:
        # In "H1 against H2 next year", the year is that of both.
        clause.append(other.find("DAY&!_year of/in? [DAY&_year&_next/_this]"))
    own_keys = {keys[0][0] for keys in clause.get_values("SERIES")}
    parts = [
        (part, keys[0][0] in own_keys)
        for part in other.find_all("SERIES")
        for keys in part.get_values()
    ]
    parts += [
        (other.find(f"{kind} (.* {kind})?"), kind in clause) for kind in ("DAY/SPAN", "EVERY/TIME")
    ]
    # "NSW against VIC in March" compares states, but "the peak against yesterday's base" days too.
    if fields.keys() - {"compare_block"} or any(part and differs for part, differs in parts):
        for part in (part for part, differs in parts if part and not differs):
            other.take_tokens(part)
            clause.append(part)
    elif fields and "DAY&_yesterday/_today/_last" not in other:
        clause.append(other.take_all("SCOPE"))
    return fields | (
        _read_other_scope(other, clause, context, tense) if "SCOPE/SPAN" in other else {}
    )


def _read_other_scope(other: Phrase, clause: Phrase, context: ParserContext, tense: Tense) -> Slots:
    clock, text, dates = context.clock, other.original, other.get_values("DAY")
    lags = [date.length for date in dates if date.length and date.length.count < 0]
    lags += other.find("SPAN ago/earlier").get_values()
    if lags and lags[0].unit == "year" and abs(lags[0].count) == 1:
        return {"compare_to": "last_year"}
    first_scope = take_scope(clause[:], context, tense)
    scope = take_scope(other, context, "past" if "DAY&_today | ACTUAL" in text else "nearest")
    period = Period(first_scope.start or clock.now, first_scope.end or clock.end)
    if lags:
        is_part = (period.end - period.start).total_seconds() < 0.9 * UNIT_SECONDS[lags[0].unit]
        if "SIMILAR/SPAN" in text or (is_part and "MEAN" not in clause.original):
            shifted = period.shift(lags[0].unit, -round(abs(lags[0].count)))
            scope = scope.model_copy(update=shifted._asdict())
    elif dates and scope.start and scope.end and first_scope.start:
        resolved = Period(scope.start, scope.end)
        if dates[0].cycle == "year" and "DAY&_fy" in clause:
            # In "H2 FY18 against H1", the year is that of both.
            year = get_calendar_period(first_scope.start, "year", 0, clock.fiscal_year_end)
            resolved = resolved.align("year", year.start)
        elif "SIMILAR" in text:
            resolved = period.shift("year", resolved.start.year - period.start.year)
        elif "why" in clause and dates[0].past.end == period.start:
            resolved = dates[0].past
        if resolved == period:
            resolved = dates[0].past if dates[0].past != period else period.shift("year", -1)
        scope = scope.model_copy(update=resolved._asdict())
    return {"compare_scope": scope} if scope != Scope() else {}
