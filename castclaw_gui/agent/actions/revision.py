"""The revision action."""

from dataclasses import dataclass
from typing import ClassVar

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.agent.steps.judging import (
    find_futility_verdict,
    judge_candidate,
    judge_on_precedents,
    publish_verdict,
)
from castclaw_gui.domain.recipe import Mix, Recipe
from castclaw_gui.domain.scope import Scope


@dataclass(frozen=True)
class RevisionAction:
    """Tests a candidate recipe against the active version."""

    code: ClassVar[str] = "revision"
    is_repeated_on_update: ClassVar[bool] = False
    candidate: Recipe
    name: str
    gain: float
    cost: float = 1
    is_tested_once: bool = False
    """Whether its finding is about the models, which no correction changes."""
    is_suggested: bool = True
    """Whether past errors suggested it. If they did not, every window may judge it."""
    scope: Scope | None = None
    """If set, the special periods on whose past it is judged, instead of on recent windows."""

    @property
    def text(self) -> str:
        """The description that the analyst sees."""
        return f"Test {self.name}"

    def get_evidence(self, context: RunContext) -> object:
        """Return the candidate or, if `is_tested_once`, only the part that it changes."""
        if not self.is_tested_once:
            return self.candidate.without_statements()
        if self.candidate.without_outliers != context.recipe.without_outliers:
            return "without_outliers"
        adjustment = self.candidate.adjustments[-1]
        return adjustment.members if isinstance(adjustment, Mix) else adjustment.pattern

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Judge the candidate, and record it as active or rejected."""
        if self.scope:
            verdict = yield from judge_on_precedents(run, self.candidate, cause, self.scope)
        else:
            verdict = (yield from find_futility_verdict(run, self.candidate, cause)) or (
                yield from judge_candidate(run, self.candidate, cause, self.is_suggested)
            )
        yield from publish_verdict(run, self.candidate, self.name, verdict, cause)


ACTION = RevisionAction
