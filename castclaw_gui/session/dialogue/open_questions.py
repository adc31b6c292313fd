"""Answers a question in words: from the record, and from queries that the language model runs."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from castclaw_gui.agent.parser_state import build_parser_context
from castclaw_gui.domain.commands import QuestionCommand
from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.domain.query import Query
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.query.evidence import collect_evidence
from castclaw_gui.query.selection import apply_selection
from castclaw_gui.session.dialogue.query_answers import record_answer

UNSUPPORTED_WORDING_TEXT = "The language model added nothing that these results support."


@dataclass(frozen=True)
class QuestionAnswerer:
    """Adds the replies to the questions of the message whose commands are the event `cause`."""

    record: Record
    cause: int
    selected_series: str | None
    model: LanguageModel
    cancel: threading.Event
    on_sentence: Callable[[str], None]

    def answer_question(self, question: QuestionCommand) -> None:
        """Add the reply to `question`: the model's wording, or else the record's passages."""
        evidence = collect_evidence(question, self.record.state)
        passages = [passage for _, passage in evidence]
        sentences, query_ids, exchanges = self._ask_model(question.text, question, passages)
        reply = ev.ReplySent(
            title="Answer",
            text=" ".join(sentences or passages) or "The record holds nothing on that yet.",
            evidence=(*query_ids, *dict(evidence)),
            exchanges=exchanges,
            question=question,
        )
        self.record.add_event(reply, self.cause, "model output" if sentences else None)

    def add_model_reply(self, answer: ev.Event[ev.QueryAnswered]) -> None:
        """Add the model's account of `answer`, if it is to a typed, open question."""
        message, query = self.record.state.list_events(ev.Message)[-1].payload, answer.payload.query
        if self.model.is_off or message.source == "widget" or not query.explain:
            return
        from castclaw_gui.llm.open_question import is_open_question

        if not is_open_question(query):
            return
        sentences, query_ids, exchanges = self._ask_model(
            message.text, query, [answer.payload.text]
        )
        if exchanges:
            reply = ev.ReplySent(
                title="Answer",
                text=" ".join(sentences) or UNSUPPORTED_WORDING_TEXT,
                evidence=(answer.id, *query_ids),
                exchanges=exchanges,
            )
            self.record.add_event(reply, self.cause, "model output" if sentences else None)

    def _ask_model(
        self, text: str, command: Query | QuestionCommand, facts: Sequence[str]
    ) -> tuple[list[str], list[int], tuple[LLMExchange, ...]]:
        """Return the model's sentences, the event ids of its queries, and its exchanges."""
        sentences, query_ids, state = list[str](), list[int](), self.record.state
        if self.model.is_off:
            return sentences, query_ids, ()
        from castclaw_gui.llm.open_question import answer_open_question

        def run_query(query: Query) -> str:
            parts = state.dataset.parts if state.dataset else None
            selected = apply_selection(query, self.selected_series, parts)
            assert isinstance(selected, Query)
            answer = record_answer(self.record, selected, self.cause, is_intermediate=True)
            query_ids.append(answer.id)
            return answer.payload.text

        context = build_parser_context(state, state.settings)
        wording = answer_open_question(
            text, command, context, run_query, facts, self.model, self.cancel
        )
        try:
            while True:
                sentences.append(next(wording))
                self.on_sentence(sentences[-1])
        except StopIteration as end:
            return sentences, query_ids, end.value
