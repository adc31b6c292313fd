"""An offset that is linear in one covariate."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs, Pattern


def build_regressors(inputs: CorrectionInputs, correction: Correction) -> list[Floats]:
    """Return an intercept and the values of `correction.column`, where those are known."""
    values = inputs.cells.get_column(correction.column or "")
    # Measured from the first known value, which keeps the regression well conditioned.
    start = values.ravel()[np.argmax(~np.isnan(values))]
    return [np.where(np.isnan(values), 0.0, 1.0), values - start]


PATTERN = Pattern("covariate", "correction for {column}", build_regressors, has_column=True)
