"""The result of a check."""

from dataclasses import dataclass, field

from castclaw_gui.agent.actions.action import Action
from castclaw_gui.domain.commands import Command, Keep
from castclaw_gui.domain.question import Choice, Question
from castclaw_gui.project.events import EvidenceChart, QuestionAsked, Severity


@dataclass(frozen=True)
class Finding:
    """What a check observed, with any actions and question that it proposes."""

    text: str
    severity: Severity = "ok"
    actions: tuple[Action, ...] = ()
    """The actions that could supply the missing evidence."""
    question: QuestionAsked | None = None
    figure: EvidenceChart | None = None
    facts: dict[str, float] = field(default_factory=dict)
    is_deferrable: bool = False
    """Whether its question waits while an earlier check escalates, whose answer may resolve it."""
    needs_more_windows: bool = False
    """Whether a partial validation must be extended, and the check repeated, before it counts."""


def create_question(
    text: str, extra_choices: dict[str, tuple[Command, ...]], topic: str = "", keep_label: str = ""
) -> QuestionAsked:
    """Return a question whose choices are "Keep the forecast", then `extra_choices` by label.

    It is asked once per task for each `topic` or, with no topic, for each check and set of
    commands. `keep_label` words the first choice as an answer to `text`.
    """
    choices: dict[str, tuple[Command, ...]] = {"Keep the forecast": (Keep(),), **extra_choices}
    keep, *others = (Choice(label=label, value=label) for label in choices)
    keep = Choice(label=keep_label or keep.label, value=keep.value)
    question = Question(text=text, choices=(keep, *others))
    return QuestionAsked(
        title="Question",
        text=text,
        about="run",
        topic=topic,
        question=question,
        commands=tuple(choices.values()),
    )
