"""An offset that is linear in the step number."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs, Pattern


def build_regressors(inputs: CorrectionInputs, _: Correction) -> list[Floats]:
    """Return the step number, counted from 1."""
    return [np.ones_like(inputs.point) * np.arange(1, inputs.point.shape[1] + 1)]


PATTERN = Pattern("horizon", "correction that grows along the horizon", build_regressors)
