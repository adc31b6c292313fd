"""Gives the pretrained models of a weekly or coarser series covariates that are made from time.

Such a series shows them few cycles and a short trend. On finer data the covariates gain nothing.
"""

from dataclasses import replace

import numpy as np

from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.protocol import Transform, TransformedInput

MIN_YEAR_COUNT = 1.2
"""The history that weekly data needs for the time of year to be a covariate."""


def is_applicable(problem: Problem) -> bool:
    """Return whether a step of `problem` is a week or longer."""
    return problem.dataset.grid.step_seconds >= 7 * DAY_SECONDS


def add_time_covariates(model_input: ModelInput) -> TransformedInput | None:
    """Return `model_input` with the phase of the year if it is weekly, or else the row number."""
    rows = np.arange(len(model_input) + model_input.steps, dtype=float)
    step_seconds, covariates = model_input.grid.step_seconds, rows[None]
    if step_seconds < 14 * DAY_SECONDS:
        if len(model_input) * step_seconds < MIN_YEAR_COUNT * YEAR_SECONDS:
            return None
        angles = 2 * np.pi * rows * step_seconds / YEAR_SECONDS
        covariates = np.array([np.sin(angles), np.cos(angles)])
    return TransformedInput(
        replace(model_input, time_covariates=covariates), lambda outlook: outlook
    )


TRANSFORM = Transform("time-covariates", is_applicable, add_time_covariates)
