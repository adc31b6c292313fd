"""Builds charts of a version's errors on past windows."""

import calendar
from dataclasses import dataclass
from typing import Literal

import numpy as np

from castclaw_gui.charts.axes import CategoryAxis, TimeAxis
from castclaw_gui.charts.chart import (
    BandMark,
    BarMark,
    Chart,
    ChartMark,
    LevelMark,
    LineMark,
    SpanMark,
    to_floats,
)
from castclaw_gui.charts.forecast_charts import format_version_label
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.grid import DAY_SECONDS, Rows
from castclaw_gui.forecasting.cleaning import mask_excluded_rows
from castclaw_gui.forecasting.evaluation.metrics import compute_coverage, compute_mean
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version

REPLAY_VIEW_ROW_COUNT = 672


@dataclass(frozen=True, eq=False)
class ScoredWindows:
    """A version's windows with known actuals. Arrays are windows by steps; `rows` pads with -1."""

    version: Version
    label: str
    """The version's name and id."""
    dataset: Dataset
    is_held_out: bool
    """Whether they were held out from the run. Otherwise they are its validation windows."""
    origins: Rows
    rows: Rows
    actual: Floats
    point: Floats
    quantiles: Floats

    @property
    def target(self) -> str:
        """The name of the forecast column."""
        return self.version.task.payload.task.target

    @property
    def error(self) -> Floats:
        """The point forecast minus the actual."""
        return self.point - self.actual

    def describe(self) -> str:
        """Return the count and kind of the windows, such as "4 held-out windows"."""
        return format_count(
            len(self.origins), f"{'held-out' if self.is_held_out else 'validation'} window"
        )


def get_scored_windows(state: State, version: Version | None = None) -> ScoredWindows | None:
    """Return the scored windows of `version`, by default the active one, or None if it has none.

    For the active version, held-out windows take precedence over validation windows.
    """
    version = version or state.active
    if version is None:
        return None
    dataset, numbers = state.load_version_dataset(version), state.load_forecast_arrays(version)
    held_out = state.held_out if version.status == "active" else None
    origins, rows, point, quantiles = (
        (held_out.origins, held_out.rows, held_out.point, held_out.quantiles)
        if held_out
        else (numbers.past_origins, numbers.past_rows, numbers.past_point, numbers.past_quantiles)
    )
    task = version.task.payload.task
    actual = mask_excluded_rows(dataset, task).get_values(task.target, rows)
    window_mask = np.asarray(~np.isnan(point - actual).all(axis=1))
    if held_out is None:
        # The earliest third only suggests candidates; a version's stated error leaves it out.
        window_mask[: len(window_mask) // 3] = False
    if not window_mask.any():
        return None
    arrays = (
        origins[window_mask],
        rows[window_mask],
        actual[window_mask],
        point[window_mask],
        quantiles[window_mask],
    )
    label = format_version_label(state, version)
    return ScoredWindows(version, label, dataset, held_out is not None, *arrays)


def build_window_chart(windows: ScoredWindows, index: int) -> Chart:
    """Return a chart of the forecast and actuals of the window at `index`."""
    step_mask, axis = windows.rows[index] >= 0, TimeAxis(windows.dataset.grid)
    x, deciles = to_floats(windows.rows[index][step_mask]), windows.quantiles[index][step_mask]
    origin = int(windows.origins[index])
    history_rows = np.arange(max(0, origin - max(8, 2 * len(x))), int(x[0]) + 1)
    marks: tuple[ChartMark, ...] = (
        SpanMark("", "reference", origin - 0.5, origin - 0.5),
        *[BandMark("80% band", "active", x, deciles[:, 0], deciles[:, -1])]
        * (not np.isnan(deciles).all()),
        LineMark(
            "",
            "history",
            to_floats(history_rows),
            windows.dataset.get_values(windows.target, history_rows),
        ),
        LineMark("actual", "actual", x, windows.actual[index][step_mask]),
        LineMark(
            windows.label,
            "active",
            x,
            windows.point[index][step_mask],
            windows.version.event.id,
        ),
    )
    note = f"Off by {format_number(float(compute_mean(np.abs(windows.error[index]))))} on average."
    return Chart(f"Window from {axis.format_label(x[0])}", axis, marks, windows.target, note=note)


def _average_by_group(groups: Rows, values: Floats, group_count: int) -> Floats:
    is_valid = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        total = np.bincount(groups[is_valid], values[is_valid], group_count)
        return to_floats(total / np.bincount(groups[is_valid], minlength=group_count))


def build_error_chart(
    windows: ScoredWindows, by: Literal["step", "hour", "weekday"]
) -> Chart | None:
    """Return a chart of the MAE and bias, grouped by step, hour or weekday.

    Return None if the grid is too coarse for `by`, or fewer than two groups have an error.
    """
    grid, error = windows.dataset.grid, windows.error.ravel()
    if by == "step":
        names = tuple(str(step + 1) for step in range(windows.rows.shape[1]))
        groups = np.indices(windows.rows.shape)[1].ravel()
    elif by == "hour" and grid.step_seconds < DAY_SECONDS:
        names, groups = (
            tuple(f"{h:02}:00" for h in range(24)),
            grid.get_wall_times(windows.rows).hour.to_numpy(),
        )
    elif by == "weekday" and grid.step_seconds < 7 * DAY_SECONDS:
        names, groups = (
            tuple(calendar.day_abbr),
            grid.get_wall_times(windows.rows).dayofweek.to_numpy(),
        )
    else:
        return None
    mae, bias = (_average_by_group(groups, values, len(names)) for values in (np.abs(error), error))
    if np.count_nonzero(~np.isnan(mae)) < 2:
        return None
    x = to_floats(range(len(names)))
    group_name = {"step": "step ahead", "hour": "hour of the day", "weekday": "weekday"}[by]
    marks = BarMark("mean absolute error", "first", x, mae), LineMark("bias", "second", x, bias)
    note = f"Over {windows.describe()}. A bias above zero is too high."
    return Chart(f"Error by {group_name}", CategoryAxis(names), marks, windows.target, note=note)


def build_coverage_chart(windows: ScoredWindows) -> Chart | None:
    """Return a chart of each central band's actual and nominal coverage; None with no band."""
    observed = to_floats(
        [
            100 * compute_coverage(windows.actual, windows.quantiles[..., k : 9 - k])
            for k in (3, 2, 1, 0)
        ]
    )
    if np.isnan(observed).all():
        return None
    x, nominal = to_floats(range(4)), to_floats([20, 40, 60, 80])
    axis = CategoryAxis(tuple(f"{share:.0f}% band" for share in nominal))
    marks = BarMark("held", "first", x, observed, 0.5), LineMark("promised", "second", x, nominal)
    note = f"The 80% band held {observed[-1]:.0f}% of the actuals over {windows.describe()}."
    return Chart("Interval coverage", axis, marks, "% of actuals", note=note)


def _align_to_rows(windows: ScoredWindows, *arrays: Floats) -> list[Floats]:
    """Return the rows that `windows` span and `arrays` on them. In an overlap, the later wins."""
    is_valid = ~np.isnan(windows.point) & (windows.rows >= 0)
    unique_rows, latest_indexes = np.unique(windows.rows[is_valid][::-1], return_index=True)
    aligned = np.full((len(arrays), unique_rows[-1] - unique_rows[0] + 1), np.nan)
    aligned[:, unique_rows - unique_rows[0]] = [
        values[is_valid][::-1][latest_indexes] for values in arrays
    ]
    return [to_floats(np.arange(unique_rows[0], unique_rows[-1] + 1)), *aligned]


def build_residual_chart(windows: ScoredWindows) -> Chart:
    """Return a chart of the actual minus the forecast over time."""
    x, values = _align_to_rows(windows, -windows.error)
    marks = LevelMark("", "reference", 0), LineMark("actual less forecast", "history", x, values)
    note = f"Of {windows.label}, over {windows.describe()}."
    return Chart("Residuals", TimeAxis(windows.dataset.grid), marks, windows.target, note=note)


def build_replay_chart(windows: ScoredWindows) -> Chart:
    """Return a chart of all windows against the actuals, initially showing the latest rows."""
    x, point, low, high = _align_to_rows(
        windows, windows.point, windows.quantiles[..., 0], windows.quantiles[..., -1]
    )
    rows = np.arange(max(0, int(x[0]) - windows.rows.shape[1]), int(x[-1]) + 1)
    marks: tuple[ChartMark, ...] = (
        *[BandMark("80% band", "active", x, low, high)] * (not np.isnan(low).all()),
        LineMark(
            "actual", "actual", to_floats(rows), windows.dataset.get_values(windows.target, rows)
        ),
        LineMark(windows.label, "active", x, point, windows.version.event.id),
    )
    visible_row_count = min(len(rows), max(REPLAY_VIEW_ROW_COUNT, 3 * windows.rows.shape[1]))
    note = "Each window was forecast from the rows before it."
    if visible_row_count < len(x):
        note += f" These are the last {windows.dataset.grid.format_duration(visible_row_count)}."
    axis, view = TimeAxis(windows.dataset.grid), (x[-1] - visible_row_count + 0.5, x[-1] + 0.5)
    return Chart("Forecasts against actuals", axis, marks, windows.target, view, note)
