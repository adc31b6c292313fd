"""Checks whether a covariate is outside the range on which its effect was fitted."""

import numpy as np

from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding, create_question
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.formatting import format_number

WARNING_THRESHOLD, ESCALATION_THRESHOLD = 0.15, 0.5
"""How far outside its past range, as a share of that range."""
MIN_VALUE_COUNT = 10


def check_covariate_range(context: RunContext) -> Finding | None:
    """Report the covariate that is furthest outside its past range, if there are covariates."""
    task = context.evaluator.task
    excesses = [
        excess for name in (*task.known, *task.past) if (excess := _measure_excess(context, name))
    ]
    if not excesses:
        return None
    share, name, text = max(excesses)
    if share <= WARNING_THRESHOLD:
        return Finding("Every covariate is within, or close to, its past range.")
    if share <= ESCALATION_THRESHOLD:
        return Finding(text, "warning")
    removal = TaskCommand(
        known=tuple(n for n in task.known if n != name),
        past=tuple(n for n in task.past if n != name),
    )
    question = create_question(
        f"{text} Nothing shows how {task.target} responds there, so the error may be far larger"
        " than usual. Are these values right?",
        {f"Forecast without {name}": (removal,)},
        keep_label="They are right: keep the forecast",
    )
    return Finding(text, "escalate", question=question)


def _measure_excess(context: RunContext, name: str) -> tuple[float, str, str] | None:
    evaluator = context.evaluator
    column = evaluator.dataset.columns[name]
    if name in evaluator.task.known:
        past, current = column[: evaluator.anchor], evaluator.cells.get_column(name)[-1]
    else:
        split_row = max(
            0, evaluator.anchor - min(evaluator.task.horizon, evaluator.anchor // 10 + 1)
        )
        past, current = column[:split_row], column[split_row : evaluator.anchor]
    past, current = past[~np.isnan(past)], current[~np.isnan(current)]
    if len(past) < MIN_VALUE_COUNT or not len(current) or np.ptp(past) == 0:
        return None
    low, high = past.min(), past.max()
    extreme = current[np.argmax(np.maximum(low - current, current - high))]
    text = (
        f"{name} reaches {format_number(extreme)}, outside its past range of {format_number(low)}"
        " to"
        f" {format_number(high)}."
    )
    return float(max(low - extreme, extreme - high) / (high - low)), name, text


CHECK = Check("covariates", "covariates", check_covariate_range, event_types=())
