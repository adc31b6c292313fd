"""Decides what each clause is to the others: a command, a reason, an aside or a qualifier.

A reason is stored as text and never parsed. A clause that may qualify a change makes it pending.
"""

from dataclasses import replace

from castclaw_gui.domain.commands import MutatingCommand
from castclaw_gui.language.clauses import Clause
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, ask_question, list_doubts
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.matcher import ORDER_RULES


def assign_roles(clauses: list[Clause], context: ParserContext) -> list[Reading]:
    """Return the readings of `clauses`, with reasons stored and remarks set aside."""
    if any(clause.reading.rule == "query" for clause in clauses):
        clauses = [_question_exclusion(clause) for clause in clauses]
    orders = [
        c
        for c in clauses
        if c.reading.rule in ORDER_RULES and c.reading.commands and not c.is_reason
    ]
    if orders:
        main = min(orders, key=_get_order_precedence)
        readings = _attach_reasons(clauses, main, context)
    else:
        readings = [_set_aside(clause, clauses) for clause in clauses]
    doubts = [
        f"“{clause.text.text}” is a question, and a question changes nothing."
        for clause, reading in zip(clauses, readings, strict=True)
        if "ASKED&!SUPPOSED" in clause.text and _is_change(reading, context)
    ]
    if any("RETRACT" in clause.text and not clause.reading.rule for clause in clauses[1:]):
        doubts.append("You may have taken that back.")
    return [*readings, Reading(doubts=tuple(doubts))]


def _question_exclusion(clause: Clause) -> Clause:
    """Return `clause` with a question if it may only narrow a query: "leaving May out"."""
    if clause.reading.rule != "abnormal" or "^ ING" not in clause.text:
        return clause
    text = f"Does “{clause.text.text}” apply only to the question? If so, add “except …” to it."
    return clause._replace(reading=ask_question(text))


def _get_order_precedence(order: Clause) -> tuple[bool, ...]:
    return (
        "<IMPERATIVE>" not in order.text,
        bool(order.reading.unread),
        order.reading.rule != "override",
    )


def _is_change(reading: Reading, context: ParserContext) -> bool:
    is_new_task = bool(reading.task_settings and context.horizon)
    return is_new_task or any(isinstance(command, MutatingCommand) for command in reading.commands)


def _set_aside(clause: Clause, clauses: list[Clause]) -> Reading:
    """Return the reading of a clause in a message without orders, or a notice if it is a remark."""
    text, connector, reading = clause
    other_clauses = [other for other in clauses if other is not clause and not other.is_reason]
    rules = {other.reading.rule for other in other_clauses} - {""}
    is_doubtful_belief = reading.rule == "hypothesis" and bool(reading.doubts)
    has_unread_order = any(not c.reading.rule and "<IMPERATIVE>" in c.text for c in other_clauses)
    # In "the total for Q2, online only", the last words narrow the question.
    is_narrowing = "query" in rules and reading.rule in ("", "question")
    is_narrowing &= "UNKNOWN/QUALIFYING&!ASIDE&!or&!said" in text and "<QUESTION>" not in text
    if (is_doubtful_belief and has_unread_order) or (
        is_narrowing and "<REMARK> | EVENT" not in text and not clause.is_reason
    ):
        return Reading(unread=text.text)
    # In "the cheapest hours, with prices", the last words name what the answer holds anyway.
    if (
        "query" in rules
        and not reading.rule
        and "^ with/and (TARGET/QUERY_WORD/NEUTRAL/BAND)+ $" in text
    ):
        return Reading()
    # In "commission is 2% of revenue, so how much is that?", the remark is what is asked about.
    is_referred_to = any(
        c.reading.rule == "query" and "<REFERENCE>" in c.text for c in other_clauses
    )
    if is_referred_to and "SIZE" in text and not (reading.is_complete or clause.is_reason):
        return Reading(unread=text.text)
    if reading.rule == "stop" and "then" in connector and "task" in rules:
        return Reading()
    if "BACKGROUND" in text:
        is_aside = not any(getattr(command, "direction", None) for command in reading.commands)
    elif not (rules and (reading.rule or reading.unread)):
        is_aside = False
    elif clause.is_reason or "<DEADLINE>" in text:
        is_aside = True
    elif reading.rule == "question" or (reading.rule == "query" and rules & {"stop", "what_if"}):
        # A question with no subject of its own, as in "what do I tell them?", adds nothing.
        is_empty = "VALUE/RECORD_TOPIC/DECISION_TOPIC&!TARGET" not in text
        is_aside = is_empty and bool(rules & {"query", "what_if", "stop"})
    elif rules & {"query", "operation", "submit", "stop", "define", "what_if"}:
        remark = "^ (?! .* VALUE) .* EVENT" if "LPAREN" in connector else "<REMARK> | ^ EVENT"
        is_aside = bool(reading.unread or is_doubtful_belief or reading.is_guess) and remark in text
    else:
        is_aside = not reading.rule and "<PERSONAL_REMARK>" in text
    return Reading(notices=(f"I took “{text.text}” as an aside.",)) if is_aside else reading


def _attach_reasons(clauses: list[Clause], main: Clause, context: ParserContext) -> list[Reading]:
    """Store each remark on the order before it or, with none, on the first order."""
    readings: list[Reading] = []
    reasons: dict[int | None, Phrase] = {}
    owner, follows_remark = None, False
    for index, clause in enumerate(clauses):
        text, connector, _ = clause
        role = _classify_clause(clause, main, owner is not None, context)
        if role is None:
            reasons[owner] = reasons.get(owner, text[:0]) + text
        elif role.rule:
            # "We restock and add 200 on Friday" may be one remark.
            is_continuation = follows_remark and "PERIOD/RPAREN" not in connector
            is_continuation &= owner is not None or "and/then" in connector
            is_quoted = text.message[: text.tokens[0].start].endswith(tuple('"“[('))
            role = role.add_doubts(
                (is_continuation, "I cannot tell where the reason ends."),
                (is_quoted and clauses[1:] and role.rule == "override", "That may be a quotation."),
            )
            owner = index if role.rule in ORDER_RULES else owner
        readings.append(role or Reading())
        follows_remark = role is None
    first = next(index for index, reading in enumerate(readings) if reading.rule in ORDER_RULES)
    for key, reason in reasons.items():
        index = first if key is None else key
        readings[index] = _store_reason(readings[index], clauses[index].text, reason, context)
    return readings


def _classify_clause(
    clause: Clause, main: Clause, follows_order: bool, context: ParserContext
) -> Reading | None:
    """Return the reading of a clause beside an order, or None if the clause is a reason."""
    text, connector, reading = clause
    if clause is main:
        return reading
    is_override = main.reading.rule in ("override", "abnormal", "planning")
    doubt = f"I cannot tell how “{text.text}” bears on the order."
    qualifier = Reading(unread=text.text, doubts=(doubt,))
    filler = "NEUTRAL/PRO_RATA/adjust" if follows_order else "<FILLER>/CORRECTION&!if&!maybe"
    if not is_override:
        filler += "| ^ do_not/never? CAP/FLOOR/LIMIT/ABOVE/BELOW PRONOUN/FORECAST/to/at* $"
    if clause.is_reason or not text.without(filler):
        return None if clause.is_reason else Reading()
    if follows_order and "<AMENDMENT>" + "| ^ skip/omit/leave/exclude" * is_override in text:
        return qualifier
    is_bracketed = is_override and "LPAREN" in connector
    if reading.rule and not is_bracketed and _is_independent(clause, main, context):
        is_contrast = "but" in connector and "DAY/SERIES" in main.text and "DAY/SERIES" not in text
        return reading.add_doubts((is_contrast and _is_change(reading, context), doubt))
    is_name = len(text.without("<FILLER>")) < 3 and "<STATEMENT> | SIZE/DAY/EVENT" not in text
    is_name &= "^ agreed/confirmed/requested/approved" not in text
    is_command = "^ !FINITE&!SUBJECT&!INFLECTED&!THE&!NEUTRAL me/it (?! FINITE)" in text
    is_command |= "<IMPERATIVE>" in text and not reading.rule
    is_conjoined = "AND&!so" in connector and text.tokens[0].start < main.text.tokens[-1].end + 8
    if "<QUALIFIER> | <NARROWING>" in text or (is_name and context.key_values):
        return qualifier
    if follows_order and (is_command or is_conjoined):
        return qualifier
    is_separate = not is_override or (follows_order and "PERIOD" in connector)
    is_belief = reading.rule == "hypothesis" and "HEDGE" in text and is_separate
    is_order = reading.is_complete and _is_change(reading, context) and not reading.doubts
    doubt = f"I cannot tell whether “{text.text}” is an order or a remark."
    return reading.add_doubts((True, doubt)) if is_belief or is_order else None


def _is_independent(clause: Clause, main: Clause, context: ParserContext) -> bool:
    """Return whether a clause beside an order is plainly a request of its own."""
    text, connector, reading = clause
    if reading.rule in ("query", "question"):
        is_relative = "^ which/who/when" in text and "PERIOD" not in connector
        return "ASKED/SHOW" in text and not is_relative
    if "COMPLETED" in text or ("<IMPERATIVE>" in text and "^ SERIES <CHANGE_VERB>&!up" not in text):
        return True
    if reading.task_settings:
        is_first_task = not context.horizon and "<QUALIFIER>" not in text
        return is_first_task or "^ FORECAST | ^ COL? for? next SPAN" in text
    if main.reading.rule != "override":
        is_plain = not (reading.unread or reading.doubts or "^ we/they" in text)
        return "HEDGE" in text if reading.rule == "hypothesis" else is_plain
    is_alike = "EQUALS" in text or not ("<IMPERATIVE>" in main.text or "<STATEMENT>" in text)
    return reading.is_complete and (
        is_alike if reading.rule == "override" else reading.rule != "constraint"
    )


def _store_reason(order: Reading, text: Phrase, reason: Phrase, context: ParserContext) -> Reading:
    clock, periods = context.clock, [date.future for date in reason.get_values("DAY")]
    is_dated = "^ FROM/UNTIL DAY" in reason or any(
        not context.horizon or (end > clock.now and start < clock.end) for start, end in periods
    )
    is_event = "EVENT" in reason and "SERIES/ALL" not in text and order.rule == "override"
    is_timed = (is_event or "EVERY/TIME/BLOCK" in reason) and "EVERY/TIME/BLOCK" not in text
    doubts = order.doubts + list_doubts(
        (
            (is_dated or is_timed) and "<DATED>" not in text,
            "The order names no period, but its reason may.",
        ),
        (
            "SERIES" in reason and "SERIES" not in text,
            "The order names no series, but its reason does.",
        ),
    )
    commands = tuple(
        command.model_copy(
            update={"reason": ", ".join(filter(None, (command.reason, reason.text)))}
        )
        if hasattr(command, "reason")
        else command
        for command in order.commands
    )
    notices = list_doubts((commands == order.commands, f"I took “{reason.text}” as the reason."))
    return replace(order, commands=commands, doubts=doubts, notices=order.notices + notices)
