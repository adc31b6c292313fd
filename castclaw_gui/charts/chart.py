"""A chart and its marks. Every name and title is plain text, never markup."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from castclaw_gui.charts.axes import Axis
from castclaw_gui.domain.dataset import Floats

MarkRole = Literal[
    "history",
    "actual",
    "active",
    "superseded",
    "rejected",
    "stale",
    "scenario",
    "override",
    "unedited",
    "last_year",
    "unconstrained",
    "bound",
    "holiday",
    "abnormal",
    "covariate",
    "reference",
    "faint",
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
]
SERIES_ROLES: tuple[MarkRole, ...] = ("first", "second", "third", "fourth", "fifth")
"""The roles that are assigned in order to series with no status."""


@dataclass(frozen=True, eq=False)
class LineMark:
    """A line. `x` ascends, and a NaN in `y` is a gap. An empty `name` omits the legend entry."""

    name: str
    role: MarkRole
    x: Floats
    y: Floats
    event: int | None = None
    """The id of the event that it shows, such as a version's."""


@dataclass(frozen=True, eq=False)
class BandMark:
    """A shaded area between `low` and `high`."""

    name: str
    role: MarkRole
    x: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class BarMark:
    """Bars from `base` to `y`, each centred on its `x`."""

    name: str
    role: MarkRole
    x: Floats
    y: Floats
    width: float = 0.7
    base: Floats | None = None
    """The start of each bar of a stack; None means zero."""


@dataclass(frozen=True, eq=False)
class ScatterMark:
    """A symbol at each point."""

    name: str
    role: MarkRole
    x: Floats
    y: Floats


@dataclass(frozen=True)
class SpanMark:
    """A shaded x range of the full height. If `start` equals `end`, it is a vertical line."""

    name: str
    role: MarkRole
    start: float
    end: float


@dataclass(frozen=True)
class LevelMark:
    """A horizontal line across the full width."""

    name: str
    role: MarkRole
    y: float


ChartMark = LineMark | BandMark | BarMark | ScatterMark | SpanMark | LevelMark


@dataclass(frozen=True, eq=False)
class Chart:
    """A titled set of marks on one x axis."""

    title: str
    axis: Axis
    marks: tuple[ChartMark, ...]
    """In the order in which they are drawn."""
    unit: str = ""
    """The label of the y axis."""
    view: tuple[float, float] | None = None
    """The initial x range; None means the whole extent."""
    note: str = ""
    """A one-sentence caption."""
    hidden_names: frozenset[str] = frozenset()
    """The names of the marks that appear only in the legend."""

    @property
    def visible_marks(self) -> tuple[ChartMark, ...]:
        """The marks that are drawn."""
        return tuple(mark for mark in self.marks if mark.name not in self.hidden_names)

    @property
    def extent(self) -> tuple[float, float]:
        """The x range that contains every value."""
        ends = [
            (mark.x[0] - margin, mark.x[-1] + margin)
            for mark in self.marks
            if not isinstance(mark, SpanMark | LevelMark) and len(mark.x)
            for margin in [0.6 if isinstance(mark, BarMark) else 0.0]
        ]
        low, high = min((a for a, _ in ends), default=0), max((b for _, b in ends), default=1)
        return (float(low), float(high)) if high > low else (low - 1.0, high + 1.0)

    def compute_y_range(self, start: float, end: float) -> tuple[float, float]:
        """Return the y range of the values between `start` and `end`, with a margin.

        A constraint bound that is far from the values does not extend the range. In a view no
        wider than the initial one, neither does a spike before the active forecast.
        """
        actives = [m for m in self.visible_marks if isinstance(m, LineMark) and m.role == "active"]
        first_x = min((mark.x[0] for mark in actives if len(mark.x)), default=np.inf)
        is_close = self.view and end - start <= 1.5 * (self.view[1] - self.view[0])
        past_values = [np.empty(0)]
        values, bounds = [np.empty(0)], [np.empty(0)]
        for mark in self.visible_marks:
            if isinstance(mark, LevelMark):
                values.append(to_floats([mark.y]))
            elif not isinstance(mark, SpanMark):
                visible = slice(
                    np.searchsorted(mark.x, start), np.searchsorted(mark.x, end, "right")
                )
                ys = (
                    [mark.low[visible], mark.high[visible]]
                    if isinstance(mark, BandMark)
                    else [mark.y[visible]]
                )
                if (
                    is_close
                    and first_x <= end
                    and isinstance(mark, LineMark)
                    and mark.role != "bound"
                ):
                    past, future = np.split(ys[0], [np.searchsorted(mark.x[visible], first_x)])
                    past_values.append(past[np.isfinite(past)])
                    ys = [future]
                ys += [np.zeros(1)] * isinstance(mark, BarMark)
                (bounds if mark.role == "bound" else values).extend(ys)
        if len(past := np.concatenate(past_values)):
            values.append(_drop_spikes(past, np.concatenate(values)))
        low = min(np.fmin.reduce(visible, initial=np.inf) for visible in values)
        high = max(np.fmax.reduce(visible, initial=-np.inf) for visible in values)
        if not np.isfinite([low, high]).all():
            return 0.0, 1.0
        limits = np.concatenate(bounds)
        near_limits = limits[np.abs(limits - (low + high) / 2) <= 0.75 * (high - low)]
        low, high = near_limits.min(initial=low), near_limits.max(initial=high)
        margin = 0.06 * (high - low) or 0.1 * abs(high) or 1.0
        has_zero_baseline = low == 0 and any(isinstance(mark, BarMark) for mark in self.marks)
        return float(low - margin * (not has_zero_baseline)), float(high + margin)


def _drop_spikes(past: Floats, future: Floats) -> Floats:
    """Return `past` without values that would double the range of `future` and most of `past`."""
    core = np.concatenate([np.quantile(past, [0.05, 0.95], method="nearest"), future])
    low, high = np.nanmin(core), np.nanmax(core)
    return past if low == high else past[(past >= 2 * low - high) & (past <= 2 * high - low)]


def to_floats(values: object) -> Floats:
    """Return `values` as a float64 array."""
    return np.asarray(values, dtype=np.float64)
