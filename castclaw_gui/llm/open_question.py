"""Answers an open question from several read-only queries that the language model chooses."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from itertools import filterfalse

from castclaw_gui.domain.commands import Command, QuestionCommand
from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.domain.query import Query
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.llm import prompts
from castclaw_gui.llm.answer_wording import stream_answer
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.llm.tools.message_values import list_other_columns
from castclaw_gui.system.errors import InvalidInputError

MAX_QUERY_COUNT = 3


def is_open_question(command: Command) -> bool:
    """Return whether `command` asks why a value is so, without naming what to compare it with."""
    return isinstance(command, Query) and command.explain and not command.is_comparison


def answer_open_question(
    text: str,
    command: Query | QuestionCommand,
    parser_context: ParserContext,
    run_query: Callable[[Query], str],
    facts: Sequence[str],
    model: LanguageModel,
    cancel: threading.Event | None = None,
) -> Generator[str, None, tuple[LLMExchange, ...]]:
    """Run the queries that `model` chooses, yield the answer's sentences, and return the calls.

    Args:
        text: The question as it was typed.
        command: The question as it was read. One about the record's decisions runs no query.
        run_query: Records a query and returns its result's text, or raises `InvalidInputError`.
        facts: The result of `command`, or the record's passages on it.
    """
    facts, exchanges = list(facts), tuple[LLMExchange, ...]()
    if isinstance(command, Query) or command.topic == "other":
        candidates = _list_candidate_queries(command, parser_context)
        labels = {"type": "array", "items": {"enum": list(candidates)}}
        queries, exchanges = model.request_json(
            prompts.render_prompt("plan", queries=list(candidates), question=text),
            labels | {"minItems": 2 * isinstance(command, Query), "maxItems": MAX_QUERY_COUNT},
            lambda reply: [candidates[label] for label in reply[:MAX_QUERY_COUNT]],
            cancel,
        )
        for query in dict.fromkeys(queries or ()):
            # The project may lack what a query needs, such as last year's data.
            with suppress(InvalidInputError):
                facts.append(run_query(query))
    exchange = yield from stream_answer(text, facts, model, cancel)
    return (*exchanges, exchange) if exchange else exchanges


def _list_candidate_queries(
    command: Query | QuestionCommand, parser_context: ParserContext
) -> dict[str, Query]:
    """Return the queries on the selection of `command`, by their label in the prompt."""
    base = command if isinstance(command, Query) else Query(scope=command.scope)
    base = base.model_copy(update={"explain": False, "per": "horizon", "aggregates": ()})
    fields: dict[str, dict[str, object]] = {
        "change from the period before": {"compare_to": "previous_period"},
        "change from last year": {"compare_to": "last_year"},
        "change from the earlier forecast": {"compare_to": "previous"},
        "peak and low": {"aggregates": ("max", "min")},
    }
    if parser_context.has_prior:
        fields["difference from the vendor"] = {"compare_to": "supplied"}
    if parser_context.statements:
        fields["effect of the overrides"] = {"compare_to": "without_overrides"}
    for column in filterfalse(
        parser_context.is_forecast_column, list_other_columns(parser_context)
    ):
        fields[f"{column} against its usual level"] = {"measures": (column,), "compare_to": "usual"}
    if isinstance(command, QuestionCommand):
        fields["causes"] = {"explain": True}
    queries = {label: base.model_copy(update=update) for label, update in fields.items()}
    return queries | {"past accuracy": Query(metrics=("mae", "bias"))}
