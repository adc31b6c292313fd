"""Answers a query with its table and its wording."""

from dataclasses import replace

from castclaw_gui.domain.query import Query
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.accuracy import answer_accuracy
from castclaw_gui.query.cycle.changes import answer_changes
from castclaw_gui.query.cycle.exceptions import answer_exceptions
from castclaw_gui.query.explanation.contributions import list_contributions
from castclaw_gui.query.leaderboard.answers import (
    LEADERBOARD_FIELDS,
    answer_leaderboard,
    answer_removal,
)
from castclaw_gui.query.query_evaluator import QueryEvaluation, evaluate_query
from castclaw_gui.query.query_plan import MAX_PERIOD_DAYS
from castclaw_gui.query.query_result import QueryResult, format_times
from castclaw_gui.query.track_record.tables import answer_overrides, answer_track_record
from castclaw_gui.query.wording.group_differences import iter_group_sentences
from castclaw_gui.query.wording.headings import build_headings
from castclaw_gui.query.wording.interpretation import describe_interpretation, list_notes
from castclaw_gui.query.wording.phrases import format_period
from castclaw_gui.query.wording.summary import summarize_result
from castclaw_gui.system.errors import InvalidInputError

_TABLE_FIELDS = (
    "version", "group_by", "per", "rank", "fiscal_year", "fiscal_quarter", "fiscal_year_end",
)  # fmt: skip
REVIEWS = {
    "track_record": (answer_track_record, ()),
    "overrides": (answer_overrides, ()),
    "changes": (answer_changes, (*_TABLE_FIELDS, "aggregates", "compare_version")),
    "accuracy": (answer_accuracy, _TABLE_FIELDS),
    "exceptions": (answer_exceptions, ()),
    "leaderboard": (answer_leaderboard, (*LEADERBOARD_FIELDS, "compare_to")),
    "removal": (answer_removal, LEADERBOARD_FIELDS),
}
"""For each `Query.review`, its function and the fields that it takes besides scope and limit."""
CHANGE_HEADINGS = {"value": "now", "other": "before"}
MAX_PERIOD_LABEL_COUNT = 1000
"""A longer table keeps its ISO 8601 times."""


def answer_query(state: State, query: Query) -> QueryResult:
    """Return the answer to `query`. Raise `InvalidInputError` if `state` cannot give one."""
    if query.review:
        return _answer_review(state, query)
    evaluation = evaluate_query(state, query)
    has_steps = query.explain and len(evaluation.figures[0].cells.rows) > 1
    return QueryResult(
        query,
        evaluation.table,
        describe_interpretation(evaluation),
        _build_summary(evaluation),
        _build_period_labels(evaluation),
        build_headings(evaluation),
        list_contributions(evaluation.figures) if has_steps else (),
    )


def summarize_answer(state: State, query: Query) -> str:
    """Return the `summary` of `answer_query`, without computing the rest."""
    if query.review:
        return _answer_review(state, query).summary
    return _build_summary(evaluate_query(state, query))


def _build_summary(evaluation: QueryEvaluation) -> str:
    sentences = summarize_result(evaluation), *iter_group_sentences(evaluation)
    return " ".join([*sentences, *list_notes(evaluation)])


def _answer_review(state: State, query: Query) -> QueryResult:
    assert query.review
    answer, fields = REVIEWS[query.review]
    stated = query.model_dump(exclude_defaults=True).keys()
    if unsupported := sorted(stated - {"review", "scope", "limit", *fields}):
        raise InvalidInputError(f"The review of {query.review} does not take {unsupported[0]}.")
    result = answer(state, query)
    return replace(result, headings=CHANGE_HEADINGS) if query.review == "changes" else result


def _build_period_labels(evaluation: QueryEvaluation) -> dict[str, str]:
    plan, figures = evaluation.plan, evaluation.figures[0]
    if plan.query.per not in MAX_PERIOD_DAYS or figures.period_labels:
        return {}
    times = evaluation.table[["time"]].drop_duplicates()
    if len(times) > MAX_PERIOD_LABEL_COUNT:
        return {}
    labels = (format_period(plan, figures.cells.grid, time) for time in times["time"])
    return dict(zip(format_times(times)["time"], labels, strict=True))
