"""The keyword options of the API. Each is the command-line option of the same name.

A repeatable option takes one value or a sequence. `from_` and `for_` stand for `--from` and
`--for`. An option whose value is None is treated as absent.
"""

import os
from collections.abc import Mapping, Sequence
from datetime import date, time
from typing import TYPE_CHECKING, Literal, TypedDict

import pandas as pd

from castclaw_gui.domain.commands import Granularity, Metric
from castclaw_gui.domain.query import Aggregate, CycleReview, ErrorMetric, QueryPeriod

if TYPE_CHECKING:
    from darts import TimeSeries

type FilePath = str | os.PathLike[str]
type TableInput = FilePath | pd.DataFrame | pd.Series | TimeSeries
type Strings = str | Sequence[str]


class ReadingKeywords(TypedDict, total=False):
    """The options that say how a table is read."""

    time: str | None
    target: str | None
    series: Strings | Mapping[str, object] | None
    by: Strings | None
    timezone: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    weeks: Literal["iso", "sunday", "january"] | None
    decimal: Literal["point", "comma"] | None
    sheet: str | None
    encoding: str | None
    frequency: Granularity | None
    combine: Literal["sum", "mean"] | None
    issued: str | None
    placeholders: Literal["missing", "keep"] | None


class TaskKeywords(TypedDict, total=False):
    """The options that set the task."""

    horizon: int | None
    gap: int | None
    issued_at: str | time | None
    lookback: int | None
    known: Strings | None
    past: Strings | None
    covariates: TableInput | Sequence[TableInput] | None
    country: str | None
    calendar: Strings | None
    metric: Metric | None
    quantiles: str | float | Sequence[float] | None
    split: str | Sequence[float] | None
    min: float | None
    max: float | None
    floor: bool | None
    ceiling: bool | None
    cumulative: bool | None
    closed: bool | None
    budget: int | None
    validation_windows: int | None
    models: Strings | None
    prior: TableInput | Sequence[TableInput] | Mapping[str, TableInput] | None
    prior_column: Strings | None
    add_prior: TableInput | Sequence[TableInput] | Mapping[str, TableInput] | None
    remove_prior: Strings | None
    reference: str | None
    yes: bool


class OutputKeywords(TypedDict, total=False):
    """The options that name output files and their format."""

    out: FilePath | None
    brief: FilePath | None
    note: str | None
    pdf: FilePath | None
    xlsx: FilePath | None
    report_json: FilePath | None
    shape: Literal["long", "day", "series", "input"] | None
    layout: str | None
    decimals: int | None
    paper: Literal["A4", "Letter"] | None
    version: str | int | None


class ExportKeywords(OutputKeywords, total=False):
    """The options of `castclaw report`."""

    around: int | None


class RunKeywords(OutputKeywords, total=False):
    """The options of every command that runs the agent."""

    llm: str | None
    remember: bool | None


class ForecastKeywords(ReadingKeywords, TaskKeywords, RunKeywords, total=False):
    """The options of `castclaw forecast`, except `--project`."""

    template: FilePath | None
    output_directory: FilePath | None


class BacktestKeywords(ForecastKeywords, total=False):
    """The options of `castclaw backtest`, except `--project`."""

    windows: int
    stride: int | None


class SendKeywords(TaskKeywords, RunKeywords, total=False):
    """The options of `castclaw say`."""

    what_if: Strings | Mapping[str, str | float] | Sequence[Mapping[str, str | float]] | None
    scenario: str | None
    scenario_file: TableInput | None
    remove_scenario: str | None
    compare_scenarios: bool
    replay_weather: bool
    search: str | None
    search_web: str | None
    sql: str | None
    script: FilePath | None
    overrides: FilePath | None
    submit: bool
    freeze: str | None
    reviewed: bool | None
    for_: str | None


class UpdateKeywords(ReadingKeywords, RunKeywords, total=False):
    """The options of `castclaw update`."""


class RoutineKeywords(OutputKeywords, total=False):
    """The options of `castclaw routine`."""

    source: FilePath | Sequence[FilePath] | None
    forget: FilePath | Sequence[FilePath] | None
    approve: bool | None
    write: bool | None
    save_template: FilePath | None


class LayoutKeywords(TypedDict, total=False):
    """The options of `castclaw layout`."""

    column: Strings | Mapping[str, str]
    per: QueryPeriod | None
    date_format: str | None
    decimals: int | None
    separator: Literal[",", ";", "tab", "|"] | None
    decimal: Literal["point", "comma"] | None


class QueryKeywords(TypedDict, total=False):
    """The options of `castclaw query`."""

    measure: Strings | None
    version: str | int | None
    from_: str | date | None
    to: str | date | None
    hours: str | int | None
    weekdays: str | None
    block: Strings | None
    fiscal_year: int | None
    fiscal_quarter: int | None
    fiscal_year_end: int | None
    where: Strings | Mapping[str, object] | None
    aggregate: Aggregate | Sequence[Aggregate] | None
    weight_by: str | None
    per: QueryPeriod | None
    average_periods: bool | None
    group_by: Strings | None
    quantile: float | None
    service_level: float | None
    lead_time: int | None
    compare_to: str | None
    compare_version: str | int | None
    compare_from: str | date | None
    compare_until: str | date | None
    compare_hours: str | int | None
    compare_weekdays: str | None
    compare_where: Strings | Mapping[str, object] | None
    compare_block: str | None
    chance: Literal["above", "below"] | None
    count: Literal["above", "below"] | None
    threshold: float | None
    share: bool | None
    score: ErrorMetric | Sequence[ErrorMetric] | None
    explain: bool | None
    review: CycleReview | None
    decimals: int | None
    rank: Literal["highest", "lowest"] | None
    rank_by: Literal["value", "other", "difference", "percent"] | None
    limit: int | None
    out: FilePath | None
