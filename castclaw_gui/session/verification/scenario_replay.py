"""Recomputes the effects and the scenarios of a panel, and weather replays."""

from collections.abc import Iterator

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.commands import Scenario, WhatIf
from castclaw_gui.domain.planning.weather_replay import WeatherReplay
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.panel import scenarios
from castclaw_gui.panel.effects import ForecastEffects
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.plan.planner import Planner
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_arrays import decode_event_plan
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.query.scenarios.weather_report import compute_weather_replay
from castclaw_gui.session.verification.reproduction import (
    TOLERANCE,
    compute_margin,
    is_within_margin,
)
from castclaw_gui.system.errors import InvalidInputError


def is_effects_equal(state: State, panel: Panel, payload: ev.EffectsEstimated) -> bool:
    """Return whether the factors of `payload`, the last event of `state`, are reproduced."""
    computed = ForecastEffects.from_state(panel, state).compute_arrays()
    return _is_close(state.blobs.load_arrays(payload.arrays), computed)


def replay_scenario(
    state: State, planner: Planner, payload: ev.ScenarioPlanned
) -> Evaluator | None:
    """Return the evaluator of the total of `payload`, the last event of `state`.

    Return None if its numbers are not reproduced.
    """
    change, event = payload.change, state.events[-1]
    if not (load_series_results(state) and event.cause):
        return None
    if isinstance(change, WhatIf):
        change = Scenario(changes=(change,))
    if isinstance(change, Scenario):
        effects = ForecastEffects.from_state(planner.panel, state)
        scenario = scenarios.compute_what_if(state, effects, change)
    else:
        scenario = scenarios.compute_event_scenario(state, planner, change, event.cause)
    plan = decode_event_plan(state, payload.content, scenario.active.plan)
    stored, computed = (
        {name: getattr(arrays, name) for name in ("point", "validated", "quantiles")}
        for arrays in (plan, scenario.arrays)
    )
    factors = state.blobs.load_arrays(payload.arrays) if payload.arrays else {}
    is_equal = is_within_margin(stored, computed, compute_margin(computed["point"]))
    if is_equal and _is_close(factors, scenario.factors):
        return scenario.create_evaluator(planner.panel)
    return None


def check_weather_replays(state: State) -> Iterator[str]:
    """Yield a fault for each weather replay whose figures are not reproduced."""
    for event in state.list_events(ev.AnalysisCompleted):
        if stored := event.payload.weather_replay:
            try:
                computed = compute_weather_replay(state.get_state_at(event.id), stored.holidays)
            except InvalidInputError:
                computed = None
            if not (computed and _is_close(_list_figures(stored), _list_figures(computed))):
                yield f"The weather replay (event {event.id}) comes out differently."


def _list_figures(replay: WeatherReplay) -> Arrays:
    figures = [replay.normal_peak, replay.high_peak, replay.normal_energy, replay.high_energy]
    for year in replay.years:
        figures += [year.peak, year.energy, *year.monthly_peaks]
    return {"figures": np.array(figures)}


def _is_close(stored: Arrays, computed: Arrays) -> bool:
    return stored.keys() == computed.keys() and all(
        stored[name].shape == values.shape and np.allclose(stored[name], values, 10 * TOLERANCE)
        for name, values in computed.items()
    )
