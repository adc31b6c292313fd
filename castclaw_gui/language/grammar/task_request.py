"""The rule that asks for a forecast, or changes the task's settings."""

from datetime import datetime
from typing import Any

from castclaw_gui.context.regions import find_calendar_codes
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.language.grammar.operation import get_export_format
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, list_doubts
from castclaw_gui.language.grammar.scope import find_unit, find_weather_condition, resolve_edge
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import get_patterns
from castclaw_gui.language.lexer.periods import ONE_DAY, Period
from castclaw_gui.language.lexer.quantities import Duration

type Settings = dict[str, Any]

MAX_REGION_WORD_COUNT = 5


def build_task(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a request for a forecast: its target, its horizon and any other setting."""
    text = clause.original
    clause.take_all("<REJECTED_VALUE>")
    settings = _take_settings(clause, context)
    has_verb = "FORECAST | ^ model" in clause
    is_past = any(date.future.end <= context.clock.now for date in clause.get_values("DAY"))
    if "NOT&!no | no (?! $ | VALUE/no)" in clause or (is_past and not has_verb):
        return None
    if "^ WH BE" in clause and not (settings or "SPAN/DAY/next/expect" in clause):
        return None
    if "^ WH&!what_about&!how_about" in clause and (
        "COL/FORECAST/will/SPAN/UNKNOWN/MEASURE_NOUN" not in clause
        or "MAX/MIN/AFFECT/ERROR&!best | COL move .? COL" in clause
    ):
        return None
    settings |= _take_horizon(clause, context, has_verb)
    is_request = (
        has_verb or "WANT/will/going_to/how_much/how_many" in clause or "SPAN | DAY&_next" in text
    )
    settings |= _take_target(clause, context, is_request)
    is_partial = bool(clause.without("<TASK_FILLER>"))
    has_substance = settings.keys() - {"target", "asked_for"} or settings.get("target")
    if not (has_verb or has_substance or "same/switch" in text):
        return Reading() if len(clause) < len(text) and not (is_partial or settings) else None
    if context.horizon and not has_verb:
        is_unchanged = settings == {"target": (context.target,)} and not context.open_question
        if is_unchanged or any(map(context.is_forecast_column, settings.get("target", ()))):
            return None
    if is_partial and not (settings and (has_verb or (is_request and "VALUE" not in clause))):
        return None
    is_doubtful = context.horizon and not _is_plain_request(text, settings, context)
    doubts = list_doubts((is_doubtful, "The message does not plainly ask for another task."))
    return Reading(
        task_settings=settings or {"horizon": None}, doubts=doubts, is_guess="asked_for" in settings
    )


def _is_plain_request(text: Phrase, settings: Settings, context: ParserContext) -> bool:
    """Return whether a clause that changes the task is more than a remark or a request to see."""
    if context.open_question and context.open_question.option:
        return True
    names = settings.keys() - {"target" * (settings.get("target") == (context.target,))}
    is_remark = (
        "SUBJECT/PRONOUN BE/has/have/had/got/will/take/did/do/go (?! known) | in SPAN | wait"
    )
    is_lookup = "<OPENING> show/tell/PLOT/see/list | SUM/MEAN"
    if "<EXPLICIT_REQUEST>" in text or "<FIGURES>" in text:
        return "<EXPLICIT_REQUEST>" in text
    if names & {"target", "horizon", "granularity", "gap"}:
        has_length = "SPAN | UNTIL/to end? of? DAY/TIME | DAY .* as_well/too" in text
        is_known_ahead = any(
            context.end_rows[n] > context.end_row for n in settings.get("target", ())
        )
        if is_known_ahead or isinstance(settings.get("gap"), Period):
            return False
        return {"granularity", "horizon"} <= names or (
            has_length and f"{is_lookup} | {is_remark}" not in text
        )
    if "lookback" in names:
        return "<LOOKBACK_CUE>" in text and f"{is_lookup} | {is_remark}" not in text
    return is_remark not in text


def _take_settings(clause: Phrase, context: ParserContext) -> Settings:
    """Take every setting but the target and the horizon."""
    negation = "WITHOUT/no/reset/clear/default/automatic any/that/extra/SPLIT/SPAN*"
    unset = [
        n
        for n, word in get_patterns("unset_settings").items()
        if clause.take(f"{negation} {word} limit/window? (?! of/to/at)")
    ]
    unset += ["lookback"] * bool(clause.take("ALL of? available? (history | data $)"))
    unset += ["models"] * bool(clause.take("all/any model"))
    settings: Settings = {"unset": tuple(unset)} if unset else {}
    settings |= _take_lengths(clause) | _take_covariates(clause) | _take_country(clause)
    if period := clause.take("GROUP/EACH/into UNIT | to/in/at UNIT&PLURAL | at UNIT level"):
        settings["granularity"] = find_unit(period)
        settings["aggregate"] = clause.select({"sum": "SUM", "mean": "MEAN"})
        clause.take_all("SUM" if "SUM" in clause else "MEAN")
        clause.take_all("granularity/resolution/frequency/basis/resample/group/GROUP")
    for name, kind, words in (
        ("quantiles", "LEVELS", "add/including/include/widen/BAND/report"),
        ("metric", "METRIC", "SCORE"),
        ("models", "MODEL", "MODEL_NOUN/family/prefer/stick/stick_with/modelling/modeling"),
        ("split", "SPLIT", "split/train/val/validation/test/ratio/chronological/chronologically"),
    ):
        # A second split stays unread, whereas the other settings are lists.
        if match := (clause.take if kind == "SPLIT" else clause.take_all)(kind):
            values = sorted(match.list_items()) if kind == "LEVELS" else match.get_values()
            settings[name] = values[0] if kind == "SPLIT" else tuple(dict.fromkeys(values))
            clause.take_all(words)
    if formats := clause.take_all("FORMAT&!json&!png&!svg").find_all("."):
        settings["outputs"] = tuple(dict.fromkeys(map(get_export_format, formats)))
        clause.take_all("EXPORT/report/format/sheet")
    if issue := clause.take("issue/made/bid/submit/gate_closure !VALUE{0,3} TIME (EACH day)?"):
        settings["issued_at"] = issue.get_values()[0]
    clause.take_all("GROUP/for* KEY (LIST KEY)*")
    return settings


def _take_lengths(clause: Phrase) -> Settings:
    settings: Settings = {}
    for name, pattern in get_patterns("length_settings").items():
        # A match that holds a second value, such as a date, is left unread.
        if len((match := clause.find(pattern)).get_values()) == 1:
            clause.take_all(pattern)
            [length] = match.get_values()
            settings[name] = (
                length if isinstance(length, Duration) else Duration(length.value, "step")
            )
    recent = "<LOOKBACK_PERIOD>"
    if (dates := clause.find(recent).get_values()) and dates[0].length:
        clause.take(recent)
        settings["lookback"] = Duration(1, dates[0].length.unit)
    if dates := clause.take("everything/data/history FROM/after DAY ONWARD?").get_values():
        settings["lookback"] = dates[0].past
    if "lookback" in settings:
        clause.take_all("HISTORY/LOOKBACK_WORD/USING/look_at/CAP")
    if clause.take("WITHOUT/no gap"):
        settings["gap"] = Duration(0, "step")
    return settings


def _take_covariates(clause: Phrase) -> Settings:
    settings: Settings = {}
    for name, pattern in get_patterns("covariates").items():
        # After "is" or "as", the word "vendor" is a role, and names no column.
        candidates = clause.find(pattern).without("BE/as .* SUPPLIED").get_values("COL")
        is_target = (
            name == "helpers"
            and len(clause.find_all("COL")) == len(candidates)
            and "COVARIATE/considering" not in clause
        )
        if candidates and all(len(names) == 1 for names in candidates) and not is_target:
            clause.take(pattern)
            columns = tuple(names[0] for names in candidates)
            settings[name] = columns[0] if name in ("prior_column", "reference") else columns
    return settings


def _take_country(clause: Phrase) -> Settings:
    holidays = "EVERY&HOLIDAY"
    clause.take(f"considering [{holidays}] $")
    if clause.take(f"WITHOUT/no any? {holidays}"):
        return {"country": "none"}
    if holidays not in clause:
        return {}
    # The longest name comes first: "New South Wales" is not "Wales".
    for count in range(MAX_REGION_WORD_COUNT, 0, -1):
        for pattern in (
            f"[.{{{count}}}] {holidays}",
            f"{holidays} calendar? of/for/in/from [.{{{count}}}]",
        ):
            name = clause.find(pattern)
            words = "China" if "^ china $" in name else name.text.removeprefix("the ")
            if name and len(codes := find_calendar_codes(words)) == 1:
                clause.take(pattern)
                clause.take_all(f"{holidays} | include/including/add/account/consider/calendar")
                return {"country": codes[0]}
    return {}


def _take_horizon(clause: Phrase, context: ParserContext, has_verb: bool) -> Settings:
    settings: Settings = {}
    clause.take("[from SPAN/NUM] to SPAN/NUM")
    start = clause.take("FROM/between <EDGE> (?= .* DAY/SPAN) | SPAN [FROM <EDGE>]")
    if start and (moment := resolve_edge(start, context).start) > context.clock.now:
        settings["gap"] = Period(moment, moment)
    is_scalable = context.horizon and ("horizon" in clause or context.previous_task.horizon)
    if is_scalable and (scaled := clause.take("^ (?! .* SCOPE) .*? [raise/cut by PCT]")):
        ratio = 1 + scaled.get_values()[0].value / (100 if "raise" in scaled else -100)
        return {"horizon": Duration(context.horizon * ratio, "step")}
    verbs = "EXTEND" if context.horizon else "extend/lengthen"
    if longer := clause.take(f"{verbs} .{{0,4}}? [by SPAN] | <EXTRA_LENGTH>"):
        return settings | {"horizon": longer.get_values()[0], "longer": True}
    if "<NO_HORIZON>" in clause:
        return settings
    if "SPAN" in clause:
        return settings | _take_duration(clause, context)
    return settings | _take_end(clause, context, has_verb)


def _take_duration(clause: Phrase, context: ParserContext) -> Settings:
    lengths = list(dict.fromkeys(clause.get_values("SPAN")))
    is_compound = len(lengths) == len({length.unit for length in lengths}) == 2
    if is_compound and clause.take("SPAN LIST/plus? SPAN"):
        return {"horizon": lengths[0], "and": lengths[1]}
    if len(lengths) > 1 or "for/next DAY !VALUE{3,} SPAN" in clause:
        return {}
    clause.take_all("(no? further/longer than | CAP/FLOOR)? SPAN")
    # In "tomorrow's 24 hours" the date adds nothing, but a later one would.
    if any(date.future.start <= context.clock.now for date in clause.get_values("DAY")[:1]):
        clause.take("DAY")
    return {"horizon": lengths[0]}


def _take_end(clause: Phrase, context: ParserContext, has_verb: bool) -> Settings:
    now, dates = context.clock.now, clause.get_values("DAY")
    if len({date.future.end <= now for date in dates}) > 1:
        return {}
    if edges := clause.find_all("UNTIL/to? <EDGE>"):
        clause.take_all("<EDGE> EVERY?")
        # In "tomorrow's 24 hourly prices", the count adds nothing.
        counts = [number.value for number in clause.original.find("DAY [NUM]").get_values()]
        if counts == [DAY_SECONDS / context.step_seconds]:
            clause.take("NUM")
        length = dates[0].length if len(edges) == 1 and "^ DAY" in edges[0] else None
        last = max((resolve_edge(edge, context) for edge in edges), key=lambda period: period.end)
        return {"horizon": length if length and length.count > 0 else last}
    if times := clause.take("UNTIL/to TIME").get_values():
        end = datetime.combine(now.date(), times[0])
        return {"horizon": Period(*[end + ONE_DAY * (end < now)] * 2)}
    pattern = (
        "horizon/h <SETTING_LINK> NUM | NUM ahead/horizon/out | next NUM (?= $ | of/for/COL)"
        + "| COL for/COMMA? [NUM] $" * has_verb
    )
    if (numbers := clause.find(pattern).get_values("NUM")) and not numbers[0].unit:
        clause.take(pattern)
        return {"horizon": Duration(numbers[0].value, "step")}
    return {}


def _take_target(clause: Phrase, context: ParserContext, is_request: bool) -> Settings:
    """Take the columns, or else the words for a thing that is no column: "gas price in Spain"."""
    unknown = "UNKNOWN/EVENT/MEASURE_NOUN/ENERGY/HOT/RAINY/loss&!<TASK_FILLER>&!ING"
    pattern = (
        f"{unknown}+ COL {unknown}* | COL of/in/for/minus? ING? {unknown}+"
        if "COL" in clause
        else f"{unknown} (.* {unknown})?"
    )
    if condition := find_weather_condition(clause.find("how <WEATHER>"), context):
        clause.take("<WEATHER>")
        return {"target": (condition.column,)}
    if (
        is_request
        and "<STATEMENT>" not in clause.without("WH .* | will")
        and 0 < len(clause.find(pattern)) <= 5
    ):
        return {"target": (), "asked_for": clause.take(pattern).text}
    columns = clause.take_all("(MAX/MIN)? COL").list_items()
    return {"target": tuple(dict.fromkeys(columns))} if columns else {}
