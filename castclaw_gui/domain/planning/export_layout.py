"""A saved layout of the exported forecast, and the command that saves it."""

from typing import Annotated, Literal

from pydantic import Field

from castclaw_gui.domain.query import QueryPeriod
from castclaw_gui.system.value import Value

Decimals = Annotated[int, Field(ge=0, le=12)]
"""A number of digits after the decimal mark."""

LAYOUT_FIELDS = {
    "time": "the start of the period",
    "forecast": "the final forecast",
    "statistical": "the forecast before overrides",
    "override": "the final forecast minus the statistical one",
    "baseline": "the statistical forecast without the uplift",
    "uplift": "what promotions and prices add to the baseline",
    "cycle": "the name of the version or, without one, its id",
}
"""The fields besides keys, attributes, deciles such as `q90`, and the data's columns."""
CONSTANT_PREFIX = "text:"
"""A field that starts with it is the rest of its text, in every row."""


class LayoutColumn(Value):
    """A column of a layout."""

    field: Annotated[str, Field(min_length=1)]
    heading: str = ""
    """Empty means `field`."""


class ExportLayout(Value):
    """The columns and formats of a file for another system.

    The keys and attributes among `columns` are its level: series that share their values are
    summed. Without the field `time`, the only numeric column is repeated for each period.
    """

    name: str
    columns: Annotated[tuple[LayoutColumn, ...], Field(min_length=1, max_length=100)]
    per: QueryPeriod | None = None
    """The period of a row. None means each step."""
    date_format: Annotated[str, Field(max_length=60)] = ""
    """A `strftime` format. Empty means ISO 8601."""
    decimals: Decimals | None = None
    """Rounds so that totals are kept. None means no rounding."""
    separator: Literal[",", ";", "\t", "|"] = ","
    decimal: Literal["point", "comma"] = "point"

    def describe(self) -> str:
        """Return the name, the columns and the period as one line."""
        columns = (
            "=".join(dict.fromkeys(filter(None, (column.heading, column.field))))
            for column in self.columns
        )
        return f"{self.name}: {', '.join(columns)}" + f"; per {self.per}" * bool(self.per)


class SaveLayout(Value):
    """Stores `layout` in the project, in place of any layout with its name."""

    kind: Literal["save_layout"] = "save_layout"
    layout: ExportLayout
