"""The definition of a check, and the key that tells whether its finding has changed."""

from collections.abc import Callable
from dataclasses import dataclass

from castclaw_gui.agent.actions.registry import get_action_identity
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.project import events as ev
from castclaw_gui.project.value_keys import compute_key

DEFAULT_EVENT_TYPES = ev.TaskSet, ev.StatementAdded, ev.StatementWithdrawn, ev.LibraryItemRetrieved


@dataclass(frozen=True)
class Check:
    """A diagnostic of a run. Its module defines it as `CHECK`, and the registry lists that."""

    code: str
    """Stored in projects as `Checked.check`. It never changes."""
    title: str
    """Shown to the analyst after "Check: "."""
    inspect: Callable[[RunContext], Finding | None]
    """Returns the finding, or None if the check does not apply."""
    event_types: tuple[type[ev.Payload], ...] | None = None
    """The events that it reads besides the task. None means the active version and
    `DEFAULT_EVENT_TYPES`. A new such event causes the finding to be recorded again."""
    ignores_statements: bool = False
    """Whether it reads the active version without its overrides and constraints."""


def compute_finding_key(context: RunContext, check: Check, finding: Finding) -> str:
    """Hash the severity, facts and actions of `finding`, and the inputs of `check`."""
    inputs: object
    if check.event_types is not None:
        inputs = context.state.get_last_id(*check.event_types)
    elif check.ignores_statements and finding.severity == "ok":
        inputs = context.recipe.without_statements()
    else:
        inputs = context.active.event.id, context.state.get_last_id(*DEFAULT_EVENT_TYPES)
    actions = [get_action_identity(action, context) for action in finding.actions]
    return compute_key(check.code, finding.severity, finding.facts, actions, inputs)
