"""The result of reading a file."""

from collections.abc import Mapping
from dataclasses import dataclass

from castclaw_gui.domain.dataset import Dataset


@dataclass(frozen=True)
class ColumnStatistics:
    """The count and sum of a column's values, before rows with equal times are aggregated."""

    observations: int
    sum: float


@dataclass(frozen=True, eq=False)
class ReadResult:
    """A file's dataset, with its target candidates and the notes on reading it."""

    dataset: Dataset
    time: str
    """The column or columns that gave the time."""
    target: str | None
    """The column that the user named, or the only one that could be meant."""
    candidates: tuple[str, ...]
    """The columns that could be a target, likeliest first."""
    column_statistics: Mapping[str, ColumnStatistics]
    notes: tuple[str, ...]
    """One sentence for each repair or assumption."""
    percent_columns: tuple[str, ...] = ()
    """The columns whose cells have a percent sign."""
    row_count: int | None = None
    """The number of data rows in the file; None if the dataset is derived from merged files."""
