"""Decodes bytes to text."""

import codecs
from dataclasses import dataclass

from castclaw_gui.system.errors import InvalidInputError

DETECTED_ENCODINGS = (
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "shift_jis"),
)
"""A table has few words to detect its encoding from, so rare encodings would win too often."""
MAX_GARBLED_SHARE = 0.5


@dataclass(frozen=True)
class DecodedText:
    """The text of some bytes in one encoding."""

    text: str
    encoding: str

    @property
    def is_unicode(self) -> bool:
        """Whether the encoding is ASCII or a UTF, which are not mistaken for a code page."""
        return self.encoding.startswith(("ascii", "utf"))


def normalize_encoding(encoding: str) -> str:
    """Return Python's name for `encoding`. Raise `InvalidInputError` if it is no text encoding."""
    try:
        "a".encode(encoding)
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except LookupError, ValueError:
        raise InvalidInputError(
            f'"{encoding}" is not a known encoding; use a name such as utf-8, cp1252 or gbk.'
        ) from None


def list_decodings(content: bytes, encoding: str | None = None) -> list[DecodedText]:
    """Return the plausible decodings of `content`, likeliest first, or only that in `encoding`."""
    from charset_normalizer import from_bytes

    matches = from_bytes(
        content,
        cp_isolation=[normalize_encoding(encoding)] if encoding else list(DETECTED_ENCODINGS),
        threshold=float("inf"),
    )
    # Valid UTF-8 comes first: a table full of € signs or direction marks scores better as Cyrillic.
    return [
        DecodedText(str(match).lstrip("\ufeff"), match.encoding)
        for match in sorted(matches, key=lambda match: match.encoding != "utf_8")
        if encoding or match.encoding == "utf_8" or match.chaos < MAX_GARBLED_SHARE
    ]


def decode_text(content: bytes, name: str, encoding: str | None = None) -> DecodedText:
    """Decode the file `name`, in `encoding` if given.

    Raise `InvalidInputError` if it is not text.
    """
    if decodings := list_decodings(content, encoding):
        return decodings[0]
    if encoding:
        raise InvalidInputError(f"{name} is not text in the encoding {encoding}.")
    raise InvalidInputError(
        f"{name} is not a table or other text; use a CSV, Excel or Parquet file."
    )
