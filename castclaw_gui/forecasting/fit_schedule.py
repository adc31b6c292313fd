"""Schedules model fits. The schedule depends only on the origin and the problem's settings."""

from castclaw_gui.domain.grid import DAY_SECONDS, Grid
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.problem import Problem

MIN_HISTORY_FRACTION = 0.8
"""A fit before the anchor is trained on at least this fraction of the rows before its origin."""
MIN_DAILY_STRIDE_DAY_COUNT = 35
"""The history that a model needs in order to train on one origin per day."""


INITIAL_WINDOW_COUNT = 8
"""The number of non-overlapping windows on which a slow blend is first validated."""
MIN_INITIAL_ROW_COUNT = 84
"""The band needs this many distinct errors, so a short horizon starts with more windows."""
MAX_FIT_LAG_FRACTION = 0.02
"""The anchor's fit leaves out at most this fraction of the history."""


def select_fit_lag(task: Task, grid: Grid, history_row_count: int) -> int:
    """Return the `Problem.fit_lag` with which one fit also serves the initial windows, or 0."""
    row_count = max(MIN_INITIAL_ROW_COUNT, INITIAL_WINDOW_COUNT * task.horizon) + task.gap
    lag = row_count + -row_count % _get_steps_per_day(grid)
    return lag if task.shares_fit and lag <= MAX_FIT_LAG_FRACTION * history_row_count else 0


def select_min_refit_row_count(task: Task, grid: Grid, history_row_count: int) -> int:
    """Return `Problem.min_refit_row_count`: a week of intraday rows, up to 1/4 of the history."""
    steps_per_day = _get_steps_per_day(grid)
    is_applicable = task.shares_fit and steps_per_day > 1
    return min(7 * steps_per_day, history_row_count // 4) if is_applicable else 0


def get_cutoff(problem: Problem, origin: int, start: int) -> int:
    """Return the latest scheduled cutoff at or before `origin`. `start` is the first row."""
    row, grid = problem.anchor, problem.dataset.grid
    max_interval = problem.refit_interval * max(problem.steps, _get_steps_per_day(grid))
    interval = min(max_interval, max(1, problem.min_refit_row_count, (row - start) // 25))
    if origin >= row + interval:
        return origin - (origin - row) % interval
    if origin >= row - problem.fit_lag:
        return row - problem.fit_lag
    while row > origin:
        earlier = start + int((row - start) * MIN_HISTORY_FRACTION)
        row = problem.first_origin if row > problem.first_origin > earlier else earlier
    return max(row, start + 1)


def get_cutoff_and_stride(problem: Problem, origin: int, start: int) -> tuple[int, int]:
    """Return the cutoff of a trained model, and the stride of its training origins.

    A forecast of a day or more, issued at the anchor's time of day, gets a dedicated model for that
    time of day. Any other shares a model that is trained on all times.
    """
    row = get_cutoff(problem, origin, start)
    steps_per_day = _get_steps_per_day(problem.dataset.grid)
    if (
        steps_per_day == 1
        or problem.steps < 0.9 * steps_per_day
        or row - start < MIN_DAILY_STRIDE_DAY_COUNT * steps_per_day
    ):
        return row, 1
    origin_time, anchor_time = problem.dataset.grid.get_wall_times([origin, problem.anchor])
    if origin_time.time() != anchor_time.time() and (origin - problem.anchor) % steps_per_day:
        return row, 1
    return row + (origin - row) % steps_per_day - steps_per_day * bool(
        (origin - row) % steps_per_day
    ), steps_per_day


def _get_steps_per_day(grid: Grid) -> int:
    return DAY_SECONDS // grid.step if grid.unit == "second" and DAY_SECONDS % grid.step == 0 else 1
