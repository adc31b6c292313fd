"""Formats errors for the user, and logs unexpected ones without their messages."""

import errno
import logging
import threading
import traceback
from contextlib import closing
from pathlib import Path

from castclaw_gui.system import paths
from castclaw_gui.system.errors import InvalidInputError

DISK_FULL = "the disk is full; free some space, and try again"
READ_ONLY = "it or its folder is read-only; work on a copy in another folder"

logger = logging.getLogger(__name__)
_error_log_lock = threading.Lock()


def describe_os_error(error: OSError) -> str:
    """Return the cause of `error` as a lower-case clause."""
    return DISK_FULL if error.errno == errno.ENOSPC else str(error.strerror or error).lower()


def report_error(error: BaseException) -> str:
    """Return the user-facing message for `error`, and log an unexpected one to errors.log."""
    if isinstance(error, InvalidInputError):
        return str(error)
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return f"CastClaw could not write: {DISK_FULL}."
    message = f"CastClaw met an unexpected {type(error).__name__}; what was saved is intact."
    log_path = paths.get_home_directory() / "errors.log"
    try:
        _log_error(error, log_path)
    except OSError:
        return message
    return f"{message} The details are in {log_path}."


def _log_error(error: BaseException, path: Path) -> None:
    """Log the traceback of `error`, with a handler for `path` attached during this call only."""
    # `logging.handlers` is slow to import, and every worker process imports this module.
    from castclaw_gui.system.error_log import ErrorLogHandler

    with _error_log_lock, closing(ErrorLogHandler(path)) as handler:
        logger.addHandler(handler)
        try:
            logger.error("%s", format_traceback(error))
        finally:
            logger.removeHandler(handler)


def format_traceback(error: BaseException) -> str:
    """Return the type and traceback of `error`, but not its message, which may hold data."""
    lines = "".join(traceback.format_tb(error.__traceback__))
    return f"{type(error).__name__}\n{lines}{getattr(error, 'worker_traceback', '')}"
