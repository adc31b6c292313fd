"""Reads an update file into the record as a new data version."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from castclaw_gui.data.join import restore_history
from castclaw_gui.data.sources.source_assembly import (
    CACHED_SOURCE_COUNT,
    StoredSource,
    apply_update,
    cache_histories,
)
from castclaw_gui.data.sources.source_options import list_columns, recover_options
from castclaw_gui.data.sources.source_parser import SourceFile, SourceParser
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.forecasting.executors import Executor
from castclaw_gui.project import events as ev
from castclaw_gui.project.data_versions import get_file
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion import source_matching, source_registry, update_summary
from castclaw_gui.session.ingestion.source_registry import DataSource
from castclaw_gui.system.errors import InvalidInputError

SOURCE_OPTIONS = {"by", "timezone", "frequency", "combine", "placeholders"}
"""The read options of an update file that apply to all rows of its source from then on."""


def read_update(
    record: Record, file: ev.FileAdded, compute: Executor, cancel: threading.Event
) -> ev.DataRead:
    """Return the data version after `file`. Raise `NeedsAnswer` if the file is ambiguous."""
    state = record.state
    before = state.data
    assert before
    base, sources = record.load_dataset(before.dataset), source_registry.list_sources(state)
    source_file = _load_file(record, file)
    list_headings = partial(compute.call, partial(list_columns, source_file), cancel)
    source = source_registry.find_source_by_pattern(state, file) or source_matching.match_source(
        state, file, list_headings
    )
    index = [other.id for other in sources].index(source.id)
    stored = [load_source(record, other, base, compute, cancel) for other in sources]
    explicit_options = file.options.model_dump(include=SOURCE_OPTIONS, exclude_defaults=True)
    options = stored[index].parser.options.model_copy(update=explicit_options)
    stored[index] = replace(stored[index], parser=replace(stored[index].parser, options=options))
    target = _get_target(state, before)
    # Format 1 merged derived datasets, so its data may be wrong although it holds every row.
    is_format_1_update = before.role == "update" and before.options is None
    job = partial(apply_update, stored, index, source_file, target, base.grid)
    try:
        result = compute.call(partial(job, always_derive=is_format_1_update), cancel)
    except InvalidInputError as error:
        if not (file.pattern and index):
            raise
        return _skip_file(before, source, f"{file.name} was skipped. {error}")
    # The files of one update are compared with the data before the first of them.
    applied = state.get_state_at(state.task_event.id).data if state.task_event else before
    reference = record.load_dataset((applied or before).dataset)
    dataset = result.dataset and _keep_task_columns(
        result.dataset, reference, state, target, file.name
    )

    fields: dict[str, object] = {"unchanged": True}
    notes, warnings = result.notes, result.warnings
    if dataset is None or (not result.is_changed and _has_equal_values(dataset, base)):
        # The files that follow a late one are read again, and are not stale.
        if not (file.pattern and source.readings[-1].id > state.get_last_id(ev.TaskSet)):
            warnings.append(f"{file.name} seems stale: it has no new or corrected row.")
    else:
        report = update_summary.compare_data(base, dataset, target, result.columns, file.name)
        notes, warnings = [*notes, *report.notes], [*warnings, *report.warnings]
        fields = {
            "dataset": record.store_blob(dataset.to_bytes()),
            "target": before.target if before.target in dataset.columns else None,
            "candidates": tuple(name for name in before.candidates if name in dataset.columns),
            "lags": result.lags,
            "source_rows": result.checkpoint and record.store_blob(result.checkpoint),
            "grid_changed": dataset.grid != base.grid,
            "absent_series": update_summary.find_absent_series(
                reference, dataset, target, result.last_times
            ),
        }
    reading = ev.DataRead(
        title=f"Read {file.name}",
        text=" ".join((result.summary, *notes, *warnings)),
        role="update",
        source=source.id,
        options=options,
        columns=result.columns,
        renamed_columns=result.renamed_columns,
        notes=(*notes, *warnings),
        warnings=tuple(warnings),
        **before.model_dump(include={"dataset", "target", "candidates", "lags", "absent_series"}),
    )
    return reading.model_copy(update=fields)


def create_cache_job(record: Record, compute: Executor) -> Callable[[], None]:
    """Return a picklable job that parses the stored files, which speeds up the next update."""
    state = record.state
    assert state.data
    base = record.load_dataset(state.data.dataset)
    sources = [
        load_source(record, source, base, compute, threading.Event())
        for source in source_registry.list_sources(state)[:CACHED_SOURCE_COUNT]
        # A source of format 1 has no options, and recovering them would block the caller.
        if source.readings[0].payload.options
    ]
    cacheable = [source for source in sources if source.is_cacheable]
    return partial(cache_histories, cacheable, _get_target(state, state.data))


def _get_target(state: State, data: ev.DataRead) -> str:
    return state.settings.target or data.target or data.candidates[0]


def _skip_file(before: ev.DataRead, source: DataSource, warning: str) -> ev.DataRead:
    """Return an unchanged data version, so that one vendor's bad file stops no unattended run."""
    fields = source.readings[-1].payload.model_dump(include={"columns", "renamed_columns"}) | {
        "title": "File skipped",
        "text": warning,
        "role": "update",
        "source": source.id,
        "notes": (warning,),
        "warnings": (warning,),
        "unchanged": True,
        "is_unreadable": True,
        "grid_changed": False,
        "restores": None,
        "source_rows": None,
    }
    return before.model_copy(update=fields)


def _has_equal_values(dataset: Dataset, other: Dataset) -> bool:
    return (dataset.grid, len(dataset)) == (other.grid, len(other)) and all(
        np.allclose(values, other.columns[name], rtol=1e-9, atol=0, equal_nan=True)
        for name, values in dataset.columns.items()
        if name in other.columns
    )


def _load_file(record: Record, file: ev.FileAdded) -> SourceFile:
    return SourceFile(file.name, record.read_blob(file.content), file.options, file.answers)


def load_source(
    record: Record, source: DataSource, base: Dataset, compute: Executor, cancel: threading.Event
) -> StoredSource:
    """Load the source's latest checkpoint and the files from there on."""
    readings = [event.payload for event in source.readings]
    start = max((i for i, reading in enumerate(readings) if reading.source_rows), default=0)
    checkpoint = readings[start].source_rows
    files = [get_file(record.state, event) for event in source.readings[start:]]
    # Format 1 does not mark a file that was given twice.
    files = [
        f
        for i, f in enumerate(files)
        if not i or readings[start + i].options or f.content != files[i - 1].content
    ]
    options: ReadOptions | None = readings[-1].options or readings[0].options
    if options is None:
        first_dataset = record.load_dataset(readings[0].dataset)
        job = partial(
            recover_options,
            _load_file(record, source.first),
            first_dataset,
            readings[0].columns,
            is_joined=readings[0].role != "data",
        )
        options = compute.call(job, cancel)
    return StoredSource(
        parser=SourceParser(
            options, readings[-1].renamed_columns, base.grid.zone or options.timezone
        ),
        checkpoint=record.read_blob(checkpoint) if checkpoint else None,
        files=[_load_file(record, file) for file in files],
        columns=source.columns,
        is_prior=readings[0].role == "prior",
        updated_at=source.readings[-1].id,
    )


def _keep_task_columns(
    dataset: Dataset, reference: Dataset, state: State, target: str, file_name: str
) -> Dataset:
    """Keep the columns that the user named, and the supplied forecast of the past as it was."""
    if target not in dataset.columns:
        raise InvalidInputError(f'With {file_name}, the column "{target}" would hold no numbers.')
    settings = state.settings
    task_columns = (
        *(settings.known or ()),
        *(settings.past or ()),
        *filter(None, [*settings.supplied_columns, settings.reference]),
    )
    missing_columns = {
        name: np.full(len(dataset), np.nan) for name in task_columns if name not in dataset.columns
    }
    dataset = replace(dataset, columns={**dataset.columns, **missing_columns})
    end_row = dataset.get_end_row(target)
    return restore_history(dataset, reference, settings.supplied_columns, end_row)
