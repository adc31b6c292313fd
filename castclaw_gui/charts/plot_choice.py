"""The analyst's choice of what the forecast plot shows, and the lines that it adds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.chart import Chart, LineMark, SpanMark, to_floats
from castclaw_gui.charts.forecast_charts import (
    build_comparison_lines,
    build_forecast_chart,
    build_version_lines,
    get_comparison_role,
    get_plotted_column,
    list_comparison_columns,
    load_plotted_dataset,
)
from castclaw_gui.data.panel_builder import sum_series
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.operations import PlotLayer, ShowPlot
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.session.dialogue.plot_requests import get_year_shift, list_earlier_versions

MAX_VERSION_COUNT = 10
FORECAST_ROLES = "active", "override", "unedited", "unconstrained", "bound"
MAX_OVERLAY_DISTANCE = 0.35
"""A column whose median distance from the target is within this share of it is on its axis."""


@dataclass(frozen=True)
class PlotChoice:
    """The lines that are plotted, and the time range that is shown first."""

    layers: tuple[PlotLayer, ...] = ("actual", "forecast")
    version_ids: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    has_supplied: bool = True
    """Whether the supplied forecasts cover the horizon. The layer "prior" adds their history."""
    has_reference: bool = True
    removed_columns: tuple[str, ...] = ()
    """The supplied forecasts and the reference that were removed by name."""
    time_range: Scope = field(default_factory=Scope)

    def with_request(self, plot: ShowPlot) -> PlotChoice:
        """Return the choice after `plot`."""
        if plot.mode == "reset":
            return PlotChoice()
        choice = replace(self, time_range=Scope(start=plot.scope.start, end=plot.scope.end))
        if not (plot.layers or plot.versions or plot.columns):
            return choice

        def merge_names[T](current: tuple[T, ...], named: tuple[T, ...]) -> tuple[T, ...]:
            kept = () if plot.mode == "only" else tuple(i for i in current if i not in named)
            return kept if plot.mode == "remove" else (*kept, *named)

        return replace(
            choice,
            layers=merge_names(self.layers, plot.layers),
            version_ids=merge_names(self.version_ids, plot.versions),
            columns=merge_names(self.columns, plot.columns),
            has_supplied=self.has_supplied and plot.mode != "only" and "prior" not in plot.layers,
            has_reference=self.has_reference and plot.mode != "only",
            removed_columns=(
                *(name for name in self.removed_columns if name not in plot.columns),
                *(plot.columns if plot.mode == "remove" else ()),
            ),
        )


def build_chosen_chart(
    state: State, choice: PlotChoice, selected_versions: Sequence[Version]
) -> Chart | None:
    """Return the forecast chart with the lines of `choice`, and with `selected_versions`."""
    versions = [v for v in state.versions if v.id in choice.version_ids or v in selected_versions]
    overlays = list(iter_overlay_lines(state, choice, None))
    supplied_columns = state.task.supplied_columns if state.task and choice.has_supplied else ()
    default_lines = [
        line
        for line in build_comparison_lines(state)
        if line.name in supplied_columns
        and line.name not in (*choice.removed_columns, *(overlay.name for overlay in overlays))
    ]
    chart = build_forecast_chart(state, versions[-MAX_VERSION_COUNT:], default_lines + overlays)
    if chart is None or chart.view is None or state.dataset is None:
        return chart
    has_forecast = "forecast" in choice.layers or state.active in versions
    marks = [
        mark
        for mark in chart.marks
        if isinstance(mark, SpanMark)
        or {
            "history": "actual" in choice.layers,
            **dict.fromkeys(FORECAST_ROLES, has_forecast),
        }.get(mark.role, True)
    ]
    earlier_lines = [
        replace(line, name=f"Earlier: {line.name}", role="scenario")
        for version in list_earlier_versions(state)[-MAX_VERSION_COUNT:]
        if "issued" in choice.layers
        for line in build_version_lines(state, version)
    ]
    (start, end), grid = chart.view, state.dataset.grid
    if state.active and "actual" not in choice.layers:
        start = state.load_forecast_arrays(state.active).rows[0] - 0.5
    stale_lines = [m for m in marks if isinstance(m, LineMark) and m.role == "stale"]
    start = min([start, *(line.x[0] - 0.5 for line in (*earlier_lines[-1:], *stale_lines))])
    if choice.time_range.start:
        start = grid.find_row(choice.time_range.start) - 0.5
    if choice.time_range.end:
        end = grid.find_row(choice.time_range.end) - 0.5
    return replace(
        chart,
        marks=(*marks, *earlier_lines),
        view=(float(start), float(end)) if start < end else chart.view,
    )


def iter_overlay_lines(
    state: State, choice: PlotChoice, members: Rows | None
) -> Iterator[LineMark]:
    """Yield the chosen lines that span the history, for the series `members` or for all."""
    dataset, target = load_plotted_dataset(state), get_plotted_column(state)
    if members is not None and state.active:
        # Only a version's dataset has the series of new products.
        dataset = state.load_version_dataset(state.active)
    if dataset is None or target is None:
        return
    task, comparison_columns = state.task, list_comparison_columns(state)
    names = [*task.supplied_columns] if task and "prior" in choice.layers else []
    if task and task.reference and choice.has_reference:
        is_per_series = dataset.parts and task.reference in dataset.parts.columns
        names += [task.reference] if members is None or is_per_series else []
    names = [name for name in names if name not in choice.removed_columns]
    names += _partition_columns(state, choice)[0]
    # A supplied forecast or a reference keeps its colour, whichever other lines are chosen.
    order = [*dict.fromkeys((*comparison_columns, *names))]
    lines = [(n, get_comparison_role(order.index(n)), 0, n) for n in dict.fromkeys(names)]
    if "last_year" in choice.layers:
        lines.append(("Last year", "last_year", get_year_shift(dataset.grid), target))
    rows = state.load_forecast_arrays(state.active).rows if state.active else [len(dataset) - 1]
    for name, role, shift, column in lines:
        values = _get_values(dataset, column, members)[: max(0, rows[-1] + 1 - shift)]
        yield LineMark(name, role, to_floats(np.arange(len(values)) + shift), values)


def build_linked_charts(state: State, choice: PlotChoice) -> list[Chart]:
    """Return a chart for each chosen column that is not on the target's scale."""
    if (dataset := state.dataset) is None:
        return []
    x, axis = to_floats(np.arange(len(dataset))), TimeAxis(dataset.grid)
    return [
        Chart(name, axis, (LineMark(name, "covariate", x, dataset.columns[name]),), name)
        for name in _partition_columns(state, choice)[1]
    ]


def _get_values(dataset: Dataset, column: str, members: Rows | None) -> Floats:
    if members is None or dataset.parts is None:
        return dataset.columns[column]
    return sum_series(dataset.get_series_values(column)[members])


def _partition_columns(state: State, choice: PlotChoice) -> tuple[list[str], list[str]]:
    """Return the chosen columns that share the target's axis, and those that need their own."""
    dataset = load_plotted_dataset(state)
    assert dataset
    columns, overlaid, linked = dataset.columns, list[str](), list[str]()
    target = columns[get_plotted_column(state) or ""]
    for name in (name for name in choice.columns if name in columns):
        is_known = ~np.isnan(columns[name] - target)
        if is_known.any():
            distance = np.median(np.abs(columns[name] - target)[is_known])
        else:
            # A budget may cover only the future.
            distance = abs(np.nanmedian(columns[name]) - np.nanmedian(target))
        is_close = distance <= MAX_OVERLAY_DISTANCE * np.nanmedian(np.abs(target))
        (overlaid if is_close else linked).append(name)
    return overlaid, linked
