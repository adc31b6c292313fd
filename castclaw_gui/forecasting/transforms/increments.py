"""Forecasts a running total as the sum of its increments."""

from dataclasses import replace

import numpy as np

from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.transforms.protocol import Transform, TransformedInput
from castclaw_gui.forecasting.zoo.protocol import Outlook


def convert_to_increments(model_input: ModelInput) -> TransformedInput | None:
    """Return the input with the target's increments, which are missing across a gap."""
    increments = np.diff(model_input.target, prepend=np.nan)
    observed_rows = np.flatnonzero(~np.isnan(increments))
    if len(observed_rows) < 3:
        return None
    increments[0] = increments[observed_rows[0]]
    increments_input = replace(model_input, target=increments, mean=True)
    last_row = np.flatnonzero(~np.isnan(model_input.target))[-1]
    last_total = model_input.target[last_row] + increments_input.values[last_row + 1 :].sum()

    def accumulate_increments(outlook: Outlook) -> Outlook:
        point = last_total + np.cumsum(outlook.point)
        if outlook.quantiles is None:
            return Outlook(point)
        # The steps' errors are added as if independent. Calibration corrects the width later.
        deviations = outlook.quantiles - outlook.quantiles[:, 4:5]
        signs = np.sign(np.arange(deviations.shape[1]) - 4)
        return Outlook(point, point[:, None] + signs * np.sqrt(np.cumsum(deviations**2, axis=0)))

    return TransformedInput(increments_input, accumulate_increments)


TRANSFORM = Transform("increments", lambda problem: problem.is_cumulative, convert_to_increments)
