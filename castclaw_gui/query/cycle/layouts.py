"""Finds saved layouts, and computes the table that one of them describes."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from castclaw_gui.domain.column_names import (
    COLUMN_PREFIX,
    find_column,
    format_name_list,
    normalize_name,
    qualify_column,
)
from castclaw_gui.domain.dataset import Floats, PanelSeries
from castclaw_gui.domain.planning.export_layout import CONSTANT_PREFIX, LAYOUT_FIELDS, ExportLayout
from castclaw_gui.domain.planning.hierarchy import get_hierarchy
from castclaw_gui.domain.query import Aggregate, Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.rounding import round_quantiles, round_table
from castclaw_gui.query.query_plan import plan_query
from castclaw_gui.query.query_result import format_times
from castclaw_gui.query.slices.aggregates import Aggregator
from castclaw_gui.query.slices.slice import Slice, build_slice
from castclaw_gui.query.sources.measures import read_measure, read_version_measure
from castclaw_gui.query.units import is_amount
from castclaw_gui.system.errors import InvalidInputError

DECILE_FIELDS = tuple(f"q{level}" for level in range(10, 100, 10))
QUANTILE_PATTERN = re.compile(r"q\d+(\.\d+)?")


@dataclass(frozen=True, eq=False)
class LayoutTable:
    """The values of a layout's fields, for each group of series and period."""

    labels: dict[str, list[str]]
    """For each key, attribute or constant, its text in each group."""
    times: list[str]
    """The start of each period, in the date format."""
    values: dict[str, Floats]
    """For each numeric field, groups by periods."""
    group_count: int


def list_layouts(state: State) -> dict[str, ExportLayout]:
    """Return the saved layouts by name. A later one replaces one with the same name."""
    layouts = (event.payload.layout for event in state.list_events(ev.LayoutSaved))
    latest = {normalize_name(layout.name): layout for layout in layouts}
    return {layout.name: layout for layout in latest.values()}


def get_layout(state: State, name: str) -> ExportLayout:
    """Return the saved layout `name`. Raise `InvalidInputError` if there is none."""
    layouts = list_layouts(state)
    if (match := find_column(name, layouts)) is None:
        known = f"it has {format_name_list(layouts)}" if layouts else "see castclaw layout --help"
        raise InvalidInputError(f'The project has no layout "{name}"; {known}.')
    return layouts[match]


def list_layout_fields(state: State) -> list[str]:
    """Return the fields that a column may have. An earlier one shadows a later one."""
    task, dataset = state.task, state.dataset
    dimensions = dataset.parts.dimensions if dataset and dataset.parts else ()
    quantiles = (f"q{level:g}" for level in (task.quantiles if task else ()))
    columns = dataset.columns if dataset else ()
    return list(dict.fromkeys([*dimensions, *LAYOUT_FIELDS, *DECILE_FIELDS, *quantiles, *columns]))


def resolve_layout(state: State, layout: ExportLayout) -> ExportLayout:
    """Return `layout` with each field spelled as in the project, and with every heading."""
    fields, columns = list_layout_fields(state), []
    for column in layout.columns:
        is_constant = column.field.startswith(CONSTANT_PREFIX)
        if (field := column.field if is_constant else find_column(column.field, fields)) is None:
            raise InvalidInputError(
                f'The layout "{layout.name}" has the field "{column.field}"; the fields are'
                f' {format_name_list(fields, 40)}, or "{CONSTANT_PREFIX}" before a constant.'
            )
        heading = column.heading or field
        columns.append(column.model_copy(update={"field": field, "heading": heading}))
    return layout.model_copy(update={"columns": tuple(columns)})


def compute_layout_table(state: State, layout: ExportLayout) -> LayoutTable:
    """Return the active forecast at the level and period of the resolved `layout`."""
    source, fields = read_measure(state, "forecast"), [column.field for column in layout.columns]
    assert source.version
    parts = source.dataset.parts
    key_names = [name for name in dict.fromkeys(fields) if parts and name in parts.dimensions]
    plan = plan_query(state, Query(per=layout.per, group_by=tuple(key_names)), source)
    cells = build_slice(plan, source, Scope())
    group_count = len(cells.values)
    labels = {name: column.tolist() for name, column in cells.groups.keys.items()}
    for field in fields:
        if field.startswith(CONSTANT_PREFIX):
            labels.setdefault(field, [field.removeprefix(CONSTANT_PREFIX)] * group_count)
        elif field == "cycle":
            labels.setdefault(field, [source.version.alias or source.version.id] * group_count)
    names = [field for field in fields if field not in labels and field != "time"]
    if not names or ("time" not in fields and len(names) > 1):
        raise InvalidInputError(
            f'The layout "{layout.name}" needs a numeric field, such as "forecast", and with more'
            ' than one also "time".'
        )
    values = _compute_values(cells, names, layout.decimals)
    times = _format_periods(cells.get_labels()["time"], layout)
    return LayoutTable(labels, times, values, group_count)


def _format_periods(times: pd.DatetimeIndex, layout: ExportLayout) -> list[str]:
    if not layout.date_format:
        return list(format_times(pd.DataFrame({"time": times}))["time"])
    try:
        labels = [time.strftime(layout.date_format) for time in times.to_pydatetime()]
    except ValueError:
        labels = []
    if len(set(labels)) < times.tz_localize(None).nunique():
        raise InvalidInputError(
            f'The date format "{layout.date_format}" of the layout "{layout.name}" does not tell'
            " its periods apart; give a finer one, such as %Y-%m-%d, or a longer period."
        )
    return labels


def _compute_values(cells: Slice, names: list[str], decimals: int | None) -> dict[str, Floats]:
    """Return each of the fields `names`. Rounded parts still add up to the rounded forecast."""
    state, source = cells.plan.state, cells.source
    aggregate = (cells.plan.query.aggregates or ("sum",))[0]
    first_indices = cells.groups.partition.first_indices

    def read_values(name: str) -> Floats:
        read = read_measure if name.startswith(COLUMN_PREFIX) else read_version_measure
        other = read(state, name).align_to(source.dataset)
        is_summed = aggregate == "sum" and is_amount(state, other)
        name_aggregate: Aggregate = "sum" if is_summed or cells.is_stepwise else "mean"
        return Aggregator(cells.read_at(other, cells.rows), name_aggregate).aggregate_values()

    def round_values(values: Floats, like: tuple[Floats, Floats] | None = None) -> Floats:
        if decimals is None:
            return values
        if not is_amount(state, source):
            return np.round(values, decimals) + 0.0
        levels = list_nested_levels(source.dataset.parts, cells.plan.key_names, first_indices)
        return round_table(values, decimals, levels, like and (values == like[0], like[1]))

    aggregator = Aggregator(cells, aggregate)
    final = aggregator.aggregate_values()
    values = {"forecast": round_values(final)}
    if {"statistical", "override", "baseline", "uplift"}.intersection(names):
        statistical = read_values("without_overrides")
        values["statistical"] = round_values(statistical, (final, values["forecast"]))
        values["override"] = values["forecast"] - values["statistical"]
    if {"baseline", "uplift"}.intersection(names):
        baseline = statistical - np.nan_to_num(read_values("uplift"))
        values["baseline"] = round_values(baseline, (statistical, values["statistical"]))
        values["uplift"] = values["statistical"] - values["baseline"]
    if quantile_names := [name for name in names if QUANTILE_PATTERN.fullmatch(name)]:
        quantiles = aggregator.compute_quantiles([float(name[1:]) for name in quantile_names])
        if decimals is not None:
            quantiles = round_quantiles(quantiles, final, values["forecast"], decimals)
        values |= dict(zip(quantile_names, np.moveaxis(quantiles, -1, 0), strict=True))
    return values | {
        name: round_values(read_values(qualify_column(name)))
        for name in names
        if name not in values
    }


def list_nested_levels(
    parts: PanelSeries | None, key_names: list[str], series_indices: np.ndarray
) -> list[np.ndarray]:
    """Return the groups of `series_indices` as each of `key_names` is added, coarsest first."""
    if parts is None:
        return []
    hierarchy = get_hierarchy(parts)
    ordered = sorted(key_names, key=lambda name: hierarchy.get_level([name]).node_count)
    return [
        pd.factorize(hierarchy.get_level(ordered[:count]).codes[series_indices])[0]
        for count in range(1, len(ordered))
    ]


def round_forecast(
    state: State, point: Floats, quantiles: Floats, decimals: int | None
) -> tuple[Floats, Floats]:
    """Return the active version's `point`, series by steps, and its `quantiles`, rounded.

    Amounts keep their totals. With `decimals` None, nothing is rounded.
    """
    if decimals is None:
        return point, quantiles
    source = read_measure(state, "forecast")
    parts, rounded = source.dataset.parts, np.round(point, decimals) + 0.0
    if is_amount(state, source):
        key_names = list(parts.by) if parts else []
        levels = list_nested_levels(parts, key_names, np.arange(len(point)))
        rounded = round_table(point, decimals, levels)
    return rounded, round_quantiles(quantiles, point, rounded, decimals)
