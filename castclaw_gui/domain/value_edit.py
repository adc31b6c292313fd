"""The analyst's edits of historical values, and the rows that a task excludes."""

from typing import Literal

from pydantic import NaiveDatetime

from castclaw_gui.domain.scope import Scope
from castclaw_gui.system.value import Value


class ValueEdit(Value):
    """A decision on the values of one column from `start`. It persists across updates."""

    action: Literal["replace", "delete", "exclude", "confirm"] = "replace"
    """`replace` and `delete` change the data. `exclude` hides the values from the forecast without
    moving its origin, and `confirm` marks them as valid, so that they are never excluded."""
    start: NaiveDatetime
    end: NaiveDatetime | None = None
    """The exclusive upper bound. None selects the one step that contains `start`."""
    value: float | None = None
    """The new value, for `replace`."""
    column: str | None = None
    """None means the target."""
    series: str | None = None
    """In a panel, the name of the series."""
    original: float | None = None
    """If set, only rows that hold this value are edited, so a file's own correction wins."""

    def describe(self) -> str:
        """Return the column, the period and the action as a phrase."""
        period = (
            Scope(start=self.start, end=self.end).describe()
            if self.end
            else f"at {self.start:%Y-%m-%d %H:%M}"
        ).replace(" 00:00", "")
        original = "" if self.original is None else f" ({self.original:,.10g})"
        effect = {
            "replace": f"corrected to {self.value or 0:,.10g}",
            "delete": "deleted",
            "exclude": "left out",
            "confirm": "confirmed as real",
        }[self.action]
        series = f" of {self.series}" if self.series else ""
        return f"{self.column or 'the value'}{series} {period}{original} {effect}"


class ExcludedRows(Value):
    """Consecutive rows of the target that models, scores and checks treat as missing."""

    start: int
    stop: int
    """Exclusive."""
    series: int | None = None
    """In a panel, the index of the series."""


class Screening(Value):
    """The analyst's decisions on rows of the target. They hold at every origin."""

    excluded: tuple[ExcludedRows, ...] = ()
    confirmed: tuple[ExcludedRows, ...] = ()
    """Rows that are real, and so never suspect."""
