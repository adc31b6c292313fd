"""Chooses what "since the last forecast" is compared with."""

from dataclasses import replace
from typing import Any

from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.cycle.cycles import find_last_issued
from castclaw_gui.query.query_plan import Plan
from castclaw_gui.query.slices.slice import build_slice
from castclaw_gui.query.sources.measures import read_forecast
from castclaw_gui.query.sources.source import Source


def resolve_previous_forecast(plan: Plan, source: Source) -> Plan:
    """Return `plan` as a comparison of the forecast `source` with the last issued version.

    Steps beyond that version's horizon are compared with its steps of the same lead times. Without
    such a version, the comparison is with the usual.
    """
    if source.version is None or plan.query.compare_version or plan.query.compare_scope:
        return plan
    fields: dict[str, Any] = {"compare_to": "usual"}
    if (last := find_last_issued(plan.state, source.version)) is None:
        plan.add_note("There is no earlier forecast yet, so this is compared with the usual.")
        return replace(plan, query=plan.query.model_copy(update=fields))
    old = read_forecast(plan.state, last).align_to(source.dataset)
    rows, old_start = build_slice(plan, source, plan.query.scope).rows, old.rows[old.history_count]
    if rows.max() >= old_start:
        alias = f" “{last.alias}”" * bool(last.alias)
        plan = replace(plan, other_name=f"the last issued forecast{alias}")
        fields = {"compare_to": None, "compare_version": last.forecast.number}
    if rows.min() > old.rows[-1]:
        shift = source.rows[source.history_count] - old_start
        shift = max(shift, rows.max() - old.rows[-1])
        bounds = source.dataset.grid.get_wall_times([rows.min() - shift, rows.max() + 1 - shift])
        start, end = bounds.to_pydatetime()
        fields["compare_scope"] = Scope(start=start, end=end)
    return replace(plan, query=plan.query.model_copy(update=fields))
