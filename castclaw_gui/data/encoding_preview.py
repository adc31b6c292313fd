"""Shows how a file reads in each encoding, and asks which is right where that is ambiguous."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from castclaw_gui.data.cells.headings import classify_heading, split_words
from castclaw_gui.data.formats.containers import TextSheet, list_sheets, parse_text
from castclaw_gui.data.formats.decoding import list_decodings, normalize_encoding
from castclaw_gui.data.table.layout import extract_table
from castclaw_gui.domain.column_names import normalize_name
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.system.errors import InvalidInputError

ENCODING_NAMES = {
    "utf-8": "Unicode",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "gb18030": "Simplified Chinese, GBK",
    "big5": "Traditional Chinese",
    "cp932": "Japanese, Shift JIS",
    "cp949": "Korean",
    "cp1254": "Turkish",
    "cp1253": "Greek",
    "cp1257": "Baltic",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp850": "DOS",
    "mac-roman": "Macintosh",
}
"""The encodings that are offered. Of those that give the same text, only the first is."""
MAX_PREVIEW_LENGTH = 80
SAMPLE_LENGTH = 20_000


@dataclass(frozen=True)
class EncodingPreview:
    """How a file reads in one encoding."""

    encoding: str
    headings: str
    """The column names or, if those are ASCII, the first line that is not."""

    @property
    def label(self) -> str:
        """The encoding and the headings, as shown to the user."""
        name = ENCODING_NAMES.get(self.encoding)
        return f"{self.encoding}{f' ({name})' if name else ''}: {self.headings}"


def extract_text_content(content: bytes, name: str, options: ReadOptions) -> bytes | None:
    """Return the unpacked bytes of the text file that is read, or None for a binary format."""
    loaders = list_sheets(content, name, None, options.sheet)
    members = [
        loader.content
        for title, loader in loaders.items()
        if isinstance(loader, TextSheet)
        and normalize_name(options.sheet or title) == normalize_name(title)
    ]
    return max(members, key=len, default=None)


def list_encoding_previews(
    content: bytes, name: str, options: ReadOptions
) -> list[EncodingPreview]:
    """Return a preview for each encoding in which the file reads differently, likeliest first.

    Raise `InvalidInputError` if the file is not text.
    """
    text_content = extract_text_content(content, name, options)
    if text_content is None:
        raise InvalidInputError(f"{name} is not a text file, so it has no encoding to choose.")
    ranks = {
        _preview_headings(decoded.text, name): (rank, normalize_encoding(decoded.encoding))
        for rank, decoded in reversed(list(enumerate(list_decodings(text_content))))
    }
    encodings: dict[str, str] = {}
    for encoding in (*ENCODING_NAMES, *filter(None, [options.encoding])):
        for decoded in list_decodings(text_content, encoding):
            if "\0" not in decoded.text[:SAMPLE_LENGTH]:
                encodings.setdefault(_preview_headings(decoded.text, name), encoding)
    for headings, (_, encoding) in ranks.items():
        encodings.setdefault(headings, encoding)
    ordered = sorted(encodings, key=lambda headings: ranks.get(headings, (len(ENCODING_NAMES),))[0])
    return [EncodingPreview(encodings[headings], headings) for headings in ordered]


def build_encoding_question(content: bytes, name: str, options: ReadOptions) -> Question:
    """Return the question that offers each preview of the file as a choice."""
    choices = tuple(
        Choice(label=preview.label, value=preview.encoding)
        for preview in list_encoding_previews(content, name, options)
    )
    return Question(
        text=f"In which encoding does {name} read correctly?", option="encoding", choices=choices
    )


def require_unambiguous_encoding(content: bytes, name: str, options: ReadOptions) -> None:
    """Raise `AmbiguousInputError` if the column names depend on an unconfirmed code page.

    A few headings are too little text for detection to be reliable. The detected code page is
    accepted if it reads like cp1252, the most common one, or gives a known heading such as 日期.
    Where the options name columns, it is in doubt only if they appear in another encoding.
    """
    if options.encoding or content.isascii():
        return
    text_content = extract_text_content(content, name, options)
    if not text_content or not (decodings := list_decodings(text_content)):
        return
    if decodings[0].is_unicode:
        return

    def list_texts(encodings: Iterable[str]) -> list[str]:
        return [d.text for encoding in encodings for d in list_decodings(text_content, encoding)]

    series_parts = (part for condition in options.series for part in condition.split("=", 1))
    requested = (options.target, options.time, options.issued, *options.by, *series_parts)
    if names := [normalize_name(text) for text in requested if text and text != "*"]:

        def has_names(text: str) -> bool:
            return all(map(normalize_name(text).__contains__, names))

        is_confirmed = has_names(decodings[0].text) or not any(
            map(has_names, list_texts(ENCODING_NAMES))
        )
    else:
        column_names = _read_column_names(decodings[0].text, name)
        heading_words = split_words(" ".join(column_names))
        is_confirmed = (
            all(map(str.isascii, column_names))
            or any(classify_heading(word) for word in heading_words if not word.isascii())
            or column_names in (_read_column_names(text, name) for text in list_texts(["cp1252"]))
        )
    if not is_confirmed:
        raise AmbiguousInputError(build_encoding_question(content, name, options))


def _read_column_names(text: str, name: str) -> list[str]:
    if len(text) > SAMPLE_LENGTH:
        text = text[: max(text.rfind("\n", 0, SAMPLE_LENGTH), SAMPLE_LENGTH // 2)]
    with suppress(InvalidInputError):
        return list(extract_table(parse_text(text, name), name, []).columns)
    return []


def _preview_headings(text: str, name: str) -> str:
    preview = ", ".join(_read_column_names(text, name))
    if preview.isascii():
        preview = next((line for line in text.splitlines() if not line.isascii()), preview)
    # The preview must reach the first character that depends on the encoding.
    index = next((index for index, character in enumerate(preview) if not character.isascii()), 0)
    start = index - 20 if index > MAX_PREVIEW_LENGTH - 20 else 0
    excerpt = "".join(c if c.isprintable() else " " for c in preview[start:][:MAX_PREVIEW_LENGTH])
    return "…" * (start > 0) + excerpt + "…" * (len(preview) > start + MAX_PREVIEW_LENGTH)
