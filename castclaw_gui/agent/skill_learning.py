"""Derives candidate skills from a finished run."""

from collections.abc import Iterator
from contextlib import suppress

from castclaw_gui.agent.retrieval import get_task_setting
from castclaw_gui.agent.run import Run
from castclaw_gui.context import skills
from castclaw_gui.domain.commands import Constraint
from castclaw_gui.domain.rule import Rule
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError


def save_skills(run: Run) -> None:
    """Add the run's decision and candidate skills to the library, if it has a project file."""
    state, path = run.state, run.record.path
    if not (path and state.stop_event and state.active):
        return
    text = f"{state.stop_event.payload.title}, {state.active.forecast.name}."
    lesson = skills.RunSummary(
        setting=get_task_setting(run),
        source=path.name,
        evidence=text,
        until=run.evaluator.now,
        decision=state.stop_event.payload.decision,
    )
    candidates = (
        skills.Skill(**dict(lesson) | {"evidence": evidence}, rule=rule, helped=helped)
        for rule, helped, evidence in _extract_rules(state)
    )
    # `retrieve_library_items` has already recorded any library error.
    with suppress(InvalidInputError):
        skills.propose_skills(candidates, lesson)


def _extract_rules(state: State) -> Iterator[tuple[Rule, bool, str]]:
    tested = {
        e.payload.version: e.payload.statement
        for e in state.list_events(ev.HypothesisTested, state.fresh_start_id)
    }
    recalled = {
        event.payload.rule
        for event in state.list_events(ev.LibraryItemRetrieved, state.fresh_start_id)
    }
    for version in state.versions:
        forecast = version.forecast
        if (
            version.status == "stale"
            or not forecast.verdict
            or forecast.verdict.outcome == "too_little"
        ):
            continue
        rule = tested.get(forecast.number) or next(reversed(forecast.recipe.adjustments), None)
        if (
            rule
            and rule.kind != "abnormal"
            and rule not in recalled
            and (rule.kind == "mix" or not rule.scope.end)
        ):
            yield rule, forecast.standing == "active", forecast.text
    for statement in state.statements:
        if isinstance(statement, Constraint) and not statement.scope.end:
            yield statement, True, "You set this constraint."
