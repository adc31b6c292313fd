"""The exception whose message is shown to the user."""


class InvalidInputError(Exception):
    """Reports unusable user input. The message is one sentence that gives the cause."""
