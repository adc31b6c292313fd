"""The result of a query: a table, and its wording."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from castclaw_gui.domain.query import Query
from castclaw_gui.system.value import Value


class Contribution(Value):
    """What a cause adds to the difference at the step that starts at the ISO 8601 `time`."""

    cause: str
    detail: str
    time: str
    value: float


@dataclass(frozen=True, eq=False)
class QueryResult:
    """The answer to a query. `table` has those of these columns that apply, in this order.

    - Labels: the `group_by` keys, then `measure`, `block`, `aggregate`, `metric` or `cause`.
    - `origin` for past windows, and `time`, the start of the step or period.
    - `actual` for a backtest, `value`, and `q10` to `q90` for a forecast.
    - `forecast` and `other`, the threshold, for a chance; `explained` for an explanation.
    - `other`, `difference` and `percent` for a comparison.
    - `step_count` or `period_count` for a score or count, and `is_complete` for an aggregate.
    - `extreme_time`, the step of a minimum or maximum.
    """

    query: Query
    table: pd.DataFrame
    interpretation: str
    """One sentence that states how the query was read."""
    summary: str
    """The main figures as sentences, in the target's units, and any caveats."""
    period_labels: dict[str, str]
    """For calendar periods, the name of each `time` of `to_rows()`, such as "Q2 2018"."""
    headings: dict[str, str] = field(default_factory=dict)
    """For generic columns such as `value` and `other`, what each holds, such as "budget"."""
    contributions: tuple[Contribution, ...] = ()
    """For an explanation of one group of series, the part of each cause at each step."""

    @property
    def text(self) -> str:
        """The summary, then the interpretation."""
        return f"{self.summary} Read as: {self.interpretation}"

    def to_rows(self) -> list[dict[str, Any]]:
        """Return the rows of `table` as JSON values."""
        return build_query_rows(self.table)


def build_query_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows of `table` as JSON values, with ISO 8601 times and None for NaN."""
    return list(format_times(table).astype(object).where(table.notna(), None).to_dict("records"))


def format_times(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with times as text: dates if all of a column are naive and at midnight."""
    formatted = table.copy()
    for name in table.select_dtypes(["datetime", "datetimetz"]):
        codes, times = pd.factorize(table[name])
        is_date = times.tz is None and times.is_normalized
        labels = [(time.date() if is_date else time).isoformat() for time in times]
        formatted[name] = pd.array([*labels, None], object)[codes]
    return formatted
