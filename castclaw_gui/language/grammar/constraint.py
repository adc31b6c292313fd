"""The rules of hard limits, and the question of whether a limit is one."""

import operator
from typing import Any

from castclaw_gui.domain.commands import Command, Constraint, TaskCommand, Withdraw
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, ask_question, create_reading
from castclaw_gui.language.grammar.scope import check_scope, find_unit, is_period_total, take_scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import get_patterns
from castclaw_gui.language.lexer.periods import UNIT_SECONDS
from castclaw_gui.language.lexer.quantities import Number


def build_constraint(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a hard constraint, or ask whether a limit is one."""
    text, is_settled = clause.original, "LIMIT_LABEL" in clause
    is_hard = "<INSISTENCE>" in text and "<EXPECTATION>" not in text
    is_hedged = "<HEDGED_LIMIT>" in text
    if is_hedged and not (is_settled or "must/can_not/CAP/FLOOR/hard/limit/keep" in text):
        return None
    per, scope = _take_total_period(clause, context), take_scope(clause, context)
    replacing = clause.take("<REPLACING>")
    is_ramp = not replacing and "RAMP | by ABOVE" in clause
    if (is_ramp and "PCT" in clause) or (replacing and "by SIZE" in clause):
        return None
    limits, is_whole = _take_limits(clause), bool(clause.take("WHOLE"))
    if not (limits or is_whole) or "VALUE&!COL" + "&!SPAN" * is_ramp in clause:
        return None
    period = clause.find("EXCEPT/IF/during/until/after/before .+")
    if len(period.without("<FILLER>")) > 1 or "during UNKNOWN/EVENT" in period:
        return ask_question(
            f"I cannot tell which periods “{period.text}” means. Please say it again with dates,"
            " weekdays or hours."
        )
    if not per and any(
        isinstance(n, Number) and is_period_total(n.value, scope, context) for _, n in limits
    ):
        per = "horizon"
    subject = next(
        (c for c in text.get_values("COL") if all(c != limit for _, limit in limits)), ()
    )
    if subject and context.target and "TARGET" not in text:
        return ask_question(
            f"“{text.text}” is about {subject[0]}, but limits apply to the target,"
            f" {context.target}. Which did you mean?",
            The_target=text.text.replace(text.find("COL").text, context.target, 1),
        )
    fields = _convert_limits(
        limits, context.target or next(iter(subject), None), "max_step" * is_ramp, per
    )
    if isinstance(fields, Reading):
        return fields
    if not is_settled and (is_hedged or not is_hard or "been/seen/was/were/went/so_far" in text):
        return ask_question(
            f"Is “{text.text}” a hard limit, or a belief to test?",
            A_hard_limit=f"Hard limit: {text.text}",
            A_belief=f"Hypothesis: {text.text}",
        )
    is_aggregate = "^ !SIZE* base/baseload | ^ BLOCK (?! hour)" in text or (
        context.key_values and "SUM" in text and not per
    )
    doubts = check_scope(clause, scope, context)
    doubts += ("I took that as a limit on every step.",) * bool(is_aggregate)
    constraint = Constraint(whole=is_whole, scope=scope, **fields)
    withdrawn = _withdraw_replaced_limit(
        constraint, bool(replacing) or "<REPLACED>" in text, context
    )
    clause.take_all("HEDGE/PAST" if is_settled else "may/could")
    return create_reading(*withdrawn, constraint, subject=subject, doubts=doubts)


def _take_total_period(clause: Phrase, context: ParserContext) -> str | None:
    """Take the period of a total. Return None where the limit is on single values."""
    is_total = clause.take("SUM")
    per = find_unit(clause.take("EACH day/week/month | SPAN&_a&_day/_week/_month"))
    if per and (
        context.step_seconds > 0.9 * UNIT_SECONDS[per] or (not is_total and "EVERY/TIME" in clause)
    ):
        return None
    return per or ("horizon" if is_total else None)


def _take_limits(clause: Phrase) -> list[tuple[str, Any]]:
    """Take each limit, and return its side with a number or with candidate columns."""
    if "<RULES_OUT>" in clause and clause.take("IF"):
        clause.take("CLIP !VALUE* to/at NUM")
    clause.update_tags(
        ".+" if "<RULES_OUT>" in clause.original else "(<DENIAL> | from (?= ING)) [.+]",
        add="DENIED",
    )
    clause.take("CAP/FLOOR [from NUM] to NUM")
    if len(set(clause.find("ABOVE/BELOW NUM to NUM").get_values())) == 1:
        # "Raise anything below 30 to 30."
        clause.take("RAISE/CUT/SET")
        clause.take("to NUM")
        clause.update_tags(".+", add="DENIED")
    if pair := clause.take("SIZE to/DASH SIZE | NUM BELOW !SIZE BELOW NUM"):
        low, high = sorted(pair.get_values("SIZE"), key=lambda number: number.value)
        is_inside = ("DENIED" in pair) == bool(clause.take("outside/outside_of/leave"))
        return [("min", low), ("max", high)] if is_inside else []
    limits: list[tuple[str, Any]] = []
    while match := clause.take("bound .{0,2}? above/below by/at NUM"):
        limits.append(("max" if "above" in match else "min", match.get_values()[-1]))
    reach = "/reach/hit" * ("DENIED" in clause)
    while match := clause.take(f"ABOVE/BELOW{reach} <BOUND> | NUM or ABOVE/BELOW/UP/DOWN (?! NUM)"):
        before = Phrase(
            clause.message, (t for t in clause.tokens if t.start < match.tokens[0].start)
        )
        # An unknown word may turn the side round, as in "it is unthinkable to go above 90".
        if "DENIED" not in match and (
            before.without("<LIMIT_FILLER>/HEDGE") or "<DENIAL>" in clause
        ):
            return []
        is_upper = ("BELOW/DOWN" not in match) == ("DENIED" in match)
        limits.append(("max" if is_upper else "min", match.get_values()[-1]))
    for word, must_be_denied in (("negative", True), ("positive", False)):
        if (match := clause.take(word)) and ("DENIED" in match) == must_be_denied:
            limits.append(("min", Number(0)))
    if "NOT .{0,2} CAP/FLOOR/LIMIT&!at_most&!at_least (?! NUM) | not/do_not cap/limit" in clause:
        return limits
    return limits + _take_named_limits(clause, is_first=not limits)


def _take_named_limits(clause: Phrase, is_first: bool) -> list[tuple[str, Any]]:
    limits: list[tuple[str, Any]] = []
    # "0 min 100 max" names each side after its number.
    is_postfix = "SIZE" in clause.find("SIZE | <MAX_NAME> | <MIN_NAME>")
    for side, name in (("max", "<MAX_NAME>"), ("min", "<MIN_NAME>")):
        patterns = [
            f"{name} (!VALUE | COL){{0,7}}? SIZE",
            f"SIZE is/as/hard/absolute/legal/COL/should/be/must* {name}",
        ]
        for pattern in [
            *patterns[:: -1 if is_postfix else 1],
            f"{name} .{{0,4}} at/by/to its? COL&!TARGET",
        ]:
            if match := clause.take(pattern):
                limits.append((side, (match.get_values("SIZE") or match.get_values())[-1]))
                break
    loose = "LIMIT/up_to (!VALUE | COL){0,6}? SIZE | NUM is? .? LIMIT"
    if is_first and not limits and (numbers := clause.take(loose).get_values("SIZE")):
        limits.append(("max" if numbers[0].value > 0 else "min", numbers[0]))
    return limits


def _convert_limits(
    limits: list[tuple[str, Any]], column: str | None, ramp_field: str, per: str | None
) -> dict[str, Any] | Reading:
    fields: dict[str, Any] = {"per": per} if per and not ramp_field else {}
    unclear = ask_question("I could not tell which limit is meant. Say it as in “never above 100”.")
    for side, limit in limits:
        name = ramp_field or (f"total_{side}" if per else side)
        if not isinstance(limit, Number):
            name, value = f"{side}_column", limit[0] if len(limit) == 1 and name == side else None
        elif (value := limit.to_column_unit(column)) is None:
            return ask_question(
                f"What is {limit.value:g} {limit.unit.upper()} in the file's own unit? Please "
                "give the limit again as a plain number."
            )
        if value is None or fields.get(name, value) != value or (ramp_field and side == "min"):
            return unclear
        fields[name] = value
    return unclear if "min" in fields and fields["min"] == fields.get("max") else fields


def _withdraw_replaced_limit(
    new: Constraint, is_replacement: bool, context: ParserContext
) -> list[Command]:
    """Withdraw the bounds that `new` replaces. A looser bound always does."""
    for old in reversed(context.statements):
        if isinstance(old, Constraint) and old.scope == new.scope:
            sides = [
                side
                for side, is_looser in (("min", operator.lt), ("max", operator.gt))
                if None not in (pair := (getattr(new, side), getattr(old, side)))
                if is_replacement or is_looser(*pair)
            ]
            if sides:
                return withdraw_bounds(old, sides)
    return []


def withdraw_bounds(old: Constraint, sides: list[str]) -> list[Command]:
    """Return the commands that remove the bounds `sides` from `old` and keep its other limits."""
    rest = old.model_copy(update=dict.fromkeys(sides))
    return [Withdraw(what=old), *[rest] * (rest != Constraint(scope=old.scope, per=old.per))]


def build_switch(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a statement that turns a natural bound, or the closed periods, on or off."""
    for switch, pattern in get_patterns("switches").items():
        name, is_on = switch.rpartition("_")[0], switch.endswith("_on")
        if clause.take(pattern) and "<DENIAL>/BELIEVE/ASKED" not in clause:
            floors = [Withdraw(what=s) for s in context.statements if s == Constraint(min=0)]
            return create_reading(
                *floors * (name == "floor"), TaskCommand.model_validate({name: is_on})
            )
    return None
