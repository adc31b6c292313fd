"""The tools that change the task or the numbers, or add a scenario."""

from functools import partial

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.interpreter import interpret_message
from castclaw_gui.llm.tools.message_values import MessageValues
from castclaw_gui.llm.tools.tool import Choices, Parameters, Tool

MAX_STATEMENT_COUNT = 8
_UNITS = ("minute", "hour", "day", "week", "month", "quarter", "year")


def _list_scopes(values: MessageValues) -> Choices:
    """Return the scope of the grammar's partial change, or else those of the message."""
    changes = (c for c in values.partial if isinstance(c, cmd.Override | cmd.Constraint))
    return next(({"": change.scope} for change in changes), None) or values.get_scopes()


def _list_bounded_scopes(values: MessageValues) -> Choices:
    return {quote: scope for quote, scope in _list_scopes(values).items() if scope != Scope()}


def _list_past_periods(values: MessageValues) -> Choices:
    return {q: s for q, s in values.get_scopes(is_past=True).items() if s.start and s.end}


def _list_scenario_sizes(values: MessageValues) -> Choices:
    return values.get_sizes(next(iter(values.named_columns), None))


def _list_reference_days(values: MessageValues) -> Choices:
    days = values.get_quoted_values("DAY") if len(values.get_scopes()) == 2 else {}
    return {quote: day.past.start.date() for quote, day in days.items()}


def _list_statements(values: MessageValues) -> Choices:
    statements = values.parser_context.statements[-MAX_STATEMENT_COUNT:]
    return {cmd.describe_command(statement): statement for statement in statements}


def _list_lengths(values: MessageValues) -> Choices:
    """Return each length that the message may state, in words that the grammar reads."""
    if durations := values.get_quoted_values("SPAN"):
        return {quote: f"for {d.count:g} {d.unit}s" for quote, d in durations.items()}
    if days := values.get_quoted_values("DAY"):
        return {quote: f"through {quote}" for quote in days}
    # The unit is a word that the lexer lacks, so the model translates it.
    lengths = (f"{count:g} {unit}s" for count in values.get_numbers().values() for unit in _UNITS)
    return {length: f"for {length}" for length in lengths}


def _list_targets(values: MessageValues) -> Choices:
    names = {name for names in values.get_quoted_values("COL").values() for name in names}
    if names or values.parser_context.target:
        return {name: name for name in sorted(names)} or {"": ""}
    return {name: name for name in values.columns}


def _build_task(values: MessageValues, length: str, target: str) -> cmd.Command | None:
    interpretation = interpret_message(f"Forecast {target} {length}", values.parser_context)
    tasks = (c for c in interpretation.commands if isinstance(c, cmd.TaskCommand) and c.horizon)
    return None if interpretation.unread else next(tasks, None)


def _build_shift(sign: int, _: MessageValues, period: Scope, by: dict[str, float]) -> cmd.Override:
    return cmd.Override.model_validate({"scope": period, **{k: sign * v for k, v in by.items()}})


def _build_scenario(
    sign: int, values: MessageValues, period: Scope, by: dict[str, float]
) -> cmd.Command:
    if values.named_columns:
        fields = {name: sign * size for name, size in by.items()}
        return cmd.WhatIf.model_validate(
            {"column": values.named_columns[0], "scope": period, **fields}
        )
    clock = values.parser_context.clock
    # A hypothesis with both bounds is a one-off event, which gives a scenario.
    bounds = {"start": period.start or clock.now, "end": period.end or clock.end}
    return _build_hypothesis(sign, values, period.model_copy(update=bounds)).model_copy(update=by)


def _build_hypothesis(sign: int, values: MessageValues, period: Scope) -> cmd.Hypothesis:
    direction = "higher" if sign > 0 else "lower"
    return cmd.Hypothesis.model_validate(
        {"text": values.message, "scope": period, "direction": direction}
    )


_SHIFT: Parameters = {"period": _list_scopes, "by": MessageValues.get_sizes}
_LEVEL: Parameters = {"period": _list_scopes, "value": MessageValues.get_numbers}
_SCENARIO: Parameters = {"period": _list_scopes, "by": _list_scenario_sizes}
_BOUNDED: Parameters = {"period": _list_bounded_scopes}

CHANGE_TOOLS = (
    Tool("increase", partial(_build_shift, 1), _SHIFT),
    Tool("decrease", partial(_build_shift, -1), _SHIFT),
    Tool(
        "set",
        lambda _, period, value: cmd.Override(scope=period, value=value),
        _LEVEL,
    ),
    Tool(
        "set_total",
        lambda _, period, value: cmd.Override(scope=period, value=value, total=True),
        _LEVEL,
    ),
    Tool(
        "set_average",
        lambda _, period, value: cmd.Override(scope=period, value=value, mean=True),
        _LEVEL,
    ),
    Tool("close", lambda _, period: cmd.Override(scope=period, value=0), _BOUNDED),
    Tool(
        "copy_day",
        lambda _, period, like: cmd.Override(scope=period, reference_day=like),
        {"period": MessageValues.get_scopes, "like": _list_reference_days},
    ),
    Tool(
        "cap",
        lambda _, period, value: cmd.Constraint(scope=period, max=value),
        _LEVEL,
    ),
    Tool(
        "floor",
        lambda _, period, value: cmd.Constraint(scope=period, min=value),
        _LEVEL,
    ),
    Tool("what_if_higher", partial(_build_scenario, 1), _SCENARIO),
    Tool("what_if_lower", partial(_build_scenario, -1), _SCENARIO),
    Tool("tends_higher", partial(_build_hypothesis, 1), _BOUNDED),
    Tool("tends_lower", partial(_build_hypothesis, -1), _BOUNDED),
    Tool(
        "ignore_period",
        lambda _, period: cmd.Abnormal(start=period.start, end=period.end),
        {"period": _list_past_periods},
    ),
    Tool(
        "forecast",
        _build_task,
        {"length": _list_lengths, "target": _list_targets},
    ),
    Tool(
        "remove",
        lambda _, what: cmd.Withdraw(what=what),
        {"what": _list_statements},
    ),
    Tool("adopt", lambda _: cmd.Adopt()),
    Tool("undo", lambda _: cmd.Undo()),
)
