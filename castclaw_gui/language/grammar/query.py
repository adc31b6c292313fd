"""The rule of queries: fills the slots of a `Query` from a question or a noun phrase."""

from datetime import datetime

from castclaw_gui.domain.commands import CheckCommand, Command
from castclaw_gui.domain.query import SERIES_GROUP, Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.comparison import Slots, take_comparison, take_measures
from castclaw_gui.language.grammar.inquiry import find_similar_period
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.query_plan import expand_query
from castclaw_gui.language.grammar.reading import Reading
from castclaw_gui.language.grammar.scope import (
    Tense,
    count_steps,
    find_unit,
    find_weather_condition,
    get_block_name,
    take_scope,
)
from castclaw_gui.language.lexer.date_marks import UNKNOWN_FISCAL_YEAR
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import get_patterns
from castclaw_gui.language.lexer.periods import UNIT_SECONDS, find_calendar_unit

_EXTREMES = (
    ("high", "expensive/busy/hot/warm/windy", "at_most", "MAX"),
    ("low", "cheap/quiet/cold", "at_least", "MIN"),
)
"""Words that ask for the maximum or the minimum only in some positions."""
MAX_OFFERED_STEP_COUNT = 2000
"""For a question about a later step, no longer forecast is offered."""


def build_query(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a request for figures. Return None where it asks for another task instead."""
    clause.update_tags("^ next [SPAN] $", add="LOOKED_UP")
    text, slots = clause[:], _take_mode(clause)
    if not context.horizon or (
        "<NEW_TASK>" in text and not (slots and "SPAN" not in text.without("RECENT SPAN"))
    ):
        return None
    if context.previous_task.horizon and "^ METRIC $" in text:
        return None  # Just after a request for a forecast, a bare metric is its setting.
    clause.take_all("including/counting/plus DAY? ACTUAL | including DAY $")
    clause.take_all("(DAY .* [DAY ACTUAL LIST .* FORECAST] $) | [ACTUAL] LIST .* FORECAST")
    clause.take_all("<REDUNDANT>")
    adds_last_year = bool(clause.take("<AND_LAST_YEAR>"))
    tense = _get_tense(clause, slots)
    for word, synonyms, bound, tag in _EXTREMES:
        clause.update_tags(
            f"[{bound}] (?! .? NUM/COL) | how [{word}/{synonyms}] .* go/get/drop", add=tag
        )
        clause.update_tags(f"DAY [{word}] $ | {word}&DEFINITE (?= $ | for/of/on/DAY)", add=tag)
    is_block = "peak hour&PLURAL | peak block/period | MEAN | BLOCK&!peak&!peak_load" in clause
    is_block |= "level" in context.target_kinds and "when/time/which/UNIT&!PLURAL" not in clause
    if context.grid.unit != "second" or not is_block:
        clause.update_tags(
            "peak/peak_load" + "/base" * (context.grid.unit != "second"), add="MAX_ONLY"
        )
    _take_threshold(clause, slots, context)
    extreme = {} if slots.keys() & {"explain", "metrics"} else _take_extreme_step(clause, context)
    _take_grouping(clause, slots, context)
    slots |= take_comparison(clause, slots, context, tense) | extreme
    blocks = clause.find_all("BLOCK&!MAX_ONLY")
    # A single block narrows the scope of a query that has rows of its own.
    if len(blocks) > bool(slots.keys() & {"per", "rank", "count", "explain"}):
        slots["blocks"] = tuple(dict.fromkeys(map(get_block_name, blocks)))
        clause.take_all("BLOCK&!MAX_ONLY")
    levels = clause.take_all("LEVELS").list_items()
    _take_query_scope(clause, slots, context, tense)
    if mode := next((mode for mode in get_patterns("mode_words") if mode in slots), None):
        # These name no measure, so an unknown verb cannot be one.
        clause.take_all("SUBJECT/been/have/has/to [UNKNOWN&!PROPER&!THE] | UNKNOWN&ING")
        measures = take_measures(clause, context) if mode == "metrics" else ()
        slots["measures"] = tuple(
            name for name in measures if name not in ("actual", "previous")
        ) or ("forecast",)
        clause.take_all(
            f"{get_patterns('mode_words')[mode]}/MAX/MIN/SUM/MEAN/SHARE/SPAN/off/far/worse"
        )
    else:
        _take_measure(clause, slots, context)
        _take_aggregates(clause, slots, context)
    if slots["measures"] == (slots.get("compare_to"),) and "compare_scope" not in slots:
        # In "the plan against the budget", only the second word means the column.
        slots["measures"] = ("forecast",)
    query = Query.model_validate(slots)
    if not (mode or query.chance or _is_answerable(text, query, context)):
        return None
    commands: list[Command] = [*expand_query(text, query, levels, context)]
    if adds_last_year:
        commands += [c.model_copy(update={"compare_to": "last_year"}) for c in commands]
    if "<REVIEW>" in text and query.scope.start and not query.is_comparison:
        commands.insert(0, Query(measures=("actual",), scope=query.scope, per="horizon"))
    if "^ OPENER* compare/contrast with/to/against .? .? DAY $" in text.without("PRONOUN/FORECAST"):
        commands.append(CheckCommand(check="similar", period=find_similar_period(text, context)))
    return Reading(tuple(commands))


def _take_mode(clause: Phrase) -> Slots:
    if "<EXPLANATION>" in clause:
        return {"explain": True}
    if (
        "CHANCE&!ERROR | CHANCE .* NUM/COL" in clause
        or "<ACCURACY> | <REVIEW> (?! .* COL&!TARGET&!SUPPLIED)" not in clause
    ):
        return {}
    names = clause.take_all("METRIC").get_values()
    names += ["bias"] * ("BIAS/TOO_HIGH/TOO_LOW | <EITHER_SIDE>" in clause)
    names += ["coverage"] * bool(clause.take_all("coverage/BAND"))
    ranked = ["wape" if "KEY/worst_forecasts/best_forecasts" in clause else "mae"]
    default = ranked if "MAX/MIN/better/worse" in clause else ["mae", "wape", "bias"]
    default += ["mape"] * ("SHARE" in clause)
    supported = ("mae" if name in ("mase", "pinball") else name for name in names or default)
    return {"metrics": tuple(dict.fromkeys(supported))}


def _get_tense(clause: Phrase, slots: Slots) -> Tense:
    first_operand = clause.without("(COMPARE&!ABOVE&!BELOW | ABOVE/BELOW&!over DAY) .*")
    if "metrics" in slots or "DAY&_today" in first_operand:
        return "past"
    if "PAST/ACTUAL&!got" in first_operand and "FUTURE" not in first_operand:
        return "past"
    is_weekday = any(date.cycle == "week" for date in first_operand.get_values("DAY"))
    return "coming" if is_weekday or "FUTURE&!next&!likely" in first_operand else "nearest"


def _take_threshold(clause: Phrase, slots: Slots, context: ParserContext) -> None:
    """Take the side and the threshold of a chance, or of a count of steps."""
    counted = clause.find(
        "(COUNT .{0,3} | which/what/any .? | ^ SHOW? me?) [UNIT/time&PLURAL] | how_often"
        "| how_many of (?! .* KEY/SERIES) | ever&ASKED"
    )
    is_chance = "<CHANCE_QUESTION>" in clause
    if (
        slots
        or not (is_chance or counted)
        or "<THRESHOLD> | CHANCE .* ABOVE/BELOW/NUM | on_track" not in clause
    ):
        return
    is_below = "BELOW/negative/at_most | or DOWN" in clause
    slots["chance" if is_chance else "count"] = "below" if is_below else "above"
    if not is_chance and (unit := find_unit(counted)) and context.is_coarser(unit):
        slots["per"] = unit
    numbers = (
        clause.take("ABOVE/BELOW/REACH .? [NUM]") or clause.take("NUM") or clause.take("negative")
    )
    if numbers.text.isdecimal() and clause.find("DAY").text == str(int(numbers.text) + 1).zfill(4):
        # In "2018 comes in under 2017", the number is the year before.
        slots["compare_to"] = "last_year"
    elif numbers:
        slots["threshold"] = next((context.convert_number(n)[0] for n in numbers.get_values()), 0)
    if numbers:
        clause.take_all("ABOVE/BELOW/REACH/CAP/FLOOR/UP/DOWN/HIGHER/LOWER&!SCOPE")
    clause.take_all("CHANCE&!on_track&!on_course")


def _take_grouping(clause: Phrase, slots: Slots, context: ParserContext) -> None:
    """Take the keys and periods that get their own rows, and the order of those rows."""
    is_scored = "metrics" in slots
    clause.take("(?! GROUP) .? [KEY] combined/together | _all/_both/_every and/LIST? [KEY]")
    groups = list(dict.fromkeys(clause.take_all("KEY").get_values()))
    groups = [name for name in groups if name != SERIES_GROUP or len(groups) == 1]
    groups += ["weekday"] * bool(clause.take("WEEKDAY_GROUP | GROUP/which/MAX/MIN [_weekday]"))
    if context.key_values and "MAX/MIN .? FORECAST&PLURAL | worst_forecasts" in clause.original:
        groups = groups or [SERIES_GROUP]
    if "explain" in slots:
        return
    limit = clause.take("top/bottom/MAX/MIN&!BLOCK [NUM/SPAN] | [NUM/SPAN] MAX/MIN")
    unit = find_unit(
        limit
        + clause.find(
            "which/what/MAX/MIN .{0,2}? [UNIT | EVERY&_weekend] | which of [SPAN]"
            "| [UNIT] .* MAX/MIN"
        )
    )
    per = find_unit(
        clause.take_all("GROUP fiscal/calendar? UNIT | in UNIT&PLURAL | _a/_an&SPAN (?! ago)")
    )
    order = clause.find("MAX/MIN&!top&!BLOCK") or clause.find(
        "rank/top/sort/better/worse | peak (?= UNIT&!PLURAL)"
    )
    if groups and (side := clause.find("<SIDE_OF_PLAN>")):
        # The side is also the comparison, so it stays for `take_comparison`.
        slots["rank"] = "lowest" if "BELOW" in side else "highest"
        clause.take("[furthest/farthest/most/far] ABOVE/BELOW")
        order = side[:0]
    else:
        order = order or clause.find("which .* [HIGHER/LOWER]")[: len(groups)]
    is_compared = "COMPARE .* COL/SUPPLIED&!TARGET" in clause and (
        unit or "MAX/MIN miss/shortfall/gap/variance/difference/deviation" in clause
    )
    # "The best month of each series" is one maximum for each, and no ranking of the series.
    is_per_group = (
        "GROUP KEY" in clause.original and unit and not (is_scored or context.is_coarser(unit))
    )
    if (
        order
        and not is_per_group
        and (
            limit
            or "second/third MAX/MIN" in clause
            or groups
            or is_scored
            or is_compared
            or (unit and context.is_coarser(unit))
        )
    ):
        # The worst forecast has the highest error, and the fastest fall the lowest growth.
        is_lowest = "best/better/accurate" in clause if is_scored else "MIN/LOWER" in order
        slots["rank"] = "lowest" if is_lowest != ("decline/shrink/fall" in clause) else "highest"
        ordinals = [n for n, word in ((2, "second"), (3, "third")) if clause.take(word)]
        counts = ordinals + [
            getattr(value, "count", 0) or getattr(value, "value", 1) for value in limit.get_values()
        ]
        slots["limit"] = max(1, round(counts[0])) if counts else None
        clause.take_tokens(order)
        clause.take_all("MAX/MIN&!BLOCK")
        per = per or (None if groups else unit)
    if is_scored and per == "hour":
        groups, per = [*groups, per], None
    is_fiscal = "fiscal" in clause.original or (
        context.fiscal_year_end and "calendar | DAY&CLOCK&!_fy" not in clause.original
    )
    if per and (context.is_coarser(per) or (is_scored and "_a/MEAN" not in clause.original)):
        slots["per"] = "fiscal_year" if is_fiscal and per == "year" else per
    slots["group_by"] = tuple(groups)


def _take_query_scope(clause: Phrase, slots: Slots, context: ParserContext, tense: Tense) -> None:
    dates = clause.get_values("DAY")
    scope = take_scope(clause, context, tense)
    if "DAY to DAY" in clause.original and scope.start and scope.end:
        clause.take("NEXT SPAN | DAY&_week")
    if scope.end and not scope.start:
        # In "year to date through April", the other date gives the start.
        scope = scope.model_copy(update={"start": take_scope(clause, context, tense).start})
    now = context.clock.now
    is_under_way = scope.start and scope.start < now < (scope.end or datetime.max)
    if is_under_way and "<UP_TO_NOW>" in clause.original:
        scope = scope.model_copy(update={"end": now})
    if scope.start and scope.end and any(date.doubt == UNKNOWN_FISCAL_YEAR for date in dates):
        # The session asks when the fiscal year ends, and then resolves these.
        is_quarter = find_calendar_unit(scope.start, scope.end) == "quarter"
        slots["fiscal_year"] = scope.start.year
        slots["fiscal_quarter"] = scope.start.month // 3 + 1 if is_quarter else None
        scope = scope.model_copy(update={"start": None, "end": None})
    slots["scope"] = scope


def _take_extreme_step(clause: Phrase, context: ParserContext) -> Slots:
    """Take "on the coldest day", which selects the step where another column is extreme."""
    extreme = clause.take("<EXTREME_STEP>" + "| <EXTREME_CLAUSE>" * ("TARGET" in clause))
    if not extreme:
        return {}
    condition = find_weather_condition(extreme, context)
    name = condition.column if condition else next(iter(extreme.get_values("COL")), [""])[0]
    rank = "lowest" if "MIN" in extreme else "highest"
    return {"compare_to": name, "rank": rank, "rank_by": "other", "limit": 1}


def _take_measure(clause: Phrase, slots: Slots, context: ParserContext) -> None:
    if weight := clause.take("COL weighted/weight | weighted by COL").get_values():
        slots["weight_by"] = weight[0][0]
    if weather := find_weather_condition(clause, context):
        clause.take_all("<WEATHER>&!MAX&!MIN")
    is_history = "<HISTORY_QUESTION>" in clause
    default = "actual" if is_history and "FORECAST" not in clause else "forecast"
    slots["measures"] = take_measures(clause, context) or (weather.column if weather else default,)
    if slots["measures"] == ("actual",) and "compare_scope" in slots:
        # The other period may be in the forecast, which also covers the actuals.
        slots["measures"] = ("forecast",)
    is_open = not (slots["scope"].start or slots["scope"].end or is_history or "PAST" in clause)
    if is_open and not {"forecast", "actual", "previous"} & set(slots["measures"]):
        horizon = {"start": context.clock.now, "end": context.clock.end}
        slots["scope"] = slots["scope"].model_copy(update=horizon)
    slots["version"] = clause.take("VER").get_value()
    # A share is one of all series, so it cannot be one of another key's value.
    is_share = len(slots["scope"].keys) + len(slots["group_by"]) == 1
    is_percentage = "COMPARE/GROWTH/CHANCE/YEAR_OVER_YEAR" in clause.original
    slots["share"] = (
        (is_share or is_percentage) and bool(clause.take("SHARE")) and not is_percentage
    )


def _take_aggregates(clause: Phrase, slots: Slots, context: ParserContext) -> None:
    text = clause.original
    names = [name for name, words in get_patterns("aggregates").items() if clause.take_all(words)]
    if "EVERY&_peak" in text and "level" not in context.target_kinds:
        names = names or ["max"]
    is_compared = slots.keys() & {"compare_scope", "compare_block", "compare_to"}
    if "<RANGE>" in text and not is_compared:
        names = ["range"]
        clause.take_all("minus/less")
    if slots.get("weight_by"):
        names = ["mean"]
    is_periodic = "per" in slots and "rank" not in slots and "MEAN .* per/SPAN" in text
    if is_periodic and (names[1:] or context.is_amount):
        slots["average_periods"] = True
        names = [name for name in names if name != "mean"] or ["sum"]
    if "GROUP UNIT" in text and "per" not in slots and not slots["group_by"] and names == ["sum"]:
        names = []
    # In "the biggest month in total", the total is that over all series.
    slots["aggregates"] = tuple(n for n in names if n != "sum" or len(names) == 1 or "LIST" in text)


def _is_answerable(text: Phrase, query: Query, context: ParserContext) -> bool:
    """Return whether `query` asks for something, and the present forecast or data covers it."""
    scope, clock = query.scope, context.clock
    unit = find_unit(text.find("GROUP UNIT"))
    is_bare = query.model_copy(update={"scope": Scope()}) == Query(measures=query.measures)
    is_bare &= not unit and "SCOPE/SPAN/BLOCK/MEASURE" not in text
    if is_bare and not (
        "<ASKS>" in text
        and "FORECAST/TARGET/ACTUAL/BAND/SUPPLIED/number" in text
        and "LEVELS" not in text
    ):
        return False
    if unit and UNIT_SECONDS[unit] < 0.6 * context.step_seconds:
        return False
    if (scope.end or clock.end) <= clock.now or "actual" in query.measures:
        return True
    if ends := [context.end_rows[name] for name in query.measures if name in context.end_rows]:
        return min(ends) > context.end_row or (scope.start or clock.now) < clock.now
    if (
        "ASKED" in text
        and count_steps(scope.model_copy(update={"start": None}), context) > MAX_OFFERED_STEP_COUNT
    ):
        return True
    is_longer = "SPAN" in text and "RECENT" not in text and scope.end and scope.end > clock.end
    return not (
        (scope.start or clock.now) >= clock.end
        or (is_longer and "ASKED/WH/MAX/MIN/COMPARE" not in text)
    )
