"""An offset from the errors of the last complete window."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs, Pattern


def build_regressors(inputs: CorrectionInputs, _: Correction) -> list[Floats]:
    """Return the last known error at two decay rates, and the last complete window's errors."""
    complete = inputs.cells.windows.completed_counts
    last = np.where(complete[:, None] > 0, inputs.error[complete - 1], np.nan)
    steps = np.arange(1, inputs.point.shape[1] + 1)
    if len(steps) == 1:
        return [last]
    return [last[:, -1:] * 0.7**steps, last[:, -1:] * 0.95**steps, last]


PATTERN = Pattern("recent", "correction from the latest errors", build_regressors)
