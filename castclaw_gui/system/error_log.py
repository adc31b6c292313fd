"""The logging handler that writes errors.log."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from castclaw_gui import __version__

MAX_LOG_BYTES = 1_000_000


class ErrorLogHandler(RotatingFileHandler):
    """Appends records to `path`, which is renamed to `*.old.log` at MAX_LOG_BYTES.

    A failed write raises `OSError`, so that the caller does not refer the user to the file.
    """

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        super().__init__(path, maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8")
        self.namer = lambda _: str(path.with_suffix(".old.log"))
        self.setFormatter(
            logging.Formatter(f"%(asctime)s {__version__} %(message)s", "%Y-%m-%d %H:%M:%S")
        )

    def handleError(self, record: logging.LogRecord) -> None:
        # The default prints the chained exceptions' messages, which may hold data values.
        raise
