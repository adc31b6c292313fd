"""Parses tables in HTML or spreadsheet XML, which many web sites export as `.xls`."""

from html.parser import HTMLParser

from castclaw_gui.data.cells.text_table import SheetCells, transpose_rows
from castclaw_gui.domain.size_limits import (
    MAX_COLUMN_COUNT,
    InputTooLargeError,
    check_decompressed_size,
    check_shape,
)

MAX_SPANNED_CELL_COUNT = 5_000_000
"""The cells that a table may have beyond one for each character; one tag can span thousands."""


class _MarkupTableParser(HTMLParser):
    def __init__(self, name: str, max_cell_count: int) -> None:
        super().__init__()
        self.name, self.remaining_cell_count = name, max_cell_count
        self.rows: list[list[str]] = [[]]
        self.cell_index: int | None = None
        self.held: dict[int, int] = {}
        """For a column under a tall cell, the last row that the cell covers."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        sizes = {
            k: min(int(v), MAX_COLUMN_COUNT)
            for k, v in attrs
            if v and v.isdecimal() and len(v) < 99
        }
        row = self.rows[-1]
        if tag in ("tr", "row", "table"):
            self.remaining_cell_count -= len(row)
            if self.remaining_cell_count < 0:
                raise InputTooLargeError(
                    f"{self.name} has merged cells that cover over"
                    f" {MAX_SPANNED_CELL_COUNT:,} others."
                )
            self.rows.append([])
            self.cell_index = None
        elif tag in ("td", "th", "cell") and len(row) <= MAX_COLUMN_COUNT:
            while self.held.get(len(row), 0) >= len(self.rows):
                row.append("")
            row += [""] * (sizes.get("ss:index", 0) - 1 - len(row))
            self.cell_index = len(row)
            row += [""] * max(sizes.get("colspan", 1 + sizes.get("ss:mergeacross", 0)), 1)
            for column in range(self.cell_index, len(row)):
                self.held[column] = len(self.rows) + sizes.get("rowspan", 1) - 1
        elif tag in ("br", "sup"):
            self.handle_data(" [" if tag == "sup" else " ")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "cell"):
            self.cell_index = None
        elif tag == "sup":
            self.handle_data("]")

    def handle_data(self, data: str) -> None:
        if self.cell_index is not None:
            self.rows[-1][self.cell_index] += data


def parse_markup(text: str, name: str) -> SheetCells:
    """Return the cells of all tables in `text`, with merged cells expanded."""
    parser = _MarkupTableParser(name, len(text) + MAX_SPANNED_CELL_COUNT)
    parser.feed(text)
    width = max(map(len, parser.rows))
    check_shape(len(parser.rows), width, name)
    check_decompressed_size(len(parser.rows) * width, len(text), name)
    return SheetCells(
        transpose_rows([row + [""] * (width - len(row)) for row in parser.rows]), "unsure"
    )
