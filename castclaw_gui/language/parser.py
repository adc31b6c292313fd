"""Reads a message's clauses, splitting those that run on and joining those that belong together."""

from collections.abc import Iterator
from dataclasses import replace

from castclaw_gui.language.clauses import Clause, split_clauses
from castclaw_gui.language.grammar.hypothesis import convert_belief
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.tokenizer import Token, tokenize_message
from castclaw_gui.language.matcher import ORDER_RULES, read_phrase

MAX_SPLIT_COUNT = 6
MAX_JOINED_TOKEN_COUNT = 60
_JOINS = (
    # "Set 2018 to 4000, spread pro rata."
    ("<PLAIN> .* PRO_RATA", "override"),
    # "On weekends, keep it under 45k."
    (
        "<TIGHT>&first_fragment | <TIGHT>&second_fragment&!first_task",
        "what_if override constraint correction query define hypothesis abnormal",
    ),
    ("<TIGHT>&first_open&second_open | SUPPOSED <TIGHT> | BLEND .* <TIGHT>", ""),
    ("^ !SIZE* SUPPOSED <TIGHT> !SIZE&!COL* SIZE !COL* $", "hypothesis"),
    ("<TIGHT>&first_correction/first_task SIZE/by+ $", ""),
    # "Above 0 and below 90."
    ("<PLAIN>&first_constraint ABOVE/BELOW SIZE $ | <PLAIN>&RANGE", "constraint"),
    ("NAME .* <PLAIN> .* NAME | ^ !VALUE* HISTORY !VALUE* <PLAIN>", "operation task"),
    # "The total for 2018, and how does it compare with last year?"
    (
        "^ (?! .* INDEPENDENT) .* (<TIGHT>&first_query/second_query"
        "| <PLAIN>&first_query/second_query (!VALUE&!BLOCK | LEVELS)* $)",
        "query",
    ),
    # "A heatwave is coming, so expect more load."
    (
        "^ (?! .* RETRACT) .* (SEAM&first_hypothesis&second_remark | SEAM&first_remark"
        "&second_hypothesis) | SEAM&first_hypothesis&second_hypothesis (?! .* SCOPE)"
        "| SEAM&first_hypothesis&second_hypothesis&FOLLOWS/UNDIRECTED",
        "hypothesis",
    ),
    ("SEAM&first_question&second_question . $", "question"),
    ("LIFECYCLE .* <TIGHT> | <TIGHT> LIFECYCLE | <TIGHT>&first_review", "planning review"),
)
"""Patterns over two clauses and the seam between them, with the rules that may read them as one."""
_INVERTED_JOINS = (
    # "Friday is 900, put that in."
    ("<PLAIN> <APPLY>", "override constraint"),
    ("<PLAIN>&first_abnormal (?! .* VALUE) .* IGNORE/leave/ABNORMAL/EVENT", "abnormal"),
    ("<PLAIN>&first_question/first_query/first_check&second_check .{1,3} $", "check"),
    # "Monday looks low. Why?"
    (
        "FINITE .* SEAM&first_remark/first_hypothesis&second_question/second_query !VALUE+ $",
        "query question",
    ),
)
"""The same, where the second clause holds the verb."""


def parse_message(message: str, context: ParserContext) -> list[Clause]:
    """Return the clauses of `message`, each with its reading."""
    linked: list[Clause] = []
    for clause in split_clauses(Phrase(message, tokenize_message(message, context))):
        previous = linked[-1] if linked else clause._replace(text=clause.text[:0])
        is_correction = "^ CORRECTION/OPENER/also+ $" in previous.text
        if is_correction and (not previous.reading.rule or "VALUE" in clause.text):
            linked[-1] = previous._replace(reading=Reading())
            clause = clause._replace(text=clause.text.add_tags("CORRECTED"))
        if previous.reading.rule == "task":
            # What is attached to a request is required of it.
            clause.text.update_tags("^ stay/remain? ABOVE/BELOW/between SIZE", add="REQUIRED")
        for part in _read_run_on(clause, context):
            linked.append(part)
            while linked[1:] and (joined := _join_clauses(linked[-2], linked[-1], context)):
                linked[-2:] = [joined]
            if linked[1:]:
                linked[-2:] = _complete_ellipsis(linked[-2], linked[-1], context)
    return linked


def _read_run_on(clause: Clause, context: ParserContext) -> list[Clause]:
    """Read `clause` as one or, where that leaves words unread, as two without punctuation."""
    text = clause.text
    whole = clause._replace(reading=read_phrase(text, context))
    is_dated = "SCOPE/SPAN .* HOLIDAY | HOLIDAY .* DAY" in text
    if clause.is_reason or (whole.reading.is_complete and not is_dated):
        return [whole]
    for pattern in ("<PURPOSE>", "<CAUSE>"):
        aside = (rest := text[:]).take(pattern)
        if aside and rest and (is_dated or "^ for HOLIDAY $" not in aside):
            rule = read_phrase(rest[:], context).rule
            if (rule in ORDER_RULES and "ENDED" not in rest) or (rule and pattern == "<PURPOSE>"):
                reason = Clause(aside[1:], aside[:1].add_tags("CAUSE"), Reading(unread=aside.text))
                return [*_read_run_on(clause._replace(text=rest[:]), context), reason]
    starts = [match.start for match in text.locate("<CLAUSE_START>") if match.start]
    is_settled = whole.reading.is_complete or whole.reading.rule == "check"
    for start in starts[: 0 if is_settled else MAX_SPLIT_COUNT]:
        head = clause._replace(text=text[:start], reading=read_phrase(text[:start], context))
        rest = text[start:].add_tags(*["REQUIRED"] * (head.reading.rule == "task"))
        tail = Clause(rest, text[:0], read_phrase(rest, context))
        if _is_two_clauses(head, tail, whole.reading):
            return [tail] if head.reading.rule == "check" else [head, tail]
    return [whole]


def _is_two_clauses(head: Clause, tail: Clause, whole: Reading) -> bool:
    if head.reading.rule == "task" and "COL/SPAN/DAY" in head.text and not head.reading.unread:
        # "Forecast the price for a day with a floor of 0."
        is_request = "FORECAST/WANT/SHOW/WH/do/run | COL .* SPAN | ^ SPAN/DAY .* COL" in head.text
        is_rider = tail.reading.rule == "constraint" or "^ i/assuming" in tail.text
        return is_request and is_rider and "CHANCE/IF" not in head.text + tail.text
    if (
        tail.reading.is_complete
        and tail.reading.rule in ("query", "task")
        and "VALUE/ERROR" in tail.text
    ):
        # "The desk is asking where we see the peak."
        is_report = "VALUE/BLOCK/NOT/SUM/MEAN/MAX/MIN/CHANCE | <QUESTION>" not in head.text
        is_report &= "^ AUX" not in head.text and (
            whole.rule != "hypothesis" or "^ ask" in tail.text
        )
        return is_report and "^ DESIRE/ask/WH" in tail.text
    is_request = head.reading.rule in ("query", "operation") and "VALUE/FORMAT" in head.text
    is_remark = "^ SUBJECT/DESIRE !VALUE&!BLOCK+ $" in tail.text
    return head.reading.is_complete and is_request and is_remark


def _join_clauses(first: Clause, second: Clause, context: ParserContext) -> Clause | None:
    """Return two neighbours as one clause, if a join applies and a rule reads all of it."""
    both = first.text + second.text
    if len(both) > MAX_JOINED_TOKEN_COUNT or "BACKGROUND" in both:
        return None
    pair = first.text + Phrase(both.message, [_create_seam(first, second)]) + second.text
    if "<PLAIN>&first_hypothesis <APPLY>" in pair and (order := convert_belief(first.reading)):
        return Clause(both, first.connector, order)
    for joins, text in ((_JOINS, both), (_INVERTED_JOINS, second.text + first.text)):
        for names in (names.split() for pattern, names in joins if pattern in pair):
            reading = read_phrase(text, context, *names)
            is_ordered = reading.rule == "override" and "SEAM (<APPLY> | .* PRO_RATA)" in pair
            is_ordered |= (
                "first_override&second_fragment" in pair
                and "SCOPE" not in first.text
                and (reading.rule, reading.unread) == ("override", first.reading.unread)
            )
            if reading.questions and "<PLAIN> <APPLY>" in pair:
                continue
            if reading.is_complete or is_ordered or (reading.rule in names and not reading.unread):
                return Clause(text, first.connector, reading)
    return None


def _create_seam(first: Clause, second: Clause) -> Token:
    """Return a token whose tags say how the two clauses were read, and what separates them."""
    tags, clauses = {"SEAM"}, (first, second)
    for position, (text, _, reading) in zip(("first", "second"), clauses, strict=True):
        is_open = not (reading.commands or reading.task_settings)
        is_remark = is_open and not reading.questions and "<IMPERATIVE>" not in text
        kinds = {reading.rule: True, "open": is_open, "remark": is_remark}
        kinds["fragment"] = "<FRAGMENT>" in text
        tags |= {f"{position}_{kind}" for kind, applies in kinds.items() if applies}
    commands = [command for clause in clauses for command in clause.reading.commands]
    fields = sorted([*command.model_dump(exclude_defaults=True)] for command in commands)
    is_request = any(c.reading.rule == "task" and "FORECAST/SPAN/WANT" in c.text for c in clauses)
    is_two_questions = all("VALUE/BLOCK" in c.text and "<QUESTION>" in c.text for c in clauses)
    conditions = {
        "PERIOD": "PERIOD" in second.connector,
        "REASON": first.is_reason or second.is_reason,
        "FOLLOWS": "so/CAUSE" in second.connector or "^ which/expect/PRONOUN" in second.text,
        "UNDIRECTED": not all(getattr(command, "direction", None) for command in commands),
        "RANGE": fields == [["max"], ["min"]],
        "INDEPENDENT": is_request
        or (is_two_questions and "compare" not in second.text)
        or any(c.reading.rule in ("define", "operation") for c in clauses),
    }
    return Token(frozenset(tags | {tag for tag, holds in conditions.items() if holds}), 0, 0)


def _complete_ellipsis(first: Clause, second: Clause, context: ParserContext) -> list[Clause]:
    """Return both clauses, the second with the words that it leaves to the first."""
    if "COMPLETED" in second.text or "CAUSE" in second.connector:
        return [first, second]
    for text, names, doubt in _list_completions(first, second):
        reading = read_phrase(text, context, *names.split())
        if reading.commands and reading.unread in ("", second.reading.unread):
            reading = replace(reading, doubts=reading.doubts + (doubt,) * bool(doubt))
            is_read = not (first.reading.questions or first.reading.unread)
            if "ENDED/HOLIDAY" in first.text or not (
                is_read and first.reading.rule in names.split()
            ):
                reason = Reading(unread=first.text.text)
                first = Clause(first.text, first.connector.add_tags("CAUSE"), reason)
            return [first, Clause(text.add_tags("COMPLETED"), second.connector, reading)]
    return [first, second]


def _list_completions(first: Clause, second: Clause) -> Iterator[tuple[Phrase, str, str]]:
    """Yield the second clause with words from the first, the rules for it, and any doubt."""
    before, text, rule = first.text, second.text, first.reading.rule
    is_remark = (
        "ENDED/HOLIDAY" in before or rule in ("", "hypothesis") or bool(first.reading.questions)
    )
    is_remark |= rule in ("query", "task") and bool(first.reading.unread or first.reading.is_guess)
    # "We are closed on Friday, so set it to 0": each part of the scope that is missing is borrowed.
    parts = {
        "SERIES": "SERIES (.* SERIES)?",
        "<DATED>": "<DATES>",
        "<HOURS>": "(<HOURS>) (LIST? (<HOURS>))*",
    }
    scope = sum((before.find(parts[kind]) for kind in parts if kind not in text), text[:0])
    if "from_then" in text or "start/begin on/in/from? DAY" in before:
        scope.update_tags("[DAY] !DAY* $", add="ONWARD_DATE")
    if (
        is_remark
        and scope
        and "SIZE" not in before
        and "^ (?! .* rest/other) .* PRONOUN/then/SIZE" in text
    ):
        is_event = "^ (?! .* said) .* (EVENT/ENDED/ABNORMAL/<WEATHER> | is down/out)" in before
        is_sure = (
            is_event
            and "SERIES/ONWARD_DATE" not in scope
            and len(scope) < 5
            and "SPAN" not in before
        )
        doubt = f"I took the periods and series from “{before.text}”."
        names = (
            "abnormal override"
            + " constraint" * ("those/these" in text)
            + " query" * ("ASKED" in text and "SCOPE" not in text.without("SERIES"))
        )
        yield scope + text, names, "" if is_sure and "SCOPE" not in text else doubt
    if (
        len(number := before.without("!NUM")) == 1
        and "NUM" not in text
        and rule != "task"
        and not (rule == "override" and first.reading.commands)
    ):
        # "The line trips at 70k, so never exceed that."
        limit = "ABOVE/BELOW/higher/lower/more/less PRONOUN? $ | that is .? CAP/FLOOR/limit $"
        if "CHANCE" in text:
            side = before.without("!ABOVE&!BELOW | over (?= SPAN/DAY)")
            period = before.without("!SCOPE&!SPAN&!BLOCK")
            yield text + side + number + period, "query", ""
        elif limit in text and not first.reading.commands:
            doubt = f"I took only the number from “{before.text}”." * ("SCOPE" in before)
            yield text.without("ABOVE/BELOW [PRONOUN]") + number, "constraint", doubt
    is_whole = second.reading.is_complete and "^ SCOPE/BLOCK+ to NUM $" not in text
    if is_whole or "<STATEMENT> | SUBJECT" in text:
        return
    if (
        rule == "override"
        and "SCOPE/BLOCK" in text
        and not _has_different_parts(before, text, "to SIZE", "by SIZE", "PCT")
    ):
        # "Set Monday to 8 and Friday to 9."
        is_unlike = _has_different_parts(before, text, "SERIES", "DAY", "EVERY/TIME")
        doubt = f"I cannot tell which periods and series “{text.text}” covers." * is_unlike
        yield before.find("<CHANGE_VERB>") + text, "override", doubt
    if rule == "check" and "RESIDUALS_TOPIC/COVERAGE_TOPIC/PROFILE_TOPIC/SIMILAR" in text:
        yield before.find("CHECK/compare") + text, "check", ""


def _has_different_parts(first: Phrase, second: Phrase, *patterns: str) -> bool:
    return any((pattern in first) != (pattern in second) for pattern in patterns)
