"""The input and output values of the forecasting engine."""

from dataclasses import dataclass
from datetime import date
from statistics import NormalDist
from typing import Literal, Protocol, runtime_checkable

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Grid, Rows
from castclaw_gui.system.value import Value

DECILES = np.arange(1, 10) / 10


def compute_z_scores(levels: Floats) -> Floats:
    """Return the standard normal quantile at each of `levels`, which are from 0 to 1."""
    return np.array([NormalDist().inv_cdf(level) for level in levels])


CALENDAR_MARGIN_DAY_COUNT = 35
"""A calendar is read this far beyond the rows, because a holiday affects the days around it."""


@dataclass(frozen=True, eq=False)
class HolidayCalendar:
    """A country's days off."""

    holidays: dict[date, str]
    """The name of each holiday, by date."""
    weekend: tuple[int, ...] = (5, 6)
    """Days of the week; Monday is 0."""
    workdays: tuple[date, ...] = ()
    """Make-up working days, which fall on a weekend."""
    major_days: tuple[date, ...] = ()
    """The holidays on which even shops and leisure close."""
    minor_days: tuple[date, ...] = ()
    """The holidays on which most employers stay open."""


@runtime_checkable
class CalendarSource(Protocol):
    """A holiday source that also has the names of the holidays, and the working days."""

    def get_calendar(self, country: str, grid: Grid, length: int) -> HolidayCalendar:
        """Return the calendar of `country` around the first `length` rows of `grid`."""


def find_calendar(
    source: object, country: str | None, grid: Grid, length: int
) -> HolidayCalendar | None:
    """Return the calendar of `country`, or None if it is unset or `source` gives only masks."""
    if country and isinstance(source, CalendarSource):
        return source.get_calendar(country, grid, length)
    return None


class Screener(Protocol):
    """Selects the target's data errors at an origin, from the rows before it."""

    def list_excluded_rows(self, origin: int) -> Rows:
        """Return the ascending rows before `origin` that its forecast must not read."""

    def list_confirmed_rows(self, origin: int) -> Rows:
        """Return the rows before `origin` that the analyst has confirmed as real."""


@dataclass(frozen=True, eq=False)
class ScreenedTarget:
    """The target with its data errors, and the screener that selects them at each origin."""

    values: Floats
    screener: Screener

    def get_history(self, origin: int) -> Floats:
        """Return the values before `origin`, with NaN in the rows that are excluded there."""
        history = self.values[:origin].copy()
        history[self.screener.list_excluded_rows(origin)] = np.nan
        return history


@dataclass(frozen=True, eq=False)
class Problem:
    """One series to forecast. An origin is a row number: the first row that is not yet known."""

    dataset: Dataset
    target: str
    steps: int
    """How many rows to forecast from each origin, a gap included."""
    anchor: int
    """The origin of the run's own forecast. Validation origins lie before it, a backtest's at and
    after it. The cutoffs at which models are fitted are scheduled around it."""
    first_origin: int
    """The earliest validation origin."""
    known: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    lookback: int | None = None
    point: Literal["median", "mean"] = "median"
    holidays: npt.NDArray[np.bool_] | None = None
    """Whether each row is a public holiday, through the last row that is forecast."""
    refit_interval: int = 14
    """After the anchor a fit serves this many horizons, or days if those are longer."""
    min_refit_row_count: int = 0
    """On a short history a fit serves fewer rows than that, but no fewer than these."""
    fit_lag: int = 0
    """The number of rows by which the cutoff of the anchor's fit precedes the anchor."""
    has_closed_periods: bool = False
    is_cumulative: bool = False
    """Like `has_closed_periods`, a task setting that only selects transforms."""
    transforms: tuple[str, ...] = ()
    """The codes of the transforms that are applied to the input at each origin."""
    calendar: HolidayCalendar | None = None
    """Only transforms read it."""
    partly_known: tuple[tuple[str, int], ...] = ()
    """Each of `known` that is published for only some steps after an origin, with their count."""
    normal_weather: tuple[str, ...] = ()
    """Those of `partly_known` that continue with their climatology."""
    scenario_values: tuple[tuple[str, Floats], ...] = ()
    """For some of `known`, the values of the steps after the origin. No fit sees them."""
    screened_target: ScreenedTarget | None = None
    """If set, the models read it instead of the dataset's target, which is masked at the anchor."""


class Fit(Value):
    """Identifies the fitted model that produced a forecast."""

    model: str
    cutoff: int
    """The model was fitted only on rows before this one."""
    key: str
    """The hash of the model's input, name and revision."""
    onnx: str | None = None
    """The SHA-256 of the ONNX file that was run, for a model that has one."""
    summary: str = ""


@dataclass(frozen=True, eq=False)
class Prediction:
    """One model's forecasts at several origins."""

    point: Floats
    """Origins by steps."""
    quantiles: Floats | None
    """Origins by steps by deciles, if the model predicts quantiles."""
    fits: tuple[Fit, ...]
    files: dict[str, bytes]
    """The ONNX file of each fit that was trained for this call, by the fit's key."""

    def to_arrays(self) -> dict[str, Floats]:
        """Return the arrays to store, by name."""
        quantiles = {} if self.quantiles is None else {"quantiles": self.quantiles}
        return {"point": self.point, **quantiles}
