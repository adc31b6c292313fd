"""Compares the models with each other, and with a supplied forecast that cannot be validated."""

from dataclasses import replace

import numpy as np

from castclaw_gui.agent.actions.reference import ReferenceAction
from castclaw_gui.agent.actions.revision import RevisionAction
from castclaw_gui.agent.actions.similar_period import SimilarPeriodAction
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding, create_question
from castclaw_gui.agent.gate import MIN_WINDOW_COUNT
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.commands import Adopt
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.combination.descriptions import (
    describe_missing_forecasts,
    describe_weights,
)
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.project.events import Severity

MAX_DISTANCE_RATIO = 3.0
"""In multiples of the median spread, or of the models' mean absolute error."""
REWEIGHTING = Correction(pattern="shares", size=1)
REWEIGHTING_GAIN = 0.03


def check_disagreement(context: RunContext) -> Finding | None:
    """Report the spread of the blend's members, and propose reweighting them."""
    if context.recipe.is_supplied:
        return _add_combination(context, _compare_supplied_forecast(context))
    inputs = context.evaluation.correction_inputs
    if len(inputs.members) < 2 or context.suggestion_mask.sum() < MIN_WINDOW_COUNT:
        return None
    # Only some of the members forecast the precedents.
    spread = compute_mean(np.ptp(inputs.members, axis=0), axis=1)[
        inputs.cells.windows.precedent_count :
    ]
    median_spread = np.nanmedian(spread[:-1])
    text = (
        f"The models differ by {format_number(spread[-1])} on average in this forecast, and usually"
        " by"
        f" {format_number(median_spread)}."
    )
    actions: list[RevisionAction | SimilarPeriodAction] = []
    # This proposal reads no errors, so every window may judge the new weights.
    if (
        median_spread > 0
        and context.is_testable
        and len(inputs.shares) > 1
        and REWEIGHTING not in context.recipe.adjustments
    ):
        text += " Their weights were fixed before any was scored on this series."
        candidate = context.recipe.with_adjustment(REWEIGHTING)
        actions.append(
            RevisionAction(
                candidate,
                "a reweighted blend",
                REWEIGHTING_GAIN,
                is_tested_once=True,
                is_suggested=False,
            )
        )
    if spread[-1] > max(MAX_DISTANCE_RATIO * median_spread, np.nanquantile(spread[:-1], 0.98)):
        return Finding(
            text + " This forecast is less certain than most.",
            "warning",
            (*actions, SimilarPeriodAction(gain=0.01)),
        )
    return Finding(text, "doubt" if actions else "ok", tuple(actions))


def _add_combination(context: RunContext, finding: Finding | None) -> Finding | None:
    """Return `finding` with a warning for any missing forecast or, if neither, the weights."""
    evaluation = context.evaluation
    missing = context.recipe.combination and describe_missing_forecasts(
        evaluation.cells, slice(-1, None)
    )
    if not missing:
        weights = describe_weights(context.recipe, evaluation)
        return finding or (Finding(weights) if weights else None)
    if finding is None:
        return Finding(missing, "warning")
    severity: Severity = "escalate" if finding.severity == "escalate" else "warning"
    return replace(finding, text=f"{missing} {finding.text}", severity=severity)


def _compare_supplied_forecast(context: RunContext) -> Finding | None:
    evaluation, steps = context.evaluation, context.evaluator.cells.windows.rows[-1] >= 0
    if evaluation.is_fallback[-1].any():
        text = (
            "Your forecast has no value for"
            f" {format_count(evaluation.is_fallback[-1].sum(), 'step')} of the"
            f" {steps.sum()}, so our models stand in there."
        )
        if not evaluation.is_fallback[-1][steps].all():
            return Finding(text, "warning")
        return Finding(
            text,
            "escalate",
            question=create_question(
                f"{text} Add a forecast that covers the horizon, or keep ours?", {}
            ),
        )
    if context.validation_mask.sum() >= MIN_WINDOW_COUNT:
        return None
    reference = next(
        (
            v
            for v in context.state.versions
            if v.status == "scenario" and v.forecast.change == "start"
        ),
        None,
    )
    if reference is None:
        return Finding(
            "Your forecast has too little past to be validated.", "doubt", (ReferenceAction(),)
        )
    distance = float(
        compute_mean(
            np.abs(
                evaluation.validated[-1][steps]
                - context.state.load_forecast_arrays(reference).validated
            )
        )
    )
    reference_error = reference.forecast.scores.get("mae", context.evaluator.naive_error)
    text = (
        f"Your forecast has too little past to be validated. It lies {format_number(distance)} from"
        " our"
        f" models on average; their usual error is {format_number(reference_error)}."
    )
    if not distance > MAX_DISTANCE_RATIO * reference_error:
        return Finding(text, "warning")
    question = create_question(
        f"{text} Does it reflect something that the data does not show, or is it in other units?",
        {f"Use our models' {reference.id}": (Adopt(version=reference.forecast.number),)},
        topic="far",
    )
    return Finding(text, "escalate", question=question)


CHECK = Check("disagreement", "model disagreement", check_disagreement, ignores_statements=True)
