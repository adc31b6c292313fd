"""Builds a query from the keyword options of `castclaw query`, and evaluates it."""

from datetime import datetime, timedelta

import pandas as pd

from castclaw_gui.api.option_validation import Options, build_value
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.query.query_evaluator import evaluate_query
from castclaw_gui.query.sources.version_lookup import get_version

FIELD_BY_OPTION = {
    "measure": "measures",
    "aggregate": "aggregates",
    "block": "blocks",
    "score": "metrics",
}
"""The options that fill a field of `Query` with another name."""
OPTIONS_WITH_AGGREGATE = (
    "aggregate", "block", "score", "chance", "count", "weight_by", "explain", "review",
)  # fmt: skip
"""With none of these, `per` sums."""
SCOPE_OPTIONS = ("from_", "to", "hours", "weekdays", "where")
COMPARE_OPTIONS = (
    "compare_from",
    "compare_until",
    "compare_hours",
    "compare_weekdays",
    "compare_where",
)
FIRST_TIME, LAST_TIME = datetime(2, 1, 1), datetime(9998, 1, 1)


def evaluate_options(state: State, options: Options) -> pd.DataFrame:
    """Return the table of the query that the validated `options` state."""
    query = build_query(state, options)
    table = (answer_query if query.review else evaluate_query)(state, query).table
    if "decimals" in options:
        names = table.select_dtypes("float").columns
        table[names] = table[names].round(options["decimals"]) + 0.0
    return table


def build_query(state: State, options: Options) -> Query:
    """Return the query that the validated `options` state."""
    fields = {FIELD_BY_OPTION.get(name, name): value for name, value in options.items()}
    fields["scope"] = _build_scope(state, options, SCOPE_OPTIONS)
    if (compare_scope := _build_scope(state, options, COMPARE_OPTIONS)) != Scope():
        fields["compare_scope"] = compare_scope
    for name in {"version", "compare_version"} & fields.keys():
        fields[name] = get_version(state, fields[name]).forecast.number
    if options.get("per") and not any(map(options.get, OPTIONS_WITH_AGGREGATE)):
        fields["aggregates"] = ("sum",)
    return build_value(Query, fields)


def _build_scope(state: State, options: Options, names: tuple[str, ...]) -> Scope:
    start, last, hours, weekdays, keys = map(options.get, names)
    return Scope(
        hours=hours or (),
        weekdays=weekdays or (),
        keys=keys or (),
        start=start and _to_wall_time(state, start, is_end=False),
        end=last and _to_wall_time(state, last, is_end=True),
    )


def _to_wall_time(state: State, time: datetime, *, is_end: bool) -> datetime:
    """Return `time` as a bound of a scope: naive, local and, if `is_end`, exclusive.

    Where a clock change repeats a naive `time`, the range includes both instants.
    """
    zone = state.dataset and state.dataset.grid.zone
    wall_time = min(max(time.replace(tzinfo=None), FIRST_TIME), LAST_TIME)
    if not (time.tzinfo and zone) or wall_time in (FIRST_TIME, LAST_TIME):
        return (wall_time + timedelta(seconds=is_end)).replace(fold=int(is_end))
    local = (pd.Timestamp(time).as_unit("s") + timedelta(seconds=is_end)).tz_convert(zone)
    converted: datetime = local.to_pydatetime()
    return converted.replace(tzinfo=None)
