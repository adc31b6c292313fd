"""A constant offset."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs, Pattern


def build_regressors(inputs: CorrectionInputs, _: Correction) -> list[Floats]:
    """Return a constant regressor."""
    return [np.ones_like(inputs.point)]


PATTERN = Pattern("level", "bias correction", build_regressors, scoped_name="level correction")
