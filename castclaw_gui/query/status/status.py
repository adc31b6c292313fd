"""The status of a project: a headline, key figures, trust, and what needs the analyst."""

import re
from dataclasses import dataclass, replace
from typing import Literal
from weakref import WeakKeyDictionary

from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import BlobReader, State
from castclaw_gui.query.cycle.exceptions import list_exceptions
from castclaw_gui.query.status.key_figures import KeyFigures, compute_key_figures
from castclaw_gui.query.status.trust import Trust, compute_trust
from castclaw_gui.query.track_record.scores import compute_track_record
from castclaw_gui.query.track_record.update_review import list_update_review
from castclaw_gui.query.track_record.wording import describe_vendor_lead
from castclaw_gui.query.units import split_unit
from castclaw_gui.query.wording.phrases import format_quantity

AGGREGATE_LABELS = {"sum": "Total", "mean": "Average", "max": "At the end"}
AGGREGATE_VERBS = {"sum": "a total of", "mean": "an average of", "max": "a final value of"}


@dataclass(frozen=True)
class StatusTile:
    """One key figure as it is displayed."""

    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Need:
    """Something that the analyst should answer, review or know."""

    kind: Literal["question", "pending", "exceptions", "warning"]
    text: str


@dataclass(frozen=True)
class Status:
    """What the analyst needs to know of the active forecast."""

    title: str
    """The target and the period."""
    headline: str
    """One sentence: the total or mean, and how it compares."""
    figures: KeyFigures
    tiles: tuple[StatusTile, ...]
    """`figures`, formatted."""
    trust: Trust
    needs: tuple[Need, ...]
    """The most urgent first."""
    update_review: str = ""
    """After an update, how the last forecast did and what has changed."""


_STATUSES = WeakKeyDictionary[State, Status]()
_LAST_FIGURES = WeakKeyDictionary[BlobReader, tuple[str, KeyFigures]]()
"""For each project, its latest figures and the hash of the last event that could change them."""
_COMMENTARY_TYPES = (
    ev.ModelRun,
    ev.CheckCompleted,
    ev.ActionStarted,
    ev.AnalysisCompleted,
    ev.RunStopped,
    ev.ReplySent,
)
"""The events that change no key figure."""


def compute_status(state: State) -> Status | None:
    """Return the status of `state`, or None if it has no active forecast; cached for `state`."""
    if not (state.active and state.task):
        return None
    if state not in _STATUSES:
        figures, name = _get_key_figures(state), split_unit(state.task.target)[0]
        title = f"{name[:1].upper()}{name[1:]}, {figures.period}"
        _STATUSES[state] = Status(
            title,
            f"{title}: {_describe_figures(figures)}.",
            figures,
            build_tiles(figures),
            compute_trust(state),
            list_needs(state),
            " ".join(list_update_review(state)),
        )
    return _STATUSES[state]


def _get_key_figures(state: State) -> KeyFigures:
    key = next(e.hash for e in reversed(state.events) if type(e.payload) not in _COMMENTARY_TYPES)
    if not (cached := _LAST_FIGURES.get(state.blobs)) or cached[0] != key:
        cached = _LAST_FIGURES[state.blobs] = key, compute_key_figures(state)
    return cached[1]


def _describe_figures(figures: KeyFigures) -> str:
    text = format_quantity(figures.value, figures.unit)
    if figures.step_count > 1:
        text = f"{AGGREGATE_VERBS[figures.aggregate]} {text}"
    phrases = []
    for comparison in figures.comparisons[:3]:
        size = figures.format_difference(comparison).lstrip("+-")
        side = f"{size} {'above' if comparison.difference > 0 else 'below'}"
        phrases.append(f"{side if size.strip('0.%') else 'level with'} {comparison.name}")
    listing = " and ".join(filter(None, (", ".join(phrases[:-1]), *phrases[-1:])))
    return ", ".join(filter(None, (text, listing)))


def build_tiles(figures: KeyFigures) -> tuple[StatusTile, ...]:
    """Return the total or mean with its band, the peak, and each comparison."""
    has_steps = figures.step_count > 1
    band = figures.band and "80% range {} to {}".format(*map(format_number, figures.band))
    label = AGGREGATE_LABELS[figures.aggregate] if has_steps else "Forecast"
    tiles = [StatusTile(label, format_quantity(figures.value, figures.unit), band or "")]
    if has_steps and figures.aggregate != "max":
        tiles.append(StatusTile("Peak", format_number(figures.peak), figures.peak_time))
    tiles += [
        StatusTile(
            f"Against {c.name}", figures.format_difference(c), f"vs {format_number(c.other)}"
        )
        for c in figures.comparisons
    ]
    return tuple(tiles)


def list_needs(state: State) -> tuple[Need, ...]:
    """Return the open questions, pending changes, open exceptions and warnings, each once."""
    questions = [e.payload.text for e in state.questions if e.payload.about == "run"]
    needs = [Need("question", text) for text in questions]
    needs += [Need("pending", f"Awaits your confirmation: {c.text}") for c in state.pending]
    if names := [e.name for e in list_exceptions(state) if not e.is_reviewed]:
        text = f"{len(names):,} series to review, starting with {names[0]}."
        needs.append(Need("exceptions", text))
    if (record := compute_track_record(state)) and (text := describe_vendor_lead(record)):
        needs.append(Need("warning", text))
    needs += [
        Need("warning", text)
        for text in state.warnings
        if not any(text in question for question in questions)
    ]
    return tuple(dict.fromkeys(replace(n, text=_name_active_version(state, n.text)) for n in needs))


def _name_active_version(state: State, text: str) -> str:
    """Return `text` with the id of the active version replaced by "the forecast"."""
    if state.active is None:
        return text
    text = re.sub(rf"(^|[.?] ){state.active.id}\b", r"\1The forecast", text)
    return re.sub(rf"\b{state.active.id}\b", "the forecast", text)
