"""Builds the chart of the forecast and its history, and the charts that share its time axis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, groupby

import numpy as np

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.chart import (
    SERIES_ROLES,
    BandMark,
    Chart,
    ChartMark,
    LevelMark,
    LineMark,
    MarkRole,
    ScatterMark,
    SpanMark,
    to_floats,
)
from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.data.panel_builder import sum_series
from castclaw_gui.domain.commands import Abnormal
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.grid import YEAR_SECONDS, Grid, Mask
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import (
    find_parent_version,
    get_version_name,
    list_withdrawn_ids,
)
from castclaw_gui.project.versions import Version

MAX_HOLIDAY_ROW_COUNT = 20_000
"""Holidays are shaded for the last two years, but for at most this many rows."""


def get_plotted_column(state: State) -> str | None:
    """Return the task's target or, with no task, the most likely target; None with no data."""
    if state.task:
        return state.task.target
    if state.data is None or state.dataset is None:
        return None
    names = (state.settings.target, state.data.target, *state.data.candidates)
    return next(n for n in (*names, *state.dataset.columns) if n and n in state.dataset.columns)


def load_plotted_dataset(state: State) -> Dataset | None:
    """Return the dataset, with the plotted column summed over its series as a task sums it."""
    dataset, target = state.dataset, get_plotted_column(state)
    if state.task or dataset is None or dataset.parts is None or target is None:
        return dataset
    if target not in dataset.parts.columns:
        return dataset
    total = sum_series(dataset.get_series_values(target))
    return replace(dataset, columns={**dataset.columns, target: total})


def build_forecast_chart(
    state: State, other_versions: Sequence[Version] = (), overlays: Sequence[LineMark] | None = None
) -> Chart | None:
    """Return a chart of the history and the active version, or None if there is no data.

    It adds those of `other_versions` that were not withdrawn, and `overlays`, which default to the
    supplied forecasts and the reference. The history is a view of the dataset's array, not a copy.
    """
    dataset, target, active = load_plotted_dataset(state), get_plotted_column(state), state.active
    if dataset is None or target is None:
        return None
    if overlays is None:
        overlays = build_comparison_lines(state)
    omitted_ids = list_withdrawn_ids(state) if other_versions else set()
    end = dataset.get_end_row(target)
    rows = state.load_forecast_arrays(active).rows if active else np.array([end - 1])
    first_row, last_row = int(rows[0]), int(rows[-1])
    marks: list[ChartMark] = [
        *_build_span_marks(state, dataset.grid, first_row, last_row),
        *(_build_band_marks(state, active) if active else ()),
        LineMark(
            "Actuals", "history", np.arange(end, dtype=np.float64), dataset.columns[target][:end]
        ),
        *overlays,
        *_assign_distinct_roles(
            [
                line
                for v in other_versions
                if v.status != "active" and v.id not in omitted_ids
                for line in build_version_lines(state, v)
            ],
            overlays,
        ),
        *(_build_active_marks(state, active) if active else ()),
    ]
    seasons = dataset.grid.seasons or (1,)
    if active:
        history_row_count = max(
            24, 2 * len(rows), min(2 * seasons[0], 12 * len(rows)), first_row - end + 6
        )
        view = max(0, first_row - history_row_count) - 0.5, last_row + 0.5
    else:
        view = max(0, end - max(200, 4 * seasons[-1])) - 0.5, end - 0.5
    title = f"Forecast of {target}" if active else target
    if dataset.parts:
        title += f", summed over all {len(dataset.parts.keys):,} series"
    return Chart(title, TimeAxis(dataset.grid), tuple(marks), target, view)


def list_comparison_columns(state: State) -> list[str]:
    """Return the columns of the supplied forecasts, then that of the reference."""
    task = state.task
    return [*dict.fromkeys(filter(None, (*task.supplied_columns, task.reference)))] if task else []


def get_comparison_role(index: int) -> MarkRole:
    """Return the role of the comparison line `index`. The first role is the forecast's colour."""
    return SERIES_ROLES[1 + index % (len(SERIES_ROLES) - 1)]


def build_comparison_lines(state: State) -> list[LineMark]:
    """Return a line for each of `list_comparison_columns`, as it was published at the origin.

    A supplied forecast covers the horizon only, and the reference covers the history too.
    """
    dataset, task, active = state.dataset, state.task, state.active
    if dataset is None or task is None or active is None:
        return []
    horizon_rows, lines = state.load_forecast_arrays(active).rows, []
    for index, name in enumerate(list_comparison_columns(state)):
        rows = np.arange(horizon_rows[-1] + 1) if name == task.reference else horizon_rows
        values = dataset.get_published_values(name, rows, dataset.get_end_row(task.target))
        lines.append(LineMark(name, get_comparison_role(index), to_floats(rows), values))
    return lines


def _assign_distinct_roles(lines: list[LineMark], overlays: Sequence[LineMark]) -> list[LineMark]:
    """Return `lines`, with a spare role for each that repeats the role of an earlier one."""
    used_roles = {line.role for line in overlays}
    spare_roles = cycle([r for r in SERIES_ROLES[:0:-1] if r not in used_roles] or SERIES_ROLES[1:])
    return [
        replace(line, role=next(spare_roles))
        if any(line.role == earlier.role for earlier in lines[:index])
        else line
        for index, line in enumerate(lines)
    ]


def format_version_label(state: State, version: Version) -> str:
    """Return the name of `version`, followed by its id in parentheses."""
    return f"{get_version_name(state, version)} ({version.id})"


def _map_to_current_grid(state: State, version: Version) -> Floats | None:
    """Return the rows of `version` on the current grid, or None if it forecast another series."""
    assert state.dataset
    version_grid, grid, rows = (
        state.load_version_dataset(version).grid,
        state.dataset.grid,
        state.load_forecast_arrays(version).rows,
    )
    is_same_grid = version_grid.model_copy(update={"start": grid.start}) == grid
    is_same_series = (
        version.event.id > state.data_start_id
        and version.task.payload.task.target == get_plotted_column(state)
    )
    return (
        to_floats(rows + grid.find_rows(np.array([version_grid.start]))[0])
        if is_same_grid and is_same_series
        else None
    )


def build_version_lines(state: State, version: Version) -> list[LineMark]:
    """Return the one line of `version`, or an empty list if it forecast another series."""
    x, name = _map_to_current_grid(state, version), format_version_label(state, version)
    point = state.load_forecast_arrays(version).point
    return [] if x is None else [LineMark(name, version.status, x, point, version.event.id)]


def _build_band_marks(state: State, version: Version) -> list[BandMark]:
    """Return the 80% band of `version`, or an empty list if it has none."""
    numbers = state.load_forecast_arrays(version)
    low, high = numbers.quantiles[:, 0], numbers.quantiles[:, -1]
    has_band = not np.isnan(low).all()
    return [BandMark("80% band", "active", to_floats(numbers.rows), low, high)] * has_band


def compute_unedited_forecast(state: State, version: Version) -> Floats:
    """Return the point forecast of `version` without overrides; for a panel, that of its total."""
    numbers = state.load_forecast_arrays(version)
    if (results := load_series_results(state, version)) is None:
        return numbers.validated
    change: Floats = np.nansum(results.final - results.without_overrides, axis=0)
    return numbers.point - change


def _build_active_marks(state: State, version: Version) -> Iterator[ChartMark]:
    numbers = state.load_forecast_arrays(version)
    x, event = to_floats(numbers.rows), version.event.id
    for prefix, bound in (("At least", numbers.low), ("At most", numbers.high)):
        limits = np.unique(bound[np.isfinite(bound)])
        if len(limits):
            name = (
                f"{prefix} {format_number(limits[0])}" if len(limits) == 1 else f"{prefix} (varies)"
            )
            # Each step's bound covers its whole period, so that an isolated one is visible.
            edges = np.column_stack([x - 0.5, x + 0.5]).ravel()
            yield LineMark(
                name, "bound", edges, np.where(np.isfinite(bound), bound, np.nan).repeat(2)
            )
    unedited = compute_unedited_forecast(state, version)
    is_overridden = _find_differences(numbers.point, unedited)
    if is_overridden.any():
        # Include each neighbouring step, so that the line branches off the forecast.
        is_drawn = np.convolve(is_overridden, np.ones(3))[1:-1] > 0
        yield LineMark("Before your changes", "unedited", x, np.where(is_drawn, unedited, np.nan))
    yield LineMark(version.alias or "Forecast", "active", x, numbers.point, event)
    if is_overridden.any():
        yield ScatterMark(
            "Your changes", "override", x[is_overridden], numbers.point[is_overridden]
        )
    if (is_constrained := _find_differences(numbers.point, numbers.unconstrained)).any():
        unconstrained = numbers.unconstrained[is_constrained]
        yield ScatterMark("Before the limits", "unconstrained", x[is_constrained], unconstrained)


def _find_differences(left: Floats, right: Floats) -> Mask:
    return ~np.isclose(left, right, rtol=1e-9, atol=0, equal_nan=True)


def _build_span_marks(
    state: State, grid: Grid, first_row: int, last_row: int
) -> Iterator[SpanMark]:
    if state.task and state.task.country:
        history_row_count = min(MAX_HOLIDAY_ROW_COUNT, round(2 * YEAR_SECONDS / grid.step_seconds))
        past_rows = np.arange(max(0, first_row - history_row_count), last_row + 1)
        holidays = load_calendars(state).get_holidays(state.task.country, grid, last_row + 1)
        days = grid.get_wall_times(past_rows).to_numpy().astype("M8[D]")
        is_holiday = np.isin(days, np.array(list(holidays), "M8[D]"))
        pairs = zip(past_rows[is_holiday].tolist(), days[is_holiday].tolist(), strict=True)
        names = {row: holidays[day] for row, day in pairs}
        # Consecutive rows have the same offset from their index in `names`.
        runs = groupby(enumerate(names), lambda item: (item[1] - item[0], names[item[1]]))
        for (_, name), run in runs:
            rows = [row for _, row in run]
            yield SpanMark(name, "holiday", rows[0] - 0.5, rows[-1] + 0.5)
    for statement in state.statements:
        if isinstance(statement, Abnormal):
            start, end = grid.find_row(statement.start), grid.find_row(statement.end)
            yield SpanMark(
                statement.reason or "marked abnormal", "abnormal", start - 0.5, end - 0.5
            )
    if state.active:
        yield SpanMark("", "reference", first_row - 0.5, first_row - 0.5)


def build_covariate_charts(state: State) -> list[Chart]:
    """Return a chart for each covariate or, with no task, for each other column."""
    dataset, task, target = state.dataset, state.task, get_plotted_column(state)
    if dataset is None:
        return []
    names = (*task.known, *task.past) if task else [n for n in dataset.columns if n != target]
    x = np.arange(len(dataset), dtype=np.float64)
    return [
        Chart(
            name,
            TimeAxis(dataset.grid),
            (LineMark(name, "covariate", x, dataset.columns[name]),),
            name,
        )
        for name in names
    ]


def build_versions_chart(state: State, old: Version, new: Version) -> Chart:
    """Return a chart of `new` with `old`, the version that was active when it was created."""
    lines = *build_version_lines(state, old), *build_version_lines(state, new)
    x = np.concatenate([line.x for line in lines])
    axis, view = TimeAxis(state.load_version_dataset(new).grid), (x.min() - 0.5, x.max() + 0.5)
    marks = (
        replace(lines[0], role="history"),
        replace(lines[1], role=new.forecast.standing),
    )
    difference = build_difference_chart(state, old, new)
    title, unit = f"{lines[1].name} against {lines[0].name}", new.task.payload.task.target
    return Chart(title, axis, marks, unit, view, difference.note if difference else "")


def build_difference_chart(state: State, old: Version, new: Version) -> Chart | None:
    """Return a chart of `new` minus `old` on their common steps, or None if there are none."""
    lines = [*build_version_lines(state, old), *build_version_lines(state, new)]
    if len(lines) < 2 or state.dataset is None:
        return None
    x, old_indexes, new_indexes = np.intersect1d(lines[0].x, lines[1].x, return_indices=True)
    change = lines[1].y[new_indexes] - lines[0].y[old_indexes]
    old_name, new_name = (get_version_name(state, version) for version in (old, new))
    parent = find_parent_version(state, new)
    is_successor = parent is not None and parent.id == old.id and not new.alias
    name = f"Effect of “{new_name}”" if is_successor else f"“{new_name}” minus “{old_name}”"
    if np.isnan(change).all():
        return None
    note = (
        f"They differ by {format_number(float(np.nanmean(np.abs(change))))} on average,"
        f" and by {format_number(np.nanmax(np.abs(change)))} at most."
    )
    if not np.nan_to_num(change).any():
        note = "They are the same on these steps."
    marks = LevelMark("", "reference", 0), LineMark(name, "first", x, change)
    return Chart(
        name, TimeAxis(state.dataset.grid), marks, get_plotted_column(state) or "", note=note
    )
