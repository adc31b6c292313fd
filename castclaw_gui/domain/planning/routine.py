"""The values of an unattended update: the outputs that it writes, and the alerts that it raises."""

from typing import Annotated, Literal

from pydantic import Field

from castclaw_gui.domain.planning.export_layout import Decimals
from castclaw_gui.system.value import Value

OutputFormat = Literal["csv", "brief", "pdf", "xlsx", "json"]
AlertCode = Literal[
    "question",
    "nothing_new",
    "stopped",
    "escalation",
    "late_vendor",
    "stale_source",
    "unreadable_file",
    "missing_data",
    "drift",
    "output_failed",
    "output_unapproved",
    "output_renamed",
    "clock_change",
]


class RememberedOutput(Value):
    """A file that every update writes."""

    format: OutputFormat
    path: Annotated[str, Field(min_length=1, max_length=4096)]
    """Its last part may hold the placeholders `{date}` and `{today}`."""
    shape: Literal["long", "day", "series", "input"] | None = None
    layout: str | None = None
    decimals: Decimals | None = None
    paper: Literal["A4", "Letter"] | None = None


class Alert(Value):
    """A fact about an update that a scheduler passes on."""

    code: AlertCode
    text: str
    subject: str = ""
    """The name of the column, source or output that it concerns."""

    @property
    def needs_attention(self) -> bool:
        """Whether a person must look."""
        return self.code != "clock_change"
