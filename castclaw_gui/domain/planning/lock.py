"""The statement that holds the values of cells of a panel's forecast."""

from typing import Literal

from pydantic import Field

from castclaw_gui.domain.scope import Scope
from castclaw_gui.system.value import Value


class Lock(Value):
    """Holds the cells in `scope` at their current values, or with `is_unlock` ends that.

    The values are those of the first version with the lock, so they are not stored again.
    An unlock may select any part of any earlier locks.
    """

    kind: Literal["lock"] = "lock"
    scope: Scope
    reason: str = ""
    is_unlock: bool = False
    occurrence: int = Field(default=0, exclude_if=lambda occurrence: not occurrence)
    """The number of equal statements that were in force when this one was made."""

    def describe(self) -> str:
        """Return the action, the scope and the reason as a phrase."""
        text = f"{'unlocked' if self.is_unlock else 'locked'} {self.scope.describe()}".strip()
        return f"{text} ({self.reason})" if self.reason else text
