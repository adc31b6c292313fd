"""Merges a newer file's rows into a source's earlier rows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from castclaw_gui.data.cells.text_table import mask_nonempty, to_mask
from castclaw_gui.data.sources.row_matching import match_rows
from castclaw_gui.data.sources.source_rows import SourceRows, concatenate_rows
from castclaw_gui.domain.question import Question


@dataclass(frozen=True, eq=False)
class RowMergeResult:
    """The outcome of merging a newer file's rows."""

    rows: SourceRows
    is_changed: bool
    """Whether the file added, corrected or withdrew a row."""
    question: Question | None = None
    """Set if the overlap is ambiguous, in which case `rows` assume the most probable one."""


def merge_rows(
    older: SourceRows | None,
    newer: SourceRows,
    zone: str | None,
    is_summed: bool,
    answers: Collection[str],
) -> RowMergeResult:
    """Merge `newer` into `older` in order of time, given the user's `answers` for that file.

    A restated row takes the newer cells, except those that the file lacks or leaves empty.
    """
    if older is None:
        return RowMergeResult(newer.take_rows(np.argsort(newer.seconds, kind="stable")), True)
    if not len(newer):
        return RowMergeResult(older, False)
    rows, old_count = concatenate_rows(older, newer), len(older)
    shared_columns = [name for name in newer.data_columns if name in older.table.columns]
    match = match_rows(rows, old_count, shared_columns, zone, is_summed, answers)
    restated = np.flatnonzero(match.replacements >= 0)
    replacements = match.replacements[restated] + old_count
    added = np.delete(np.arange(len(rows)), replacements)[old_count:]
    is_changed = bool(match.removed.any() or rows.has_values(newer.data_columns)[added].any())

    columns = {}
    for name in newer.data_columns:
        column = rows.table.columns[name]
        is_filled = mask_nonempty(column)
        # In a mostly empty text column, such as the names of promotions, empty is a value.
        can_clear = name not in rows.schema.numeric_columns and is_filled.mean() < 0.5
        differs = to_mask(pc.not_equal(column.take(restated), column.take(replacements)))
        differs = differs & (is_filled[replacements] | can_clear)
        if differs.any():
            indices = np.arange(len(rows))
            indices[restated[differs]] = replacements[differs]
            columns[name], is_changed = column.take(indices), True
    kept = np.r_[np.flatnonzero(~match.removed), added]
    kept = kept[np.argsort(rows.seconds[kept], kind="stable")]
    return RowMergeResult(rows.with_columns(columns).take_rows(kept), is_changed, match.question)
