"""Re-exports the lower layers' error that callers of the API catch."""

from castclaw_gui.system.errors import InvalidInputError as InvalidInputError

__all__ = ["InvalidInputError"]
