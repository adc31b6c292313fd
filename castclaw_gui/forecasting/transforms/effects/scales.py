"""The scales on which an effect can be constant, and how each takes it out and puts it back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from castclaw_gui.domain.dataset import Floats

MIN_INVERTIBLE_FACTOR = 0.2
"""A value that an effect shrank further says too little about the ordinary level."""
ZERO_OFFSET_SHARE = 0.05
"""The share of the mean that is added before the logarithm of a series with zeros."""
MAX_LOG_ZERO_SHARE = 0.25
MAX_LOG_EFFECT = 5.0


@dataclass(frozen=True)
class Scale:
    """Says how effects combine with a series.

    "rate" is for a series with many zeros: its effects are fitted as sums and applied as factors,
    so that a zero stays a zero.
    """

    kind: Literal["sum", "log", "rate"]
    offset: float = 0.0

    def apply(self, values: Floats) -> Floats:
        """Return `values` on the scale on which effects are fitted."""
        return np.log(values + self.offset) if self.kind == "log" else values

    def compute_jacobian(self, values: Floats) -> float:
        """Return the term that makes a deviance of `values` comparable between scales."""
        return 2 * float(np.nansum(self.apply(values))) if self.kind == "log" else 0.0

    def create_adjustment(self, effects: Floats, history: Floats) -> Adjustment:
        """Return the adjustment for the fitted `effects` on the rows of `history` and after."""
        if self.kind == "sum":
            return Adjustment(np.ones_like(effects), effects)
        if self.kind == "rate":
            rate = np.nanmean(history - effects[: len(history)])
            factors = np.maximum(1 + effects / max(rate, 0.05 * np.nanmean(history)), 0)
        else:
            factors = np.exp(np.clip(effects, -MAX_LOG_EFFECT, MAX_LOG_EFFECT))
        return Adjustment(factors, self.offset * (factors - 1))


@dataclass(frozen=True, eq=False)
class Adjustment:
    """For each row through the horizon: actual = ordinary * factor + shift."""

    factors: Floats
    shifts: Floats

    def remove(self, history: Floats) -> Floats:
        """Return the ordinary values of `history`, or NaN where they cannot be told."""
        factors, shifts = self.factors[: len(history)], self.shifts[: len(history)]
        return (history - shifts) / np.where(factors < MIN_INVERTIBLE_FACTOR, np.nan, factors)

    def restore(self, forecast: Floats) -> Floats:
        """Return the actual values for the ordinary `forecast`, whose last axis is the horizon."""
        step_count = forecast.shape[-1]
        return forecast * self.factors[-step_count:] + self.shifts[-step_count:]


def list_scales(series: Floats, rows: Floats) -> list[Scale]:
    """Return the scales that suit `series`, which is `rows` or their daily means."""
    observed, lowest = series[~np.isnan(series)], np.nanmin(rows)
    if lowest < 0:
        return [Scale("sum")]
    if np.mean(observed == 0) > MAX_LOG_ZERO_SHARE:
        return [Scale("rate")]
    offset = ZERO_OFFSET_SHARE * float(observed.mean())
    return [Scale("log", offset if lowest < offset else 0.0), Scale("sum")]
