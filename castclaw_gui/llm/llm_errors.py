"""The error for a language model that is unavailable."""


class LLMUnavailableError(Exception):
    """Raised when the language model cannot be used; `cause` and `remedy` are for the user."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
