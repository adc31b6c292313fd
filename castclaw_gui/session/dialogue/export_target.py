"""Decides which file an export writes. An existing file is replaced only after confirmation."""

import itertools
import re
from pathlib import Path
from typing import get_args

from castclaw_gui.domain.operations import Export, ExportFormat
from castclaw_gui.domain.question import Choice, Question
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.query.forecast_stages import has_overrides
from castclaw_gui.query.sources.version_lookup import get_version
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.hashing import compute_sha256

EXPORT_FORMATS: dict[str, ExportFormat] = {
    f".{name}": name for name in get_args(ExportFormat) if name not in ("brief", "plan")
}
IMAGE_FORMATS = "png", "svg"
OVERWRITE_TOPIC = "overwrite"


def resolve_export(export: Export, directory: Path) -> Export:
    """Return `export` with a format and, if it names a file, an absolute path of that format.

    A relative path starts at `directory`.
    """
    if not export.path:
        return export.model_copy(update={"format": export.format or "csv", "path": None})
    if export.format in ("brief", "plan"):
        update = {"format": "pdf" if export.format == "brief" else "xlsx"}
        resolved = resolve_export(export.model_copy(update=update), directory)
        return export.model_copy(update={"path": resolved.path})
    try:
        path = directory / Path(export.path).expanduser()
        suffix_format = EXPORT_FORMATS.get(path.suffix.lower())
        file_format = suffix_format or export.format or "csv"
        path = path if suffix_format else path.with_name(f"{path.name}.{file_format}")
    except RuntimeError, ValueError:
        raise InvalidInputError(f"“{export.path}” is not the name of a file.") from None
    if "\0" in export.path or export.format not in (None, file_format):
        raise InvalidInputError(f"“{export.path}” is not a name for a .{export.format} file.")
    return export.model_copy(update={"format": file_format, "path": str(path)})


def find_unused_path(path: Path) -> Path:
    """Return `path` or, if it exists, the first numbered variant of it that does not."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(p for p in itertools.chain([path], numbered) if not p.exists(follow_symlinks=False))


def get_plan_file_name(state: State, reference: str | None = None) -> str:
    """Return a name for the plan workbook, from the target and the first day of the version."""
    version = get_version(state, reference)
    grid, rows = state.load_version_dataset(version).grid, state.load_forecast_arrays(version).rows
    pattern = "%Y-%m" if grid.unit == "month" else "%Y-%m-%d"
    target = re.sub(r"\W+", "-", version.task.payload.task.target).strip("-")[:40]
    return f"{target}-plan-{grid.get_wall_times(rows[:1])[0]:{pattern}}.xlsx".lstrip("-")


def get_default_path(export: Export, project_path: Path | None, state: State | None = None) -> Path:
    """Return an unused path beside the project or, for one in memory, in the working directory."""
    if export.format == "plan" and state:
        directory = project_path.parent if project_path else Path.cwd()
        return find_unused_path(directory / get_plan_file_name(state, export.version))
    content = {"csv": "forecast", "png": "chart", "svg": "chart"}.get(export.format or "", "report")
    name = "brief.pdf" if export.format == "brief" else f"{content}.{export.format}"
    return find_unused_path(
        project_path.with_name(f"{project_path.stem}-{name}") if project_path else Path.cwd() / name
    )


def describe_location(path: Path, project_path: Path | None) -> str:
    """Return where `path` is. Reports quote this, so it omits the full path."""
    if project_path and path.parent == project_path.parent:
        return f"{path.name} beside the project"
    if path.parent == Path.cwd():
        return f"{path.name} in the working directory"
    return str(Path(path.parent.name, path.name))


def build_overwrite_question(export: Export, project_path: Path | None) -> ev.QuestionAsked:
    """Return the question whether `export` replaces the existing file that it names."""
    assert export.path
    unused_path = find_unused_path(Path(export.path))
    text = f"There is already {describe_location(Path(export.path), project_path)}. Replace it?"
    choices = (
        Choice(label="Replace it", value="yes"),
        Choice(label=f"Write {unused_path.name} instead", value="keep both"),
        Choice(label="Cancel", value="no"),
    )
    return ev.QuestionAsked(
        title="Question",
        text=text,
        about="message",
        question=Question(text=text, choices=choices),
        commands=((export,), (export.model_copy(update={"path": str(unused_path)}),), ()),
        topic=OVERWRITE_TOPIC,
    )


def is_overwrite_confirmed(asked: ev.QuestionAsked, export: Export) -> bool:
    """Return whether `export` is the choice to replace a file, in the answered question `asked`."""
    return asked.topic == OVERWRITE_TOPIC and asked.commands[:1] == ((export,),)


def describe_active_forecast(state: State) -> str:
    """Return a noun phrase for the active version, which mentions any overrides in it."""
    is_overridden = state.active is not None and has_overrides(state, state.active)
    return "the current forecast" + ", with your changes" * is_overridden


def add_export_event(record: Record, path: Path, content: bytes) -> ev.Event[ev.FileExported]:
    """Record that `content` was written to `path` from the active version."""
    active = record.state.active
    source = f" from {describe_active_forecast(record.state)}" if active else ""
    text = f"{path.name} was written{source}."
    exported = ev.FileExported(
        title=f"Wrote {path.name}", text=text, name=path.name, sha256=compute_sha256(content)
    )
    return record.add_event(exported, active.event.id if active else None)
