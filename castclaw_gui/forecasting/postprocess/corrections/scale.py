"""An offset in proportion to the forecast."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs, Pattern


def build_regressors(inputs: CorrectionInputs, _: Correction) -> list[Floats]:
    """Return the absolute point forecast."""
    return [np.abs(inputs.point)]


PATTERN = Pattern("scale", "proportional correction", build_regressors)
