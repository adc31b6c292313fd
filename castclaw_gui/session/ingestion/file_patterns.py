"""Finds the files that a pattern such as `in/prices_*.csv` matches, oldest first."""

import glob
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from castclaw_gui.project.event_store import PROJECT_SUFFIX
from castclaw_gui.system.errors import InvalidInputError

TEMPORARY_PREFIXES = ".", "~"
TEMPORARY_SUFFIXES = (
    *(".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download"),
    *(".lock", ".lck", ".swp", ".bak", "~", PROJECT_SUFFIX, "-journal"),
)
YEAR_LAST_DATE = re.compile(r"(?<!\d)(\d\d)[-._]?(\d\d)[-._]?(20\d\d)(?!\d)")


def has_wildcard(path: Path) -> bool:
    """Return whether the last part of `path` has `*` or `?`."""
    return "*" in path.name or "?" in path.name


def resolve_pattern(pattern: Path) -> Path:
    """Return `pattern` with an absolute directory. Raise `InvalidInputError` if it is invalid."""
    if not has_wildcard(pattern):
        raise InvalidInputError(
            f"{pattern} is not a pattern; put * or ? in its file name, as in prices_*.csv."
        )
    return pattern.parent.expanduser().resolve() / pattern.name


def matches_pattern(name: str, pattern: str) -> bool:
    """Return whether the file name `name` matches the last part of `pattern`."""
    return bool(pattern) and Path(name).match(_escape_brackets(Path(pattern).name))


def list_matching_files(pattern: Path) -> list[Path]:
    """Return the files that match `pattern`, except empty, hidden, temporary and lock files."""
    paths = []
    for name in glob.glob(_escape_brackets(pattern.name), root_dir=pattern.parent):  # noqa: PTH207
        path = pattern.parent / name
        if not (name.startswith(TEMPORARY_PREFIXES) or name.lower().endswith(TEMPORARY_SUFFIXES)):
            with suppress(OSError):
                paths += [path] * bool(path.is_file() and path.stat().st_size)
    return sort_by_name(paths)


def sort_by_name(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` by the dates in their names, or else by name with numbers in value order."""

    def split_numbers(path: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", path.stem.casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    ordered = sorted(paths, key=split_numbers)
    digits = ["".join(m.groups()) if (m := YEAR_LAST_DATE.search(p.name)) else "" for p in ordered]
    for date_format in ("%d%m%Y", "%m%d%Y"):
        with suppress(ValueError):
            dates = [datetime.strptime(text, date_format) for text in digits]
            return [ordered[index] for index in sorted(range(len(dates)), key=dates.__getitem__)]
    return ordered


def _escape_brackets(name: str) -> str:
    return name.replace("[", "[[]")
