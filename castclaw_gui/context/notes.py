"""Full-text search of the user's notes and the built-in primers."""

import io
import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from sqlite_utils import Database

from castclaw_gui.context import library
from castclaw_gui.data.file_reader import load_file
from castclaw_gui.data.formats.decoding import decode_text
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.paths import RESOURCE_DIRECTORY
from castclaw_gui.system.value import Value

MAX_NOTE_BYTES, MAX_PASSAGE_LENGTH = 100_000_000, 900
_CHINESE = re.compile(r"[\u3400-\u9fff]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")


class SearchPassage(Value):
    """An excerpt of a note, a primer or a web page, with its source."""

    text: str
    source: str
    written: date | None = None
    """When its file was last changed, or its page published. A primer has no date."""
    is_primer: bool = False
    """Whether it comes from a built-in primer, not from a note or the web."""


def split_sentences(text: str) -> list[str]:
    """Return the non-empty sentences of `text`."""
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def _split_passages(text: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n|\n(?=\s*[-*#] )", text):
        passage = ""
        for sentence in split_sentences(" ".join(paragraph.split()).lstrip("-*# ")):
            if passage and len(passage) + len(sentence) > MAX_PASSAGE_LENGTH:
                yield passage
                passage = ""
            passage = f"{passage} {sentence[: 2 * MAX_PASSAGE_LENGTH]}".strip()
        if passage:
            yield passage


def _segment_chinese(text: str) -> str:
    """Return `text` with each Chinese character as a token, so that a query word is a phrase."""
    return _CHINESE.sub(r" \g<0> ", text)


def _extract_pages(content: bytes, name: str) -> list[str]:
    if content.startswith(b"%PDF"):
        from pypdf import PdfReader
        from pypdf.errors import PyPdfError

        try:
            return [page.extract_text() for page in PdfReader(io.BytesIO(content)).pages]
        except (PyPdfError, ValueError, LookupError) as error:
            raise InvalidInputError(f"{name} is a PDF that cannot be read: {error}.") from error
    try:
        return [decode_text(content, name).text.replace("\r\n", "\n")]
    except InvalidInputError:
        return []  # `add` reports a file without text, and names the formats of a note.


def _insert_passages(db: Database, table: str, name: str, pages: list[str]) -> int:
    rows = [
        (_segment_chinese(passage), passage, name, number * (len(pages) > 1))
        for number, page in enumerate(pages, 1)
        for passage in _split_passages(page)
    ]
    db.conn.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows)
    return len(rows)


def add_note(path: Path) -> int:
    """Add the note at `path`, replacing one of the same name, and return its passage count."""
    if len(content := load_file(path)) > MAX_NOTE_BYTES:
        raise InvalidInputError(
            f"{path.name} is over {MAX_NOTE_BYTES // 10**6} MB, the most for a note."
        )
    pages = _extract_pages(content, path.name)
    if not "".join(pages).strip():
        raise InvalidInputError(
            f"{path.name} holds no text; a note is a text, Markdown or PDF file."
        )
    with library.open_library(write=True) as db:
        _delete_note(db, path.name)
        dates = date.fromtimestamp(path.stat().st_mtime).isoformat(), date.today().isoformat()
        db.execute("INSERT INTO notes VALUES (?, ?, ?)", [path.name, *dates])
        return _insert_passages(db, "passages", path.name, pages)


def _delete_note(db: Database, name: str) -> bool:
    db.execute("DELETE FROM passages WHERE name = ?", [name])
    return bool(db.execute("DELETE FROM notes WHERE name = ?", [name]).rowcount)


def remove_note(name: str) -> bool:
    """Remove the note `name`, and return whether it existed."""
    with library.open_library(write=True) as db:
        return _delete_note(db, name)


def list_notes() -> list[tuple[str, str]]:
    """Return the name and the modification date of each note."""
    with library.open_library() as db:
        return list(db.execute("SELECT name, written FROM notes ORDER BY name"))


def search_notes(
    query: str, max_count: int, until: date = date.max, include_primers: bool = True
) -> list[SearchPassage]:
    """Return up to `max_count` passages that match any word of `query`, notes before primers.

    Notes modified after `until` are excluded.
    """
    terms = [f'"{_segment_chinese(word)}"' for word in re.findall(r"[^\W_]{2,}", query)[:30]]
    if not terms:
        return []
    with library.open_library() as db:
        note_rows = db.execute(
            "SELECT text, name, page, written FROM passages JOIN notes USING (name)"
            " WHERE passages MATCH ? AND written <= ? ORDER BY rank LIMIT ?",
            [" OR ".join(terms), until.isoformat(), max_count],
        )
        passages = [
            SearchPassage(text=text, source=name + f", page {page}" * bool(page), written=day)
            for text, name, page, day in note_rows
        ]
        if include_primers:
            db.execute(
                "CREATE VIRTUAL TABLE temp.primers USING fts5(words, text UNINDEXED, name"
                " UNINDEXED, page UNINDEXED, tokenize='porter')"
            )
            for file in sorted((RESOURCE_DIRECTORY / "primers").glob("*.md")):
                _insert_passages(
                    db, "primers", file.stem.replace("-", " "), [file.read_text("utf-8")]
                )
            primer_rows = db.execute(
                "SELECT text, name FROM primers WHERE primers MATCH ? ORDER BY rank",
                [" OR ".join(terms)],
            )
            passages += [
                SearchPassage(text=text, source=f"the built-in primer on {name}", is_primer=True)
                for text, name in primer_rows
            ]
    return passages[:max_count]
