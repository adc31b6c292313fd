"""The query: a read-only request for figures."""

from typing import Annotated, Literal

from pydantic import Field

from castclaw_gui.domain.scope import Scope
from castclaw_gui.system.value import Value

Aggregate = Literal["sum", "mean", "min", "max", "range", "energy"]
QueryPeriod = Literal[
    "hour", "day", "week", "month", "quarter", "year", "fiscal_quarter", "fiscal_year", "horizon"
]
ErrorMetric = Literal["mae", "rmse", "mse", "mape", "smape", "wape", "bias", "coverage"]
Month = Annotated[int, Field(ge=1, le=12)]
CycleReview = Literal[
    "leaderboard", "removal", "track_record", "overrides", "changes", "accuracy", "exceptions"
]

MEASURES = {
    "forecast": "the forecast; for a period that has begun, its actuals plus the rest",
    "actual": "the observed values of the target",
    "supplied": "the forecast that the user supplied, such as a vendor's",
    "previous": "the last forecast that was made from older data",
    "issued": "each forecast that was exported, submitted, or in force when newer data arrived",
    "without_overrides": "the forecast before the user's overrides",
    "baseline": "among many series, `without_overrides` with no promotion and at usual prices",
    "uplift": "what promotions, prices and other known columns add to `baseline`",
    "backtest": "the forecasts of the held-out windows, with the actuals",
    "error": "forecast minus actual, at each step that has both",
}
"""The measures besides the dataset's columns, with their descriptions."""
BASELINES = {
    "last_year": "the same period one year earlier",
    "previous_period": "the period just before: the day before a day, the month before a month",
    "usual": "the mean of the last comparable periods, such as the same weekday",
}
"""The values of `Query.compare_to` besides measures and columns, with their descriptions."""
SERIES_GROUP = "series"
"""In `Query.group_by`, all key columns at once."""
TIME_GROUPS = ("hour", "weekday", "lead")
"""In `Query.group_by`, the hour of the day, the day of the week and the steps since the origin."""


class Query(Value):
    """A request for a small table of figures. It never changes the project.

    Series are summed first, then steps are aggregated, then the result is compared, and last the
    rows are ranked. With no field set it is the active forecast at each step. At most one of
    `chance`, `count`, `share`, `metrics` and `explain` may be set. Examples, where `day` is the
    scope of one day:

    - Base and peak price: `Query(scope=day, blocks=("base", "peak"))`
    - Daily peak and energy: `Query(aggregates=("max", "energy"), per="day")`
    - The fiscal year 2018: `Query(fiscal_year=2018)`
    - P90 of the hour ending 19: `Query(scope=Scope(hours=(18,)), quantile=90)`
    - A spread: `Query(scope=Scope(hours=(19,)), compare_scope=Scope(hours=(4,)))`
    - Total by state: `Query(aggregates=("sum",), group_by=("state",))`
    - Fastest growth: `Query(group_by=("product",), compare_to="last_year", rank="highest",
      rank_by="percent")`
    - Variance to budget: `Query(per="month", compare_to="budget")`
    - Months under budget: `Query(count="below", compare_to="budget")`
    - The three dearest hours: `Query(rank="highest", limit=3)`
    - The coldest day's sales: `Query(compare_to="temp", rank="lowest", rank_by="other", limit=1)`
    - Any negative price: `Query(scope=day, chance="below", threshold=0)`
    - Reaching the budget: `Query(aggregates=("sum",), chance="above", compare_to="budget")`
    - The ten worst: `Query(metrics=("wape",), group_by=("series",), rank="highest", limit=10)`
    - The vendor's worst hours: `Query(measures=("supplied",), metrics=("mae",), group_by=("hour",),
      rank="highest")`
    - Whether overrides helped: `Query(metrics=("mae",), compare_to="without_overrides")`
    - What changed since the last forecast: `Query(explain=True, compare_to="previous")`
    """

    kind: Literal["data_query"] = "data_query"
    measures: Annotated[tuple[str, ...], Field(min_length=1)] = ("forecast",)
    """Names in `MEASURES`, or columns. Each has its own rows."""
    version: int | None = None
    """The number of the version or scenario that is read. None means the active version."""

    scope: Scope = Scope()
    """The steps and series. Without a time range, a forecast covers its horizon."""
    blocks: tuple[str, ...] = ()
    """Block names. Each has its own rows, which are means unless `aggregates` is set."""
    fiscal_year: Annotated[int, Field(ge=2, le=9998)] | None = None
    """Selects the fiscal year that ends in this calendar year: 2018 for FY18."""
    fiscal_quarter: Annotated[int, Field(ge=1, le=4)] | None = None
    """Selects one quarter of `fiscal_year` or, without it, of the fiscal year under way."""
    fiscal_year_end: Month | None = None
    """The last month of the fiscal year. None means the one that the project remembers."""

    aggregates: tuple[Aggregate, ...] = ()
    """Each combines the steps of a period or, without `per`, all selected steps, in its own rows.
    `min` and `max` also give their time, `range` is their difference, and `energy` is power times
    hours. If empty where steps must be combined, amounts are summed and levels, such as prices,
    are averaged."""
    weight_by: str | None = None
    """The column that weights a mean, such as the load for a price."""
    per: QueryPeriod | None = None
    """One row for each such period. `horizon` is one row for all selected steps."""
    average_periods: bool = False
    """Gives the mean over the complete periods of `per`, such as the average weekly total."""
    group_by: tuple[str, ...] = ()
    """Key columns, `SERIES_GROUP` or names in `TIME_GROUPS`. Each value has its own rows."""
    quantile: Annotated[float, Field(gt=0, lt=100)] | None = None
    """The level in percent whose quantile is the value, in place of the point forecast."""

    service_level: Annotated[float, Field(ge=50, lt=100)] | None = None
    """Gives the whole units that cover the demand over the lead time with this chance in percent.
    Each series has its own row, unless `group_by` is set."""
    lead_time: Annotated[int, Field(ge=1)] | None = None
    """The steps from the forecast's first that `service_level` covers; by default all selected."""

    compare_to: str | None = None
    """A name in `BASELINES` or `MEASURES`, or a column."""
    compare_version: int | None = None
    """The number of the version to compare with."""
    compare_scope: Scope | None = None
    """Another period, hour or series to compare with. What it leaves unset is as in `scope`."""
    compare_block: str | None = None
    """Another block to compare with."""

    chance: Literal["above", "below"] | None = None
    """Gives the probability, from 0 to 1, that the aggregate (without one, that any step) is on
    this side of `threshold` or, without one, of what it is compared with."""
    count: Literal["above", "below"] | None = None
    """Like `chance`, but gives the number of steps that are on this side. With `per` and an
    aggregate it gives the number of periods instead."""
    threshold: float | None = None
    share: bool = False
    """Gives each value as a percentage of that of all series."""
    metrics: tuple[ErrorMetric, ...] = ()
    """Scores the measures against the actuals. Each has its own rows."""
    explain: bool = False
    """Splits the difference from what it is compared with, by default `usual`, into its causes."""
    review: CycleReview | None = Field(default=None, exclude_if=lambda review: review is None)
    """A table of the planning cycle. `changes` splits the change since the last frozen cycle, or
    since `compare_version`, into its causes. `accuracy` gives WAPE, bias and value added at each
    level or, with `group_by`, for each group and lag (`lead`). `exceptions` lists the series that
    need attention. `track_record` scores each issued forecast, and `overrides` each override.
    `leaderboard` ranks the forecasts in `measures` (`supplied`, `models` or names; by default all)
    by past error, in `scope`, and by hour, weekday, month or lead in `group_by`. `removal` gives
    the combination's error without each supplied forecast in `measures`."""

    rank: Literal["highest", "lowest"] | None = None
    """Sorts the rows. With `group_by` and no `per`, the steps of each group are combined first."""
    rank_by: Literal["value", "other", "difference", "percent"] = "value"
    """The column to sort by. `other` is the figure that is compared with."""
    limit: Annotated[int, Field(ge=1)] | None = None
    """The maximum number of ranked rows."""

    @property
    def is_comparison(self) -> bool:
        """Whether the query names something to compare with."""
        others = (self.compare_to, self.compare_version, self.compare_scope, self.compare_block)
        return any(other is not None for other in others)
