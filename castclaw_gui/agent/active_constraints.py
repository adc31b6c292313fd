"""Determines which of the stated constraints apply."""

from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.commands import Constraint, Override, Statement
from castclaw_gui.forecasting.postprocess.constraint_solver import is_feasible


def partition_constraints(
    context: RunContext,
) -> tuple[tuple[Constraint, ...], tuple[Constraint, ...]]:
    """Return the constraints that apply, and those that conflict with an earlier one."""
    statements, cells = context.state.statements, context.evaluator.all_cells
    applied, conflicting = list[Constraint](), list[Constraint]()
    for constraint in (s for s in statements if isinstance(s, Constraint)):
        (applied if is_feasible([*applied, constraint], cells) else conflicting).append(constraint)
    task = context.state.task
    for bound in task.natural_bounds.values() if task else ():
        effective: list[Constraint | Override] = [
            *applied,
            *(s for s in statements if isinstance(s, Override)),
        ]
        if not any(is_bound_replaced(bound, s) for s in effective) and is_feasible(
            [*applied, bound], cells
        ):
            applied.append(bound)
    return tuple(applied), tuple(conflicting)


def is_bound_replaced(bound: Constraint, statement: Statement) -> bool:
    """Return whether `statement` allows or sets values beyond the proposed `bound`."""
    if isinstance(statement, Constraint):
        limits = ((statement.min, bound.min, -1), (statement.max, bound.max, 1))
        return (bound.nondecreasing and statement.nondecreasing) or any(
            stated is not None and proposed is not None and sign * (stated - proposed) >= 0
            for stated, proposed, sign in limits
        )
    if not isinstance(statement, Override):
        return False
    if bound.nondecreasing:
        # Only an increase is sure to leave the earlier steps below the changed ones.
        return (statement.percent or statement.amount or 0) <= 0
    if bound.max is not None:
        return not statement.total and (statement.value or 0) > bound.max
    return (statement.value or 0) < 0
