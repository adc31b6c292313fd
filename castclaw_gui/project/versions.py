"""A version of the forecast, and its stored arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from castclaw_gui.domain.arrays import Arrays, pack_arrays
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.evaluator import Evaluation
from castclaw_gui.project.events import Event, Forecast, TaskSet

VersionStatus = Literal["active", "superseded", "rejected", "stale", "scenario"]
# The stored array names, in the order of the fields that hold them.
VERSION_ARRAYS = (
    "rows", "point", "quantiles", "asked", "validated", "unconstrained", "low", "high",
    "past_origins", "past_rows", "past_point", "past_quantiles",
)  # fmt: skip
HELD_OUT_ARRAYS = ("origins", "rows", "actual", "point", "quantiles", "asked")


@dataclass(frozen=True, eq=False)
class ForecastArrays:
    """A version's forecast. `rows` are on the grid of its task's dataset."""

    rows: Rows
    point: Floats
    quantiles: Floats
    """Steps by deciles; NaN where there is too little history for a band."""
    asked: Floats
    """Steps by the levels of `Task.quantiles`."""
    validated: Floats
    """The point forecast without the analyst's overrides."""
    unconstrained: Floats
    low: Floats
    high: Floats
    """Like `low`, the hard bound of each step; infinite where there is none."""
    past_origins: Rows
    past_rows: Rows
    """Validation windows by steps, padded with -1; so are the two arrays below."""
    past_point: Floats
    past_quantiles: Floats

    @classmethod
    def from_evaluation(cls, evaluation: Evaluation) -> ForecastArrays:
        """Build from the last window of `evaluation` and its validation windows."""
        windows = evaluation.cells.windows
        is_step = windows.rows[-1] >= 0
        forecast_arrays = (
            windows.rows,
            evaluation.point,
            evaluation.quantiles,
            evaluation.requested_quantiles,
            evaluation.validated,
            evaluation.unconstrained,
            evaluation.bounds.low,
            evaluation.bounds.high,
        )
        validation_arrays = windows.origins, windows.rows, evaluation.point, evaluation.quantiles
        return cls(
            *(a[-1][is_step] for a in forecast_arrays),
            *(np.asarray(a[windows.stored]) for a in validation_arrays),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> ForecastArrays:
        """Build from arrays by stored name."""
        return cls(*(arrays[name] for name in VERSION_ARRAYS))

    def to_arrays(self) -> Arrays:
        """Return the arrays by stored name."""
        return dict(zip(VERSION_ARRAYS, vars(self).values(), strict=True))

    def to_bytes(self) -> bytes:
        """Return the arrays as a blob."""
        return pack_arrays(self.to_arrays())


@dataclass(frozen=True, eq=False)
class HeldOutArrays:
    """A backtest's or a split's windows, by steps, padded with -1."""

    origins: Rows
    rows: Rows
    actual: Floats
    point: Floats
    quantiles: Floats
    asked: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> HeldOutArrays:
        """Build from arrays by stored name."""
        return cls(*(arrays[name] for name in HELD_OUT_ARRAYS))

    def to_arrays(self) -> Arrays:
        """Return the arrays by stored name."""
        return dict(zip(HELD_OUT_ARRAYS, vars(self).values(), strict=True))


@dataclass(frozen=True)
class Version:
    """A forecast event with its task event and its current status."""

    event: Event[Forecast]
    task: Event[TaskSet]
    status: VersionStatus
    alias: str = ""
    """The name that the analyst gave it, if any."""

    @property
    def id(self) -> str:
        """Return the display id, such as "v3"."""
        return f"v{self.forecast.number}"

    @property
    def label(self) -> str:
        """Return `id`, followed by `alias` if there is one."""
        return f"{self.id} “{self.alias}”" if self.alias else self.id

    @property
    def forecast(self) -> Forecast:
        """Return the event's payload."""
        return self.event.payload


def find_version(versions: Sequence[Version], reference: str | int) -> Version | None:
    """Return the version whose id, number or alias is `reference`, in any case, or None.

    A part of an alias matches too, if no other alias contains it.
    """
    text = str(reference).strip().casefold()
    exact = [v for v in versions if text in (v.id, v.id[1:], v.alias.casefold())]
    partial = [v for v in versions if text in v.alias.casefold() and not text.lstrip("v").isdigit()]
    matches = exact or partial
    return matches[0] if text and len(matches) == 1 else None
