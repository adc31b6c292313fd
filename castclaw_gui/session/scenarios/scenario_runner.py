"""Executes the commands about scenarios, and keeps the named ones up to date."""

from collections.abc import Callable

from castclaw_gui.agent import what_if
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.domain import commands as cmd
from castclaw_gui.panel.scenarios import publish_what_if
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.query.scenarios.comparison import compare_scenarios, describe_comparison
from castclaw_gui.query.scenarios.definitions import list_definition_events
from castclaw_gui.query.scenarios.weather_report import build_replay_event, compute_weather_replay
from castclaw_gui.session.scenarios.scenario_commands import is_definition, release_name
from castclaw_gui.system.errors import InvalidInputError

ScenarioCommand = cmd.WhatIf | cmd.Scenario | cmd.CompareScenarios | cmd.ReplayWeather


def run_scenario_command(
    record: Record, create_run: Callable[[], Run], command: ScenarioCommand, cause: int
) -> Steps[None]:
    """Execute `command`. A named scenario needs nothing here: `refresh_scenarios` evaluates it."""
    state = record.state
    match command:
        case cmd.CompareScenarios():
            text = describe_comparison(figures := compare_scenarios(state))
            evidence = tuple(state.versions[int(f.version[1:]) - 1].event.id for f in figures)
            record.add_event(ev.ReplySent(title="Scenarios", text=text, evidence=evidence), cause)
        case cmd.ReplayWeather():
            replay = compute_weather_replay(state)
            record.add_event(build_replay_event(state, replay), cause)
        case cmd.WhatIf() if state.active:
            yield from _answer_what_if(create_run(), cmd.Scenario(changes=(command,)), cause)
        case cmd.Scenario(name="") if state.active:
            yield from _answer_what_if(create_run(), command, cause)
    yield from record.save()


def is_shown_in_tab(command: ScenarioCommand) -> bool:
    """Return whether a window answers `command` on its tab of scenarios."""
    return not isinstance(command, cmd.WhatIf | cmd.Scenario) or is_definition(command)


def _answer_what_if(run: Run, scenario: cmd.Scenario, cause: int) -> Steps[None]:
    version, text = yield from _publish_scenario(run, scenario, cause)
    evidence = (version.id,) if version else ()
    run.record.add_event(ev.ReplySent(title="What if", text=text, evidence=evidence), cause)


def _publish_scenario(
    run: Run, scenario: cmd.Scenario, cause: int
) -> Steps[tuple[ev.Event[ev.Forecast] | None, str]]:
    """Return the version of `scenario`, if it gets one, and the reply."""
    if run.evaluator.task.by:
        return (yield from publish_what_if(run, scenario, cause))
    version = yield from what_if.publish_scenario(run, scenario, cause)
    return version, version.payload.text


def refresh_scenarios(record: Record, create_run: Callable[[], Run]) -> Steps[None]:
    """Evaluate each named scenario that is new, or older than the active version."""
    state = record.state
    if not (state.active and state.stop_event):
        return
    naming_ids = {e.payload.name.casefold(): e.id for e in state.list_events(ev.VersionNamed)}
    for key, definition in list_definition_events(state).items():
        naming_id, scenario = naming_ids.get(key, 0), definition.payload.scenario
        if scenario and naming_id < max(definition.id, state.active.event.id):
            is_new = naming_id < definition.id
            yield from _evaluate_named_scenario(create_run(), scenario, definition.id, is_new)
            yield from record.save()


def _evaluate_named_scenario(
    run: Run, scenario: cmd.Scenario, cause: int, is_new: bool
) -> Steps[None]:
    name, record = scenario.name, run.record
    try:
        what_if.validate_scenario(scenario, run.state.task, run.state.columns)
        version, _ = yield from _publish_scenario(run, scenario, cause)
    except InvalidInputError as error:
        release_name(record, name, f"The scenario “{name}” has no numbers now. {error}", cause)
        return
    assert version
    number = version.payload.number
    text = f"The scenario “{name}” is {'now ' * (not is_new)}v{number}. {version.payload.text}"
    named = ev.VersionNamed(title=f"Named v{number}", text=text, number=number, name=name)
    record.add_event(named, version.id)
