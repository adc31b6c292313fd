"""Makes the text that is copied from a PDF, or searched in it, the text that was drawn.

Qt names a glyph by the lowest code point that has it. A space so becomes a tab, and a Chinese
character the radical that looks like it.
"""

import re

from PySide6.QtGui import QTextLayout

from castclaw_gui.charts.items.text_items import create_font

_TO_UNICODE = re.compile(rb"(?<=> )\[(?:<[0-9A-F]{4,8}> )+\]")
"""The characters of a run of glyphs, in a font's ToUnicode map."""
_RADICAL = re.compile(rb"<(2[EF][0-9A-F]{2})>")


def repair_unicode_maps(pdf: bytes, chinese_characters: set[str]) -> bytes:
    """Correct the ToUnicode maps of `pdf` for `chinese_characters`, keeping all byte offsets."""
    characters = {_get_glyph_key(character): character for character in chinese_characters}

    def replace_radical(radical: re.Match[bytes]) -> bytes:
        original = characters.get(_get_glyph_key(chr(int(radical[1], 16))))
        return b"<%04X>" % ord(original) if original else radical[0]

    return _TO_UNICODE.sub(
        lambda names: _RADICAL.sub(replace_radical, names[0]).replace(b"<0009>", b"<0020>"), pdf
    )


def _get_glyph_key(character: str) -> tuple[tuple[str, int], ...]:
    layout = QTextLayout(character, create_font(100))
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
    return tuple((run.rawFont().familyName(), run.glyphIndexes()[0]) for run in layout.glyphRuns())
