"""Records the answer to a query or, where there is none, offers the nearest queries that work."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from castclaw_gui.domain.commands import Command
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.question import Choice, Question
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.session.dialogue.answer_table import AnswerTable
from castclaw_gui.system.errors import InvalidInputError

MAX_ANSWER_ROW_COUNT = 250_000
MAX_ALTERNATIVE_COUNT = 3
OPTIONAL_FIELD_GROUPS = (
    ("version",),
    ("group_by", "rank", "rank_by", "limit"),
    ("compare_to", "compare_version", "compare_scope", "compare_block", "rank_by", "explain"),
    ("chance", "threshold"),
)
"""The parts of a query that an alternative leaves out, one group at a time."""


def record_answer(
    record: Record, query: Query, cause: int, *, is_intermediate: bool = False
) -> ev.Event[ev.QueryAnswered]:
    """Add the answer to `query`, and return it. Raise `InvalidInputError` if there is none."""
    result = answer_query(record.state, query)
    if len(result.table) > MAX_ANSWER_ROW_COUNT:
        raise InvalidInputError(
            f"The answer has {len(result.table):,} rows, and a message takes at most"
            f" {MAX_ANSWER_ROW_COUNT:,}. Narrow the question, or use castclaw query."
        )
    table = AnswerTable.from_result(result)
    answer = ev.QueryAnswered(
        title="Model's query" if is_intermediate else "Answer",
        text=result.summary,
        query=query,
        interpretation=result.interpretation,
        content=record.store_blob(table.model_dump_json().encode()),
        is_intermediate=is_intermediate,
    )
    # Two queries of one message may come to the same answer.
    repeated = (
        event
        for event in record.state.list_events(ev.QueryAnswered, cause)
        if (event.payload.text, event.payload.content) == (answer.text, answer.content)
    )
    return next(repeated, None) or record.add_event(answer, cause)


def build_alternatives_question(state: State, query: Query, reason: str) -> ev.QuestionAsked:
    """Return the question that gives the `reason` why `query` failed, and offers similar ones."""
    alternatives = list(islice(_iter_alternatives(state, query), MAX_ALTERNATIVE_COUNT))
    choices = tuple(
        Choice(label=label, value=str(number)) for number, (label, _) in enumerate(alternatives, 1)
    )
    text = reason + " I can give these instead." * bool(choices)
    listing = "".join(f" ({choice.value}) {choice.label}" for choice in choices)
    commands: tuple[tuple[Command, ...], ...] = tuple((other,) for _, other in alternatives)
    return ev.QuestionAsked(
        title="No answer",
        text=text,
        about="message",
        question=Question(text=text + listing, choices=choices),
        commands=commands,
    )


def _iter_alternatives(state: State, query: Query) -> Iterator[tuple[str, Query]]:
    """Yield the interpretation of each simpler query that has an answer, with that query."""
    whole_horizon = query.scope.model_copy(update={"start": None, "end": None})
    candidates = (
        query.model_copy(update={"scope": whole_horizon, "fiscal_year": None}),
        *(
            query.model_copy(update={name: Query.model_fields[name].default for name in names})
            for names in OPTIONAL_FIELD_GROUPS
        ),
        Query(scope=query.scope),
        Query(scope=Scope(keys=query.scope.keys), per="horizon"),
    )
    for candidate in dict.fromkeys(candidates):
        if candidate != query:
            with suppress(InvalidInputError):
                yield answer_query(state, candidate).interpretation, candidate
