"""The paths of CastClaw's resources, home directory and Python interpreter."""

import os
import sys
from pathlib import Path

import platformdirs

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The wheel holds these two directories inside the package; a checkout holds them beside it.
_DATA_DIRECTORY = (
    _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "resources").is_dir() else _PACKAGE_DIRECTORY.parent
)
RESOURCE_DIRECTORY = _DATA_DIRECTORY / "resources"
MODEL_CARD_DIRECTORY = _DATA_DIRECTORY / "models"
PYTHON_COMMAND = (sys.executable, "-X", "utf8", "-I" if sys.flags.isolated else "-P")
"""Starts a child interpreter in UTF-8 mode, isolated (`-I`) if this one is."""


def get_home_directory() -> Path:
    """Return the directory of settings, fetched models and unnamed projects. It may not exist."""
    override = os.environ.get("CASTCLAW_HOME")
    return Path(override) if override else platformdirs.user_data_path("CastClaw", appauthor=False)
