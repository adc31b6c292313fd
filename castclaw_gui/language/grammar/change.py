"""Rules that change values: overrides, what-ifs on a covariate, and edits of the history."""

from typing import Any

from castclaw_gui.domain.commands import Abnormal, Override, WhatIf
from castclaw_gui.domain.operations import Blend
from castclaw_gui.domain.recipe import PRIOR
from castclaw_gui.domain.scope import Scope
from castclaw_gui.domain.value_edit import ValueEdit
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, ask_question, create_reading, list_doubts
from castclaw_gui.language.grammar.scope import (
    check_scope,
    count_steps,
    find_scope_unit,
    find_weather_condition,
    is_period_total,
    take_scope,
)
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.periods import UNIT_SECONDS, find_calendar_unit


def read_size(clause: Phrase, value: float, direction: int) -> dict[str, float]:
    """Return the clause's one size as a new `value`, or as a signed `percent` or `amount`."""
    size = clause.find("to/by? SIZE")
    is_number = "NUM" in size
    if "by NUM" in size and "multiply/scale" in clause and not direction:
        return {"percent": round(100 * (value - 1), 9)}
    is_signed = "PLUS | by MINUS | PCT&MINUS" in size or (
        "MINUS" in size and "SET/EQUALS/be/LANDS/at&!TRANSFER" not in clause
    )
    if "to" not in size and (direction or is_signed):
        return {"amount" if is_number else "percent": -abs(value) if direction < 0 else value}
    return {"value": value} if is_number and ("by" not in size or "replace" in clause) else {}


def build_override(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read an order to set or shift forecast values."""
    verb = clause.find("<ORDER_VERB>")
    clause.take("EVENLY [over/across/between SPAN/UNIT&DEFINITE]")
    scope = take_scope(clause, context)
    is_each_step = _take_step_unit(clause, context)
    sizes = clause.get_values("SIZE")
    if "^ raise/cut by PCT PRONOUN $" in clause and context.previous_task.horizon:
        return None
    if len(sizes) != 1 or "DAY/NODATE/SPAN" + "| COL&!TARGET" * bool(context.target) in clause:
        return None
    value, unit_doubt = context.convert_number(sizes[0])
    is_up, is_down = (
        f"SIZE UNKNOWN/MEASURE_NOUN/ORDER_WORD/TARGET? {word} (?! as/for) | ^ {verb_class}"
        f"| {word} (.{{0,3}} by | COL/of)? SIZE"
        in clause
        or verb_class in verb
        for word, verb_class in (("UP", "RAISE"), ("DOWN", "CUT"))
    )
    if "credit_note | put .* PCT on | put down NUM" in clause.original:
        is_up, is_down = "PCT on" in clause, "credit_note" in clause
    is_up |= not is_down and "further SIZE | stick NUM on | TRANSFER one_off NUM" in clause
    # A new value would be near the present level.
    is_up |= "put NUM on" in clause and 0 < (value or 0) < 0.3 * (context.recent_level or 0)
    is_selected = scope != Scope() or "ALL" in clause
    if not (verb or (is_selected and "PLUS/MINUS" in clause and "FINITE" not in clause)):
        is_level = is_selected and "be/is NUM" in clause and not (is_up or is_down)
        return _ask_kind(clause.original.text) if is_level else None
    fields: dict[str, Any] = {} if value is None else read_size(clause, value, is_up - is_down)
    if not fields or (
        "value" in fields and not (is_selected or "MEAN/SUM/BLOCK" in clause.original)
    ):
        return _ask_direction(clause) if "by SIZE" in clause and "SET" in verb else None
    spread_doubt = (
        "" if "percent" in fields or is_each_step else _spread_size(fields, clause, scope, context)
    )
    size = clause.find("SIZE").text
    is_change = (
        "TRANSFER !VALUE? NUM | MINUS | put NUM on" in clause
        and "to/at/be/SYMBOL NUM" not in clause
    )
    doubts = check_scope(clause, scope, context) + list_doubts(
        (True, unit_doubt),
        (
            (is_up and (is_down or "MINUS" in clause))
            or (is_down and "PLUS" in clause)
            or ("value" in fields and "UP/DOWN&!CUT&!RAISE (?! to/for/in/as)" in clause),
            "I cannot tell whether that is up or down.",
        ),
        (
            not (verb or context.is_amount) and "NUM&MINUS" in clause and "by" not in clause,
            f"I took {size} as a change.",
        ),
        (
            is_change and ("value" in fields or "put NUM on" in clause),
            f"I cannot tell whether {size} is the new value.",
        ),
        (True, spread_doubt),
    )
    clause.take("<ORDER_VERB>")
    clause.take_all("SIZE/UP/DOWN/LANDS/COL/SUM/set")
    return create_reading(Override(scope=scope, **fields), doubts=doubts)


def _spread_size(
    fields: dict[str, Any], clause: Phrase, scope: Scope, context: ParserContext
) -> str:
    """Mark in `fields` a size that is the total or the mean of its period. Return any doubt."""
    text, name, step_count = clause.original, next(iter(fields)), count_steps(scope, context)
    size = clause.find("SIZE").text
    if name == "value" and (clause.take_all("MEAN") or "BLOCK (?! hour)" in text) and fields[name]:
        fields["mean"] = True
        if "parallel/shift" in text:
            return f"I can reach an average of {size} only by scaling, not by an equal shift."
        doubt = f"I took {size} as the average; say “each” for every step."
        return doubt * ("MEAN/LANDS" not in text)
    is_plain = context.is_amount and step_count > 1.5 and not (scope.hours or scope.weekdays)
    is_period = is_plain and "DAY .* DAY" not in text and find_scope_unit(scope)
    is_stated = "SUM&!overall | EVENLY" in clause
    fields["total"] = bool(
        is_stated
        or (is_period and "amount" in context.target_kinds)
        or is_period_total(fields.get("value", 0), scope, context)
    )
    if "EVENLY" in clause:
        fields |= {name: fields[name] / max(1, round(step_count)), "total": False}
    extent = "the whole period; say “each” for every step" if fields["total"] else "every step"
    return f"I took {size} for {extent}." * bool(name == "amount" and is_period and not is_stated)


def _take_step_unit(clause: Phrase, context: ParserContext) -> bool:
    """Take "each" or "per day", and return whether the size is said to apply to every step."""
    units = [u for u in UNIT_SECONDS if abs(UNIT_SECONDS[u] / context.step_seconds - 1) < 0.5]
    unit = "UNIT" if "PCT" in clause else "/".join([*units, "step", "value"]).replace(" ", "_")
    span = "/".join(f"_{name}" for name in ("step", *units)).replace(" ", "_")
    return bool(clause.take_all(f"EACH {unit} | SPAN&_a/_an&{span} | each/flat/apiece (?! UNIT)"))


def _ask_kind(quote: str) -> Reading:
    return ask_question(
        f"Should I set “{quote}” by hand, or test it as a belief?",
        Set_it=f"Override: {quote}",
        Test_it=f"Hypothesis: {quote}",
    )


def _ask_direction(clause: Phrase) -> Reading:
    rest = clause.original.without("^ .*? <CHANGE_VERB>").text
    return ask_question(
        f"Is “{clause.original.text}” up or down?", Up=f"Raise {rest}", Down=f"Cut {rest}"
    )


def build_transfer(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "move 10 from April into March" as two overrides."""
    source = clause.take("from/out_of/off DAY") or clause.take("DAY")
    destination, number = clause.take("to/into/onto DAY"), clause.take("NUM").get_value()
    amount, unit_doubt = context.convert_number(number) if number else (None, "")
    if not (source and destination and amount):
        return None
    shared = clause.take_all("SERIES")
    scopes = [take_scope(period[-1:] + shared, context) for period in (source, destination)]
    overrides = (
        Override(scope=scope, amount=sign * amount, total=True)
        for scope, sign in zip(scopes, (-1, 1), strict=True)
    )
    doubts = check_scope(source, scopes[0], context) + check_scope(destination, scopes[1], context)
    doubts += list_doubts((True, unit_doubt))
    clause.take_all("MOVE/forward/back/out")
    return create_reading(*overrides, doubts=doubts)


def build_substitution(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read an order to use, or to blend in, other columns or models."""
    scope = take_scope(clause, context)
    clause.take("(NUM&THE | all NUM) (?= COL/SUPPLIED/model)")
    if "PCT COL .* PCT COL" in clause:
        clause.take("BLEND [COL/SUPPLIED] PCT")
    if "^ !SIZE* NUM !SIZE* $ | NUM to NUM" in clause:
        return None
    weights = [number.value for number in clause.take_all("SIZE").get_values()]
    weights += clause.take("SPLIT").list_items()
    members: list[str] = []
    for member in clause.take_all("COL/SUPPLIED/MODEL/OURS").find_all("."):
        names = member.get_values("COL") or [tuple(member.get_values("MODEL"))]
        is_supplied = "SUPPLIED&!COL" in member and context.has_prior
        members += ["forecast"] if "TARGET/OURS" in member else [PRIOR] if is_supplied else names[0]
    other_members = [name for name in dict.fromkeys(members) if name != "forecast"]
    is_blend = bool(clause.take_all("BLEND")) or len(weights) > 1
    if not other_members or (weights and not is_blend):
        return None
    column = context.prior_column if other_members == [PRIOR] else other_members[0]
    if other_members[1:] or column not in context.end_rows:
        members = members if len(members) > 1 else ["forecast", *members]
        if not (is_blend and scope == Scope() and len(weights) in (0, len(members))):
            return None
        return create_reading(Blend(members=tuple(members), weights=tuple(weights)))
    if not context.is_forecast_column(column):
        return None
    index = members.index(other_members[0]) if len(members) == len(weights) else -1
    weight = weights[index] / (sum(weights) if weights[1:] else 100) if weights else 0.5
    if not 0 < weight <= 1:
        return None
    clause.take_all("SET/go_with/follow/match/copy/same_as/align/in_line/half")
    override = Override(scope=scope, column=column, weight=weight if is_blend else 1)
    return create_reading(override, doubts=check_scope(clause, scope, context))


def build_closure(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "Cafes is delisted from September" as an override to zero that awaits confirmation."""
    scope, text = take_scope(clause, context), clause.original.text
    if not (context.horizon and scope.start and scope.start < context.clock.end):
        return None
    if (scope.end or context.clock.end) <= context.clock.now or "VALUE&!TARGET" in clause:
        return None
    doubts = (*check_scope(clause, scope, context), f"I took “{text}” to mean 0.")
    return create_reading(Override(scope=scope, value=0, reason=text), doubts=doubts)


def build_rounding(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "round to the nearest thousand"."""
    scope = take_scope(clause, context)
    multiple = clause.take_all("round | nearest | NUM").get_values()
    if not multiple or multiple[0].value <= 0:
        return None
    value, doubt = context.convert_number(multiple[0])
    doubts = check_scope(clause, scope, context) + list_doubts((True, doubt))
    return create_reading(Override(scope=scope, multiple=value), doubts=doubts) if value else None


def build_reference_day(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "use 8 September for 1 October", or "make tomorrow like last Sunday"."""
    source = clause.take(
        "REFERENCE_DAY/by/on/with/from [DAY] (?! .* DAY) | use/copy/take/apply .{0,3}? [DAY]"
    )
    if not source or "DAY" not in clause:
        return None
    day, scope = source.get_values()[0].past, take_scope(clause, context)
    if day.start >= context.clock.now or find_calendar_unit(*day) != "day":
        return None
    clause.take_all("REFERENCE_DAY/SET/treat/model/base")
    override = Override(scope=scope, reference_day=day.start.date())
    return create_reading(
        override, doubts=check_scope(clause.original.without("DAY") + clause, scope, context)
    )


def build_what_if(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read another value of a covariate: "what if wind drops by 20%", or "5 degrees colder"."""
    sizes, felt = clause.get_values("SIZE"), find_weather_condition(clause, context)
    columns = set(clause.take_all("COL&!TARGET").list_items())
    if not columns and (felt or "SIZE&_c/_degrees/_degree/_deg" in clause):
        felt = felt or find_weather_condition(clause.find("SIZE").add_tags("HOT"), context)
        columns = {felt.column} if felt else set()
    if len(sizes) != 1 or len(columns) != 1 or context.target in (None, *columns):
        return None
    column = columns.pop()
    is_statement = context.is_forecast_column(column) or ("FINITE" in clause and not felt)
    if is_statement and "SUPPOSED/HEDGE" not in clause:
        return None
    direction = ("HIGHER/UP/RAISE/HOT/WINDY/SUNNY/RAINY" in clause) - (
        "LOWER/DOWN/CUT/COLD/CALM" in clause
    )
    # A column that names no unit is taken to be in megawatts, which only a scenario may assume.
    value = sizes[0].to_column_unit(column) or sizes[0].to_column_unit("mw") or 0
    fields = read_size(clause, value, direction)
    clause.take_all("HIGHER/LOWER/UP/DOWN/RAISE/CUT/<WEATHER>")
    scope = take_scope(clause, context)
    clause.take("SIZE")
    if not fields:
        return ask_question(
            f"Should {column} be higher or lower, and by how much?",
            Higher=f"{clause.original.text} higher",
            Lower=f"{clause.original.text} lower",
        )
    return create_reading(WhatIf.model_validate({"column": column, "scope": scope, **fields}))


def build_flag_what_if(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "what if we run a promotion on Cola", or "what if there is no promotion"."""
    names = clause.take("COL&!TARGET").list_items()
    if not names and clause.take("promo/promotion/promote"):
        names = [name for name in context.flag_columns if "promo" in name.lower()]
    if len(names) != 1 or names[0] not in context.flag_columns:
        return None
    is_off = clause.take("no/not/do_not/without/WITHDRAW/skip/stop/off")
    scope = take_scope(clause, context)
    return create_reading(WhatIf(column=names[0], value=float(not is_off), scope=scope))


def build_abnormal(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a statement that past periods are not representative."""
    scope, now = take_scope(clause, context, "past"), context.clock.now
    start = scope.start or (scope.end and context.grid.get_wall_times([0])[0].to_pydatetime())
    if not start or start >= now or scope != Scope(start=scope.start, end=scope.end):
        return None
    is_order = "IGNORE/remove/drop/delete/strip/leave/throw" in clause
    doubts = list_doubts(
        (
            not is_order and "ABNORMAL/mark/treat/flag" not in clause,
            f"“{clause.original.text}” may be only a remark.",
        )
    )
    reason = clause.original.text if "ABNORMAL/EVENT" in clause else ""
    return create_reading(
        Abnormal(start=start, end=min(scope.end or now, now), reason=reason), doubts=doubts
    )


def build_value_edit(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a correction, deletion or confirmation of a value in the history."""
    date, scope = clause.get_values("DAY")[0], take_scope(clause, context, "past")
    is_covered = date.future.start < context.clock.end and date.future.end > context.clock.now
    if not (context.horizon and scope.start and scope.end) or scope.start >= context.clock.now:
        return None
    is_one_step = (scope.end - scope.start).total_seconds() < 1.5 * context.grid.step_seconds
    numbers, attributes = clause.take("NUM").get_values(), context.attribute_names
    names = [v[0] for column, v in scope.keys if len(v) == 1 and column not in attributes]
    key_count = len(context.key_values) - len(attributes)
    if (is_covered and "was/ACTUAL" not in clause) or len(names) < key_count:
        return None
    fields: dict[str, Any] = {"action": "delete" if "delete" in clause else "confirm"}
    if numbers and is_one_step:
        fields = {"value": context.convert_number(numbers[0])[0]}
    elif numbers or "delete/real/genuine" not in clause:
        return None
    end = None if is_one_step else scope.end
    edit = ValueEdit(start=scope.start, end=end, series=" / ".join(names) or None, **fields)
    return Reading(task_settings={"value_edits": (edit,)})
