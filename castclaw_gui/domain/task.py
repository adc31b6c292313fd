"""The task: every setting of a forecast, whether set by the user or proposed."""

import operator
from datetime import time
from typing import Literal, NamedTuple

from pydantic import Field

from castclaw_gui.domain.calendars.closed_periods import ClosedPeriods, describe_closures
from castclaw_gui.domain.commands import Constraint, Granularity, Metric
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.value_edit import ExcludedRows, Screening, ValueEdit
from castclaw_gui.system.value import Value


class TaskCardRow(NamedTuple):
    """One row of the task card: a `Task` field with its display name and formatted value."""

    field: str
    name: str
    value: str
    is_proposed: bool


class Task(Value):
    """The complete settings of a forecast. `TaskCommand` documents the fields."""

    target: str
    horizon: int
    gap: int = 0
    lookback: int | None = None
    issued_at: time | None = None
    granularity: Granularity | None = None
    aggregate: Literal["sum", "mean"] = "sum"
    known: tuple[str, ...] = ()
    partly_known: tuple[tuple[str, int], ...] = ()
    """Each of `known` that ends within the horizon, with its step count after the origin."""
    normal_weather: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    """Those of `partly_known` that continue with their climatology."""
    past: tuple[str, ...] = ()
    metric: Metric = "mae"
    quantiles: tuple[float, ...] = ()
    split: tuple[float, float, float] | None = None
    budget: int = 12
    validation_windows: int | None = None
    models: tuple[str, ...] = ()
    prior_column: str | None = None
    other_priors: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    reference: str | None = Field(default=None, exclude_if=operator.not_)
    country: str | None = None
    calendars: tuple[str, ...] = ()
    calendar_columns: tuple[str, ...] = ()
    """Columns that were made from those calendars, and from a country that the user named."""
    fitted: tuple[int, int] | None = None
    """After an update, the origins around which models were first fitted: last and earliest."""
    ensemble: bool = Field(default=False, exclude_if=operator.not_)
    """Whether many series are forecast together on arrays, instead of by a run for each."""
    precedents: bool = False
    """Whether special periods are validated on past ones, and get a wider band. A task that was
    stored without it keeps its numbers."""
    floor: bool = False
    ceiling: float | None = None
    """100 for a percentage, or 1 for a share."""
    cumulative: bool = False
    closed: ClosedPeriods | None = None
    by: tuple[str, ...] = ()
    """The columns that tell the series apart, if there are many."""
    returning: bool = False
    shares_fit: bool = Field(default=False, exclude_if=operator.not_)
    """Whether one fit serves the first validation windows and the forecast of a long history, and
    several days of a short one. A task that was stored without it keeps its numbers."""
    central_total: bool = Field(default=False, exclude_if=operator.not_)
    """Whether an ensemble's series rise to the forecast of their total, and the band of a sum is
    centred on it. A task that was stored without it keeps its numbers."""
    usual_gaps: bool = Field(default=False, exclude_if=operator.not_)
    """Whether a series ends only after a gap that is unusual for it. A task that was stored without
    it keeps its numbers."""
    windows: int | None = None
    stride: int | None = None
    outputs: tuple[Literal["csv", "pdf", "xlsx"], ...] = ()
    local_days: bool = False
    value_edits: tuple[ValueEdit, ...] = ()
    """The corrections and deletions that the task's dataset contains."""
    excluded_rows: tuple[ExcludedRows, ...] = ()
    """Suspected or confirmed data errors at the run's origin. The dataset keeps their values."""
    screening: Screening | None = None
    """If set, each earlier origin detects its own suspect values. Otherwise `excluded_rows` apply
    at every origin."""
    proposed: tuple[str, ...] = ()
    """The fields that the user did not set."""

    @property
    def has_squared_metric(self) -> bool:
        """Whether the metric is minimized by the mean instead of the median."""
        return self.metric in ("mse", "rmse")

    @property
    def supplied_columns(self) -> tuple[str, ...]:
        """The columns of all supplied forecasts, in order."""
        return (self.prior_column, *self.other_priors) if self.prior_column else ()

    @property
    def natural_bounds(self) -> dict[str, Constraint]:
        """The constraint that each of the fields `floor`, `ceiling` and `cumulative` imposes."""
        bounds = {
            "floor": Constraint(min=0),
            "ceiling": Constraint(max=self.ceiling),
            "cumulative": Constraint(nondecreasing=True),
        }
        return {field: bound for field, bound in bounds.items() if getattr(self, field)}

    def has_same_forecast(self, other: Task) -> bool:
        """Return whether forecasts for this task are also valid for `other`."""
        ignored_fields = {
            "budget",
            "outputs",
            "reference",
            "proposed",
            "floor",
            "ceiling",
            "precedents",
            "screening",
            "usual_gaps",
            "central_total",
            "shares_fit",
            "normal_weather",
        }
        return self.model_dump(exclude=ignored_fields) == other.model_dump(exclude=ignored_fields)

    def list_card_rows(self, grid: Grid) -> list[TaskCardRow]:
        """Return the rows of the task card, omitting settings that are not in use."""
        rows = (
            ("target", "Target", self.target),
            ("by", "For each", ", ".join(self.by) or None),
            (
                "returning",
                "Ended series",
                ("come back" if self.returning else "zero") if self.by else None,
            ),
            ("horizon", "Horizon", grid.format_duration(self.horizon)),
            ("gap", "Gap", grid.format_duration(self.gap) if self.gap else "none"),
            (
                "issued_at",
                "Issued at",
                self.issued_at and f"{self.issued_at:%H:%M}, for the next day",
            ),
            ("granularity", "Granularity", self.granularity),
            ("aggregate", "Each period is the", self.granularity and self.aggregate),
            (
                "lookback",
                "Lookback",
                grid.format_duration(self.lookback) if self.lookback else "each model's own",
            ),
            ("known", "Known ahead", ", ".join(self.known) or "none"),
            (
                "normal_weather",
                "Normal weather",
                ", ".join(
                    f"{name} after {grid.format_duration(step_count - self.gap)}"
                    for name, step_count in self.partly_known
                    if name in self.normal_weather
                )
                or None,
            ),
            ("past", "Known afterwards", ", ".join(self.past) or "none"),
            ("country", "Holidays", self.country or "none"),
            ("calendars", "From calendars", ", ".join(self.calendar_columns) or None),
            (
                "value_edits",
                "Corrected data",
                "; ".join(edit.describe() for edit in self.value_edits) or None,
            ),
            (
                "prior_column",
                "Supplied forecasts" if self.other_priors else "Your forecast",
                ", ".join(self.supplied_columns) or None,
            ),
            ("reference", "Compared with", self.reference),
            ("metric", "Metric", self.metric.upper()),
            (
                "quantiles",
                "Further quantiles",
                ", ".join(f"{q:g}%" for q in self.quantiles) or None,
            ),
            ("split", "Split", self.split and ":".join(f"{part:g}" for part in self.split)),
            (
                "validation_windows",
                "Validation windows",
                self.validation_windows or "the most recent",
            ),
            ("windows", "Backtest windows", self.windows),
            ("models", "Models", ", ".join(self.models) or "all that suit the series"),
            (
                "closed",
                "Closed",
                describe_closures(self.closed, grid)
                or ("each series' own times" if self.by and "closed" in self.proposed else None),
            ),
            ("floor", "Floor", "zero" if self.floor else "none"),
            ("ceiling", "Ceiling", self.ceiling and f"{self.ceiling:g}"),
            ("cumulative", "Running total", "never falls" if self.cumulative else None),
            ("budget", "Action limit", str(self.budget)),
            ("outputs", "Outputs", ", ".join(self.outputs) or None),
        )
        return [
            TaskCardRow(field, name, str(value), field in self.proposed)
            for field, name, value in rows
            if value is not None
        ]
