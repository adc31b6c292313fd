"""A tool: its name and parameters, and the calls that one message allows."""

import itertools
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from castclaw_gui.domain.commands import Command
from castclaw_gui.llm.tools.message_values import MessageValues

Choices = Mapping[str, Any]
"""The values that a parameter can take, by label."""
Parameters = Mapping[str, Callable[[MessageValues], Choices]]


@dataclass(frozen=True)
class Tool:
    """A command that the model can call. It picks labels, so it cannot supply a value."""

    name: str
    build: Callable[..., Command | None]
    """Takes the `MessageValues`, then the chosen values by parameter name."""
    parameters: Parameters = field(default_factory=dict)
    """A parameter with the label "" is optional, and has that value by default."""

    def list_calls(self, values: MessageValues) -> dict[str, Command | None]:
        """Return the command of each possible call, by its text, such as "total, by=week".

        The text omits a parameter that has a single choice or its default.
        """
        choices = {name: get_choices(values) for name, get_choices in self.parameters.items()}
        calls = {}
        for labels in itertools.product(*choices.values()):
            chosen = dict(zip(choices, labels, strict=True))
            stated = (
                f"{n}={label}" for n, label in chosen.items() if label and len(choices[n]) > 1
            )
            arguments = {name: choices[name][label] for name, label in chosen.items()}
            # A value may be invalid for the command, such as a number that overflows.
            with suppress(ValueError):
                calls[", ".join([self.name, *stated])] = self.build(values, **arguments)
        return calls


def offer_words(*words: str, is_optional: bool = False) -> Callable[[MessageValues], Choices]:
    """Return a parameter whose values are `words`. If optional, its default is None."""
    choices = {word: word for word in words} | ({"": None} if is_optional else {})
    return lambda _: choices
