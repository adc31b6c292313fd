"""Takes out the effects of known columns, days of the month and feasts, and puts them back."""

from dataclasses import replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.model_input import ModelInput, build_model_input
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.effects import driver_effects
from castclaw_gui.forecasting.transforms.effects.driver_effects import DriverEffects
from castclaw_gui.forecasting.transforms.effects.outlooks import map_outlook
from castclaw_gui.forecasting.transforms.protocol import Transform, TransformedInput

ESTIMATORS = (
    driver_effects.estimate_intraday_effects,
    driver_effects.estimate_daily_effects,
    driver_effects.estimate_yearly_steps,
    driver_effects.estimate_period_effects,
)


def is_applicable(problem: Problem) -> bool:
    """Return whether an effect shows at the anchor, or may show at a later origin."""
    if problem.dataset.get_end_row(problem.target) > problem.anchor:
        return True
    return bool(remove_effects(build_model_input(problem, problem.anchor))[1])


def remove_effects(model_input: ModelInput) -> tuple[ModelInput, list[DriverEffects]]:
    """Return the input without the drivers' effects, and those in the order of their removal.

    A column whose effect is removed becomes constant, so that no model adds the effect again.
    """
    removed = []
    for estimate_effects in ESTIMATORS if len(model_input) else ():
        if effects := estimate_effects(model_input):
            known = model_input.known.copy()
            for column in effects.columns:
                known[column.index] = column.reference
            target = effects.adjustment.remove(model_input.target)
            model_input = replace(model_input, target=target, known=known)
            removed.append(effects)
    return model_input, removed


def remove_drivers(model_input: ModelInput) -> TransformedInput | None:
    """Return the input without the drivers' effects, or None if there is no clear effect."""
    ordinary_input, removed = remove_effects(model_input)
    if not removed:
        return None
    lowest = 0.0 if np.nanmin(model_input.target) >= 0 else -np.inf

    def restore_values(values: Floats) -> Floats:
        restored = values
        for effects in removed[::-1]:
            restored = effects.adjustment.restore(restored)
        # An effect never takes a series below zero, though a model may.
        return np.maximum(restored, np.minimum(values, lowest))

    return TransformedInput(ordinary_input, lambda outlook: map_outlook(outlook, restore_values))


TRANSFORM = Transform("drivers", is_applicable, remove_drivers)
