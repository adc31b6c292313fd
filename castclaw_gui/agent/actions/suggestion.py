"""The suggestion action."""

from dataclasses import dataclass
from typing import ClassVar

from castclaw_gui.agent.actions.hypothesis_trial import create_hypothesis_correction
from castclaw_gui.agent.gate import MIN_WINDOW_COUNT
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.agent.steps.judging import compare_candidate, judge_candidate, publish_verdict
from castclaw_gui.domain.commands import Hypothesis
from castclaw_gui.domain.recipe import Correction, Mix
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_rule

SUGGESTION_GAIN = 2.0
"""Exceeds the gain of context retrieval, so that a retrieved rule is tested first."""
SKILL_SOURCE_PREFIX = "skill "
"""Precedes the number in the stored `Recalled.source` of a skill. It never changes."""


@dataclass(frozen=True)
class SuggestionAction:
    """Tests a rule that was retrieved from a skill, a note, a calendar or the web."""

    code: ClassVar[str] = "suggestion"
    is_repeated_on_update: ClassVar[bool] = False
    rule: Correction | Mix | Hypothesis
    source: str
    gain: float = SUGGESTION_GAIN
    cost: float = 1

    @property
    def text(self) -> str:
        """The description that the analyst sees."""
        return f"Test {describe_rule(self.rule)}, from {self.source}"

    def get_evidence(self, context: RunContext) -> object:
        """Return the rule."""
        return self.rule

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Judge the rule, and record it as active or rejected."""
        rule = self.rule
        adjustment = (
            create_hypothesis_correction(rule, run.evaluator)
            if isinstance(rule, Hypothesis)
            else rule
        )
        prefix = "the hypothesis" if isinstance(rule, Hypothesis) else "a"
        name = f"{prefix} {describe_rule(rule)}, from {self.source},"
        candidate = run.recipe.with_adjustment(adjustment)
        # A skill may come from this series' earlier windows, so only later ones judge it.
        # A scope that too few windows hold cannot be tested, so it is no reason to forecast more.
        cells = run.evaluator.cells
        is_held = (
            cells.get_scope_mask(adjustment.scope, adjustment.country)
            if isinstance(adjustment, Correction)
            else cells.windows.rows >= 0
        ).any(axis=1)
        is_testable = is_held[cells.windows.first_modelled : -1].sum() >= MIN_WINDOW_COUNT
        verdict = yield from (judge_candidate if is_testable else compare_candidate)(
            run, candidate, cause, is_suggested=self.source.startswith(SKILL_SOURCE_PREFIX)
        )
        yield from publish_verdict(run, candidate, name, verdict, cause)


ACTION = SuggestionAction
