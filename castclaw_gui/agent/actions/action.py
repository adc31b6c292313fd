"""The interface of an action."""

from typing import ClassVar, Protocol

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext

REQUESTED_GAIN = 1e6
"""The gain of an action that the analyst requested. Such an action ignores the budget."""


class Action(Protocol):
    """A frozen value that a check proposes and the loop may execute."""

    code: ClassVar[str]
    """Identifies the kind of action in stored keys. It never changes."""
    is_repeated_on_update: ClassVar[bool]
    """Whether a few more rows can change its outcome, so that each update executes it again."""

    @property
    def text(self) -> str:
        """The description that the analyst sees."""

    @property
    def gain(self) -> float:
        """The fraction of the error that it may remove."""

    @property
    def cost(self) -> float:
        """Its relative cost, where testing a correction is 1."""

    def get_evidence(self, context: RunContext) -> object:
        """Return the value that its outcome depends on. It is not repeated until that changes."""

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Perform the action, and record its results with the event id `cause`."""
