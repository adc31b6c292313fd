"""Forecasts the totals of unequal periods as totals of periods of one length."""

from dataclasses import replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import ONE_DAY
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.transforms.protocol import Transform, TransformedInput
from castclaw_gui.forecasting.zoo.protocol import Outlook

MIN_RELATIVE_LENGTH = 0.5
"""A shorter period, such as week 53, is completed at its neighbours' rate instead of scaled up."""


def scale_to_usual_length(model_input: ModelInput) -> TransformedInput | None:
    """Return the input scaled to the usual period length, if the target grows with the length."""
    grid, target = model_input.grid, model_input.target
    rows = model_input.start + np.arange(len(target) + model_input.steps + 1)
    lengths = np.diff(grid.get_period_starts(rows)) / ONE_DAY / grid.step
    past_lengths, future_lengths = np.split(lengths, [len(target)])
    scaled = target / past_lengths
    is_short = past_lengths < MIN_RELATIVE_LENGTH
    full_rows = np.flatnonzero(~is_short & ~np.isnan(target))
    lags = [lag for lag in {1, *model_input.seasons} if lag < len(target)]
    if len(full_rows) < 3 or _measure_roughness(scaled, lags) >= _measure_roughness(target, lags):
        return None
    neighbours = np.interp(np.arange(len(target)), full_rows, scaled[full_rows])
    scaled = np.where(is_short, target + (1 - past_lengths) * neighbours, scaled)

    def restore_lengths(outlook: Outlook) -> Outlook:
        quantiles = outlook.quantiles
        return Outlook(
            outlook.point * future_lengths,
            None if quantiles is None else quantiles * future_lengths[:, None],
        )

    return TransformedInput(replace(model_input, target=scaled), restore_lengths)


def _measure_roughness(values: Floats, lags: list[int]) -> float:
    """Return the sum of the absolute changes of `values` over `lags`, relative to their size."""
    change = sum(np.nansum(np.abs(values[lag:] - values[:-lag])) for lag in lags)
    return float(change / (np.nansum(np.abs(values)) or 1))


TRANSFORM = Transform(
    "period-lengths",
    lambda problem: problem.dataset.grid.periods is not None,
    scale_to_usual_length,
)
