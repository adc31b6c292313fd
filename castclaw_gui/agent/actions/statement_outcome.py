"""Records the outcome of testing a hypothesis or an abnormal period."""

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.domain.commands import Abnormal, Hypothesis
from castclaw_gui.domain.formatting import format_timestamp
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.project import events as ev


def record_test_outcome(
    run: Run,
    statement: Hypothesis | Abnormal,
    outcome: ev.Outcome,
    verdict: Verdict,
    version: ev.Event[ev.Forecast] | None,
    cause: int,
    suffix: str = "",
) -> Steps[None]:
    """Record the `outcome` of testing `statement`, with `suffix` after the verdict's text."""
    subject = (
        statement.describe()
        if isinstance(statement, Hypothesis)
        else f"Leaving out the period {statement.describe()}"
    )
    text = f"{subject} is {outcome}: {verdict.describe(run.evaluator.task.metric)}.{suffix}"
    if verdict.first:
        text += (
            f" It was tested from {format_timestamp(verdict.first)} to"
            f" {format_timestamp(verdict.last)}."
        )
    if outcome == "refuted":
        text += " Either it does not hold, or the forecast already allows for it."
    number = version.payload.number if version else None
    yield from run.record_event(
        ev.HypothesisTested(
            title=f"Hypothesis {outcome}",
            text=text,
            statement=statement,
            outcome=outcome,
            version=number,
        ),
        cause,
    )
