"""The user's options for reading a file."""

from typing import Literal

from castclaw_gui.system.value import Value

Frequency = Literal["hour", "day", "week", "month", "quarter", "year"]
WeekNumbering = Literal["iso", "sunday", "january"]
ColumnRole = Literal["forecast", "reference", "driver", "unused"]
WILDCARD_SUFFIX = "=*"
"""In `series`, COLUMN=* is the same as that column in `by`."""


class ReadOptions(Value):
    """Options for reading a file. Each field is the command-line option of the same name."""

    time: str | None = None
    """The column that holds the time."""
    target: str | None = None
    """The column to forecast."""
    series: tuple[str, ...] = ()
    """Read only the rows with COLUMN=VALUE."""
    by: tuple[str, ...] = ()
    """Read every series that these columns tell apart."""
    timezone: str | None = None
    """The zone of the file's local time, such as Europe/Berlin."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in a date such as 01/02/03."""
    weeks: WeekNumbering | None = None
    """Whether numbered weeks are ISO weeks, start on Sunday, or are counted from 1 January."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark in a number such as 1,234."""
    sheet: str | None = None
    """The sheet of a workbook, or the file in a zip archive."""
    encoding: str | None = None
    """The encoding of a text file whose names come out garbled, such as gbk or cp1252."""
    frequency: Frequency | None = None
    """Make one row of each such period."""
    combine: Literal["sum", "mean"] | None = None
    """How rows that fall in the same period become one."""
    issued: str | None = None
    """The column that says when each value was published."""
    placeholders: Literal["missing", "keep"] | None = None
    """Whether a far-off number such as -999 marks a missing value."""


class FileColumn(Value):
    """The role that the user gave to a column of an added file."""

    heading: str | None = None
    """With None, it is the file's only numeric column."""
    role: ColumnRole = "forecast"
    name: str | None = None
    """The column's name in the data. With None, it comes from the heading or the file name."""
