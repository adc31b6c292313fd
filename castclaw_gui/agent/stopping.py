"""Ends a run: records its questions, its decision and a summary of the forecast's reliability."""

from concurrent.futures import CancelledError
from contextlib import suppress
from math import isclose

import numpy as np

from castclaw_gui.agent import holdout
from castclaw_gui.agent.baseline import publish_statement_changes
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.checks.skill import TIE_TOLERANCE, compute_skill
from castclaw_gui.agent.gate import CONCLUSIVE_WINDOW_COUNT, MIN_WINDOW_COUNT
from castclaw_gui.agent.model_selection import NAIVE_RECIPE
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import is_question_settled
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.forecasting.combination.descriptions import describe_combination
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_error import compute_series_error
from castclaw_gui.project.state import State
from castclaw_gui.query.status.trust import get_validation_error

STOP_REASON_TEXTS: dict[ev.StopReason, str] = {
    "supported": "no check leaves anything to try",
    "little_value": "a further action would have little expected value",
    "budget": "the action limit is reached",
    "needs_expert": "it needs your judgement",
    "user": "you stopped it",
}


def stop_run(
    run: Run, reason: ev.StopReason, findings: dict[int, Finding], is_revised: bool = False
) -> Steps[None]:
    """Record the questions of `findings`, the held-out scores and the decision.

    `is_revised` is true if any series of a panel was revised.
    """
    questions = []
    for event, finding in findings.items():
        if finding.is_deferrable and reason == "needs_expert":
            continue
        if finding.question and (
            question_id := (yield from _ensure_question(run, finding.question, event))
        ):
            questions.append(question_id)
            reason = "needs_expert" if finding.severity == "escalate" else reason
    if reason == "supported" and run.context.available_window_count < 2 * MIN_WINDOW_COUNT:
        reason = "little_value"
    # The recipe is final from here on, so the held-out rows may now be read.
    skill, window_count = compute_skill(run.context), run.context.independent_window_count
    warnings = yield from holdout.evaluate_held_out(run)
    expected, basis = _get_expected_error(run.state, run.evaluator)
    stopped = _create_decision(run.state, reason, is_revised).model_copy(
        update={
            "summary": _summarize_reliability(run, expected, basis, skill, window_count, findings),
            "expected_error": expected,
            "warnings": warnings,
            "questions": tuple(questions),
        }
    )
    yield from run.record_event(stopped, run.active.event.id)


def record_user_stop(run: Run) -> Steps[None]:
    """Record a stop by the user, after applying any pending constraints, which runs no model."""
    if run.state.active and not run.evaluator.task.by:
        with suppress(CancelledError):
            yield from publish_statement_changes(run)
    state = run.state
    stopped = _create_decision(state, "user")
    earlier = state.find_last_event(ev.RunStopped, state.active.event.id) if state.active else None
    if earlier:
        stopped = earlier.payload.model_copy(update=stopped.model_dump(exclude_unset=True))
    elif state.active:
        summary = (
            "The run was stopped before this forecast was validated."
            if state.window_count == 0
            else "The run was stopped before its checks were finished."
        )
        if state.task and (state.task.windows or state.task.split):
            summary += " This forecast is of the first held-out window."
        stopped = stopped.model_copy(
            update={
                "summary": summary,
                "expected_error": _get_expected_error(state, run.evaluator)[0],
            }
        )
    yield from run.record_event(stopped, state.get_last_id(ev.Message))


def _create_decision(
    state: State, reason: ev.StopReason, is_revised: bool = False
) -> ev.RunStopped:
    """Return the payload with the decision and the change since the previous run."""
    previous_stop_id = state.get_last_id(ev.RunStopped)
    previous_version = state.get_state_at(previous_stop_id).active
    is_revised |= any(
        e.payload.change == "revision" and e.payload.standing == "active"
        for e in state.list_events(ev.Forecast, max(previous_stop_id, state.fresh_start_id))
    )
    decision: ev.Decision = (
        "escalate" if reason == "needs_expert" else "revise" if is_revised else "keep"
    )
    if state.active is None:
        title, standing = "Stopped", "There is no forecast yet."
    else:
        title = {"keep": "Keep", "revise": "Revise to", "escalate": "Escalate"}[
            decision
        ] + f" {state.active.id}"
        standing = f"The forecast is {state.active.id}: {state.active.forecast.name}."
        if previous_version:
            standing += (
                " It has not changed."
                if previous_version.id == state.active.id
                else f" It replaces {previous_version.id}."
            )
    return ev.RunStopped(
        title=title,
        text=f"{standing} The run ended because {STOP_REASON_TEXTS[reason]}.",
        decision=decision,
        stop=reason,
    )


def record_question(
    run: Run, question: ev.QuestionAsked, cause: int
) -> Steps[ev.Event[ev.QuestionAsked]]:
    """Record `question`. In the stored format, one with no topic has its text in that field."""
    stored = question.model_copy(update={"topic": question.topic or question.text})
    return (yield from run.record_event(stored, cause))


def _find_question(
    state: State, question: ev.QuestionAsked, cause: int
) -> ev.Event[ev.QuestionAsked] | None:
    """Return the task's earlier event with the topic of `question`.

    A question with no topic is identified by its commands and the check of the event `cause`.
    """
    events = state.list_events(ev.QuestionAsked, state.fresh_start_id)
    if question.topic:
        return next((e for e in events if e.payload.topic == question.topic), None)
    checks = {
        e.id: e.payload.check for e in state.list_events(ev.CheckCompleted, state.fresh_start_id)
    }
    identity = checks[cause], question.commands
    return next(
        (e for e in events if (checks.get(e.cause or 0), e.payload.commands) == identity), None
    )


def _ensure_question(run: Run, question: ev.QuestionAsked, cause: int) -> Steps[int | None]:
    """Record `question` if it is new. Return its event id, or None if it has been answered."""
    state = run.state
    earlier = _find_question(state, question, cause)
    if earlier is None:
        return (yield from record_question(run, question, cause)).id
    return None if is_question_settled(state, earlier.id) else earlier.id


def _get_expected_error(state: State, evaluator: Evaluator) -> tuple[float | None, str]:
    """Return the expected error and a description of its source.

    It is the held-out score or that of the version before any revision, never a score that selected
    a candidate.
    """
    assert state.task and state.active
    metric = state.task.metric
    if state.score_event:
        return state.score_event.payload.scores.get(
            metric
        ), "on held-out windows that the run never saw"
    source, is_revised = state.active, False
    for version in state.versions:
        if version.status in ("active", "superseded"):
            forecast = version.forecast
            # A simple reference that replaced the blend won by more than selection explains.
            is_replacement = (
                forecast.recipe.base == NAIVE_RECIPE.base != source.forecast.recipe.base
            )
            if is_revised := forecast.change in ("revision", "carried") and not is_replacement:
                break
            source = version
    error, horizon_error = source.forecast.scores.get(metric), source.forecast.horizon_error
    basis = (
        f"the recent error of {source.id}, before any revision was picked on those windows"
        if is_revised
        else "on the recent validation windows"
    )
    if error is None or horizon_error is None or isclose(error, horizon_error, rel_tol=0.1):
        return error, basis
    names = [kind.name for kind in evaluator.periods.horizon_kinds] or ["special periods"]
    kinds = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
    return horizon_error, f"as the horizon holds {kinds}, against {format_number(error)}, {basis}"


def _describe_trust(window_count: int, available_count: int, has_passed_checks: bool) -> str:
    windows = format_count(window_count, "past window")
    if available_count < 2 * MIN_WINDOW_COUNT:
        return f"Treat this forecast with caution: only {windows} could test it."
    if has_passed_checks:
        return f"This forecast held up in {windows}."
    return "Use this forecast with care."


def _summarize_reliability(
    run: Run,
    expected: float | None,
    basis: str,
    skill: float,
    window_count: int,
    findings: dict[int, Finding],
) -> str:
    state, metric = run.state, run.evaluator.task.metric
    unresolved_count = sum(
        finding.severity in ("warning", "escalate") for finding in findings.values()
    )
    if expected is None:
        return (
            "This forecast could not be validated: there is too little history to tell how far to"
            " trust it."
        )
    available_count = run.context.available_window_count
    trust = _describe_trust(window_count, available_count, not unresolved_count and skill > 0)
    unit = "%" * ("ape" in metric)
    shown = None if state.score_event else get_validation_error(run.active)
    if shown is not None and format_number(shown) != format_number(expected):
        basis = (
            "on the recent validation windows. Revisions were picked on those; before any, it was"
            f" {format_number(expected)}{unit}"
        )
        expected = shown
    size = f"{format_number(expected)}{unit}"
    if run.evaluator.task.by:
        size += " for the total of all series"
        if (series_error := compute_series_error(state)) is not None:
            size += f" and {format_number(series_error)}{unit} per series"
    parts = [trust, f"Expect an error ({metric.upper()}) of about {size}, {basis}."]
    if skill > 0:
        margin = (
            f"{skill:.0%} more accurate than" if skill >= TIE_TOLERANCE else "about as accurate as"
        )
        subject = "the total" if run.evaluator.task.by else "it"
        parts.append(f"In validation {subject} was {margin} seasonal naive.")
    elif not np.isnan(skill):
        parts.append("No model beat seasonal naive, which repeats the last cycle.")
    verdicts = [
        v.forecast.verdict.outcome
        for v in state.versions
        if v.forecast.verdict and v.status != "stale"
    ]
    if verdicts:
        parts.append(
            f"Of {format_count(len(verdicts), 'revision')} tested, {verdicts.count('better')}"
            " passed."
        )
    if available_count * 2 / 3 < CONCLUSIVE_WINDOW_COUNT and "better" not in verdicts:
        parts.append("There is too little history to tell whether a modest revision would help.")
    if not run.evaluator.task.by and run.recipe.is_supplied and not run.evaluator.task.split:
        parts += filter(None, [describe_combination(run.recipe, run.context.evaluation)])
    if run.recipe.overrides:
        parts.append("Your overrides are not part of that validation.")
    parts.append(
        f"{format_count(unresolved_count, 'warning')} from the checks"
        f" {'is' if unresolved_count == 1 else 'are'}"
        " unresolved."
        if unresolved_count
        else "The checks left nothing unresolved."
    )
    return " ".join(parts)
