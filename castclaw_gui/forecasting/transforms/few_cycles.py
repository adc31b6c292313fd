"""Tells the statistical models to shrink a seasonal pattern that few cycles have shown."""

from dataclasses import replace

import numpy as np

from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.protocol import Transform, TransformedInput
from castclaw_gui.forecasting.zoo.protocol import MIN_UNSHRUNK_CYCLE_COUNT


def is_applicable(problem: Problem) -> bool:
    """Return whether the first validation origin has few cycles of the longest season."""
    history = problem.dataset.columns[problem.target][: problem.first_origin]
    season = max(problem.dataset.grid.seasons, default=0)
    return bool(np.count_nonzero(~np.isnan(history)) < MIN_UNSHRUNK_CYCLE_COUNT * season)


def enable_shrinkage(model_input: ModelInput) -> TransformedInput:
    """Return `model_input` with `shrinks_seasons` set."""
    return TransformedInput(replace(model_input, shrinks_seasons=True), lambda outlook: outlook)


TRANSFORM = Transform("few-cycles", is_applicable, enable_shrinkage)
