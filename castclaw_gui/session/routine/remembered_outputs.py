"""The outputs that a project remembers, their dated names, and when they are due."""

import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.planning.routine import RememberedOutput
from castclaw_gui.project import events as ev
from castclaw_gui.project.data_versions import has_unapplied_data, is_data_change
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion import source_registry, trusted_paths
from castclaw_gui.system.errors import InvalidInputError

PLACEHOLDER = re.compile(r"\{(date|today)(?::([^{}]*))?\}")
DATE_FORMAT = re.compile(r"(?:%[YymdHMGV]|[-_.\w])+")
FORMAT_DESCRIPTIONS = {
    "csv": "The forecast",
    "brief": "The brief",
    "pdf": "The execution report",
    "xlsx": "The workbook",
    "json": "The report as JSON",
}


def has_placeholder(path: Path) -> bool:
    """Return whether the file name of `path` has `{date}` or `{today}`."""
    return bool(PLACEHOLDER.search(path.name))


def expand_placeholders(path: Path, state: State) -> Path:
    """Return `path` with the active forecast's first day for `{date}`, and today for `{today}`."""

    def format_date(match: re.Match[str]) -> str:
        date_format = "%Y-%m-%d" if match[2] is None else match[2]
        if not DATE_FORMAT.fullmatch(date_format):
            raise InvalidInputError(
                f"{match[0]} is not a valid date format; use %Y, %y, %m, %d, %H, %M, %G and %V, as"
                " in {date:%Y%m%d}."
            )
        time = datetime.now()
        if match[1] == "date" and (version := state.active):
            rows = state.load_forecast_arrays(version).rows[:1]
            time = state.load_version_dataset(version).grid.get_wall_times(rows)[0]
        return time.strftime(date_format)

    return path.parent / PLACEHOLDER.sub(format_date, path.name)


def list_outputs(state: State) -> tuple[RememberedOutput, ...]:
    """Return the outputs that are remembered for the current data."""
    if not (events := state.list_events(ev.OutputsRemembered)) or not state.data:
        return ()
    source_hash = source_registry.list_sources(state)[0].first.content
    return next(
        (e.payload.entries for e in reversed(events) if e.payload.source_hash == source_hash), ()
    )


def build_outputs_event(state: State, outputs: Iterable[RememberedOutput]) -> ev.OutputsRemembered:
    """Return the payload that makes `outputs` the remembered ones. A path keeps its last entry."""
    unique = tuple({output.path: output for output in outputs}.values())
    names = ", ".join(Path(output.path).name for output in unique)
    return ev.OutputsRemembered(
        title="Outputs",
        text=f"Each update writes {format_count(len(unique), 'file')}"
        + f": {names}" * bool(names)
        + ".",
        source_hash=source_registry.list_sources(state)[0].first.content,
        entries=unique,
    )


def describe_output(output: RememberedOutput) -> str:
    """Return what `output` holds, with its format options."""
    options = output.model_dump(exclude={"format", "path"}, exclude_none=True)
    return ", ".join(
        [FORMAT_DESCRIPTIONS[output.format], *(f"{k} {v}" for k, v in options.items())]
    )


def is_approved(state: State, output: RememberedOutput) -> bool:
    """Return whether this machine's user has named or approved the path of `output`."""
    return trusted_paths.is_trusted_output(state, Path(output.path), "remembered outputs")


def approve_output(state: State, output: RememberedOutput) -> None:
    """Note on this machine that the project may write the path of `output`."""
    trusted_paths.trust_path(state, Path(output.path), "remembered outputs")


def has_routine(state: State) -> bool:
    """Return whether the project has a source pattern or a remembered output."""
    return bool(list_outputs(state)) or any(s.pattern for s in source_registry.list_sources(state))


def is_delivery_due(state: State) -> bool:
    """Return whether an update's run has ended, and the remembered outputs predate that update."""
    stop, data = state.stop_event, state.data
    if not (stop and data and state.active) or stop.payload.stop == "user" or data.restores:
        return False
    start_id = state.get_last_id(ev.OutputsRemembered, ev.OutputsDelivered)
    readings = (event.payload for event in state.list_events(ev.DataRead, start_id))
    return (
        any(reading.role == "update" and is_data_change(reading) for reading in readings)
        and not has_unapplied_data(state)
        and bool(list_outputs(state))
    )
