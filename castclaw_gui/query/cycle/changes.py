"""Splits the change of a forecast since an earlier version into causes that add up exactly."""

from dataclasses import dataclass, replace

import numpy as np

from castclaw_gui.domain.dataset import Floats, PanelSeries
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.query import Aggregate, Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.cycle.cycles import find_last_cycle, has_same_overrides
from castclaw_gui.query.cycle.levels import describe_level, label_level
from castclaw_gui.query.figures import Figures, build_comparison_columns
from castclaw_gui.query.query_plan import MAX_PERIOD_DAYS, Plan, plan_query
from castclaw_gui.query.query_result import QueryResult
from castclaw_gui.query.slices.aggregates import Aggregator
from castclaw_gui.query.slices.slice import Slice, build_slice
from castclaw_gui.query.slices.time_selection import get_period_starts
from castclaw_gui.query.sources import version_lookup
from castclaw_gui.query.sources.measures import read_forecast
from castclaw_gui.query.sources.source import Source, get_wall_times, take_or_nan
from castclaw_gui.query.wording import phrases
from castclaw_gui.system.errors import InvalidInputError

CAUSE_NAMES = {
    "new_actuals": "new actuals",
    "statistical": "the statistical forecast",
    "overrides": "overrides",
    "series_added": "series added",
    "series_ended": "series ended",
    "periods_added": "periods beyond its horizon",
}
"""The column of each cause, with its name in a sentence."""
UNCHANGED_OVERRIDES = "the model moving beneath unchanged overrides"
"""The name of the cause `overrides` if both versions have the same ones."""
MAX_NAMED_SERIES_COUNT = 3
MIN_CAUSE_SHARE = 0.01
"""A sentence omits a cause below this fraction of the largest one."""


@dataclass(frozen=True, eq=False)
class ForecastPair:
    """Two versions on the newer one's rows, with its series first. Arrays are series by cells."""

    new: Source
    old: Source
    new_statistical: Floats
    old_final: Floats
    old_statistical: Floats

    @classmethod
    def from_versions(cls, state: State, new: Version, old: Version) -> ForecastPair:
        """Read `new` and `old`. If their keys differ, only the totals are compared."""
        sources = [
            read_forecast(state, version, keeps_overrides=keeps_overrides)
            for version in (new, old)
            for keeps_overrides in (True, False)
        ]
        dataset, old_parts = sources[0].dataset, sources[2].dataset.parts
        if dataset.parts and old_parts and dataset.parts.by == old_parts.by:
            dataset = replace(dataset, parts=_append_dropped_series(dataset.parts, old_parts))
        else:
            dataset = replace(dataset, parts=None)
        sources = [source.align_to(dataset) for source in sources]
        tables = (take_or_nan(s.values, s.find_cells(sources[0].rows), 1) for s in sources[1:])
        return cls(sources[0], sources[2], *tables)

    @property
    def is_elapsed(self) -> Mask:
        """For each cell, whether it is history in the newer version but not in the older one."""
        rows, old = self.new.rows, self.old
        is_actual = np.arange(len(rows)) < self.new.history_count
        return np.asarray(is_actual & (rows >= old.rows[old.history_count]))

    def split_difference(self) -> dict[str, Floats]:
        """Return the part of each cause in each cell. A missing value counts as zero."""
        new, rows = self.new, self.new.rows
        final, old_final = np.nan_to_num(new.values), np.nan_to_num(self.old_final)
        difference = final - old_final
        overrides = final - np.nan_to_num(self.new_statistical)
        overrides -= old_final - np.nan_to_num(self.old_statistical)
        is_actual, is_beyond = np.arange(len(rows)) < new.history_count, rows > self.old.rows[-1]
        is_added = is_ended = np.zeros((len(final), 1), bool)
        if new.dataset.parts:
            was_forecast = rows >= self.old.rows[self.old.history_count]
            was_active = _has_values(self.old_final, self.old_statistical, was_forecast)
            is_active = _has_values(new.values, self.new_statistical, ~is_actual)
            # A series that only an override gives values is not an added one.
            is_added = ~was_active & _has_values(self.new_statistical, 0, was_forecast)
            is_ended = was_active & ~is_active
        causes = np.select(
            np.broadcast_arrays(is_added, is_ended, is_beyond, is_actual),
            [list(CAUSE_NAMES).index(name) for name in _EXCLUSIVE_CAUSES],
            -1,
        )
        parts = {name: difference * (causes == i) for i, name in enumerate(CAUSE_NAMES)}
        parts["statistical"] = (difference - overrides) * (causes < 0)
        parts["overrides"] = overrides * (causes < 0)
        return {name: part + 0.0 for name, part in parts.items()}


_EXCLUSIVE_CAUSES = ("series_added", "series_ended", "periods_added", "new_actuals")
"""The first of these that applies to a cell takes its whole difference."""


def _append_dropped_series(parts: PanelSeries, old_parts: PanelSeries) -> PanelSeries:
    """Return `parts` with the keys that only `old_parts` has, as after a withdrawn launch."""
    keys = set(parts.keys)
    if not (dropped := [index for index, key in enumerate(old_parts.keys) if key not in keys]):
        return parts
    attributes = {
        name: (*values, *(old[index] if old else "" for index in dropped))
        for name, values in parts.attributes.items()
        for old in [old_parts.attributes.get(name)]
    }
    all_keys = (*parts.keys, *(old_parts.keys[index] for index in dropped))
    return replace(parts, keys=all_keys, columns={}, attributes=attributes)


def _has_values(final: Floats, statistical: Floats | float, cell_mask: np.ndarray) -> np.ndarray:
    is_nonzero = (np.abs(final) > 0) | (np.abs(statistical) > 0)
    return np.asarray((is_nonzero & cell_mask).any(axis=1, keepdims=True))


def answer_changes(state: State, query: Query) -> QueryResult:
    """Return the change of each group and period since the last frozen cycle, by cause."""
    version = version_lookup.get_version(state, query.version)
    pair = ForecastPair.from_versions(state, version, _get_earlier_version(state, query, version))
    plan = plan_query(state, query.model_copy(update={"per": query.per or "horizon"}), pair.new)
    is_linear = {"sum", "mean", "energy"}.issuperset(plan.query.aggregates)
    if len(plan.query.aggregates) != 1 or not is_linear or plan.time_groups:
        raise InvalidInputError("Changes are split for one sum or mean, by keys and by period.")
    aggregate: Aggregate = plan.query.aggregates[0]
    values = pair.new.values
    if aggregate == "mean":
        values = np.where(np.isnan(pair.old_final), np.nan, values)
    source = replace(pair.new, values=values, history_count=0, bands=None, version=None)
    scope = _complete_scope(plan, pair)
    tables = {"value": np.nan_to_num(values), "other": np.nan_to_num(pair.old_final)}
    tables |= pair.split_difference()

    def build_figures(key_names: list[str], per: str | None) -> Figures:
        grouped = replace(plan, query=plan.query.model_copy(update={"per": per}))
        cells = build_slice(replace(grouped, key_names=key_names), source, scope)
        aggregator = Aggregator(cells, aggregate)
        parts = {n: aggregator.aggregate_values(cells.read_cells(t)) for n, t in tables.items()}
        value, other = parts.pop("value"), parts.pop("other")
        return Figures(cells, {"value": value} | build_comparison_columns(value, other) | parts)

    figures, total = build_figures(plan.key_names, plan.query.per), build_figures([], "horizon")
    parts = source.dataset.parts
    level = describe_level(parts, plan.key_names)
    table = label_level(figures.to_frame(), level)
    if not total.columns["periods_added"].any():
        del table["periods_added"]
    if plan.query.per == "horizon":
        table = table.sort_values("difference", key=abs, ascending=False, kind="stable")
    if query.rank:
        table = table.sort_values("difference", ascending=query.rank == "lowest", kind="stable")
    sentences = [_describe_total(total, pair, aggregate)]
    sentences.append(_describe_statistical_change(total, pair, aggregate))
    # With groups, the table says what moved.
    if parts and total.cells.groups.partition.sizes[0] > 1 and not plan.key_names:
        by_series = build_figures(list(parts.by), "horizon")
        sentences.append(_describe_largest_changes(by_series, pair, aggregate))
    if aggregate != "mean" and (missing_count := _count_missing_values(total.cells, pair)):
        missing = format_count(missing_count, "actual")
        sentences.append(f"Counted as zero: {missing} that the new data lacks.")
    interpretation = (
        f"The change of {pair.new.label} since {pair.old.label}, by cause, at the level “{level}”,"
        f" {phrases.describe_selection(plan.query.scope)} {phrases.format_span(total.cells)}."
    )
    return QueryResult(
        query,
        table.head(query.limit or len(table)).reset_index(drop=True),
        " ".join(interpretation.split()),
        " ".join(filter(None, sentences)),
        {},
    )


def _get_earlier_version(state: State, query: Query, version: Version) -> Version:
    if query.compare_version is not None:
        return version_lookup.get_version(state, query.compare_version)
    return find_last_cycle(state, version) or version_lookup.get_previous_version(state, version)


def _complete_scope(plan: Plan, pair: ForecastPair) -> Scope:
    """Return the scope of `plan` or, if it has no start, limited to the older horizon."""
    scope, old, grid = plan.query.scope, pair.old, pair.new.dataset.grid
    if scope.start or scope.days:
        return scope
    first_row = min(old.rows[old.history_count], pair.new.rows[pair.new.history_count])
    start, end = grid.get_wall_times([first_row, old.rows[-1] + 1]).to_pydatetime()
    if plan.query.per in MAX_PERIOD_DAYS:
        start = get_period_starts(plan, get_wall_times(grid, np.array([first_row])))[0].item()
    return scope.model_copy(update={"start": start, "end": scope.end or end})


def _count_missing_values(cells: Slice, pair: ForecastPair) -> int:
    is_missing = np.isnan(pair.new.values) & (np.abs(pair.old_final) > 0)
    is_missing[:, pair.new.history_count :] = False
    return int(cells.read_cells(is_missing.astype(float)).sum())


def _get_cause_names(state: State, pair: ForecastPair) -> dict[str, str]:
    new, old = pair.new.version, pair.old.version
    if new and old and has_same_overrides(state, new, old):
        return CAUSE_NAMES | {"overrides": UNCHANGED_OVERRIDES}
    return CAUSE_NAMES


def _describe_total(total: Figures, pair: ForecastPair, aggregate: str) -> str:
    cells, values = total.cells, {name: float(v[0, 0]) for name, v in total.columns.items()}
    unit, series_count = phrases.get_unit(cells, aggregate), cells.groups.partition.sizes[0]
    subject = " ".join(
        filter(
            None,
            (
                f"the {phrases.AGGREGATE_NAMES[aggregate]}",
                f"of {series_count:,} series" if series_count > 1 else "",
                phrases.describe_selection(cells.plan.query.scope),
                f"for {phrases.format_span(cells)}",
            ),
        )
    )
    assert pair.old.version
    opening = f"Since {pair.old.version.label}, {subject}"
    old, new = (phrases.format_quantity(values[name], unit) for name in ("other", "value"))
    min_size = MIN_CAUSE_SHARE * max(abs(values[name]) for name in CAUSE_NAMES)
    causes = [
        f"{text} {phrases.format_quantity(values[name], unit, is_signed=True)}"
        for name, text in _get_cause_names(cells.plan.state, pair).items()
        if abs(values[name]) > max(min_size, 1e-9 * abs(values["value"]))
    ]
    if not causes:
        return f"{opening} is unchanged at {new}."
    change = phrases.format_quantity(values["difference"], unit, is_signed=True)
    percent = f", {values['percent']:+.1f}%" if np.isfinite(values["percent"]) else ""
    return f"{opening} went from {old} to {new} ({change}{percent}): {', '.join(causes)}."


def _describe_statistical_change(total: Figures, pair: ForecastPair, aggregate: str) -> str:
    change = float(total.columns["statistical"][0, 0])
    if not abs(change) > 1e-9 * abs(total.columns["value"][0, 0]):
        return ""
    verb = "rose" if change > 0 else "fell"
    return f"The statistical forecast {verb} {_describe_new_actuals(total, 0, pair, aggregate)}."


def _describe_new_actuals(figures: Figures, index: int, pair: ForecastPair, aggregate: str) -> str:
    """Return a clause that compares the new actuals of group `index` with the older forecast.

    It opens with "although" if they deviate against the change of the statistical forecast.
    """
    cells = np.ix_(figures.cells.groups.partition.codes == index, pair.is_elapsed)
    tables = np.array([t[cells] for t in (pair.new.values, pair.old_final, pair.old_statistical)])
    if not (is_compared := ~np.isnan(tables).any(axis=0)).any():
        return "with no new actuals to compare"
    step_count, is_sum = int(is_compared.any(axis=0).sum()), aggregate == "sum"
    actual, final, statistical = map(float, tables[:, is_compared].sum(axis=1))
    unit = phrases.get_unit(figures.cells, "sum" if is_sum else "mean")
    divisor = 1 if is_sum else step_count if pair.new.is_additive else int(is_compared.sum())
    actual_text, final_text, statistical_text = (
        phrases.format_quantity(value / divisor, unit) for value in (actual, final, statistical)
    )
    comparison = "against"
    # A percentage of the forecast would differ from the track record's, which is of the actuals.
    if actual_text != final_text:
        size = phrases.format_quantity(abs(actual - final) / divisor)
        comparison = f"{size} {'above' if actual > final else 'below'}"
    is_aligned = (actual - statistical) * figures.columns["statistical"][index, 0] > 0
    assert pair.old.version
    return (
        f"{'after' if is_aligned else 'although'}"
        f" {pair.new.dataset.grid.format_duration(step_count)} of new actuals"
        f" {'came to' if is_sum else 'averaged'} {actual_text}, {comparison} the {final_text} that"
        f" {pair.old.version.id} had forecast"
        + f", or {statistical_text} before overrides"
        * (statistical_text != final_text)
    )


def _describe_largest_changes(series: Figures, pair: ForecastPair, aggregate: str) -> str:
    differences, keys = series.columns["difference"][:, 0], series.cells.groups.keys.values()
    descriptions, names = [], _get_cause_names(series.cells.plan.state, pair)
    for index in np.argsort(-np.abs(differences), kind="stable")[:MAX_NAMED_SERIES_COUNT]:
        if abs(difference := float(differences[index])) > 0:
            cause = max(CAUSE_NAMES, key=lambda name: series.columns[name][index, 0] / difference)
            name = " / ".join(column[index] for column in keys)
            change = phrases.format_quantity(difference, is_signed=True)
            reason = names[cause]
            if cause == "statistical":
                reason += f", {_describe_new_actuals(series, int(index), pair, aggregate)}"
            descriptions.append(f"{name} {change} (mostly {reason})")
    return f"The series that moved most: {', '.join(descriptions)}." if descriptions else ""
