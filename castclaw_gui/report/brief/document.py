"""The brief as plain data."""

from dataclasses import dataclass

from castclaw_gui.charts.chart import Chart
from castclaw_gui.query.status.status import StatusTile
from castclaw_gui.report.document import ReportTable


@dataclass(frozen=True)
class Passage:
    """A titled list of whole sentences, the most important first."""

    title: str
    items: tuple[str, ...]


@dataclass(frozen=True)
class BriefTable:
    """A table whose last rows, apart from a total, the layout may omit."""

    table: ReportTable
    min_row_count: int = 3
    """The rows that are kept for as long as another table has more than its own minimum."""
    omitted_count: int = 0
    """The number of rows that `table` already omits."""


@dataclass(frozen=True)
class Brief:
    """The content of a brief. All but `tables` is on the first page."""

    title: str
    byline: str
    logo: bytes
    """A PNG or JPEG image; empty if there is none."""
    headline: str
    tiles: tuple[StatusTile, ...]
    chart: Chart | None
    note: str
    """The analyst's note."""
    trust: Passage
    change: Passage
    risks: Passage
    tables: tuple[BriefTable, ...]
    max_page_count: int
    reference: str
    """The footer's text, which identifies the last event of the record."""
