"""Loads a file, finds its table and parses it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from castclaw_gui.data.cells.text_table import TextTable
from castclaw_gui.data.dataset_builder import read_table
from castclaw_gui.data.formats.containers import SheetLoaders, list_sheets
from castclaw_gui.data.read_result import ReadResult
from castclaw_gui.data.table.layout import extract_table
from castclaw_gui.data.table.series_filter import (
    combine_codes,
    count_duplicates,
    factorize_series_names,
)
from castclaw_gui.data.table.unpivot import unpivot_table
from castclaw_gui.data.time.time_zones import resolve_zone_name
from castclaw_gui.domain.column_names import find_column, format_name_list
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.size_limits import (
    MAX_FILE_BYTES,
    InputTooLargeError,
    check_file_size,
    check_shape,
)
from castclaw_gui.system.errors import InvalidInputError

SHEET_COLUMN = "sheet"
BLOCK_SIZE_BYTES = 1 << 24

type TableParser[T] = Callable[[TextTable, ReadOptions, list[str]], T]
"""Converts a table, given the read options and the list to which it appends its notes."""


def load_file(path: Path) -> bytes:
    """Return the bytes of `path`. Raise `InvalidInputError` if it is unreadable or too large."""
    if path.is_dir():
        raise InvalidInputError(f"{path} is a folder, not a file.")
    try:
        check_file_size(path.stat().st_size, path.name)
        # A pipe or a device has no size, and may have no end.
        with path.open("rb") as file:
            blocks = iter(partial(file.read, BLOCK_SIZE_BYTES), b"")
            content = b"".join(islice(blocks, MAX_FILE_BYTES // BLOCK_SIZE_BYTES + 1))
        check_file_size(len(content), path.name)
        return content
    except FileNotFoundError:
        raise InvalidInputError(f"There is no file {path}.") from None
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None


def read_dataset(
    content: bytes, name: str, options: ReadOptions, reference_grid: Grid | None = None
) -> ReadResult:
    """Parse `content` to a dataset.

    Raise `InvalidInputError` if the file is unusable, and `AmbiguousInputError` if it is ambiguous.
    `reference_grid` is the grid of the data that the file extends, for a file too short to infer
    one.
    """

    def parse_table(table: TextTable, options: ReadOptions, notes: list[str]) -> ReadResult:
        reading = read_table(table, name, options, reference_grid, notes)
        return replace(reading, row_count=_count_file_rows(table))

    return parse_file(content, name, options, parse_table)


def _count_file_rows(table: TextTable) -> int:
    """Return the number of file rows behind `table`, where unpivoting repeats line numbers."""
    lines = table.line_numbers
    if SHEET_COLUMN in table.columns:
        lines = combine_codes(factorize_series_names(table, SHEET_COLUMN)[1], lines)
    return len(lines) - count_duplicates(lines)


def parse_file[T](
    content: bytes,
    name: str,
    options: ReadOptions,
    parse: TableParser[T],
    *,
    is_single_period: bool = False,
) -> T:
    """Find the file's data table, among several sheets if need be, and apply `parse` to it.

    With `is_single_period`, expect a wide table in which only one column is a period.
    """
    if options.timezone:
        options = options.model_copy(update={"timezone": resolve_zone_name(options.timezone)})
    loaders = list_sheets(content, name, options.encoding, options.sheet)
    if options.sheet:
        title = find_column(options.sheet, loaders)
        if title is None:
            raise InvalidInputError(
                f'{name} has no sheet "{options.sheet}"; it has {format_name_list(loaders)}.'
            )
        loaders = {title: loaders[title]}
    tables = _extract_tables(loaders, name, is_single_period)
    if len(loaders) == 1:
        ((table, notes),) = tables.values()
        return parse(table, options, notes)
    if len(tables) > 1 and len({tuple(table.columns) for table, _ in tables.values()}) == 1:
        notes = [
            f"The sheets {format_name_list(tables, 4)} have the same columns and were read as one."
        ]
        notes += dict.fromkeys(note for _, sheet_notes in tables.values() for note in sheet_notes)
        return parse(
            _concatenate_tables({t: table for t, (table, _) in tables.items()}), options, notes
        )
    return _parse_best_sheet(tables, name, options, parse)


def _extract_tables(
    loaders: SheetLoaders, name: str, is_single_period: bool
) -> dict[str, tuple[TextTable, list[str]]]:
    """Return the table of each sheet that has one, with the notes on extracting it."""
    tables, errors = {}, []
    row_count = 0
    for title, load_sheet in loaders.items():
        notes: list[str] = []
        try:
            cells = load_sheet()
            table = (
                cells
                if isinstance(cells, TextTable)
                else extract_table(cells, name, notes, is_single_period=is_single_period)
            )
            tables[title] = (
                unpivot_table(table, name, notes, is_single_period=is_single_period),
                notes,
            )
        except InputTooLargeError:
            raise
        except InvalidInputError as error:
            errors.append(error)
            continue
        row_count += len(table)
        check_shape(row_count, len(table.columns), name)
    if not tables:
        causes = list(dict.fromkeys(map(str, errors)))[:3]
        raise (
            errors[0]
            if len(loaders) == 1
            else InvalidInputError(
                " ".join((f"No sheet of {name} has dates and numbers.", *causes))
            )
        )
    return tables


def _concatenate_tables(tables: dict[str, TextTable]) -> TextTable:
    """Concatenate `tables`, with the sheet name as a label column."""
    parts = list(tables.values())
    columns = {t: pa.concat_arrays([part.columns[t] for part in parts]) for t in parts[0].columns}
    label = SHEET_COLUMN if SHEET_COLUMN not in columns else f"{SHEET_COLUMN} (2)"
    columns[label] = pa.concat_arrays(
        [pa.repeat(title, len(part)) for title, part in tables.items()]
    )
    lines = np.concatenate([part.line_numbers for part in parts])
    return replace(
        parts[0],
        columns=columns,
        line_numbers=lines,
        label_columns=parts[0].label_columns | {label},
    )


def _parse_best_sheet[T](
    tables: dict[str, tuple[TextTable, list[str]]],
    name: str,
    options: ReadOptions,
    parse: TableParser[T],
) -> T:
    outcomes: dict[str, T | AmbiguousInputError] = {}
    errors = {}
    sizes = {title: len(table) * len(table.columns) for title, (table, _) in tables.items()}
    for title, (table, notes) in tables.items():
        try:
            outcomes[title] = parse(table, options, [f'Read the sheet "{title}".', *notes])
        except AmbiguousInputError as error:
            outcomes[title] = error
        except InvalidInputError as refusal:
            errors[title] = refusal
    if not outcomes:
        raise errors[max(errors, key=sizes.__getitem__)]
    # A sheet of notes with a few dated lines is not a candidate.
    max_row_count = max(len(tables[title][0]) for title in outcomes)
    candidates = [title for title in outcomes if len(tables[title][0]) >= min(8, max_row_count / 5)]
    if len(candidates) > 1:
        choices = tuple(
            Choice(
                label=(
                    f"{t}: {len(tables[t][0]):,} rows of"
                    f" {format_name_list(tables[t][0].columns, 3)}"
                ),
                value=t,
            )
            for t in candidates
        )
        text = f"{name} has several sheets with dates and numbers. Which is meant?"
        raise AmbiguousInputError(Question(text=text, option="sheet", choices=choices))
    outcome = outcomes[candidates[0]]
    if isinstance(outcome, AmbiguousInputError):
        raise outcome
    return outcome
