"""Checks the latest observations for a shock."""

import numpy as np
import pandas as pd

from castclaw_gui.agent.actions.similar_period import SimilarPeriodAction
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.checks.suspect_values import create_review_question
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.data.value_edits import create_edit_command, list_reviewed_rows
from castclaw_gui.domain.commands import Command, Keep
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.value_edit import ExcludedRows
from castclaw_gui.forecasting.cleaning import score_seasonal_residuals
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.query.units import split_unit
from castclaw_gui.query.wording.phrases import format_quantity

WARNING_THRESHOLD, ESCALATION_THRESHOLD = 3.7, 6.0
"""In robust standard deviations. Heavy tails reach these often, so the value must also be rare."""
MIN_SHOCK_SCORE = 2.0
MIN_VALUE_COUNT = 12
RECENT_ROW_COUNT = 20_000


def check_recent_values(context: RunContext) -> Finding:
    """Warn or escalate if the mean of the latest errors is both large and rare."""
    evaluator = context.evaluator
    errors = _get_row_errors(context)
    # The last max_span rows are excluded from the reference, since a shock may span them all.
    max_span = max(1, min(max(2 * evaluator.season, 6), len(errors) // 8))
    spans = [span for span in (1, 2, 3, 6, 12, 24, 48, 96, 192) if span <= max_span]
    anomalies = [anomaly for span in spans if (anomaly := _score_anomaly(errors, span, max_span))]
    if not anomalies and len(errors) < 2 * MIN_VALUE_COUNT:
        return Finding(
            "There is too little history to tell whether the latest values are unusual.", "doubt"
        )
    level, z_score, span = max(
        anomalies, key=lambda anomaly: (anomaly[0], abs(anomaly[1])), default=(0, 0.0, 0)
    )
    if not level:
        return Finding("The latest values are in line with what was expected.")
    text = _describe_anomaly(context, span, z_score)
    actions = (SimilarPeriodAction(gain=0.01),)
    dataset, target = evaluator.unmasked_dataset, evaluator.task.target
    reviewed = list_reviewed_rows(dataset, target, context.state.settings.value_edits or ())
    is_confirmed = any(
        row >= evaluator.anchor - max_span and not is_excluded
        for (_, row), is_excluded in reviewed.items()
    )
    if level == 1 or is_confirmed:
        return Finding(text, "warning", actions)
    start = evaluator.anchor - max(span, _count_shocked_rows(context, z_score))
    shocked_rows = [ExcludedRows(start=start, stop=evaluator.anchor)]
    choices: dict[str, tuple[Command, ...]] = {
        "Keep the forecast": (create_edit_command(dataset, target, shocked_rows, "confirm"), Keep())
    }
    if not context.recipe.is_supplied:
        exclude = create_edit_command(dataset, target, shocked_rows, "exclude")
        choices["It is over: leave those values out"] = (exclude, Keep())
    consequence = (
        "Your forecast may predate it"
        if context.recipe.is_supplied
        else "The models take it as real, and may carry it forward"
    )
    question = create_review_question(
        f"{text} {consequence}. Is it a lasting change, or is it over?", "shock", choices
    )
    return Finding(text, "escalate", actions, question, needs_more_windows=True)


def _describe_anomaly(context: RunContext, span: int, z_score: float) -> str:
    """Return the mean of the last `span` values, and of their forecasts if those are known."""
    evaluator, task = context.evaluator, context.evaluator.task
    name, unit = split_unit(task.target)
    values = evaluator.history[-span:]
    actual = float(compute_mean(values))
    expected = actual - compute_mean(_get_validation_errors(context)[-span:][~np.isnan(values)])
    text = (
        f"In the last {evaluator.dataset.grid.format_period(span)}, {name}"
        f" {'averaged' if span > 1 else 'was'} {format_quantity(actual, unit)}, far"
        f" {'above' if z_score > 0 else 'below'} what was expected"
    )
    # The score may come from seasonal residuals, whose sign the validation errors need not share.
    if not task.cumulative and (actual - expected) * z_score > 0:
        text += f" ({format_quantity(float(expected), unit)})"
    return f"{text}."


def _count_shocked_rows(context: RunContext, z_score: float) -> int:
    """Return how many of the last rows deviate from their cycle in the direction of `z_score`."""
    evaluator = context.evaluator
    scores = score_seasonal_residuals(evaluator.history[-RECENT_ROW_COUNT:], evaluator.season)
    return int(np.argmin(np.sign(z_score) * scores[::-1] > MIN_SHOCK_SCORE))


def _get_validation_errors(context: RunContext) -> Floats:
    """Return each row's actual minus its latest validation forecast, or NaN."""
    evaluator = context.evaluator
    rows, error = evaluator.cells.windows.rows[:-1], context.evaluation.correction_inputs.error[:-1]
    is_known = ~np.isnan(error)
    errors = np.full(evaluator.anchor, np.nan)
    errors[rows[is_known]] = error[is_known]
    return errors


def _get_row_errors(context: RunContext) -> Floats:
    """Return each row's validation error or, if there are too few, its seasonal residual score."""
    evaluator, errors = context.evaluator, _get_validation_errors(context)
    task, history = evaluator.task, evaluator.history
    has_few_errors = np.count_nonzero(~np.isnan(errors)) < 3 * MIN_VALUE_COUNT
    # The errors of a running total add up with the lead, so its increments are scored instead.
    if task.cumulative or has_few_errors or np.isnan(errors[-1]):
        if task.cumulative:
            history = np.diff(history, prepend=np.nan)
        if task.closed:
            is_closed = task.closed.get_mask(evaluator.dataset.grid, np.arange(len(history)))
            history = np.where(is_closed, np.nan, history)
        errors = score_seasonal_residuals(history[-RECENT_ROW_COUNT:], evaluator.season)
    # A miss on a known special day is no shock.
    errors = np.where(evaluator.periods.mask[: evaluator.anchor][-len(errors) :], np.nan, errors)
    return errors[np.argmax(~np.isnan(errors)) :][-RECENT_ROW_COUNT:]


def _score_anomaly(errors: Floats, span: int, excluded_count: int) -> tuple[int, float, int] | None:
    """Score the mean of the last `span` errors against all but the last `excluded_count` means.

    Return the level (0, 1 to warn or 2 to escalate), the robust z-score and `span`.
    """
    means = pd.Series(errors).rolling(span, min_periods=1).mean().to_numpy()
    reference = means[span - 1 : -excluded_count]
    reference = reference[~np.isnan(reference)]
    if len(reference) < MIN_VALUE_COUNT or np.isnan(means[-1]):
        return None
    centre = np.median(reference)
    spread, latest = np.abs(reference - centre), means[-1] - centre
    # The floor keeps rounding error from looking like a shock.
    z_score = latest / max(
        np.quantile(spread, 0.8) / 1.28, spread.mean(), 1e-6 * abs(latest), 1e-300
    )
    if abs(z_score) > ESCALATION_THRESHOLD and abs(latest) > np.quantile(spread, 0.999):
        return 2, z_score, span
    return (
        int(abs(z_score) > WARNING_THRESHOLD and abs(latest) > np.quantile(spread, 0.99)),
        z_score,
        span,
    )


CHECK = Check("recent", "recent pattern", check_recent_values, ignores_statements=True)
