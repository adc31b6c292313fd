"""Plans a task's validation and forecast origins, and the rows that each one forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Mask, Rows
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluation.ordinary_levels import get_cycle_length
from castclaw_gui.system.errors import InvalidInputError

MODEL_WINDOW_COUNT = 84
"""A third of them suggest and fit a candidate, and 56 test it."""
PRIOR_WINDOW_COUNT = 1100
"""A supplied forecast costs nothing to evaluate, so three years of days can be used."""
MAX_CELL_COUNT = 200_000
"""Limits the number of validation windows times the horizon."""
MAX_CANDIDATE_RATIO = 40
"""For each validation window, up to this many are searched for one that is not closed."""
MAX_OVERLAPPING_WINDOW_COUNT = 24
"""A short series gets up to this many windows by letting them overlap."""
MAX_PRECEDENT_COUNT = 16
"""The most windows that are added for past periods like those of the horizon."""
MIN_PRECEDENT_CYCLE_COUNT, MIN_PRECEDENT_ROW_COUNT = 2, 12
"""The history that such a window needs before its origin, in weeks and in rows."""


@dataclass(frozen=True, eq=False)
class Windows:
    """The origins of a task, and the rows that are forecast from each."""

    origins: Rows
    """Ascending: the validation windows, then the run's own origin, then any held-out ones."""
    rows: Rows
    """Windows by steps. Days of unequal length are padded with -1."""
    anchor: int
    """The index of the run's own origin, and so the number of validation windows."""
    first_modelled: int
    """The first window that models forecast by default. Earlier ones serve a supplied forecast."""
    precedent_count: int = 0
    """The number of leading windows that are there only for the special periods that they hold."""

    count: int | None = None
    """The number of latest validation windows that models forecast; None for `default_count`."""
    special_origins: tuple[int, ...] = ()
    """In a partial validation, the older origins whose windows hold special periods like the
    horizon's. All older windows then count as precedents, and only these are forecast."""

    @property
    def default_count(self) -> int:
        """The number of validation windows from `first_modelled` on."""
        return self.anchor - self.first_modelled

    @property
    def validated_count(self) -> int:
        """The number of latest validation windows that models forecast."""
        count = self.default_count if self.count is None else self.count
        return min(count, self.anchor - self.precedent_count)

    @property
    def is_partial(self) -> bool:
        """Whether models forecast fewer windows than `default_count`."""
        return self.validated_count < self.default_count

    @cached_property
    def completed_counts(self) -> Rows:
        """For each window, how many earlier ones had ended by its origin."""
        return np.searchsorted(self.rows.max(axis=1), self.origins)

    @property
    def scored(self) -> slice:
        """The recent validation windows on which every version's error is stated."""
        if self.is_partial:
            return slice(self.anchor - self.validated_count, self.anchor)
        first = self.first_modelled if self.first_modelled < self.anchor else self.precedent_count
        return slice(first + (self.anchor - first) // 3, self.anchor)

    @property
    def stored(self) -> slice:
        """The validation windows whose forecasts a version stores."""
        first = self.scored.start
        return slice(first if self.is_partial else min(self.first_modelled, first), self.anchor)

    @property
    def fit_origins(self) -> tuple[int, int]:
        """The run's own origin, and the earliest that models forecast from."""
        return int(self.origins[self.anchor]), int(self.origins[self.first_modelled])

    def drop_held_out(self) -> Windows:
        """Return these windows without those after the anchor."""
        stop = self.anchor + 1
        return replace(self, origins=self.origins[:stop], rows=self.rows[:stop])


def plan_windows(task: Task, dataset: Dataset) -> Windows:
    """Return all windows of `task`. Those after the anchor are unused until the run stops."""
    end = dataset.get_end_row(task.target)
    held_out_origins = _list_held_out_origins(task, dataset.grid, end)
    anchor = int(held_out_origins[0])
    observed_rows = np.flatnonzero(~np.isnan(dataset.columns[task.target][: max(anchor, 0)]))
    if not len(observed_rows):
        raise InvalidInputError(
            f"{task.target} has {dataset.grid.format_duration(end)} of history, which leaves"
            " nothing before"
            " the held-out windows; ask for fewer or shorter ones."
        )
    first_row = int(observed_rows[0])
    # Models need rows to learn from: half of a short history, or the split's training part.
    earliest = first_row + max(1, (anchor - first_row) // 2)
    if task.split:
        earliest = max(earliest, int(end * task.split[0] / sum(task.split)))
    max_count = max(2, MAX_CELL_COUNT // task.horizon)
    model_window_count = task.validation_windows or min(MODEL_WINDOW_COUNT, max_count)
    stride = _select_stride(task, dataset.grid, anchor - earliest)
    if task.prior_column:
        supplied = np.flatnonzero(_get_supplied_mask(task, dataset)[:anchor])
        start = max(first_row + 1, int(supplied[0]) - task.gap) if len(supplied) else anchor
    else:
        start = anchor
    count = task.validation_windows or max(model_window_count, min(PRIOR_WINDOW_COUNT, max_count))
    origins = _list_open_origins(task, dataset.grid, anchor, stride, count)
    modelled = origins[origins >= earliest][-model_window_count:]
    origins = np.union1d(origins[origins >= start], modelled)
    all_origins = np.concatenate([origins, held_out_origins])
    rows = _build_window_rows(task, dataset.grid, all_origins)
    return Windows(all_origins, rows, len(origins), len(origins) - len(modelled))


def add_precedents(
    windows: Windows, task: Task, dataset: Dataset, masks: Sequence[Mask], window_count: int
) -> Windows:
    """Return `windows` with older ones, until `window_count` hold a row of each of `masks`.

    The latest are taken first, from each mask in turn, and at most `MAX_PRECEDENT_COUNT` in all.
    """
    grid, anchor = dataset.grid, int(windows.origins[windows.anchor])
    is_scorable = ~np.isnan(dataset.columns[task.target][:anchor])
    earliest = int(np.argmax(is_scorable)) + max(
        MIN_PRECEDENT_ROW_COUNT, MIN_PRECEDENT_CYCLE_COUNT * get_cycle_length(grid)
    )
    if task.prior_column:
        is_scorable &= _get_supplied_mask(task, dataset)[:anchor]
    # Whole days apart, so that they start at the forecast's own time of day.
    steps_per_day = max(1, round(DAY_SECONDS / grid.step_seconds))
    stride = -(-task.horizon // steps_per_day) * steps_per_day
    limit = anchor - (-(task.gap + task.horizon) % steps_per_day) * (task.issued_at is None)
    origins = _list_origins_before(task, grid, limit, stride, max(1, anchor // stride))
    origins = origins[(origins >= earliest) & (origins <= windows.origins[0] - task.horizon)]
    if not (len(origins) and masks):
        return windows
    rows = _build_window_rows(task, grid, origins)
    ranks = np.full(len(origins), np.inf)
    for mask in masks:
        is_held = np.append(mask[:anchor] & is_scorable, False)
        held_count = is_held[windows.rows[: windows.anchor]].any(axis=1).sum()
        indices = np.flatnonzero(is_held[rows].any(axis=1))[::-1][
            : max(0, window_count - held_count)
        ]
        ranks[indices] = np.minimum(ranks[indices], np.arange(len(indices)))
    max_count = min(MAX_PRECEDENT_COUNT, max(1, MAX_CELL_COUNT // task.horizon // 4))
    count = min(max_count, int(np.isfinite(ranks).sum()))
    selected = np.sort(np.argsort(ranks, kind="stable")[:count])
    # Where a clock change makes an old window longer than any other, its last row is dropped.
    width = windows.rows.shape[1]
    rows = np.pad(rows[selected], ((0, 0), (0, width)), constant_values=-1)[:, :width]
    return Windows(
        np.concatenate([origins[selected], windows.origins]),
        np.concatenate([rows, windows.rows]),
        windows.anchor + count,
        windows.first_modelled + count,
        windows.precedent_count + count,
        windows.count,
    )


def _get_supplied_mask(task: Task, dataset: Dataset) -> Mask:
    """Return whether any supplied forecast has a value in each row."""
    return np.asarray(~np.isnan([dataset.columns[c] for c in task.supplied_columns]).all(axis=0))


def _list_held_out_origins(task: Task, grid: Grid, end: int) -> Rows:
    """Return the run's origin, and every origin after it."""
    stride = task.stride or task.horizon
    if task.windows and task.windows > end:
        raise InvalidInputError(
            f"{task.target} has only {end:,} rows, too few for {task.windows:,} windows."
        )
    origins = (
        _list_origins_before(task, grid, end, stride, task.windows)
        if task.windows
        else np.array([end])
    )
    if task.split:
        first = end - int(end * task.split[2] / sum(task.split))
        test_origins = _list_origins_before(
            task, grid, end, task.horizon, (end - first) // task.horizon + 1
        )
        test_origins = test_origins[test_origins >= first]
        if not len(test_origins):
            raise InvalidInputError(
                f"The split's test part has {grid.format_duration(end - first)}, less than one"
                " horizon."
            )
        origins = np.union1d(test_origins[:1] if task.windows else test_origins, origins)
    return origins.astype(np.int64)


def _select_stride(task: Task, grid: Grid, row_count: int) -> int:
    """Return one horizon, or less if `row_count` is small."""
    window_count = MAX_OVERLAPPING_WINDOW_COUNT
    if task.ensemble:
        # Its few windows are spread out, since the gate needs independent ones.
        window_count = min(window_count, task.validation_windows or window_count)
    stride = int(np.clip((row_count - task.gap - task.horizon) // window_count, 1, task.horizon))
    steps_per_day = max(1, round(DAY_SECONDS / grid.step_seconds))
    if task.horizon % steps_per_day == 0 and row_count >= 6 * steps_per_day:
        # Windows then start at the same time of day as the forecast itself.
        return max(steps_per_day, stride - stride % steps_per_day)
    return stride


def _list_open_origins(task: Task, grid: Grid, limit: int, stride: int, count: int) -> Rows:
    """Return origins like `_list_origins_before`, but none whose window is closed throughout."""
    if task.closed is None:
        return _list_origins_before(task, grid, limit, stride, count)
    candidate_count = min(MAX_CANDIDATE_RATIO * count, limit // stride + 1)
    origins = _list_origins_before(task, grid, limit, stride, candidate_count)
    rows = _build_window_rows(task, grid, origins)
    is_open = (rows >= 0) & ~task.closed.get_mask(grid, rows)
    return np.asarray(origins[is_open.any(axis=1)][-count:])


def _list_origins_before(task: Task, grid: Grid, limit: int, stride: int, count: int) -> Rows:
    """Return the last `count` origins whose windows end before row `limit`."""
    offsets = np.arange(count - 1, -1, -1, dtype=np.int64)
    if task.issued_at is None:
        step_counts = task.horizon + stride * offsets
        return _add_steps(task, grid, np.full(count, limit), -step_counts) - task.gap
    last = datetime.combine(
        grid.get_wall_times([limit])[0].date() - timedelta(days=2), task.issued_at
    )
    days = max(1, round(stride * grid.step_seconds / DAY_SECONDS))
    return _find_rows(grid, np.datetime64(last) - (days * offsets).astype("m8[D]"))


def _build_window_rows(task: Task, grid: Grid, origins: Rows) -> Rows:
    if task.issued_at is None:
        first = origins + task.gap
        stop = _add_steps(task, grid, first, task.horizon)
    else:
        # Data that ends at midnight is forecast from there; otherwise the next day follows today.
        midnight = (grid.get_wall_times(origins - 1).normalize() + timedelta(days=1)).to_numpy()
        first = _find_rows(grid, midnight)
        stop = _find_rows(grid, midnight + np.timedelta64(1, "D"))
    rows = first[:, None] + np.arange((stop - first).max())
    return np.where(rows < stop[:, None], rows, -1)


def _add_steps(task: Task, grid: Grid, rows: Rows, step_counts: Rows | int) -> Rows:
    """Return `rows + step_counts`, in wall-clock time if the horizon is in local days."""
    shifted = rows + step_counts
    if not (task.local_days and grid.zone) or np.any((shifted - rows) * grid.step % DAY_SECONDS):
        return shifted
    elapsed = (grid.get_wall_times(shifted) - grid.get_wall_times(rows)).total_seconds()
    return np.asarray(shifted + np.round(shifted - rows - elapsed / grid.step).astype(np.int64))


def _find_rows(grid: Grid, local_times: npt.NDArray[np.datetime64]) -> Rows:
    """Return the grid row of each of the ascending `local_times`."""
    first, last = (
        grid.find_row(local_time.astype("M8[s]").item())
        for local_time in (local_times[0], local_times[-1])
    )
    grid_times = np.maximum.accumulate(grid.get_wall_times(np.arange(first, last + 1)).to_numpy())
    return first + np.searchsorted(grid_times, local_times)
