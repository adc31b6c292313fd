"""The loop: run the checks, execute the best action, and stop with a reason."""

import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from castclaw_gui.agent import skill_learning, stopping
from castclaw_gui.agent.actions.action import REQUESTED_GAIN, Action
from castclaw_gui.agent.actions.model_trial import ModelTrialAction
from castclaw_gui.agent.actions.registry import get_action_identity
from castclaw_gui.agent.actions.similar_period import SimilarPeriodAction
from castclaw_gui.agent.active_constraints import partition_constraints
from castclaw_gui.agent.baseline import ensure_active_version
from castclaw_gui.agent.checks.check import compute_finding_key
from castclaw_gui.agent.checks.constraint_compliance import create_conflict_question
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.checks.registry import CHECKS
from castclaw_gui.agent.model_selection import NAIVE_RECIPE, list_task_models, list_untried_models
from castclaw_gui.agent.retrieval import retrieve_library_items
from castclaw_gui.agent.run import ModelFailedError, Run, Steps
from castclaw_gui.agent.steps.model_execution import evaluate_recipe
from castclaw_gui.agent.steps.validation import extend_validation, select_next_count
from castclaw_gui.llm.advice import choose_action
from castclaw_gui.project import events as ev
from castclaw_gui.project import format1_keys
from castclaw_gui.project.value_keys import compute_key

MIN_GAIN_PER_COST = 0.002
"""The minimum expected gain, as a fraction of the error, per unit of cost."""


class ActionOption(NamedTuple):
    """A proposed action, with the keys that identify a repeat of it."""

    action: Action
    finding: int
    """The id of the event that proposed it."""
    key: str
    format_1_key: str


def run_agent_loop(run: Run, pause: threading.Event) -> Steps[None]:
    """Continue the run from the record's current state until it stops.

    If `pause` is set, return between two actions; the next call resumes.
    """
    state = run.state
    cause = state.get_last_id(ev.TaskSet, ev.CommandsParsed)
    applied, conflicting = partition_constraints(run.context)
    if conflicting and not state.list_events(ev.Forecast, state.data_start_id):
        yield from stopping.record_question(
            run, create_conflict_question(run.context, applied, conflicting[0]), cause
        )
        return
    yield from ensure_active_version(run, cause)
    yield from evaluate_recipe(run, NAIVE_RECIPE, cause)
    yield from retrieve_library_items(run, cause)
    requested_checks = yield from _serve_requests(run)
    while not pause.is_set():
        findings = yield from _run_checks(run, requested_checks)
        requested_checks = {}
        options = _list_options(run, findings)
        if run.state.pinned_recipe:
            options = [o for o in options if o.action.gain >= REQUESTED_GAIN]
        eligible = [o for o in options if o.action.gain >= MIN_GAIN_PER_COST * o.action.cost]
        action_count = sum(
            e.payload.gain < REQUESTED_GAIN
            for e in run.state.list_events(ev.ActionStarted, run.state.get_last_id(ev.RunStopped))
        )
        if not eligible or (
            action_count >= _get_budget(run) and eligible[0].action.gain < REQUESTED_GAIN
        ):
            reason: ev.StopReason = (
                "budget" if eligible else "little_value" if options else "supported"
            )
            yield from stopping.stop_run(run, reason, findings)
            skill_learning.save_skills(run)
            return
        yield from _execute_option(run, (yield from _choose_option(run, eligible, findings)))


def _get_budget(run: Run) -> int:
    assert run.state.task
    return run.state.task.budget


def _run_checks(
    run: Run, requested: dict[str, int], may_extend: bool = True
) -> Steps[dict[int, Finding]]:
    """Run every check, and return the findings by event id.

    A finding is recorded again only if it has changed or its code is in `requested`. If
    `may_extend`, a finding that needs more windows extends the validation, and the checks restart.
    """
    latest = {
        e.payload.check: e
        for e in run.state.list_events(ev.CheckCompleted, run.state.fresh_start_id)
    }
    findings: dict[int, Finding] = {}
    for name, check in CHECKS.items():
        if run.cancel.is_set():
            raise CancelledError
        event, finding = latest.get(name), check.inspect(run.context)
        if finding is None and (name in requested or (event and event.payload.severity != "ok")):
            finding = Finding("There is nothing for this check to look at.")
        if finding is None:
            continue
        if finding.needs_more_windows and run.evaluator.windows.is_partial and may_extend:
            reason = f"The check of {check.title} needs them."
            count = select_next_count(run.evaluator.windows)
            yield from run.record.save()
            try:
                yield from extend_validation(run, run.active.event.id, reason, count)
            except ModelFailedError:
                may_extend = False
            return (yield from _run_checks(run, requested, may_extend))
        key = compute_finding_key(run.context, check, finding)
        if event is None or event.payload.key != key or name in requested:
            checked = ev.CheckCompleted(
                title=f"Check: {check.title}",
                text=finding.text,
                figure=finding.figure,
                check=name,
                key=key,
                severity=finding.severity,
                facts=finding.facts,
                actions=tuple(f"{a.text} ({_describe_gain(a)})" for a in finding.actions),
            )
            event = run.add_event(checked, requested.get(name, run.active.event.id))
        findings[event.id] = finding
    # A commit takes longer than most checks, so they share one.
    yield from run.record.save()
    return findings


def _describe_gain(action: Action) -> str:
    if action.gain >= REQUESTED_GAIN:
        return "you asked for it"
    return (
        "needed first" if action.gain >= 1 else f"expected gain {action.gain:.1%}"
    ) + f", cost {action.cost:g}"


def _create_option(run: Run, action: Action, finding: int) -> ActionOption:
    parts = get_action_identity(action, run.context)
    return ActionOption(
        action, finding, compute_key(*parts), format1_keys.compute_action_key(*parts)
    )


def _list_options(run: Run, findings: dict[int, Finding]) -> list[ActionOption]:
    """Return the actions not yet executed on the same evidence, by descending gain per cost."""
    state = run.state
    result_types = (
        ev.Forecast,
        ev.HypothesisTested,
        ev.ContextRetrieved,
        ev.AnalysisCompleted,
        ev.AdviceReceived,
        ev.ModelFailed,
    )
    start_id = _find_deduplication_start_id(run)
    finished = {event.cause for event in state.list_events_of_types(result_types, start_id)}
    # A candidate that had too few windows for any test is not rejected, so an update retries it.
    finished -= {
        event.cause
        for event in state.list_events(ev.Forecast, start_id)
        if event.id < state.fresh_start_id
        and (verdict := event.payload.verdict)
        and verdict.outcome == "too_little"
        and verdict.p_value is None
    }
    action_ids = {
        e.payload.key: e.id
        for e in state.list_events(ev.ActionStarted, start_id)
        if e.id in finished
    }
    options = [
        option
        for event, finding in findings.items()
        for option in (_create_option(run, action, event) for action in finding.actions)
        if action_ids.get(option.key, action_ids.get(option.format_1_key, 0))
        <= (state.fresh_start_id if option.action.is_repeated_on_update else 0)
    ]
    return sorted(options, key=lambda o: -o.action.gain / o.action.cost)


def _find_deduplication_start_id(run: Run) -> int:
    """Return the id of the earliest task since which at most a quarter of the windows are new."""
    state, windows = run.state, run.evaluator.windows
    anchor, first_origin = windows.fit_origins
    start_id = state.fresh_start_id
    for earlier, later in reversed(
        list(pairwise(e for e in state.list_events(ev.TaskSet) if e.payload.fresh))
    ):
        if (
            not later.payload.task.fitted
            or anchor - earlier.payload.origin > (anchor - first_origin) / 4
        ):
            break
        start_id = earlier.id
    return start_id


def _choose_option(
    run: Run, options: list[ActionOption], findings: dict[int, Finding]
) -> Steps[ActionOption]:
    """Return the first of `options` or, among near ties, the language model's choice."""
    near_ties = [
        o
        for o in options
        if o.action.gain / o.action.cost >= 0.5 * options[0].action.gain / options[0].action.cost
    ]
    if (
        len(near_ties) == 1
        or options[0].action.gain >= REQUESTED_GAIN
        or not run.has_language_model
    ):
        return options[0]
    texts = [f"{o.action.text} ({_describe_gain(o.action)})" for o in near_ties]
    advice = choose_action(
        texts,
        [findings[e].text for e in dict.fromkeys(o.finding for o in near_ties)],
        run.language_model,
        run.cancel,
    )
    for notice in run.language_model.take_notices():
        yield from run.record_event(ev.ReplySent(title="Language model", text=notice), None)
    if advice is None:
        return options[0]
    chosen = near_ties[advice.index]
    text = f"{chosen.action.text}. {advice.reason}".strip()
    yield from run.record_event(
        ev.AdviceReceived(
            title="The language model chose", text=text, exchanges=(advice.exchange,)
        ),
        chosen.finding,
    )
    return chosen


def _execute_option(run: Run, option: ActionOption) -> Steps[None]:
    action = option.action
    acted = ev.ActionStarted(
        title=action.text,
        text=f"{action.text}: {_describe_gain(action)}.",
        key=option.key,
        gain=action.gain,
        cost=action.cost,
    )
    event = yield from run.record_event(acted, option.finding)
    with suppress(ModelFailedError):
        yield from action.execute(run, event.id)


def _serve_requests(run: Run) -> Steps[dict[str, int]]:
    """Execute the requested actions, and return the request's event id for each requested check."""
    checks: dict[str, int] = {}
    for request in run.state.list_events(ev.CheckRequested, run.state.get_last_id(ev.RunStopped)):
        command = request.payload.command
        if request.id in run.state.cause_ids:
            continue
        if command.check == "similar":
            yield from _execute_option(
                run,
                _create_option(
                    run, SimilarPeriodAction(REQUESTED_GAIN, command.period), request.id
                ),
            )
        elif command.check == "models" or command.models:
            names = (
                list_task_models(run.context, command.models)
                if command.models
                else list_untried_models(run.context)
            )
            trials = Finding(
                "", actions=tuple(ModelTrialAction(name, REQUESTED_GAIN, 3) for name in names)
            )
            options = _list_options(run, {request.id: trials})
            for option in options if command.models else options[:1]:
                yield from _execute_option(run, option)
            if not options:
                yield from run.record_event(
                    ev.ReplySent(
                        title="No other model",
                        text="No such model suits this series and is still untried.",
                    ),
                    request.id,
                )
        else:
            codes = {None: CHECKS, "context": ("context", "covariates")}.get(
                command.check, (command.check or "",)
            )
            checks |= dict.fromkeys(codes, request.id)
    return checks
