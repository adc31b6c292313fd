"""Says how the active forecast differs from the last issued one, and why."""

from contextlib import suppress

from castclaw_gui.domain.query import Query
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.cycles import find_last_issued
from castclaw_gui.query.query_answer import summarize_answer
from castclaw_gui.system.errors import InvalidInputError


def describe_change(state: State) -> str:
    """Return the change since the last issued forecast with its causes, or "" without one."""
    if not (state.active and state.task and (last := find_last_issued(state, state.active))):
        return ""
    query = Query(explain=True, compare_to="previous")
    if state.task.by:
        query = Query(review="changes", compare_version=last.forecast.number)
    # The versions may be incomparable, as after a change of the step.
    with suppress(InvalidInputError):
        return summarize_answer(state, query)
    return ""
