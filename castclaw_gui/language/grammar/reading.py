"""What a rule of the grammar gives for one clause."""

from dataclasses import dataclass, field, replace
from typing import Any

from castclaw_gui.domain.commands import Command
from castclaw_gui.domain.question import Choice, Question


@dataclass(frozen=True)
class Reading:
    """What one clause means."""

    commands: tuple[Command, ...] = ()
    questions: tuple[Question, ...] = ()
    notices: tuple[str, ...] = ()
    task_settings: dict[str, Any] = field(default_factory=dict)
    """Requested task fields. Lengths are in the message's units, and the target is a tuple of
    candidates."""
    subject: tuple[str, ...] = ()
    """The columns that a limit may be about, for "cap the price and forecast 3 days"."""
    doubts: tuple[str, ...] = ()
    """Reasons why the commands or task settings may not be what the user meant."""
    is_guess: bool = False
    """Whether it takes unknown words for a name, and so yields to any other rule."""
    is_complete: bool = False
    """Whether a rule with fixed slots read every word, and had nothing to ask."""
    rule: str = ""
    """The name of the rule that gave it."""
    unread: str = ""
    """The message's text from the first to the last word that the rule did not account for."""

    def add_doubts(self, *checks: tuple[object, str]) -> Reading:
        """Return a copy that also has the text of each check whose condition holds."""
        return replace(self, doubts=self.doubts + list_doubts(*checks))


def create_reading(*commands: Command, **fields: Any) -> Reading:
    """Return a reading with `commands`."""
    return Reading(commands, **fields)


def ask_question(text: str, **messages: str) -> Reading:
    """Return a reading that asks `text`, with `messages` as choices; "_" in a label is a space."""
    choices = tuple(Choice(label=key.replace("_", " "), value=v) for key, v in messages.items())
    return Reading(questions=(Question(text=text, choices=choices),))


def list_doubts(*checks: tuple[object, str]) -> tuple[str, ...]:
    """Return the text of each check whose condition holds."""
    return tuple(doubt for condition, doubt in checks if condition and doubt)
