"""Decides whether a message is a briefing, and converts it to pending changes."""

import re
from collections.abc import Sequence

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.question import Question
from castclaw_gui.language.interpreter import interpret_message
from castclaw_gui.language.lexer.interpretation import Interpretation, ParserContext

MAX_BRIEFING_LENGTH = 30_000
MAX_NOTICE_COUNT = 5
MIN_STATEMENT_LENGTH = 50
MIN_PROSE_LENGTH = 80
"""In a statement this long with unread words, the grammar's changes are fragments, not orders."""
MAX_CHAT_SENTENCE_COUNT = 3
"""A message with more sentences or lines is prose, unless at least half of them are orders."""

_SENTENCE_END = re.compile(r"[.!?]\s+|\n\s*")
_REQUEST = re.compile(r"(?i)(?:please |now )?(?:forecast|predict)\b")
_TASK_REQUEST = re.compile(r"(?i)(?<!the )(?<!is )(?<!this )\b(?:forecast|predict|horizon)\b")
_CLOSING_REQUEST = re.compile(r"(?i)(?:can|could) you \w+ (?:that|this|it) in[^.?]*\?")
"""As in "We are shut on Friday. Can you put that in the forecast?"."""
_CAVEAT = re.compile(r"(?i)\b(?:unaffected|not affect|forecast is for|called off|cancelled)")
"""The grammar would read these words as the reason of a change, and not as its withdrawal."""
_FIGURE_OR_DAY = re.compile(r"(?i)\d|day\b|tomorrow|tonight")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d")
_OPINION = re.compile(r"(?i)\b(?:I|think|suspect|believe|test|check)\b")
_ANNOUNCEMENT = re.compile(
    r"(?i)\b(?:(?<!never )will|shall|won't|\w+'ll|expect(?:ed to|ing)?|anticipate|assume|bounded"
    r"|(?:is|are) (?:closed|shut|offline|down) (?:on|from|for|until|between)"
    r"|(?:of|times|than) (?:the )?(?:normal|usual))\b"
)
_EXACT_TERMS = re.compile(
    r"(?i)\d[-/:]\d\d\b(?!%)|\d\w* (?:[a-z]{3,}|[ap]m)|[a-z]{3} \d\d?,|bounded|usual|normal"
)
"""A date, time or length in digits, a bound, or a size relative to the usual level."""
_QUESTION_OR_ORDER = re.compile(
    r"(?i)\?|\b(?:what if|(?:what|how)(?: would|'d|'?s)|show me|let me see)\b"
    r"|^(?:any|is|are|can|could|wh\w+|how)\b"
    r"|(?:^|[,.;:] |\b(?:so|please) )(?:set|make|put|raise|lower|cut|add|take|knock|increase|reduce"
    r"|cap|zero (?:that|it|out)|run|show|drop|remove|undo|force|override|forecast(?! for| is)"
    r"|predict|scale|spread|apply|lift|trim|bump|move|shift(?= it| the))\b(?! place)"
)


def interpret_briefing(
    message: str, parser_context: ParserContext, parsed: Interpretation
) -> Interpretation | None:
    """Return the changes that `message` states in prose, or None if it is no briefing.

    `parsed` is the grammar's reading. It stands for a short question or order, and for orders
    that are read without doubt.
    """
    if len(message) > MAX_BRIEFING_LENGTH:
        text = f"A briefing can have {MAX_BRIEFING_LENGTH:,} characters at most. Send it in parts."
        return Interpretation(questions=(Question(text=text),))
    sentence_count = len(_SENTENCE_END.findall(message.strip())) + 1
    is_short = sentence_count <= MAX_CHAT_SENTENCE_COUNT
    # The grammar reads any date with a length as a horizon, also where no forecast is requested.
    has_request = _TASK_REQUEST.search(message) or (
        is_short and not parsed.unread and any(map(_is_whole_task, parsed.commands))
    )
    commands = [c for c in parsed.commands if has_request or not isinstance(c, cmd.TaskCommand)]
    is_list_of_orders = 2 * sum(map(_is_order, commands)) >= sentence_count
    has_caveat = sentence_count > 1 and _CAVEAT.search(message)
    is_in_doubt = bool(parsed.unread or parsed.doubts or has_caveat)
    statements = _CLOSING_REQUEST.sub("", message)
    is_fragmented = (
        bool(parsed.unread)
        and len(statements) >= MIN_PROSE_LENGTH
        and not _QUESTION_OR_ORDER.search(statements)
    )
    if is_short and not is_fragmented and _is_chat(message, sentence_count, commands, is_in_doubt):
        return None
    is_letter = "\n\n" in message and not _QUESTION_OR_ORDER.search(message)
    is_statement = _is_misread_as_belief(message, sentence_count, commands, is_letter)
    if is_list_of_orders and not (is_in_doubt or is_statement):
        return None
    from castclaw_gui.briefing.reader import read_briefing
    from castclaw_gui.briefing.relevance import CANCELLATION, is_impact_denied
    from castclaw_gui.briefing.sentences import find_pattern, split_sentences

    sentences = split_sentences(message, parser_context)
    reading = read_briefing(sentences, parser_context)
    proposals = reading.proposals
    notices = _describe_unread(reading.unread_quotes)
    # The grammar would propose the very event that the text cancels.
    text = message.lower()
    is_cancellation = is_in_doubt and (find_pattern(CANCELLATION, text) or is_impact_denied(text))
    is_request = any(isinstance(c, cmd.TaskCommand) for c in commands) and (
        "\n" not in message or not is_in_doubt
    )
    is_prose = "\n" in message or not is_short or (_is_announcement(message) and not commands)
    is_unread = not is_request and ((notices and is_prose) or (is_letter and is_in_doubt))
    is_misread = is_cancellation or has_caveat or (is_fragmented and not is_request)
    if not (proposals or is_unread or (is_misread and parsed.commands)) and (
        is_short or is_list_of_orders or is_request or ("?" in message and not is_in_doubt)
    ):
        return None
    tasks = [
        command
        for sentence in sentences
        if _REQUEST.match(sentence.quote)
        and not (request := interpret_message(sentence.quote, parser_context)).unread
        for command in request.commands
        if isinstance(command, cmd.TaskCommand)
    ]
    if any(isinstance(p.command, cmd.Abnormal) and p.command.recurrence for p in proposals):
        # The recurring zeros would otherwise still be forecast as closed periods.
        tasks.append(cmd.TaskCommand(closed=False))
    if not (proposals or tasks):
        text = "I found no closure, sized event or bound in that text, so nothing has changed."
        if notices:
            text = "Nothing has changed. State the event with its first day, last day and size."
        return Interpretation(questions=(Question(text=text),), notices=notices)
    return Interpretation(
        (*tasks, *(proposal.command for proposal in proposals)),
        notices=notices,
        doubts=("I read these changes from your text.",),
        sources=tuple((proposal.command, proposal.quote) for proposal in proposals),
    )


def _is_chat(
    message: str, sentence_count: int, commands: Sequence[cmd.Command], is_in_doubt: bool
) -> bool:
    """Return whether the short `message`, which the grammar reads as `commands`, is no briefing."""
    if _QUESTION_OR_ORDER.search(message):
        is_suspect = is_in_doubt or "\n\n" in message
        return not (sentence_count > 1 and is_suspect and any(map(_is_unscoped, commands)))
    is_long = len(message) >= MIN_STATEMENT_LENGTH and bool(_FIGURE_OR_DAY.search(message))
    is_prose = (
        is_in_doubt
        and is_long
        and not any(c.kind != "hypothesis" and _is_order(c) for c in commands)
    )
    return sentence_count == 1 and not (is_prose or _is_announcement(message))


def _is_misread_as_belief(
    message: str, sentence_count: int, commands: Sequence[cmd.Command], is_letter: bool
) -> bool:
    """Return whether the grammar reads as a belief what `message` announces as a fact."""
    are_beliefs = [isinstance(command, cmd.Hypothesis) for command in commands]
    if is_letter:
        return any(are_beliefs)
    is_formal = sentence_count > 1 or _TIMESTAMP.search(message)
    return bool(is_formal and all(are_beliefs)) and not _OPINION.search(message)


def _is_announcement(message: str) -> bool:
    return bool(_ANNOUNCEMENT.search(message) and _EXACT_TERMS.search(message))


def _describe_unread(quotes: Sequence[str]) -> tuple[str, ...]:
    """Return a notice for each of the first `MAX_NOTICE_COUNT` quotes, and one for the rest."""
    notices = [
        f"This may state an event, but I could not read it exactly: “{quote}”"
        for quote in quotes[:MAX_NOTICE_COUNT]
    ]
    if len(quotes) > MAX_NOTICE_COUNT:
        notices.append(f"The same holds for {len(quotes) - MAX_NOTICE_COUNT} more.")
    return tuple(notices)


def _is_whole_task(command: cmd.Command) -> bool:
    return isinstance(command, cmd.TaskCommand) and bool(command.target and command.horizon)


def _is_unscoped(command: cmd.Command) -> bool:
    """Return whether `command` changes every day, perhaps because another sentence dates it."""
    return isinstance(command, cmd.Override) and not (command.scope.start or command.scope.end)


def _is_order(command: cmd.Command) -> bool:
    """Return whether `command` is neither a question nor a belief, which any prose can resemble."""
    if isinstance(command, cmd.Hypothesis):
        # In "suppose that values are bounded by 6", the number is no size.
        return bool(command.percent or command.amount) and "bounded" not in command.text
    return not isinstance(command, Query | cmd.QuestionCommand)
