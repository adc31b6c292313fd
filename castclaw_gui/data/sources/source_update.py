"""Merges an update file into its source, and derives a dataset from a source's rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from castclaw_gui.data.dataset_builder import derive_dataset
from castclaw_gui.data.read_result import ReadResult
from castclaw_gui.data.sources.distinct_values import list_distinct_values
from castclaw_gui.data.sources.row_matching import has_regular_step
from castclaw_gui.data.sources.source_history import KEEP_DATE, SourceHistory
from castclaw_gui.data.sources.source_parser import SourceFile
from castclaw_gui.data.sources.source_rows import SourceRows
from castclaw_gui.domain.column_names import find_column, format_name_list
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.system.errors import InvalidInputError

IGNORE_COLUMN = "continue without it"
"""The answer that accepts an update without its source's essential column."""


@dataclass(frozen=True, eq=False)
class MergedFile:
    """A source after an update file."""

    history: SourceHistory
    notes: list[str]
    warnings: list[str]


def merge_file(
    history: SourceHistory,
    file: SourceFile,
    known_columns: Collection[str],
    essential_column: str | None,
) -> MergedFile:
    """Merge an update `file` into `history`.

    Raise `AmbiguousInputError` if it lacks `essential_column`, if it adds only a date far past the
    others, or if its transactions may be either duplicates or new.
    """
    newer, notes = history.parser.parse(file, history.rows, can_ask=True)
    if essential_column and essential_column not in newer.table.columns:
        renamed = _find_renamed_column(history.rows, newer, file, known_columns, essential_column)
        if renamed:
            aliases: Mapping[str, str] = {
                **history.parser.renamed_columns,
                renamed: essential_column,
            }
            history = replace(history, parser=replace(history.parser, renamed_columns=aliases))
            newer, notes = history.parser.parse(file, history.rows, can_ask=True)
            notes.append(
                f'"{renamed}" was read as "{essential_column}", as it will be from now on.'
            )
    absent = [name for name in known_columns if name not in newer.table.columns]
    if len(absent) == len(known_columns):
        raise InvalidInputError(
            f"{file.name} has none of the project's columns, {format_name_list(known_columns)}."
        )
    if absent:
        notes.append(
            f"{file.name} lacks {format_name_list(absent)}, whose earlier values are kept."
        )
    _check_step(history.rows, newer, file.name)
    history = history.append_file(newer, file)
    if history.overlap_question:
        raise AmbiguousInputError(history.overlap_question)
    warnings = []
    if history.outliers.any():
        time = newer.timing.timestamps.wall[history.outliers][0]
        date, line = time.astype("M8[D]"), newer.table.line_numbers[history.outliers][0]
        cause = f"The date {date} in line {line:,} of {file.name} lies far past all others"
        if not history.is_changed:
            text = f"{cause}, and nothing else is new. Correct the file, or is the date right?"
            raise AmbiguousInputError(
                Question(text=text, choices=(Choice(label="Yes", value=KEEP_DATE),))
            )
        warnings.append(
            f"{cause}, so its row was left out. Correct the file or, if the date is right, update"
            " with the same file again and confirm it."
        )
    return MergedFile(history, notes, warnings)


def _find_renamed_column(
    earlier: SourceRows,
    newer: SourceRows,
    file: SourceFile,
    known_columns: Collection[str],
    expected: str,
) -> str | None:
    """Return the column that the user named in place of `expected`, or ask for it."""
    candidates = [name for name in newer.measure_columns if name not in known_columns]
    for answer in (*file.answers, file.options.target):
        if answer and (name := find_column(answer, candidates)):
            return name
    last_time = earlier.seconds[earlier.has_values([expected])].max(initial=earlier.seconds.min())
    if IGNORE_COLUMN in file.answers or (not candidates and newer.seconds.max() <= last_time):
        return None
    text = f'{file.name} has no column "{expected}".'
    if len(candidates) == 1:
        text += f' Is "{candidates[0]}" the same column?'
        choices = [Choice(label="Yes", value=candidates[0])]
    else:
        text += f" Is one of {format_name_list(candidates)} the same column?" * bool(candidates)
        choices = [Choice(label=name, value=name) for name in candidates[:20]]
    if any(name in newer.table.columns for name in known_columns):
        choices.append(Choice(label=f'Continue without "{expected}"', value=IGNORE_COLUMN))
    raise AmbiguousInputError(Question(text=text, choices=tuple(choices)))


def _check_step(earlier: SourceRows, newer: SourceRows, name: str) -> None:
    """Refuse a regular file whose step is not that of the regular earlier rows."""
    old_steps, new_steps = (
        np.diff(list_distinct_values(rows.seconds)) for rows in (earlier, newer)
    )
    if min(len(old_steps), len(new_steps)) < 4:
        return
    if has_regular_step(earlier.seconds, 0.7) and has_regular_step(newer.seconds, 0.9):
        ratio = np.median(new_steps) / np.median(old_steps)
        # A coarser file that ends in the past may only correct some values.
        if ratio < 0.7 or (ratio > 1.5 and newer.seconds.max() > earlier.seconds.max()):
            raise InvalidInputError(
                f"The rows of {name} are {'finer' if ratio < 1 else 'coarser'} than the earlier"
                f" ones: one every {_format_step(new_steps)}, against {_format_step(old_steps)}."
            )


def _format_step(steps: np.ndarray) -> str:
    return str(timedelta(seconds=float(np.median(steps)))).removesuffix(", 0:00:00")


def derive_source(
    history: SourceHistory, name: str, reference_grid: Grid | None = None
) -> ReadResult:
    """Derive the dataset of a source's merged rows, as a first reading of them would."""
    rows = history.rows
    options = history.parser.options.model_copy(update={"decimal": "point"})
    if options.target and not find_column(options.target, rows.table.columns):
        options = options.model_copy(update={"target": history.target})
    return derive_dataset(rows.table, rows.timing, name, options, reference_grid, [])
