"""The challenge action."""

from dataclasses import dataclass
from typing import ClassVar

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.agent.steps.judging import judge_candidate, judge_sequentially, publish_verdict
from castclaw_gui.agent.steps.model_execution import run_starting_blend
from castclaw_gui.domain.recipe import Mix


@dataclass(frozen=True)
class ChallengeAction:
    """Tests the starting blend, and a learnt mix with it, against the supplied forecast."""

    code: ClassVar[str] = "challenge"
    is_repeated_on_update: ClassVar[bool] = False
    text: str = "Run our models, and compare them with your forecast"
    gain: float = 0.003
    cost: float = 1

    def get_evidence(self, context: RunContext) -> object:
        """Return None: the outcome depends only on the task."""
        return None

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Judge both candidates in turn, and record each as active or rejected."""
        supplied_recipe = run.recipe
        weights = yield from run_starting_blend(run, supplied_recipe, cause)
        mix = supplied_recipe.with_adjustment(Mix(members=weights, share=0.5, is_learnt=True))
        verdict = yield from judge_sequentially(run, mix, cause)
        name = "a learnt mix of your forecast and our models"
        yield from publish_verdict(run, mix, name, verdict, cause)
        blend = supplied_recipe.with_base(weights)
        verdict = yield from judge_candidate(run, blend, cause, is_suggested=False)
        yield from publish_verdict(run, blend, "our blend of models", verdict, cause)


ACTION = ChallengeAction
