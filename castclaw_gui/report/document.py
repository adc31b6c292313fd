"""A report as plain data, from which the PDF, the workbook and the JSON are written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import numpy as np

from castclaw_gui.charts.chart import Chart, ChartMark, LineMark
from castclaw_gui.project.events import Label

Cell = str | float | datetime | None
Tone = Literal["plain", "good", "warning"]
Paper = Literal["A4", "Letter"]
ChartRole = Literal["actual", "forecast", "band"]


@dataclass(frozen=True)
class Column:
    """The header, data kind and format of a table's column."""

    name: str
    kind: Literal["text", "name", "number", "time", "hash", "label"] = "text"
    """A "text" column wraps and takes the remaining width. A "name" is a short text."""
    pattern: str = ""
    """The `format` specification of a number or a time in the PDF."""
    is_printed: bool = True
    """Whether the PDF includes it. The workbook and the JSON always do."""
    chart_role: ChartRole | None = None
    """The line that it becomes in the table's workbook chart; None if it is not charted."""
    is_quantity: bool = False
    """Whether it holds forecasts or actuals, which the option `decimals` rounds."""


EVENT_COLUMN = Column("Event", "number", "d")
LABEL_COLUMN = Column("Label", "label")


@dataclass(frozen=True)
class ReportTable:
    """A titled table of a report."""

    title: str
    columns: tuple[Column, ...]
    rows: Sequence[Sequence[Cell]]
    label: Label | None = None
    """The label of every row, for a table with no label column."""
    note: str = ""
    printed_rows: slice | Sequence[int] | None = None
    """The rows that the PDF includes; None means the last `MAX_PRINTED_ROW_COUNT`. With no such
    row, the PDF omits the table."""
    has_total_row: bool = False
    """Whether the last row is the total of the others."""
    summary_row_count: int = 0
    """The number of last rows that a workbook sets in bold. It also freezes the leading names."""
    has_sheet: bool = True
    """Whether the workbook includes it. One that holds nothing, or repeats another, has none."""

    def list_printed_rows(self) -> Sequence[Sequence[Cell]]:
        """Return the rows that `printed_rows` selects."""
        if self.printed_rows is None:
            return self.rows[-MAX_PRINTED_ROW_COUNT:]
        if isinstance(self.printed_rows, slice):
            return self.rows[self.printed_rows]
        return [self.rows[index] for index in self.printed_rows]

    @property
    def is_charted(self) -> bool:
        """Whether the workbook charts it and puts its sheet first."""
        return any(column.chart_role for column in self.columns)


MAX_PRINTED_ROW_COUNT = 60


@dataclass(frozen=True)
class TextBlock:
    """A titled paragraph of a report."""

    title: str
    text: str
    label: Label
    tone: Tone = "plain"


@dataclass(frozen=True)
class KeyFigure:
    """One headline number, with its unit and a line of detail."""

    name: str
    value: float | None
    detail: str
    unit: str = ""


@dataclass(frozen=True)
class KeyFigures:
    """A row of headline numbers."""

    title: str
    figures: tuple[KeyFigure, ...]
    label: Label


@dataclass(frozen=True)
class ChartBlock:
    """A chart in a report."""

    chart: Chart
    label: Label
    is_wide: bool = False
    """Whether it takes the full page width. Otherwise two charts share a row."""


Block = ReportTable | TextBlock | KeyFigures | ChartBlock


@dataclass(frozen=True)
class Section:
    """A titled sequence of blocks."""

    title: str
    blocks: tuple[Block, ...]

    @classmethod
    def from_blocks(cls, title: str, *blocks: Block | None) -> Section:
        """Create a section from `blocks`, omitting None and tables with no rows."""
        return cls(
            title,
            tuple(
                block
                for block in blocks
                if block and (not isinstance(block, ReportTable) or block.rows)
            ),
        )


@dataclass(frozen=True)
class Report:
    """A complete report, independent of its file format."""

    kind: str
    title: str
    subtitle: str
    sections: tuple[Section, ...]
    """The first is the summary."""
    event: int
    time: datetime
    hash: str
    """Like `event` and `time`, that of the last event covered. It chains all earlier events."""


def create_chart_block(
    chart: Chart | None, label: Label, is_wide: bool = False
) -> ChartBlock | None:
    """Return a block for `chart`, or None if `chart` is None."""
    return ChartBlock(merge_identical_lines(chart), label, is_wide) if chart else None


def merge_identical_lines(chart: Chart) -> Chart:
    """Return `chart` with each set of identical lines drawn once, under all of their names."""
    marks: list[ChartMark] = []
    for mark in reversed(chart.marks):
        for index, upper in enumerate(marks):
            if (
                isinstance(mark, LineMark)
                and isinstance(upper, LineMark)
                and np.array_equal(mark.x, upper.x)
                and np.allclose(mark.y, upper.y, rtol=1e-6, atol=0, equal_nan=True)
            ):
                names = dict.fromkeys(filter(None, (upper.name, mark.name)))
                marks[index] = replace(upper, name=" = ".join(names))
                break
        else:
            marks.append(mark)
    return replace(chart, marks=tuple(reversed(marks)))
