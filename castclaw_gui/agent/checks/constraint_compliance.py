"""Checks that the forecast satisfies every hard constraint, and reports where they bind."""

import numpy as np

from castclaw_gui.agent.active_constraints import partition_constraints
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding, create_question
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.commands import Command, Constraint, Keep, Withdraw
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.forecasting.postprocess.constraint_solver import (
    is_feasible,
    list_violated_constraints,
)
from castclaw_gui.project.events import QuestionAsked


def check_constraint_compliance(context: RunContext) -> Finding:
    """Report a conflict, a violation, or the steps in which the constraints bind."""
    evaluation, (applied, conflicting) = context.evaluation, partition_constraints(context)
    if conflicting:
        # The topic has the statement's event id, so restating it repeats the question.
        topic = f"conflict {context.state.statements[conflicting[0]]}"
        question = create_conflict_question(context, applied, conflicting[0]).model_copy(
            update={"topic": topic}
        )
        return Finding(
            f"This constraint is not applied, as it conflicts: {conflicting[0].describe()}.",
            "escalate",
            question=question,
        )
    if violations := list_violated_constraints(evaluation.point[-1], applied, evaluation.cells):
        return Finding(f"The forecast breaks a constraint: {violations[0].describe()}.", "warning")
    names = [c.describe() + " (proposed)" * (c not in context.state.statements) for c in applied]
    text = (
        f"The forecast meets every constraint: {'; '.join(names)}."
        if names
        else "There are no hard constraints."
    )
    changes = np.abs(np.nan_to_num(evaluation.point[-1] - evaluation.unconstrained[-1]))
    if changes.any():
        text += (
            f" They bind in {format_count(np.count_nonzero(changes), 'step')}, by up to"
            f" {format_number(changes.max())}."
        )
    unused_statements = [
        s.describe()
        for s in context.recipe.statements
        if not evaluation.cells.get_scope_mask(s.scope)[-1].any()
    ]
    columns = {name for c in applied for name in (c.min_column, c.max_column) if name}
    steps = evaluation.cells.windows.rows[-1] >= 0
    incomplete_columns = sorted(
        name for name in columns if np.isnan(evaluation.cells.get_column(name)[-1][steps]).any()
    )
    text += f" No step of this forecast falls under: {'; '.join(unused_statements)}." * bool(
        unused_statements
    )
    text += (
        f" {', '.join(incomplete_columns)} has no value for some steps, and does not bound those."
        * bool(incomplete_columns)
    )
    return Finding(text, "warning" if unused_statements or incomplete_columns else "ok")


def create_conflict_question(
    context: RunContext, applied: tuple[Constraint, ...], conflicting: Constraint
) -> QuestionAsked:
    """Return the question of whether `conflicting` or the constraints in `applied` should hold."""
    cells = context.evaluator.cells
    choices: dict[str, tuple[Command, ...]] = {
        "Keep the forecast": (Withdraw(what=conflicting), Keep())
    }
    if not is_feasible([conflicting], cells):
        return create_question(
            f"No forecast can be {conflicting.describe()}. Should it be withdrawn?",
            choices,
            keep_label="Withdraw it",
        )
    compatible, incompatible = [conflicting], list[Constraint]()
    for other in applied:
        (compatible if is_feasible([*compatible, other], cells) else incompatible).append(other)
    choices[f"Use {conflicting.describe()} instead"] = tuple(
        Withdraw(what=other) for other in incompatible
    )
    earlier = "; ".join(other.describe() for other in incompatible)
    return create_question(
        f"No forecast can be both {earlier} and {conflicting.describe()}. Until you choose, only"
        f" the"
        " first applies. Which should hold?",
        choices,
        keep_label=f"Keep {earlier}",
    )


CHECK = Check("constraints", "constraints", check_constraint_compliance)
