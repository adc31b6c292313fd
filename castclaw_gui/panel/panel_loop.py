"""Runs a panel: the statistical forecast of its series, then the plan, then the total."""

import threading
from contextlib import suppress
from dataclasses import replace

import numpy as np

from castclaw_gui.agent import stopping
from castclaw_gui.agent.checks.suspect_values import create_suspect_finding
from castclaw_gui.agent.model_selection import NAIVE_RECIPE
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.steps.model_execution import evaluate_recipe
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.domain.arrays import pack_arrays
from castclaw_gui.domain.grid import Rows
from castclaw_gui.panel import totals
from castclaw_gui.panel.batches import RunPausedError
from castclaw_gui.panel.effects import ensure_effects
from castclaw_gui.panel.ensemble.statistical import ensure_statistical_forecast
from castclaw_gui.panel.findings import collect_findings
from castclaw_gui.panel.plan.compliance import create_plan_finding
from castclaw_gui.panel.plan.plan import Plan
from castclaw_gui.panel.plan.planner import Planner
from castclaw_gui.panel.plan.storage import add_up_plan, record_plan
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results


def run_panel_loop(run: Run, planner: Planner, pause: threading.Event) -> Steps[None]:
    """Continue a panel's run from the record's current state until it stops or `pause` is set."""
    with suppress(RunPausedError):
        yield from _run_panel(run, planner, pause)


def _publish_plan(
    run: Run, planner: Planner, plan: Plan, locations: Rows, cause: int
) -> Steps[Run]:
    """Publish `plan` as a version unless it is the active one. Return the run of its total."""
    state, arrays = run.state, plan.get_stored_arrays(run.state.statements)
    evaluator, summary = add_up_plan(state, planner.panel, plan.panel, locations, arrays)
    run = replace(run, evaluator=evaluator)
    if totals_cause := record_plan(run.record, arrays, locations, cause):
        content = run.record.store_blob(pack_arrays(summary))
        totalled = ev.TotalsComputed(title="Added up the series", arrays=content)
        event = run.record.add_event(totalled, totals_cause)
        reason = f"The sum of {len(arrays.point):,} series, each with its own checks and decision."
        is_first = state.get_last_id(ev.TotalsComputed) < state.fresh_start_id
        yield from publish_version(
            run, totals.TOTAL_RECIPE, "start" if is_first else "constraint", reason, event.id
        )
    return run


def _run_panel(run: Run, planner: Planner, pause: threading.Event) -> Steps[None]:
    state, panel = run.state, planner.panel
    cause = state.get_last_id(ev.TaskSet, ev.CommandsParsed)
    locations = np.array((yield from ensure_statistical_forecast(run, panel, pause, cause)))
    yield from ensure_effects(run, panel, cause)
    plan = planner.compute_plan(run.state, run.state.statements, locations)
    run = yield from _publish_plan(run, planner, plan, locations, cause)
    if state.find_last_event(ev.CheckRequested, state.get_last_id(ev.RunStopped)):
        text = "Each series has had every check. For more on one, forecast it alone."
        yield from run.record_event(ev.ReplySent(title="Note", text=text), cause)
    yield from evaluate_recipe(run, NAIVE_RECIPE, cause)
    results, findings = load_series_results(run.state), {}
    assert results
    named_findings = collect_findings(run, results)
    if suspect_finding := create_suspect_finding(run.state, panel.evaluator):
        named_findings["suspect values"] = suspect_finding
    if results.plan_event:
        named_findings["overrides and constraints"] = create_plan_finding(run.context, plan)
    for name, finding in named_findings.items():
        checked = ev.CheckCompleted(
            title=f"Check: {name}",
            text=finding.text,
            check=name,
            severity=finding.severity,
            facts={},
            actions=(),
        )
        findings[(yield from run.record_event(checked, run.active.event.id)).id] = finding
    is_revised = any(outcome.decision == "revise" for outcome in results.outcomes)
    yield from stopping.stop_run(run, "supported", findings, is_revised)
