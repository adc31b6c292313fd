"""Records a plan, adds it up, and recomputes a recorded one."""

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.panel import totals
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.plan.plan import list_edits
from castclaw_gui.panel.plan.planner import Planner
from castclaw_gui.panel.plan.stored_edits import load_stored_edits
from castclaw_gui.project import events as ev
from castclaw_gui.project.plan_arrays import PlanArrays, encode_plan, is_same_plan
from castclaw_gui.project.record import Record
from castclaw_gui.project.series_arrays import (
    find_plan_event,
    load_locations,
    load_statistical_forecast,
)
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version


def record_plan(record: Record, plan: PlanArrays, locations: Rows, cause: int) -> int | None:
    """Record the cells in which `plan` differs from the last plan of the forecast at `locations`.

    Return the cause of its totals, or None if the active version already is `plan`.
    """
    state = record.state
    forecast = load_statistical_forecast(state, locations)
    last = state.find_last_event(ev.TotalsComputed, state.fresh_start_id)
    is_continued = last is not None and np.array_equal(load_locations(state, last), locations)
    base_event = find_plan_event(state, last) if last and is_continued else None
    base = forecast.load_plan(state, base_event)
    if is_same_plan(plan, base):
        # Another new product can have the same numbers.
        if is_continued and state.active and _has_same_series(state, state.active):
            return None
        # Totals without a plan mean that the stored forecasts include the edits in force.
        if not (last or list_edits(state.statements)):
            return cause
    payload = ev.PlanComputed(
        title="Applied the statements",
        content=record.store_blob(encode_plan(plan, base)),
        base=base_event.id if base_event else None,
    )
    event = record.add_event(payload, cause)
    forecast.cache_plan(event, plan)
    return event.id


def _has_same_series(state: State, version: Version) -> bool:
    old, new = state.load_version_dataset(version), state.planned_dataset
    return bool(old.parts and new and new.parts and old.parts.keys == new.parts.keys)


def add_up_plan(
    state: State, panel: Panel, planned_panel: Panel, locations: Rows, plan: PlanArrays
) -> tuple[Evaluator, Arrays]:
    """Return the evaluator of the total of `plan`, and the arrays of its `TotalsComputed`.

    `planned_panel` is `panel` with the series of new products. An ensemble's arrays do not depend
    on the plan, so they are those of the last totals in `state` if these have the same `locations`.
    """
    statistical = load_statistical_forecast(state, locations).arrays["point"]
    point = np.zeros((len(plan.point), *statistical.shape[1:]))
    point[: len(statistical)] = statistical
    if stored_edits := load_stored_edits(state, planned_panel, locations, state.statements):
        # Their constraints bound the validation windows too, which calibrate the totals' bands.
        point[list(stored_edits.members)] = stored_edits.point
    point[:, -plan.point.shape[1] :] = plan.point
    members = np.ones(len(point), bool)
    evaluator = totals.create_total_evaluator(planned_panel, point, members, plan.quantiles)
    last = state.find_last_event(ev.TotalsComputed, state.fresh_start_id)
    if panel.task.ensemble and last and np.array_equal(load_locations(state, last), locations):
        return evaluator, state.blobs.load_arrays(last.payload.arrays)
    summary = totals.compute_summary_arrays(panel, point[: len(statistical)])
    return evaluator, summary | {"places": locations}


def replay_totals(
    state: State, planner: Planner, event: ev.Event[ev.TotalsComputed]
) -> tuple[Evaluator, Arrays, Arrays]:
    """Recompute the totals `event` and its plan from the statistical forecast and the statements.

    Return the evaluator of the total, the stored arrays, and the recomputed ones.
    """
    locations, planned_panel = load_locations(state, event), planner.panel
    plan_event = find_plan_event(state, event)
    stored = computed = load_statistical_forecast(state, locations).load_plan(state, plan_event)
    if plan_event:
        before = state.get_state_at(plan_event.id)
        plan = planner.compute_plan(before, before.statements, locations)
        planned_panel, computed = plan.panel, plan.get_stored_arrays(before.statements)
    earlier = state.get_state_at(event.id - 1)
    evaluator, summary = add_up_plan(earlier, planner.panel, planned_panel, locations, computed)
    stored_summary = state.blobs.load_arrays(event.payload.arrays)
    return evaluator, stored_summary | _list_results(stored), summary | _list_results(computed)


def _list_results(plan: PlanArrays) -> Arrays:
    names = "point", "validated", "quantiles", "override_ids", "lock_ids"
    return {f"plan.{name}": getattr(plan, name) for name in names}
