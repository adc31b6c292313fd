"""Measures the effect of each override on the active forecast."""

import math

from castclaw_gui.domain.commands import Constraint, Override
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.query import Query
from castclaw_gui.query.query_evaluator import evaluate_query
from castclaw_gui.report.figure_tables import FigureTables
from castclaw_gui.system.errors import InvalidInputError

MAX_RANKED_OVERRIDE_COUNT = 100


def rank_overrides(tables: FigureTables) -> dict[Override, tuple[float, float, float]]:
    """Return the latest overrides with the result of `_measure_effect`, largest effect first."""
    overrides = [s for s in tables.state.statements if isinstance(s, Override)]
    effects = {s: _measure_effect(tables, s) for s in overrides[-MAX_RANKED_OVERRIDE_COUNT:]}
    return dict(sorted(effects.items(), key=lambda item: -item[1][2]))


def get_first_row(statement: Override | Constraint | Lock, tables: FigureTables) -> int:
    """Return the forecast's first row, or an earlier one if actuals count towards `statement`."""
    first_row, start = int(tables.rows[0]), statement.scope.start
    if not (isinstance(statement, Override) and start and statement.value is not None):
        return first_row
    if statement.total or statement.mean:
        return min(first_row, tables.grid.find_row(start))
    return first_row


def _measure_effect(tables: FigureTables, override: Override) -> tuple[float, float, float]:
    """Return the aggregate over the scope without and with overrides, and their absolute effect."""
    scope, start = override.scope, tables.query.scope.start
    if scope.start and start and get_first_row(override, tables) == tables.rows[0]:
        scope = scope.model_copy(update={"start": max(scope.start, start)})
    query = Query(scope=scope, aggregates=("sum", "mean"), compare_to="without_overrides")
    try:
        table = evaluate_query(tables.state, query).table
    except InvalidInputError:
        return math.nan, math.nan, 0
    row = table.iloc[0 if tables.figures.aggregate == "sum" else -1]
    return float(row["other"]), float(row["value"]), abs(table["difference"].fillna(0).iloc[0])
