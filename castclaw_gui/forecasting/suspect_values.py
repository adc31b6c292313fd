"""Detects probable data errors: gross outliers, and trailing zeros that cannot be demand."""

from collections.abc import Callable
from functools import reduce
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Grid, Mask, Rows
from castclaw_gui.forecasting.blend import is_intermittent

MIN_VALUE_COUNT = 8
NEIGHBOUR_COUNT = 3
"""The observed values on each side whose median a value is compared with."""
MIN_SINGLE_RATIO, MIN_PAIR_RATIO, MIN_DIGIT_ERROR_RATIO = 2.8, 8.0, 50.0
"""The multiple of its neighbours that makes a value suspect if the series has one such value, two,
or more. From `MIN_DIGIT_ERROR_RATIO`, neither a holiday nor a covariate explains it."""
MIN_LAST_DROP_RATIO = 5.0
MIN_SIZE_GAP = 3.0
"""An outlier deviates this many times as far as any value that is kept."""
MIN_HEAVY_TAIL_RATIO, MIN_HEAVY_TAIL_SIZE_GAP = 3.0, 10.0
"""The larger gap applies if the ratio of a tail quantile to the 90% quantile is this large."""
MIN_SPIKY_TAIL_RATIO, MIN_SPIKY_TAIL_SIZE = 7.0, 0.22
"""A series is spiky if its 99.5% residual is this multiple of the median one and of the level."""
MIN_POISSON_Z_SCORE = 10
"""A count must deviate by this many times the square root of its level."""
MAX_OUTLIER_COUNT = 12
ANNIVERSARY_TOLERANCE_DAYS = 35
"""Easter and the lunar new year move by up to this much."""
MAX_ZERO_RUN_PROBABILITY = 0.005
MIN_LEVEL_FRACTION = 0.25
"""Zeros that follow a decline to this fraction of the median level continue that decline. So does
a drop."""

type MaskGetter = Callable[[], Mask]
"""Called only once a value is suspect, since the mask reads every covariate."""


def detect_gross_outliers(
    values: Floats, grid: Grid, get_special_mask: MaskGetter, is_price: bool
) -> Rows:
    """Return the isolated rows whose values are a multiple or a fraction of their neighbours.

    `get_special_mask` marks the rows on which a holiday or a covariate explains an unusual value.
    With `is_price`, spikes are expected even if `values` has had none.
    """
    rows = np.flatnonzero(~np.isnan(values))
    observed = values[rows]
    if np.count_nonzero(observed) < MIN_VALUE_COUNT:
        return rows[:0]
    if observed.max() < MIN_SINGLE_RATIO * observed.min():
        # No value is such a multiple of any other.
        return rows[:0]
    baseline, magnitudes = _compute_neighbour_median(observed), np.abs(observed)
    # The floor keeps ordinary values from looking large where the series is near zero.
    level = np.maximum(np.abs(baseline), np.median(magnitudes[magnitudes > 0]))
    spike_ratios = 1 + np.abs(observed - baseline) / level
    is_drop = (observed >= 0) & (observed < baseline)
    is_count_noise = _is_whole(observed) & (
        np.abs(observed - baseline) < MIN_POISSON_Z_SCORE * np.sqrt(level)
    )
    is_eligible = ~is_drop & ~is_count_noise
    # Most histories have no candidate under any of the thresholds below.
    has_spike = np.any(is_eligible & (spike_ratios >= MIN_SINGLE_RATIO))
    may_have_drop = observed.min() >= 0 and np.any(observed * MIN_SINGLE_RATIO <= baseline)
    if not (has_spike or may_have_drop):
        return rows[:0]
    if is_price or is_intermittent(values) or _is_spiky((observed - baseline) / level, grid):
        # Lumpy demand and market prices reach many times their usual size, and zero.
        return _select_outliers(
            rows, spike_ratios, grid, get_special_mask, MIN_DIGIT_ERROR_RATIO, is_eligible
        )
    # The level of a series that crosses zero understates its variation.
    min_ratio = MIN_PAIR_RATIO if np.count_nonzero(observed < 0) > 2 else MIN_SINGLE_RATIO
    spikes = _select_outliers(rows, spike_ratios, grid, get_special_mask, min_ratio, is_eligible)
    if len(spikes):
        is_kept = ~np.isin(rows, spikes)
        rows, observed = rows[is_kept], observed[is_kept]
        baseline = _compute_neighbour_median(observed)
    return np.union1d(spikes, _detect_drops(rows, observed, baseline, grid, get_special_mask))


def _is_whole(values: Floats) -> bool:
    return bool(np.all(values == np.round(values)))


def _is_spiky(deviations: Floats, grid: Grid) -> bool:
    """Return whether the relative `deviations` have a heavy tail that no cycle explains."""
    sizes = np.abs(deviations)
    for season in grid.seasons:
        sizes[season:] = np.minimum(
            sizes[season:], np.abs(deviations[season:] - deviations[:-season])
        )
    sizes = np.sort(sizes[max(grid.seasons, default=0) :])[:-3]
    sizes = sizes[sizes > 0]
    if len(sizes) < 100:
        return False
    # `np.quantile` would partition the sorted values again.
    indices = np.arange(len(sizes))
    median, tail = np.interp(np.array([0.5, 0.995]) * indices[-1], indices, sizes)
    return bool(tail > max(MIN_SPIKY_TAIL_RATIO * median, MIN_SPIKY_TAIL_SIZE))


def _detect_drops(
    rows: Rows, observed: Floats, baseline: Floats, grid: Grid, get_special_mask: MaskGetter
) -> Rows:
    """Return the `rows` whose `observed` values are a small fraction of their `baseline`."""
    if observed.min() < 0 or np.count_nonzero(observed == 0) > 1:
        return rows[:0]
    ratios = np.where(observed > 0, baseline / np.where(observed > 0, observed, 1), MIN_PAIR_RATIO)
    # A short step, or a period without a second year to compare with, may be a closure.
    may_be_closed = (
        grid.step_seconds < 7 * DAY_SECONDS or np.ptp(rows) * grid.step_seconds < 2 * YEAR_SECONDS
    )
    min_ratios = np.full(len(rows), MIN_DIGIT_ERROR_RATIO if may_be_closed else MIN_LAST_DROP_RATIO)
    min_ratios[-1] = MIN_LAST_DROP_RATIO if observed[-1] else np.inf
    if not np.any(ratios >= min_ratios):
        return rows[:0]
    # A count of 1 among counts of 10 is sampling noise.
    is_small_count = (baseline < 30) & _is_whole(observed)
    padded = np.pad(observed, 1, "reflect")
    is_sudden = np.minimum(padded[:-2], padded[2:]) > MIN_LEVEL_FRACTION * np.median(observed)
    is_eligible = is_sudden & ~is_small_count
    return _select_outliers(
        rows, np.maximum(ratios, 1), grid, get_special_mask, min_ratios, is_eligible
    )


def _compute_neighbour_median(values: Floats) -> Floats:
    """Return the median of each value's neighbours, which are mirrored at both ends."""
    padded, count = np.pad(values, NEIGHBOUR_COUNT, "reflect"), len(values)
    # Every origin calls this, and a sorting network of arrays is faster than a median by row.
    runs = list(sliding_window_view(padded, count + NEIGHBOUR_COUNT + 1))
    for i, j in combinations(range(NEIGHBOUR_COUNT), 2):
        runs[i], runs[j] = np.minimum(runs[i], runs[j]), np.maximum(runs[i], runs[j])
    # Each pair of an ascending and a descending run has one value in each half of their union.
    pairs = [(left[:count], right[-count:]) for left, right in zip(runs, runs[::-1], strict=True)]
    lower = reduce(np.maximum, (np.minimum(*pair) for pair in pairs))
    upper = reduce(np.minimum, (np.maximum(*pair) for pair in pairs))
    return np.asarray((lower + upper) / 2)


def _select_outliers(
    rows: Rows,
    ratios: Floats,
    grid: Grid,
    get_special_mask: MaskGetter,
    min_ratios: Floats | float,
    is_eligible: Mask,
) -> Rows:
    """Return the eligible `rows` whose `ratios` reach `min_ratios` and exceed all others by far."""
    is_large = is_eligible & (ratios >= min_ratios)
    if not is_large.any():
        return rows[:0]
    order = np.argsort(-ratios, kind="stable")
    sizes = ratios[order] - 1
    is_outlier = np.zeros(len(rows), bool)
    for count in range(1, min(MAX_OUTLIER_COUNT, len(rows) // 6) + 1):
        # Outliers that were already selected do not count towards the size of the group.
        group_size = count - int(is_outlier.sum())
        min_ratio = {1: MIN_SINGLE_RATIO, 2: MIN_PAIR_RATIO}.get(group_size, MIN_DIGIT_ERROR_RATIO)
        is_heavy_tailed = sizes[count] > MIN_HEAVY_TAIL_RATIO * np.quantile(sizes[count:], 0.9)
        min_gap = MIN_HEAVY_TAIL_SIZE_GAP if is_heavy_tailed else MIN_SIZE_GAP
        if sizes[count - 1] >= max(min_ratio - 1, min_gap * sizes[count]):
            is_outlier[order[:count]] = True
    selected = []
    for index in np.flatnonzero(is_outlier & is_large):
        is_similar = (ratios - 1) * MIN_SIZE_GAP > ratios[index] - 1
        distances = np.abs(rows[is_similar] - rows[index])
        is_explained = (
            get_special_mask()[rows[index]]
            or np.any(distances == 1)
            or _is_anniversary(distances, grid).any()
        )
        if ratios[index] >= MIN_DIGIT_ERROR_RATIO or not is_explained:
            selected.append(index)
    return rows[selected]


def _is_anniversary(distances: Rows, grid: Grid) -> Mask:
    """Return whether each of `distances`, in steps, is about a whole number of years."""
    years = distances * grid.step_seconds / YEAR_SECONDS
    tolerance = ANNIVERSARY_TOLERANCE_DAYS * DAY_SECONDS / YEAR_SECONDS
    is_seasonal = grid.step_seconds < YEAR_SECONDS / 1.5
    return np.asarray((years > 0.5) & (np.abs(years - np.round(years)) <= tolerance) & is_seasonal)


def detect_trailing_zeros(values: Floats, grid: Grid, get_special_mask: MaskGetter) -> int | None:
    """Return the first of the zeros that end `values`, or None if the history makes them plausible.

    They are plausible in intermittent demand, after a decline, and where the series is closed at
    that time of the day, week or year. Zeros on the rows of `get_special_mask` do not count.
    """
    if np.nan_to_num(values[-1:]).any():
        return None
    nonzero_rows = np.flatnonzero(np.nan_to_num(values))
    if len(nonzero_rows) < MIN_VALUE_COUNT:
        return None
    first, start = int(nonzero_rows[0]), int(nonzero_rows[-1]) + 1
    run_length, magnitudes = len(values) - start, np.abs(values[nonzero_rows])
    cycle = max(grid.seasons, default=1)
    if (
        not np.any(values[start:] == 0)
        or run_length * grid.step_seconds > max(YEAR_SECONDS, 3 * grid.step_seconds)
        or is_intermittent(values[first:start])
        or np.median(magnitudes[-max(3, cycle // 2) :]) < MIN_LEVEL_FRACTION * np.median(magnitudes)
        or np.mean(values[nonzero_rows] < 0) > 0.01
    ):
        return None
    surprises = np.zeros(len(values))
    surprises[first:] = _compute_zero_surprises(values[first:], start - first, grid)
    run_surprises = np.bincount(
        np.searchsorted(nonzero_rows, np.arange(len(values)), "right"),
        np.where(get_special_mask(), 0, surprises),
    )
    earlier, latest = run_surprises[1:-1], run_surprises[-1]
    similar_rows = nonzero_rows[:-1][earlier > latest / 3]
    is_recurring = len(similar_rows) > 1 or _is_anniversary(start - similar_rows, grid).any()
    return start if latest > -np.log(MAX_ZERO_RUN_PROBABILITY) and not is_recurring else None


def _compute_zero_surprises(values: Floats, history_length: int, grid: Grid) -> Floats:
    """Return the negative log probability of each zero in `values`, and 0 for other values.

    The probability is the highest rate of zeros at the row's phase of any cycle, in the first
    `history_length` rows.
    """
    is_zero, is_observed = values == 0, ~np.isnan(values)
    past_zeros, past_observed = is_zero[:history_length], is_observed[:history_length]
    overall_rate = (past_zeros.sum() + 0.05) / (past_observed.sum() + 1)
    rates = np.zeros(len(values))
    for season in grid.seasons or (1,):
        phases = np.arange(len(values)) % season
        zero_counts, counts = (
            np.bincount(phases[:history_length], flags, season)
            for flags in (past_zeros, past_observed)
        )
        rates = np.maximum(rates, ((zero_counts + overall_rate) / (counts + 1))[phases])
    return np.where(is_zero, -np.log(np.maximum(rates, MAX_ZERO_RUN_PROBABILITY / 2)), 0)
