"""Keeps answers about a file in the library, for later files with the same header."""

import re
from contextlib import suppress

from castclaw_gui.context import library
from castclaw_gui.data.sources.source_options import REMEMBERED_OPTIONS
from castclaw_gui.domain.question import Question
from castclaw_gui.project.format1_keys import list_answer_keys
from castclaw_gui.project.value_keys import compute_key
from castclaw_gui.system.errors import InvalidInputError

MAX_HEADER_BYTES = 2000


def save_answer(content: bytes, question: Question, value: str) -> None:
    """Store `value` as the answer to `question` for files like `content`. Ignore library errors."""
    if question.option in REMEMBERED_OPTIONS:
        key = _compute_answer_key(_extract_header(content), question)
        with suppress(InvalidInputError), library.open_library(write=True) as db:
            db.execute("REPLACE INTO answers VALUES (?, ?)", [key, value])


def find_answer(content: bytes, question: Question) -> str | None:
    """Return the stored answer to `question` for files like `content`, if it is still a choice."""
    if question.option not in REMEMBERED_OPTIONS:
        return None
    header, choices = _extract_header(content), {choice.value for choice in question.choices}
    with suppress(InvalidInputError), library.open_library() as db:
        for key in (_compute_answer_key(header, question), *list_answer_keys(header, question)):
            row = db.execute("SELECT value FROM answers WHERE shape = ?", [key]).fetchone()
            if row and row[0] in choices:
                return str(row[0])
    return None


def _extract_header(content: bytes) -> bytes:
    """Return the first line without its digits. A zip archive, such as a workbook, has none."""
    line = b"" if content.startswith(b"PK") else content[:MAX_HEADER_BYTES].partition(b"\n")[0]
    return re.sub(rb"\d+", b"", line)


def _compute_answer_key(header: bytes, question: Question) -> str:
    """Hash the header, the option and the subject, without the numbers that vary between files."""
    subject = [re.sub(r"[\d,.]+", "", part) for part in question.subject]
    if question.option == "combine":
        # The number in a period is significant: P1M is a month and P3M a quarter.
        subject[1:] = question.subject[1:]
    return compute_key(header.hex(), question.option, subject)
