"""The abnormal period action."""

from dataclasses import dataclass
from typing import ClassVar

from castclaw_gui.agent.actions.action import REQUESTED_GAIN
from castclaw_gui.agent.actions.statement_outcome import record_test_outcome
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.agent.steps.judging import judge_candidate, publish_verdict
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.domain.commands import Abnormal
from castclaw_gui.project import events as ev


@dataclass(frozen=True)
class AbnormalPeriodAction:
    """Tests excluding from the history a period that the analyst marked as abnormal."""

    code: ClassVar[str] = "abnormal"
    is_repeated_on_update: ClassVar[bool] = True
    statement: Abnormal
    statement_id: int
    gain: float = REQUESTED_GAIN
    cost: float = 3

    @property
    def text(self) -> str:
        """The description that the analyst sees."""
        return f"Test leaving out the period {self.statement.describe()}"

    def get_evidence(self, context: RunContext) -> object:
        """Return the id of the event that stated the period."""
        return self.statement_id

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Judge the exclusion, and record its outcome; if untestable, as a scenario."""
        candidate = run.recipe.model_copy(update={"without": (*run.recipe.without, self.statement)})
        name = f"leaving out the period {self.statement.describe()}"
        verdict = yield from judge_candidate(run, candidate, cause, is_suggested=False)
        outcome: ev.Outcome = "supported" if verdict.outcome == "better" else "refuted"
        # The gate cannot score the steps that a recurring period leaves out of every window.
        if verdict.outcome == "too_little" or (self.statement.recurrence and outcome == "refuted"):
            reason, outcome = f"The forecast after {name}; it could not be tested.", "untestable"
            version = yield from publish_version(
                run, candidate, "revision", reason, cause, "scenario", verdict
            )
        else:
            version = yield from publish_verdict(run, candidate, name, verdict, cause)
        yield from record_test_outcome(run, self.statement, outcome, verdict, version, cause)


ACTION = AbnormalPeriodAction
