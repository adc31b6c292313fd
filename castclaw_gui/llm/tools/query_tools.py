"""The read-only tools. Each sets the kind of a query whose selection the grammar has read."""

from functools import partial
from typing import Any, get_args

from castclaw_gui.domain.commands import Granularity, QuestionCommand
from castclaw_gui.domain.query import ErrorMetric, Query
from castclaw_gui.language.grammar.query_plan import expand_query
from castclaw_gui.llm.tools.message_values import MessageValues
from castclaw_gui.llm.tools.tool import Choices, Tool

MAX_RANK_LIMIT = 100
_EXCLUSIVE_FIELDS = {"chance", "count", "share", "metrics", "explain"}


def list_baselines(values: MessageValues) -> Choices:
    """Return the fields of each comparison that the message or the project allows."""
    if any(query.is_comparison for query in values.get_queries().values()):
        return {"": {}}
    if len(scopes := values.get_scopes()) > 1:
        return {quote: {"compare_scope": scope} for quote, scope in scopes.items()}
    if versions := values.get_quoted_values("VER"):
        return {quote: {"compare_version": number} for quote, number in versions.items()}
    names = {name: name for name in values.named_columns} or {
        "last year": "last_year",
        "period before": "previous_period",
        "usual": "usual",
        "earlier forecast": "previous",
        **({"vendor": "supplied"} if values.parser_context.has_prior else {}),
        **{name: name for name in values.columns},
    }
    return {
        label: {"compare_to": name, "measures": Query().measures} for label, name in names.items()
    }


def _list_optional_baselines(values: MessageValues) -> Choices:
    baselines = list_baselines(values)
    is_named = values.named_columns or len(values.get_scopes()) > 1
    return baselines if is_named else {"": {}, **baselines}


def _list_thresholds(values: MessageValues) -> Choices:
    if any(query.chance or query.count for query in values.get_queries().values()):
        return {"": {}}
    numbers = values.get_numbers()
    thresholds = {quote: {"threshold": number} for quote, number in numbers.items()}
    return thresholds or {"zero": {"threshold": 0}, **list_baselines(values)}


def _list_groupings(values: MessageValues) -> Choices:
    if any(q.per or q.group_by or q.rank or q.aggregates for q in values.get_queries().values()):
        return {"": {}}
    keys = {key: {"group_by": (key,)} for key, _ in values.parser_context.key_values}
    return {"": {}, **{period: {"per": period} for period in get_args(Granularity)}, **keys}


def _list_limits(values: MessageValues) -> Choices:
    counts = {q: n for q, n in values.get_numbers().items() if n in range(1, MAX_RANK_LIMIT)}
    return {quote: int(count) for quote, count in counts.items()} or {"": None}


def _build_query(
    fields: dict[str, Any], values: MessageValues, period: Query, **chosen: dict[str, Any]
) -> Query | None:
    """Return the query `period`, completed by `fields` and by those of each chosen parameter.

    Return None if they contradict what the grammar has read.
    """
    for chosen_fields in chosen.values():
        fields = fields | chosen_fields
    read_names = period.model_dump(exclude_defaults=True).keys() - {"measures"}
    if len((read_names | fields.keys()) & _EXCLUSIVE_FIELDS) > 1 or any(
        getattr(period, name) != fields[name] for name in fields.keys() & read_names
    ):
        return None
    query = Query.model_validate(dict(period) | fields)
    return expand_query(values.tokens, query, [], values.parser_context)[0]


def _build_extreme(
    rank: str, values: MessageValues, period: Query, by: dict[str, Any], count: int | None
) -> Query | None:
    fields: dict[str, Any] = {"aggregates": ("max" if rank == "highest" else "min",)}
    if count or by or period.per or period.group_by or period.rank:
        fields = {"rank": rank, "limit": period.limit or count}
    return _build_query(fields, values, period, by=by)


def _build_spread(values: MessageValues, period: Query) -> Query | None:
    if set(period.aggregates) == {"max", "min"}:
        period = period.model_copy(update={"aggregates": ()})
    return _build_query({"aggregates": ("range",)}, values, period)


def _build_accuracy(values: MessageValues, period: Query) -> Query | None:
    named = [name for name in values.tokens.get_values("METRIC") if name in get_args(ErrorMetric)]
    metrics = period.metrics or tuple(dict.fromkeys(named)) or ("mae", "wape", "bias")
    return _build_query({"metrics": metrics}, values, period)


def find_tool_name(query: Query) -> str:
    """Return the name of the tool that gives the kind of `query`, or "show" if it has no kind."""
    aggregates = {"sum": "total", "mean": "average", "max": "highest", "min": "lowest"}
    names = (
        query.metrics and "accuracy",
        query.explain and "explain",
        query.chance and f"chance_{query.chance}",
        query.count and f"count_{query.count}",
        query.share and "share",
        query.rank,
        query.is_comparison and "compare",
        query.aggregates == ("range",) and "spread",
        len(query.aggregates) == 1 and aggregates.get(query.aggregates[0]),
    )
    return next((name for name in names if isinstance(name, str)), "show")


def _create_tool(name: str, fields: dict[str, Any], **parameters: Any) -> Tool:
    parameters = {"period": MessageValues.get_queries, **parameters}
    return Tool(name, partial(_build_query, fields), parameters)


_EXTREME_PARAMETERS = {
    "period": MessageValues.get_queries,
    "by": _list_groupings,
    "count": _list_limits,
}

QUERY_TOOLS = (
    _create_tool("show", {}),
    _create_tool("total", {"aggregates": ("sum",)}, by=_list_groupings),
    _create_tool("average", {"aggregates": ("mean",)}, by=_list_groupings),
    Tool("highest", partial(_build_extreme, "highest"), _EXTREME_PARAMETERS),
    Tool("lowest", partial(_build_extreme, "lowest"), _EXTREME_PARAMETERS),
    Tool("spread", _build_spread, {"period": MessageValues.get_queries}),
    _create_tool("share", {"share": True}),
    _create_tool("compare", {}, to=list_baselines),
    _create_tool("chance_above", {"chance": "above"}, value=_list_thresholds),
    _create_tool("chance_below", {"chance": "below"}, value=_list_thresholds),
    _create_tool("count_above", {"count": "above"}, value=_list_thresholds),
    _create_tool("count_below", {"count": "below"}, value=_list_thresholds),
    Tool("accuracy", _build_accuracy, {"period": MessageValues.get_queries}),
    _create_tool("explain", {"explain": True}, to=_list_optional_baselines),
    Tool(
        "about",
        lambda values: QuestionCommand(text=values.message),
    ),
)
