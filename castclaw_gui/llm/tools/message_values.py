"""The values that a tool call may use: those of the message, and the project's names."""

import functools
import re
from dataclasses import dataclass
from typing import Any

from castclaw_gui.domain.commands import Command
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.tokenizer import tokenize_message
from castclaw_gui.language.spans import Span, find_spans, parse_scope

MAX_SPAN_COUNT = 8
"""Bounds the number of calls, which is the product of the parameters' choice counts."""
MAX_COLUMN_COUNT = 12
"""How many columns are offered besides those that the message names."""


@dataclass(frozen=True)
class MessageValues:
    """A message with its typed spans. Each mapping is keyed by the label that the model sees."""

    message: str
    parser_context: ParserContext
    partial: tuple[Command, ...] = ()
    """What the grammar read, although it left words unread."""
    unread: tuple[str, ...] = ()
    """The parts of `message` that the grammar left unread. If empty, it read nothing."""

    @functools.cached_property
    def tokens(self) -> Phrase:
        """The message's tokens. Those in `unread` have the tag UNREAD."""
        parts = self.unread or (self.message,)
        ranges = [m.span() for part in parts for m in re.finditer(re.escape(part), self.message)]
        tokens = (
            token.add_tags("UNREAD")
            if any(start < token.end and token.start < end for start, end in ranges)
            else token
            for token in tokenize_message(self.message, self.parser_context)
        )
        return Phrase(self.message, tokens)

    @property
    def partial_query(self) -> Query | None:
        """The query in `partial` of which the grammar read the most fields."""
        queries = (command for command in self.partial if isinstance(command, Query))
        return max(queries, key=lambda q: len(q.model_dump(exclude_defaults=True)), default=None)

    @functools.cached_property
    def spans(self) -> tuple[Span, ...]:
        """The message's numbers, dates and names."""
        return find_spans(self.message, self.parser_context)

    def get_quoted_values(self, *kinds: str) -> dict[str, Any]:
        """Return the values of the first `MAX_SPAN_COUNT` spans of `kinds`, by their quotes."""
        spans = [span for span in self.spans if span.kind in kinds]
        return {self._quote(span): span.value for span in spans[:MAX_SPAN_COUNT]}

    def get_numbers(self, column: str | None = None) -> dict[str, float]:
        """Return the numbers that are not percentages, in the unit of `column` or the target."""
        converted = {
            quote: number.to_column_unit(column)
            if column
            else self.parser_context.convert_number(number)[0]
            for quote, number in self.get_quoted_values("NUM").items()
        }
        return {quote: value for quote, value in converted.items() if value is not None}

    def get_sizes(self, column: str | None = None) -> dict[str, dict[str, float]]:
        """Return each unsigned size as the field `percent` or `amount`."""
        percents = self.get_quoted_values("PCT")
        return {quote: {"percent": abs(number.value)} for quote, number in percents.items()} | {
            quote: {"amount": abs(value)} for quote, value in self.get_numbers(column).items()
        }

    def get_scopes(self, is_past: bool = False) -> dict[str, Scope]:
        """Return the message's scope or, if its dates do not form one, a scope for each date.

        It is empty if the message has an invalid date.
        """
        if self.get_quoted_values("NODATE"):
            return {}
        scope = self._past_scope if is_past else self._future_scope
        days = self.get_quoted_values("DAY")
        if not days or scope.start or scope.end or scope.weekdays or scope.months:
            return {"": scope}
        periods = {quote: day.past if is_past else day.future for quote, day in days.items()}
        return {quote: scope.model_copy(update=p._asdict()) for quote, p in periods.items()}

    def get_queries(self) -> dict[str, Query]:
        """Return the queries that a tool may complete: the grammar's, or one for each scope."""
        if query := self.partial_query:
            # `per="horizon"` is the grammar's default, which depends on the kind of query.
            return {"": query.model_copy(update={"per": None}) if query.per == "horizon" else query}
        measures = tuple(self.named_columns[:1]) or Query().measures
        return {
            quote: Query(scope=scope, measures=measures)
            for quote, scope in self.get_scopes().items()
        }

    @functools.cached_property
    def named_columns(self) -> list[str]:
        """The columns besides the target that the message names."""
        candidates = self.get_quoted_values("COL").values()
        names = (
            name
            for names in candidates
            if self.parser_context.target not in names
            for name in names
        )
        return list(dict.fromkeys(names))

    @functools.cached_property
    def columns(self) -> list[str]:
        """The columns besides the target, those that the message names first."""
        other_columns = list_other_columns(self.parser_context)
        return list(dict.fromkeys([*self.named_columns, *other_columns]))

    @functools.cached_property
    def _future_scope(self) -> Scope:
        return parse_scope(self.message, self.parser_context)[0]

    @functools.cached_property
    def _past_scope(self) -> Scope:
        return parse_scope(self.message, self.parser_context, past=True)[0]

    def _quote(self, span: Span) -> str:
        return self.message[span.start : span.end].strip()


def list_other_columns(parser_context: ParserContext) -> list[str]:
    """Return the first `MAX_COLUMN_COUNT` columns besides the target."""
    names = [name for name in parser_context.end_rows if name != parser_context.target]
    return names[:MAX_COLUMN_COUNT]
