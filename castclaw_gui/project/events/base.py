"""The base of every payload, the event that holds one, and the codes that they share."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from math import isfinite
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from castclaw_gui.domain.commands import (
    Statement,
)
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.system.value import Value

Label = Literal["user input", "model output", "retrieved context", "derived analysis"]
Stage = Literal["Intent", "Data", "Forecast", "Evidence", "Decision"]
FileRole = Literal["data", "prior", "covariates", "update"]
Decision = Literal["keep", "revise", "escalate"]
StopReason = Literal["supported", "little_value", "budget", "needs_expert", "user"]
Change = Literal[
    "first", "start", "revision", "constraint", "override", "final", "carried", "what if"
]
Standing = Literal["active", "rejected", "scenario"]
Severity = Literal["ok", "doubt", "warning", "escalate"]
Outcome = Literal["supported", "refuted", "untestable"]
MessageSource = Literal["chat", "widget", "command line"]
QuestionCategory = Literal["file", "message", "run"]
AnyStatement = Annotated[Statement, Field(discriminator="kind")]


class EvidenceChart(Value):
    """A small chart that belongs to a piece of evidence."""

    title: str
    style: Literal["line", "bar"]
    x: tuple[str, ...]
    series: dict[str, tuple[float | None, ...]]

    @classmethod
    def from_arrays(
        cls, title: str, style: Literal["line", "bar"], x: Iterable[str], series: dict[str, Floats]
    ) -> EvidenceChart:
        """Build a chart from `series`, with None for each value that is not finite."""
        values = {n: tuple(float(v) if isfinite(v) else None for v in s) for n, s in series.items()}
        return cls(title=title, style=style, x=tuple(x), series=values)


class Payload(Value):
    """Base class of an event's content. Its fields are stored as JSON."""

    kind: ClassVar[str]
    stage: ClassVar[Stage] = "Evidence"
    usual_label: ClassVar[Label] = "derived analysis"

    title: str
    """A few words, for the timeline."""
    text: str = ""
    """What happened, in an analyst's words."""
    figure: EvidenceChart | None = None


@dataclass(frozen=True)
class Event[P: Payload]:
    """A payload with its id, time, label, cause and chained hash."""

    id: int
    time: datetime
    label: Label
    cause: int | None
    payload: P
    hash: str
