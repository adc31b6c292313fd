"""Replays the files of one source into its merged rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from castclaw_gui.data.sources.row_dates import (
    drop_equal_rows,
    find_outlier_rows,
    find_redated_rows,
)
from castclaw_gui.data.sources.row_merge import RowMergeResult, merge_rows
from castclaw_gui.data.sources.source_parser import SourceFile, SourceParser
from castclaw_gui.data.sources.source_rows import SourceRows
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.question import Question

KEEP_DATE = "keep"
"""The answer that confirms a date far past all others."""


@dataclass(frozen=True, eq=False)
class SourceHistory:
    """A source's rows. Those of its latest file are also kept apart, for the next to correct."""

    parser: SourceParser
    target: str | None
    """The source's column that is forecast, whose last value sets the origin."""
    earlier: SourceRows | None
    """The merged rows of all files before the latest."""
    latest: SourceRows
    outliers: Mask
    """The rows of `latest` at an unconfirmed date far past all others."""
    rows: SourceRows
    """All rows merged. Outliers are left out, except from the source's first file."""
    is_changed: bool
    """Whether the latest file added, corrected or withdrew a row."""
    answers: tuple[str, ...]
    """The user's answers for the latest file."""
    overlap_question: Question | None
    """Set if it is ambiguous which rows of the latest file repeat earlier ones."""

    @classmethod
    def replay_files(
        cls,
        parser: SourceParser,
        target: str | None,
        checkpoint: bytes | None,
        files: Sequence[SourceFile],
    ) -> SourceHistory:
        """Merge `files` in order into `checkpoint`, the serialized rows that precede them."""
        earlier = SourceRows.from_bytes(checkpoint) if checkpoint else None
        first, *later_files = files
        history = cls._create_history(
            parser, target, earlier, parser.parse(first, earlier)[0], first
        )
        for file in later_files:
            history = history.append_file(parser.parse(file, history.rows)[0], file)
        return history

    @classmethod
    def _create_history(
        cls,
        parser: SourceParser,
        target: str | None,
        earlier: SourceRows | None,
        latest: SourceRows,
        file: SourceFile,
    ) -> SourceHistory:
        outliers = find_outlier_rows(earlier, latest, None if KEEP_DATE in file.answers else target)
        newer = latest.drop_rows(outliers) if earlier else latest
        merged = _merge_source_rows(parser, earlier, newer, file.answers)
        return cls(
            parser,
            target,
            earlier,
            latest,
            outliers,
            merged.rows,
            merged.is_changed,
            file.answers,
            merged.question,
        )

    def append_file(self, newer: SourceRows, file: SourceFile) -> SourceHistory:
        """Return the history after one more file, whose rows `newer` were parsed against `rows`."""
        redated = find_redated_rows(self.latest, newer, self.rows.seconds)
        withdrawn = redated | (self.outliers & self._has_unconfirmed_outliers(newer))
        earlier = self.rows
        if withdrawn.any() or self.outliers.any():
            # An overlapping file before the latest may have had the mistyped row too.
            base = self.earlier
            if base and redated.any():
                base = drop_equal_rows(base, self.latest.take_rows(np.flatnonzero(redated)))
            earlier = _merge_source_rows(
                self.parser, base, self.latest.drop_rows(withdrawn), self.answers
            ).rows
        history = self._create_history(self.parser, self.target, earlier, newer, file)
        return replace(history, is_changed=history.is_changed or len(earlier) != len(self.rows))

    def _has_unconfirmed_outliers(self, newer: SourceRows) -> bool:
        """Return whether the outliers' date stays unconfirmed, given the next file."""
        if self.target is None or not self.outliers.any():
            return False
        outlier_time = self.latest.seconds[self.outliers][0]
        new_times = newer.seconds[newer.has_values([self.target])]
        if not len(new_times):
            return self.earlier is not None
        if self.earlier is not None:
            return bool(new_times.min() <= outlier_time)
        is_regular = ~self.outliers & self.latest.has_values([self.target])
        return bool(self.latest.seconds[is_regular].max() <= new_times.max() < outlier_time)


def _merge_source_rows(
    parser: SourceParser, older: SourceRows | None, newer: SourceRows, answers: tuple[str, ...]
) -> RowMergeResult:
    is_summed = parser.options.combine == "sum" and not parser.options.frequency
    return merge_rows(older, newer, parser.zone, is_summed, answers)
