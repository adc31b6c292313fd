"""Sends the package's log to standard error when CASTCLAW_LOG is set.

Modules log to `logging.getLogger(__name__)`, and importing the package adds no handler. A log
record holds only identifiers from the code, counts and durations. It never holds a column name, a
data value, a user's path, message text or an exception's message.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from castclaw_gui.system.errors import InvalidInputError

LEVEL_NAMES = ("DEBUG", "INFO")
LINE_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Write the package's log to stderr within the block, at the level in CASTCLAW_LOG.

    Do nothing if the variable is unset or empty. Only a front end calls this.
    """
    if not (level_name := os.environ.get("CASTCLAW_LOG")):
        yield
        return
    if level_name.upper() not in LEVEL_NAMES:
        raise InvalidInputError(f"CASTCLAW_LOG must be debug or info, not “{level_name}”.")
    # Imported here because `--help` passes through this function.
    import logging

    logger, handler = logging.getLogger("castclaw_gui"), logging.StreamHandler()
    previous_level = logger.level
    handler.setFormatter(logging.Formatter(LINE_FORMAT))
    logger.setLevel(level_name.upper())
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
