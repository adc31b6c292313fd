"""The payloads of exports, submissions and unattended updates."""

from castclaw_gui.domain.planning.export_layout import ExportLayout
from castclaw_gui.domain.planning.routine import Alert, RememberedOutput
from castclaw_gui.project.events.base import Payload


class FileExported(Payload):
    """Records the name and hash of an output file."""

    kind, stage, usual_label = "export", "Decision", "user input"
    name: str
    sha256: str


class ForecastSubmitted(Payload):
    """Records that a version was frozen, to be scored as actuals arrive."""

    kind, stage, usual_label = "submission", "Decision", "user input"


class LayoutSaved(Payload):
    """Records the analyst's layout for exports."""

    kind, stage, usual_label = "layout", "Intent", "user input"
    layout: ExportLayout


class SourcePatternSet(Payload):
    """Records the pattern by which a source's newer files are found. An empty one removes it."""

    kind, stage, usual_label = "source pattern", "Data", "user input"
    source_hash: str
    """The SHA-256 of the source's first file."""
    pattern: str


class OutputsRemembered(Payload):
    """Records all the files that each update writes from now on."""

    kind, stage, usual_label = "outputs", "Intent", "user input"
    source_hash: str
    """The SHA-256 of the primary source's first file. Other data has other outputs."""
    entries: tuple[RememberedOutput, ...]


class OutputsDelivered(Payload):
    """Records that the remembered outputs were written, and what went wrong with any."""

    kind, stage = "delivery", "Decision"
    paths: tuple[str, ...]
    alerts: tuple[Alert, ...]


class BriefNoteSet(Payload):
    """Records the analyst's note for the brief as `text`. An empty one removes the note."""

    kind, stage, usual_label = "brief note", "Decision", "user input"
    origin: int
    """The origin of the task that it comments on."""
