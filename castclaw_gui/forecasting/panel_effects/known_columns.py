"""A panel's known columns as one origin sees them, and their candidate regressors."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import YEAR_SECONDS
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.effects.column_terms import MAX_LEVEL_COUNT
from castclaw_gui.forecasting.weather.climatology import extend_with_normal_weather

MIN_ZERO_SHARE = 0.3
"""A column with this share of zeros marks events, such as promotions."""
MIN_REFERENCE_ROW_COUNT = 12
MIN_LOG_RATIO, LOG_RATIO_QUANTILE = 0.25, 0.02
"""A column has an elasticity if this quantile of its ratio to the reference exceeds the minimum."""
KNOT_QUANTILES = (1 / 3, 2 / 3)


@dataclass(frozen=True, eq=False)
class PanelColumn:
    """A known column. Its arrays have a row for each series, or one row if it is shared."""

    name: str
    values: Floats
    """Through the horizon. Like `reference`, NaN only for a series with no value at all."""
    reference: Floats
    """The value with no effect: 0 for an event, otherwise the median of the last half year."""
    kind: Literal["event", "elastic", "linear"]


@dataclass(frozen=True)
class ColumnTerm:
    """A regressor that derives from a known column, and is 0 at the column's reference."""

    column: str
    form: Literal["main", "lag", "hinge"] = "main"
    knot: float = 0.0

    def evaluate(self, column: PanelColumn) -> Floats:
        """Return the regressor for the values of `column`."""
        values, reference = column.values, column.reference
        if self.form == "hinge":
            excess: Floats = np.maximum(values, self.knot) - np.maximum(reference, self.knot)
            return np.nan_to_num(excess)
        if column.kind == "elastic":
            # An export writes a price of 0 for a period without sales.
            is_positive = (values > 0) & (reference > 0)
            main = np.log(np.divide(values, reference, np.ones(values.shape), where=is_positive))
        else:
            main = np.nan_to_num(values - reference)
        return np.pad(main[:, :-1], ((0, 0), (1, 0))) if self.form == "lag" else main


def read_column(problem: Problem, name: str, origin: int) -> PanelColumn | None:
    """Return the column `name` as known at `origin`, or None if it has no earlier value."""
    values = _read_values(problem, name, origin)
    history = values[:, :origin]
    if not (observed_count := np.count_nonzero(~np.isnan(history))):
        return None
    if np.count_nonzero(history == 0) >= MIN_ZERO_SHARE * observed_count:
        return PanelColumn(name, np.nan_to_num(values), np.zeros((len(values), 1)), "event")
    _fill_history(history)
    step_seconds = problem.dataset.grid.step_seconds
    recent = history[:, -max(MIN_REFERENCE_ROW_COUNT, round(YEAR_SECONDS / 2 / step_seconds)) :]
    reference = np.quantile(recent, 0.5, axis=1, keepdims=True, method="higher")
    # A series that has not started takes its first value after the origin.
    first_values = np.take_along_axis(values, np.argmax(~np.isnan(values), 1)[:, None], 1)
    reference = np.where(np.isnan(reference), first_values, reference)
    ratios = (history / np.where(reference > 0, reference, np.inf))[np.abs(history) > 0]
    is_elastic = np.quantile(ratios, LOG_RATIO_QUANTILE) > MIN_LOG_RATIO and np.ptp(ratios) > 0
    values = np.where(np.isnan(values), reference, values)
    return PanelColumn(name, values, reference, "elastic" if is_elastic else "linear")


def advance_column(problem: Problem, column: PanelColumn, origin: int) -> PanelColumn:
    """Return `column` with the values that are known at the later `origin`."""
    values = _read_values(problem, column.name, origin)
    if column.kind != "event":
        _fill_history(values[:, :origin])
    return replace(column, values=np.where(np.isnan(values), column.reference, values))


def _read_values(problem: Problem, name: str, origin: int) -> Floats:
    dataset, rows = problem.dataset, np.arange(origin + problem.steps)
    if dataset.parts and name in dataset.parts.columns:
        table = dataset.parts.columns[name][:, : len(rows)]
        values = np.pad(table, ((0, 0), (0, len(rows) - table.shape[1])), constant_values=np.nan)
    else:
        values = dataset.get_published_values(name, rows, origin)[None]
    end = origin + dict(problem.partly_known).get(name, problem.steps)
    values[:, end:] = np.nan
    for series in values if name in problem.normal_weather else ():
        extension = extend_with_normal_weather(
            series[:end], origin, dataset.grid, len(series[end:])
        )
        series[end:] = np.nan if extension is None else extension
    return values


def _fill_history(history: Floats) -> None:
    if np.isnan(history).any():
        history[:] = pd.DataFrame(history.T).ffill().bfill().to_numpy().T


def list_column_terms(column: PanelColumn, origin: int) -> list[ColumnTerm]:
    """Return the candidate terms of `column`: its main form, the period after, and bends."""
    terms = [ColumnTerm(column.name)]
    is_price_like = column.kind == "elastic" and len(column.values) > 1
    history = column.values[~np.isnan(column.reference[:, 0]), :origin]
    if column.kind != "linear":
        terms.append(ColumnTerm(column.name, "lag"))
    if not is_price_like and len(levels := np.unique(history)) > 2:
        knots = levels[1:-1]
        if len(levels) > MAX_LEVEL_COUNT:
            knots = np.unique(np.quantile(history[history != 0], KNOT_QUANTILES))
        terms += [ColumnTerm(column.name, "hinge", knot) for knot in knots.tolist()]
    return terms
