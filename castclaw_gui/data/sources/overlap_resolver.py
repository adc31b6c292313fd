"""Confirms or rejects the pairs of equal rows in a log, or lists the choices if it cannot."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from castclaw_gui.data.sources.log_overlap import (
    Overlap,
    TimeGroup,
    build_overlap,
    has_unordered_overlap,
    is_decisive,
    is_possible_reexport,
    list_shifted_overlaps,
    list_shifts,
)
from castclaw_gui.data.sources.source_rows import count_occurrences
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.question import Choice

NO_OVERLAP = Choice(label="None: all are new transactions", value="all new")
REPLACE_ROWS = Choice(label="The file replaces the earlier rows of that time", value="replace")
MAX_OVERLAP_CHOICE_COUNT = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class OverlapResolver:
    """Edits `pairs` and `removed` in place. The first `old_count` rows are the earlier ones."""

    old_count: int
    value_codes: Rows
    series: Rows
    frequencies: Floats
    """For each earlier row, the probability that another transaction has the same cells."""
    disjoint_weight: float
    """The weight of the hypothesis of no overlap: the share of rows that repeat a time."""
    equal_pairs: Rows
    """For each earlier row, the index of an equal newer row, or -1."""
    pairs: Rows
    """As `equal_pairs`, but including the rows that differ only in their measures."""
    removed: Mask

    def resolve_slot(self, members: Rows) -> None:
        """Keep the pairs among `members`, the rows of one series and time, unless due to chance."""
        old, new, group = self._split_members(members)
        shifts = list_shifts(group)
        best = max(list_shifted_overlaps(group, shifts), key=_get_log_weight, default=None)
        equal_indices = np.flatnonzero(self.equal_pairs[old] >= 0)
        # Each possible shift is a further opportunity for a coincidence.
        if (
            best
            and is_decisive(best, self.disjoint_weight * (len(old) + len(new) - 1))
            and 2 * len(best.old_indices) >= len(equal_indices)
        ):
            self._apply_overlap(old, new, best)
        elif not has_unordered_overlap(group, equal_indices):
            self._apply_overlap(old, new, None)

    def resolve_boundary(
        self, members: Rows, is_continuation: bool, answers: Collection[str]
    ) -> tuple[bool, tuple[Choice, ...]]:
        """Pair `members`, the rows of the time at which the newer file meets the earlier rows.

        The file follows those if `is_continuation`, and otherwise precedes them. Return whether
        the rows were paired and, if they are ambiguous and `answers` has no choice, the choices.
        """
        old, new, group = self._split_members(members if is_continuation else members[::-1])
        overlaps = self._list_boundary_overlaps(old, new, group)
        best = overlaps[0] if overlaps else None
        equal_indices = np.flatnonzero(self.equal_pairs[old] >= 0)
        is_partial = best is None or 2 * len(best.old_indices) < len(equal_indices)
        if is_partial and has_unordered_overlap(group, equal_indices):
            return False, ()
        if best and is_decisive(best, self.disjoint_weight, overlaps[1:]):
            self._apply_overlap(old, new, best)
            return True, ()

        side = "first" if is_continuation else "last"
        outcomes: dict[Choice, Overlap | None] = {}
        for overlap in overlaps[:MAX_OVERLAP_CHOICE_COUNT]:
            count = len(overlap.old_indices)
            outcomes.setdefault(
                Choice(label=f"The {side} {count}", value=f"repeat {count}"), overlap
            )
        if not any(len(o.old_indices) == len(old) for o in overlaps) and is_possible_reexport(
            group
        ):
            outcomes[REPLACE_ROWS] = None
        outcomes[NO_OVERLAP] = None
        answer = next((choice for choice in outcomes if choice.value in answers), None)
        self._apply_overlap(old, new, outcomes[answer] if answer else best)
        if answer == REPLACE_ROWS:
            self.removed[old] = np.isin(self.series[old], self.series[new])
        return True, tuple(outcomes) if answer is None and len(outcomes) > 1 else ()

    def _list_boundary_overlaps(self, old: Rows, new: Rows, group: TimeGroup) -> list[Overlap]:
        """Return the hypotheses that the file starts with the last earlier rows, best first."""
        shifts = list_shifts(group)
        overlaps = list_shifted_overlaps(group, shifts[shifts >= max(len(old) - len(new), 1)])
        # A file that repeats the whole time may be sorted by series, so compare within each.
        old_keys, new_keys = (
            self.series[indices] * len(self.series) + count_occurrences(self.series[indices])
            for indices in (old, new)
        )
        _, old_indices, new_indices = np.intersect1d(old_keys, new_keys, return_indices=True)
        if len(old_indices) == len(old) and (
            whole := build_overlap(group, old_indices, new_indices)
        ):
            overlaps.insert(0, whole)
        return sorted(overlaps, key=_get_log_weight, reverse=True)

    def _split_members(self, members: Rows) -> tuple[Rows, Rows, TimeGroup]:
        old, new = members[members < self.old_count], members[members >= self.old_count]
        return (
            old,
            new,
            TimeGroup(self.value_codes[old], self.value_codes[new], self.frequencies[old]),
        )

    def _apply_overlap(self, old: Rows, new: Rows, overlap: Overlap | None) -> None:
        self.pairs[old] = -1
        if overlap:
            self.pairs[old[overlap.old_indices]] = new[overlap.new_indices] - self.old_count


def _get_log_weight(overlap: Overlap) -> float:
    return overlap.log_weight
