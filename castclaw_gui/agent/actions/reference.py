"""The reference action."""

from dataclasses import dataclass
from typing import ClassVar

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.agent.steps.model_execution import run_starting_blend
from castclaw_gui.agent.steps.publishing import publish_version


@dataclass(frozen=True)
class ReferenceAction:
    """Runs the starting blend beside a supplied forecast that is too short to validate."""

    code: ClassVar[str] = "reference"
    is_repeated_on_update: ClassVar[bool] = True
    text: str = "Run our models, to see what they expect"
    gain: float = 0.1
    cost: float = 1

    def get_evidence(self, context: RunContext) -> object:
        """Return None: the outcome depends only on the task."""
        return None

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Record the starting blend as a scenario."""
        weights = yield from run_starting_blend(run, run.recipe, cause)
        reason = (
            "What our models expect. Your forecast has too little past to be tested against it."
        )
        yield from publish_version(
            run, run.recipe.with_base(weights), "start", reason, cause, "scenario"
        )


ACTION = ReferenceAction
