"""Builds a project's data from its sources after an update. It runs in a worker process."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import get_args

import numpy as np

from castclaw_gui.data.cells.text_table import format_count
from castclaw_gui.data.join import join_datasets, overlay_column
from castclaw_gui.data.resample import get_period_seconds
from castclaw_gui.data.sources.row_matching import has_regular_step
from castclaw_gui.data.sources.source_history import SourceHistory
from castclaw_gui.data.sources.source_parser import SourceFile, SourceParser
from castclaw_gui.data.sources.source_rows import SourceRows
from castclaw_gui.data.sources.source_update import derive_source, merge_file
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.formatting import format_timestamp
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.read_options import Frequency, ReadOptions
from castclaw_gui.system.errors import InvalidInputError

MAX_REPLAYED_FILE_COUNT = 8
"""An update stores a checkpoint once it has had to parse so many earlier files."""
CACHED_SOURCE_COUNT, MAX_CACHED_BYTES = 8, 5_000_000
"""Each file of an update needs the rows of every source, so those of small sources are cached."""


@dataclass(frozen=True)
class StoredSource:
    """What a project holds of one source."""

    parser: SourceParser
    checkpoint: bytes | None
    files: Sequence[SourceFile]
    """The files after the checkpoint."""
    columns: Mapping[str, str]
    """The data's name for each of the source's columns."""
    is_prior: bool
    updated_at: int
    """The id of the event that last changed the source."""

    def find_column(self, data_name: str) -> str | None:
        """Return the source's name for a column of the data."""
        return next(
            (source_name for source_name, name in self.columns.items() if name == data_name), None
        )

    @property
    def is_cacheable(self) -> bool:
        """Whether the source is small enough for `replay_files` to cache its result."""
        file_byte_count = sum(len(file.content) for file in self.files)
        return len(self.checkpoint or b"") + file_byte_count <= MAX_CACHED_BYTES

    def replay_files(self, target: str) -> SourceHistory:
        """Return the source's merged rows."""
        parser, files = self.parser, tuple(self.files)
        replay = _replay_files if self.is_cacheable else _replay_files.__wrapped__
        parser_fields = parser.options, tuple(parser.renamed_columns.items()), parser.zone
        return replay(*parser_fields, self.find_column(target), self.checkpoint, files)


@lru_cache(CACHED_SOURCE_COUNT)
def _replay_files(
    options: ReadOptions,
    renamed_columns: tuple[tuple[str, str], ...],
    zone: str | None,
    target: str | None,
    checkpoint: bytes | None,
    files: tuple[SourceFile, ...],
) -> SourceHistory:
    parser = SourceParser(options, dict(renamed_columns), zone)
    return SourceHistory.replay_files(parser, target, checkpoint, files)


def cache_histories(sources: Iterable[StoredSource], target: str) -> None:
    """Replace the cached rows with those of `sources`, which the next update starts from."""
    _replay_files.cache_clear()
    for source in sources:
        source.replay_files(target)


@dataclass(frozen=True, eq=False)
class UpdatedData:
    """The outcome of an update file."""

    is_changed: bool
    """Whether the file added, corrected or withdrew a row."""
    dataset: Dataset | None
    columns: dict[str, str]
    lags: dict[str, int]
    renamed_columns: dict[str, str]
    checkpoint: bytes | None
    last_times: dict[tuple[str, ...], np.datetime64]
    """If the source supplies the target: the time of each series' last row with a value."""
    summary: str
    notes: list[str]
    warnings: list[str]


def apply_update(
    sources: Sequence[StoredSource],
    index: int,
    file: SourceFile,
    target: str,
    grid: Grid,
    *,
    always_derive: bool,
) -> UpdatedData:
    """Merge `file` into `sources[index]`, then derive and join all sources.

    `grid` is that of the current data, whose step an update may not change. Unless
    `always_derive` is true, a file that changes no row gives no dataset.
    """
    source = sources[index]
    essential = next(iter(source.columns)) if source.is_prior else source.find_column(target)
    merged = merge_file(source.replay_files(target), file, list(source.columns), essential)
    history, wall = merged.history, merged.history.latest.timing.timestamps.wall
    labels = (str(time).removesuffix("T00:00:00") for time in (wall.min(), wall.max()))
    first, last = map(format_timestamp, labels)
    result = UpdatedData(
        is_changed=history.is_changed,
        dataset=None,
        columns=dict(source.columns),
        lags={},
        renamed_columns=dict(history.parser.renamed_columns),
        checkpoint=None,
        last_times={},
        summary=f"{file.name} has {format_count(len(wall), 'row')}, from {first} to {last}.",
        notes=merged.notes,
        warnings=merged.warnings,
    )
    if not (history.is_changed or always_derive):
        return result
    histories = [history if other is source else other.replay_files(target) for other in sources]
    dataset = _derive_data(histories[0], file.name, grid)
    columns = {name: name for name in dataset.columns}
    lags: dict[str, int] = {}
    used_names = {name for other in sources for name in other.columns.values()}
    for other, other_history in zip(sources[1:], histories[1:], strict=True):
        added = derive_source(other_history, other.files[-1].name, dataset.grid).dataset
        names = {
            source_name: name
            for source_name, name in other.columns.items()
            if source_name in added.columns
        }
        if other is source:
            new_names = [] if other.is_prior else [n for n in added.columns if n not in names]
            names |= {
                n: get_free_name(n, file.name, {*used_names, *dataset.columns}) for n in new_names
            }
            columns = names
        lags |= get_lags(dataset.grid, added.grid, names.values())
        joined = join_datasets(dataset, added, names)[0]
        # An update of the data's own source may have brought this source's columns along.
        for name in set(names.values()) & dataset.columns.keys():
            data_is_newer = other is not source and (
                index == 0 or sources[0].updated_at > other.updated_at
            )
            stale, fresh = (joined, dataset) if data_is_newer else (dataset, joined)
            joined = overlay_column(overlay_column(joined, stale, name), fresh, name)
        dataset = joined
    return replace(
        result,
        dataset=dataset,
        columns=columns,
        lags=lags,
        checkpoint=_serialize_checkpoint(source, history),
        last_times=_get_last_times(histories[0].rows, target),
    )


def get_lags(grid: Grid, added_grid: Grid, names: Iterable[str]) -> dict[str, int]:
    """Return, for columns of longer periods, the rows of `grid` that pass before one is over."""
    ratio = added_grid.step_seconds / grid.step_seconds
    # A day may have 25 hours, and a month more days than the average.
    return dict.fromkeys(names, math.ceil(1.05 * ratio)) if ratio > 1.5 else {}


def get_free_name(name: str, file_name: str, used_names: Collection[str]) -> str:
    """Return `name`, with `file_name` appended as often as it takes to be unused."""
    return (
        get_free_name(f"{name} ({file_name})", file_name, used_names)
        if name in used_names
        else name
    )


def _derive_data(history: SourceHistory, name: str, grid: Grid) -> Dataset:
    dataset = derive_source(history, name).dataset
    if dataset.grid.frequency != grid.frequency and not has_regular_step(history.rows.seconds):
        # A log's period is chosen by its density, but the task counts steps of the first choice.
        for frequency in get_args(Frequency):
            if get_period_seconds(frequency) == grid.step_seconds:
                options = history.parser.options.model_copy(update={"frequency": frequency})
                pinned = replace(history, parser=replace(history.parser, options=options))
                dataset = derive_source(pinned, name).dataset
    if dataset.grid.frequency != grid.frequency:
        raise InvalidInputError(
            f"With {name}, the data would have a row every {dataset.grid.format_duration(1)}, but"
            " the project"
            f" has one every {grid.format_duration(1)}."
        )
    return dataset


def _serialize_checkpoint(source: StoredSource, history: SourceHistory) -> bytes | None:
    """Return the rows before the latest file, if parsing their files again would cost more."""
    replayed_bytes = sum(len(file.content) for file in source.files)
    is_due = len(source.files) >= MAX_REPLAYED_FILE_COUNT or (
        MAX_REPLAYED_FILE_COUNT * replayed_bytes >= len(source.checkpoint or b"")
    )
    return history.earlier.to_bytes() if is_due and history.earlier else None


def _get_last_times(rows: SourceRows, target: str) -> dict[tuple[str, ...], np.datetime64]:
    keys = rows.schema.key_columns
    if not keys:
        return {}
    valid_indices = np.flatnonzero(rows.has_values([target]))[::-1]
    last_rows = valid_indices[
        np.unique(rows.encode_rows(keys)[valid_indices], return_index=True)[1]
    ]
    names = zip(*(rows.get_column(key).take(last_rows).to_pylist() for key in keys), strict=True)
    return dict(zip(names, rows.timing.timestamps.wall[last_rows], strict=True))
