"""Infers which transactions of one time two files of a log have in common.

Without identifiers, equal rows are either duplicates or separate transactions. Each hypothesis is
weighted by how unlikely its equal rows are by chance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows

MAX_COINCIDENCE_PROBABILITY = 0.003
"""A hypothesis is accepted if the alternatives have less than this share of its weight."""
WHOLE_TIME_PRIOR_WEIGHT = 10
"""The factor that favours a repeat of all rows of a time, as exports usually start with a day."""
MIN_FREQUENCY = 1e-12
"""The lower bound of a probability, which keeps its logarithm finite."""
MAX_COMPARED_ROW_COUNT = 300
"""The number of rows on each side that the quadratic search for a common run compares."""


@dataclass(frozen=True, eq=False)
class TimeGroup:
    """The earlier and the newer rows of one time, in file order."""

    old_codes: Rows
    new_codes: Rows
    """One code for each row, equal where all cells are."""
    frequencies: Floats
    """For each earlier row, the probability that another transaction has the same cells."""


@dataclass(frozen=True, eq=False)
class Overlap:
    """The hypothesis that some earlier rows of a `TimeGroup` are among its newer rows."""

    old_indices: Rows
    new_indices: Rows
    log_weight: float
    """The logarithm of the prior weight over the probability that the rows are equal by chance."""


def estimate_frequencies(codes: Rows) -> Floats:
    """Return, for each element of `codes`, the probability that a further element equals it."""
    counts = np.bincount(codes)
    # The Good-Turing estimate for a value that occurs once.
    singleton_count = 2 * int(np.sum(counts == 2)) / max(int(np.sum(counts == 1)), 1)
    return np.asarray(np.maximum(counts[codes] - 1, min(singleton_count, 1)) / len(codes))


def build_overlap(group: TimeGroup, old_indices: Rows, new_indices: Rows) -> Overlap | None:
    """Return the hypothesis that pairs these rows of `group`, or None if a pair differs."""
    if not np.array_equal(group.old_codes[old_indices], group.new_codes[new_indices]):
        return None
    prior = WHOLE_TIME_PRIOR_WEIGHT if len(old_indices) == len(group.old_codes) else 1
    log_probability = np.log(group.frequencies[old_indices].clip(MIN_FREQUENCY)).sum()
    return Overlap(old_indices, new_indices, math.log(prior) - float(log_probability))


def list_shifted_overlaps(group: TimeGroup, shifts: Rows) -> list[Overlap]:
    """Return the consistent hypotheses that the newer rows start at an old index in `shifts`."""
    overlaps = []
    for shift in shifts.tolist():
        indices = np.arange(max(shift, 0), min(len(group.old_codes), shift + len(group.new_codes)))
        if overlap := build_overlap(group, indices, indices - shift):
            overlaps.append(overlap)
    return overlaps


def list_shifts(group: TimeGroup) -> Rows:
    """Return the shifts of the newer rows at which the first overlapping pair is equal."""
    old, new = group.old_codes, group.new_codes
    return np.union1d(np.flatnonzero(old == new[0]), -np.flatnonzero(new == old[0]))


def is_decisive(
    overlap: Overlap, disjoint_weight: float, alternatives: Sequence[Overlap] = ()
) -> bool:
    """Return whether `overlap` outweighs `alternatives` and the hypothesis of no common row."""
    log_weights = [math.log(max(disjoint_weight, MIN_FREQUENCY))]
    log_weights += [alternative.log_weight for alternative in alternatives]
    log_odds = np.logaddexp.reduce(log_weights) - overlap.log_weight
    return bool(log_odds < math.log(MAX_COINCIDENCE_PROBABILITY))


def has_unordered_overlap(group: TimeGroup, equal_indices: Rows) -> bool:
    """Return whether chance cannot explain that the earlier rows at `equal_indices` recur."""
    old_count, new_count = len(group.old_codes), len(group.new_codes)
    if 2 * len(equal_indices) < min(old_count, new_count):
        return False
    chances = np.clip(group.frequencies[equal_indices] * new_count, MIN_FREQUENCY, 1)
    log_probability = np.log(chances).sum() + math.log(math.comb(old_count, len(equal_indices)))
    return bool(log_probability < math.log(MAX_COINCIDENCE_PROBABILITY))


def is_possible_reexport(group: TimeGroup) -> bool:
    """Return whether the newer rows resemble the earlier ones, reordered or corrected."""
    if np.array_equal(np.sort(group.old_codes), np.sort(group.new_codes)):
        return True
    old, new = (c[:MAX_COMPARED_ROW_COUNT].tolist() for c in (group.old_codes, group.new_codes))
    start, _, size = SequenceMatcher(None, old, new, autojunk=False).find_longest_match()
    probability = group.frequencies[start : start + size].prod() * len(old) * len(new)
    return bool(probability < MAX_COINCIDENCE_PROBABILITY)
