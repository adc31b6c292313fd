"""The model trial action."""

from dataclasses import dataclass
from typing import ClassVar

from castclaw_gui.agent.actions.action import REQUESTED_GAIN
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.agent.steps.judging import judge_candidate, publish_verdict
from castclaw_gui.domain.recipe import Mix


@dataclass(frozen=True)
class ModelTrialAction:
    """Runs one more model, and tests giving it a share of the forecast."""

    code: ClassVar[str] = "model"
    is_repeated_on_update: ClassVar[bool] = False
    model: str
    gain: float
    cost: float
    share: float = 0.3

    @property
    def text(self) -> str:
        """The description that the analyst sees."""
        return f"Run {self.model}, and test mixing it in"

    def get_evidence(self, context: RunContext) -> object:
        """Return the model's name."""
        return self.model

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Judge a mix with `model`, and record it as active or rejected."""
        candidate = run.recipe.with_adjustment(Mix(members=((self.model, 1.0),), share=self.share))
        verdict = yield from judge_candidate(
            run, candidate, cause, is_suggested=self.gain < REQUESTED_GAIN
        )
        yield from publish_verdict(
            run, candidate, f"a {self.share:.0%} share for {self.model}", verdict, cause
        )


ACTION = ModelTrialAction
