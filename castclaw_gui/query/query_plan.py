"""Validates a query, and resolves what it leaves to the project: blocks, fiscal years, defaults."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pandas as pd

from castclaw_gui.domain.calendars.block import Block, find_block
from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.domain.grid import DAY_SECONDS, Grid
from castclaw_gui.domain.query import SERIES_GROUP, TIME_GROUPS, Aggregate, Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.query.series_groups import split_group_names
from castclaw_gui.query.sources.source import Source, get_wall_times
from castclaw_gui.query.units import is_amount
from castclaw_gui.system.errors import InvalidInputError

DEFAULT_PEAK = Block(name="peak", hours=tuple(range(8, 20)))
"""Stands in for the peak block until the user has defined it."""
MAX_PERIOD_DAYS = {
    "hour": 1 / 24,
    "day": 1,
    "week": 7,
    "month": 31,
    "quarter": 92,
    "fiscal_quarter": 92,
    "year": 366,
    "fiscal_year": 366,
}
"""The calendar periods, with the maximum length of each."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A query whose scope, period and aggregates are explicit."""

    state: State
    query: Query
    key_names: list[str]
    time_groups: list[str]
    blocks: tuple[Block, ...]
    splits_windows: bool
    """Whether each past window has its own rows, even if none overlaps another."""
    notes: dict[str, None] = field(default_factory=dict)
    """The caveats that the evaluation finds, in order and without repeats."""
    other_name: str = ""
    """What sentences call the source that is compared with, in place of its label."""

    def add_note(self, text: str) -> None:
        """Add the sentence `text` to the answer."""
        self.notes[text] = None


def plan_query(state: State, query: Query, source: Source) -> Plan:
    """Return the plan of `query`, whose first measure is `source`."""
    _check_slots(query)
    if query.service_level:
        query = _resolve_lead_time(query)
    grid, splits_windows = source.dataset.grid, query.per == "horizon"
    key_names, time_groups = split_group_names(query.group_by, source.dataset.parts)
    is_fiscal = bool(query.fiscal_year or query.fiscal_quarter)
    fields: dict[str, Any] = {
        "scope": _resolve_block(state, query.scope),
        "compare_scope": query.compare_scope and _resolve_block(state, query.compare_scope),
        "fiscal_year_end": query.fiscal_year_end or state.fiscal_year_end_month,
    }
    if is_fiscal or (query.per or "").startswith("fiscal"):
        fields |= _resolve_fiscal_period(query.model_copy(update=fields), source)
    if query.compare_block:
        block = get_block(state, query.compare_block)
        fields["compare_scope"] = (fields["compare_scope"] or Scope()).model_copy(
            update={"block": block}
        )
    if query.explain and not query.is_comparison:
        fields["compare_to"] = "usual"
    query = query.model_copy(update=fields)
    query = query.model_copy(update=_choose_aggregation(state, query, source, time_groups))
    blocks = tuple(get_block(state, name) for name in dict.fromkeys(query.blocks))
    plan = Plan(state, query, key_names, time_groups, blocks, splits_windows)
    if time_groups and (query.average_periods or (query.count and query.aggregates)):
        raise InvalidInputError(f"Periods cannot be counted or averaged by {time_groups[0]}.")
    _check_resolution(grid, plan)
    return plan


def get_block(state: State, name: str) -> Block:
    """Return the project's block `name`."""
    if block := find_block(name, {DEFAULT_PEAK.key: DEFAULT_PEAK} | state.blocks):
        return block
    names = format_name_list(dict.fromkeys(["base", "peak", "off-peak", *state.blocks]))
    raise InvalidInputError(
        f'There is no block "{name}"; there are {names}. Define it with a message such as'
        f' "{name} is 17-20".'
    )


def _resolve_block(state: State, scope: Scope) -> Scope:
    if scope.block is None or scope.block.is_defined:
        return scope
    return scope.model_copy(update={"block": get_block(state, scope.block.name)})


def _check_slots(query: Query) -> None:
    kinds = [n for n in ("chance", "count", "share", "metrics", "explain") if getattr(query, n)]
    kinds += ["quantile"] * bool(query.quantile)
    kinds += ["service_level"] * bool(query.service_level)
    if query.lead_time and not query.service_level:
        raise InvalidInputError("A lead time needs a service level, such as 95%.")
    if len(kinds) > 1:
        raise InvalidInputError(f"A query cannot have both {kinds[0]} and {kinds[1]}.")
    has_side = bool(query.chance or query.count)
    if has_side and query.threshold is None and not query.is_comparison:
        raise InvalidInputError(f"A {kinds[0]} needs a threshold, or something to compare with.")
    if query.threshold is not None and not has_side:
        raise InvalidInputError("A threshold needs a chance or a count, above or below it.")
    has_difference = query.is_comparison and not (has_side or query.explain)
    if query.rank_by != "value" and not has_difference:
        raise InvalidInputError(f"Ranking by {query.rank_by} needs something to compare with.")
    if query.average_periods and (kinds or query.per not in MAX_PERIOD_DAYS):
        raise InvalidInputError("Only plain figures per day, week or another period are averaged.")
    if query.weight_by and set(query.aggregates) - {"mean"}:
        raise InvalidInputError("Only a mean can be weighted.")


def _resolve_lead_time(query: Query) -> Query:
    """Return `query` as one sum over the lead time, by default for each series."""
    is_sum = query.per in (None, "horizon") and set(query.aggregates) <= {"sum"}
    if not is_sum or query.is_comparison or set(query.group_by) & set(TIME_GROUPS):
        raise InvalidInputError(
            "A service level gives one total over the lead time, so it takes no period, other"
            " aggregate or comparison."
        )
    group_by = query.group_by or (SERIES_GROUP,)
    return query.model_copy(update={"aggregates": ("sum",), "group_by": group_by})


def _resolve_fiscal_period(query: Query, source: Source) -> dict[str, Any]:
    """Return the fields that replace a fiscal year or quarter by its time range."""
    if (end_month := query.fiscal_year_end) is None:
        raise InvalidInputError(
            'The end of the fiscal year is not known; say, for example, "our fiscal year ends in'
            ' June".'
        )
    if not (query.fiscal_year or query.fiscal_quarter):
        return {}
    year = query.fiscal_year
    if year is None:
        rows = source.rows[source.history_count :][:1] if source.version else source.rows[-1:]
        now = get_wall_times(source.dataset.grid, rows)[0].item()
        year = now.year + (now.month > end_month)
    month_count, first_month = (
        (3, 3 * query.fiscal_quarter - 2) if query.fiscal_quarter else (12, 1)
    )
    start, end = (
        (datetime(year - 1, end_month, 1) + pd.DateOffset(months=offset)).to_pydatetime()
        for offset in (first_month, first_month + month_count)
    )
    scope = query.scope
    bounds = {"start": max(start, scope.start or start), "end": min(end, scope.end or end)}
    per = f"fiscal_{query.per}" if query.per in ("quarter", "year") else query.per
    return {"scope": scope.model_copy(update=bounds), "per": per}


def _choose_aggregation(
    state: State, query: Query, source: Source, time_groups: list[str]
) -> dict[str, Any]:
    """Return `aggregates` and `per`. Both are empty only for a result of single steps."""
    per, other = query.per, query.compare_scope
    if query.aggregates or query.count or query.metrics:
        return {"per": per or "horizon"}
    is_block = bool(query.blocks or query.scope.block or (other and other.block))
    is_summed = is_amount(state, source) and not (query.weight_by or time_groups)
    if is_summed and other and (other.weekdays or other.holidays):
        # Five weekdays and two weekend days are comparable only as means.
        is_summed = False
    aggregates: tuple[Aggregate, ...] = ("sum" if is_summed else "mean",)
    is_whole = bool(query.fiscal_year or query.fiscal_quarter or query.blocks or query.weight_by)
    if query.chance and not (is_whole or is_block or (per and is_summed)):
        return {"per": per or "horizon"}
    if per or is_whole or is_block or time_groups or query.explain or query.share:
        return {"aggregates": aggregates, "per": per or "horizon"}
    if query.rank and query.group_by:
        return {"aggregates": aggregates, "per": "horizon"}
    if other and not (other.start or other.end or other.days):
        if other.hours:
            return {"aggregates": ("mean",), "per": "day"}
        if other.weekdays or other.holidays:
            return {"aggregates": aggregates, "per": "horizon"}
    return {}


def _check_resolution(grid: Grid, plan: Plan) -> None:
    query, step = plan.query, grid.format_duration(1)
    scopes = [query.scope, query.compare_scope or Scope()]
    patterns: list[Scope | Block] = [*scopes, *plan.blocks, *(s.block for s in scopes if s.block)]
    has_hours = "hour" in plan.time_groups or any(0 < len(set(p.hours)) < 24 for p in patterns)
    if has_hours and grid.unit != "second":
        raise InvalidInputError(f"Hours cannot be selected: one step of the data is {step}.")
    has_weekdays = "weekday" in plan.time_groups or any(p.weekdays for p in patterns)
    if has_weekdays and grid.step_seconds >= 7 * DAY_SECONDS:
        raise InvalidInputError(f"Weekdays cannot be selected: one step of the data is {step}.")
    if grid.step_seconds > MAX_PERIOD_DAYS.get(query.per or "", 1e9) * DAY_SECONDS * 1.5:
        name = str(query.per).replace("_", " ")
        article = "An" if name == "hour" else "A"
        raise InvalidInputError(f"{article} {name} is shorter than one step of the data, {step}.")
