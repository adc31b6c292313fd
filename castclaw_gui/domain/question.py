"""Questions that are put to the user when an input is ambiguous."""

from collections.abc import Sequence

from pydantic import Field

from castclaw_gui.system.value import Value


class Choice(Value):
    """One answer to a question: the `label` that is shown and the `value` that is applied."""

    label: str
    value: str


class Question(Value):
    """A question to the user, with the answers that are offered."""

    text: str
    option: str | None = None
    """The field of `ReadOptions` or `TaskCommand` that a choice's value sets. With none, the
    value is a chat message."""
    choices: tuple[Choice, ...] = ()
    subject: tuple[str, ...] = Field(default=(), exclude_if=lambda subject: not subject)
    """What a question about a file refers to: a column name, then an example cell or an ISO 8601
    period. Remembered answers are keyed by it, so it holds no wording."""

    def format_for_command_line(self) -> str:
        """Return `text` followed by the option or command that answers it."""
        if self.option is None:
            values = " or ".join(f"“{choice.value}”" for choice in self.choices)
            return self.text + f" Answer with castclaw say: {values}." * bool(values)
        values = ", ".join(choice.value for choice in self.choices)
        if self.option == "encoding":
            # The name of an encoding means little without its preview.
            values = "; ".join(choice.label for choice in self.choices)
        flag = "--" + self.option.replace("_", "-")
        return f"{self.text} Answer with {flag}" + (f" ({values})." if values else ".")


def create_column_question(text: str, option: str, columns: Sequence[str]) -> Question:
    """Return a question that sets `option` to one of the first 20 of `columns`."""
    choices = tuple(Choice(label=name, value=name) for name in columns[:20])
    return Question(text=text, option=option, choices=choices)


def create_target_question(columns: Sequence[str]) -> Question:
    """Return the question that selects the target from `columns`."""
    return create_column_question("Which column should be forecast?", "target", columns)


class AmbiguousInputError(Exception):
    """Raised when an operation cannot continue until `question` is answered."""

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.question = question
