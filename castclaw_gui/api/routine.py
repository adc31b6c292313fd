"""Edits, lists and carries out a project's routine: its source patterns and remembered outputs."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from castclaw_gui.api.option_validation import Options, build_value
from castclaw_gui.api.outputs import OutputFiles
from castclaw_gui.api.project_session import ProjectSession
from castclaw_gui.data.file_reader import load_file
from castclaw_gui.domain.planning.routine import Alert, RememberedOutput
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.layouts import get_layout
from castclaw_gui.report.exports import render_export
from castclaw_gui.report.file_formats import resolve_format
from castclaw_gui.session.dialogue.export_target import find_unused_path
from castclaw_gui.session.ingestion import file_patterns, source_registry, trusted_paths
from castclaw_gui.session.ingestion.column_roles import remove_dates
from castclaw_gui.session.ingestion.source_registry import DataSource
from castclaw_gui.session.request import Request
from castclaw_gui.session.routine import alerts
from castclaw_gui.session.routine import remembered_outputs as outputs
from castclaw_gui.session.routine.template import Template, load_template, render_template
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.hashing import compute_sha256

SCENARIO_OPTIONS = {"version", "what_if", "scenario", "scenario_file"}
"""With one of these, the outputs of a request hold another version than the active one."""


def describe_routine(state: State) -> dict[str, Any]:
    """Return the `sources` and `outputs` of `state`, each with whether its path is approved."""
    untrusted_paths = trusted_paths.list_untrusted_paths(state)
    return {
        "sources": [
            {
                "name": get_source_name(source),
                "columns": list(source.columns.values()),
                "pattern": source.pattern or None,
                "latest": source.latest.path or None,
                "approved": Path(source.pattern or source.latest.path) not in untrusted_paths,
            }
            for source in source_registry.list_sources(state)
        ],
        "outputs": [
            output.model_dump() | {"approved": outputs.is_approved(state, output)}
            for output in outputs.list_outputs(state)
        ],
    }


def get_source_name(source: DataSource) -> str:
    """Return the name of the source's first file, without its date and extension."""
    return remove_dates(source.first.name) or source.first.name


def apply_routine_options(session: ProjectSession, options: Options) -> None:
    """Carry out the options of `castclaw routine`."""
    if not session.state.data:
        raise InvalidInputError("The project has no data yet.")
    if unsupported := sorted(options.keys() & SCENARIO_OPTIONS):
        raise InvalidInputError(f"A remembered output cannot have the option {unsupported[0]}.")
    for name in options.get("forget", ()):
        remove_entry(session, name)
    for text in options.get("source", ()):
        set_source_pattern(session, *_parse_source_option(session.state, text))
    remember_outputs(session, build_value(OutputFiles, options).list_outputs())
    if options.get("approve"):
        approve_paths(session.state)
    if options.get("write"):
        write_remembered_outputs(session)
    if path := options.get("save_template"):
        save_template(session, path)


def set_source_pattern(session: ProjectSession, source: DataSource, pattern: Path | None) -> None:
    """Find the newer files of `source` by `pattern` or, with None, read its latest file again."""
    name = get_source_name(source)
    text = f"Updates of {name} read its latest file again."
    if pattern:
        pattern = file_patterns.resolve_pattern(pattern)
        if not pattern.parent.is_dir():
            raise InvalidInputError(f"There is no directory {pattern.parent}.")
        trusted_paths.trust_path(session.state, pattern)
        text = f"Updates of {name} read the new files that match {pattern.name}."
    payload = ev.SourcePatternSet(
        title="Source", text=text, source_hash=source.first.content, pattern=str(pattern or "")
    )
    if payload.pattern != source.pattern:
        session.record_payload(payload)


def _parse_source_option(state: State, text: str) -> tuple[DataSource, Path]:
    """Return the source and the pattern of `text`, which is PATTERN or NAME=PATTERN."""
    sources = source_registry.list_sources(state)
    name, _, pattern = text.partition("=")
    matches = _list_named_sources(state, name) if pattern else []
    if not matches:
        pattern = text
        matches = [s for s in sources if file_patterns.matches_pattern(s.latest.name, text)]
        matches = matches or [s for s in sources if Path(text).name.startswith(get_source_name(s))]
        matches = matches or sources
    if len(matches) != 1:
        names = ", ".join(map(get_source_name, sources))
        raise InvalidInputError(
            f"{text} does not identify one source. Give NAME=PATTERN, where NAME is a column or"
            f" one of {names}."
        )
    return matches[0], Path(pattern)


def _list_named_sources(state: State, name: str) -> list[DataSource]:
    return [
        source
        for source in source_registry.list_sources(state)
        if name in (get_source_name(source), source.latest.name, *source.columns.values())
    ]


def remember_outputs(session: ProjectSession, added: Iterable[RememberedOutput]) -> None:
    """Approve `added`, whose paths the user has just named, and have each update write them."""
    state, resolved = session.state, []
    for output in added:
        path = Path(output.path)
        path = path.parent.resolve() / path.name
        session.check_outputs([outputs.expand_placeholders(path, state)])
        if output.layout is not None:
            get_layout(state, output.layout)
        resolved.append(output.model_copy(update={"path": str(path)}))
    for output in resolved:
        outputs.approve_output(state, output)
    current = outputs.list_outputs(state)
    if not set(resolved) <= set(current):
        session.record_payload(outputs.build_outputs_event(state, (*current, *resolved)))


def remove_entry(session: ProjectSession, name: str) -> None:
    """Forget the outputs, or the source pattern, whose path or file name is `name`."""

    def is_named(path: str) -> bool:
        return bool(path) and (name == Path(path).name or Path(name).absolute() == Path(path))

    state = session.state
    current = outputs.list_outputs(state)
    kept = [output for output in current if not is_named(output.path)]
    sources = [s for s in source_registry.list_sources(state) if is_named(s.pattern)]
    if len(kept) < len(current):
        session.record_payload(outputs.build_outputs_event(state, kept))
    elif not sources:
        raise InvalidInputError(f"{name} is neither a remembered output nor a source's pattern.")
    for source in sources:
        set_source_pattern(session, source, None)


def approve_paths(state: State) -> None:
    """Note on this machine that the project may read its sources and write its outputs."""
    for path in source_registry.list_source_paths(state):
        trusted_paths.trust_path(state, path)
    for output in outputs.list_outputs(state):
        outputs.approve_output(state, output)


def finish_request(session: ProjectSession, options: Options, written_paths: list[Path]) -> None:
    """Write the outputs that are due, and remember those that `options` ask for."""
    write_due_outputs(session, written_paths)
    if SCENARIO_OPTIONS.isdisjoint(options):
        remember_outputs(session, build_value(OutputFiles, options).list_remembered_outputs())


def report_update(session: ProjectSession, start_event_id: int) -> None:
    """In the window, write the outputs that are due, and state the alerts of an update's run."""
    state = session.state
    stop, data = state.find_last_event(ev.RunStopped, start_event_id), state.data
    is_update = data and data.role == "update" and not data.restores
    if stop and is_update and outputs.has_routine(state):
        is_first_run = len(state.list_events(ev.RunStopped, state.get_last_id(ev.DataRead))) == 1
        if is_first_run and (input_alerts := alerts.list_input_alerts(state)):
            text = " ".join(alert.text for alert in input_alerts)
            session.record_payload(ev.ReplySent(title="Note", text=text))
    write_due_outputs(session)


def write_due_outputs(session: ProjectSession, written_paths: Collection[Path] = ()) -> None:
    """After an update's run, write the remembered outputs that are not among `written_paths`."""
    if outputs.is_delivery_due(session.state):
        may_replace = not alerts.is_repeated_forecast(session.state)
        write_remembered_outputs(session, written_paths, may_replace=may_replace)


def write_remembered_outputs(
    session: ProjectSession, written_paths: Collection[Path] = (), *, may_replace: bool = True
) -> None:
    """Write each approved output, and record the outcome. One failure does not stop the others.

    A file is replaced only if `may_replace`, and it is still as the project wrote it.
    """
    state = session.state
    if not (state.active and outputs.list_outputs(state)):
        raise InvalidInputError("There is no forecast, or no remembered output, to write.")
    paths, failures = list[Path](), list[Alert]()
    for output in outputs.list_outputs(state):
        name = Path(output.path).name
        if not outputs.is_approved(state, output):
            text = (
                f"{name} was not written, as you have not approved its path on this machine."
                " castclaw routine PROJECT lists it, and --approve approves it."
            )
            failures.append(Alert(code="output_unapproved", text=text, subject=name))
            continue
        try:
            path = outputs.expand_placeholders(Path(output.path), state)
            if path.resolve() not in map(Path.resolve, written_paths):
                path, renaming = _select_path(session.state, path, may_replace)
                options = output.model_dump(exclude={"format", "path"})
                kind = resolve_format(output.format, path, is_table_convertible=not output.layout)
                renderer = partial(render_export, kind, **options)
                session.write_output(path, partial(session.render_output, renderer))
                failures += renaming
            paths.append(path)
        except (InvalidInputError, OSError) as error:
            failures.append(Alert(code="output_failed", text=str(error), subject=name))
    written = [f"Wrote {', '.join(path.name for path in paths)}."] * bool(paths)
    text = " ".join([*written, *(failure.text for failure in failures)])
    session.record_payload(
        ev.OutputsDelivered(
            title="Outputs", text=text, paths=tuple(map(str, paths)), alerts=tuple(failures)
        )
    )


def _select_path(state: State, path: Path, may_replace: bool) -> tuple[Path, list[Alert]]:
    """Return `path` or, if the file there must be kept, an unused path and an alert."""
    if not path.is_file():
        return path, []
    digest = compute_sha256(load_file(path))
    is_own = any(event.payload.sha256 == digest for event in state.list_events(ev.FileExported))
    if is_own and may_replace:
        return path, []
    unused_path = find_unused_path(path)
    reason = "holds the earlier forecast" if is_own else "is not as this project wrote it"
    text = f"{path.name} {reason}, so it was kept, and {unused_path.name} was written instead."
    return unused_path, [Alert(code="output_renamed", text=text, subject=path.name)]


def summarize_routine(state: State, start_event_id: int) -> dict[str, Any]:
    """Return the JSON keys that tell a scheduler about the request after `start_event_id`."""
    request_alerts = alerts.list_alerts(state, start_event_id)
    delivery = state.find_last_event(ev.OutputsDelivered, start_event_id)
    return {
        "needs_attention": any(alert.needs_attention for alert in request_alerts),
        "alerts": [a.model_dump() | {"needs_attention": a.needs_attention} for a in request_alerts],
        "outputs": list(delivery.payload.paths if delivery else ()),
    }


def save_template(session: ProjectSession, path: Path) -> None:
    """Write the template of the current task to `path`."""
    session.write_output(path, partial(render_template, session.state), is_recorded=False)


@dataclass(frozen=True)
class TemplateRun:
    """A template, and the directory that the user has named for its outputs."""

    template: Template
    output_directory: Path | None

    @classmethod
    def from_options(cls, options: Options) -> TemplateRun | None:
        """Load the option `template`, if any, and check that `output_directory` exists."""
        path, output_directory = options.get("template"), options.get("output_directory")
        if not path:
            if output_directory:
                raise InvalidInputError("The option output_directory needs the option template.")
            return None
        if output_directory and not output_directory.is_dir():
            raise InvalidInputError(f"There is no directory {output_directory}.")
        return cls(load_template(path), output_directory)

    def extend_request(self, request: Request, option_names: Collection[str] = ()) -> Request:
        """Return `request` with the template under it. The first file is the data."""
        data, *other_files = request.files
        explicit = data.options.model_dump(exclude_defaults=True)
        data = replace(data, options=self.template.reading.model_copy(update=explicit))
        commands = [*self.template.list_commands(option_names), *request.commands]
        return replace(request, files=[data, *other_files], commands=commands)

    def write_outputs(self, session: ProjectSession) -> None:
        """Remember and write the template's outputs, or note that they need a directory."""
        if not (self.template.outputs and session.state.active):
            return
        if (directory := self.output_directory) is None:
            names = ", ".join(output.path for output in self.template.outputs)
            text = f"To write the template's outputs ({names}), name an output directory."
            session.record_payload(ev.ReplySent(title="Note", text=text))
            return
        remember_outputs(
            session,
            (o.model_copy(update={"path": str(directory / o.path)}) for o in self.template.outputs),
        )
        write_remembered_outputs(session)
