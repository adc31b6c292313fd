"""Derives each series' outcome from the ensemble's forecast."""

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.planning.ensemble_recipe import EnsembleRecipe
from castclaw_gui.panel.ensemble.checks import SeriesChecks
from castclaw_gui.panel.ensemble.composition import Ensemble
from castclaw_gui.panel.ensemble.scores import ENSEMBLE_NAME, compute_expected_errors
from castclaw_gui.project import events as ev


def create_outcomes(
    ensemble: Ensemble, recipe: EnsembleRecipe, numbers: Arrays
) -> list[ev.SeriesOutcome]:
    """Return each series' decision, expected error and cause. `numbers` are those of `recipe`."""
    inputs = ensemble.inputs
    errors = np.column_stack(compute_expected_errors(ensemble, numbers))
    is_revised = np.full(len(errors), bool(recipe.factors or recipe.is_reconciled))
    for correction in recipe.corrections:
        is_revised |= inputs.get_scope_mask(correction.scope).any(axis=(1, 2))
    is_inactive = inputs.panel.inactive_mask[:, -1]
    name = ENSEMBLE_NAME if len(ensemble.points) != 1 else next(iter(ensemble.points))
    names = np.where(ensemble.has_forecast[:, -1].any(axis=1), name, "its last value")
    names, decisions = np.where(is_inactive, "zero", names), is_revised & ~is_inactive
    causes = SeriesChecks(ensemble, numbers["point"]).find_causes()
    return [
        ev.SeriesOutcome(
            key="",
            orders=ev.SeriesInstructions(series=index),
            decision="escalate"
            if cause == "model_failure"
            else "revise"
            if decisions[index]
            else "keep",
            name=str(names[index]),
            expected_error=expected_error,
            cause=cause,
            cause_size=cause_size,
            absolute_error=absolute_error,
        )
        for index, ((cause, cause_size), (expected_error, absolute_error)) in enumerate(
            zip(causes, np.ma.masked_invalid(errors).tolist(), strict=True)
        )
    ]
