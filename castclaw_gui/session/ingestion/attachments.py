"""Reads a user's file into the record."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from castclaw_gui.data.encoding_preview import require_unambiguous_encoding
from castclaw_gui.data.file_reader import load_file, read_dataset
from castclaw_gui.data.join import join_datasets
from castclaw_gui.data.read_result import ReadResult
from castclaw_gui.data.sources.source_assembly import get_lags
from castclaw_gui.data.sources.source_options import list_columns
from castclaw_gui.data.sources.source_parser import SourceFile
from castclaw_gui.domain.column_names import find_column
from castclaw_gui.domain.commands import Command, TaskCommand
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.formatting import format_count, format_timestamp
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import FileColumn, ReadOptions
from castclaw_gui.forecasting.executors import Executor
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event, FileRole
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion import column_roles, remembered_answers, source_registry
from castclaw_gui.session.ingestion.source_matching import format_source_answer
from castclaw_gui.session.ingestion.update_reader import read_update
from castclaw_gui.system.errors import InvalidInputError


@dataclass(frozen=True)
class Attachment:
    """A file to read, with its role and read options."""

    path: Path
    role: FileRole | None = None
    """With None, the first file is the data, and a later one is asked about."""
    options: ReadOptions = field(default_factory=ReadOptions)
    """An update also inherits the options of its source."""
    content: bytes | None = None
    """The bytes of an in-memory table. `path` then only gives its name, and no path is stored."""
    pattern: str = ""
    """The absolute pattern that `path` was found by, if any."""
    columns: tuple[FileColumn, ...] = ()
    """The supplied forecasts to take from it, which join those of the task."""


def store_attachment(record: Record, attachment: Attachment) -> ev.FileAdded:
    """Store the bytes of `attachment` in `record`, and return the payload that names them."""
    state, path = record.state, attachment.path
    role = attachment.role if state.data else attachment.role or "data"
    return ev.FileAdded(
        title=f"File {path.name}",
        name=path.name,
        path=str(path.resolve()) if attachment.content is None else "",
        content=record.store_blob(
            load_file(path) if attachment.content is None else attachment.content
        ),
        role=role,
        options=attachment.options,
        pattern=attachment.pattern,
        columns=attachment.columns,
    )


def apply_answer(file: ev.FileAdded, option: str, value: str) -> ev.FileAdded:
    """Return `file` with `value` as the answer for `option`, to be read again."""
    if not option:
        return file.model_copy(update={"answers": (*file.answers, value)})
    if option == "role":
        return column_roles.apply_role_answer(file, value)
    name = "target" if option == "prior_column" else option
    setting = (*file.options.series, value) if name == "series" else value
    try:
        options = ReadOptions.model_validate(file.options.model_dump() | {name: setting})
    except ValueError:
        raise InvalidInputError(f"“{value}” is not one of the answers for {file.name}.") from None
    return file.model_copy(update={"options": options})


def ingest_file(
    record: Record,
    file_event: Event[ev.FileAdded],
    compute: Executor,
    cancel: threading.Event,
    later_files: Sequence[Attachment | ev.FileAdded] = (),
) -> TaskCommand | None:
    """Read the file of `file_event` into the data, and return the task setting that it implies.

    `later_files` are the rest of the request. Raise `AmbiguousInputError` if the file is ambiguous.
    """
    state, file = record.state, file_event.payload
    if file.role != "data" and not state.data:
        raise InvalidInputError(
            f"{file.name} has no data to join; add the series to forecast first."
        )
    before = state.data
    base = record.load_dataset(before.dataset) if before and file.role != "data" else None
    source = _find_repeated_source(state, file)
    if file.role == "update" or source:
        _ingest_update(record, file_event, compute, cancel)
        if source and file.role == "prior":
            return TaskCommand(added_priors=tuple(source.columns.values()))
        return None
    reading, options = _read_file(record.read_blob(file.content), file, base, compute, cancel)
    dataset, notes, setting = reading.dataset, reading.notes, None
    if base and file.role is None and not file.columns and _is_continuation(state, dataset, base):
        _ingest_update(record, file_event, compute, cancel)
        return None
    payload = ev.DataRead(
        title=f"Read {file.name}",
        role="data",
        dataset="",
        target=reading.target,
        candidates=reading.candidates,
        notes=(),
        columns={name: name for name in dataset.columns},
        lags={},
        percent_columns=reading.percent_columns,
        options=options,
    )
    fields: dict[str, object] = {}
    if before and base:
        fields = before.model_dump(include={"target", "candidates", "absent_series"})
        file, data_columns = _split_data_columns(file, dataset, base)
        columns = column_roles.resolve_roles(file, reading)
        is_prior = columns[0].role == "forecast"
        if is_prior and base.parts and not dataset.parts:
            raise InvalidInputError(
                f"{file.name} must have a forecast for each {base.parts.by[-1]}."
            )
        other_headings = (
            _list_other_headings(record, file, later_files, compute, cancel) if is_prior else None
        )
        names = column_roles.assign_names(file, columns, base.columns, other_headings)
        fields |= {"role": "prior" if is_prior else "covariates", "columns": names}
        fields["lags"] = before.lags | get_lags(base.grid, dataset.grid, names.values())
        dataset, join_notes = join_datasets(base, dataset, names)
        columns += [FileColumn(heading=name) for name in data_columns]
        setting = column_roles.build_settings(file, columns, {n: n for n in data_columns} | names)
        notes += join_notes
    fields |= {"text": " ".join((describe_reading(reading, file.name), *notes)), "notes": notes}
    record.add_event(
        payload.model_copy(update=fields | {"dataset": record.store_blob(dataset.to_bytes())}),
        file_event.id,
    )
    return setting


def _ingest_update(
    record: Record, file_event: Event[ev.FileAdded], compute: Executor, cancel: threading.Event
) -> None:
    """Merge the file into its source, and into each that took other columns of the same file."""
    file = file_event.payload.model_copy(update={"role": "update"})
    paths = {s.id: s.latest.path for s in source_registry.list_sources(record.state)}
    reading = read_update(record, file, compute, cancel)
    record.add_event(reading, file_event.id)
    path = paths.pop(reading.source or 0, "")
    for source in source_registry.list_sources(record.state):
        if path and paths.get(source.id) == path:
            twin = file.model_copy(update={"answers": (format_source_answer(source),)})
            record.add_event(read_update(record, twin, compute, cancel), file_event.id)


def _is_continuation(state: State, dataset: Dataset, base: Dataset) -> bool:
    """Return whether `dataset` has the first source's columns, its history, and later actuals.

    Later rows alone could also be a supplied forecast, so most of the overlap must be equal.
    """
    target = state.task.target if state.task else ""
    has_same_columns = set(dataset.columns) == set(source_registry.list_sources(state)[0].columns)
    if not (has_same_columns and target in dataset.columns and target in base.columns):
        return False
    new, old = (
        pd.Series(d.columns[target], d.grid.get_times(np.arange(len(d))).asi8).dropna()
        for d in (dataset, base)
    )
    if not (len(old) and old.index[-1] in new.index[:-1]):
        return False
    overlap = new.index.intersection(old.index)
    return bool(np.isclose(new[overlap], old[overlap]).mean() > 0.5)


def _find_repeated_source(state: State, file: ev.FileAdded) -> source_registry.DataSource | None:
    """Return the source that has the path of `file` and every column that `file` requests."""
    is_added = file.role == "prior" and (file.columns or state.settings.other_priors)
    if not (state.data and file.path and (file.role is None or is_added)):
        return None
    headings = [*filter(None, (file.options.target, *(c.heading for c in file.columns)))]
    return next(
        (
            source
            for source in source_registry.list_sources(state)
            if source.latest.path == file.path
            and file.role in (None, source.readings[0].payload.role)
            and all(find_column(heading, source.columns) for heading in headings)
        ),
        None,
    )


def _split_data_columns(
    file: ev.FileAdded, dataset: Dataset, base: Dataset
) -> tuple[ev.FileAdded, list[str]]:
    """Return `file` without the requested columns that only `base` has, and their names."""
    names = {
        column: name
        for column in file.columns
        if column.heading
        and not find_column(column.heading, dataset.columns)
        and (name := find_column(column.heading, base.columns))
    }
    remaining = tuple(column for column in file.columns if column not in names) or (FileColumn(),)
    return file.model_copy(update={"columns": remaining}) if names else file, [*names.values()]


def _list_other_headings(
    record: Record,
    file: ev.FileAdded,
    later_files: Sequence[Attachment | ev.FileAdded],
    compute: Executor,
    cancel: threading.Event,
) -> list[str] | None:
    """Return the headings of the other files of supplied forecasts; None for a lone `--prior`."""
    state = record.state
    if file.role == "prior" and not (file.columns or state.settings.other_priors):
        return None
    sources = [
        s for s in source_registry.list_sources(state) if s.readings[0].payload.role == "prior"
    ]
    later_files = [later for later in later_files if later.role in ("prior", None)]
    headings = [heading for source in sources for heading in source.columns]
    for later in later_files:
        # A file that cannot be read is reported when its turn comes.
        with suppress(InvalidInputError, AmbiguousInputError):
            added = store_attachment(record, later) if isinstance(later, Attachment) else later
            table = SourceFile(added.name, record.read_blob(added.content), added.options, ())
            headings += [c.heading for c in added.columns if c.heading] or compute.call(
                partial(list_columns, table), cancel
            )
    return headings


def _read_file(
    content: bytes,
    file: ev.FileAdded,
    base: Dataset | None,
    compute: Executor,
    cancel: threading.Event,
) -> tuple[ReadResult, ReadOptions]:
    """Return the reading and the options that gave it.

    A question that has been answered before, for a file of this shape, is not asked again.
    """
    try:
        check = partial(require_unambiguous_encoding, content, file.name, file.options)
        compute.call(check, cancel)
        job = partial(read_dataset, content, file.name, file.options, base.grid if base else None)
        return compute.call(job, cancel), file.options
    except AmbiguousInputError as error:
        question = error.question
        if base and base.parts and question.option == "series" and not file.options.by:
            options = file.options.model_copy(update={"by": base.parts.by})
            return _read_file(
                content, file.model_copy(update={"options": options}), base, compute, cancel
            )
        value = remembered_answers.find_answer(content, question)
        if value is None:
            raise
    file = apply_answer(file, question.option or "", value)
    reading, options = _read_file(content, file, base, compute, cancel)
    note = (
        "As you answered for an earlier file of this shape,"
        f" --{(question.option or '').replace('_', '-')} is {value}."
    )
    return replace(reading, notes=(*reading.notes, note)), options


def find_file_to_reread(state: State, commands: Sequence[Command]) -> ev.FileAdded | None:
    """Return the data file to read again if `commands` first choose a sparse target.

    For example, a monthly column in a daily table has a different step.
    """
    requested_target = next(
        (c.target for c in commands if isinstance(c, TaskCommand) and c.target), None
    )
    if not (requested_target and state.data and state.dataset) or state.data.role != "data":
        return None
    target = find_column(requested_target, state.dataset.columns)
    if not target or target == state.data.target or state.task or state.statements:
        return None
    present_rows = np.flatnonzero(~np.isnan(state.dataset.columns[target]))
    is_sparse = len(present_rows) > 2 and np.diff(present_rows).min() > 1
    return (
        apply_answer(source_registry.list_sources(state)[0].first, "target", target)
        if is_sparse
        else None
    )


def describe_reading(reading: ReadResult, name: str) -> str:
    """Return a summary of the rows, step, time range and columns in `reading`."""
    dataset = reading.dataset
    first, last = map(format_timestamp, dataset.grid.format_labels([0, len(dataset) - 1]))
    names = list(dataset.columns)
    columns = ", ".join(names[:12]) + f" and {len(names) - 12:,} more" * (len(names) > 12)
    row_count, step = reading.row_count or len(dataset), dataset.grid.format_period(1)
    if row_count == len(dataset):
        steps = f", one every {step}"
    elif dataset.grid.get_duration(1)[0] == 1:
        steps = f" and covers {format_count(len(dataset), step)}"
    else:
        steps = f" and covers {format_count(len(dataset), 'step')} of {step}"
    return (
        f"{name} has {format_count(row_count, 'row')}{steps}, from {first} to {last}. The time is"
        f" in “{reading.time}”, and the numbers in {columns}."
    )
