"""An offset that is a smooth function of the hour of the day."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs, Pattern


def build_regressors(inputs: CorrectionInputs, _: Correction) -> list[Floats]:
    """Return a constant and the first three harmonics of the day."""
    angle = 2 * np.pi * inputs.cells.hours / 24
    waves = [wave(k * angle) for k in (1, 2, 3) for wave in (np.sin, np.cos)]
    return [np.ones_like(inputs.point), *waves]


PATTERN = Pattern(
    "hours",
    "correction by hour of the day",
    build_regressors,
    is_proposed=lambda grid: grid.unit == "second",
)
