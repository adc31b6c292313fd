"""The command that marks exceptions among many series as reviewed."""

from typing import Literal

from castclaw_gui.domain.scope import Scope
from castclaw_gui.system.value import Value


class ReviewExceptions(Value):
    """Marks the listed exceptions of the series in `scope` as reviewed, or opens them again."""

    kind: Literal["review_exceptions"] = "review_exceptions"
    scope: Scope = Scope()
    is_reviewed: bool = True
