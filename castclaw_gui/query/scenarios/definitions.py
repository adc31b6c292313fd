"""The named scenarios of a project."""

from castclaw_gui.domain.commands import Scenario
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State


def list_definition_events(state: State) -> dict[str, ev.Event[ev.ScenarioDefined]]:
    """Return the latest definition or removal of each scenario, by its case-folded name."""
    events = state.list_events(ev.ScenarioDefined, state.data_start_id)
    return {event.payload.name.casefold(): event for event in events}


def list_named_scenarios(state: State) -> dict[str, Scenario]:
    """Return the scenarios in force, by case-folded name."""
    events = list_definition_events(state)
    return {key: scenario for key, event in events.items() if (scenario := event.payload.scenario)}
