"""Unconstrained weights for the members: too noisy to propose, but stored projects use them."""

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs, Pattern


def build_regressors(inputs: CorrectionInputs, _: Correction) -> list[Floats]:
    """Return each member's deviation from the point forecast."""
    return [member - inputs.point for member in inputs.members]


PATTERN = Pattern("weights", "reweighted blend", build_regressors, is_proposed=lambda _: False)
