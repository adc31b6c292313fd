"""Reports the overrides and constraints that a plan does not meet."""

from collections.abc import Iterable, Iterator

import numpy as np

from castclaw_gui.agent.checks.constraint_compliance import create_conflict_question
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.commands import Constraint, Override, Statement
from castclaw_gui.domain.dataset import take_rows
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.panel.plan.plan import Plan
from castclaw_gui.system.errors import InvalidInputError

MAX_LISTED_COUNT = 3


def require_met_overrides(plan: Plan, statements: Iterable[Statement]) -> None:
    """Raise `InvalidInputError` if locks or limits defeat an override among `statements`."""
    if unmet := [s for s in statements if isinstance(s, Override) and s in plan.shortfalls]:
        raise InvalidInputError(f"{_describe_shortfalls(plan, unmet)} Nothing was changed.")


def create_plan_finding(context: RunContext, plan: Plan) -> Finding:
    """Return the finding on the first conflicting constraint, or else on the unmet overrides."""
    for conflicting, series in plan.conflicts.items():
        applied = tuple(
            edit
            for edit in plan.edits[: plan.edits.index(conflicting)]
            if isinstance(edit, Constraint)
            and plan.panel.select_statement_series(edit)[series].any()
        )
        question = create_conflict_question(context, applied, conflicting)
        topic = f"conflict {context.state.statements[conflicting]}"
        return Finding(
            f"In {len(series):,} series, no forecast can also be {conflicting.describe()}.",
            "escalate",
            question=question.model_copy(update={"topic": topic}),
        )
    if warnings := list(_iter_warnings(plan)):
        return Finding(" ".join(warnings), "warning")
    return Finding("Every series meets the constraints and overrides in force.")


def _iter_warnings(plan: Plan) -> Iterator[str]:
    if plan.shortfalls:
        yield _describe_shortfalls(plan, list(plan.shortfalls))
    if plan.unused:
        descriptions = "; ".join(edit.describe() for edit in plan.unused[:MAX_LISTED_COUNT])
        yield f"No step of this forecast falls under: {descriptions}."
    evaluator = plan.panel.evaluator
    rows = evaluator.windows.rows[-1]
    for constraint in (edit for edit in plan.edits if isinstance(edit, Constraint)):
        for name in filter(None, (constraint.min_column, constraint.max_column)):
            values = take_rows(evaluator.dataset.get_series_values(name), rows[rows >= 0])
            if np.isnan(values[plan.panel.select_statement_series(constraint)]).any():
                yield f"{name} has no value for some steps, and does not bound those."


def _describe_shortfalls(plan: Plan, overrides: list[Override]) -> str:
    sentences = []
    for override in overrides[:MAX_LISTED_COUNT]:
        shortfall = plan.shortfalls[override]
        if shortfall.nearest_value is None:
            cause = "every cell that it selects is locked"
        else:
            locks = f"{format_count(shortfall.locked_count, 'locked cell')} and "
            cause = (
                f"with {locks * bool(shortfall.locked_count)}the limits in force, the nearest"
                f" possible value is {format_number(shortfall.nearest_value)}"
            )
        sentences.append(f"The forecast cannot be {override.describe()}: {cause}.")
    if (other_count := len(overrides) - MAX_LISTED_COUNT) > 0:
        sentences.append(f"The same holds for {format_count(other_count, 'more override')}.")
    return " ".join(sentences)
