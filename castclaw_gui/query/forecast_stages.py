"""The total of many series as it was before the agent's and the analyst's changes."""

from typing import Literal

import numpy as np

from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_arrays import get_outcome, stack_series_arrays
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version

ForecastStage = Literal["validated", "unadjusted"]
""""validated" excludes overrides; "unadjusted" also excludes the agent's adjustments."""


def sum_stage(state: State, version: Version, stage: ForecastStage) -> Floats | None:
    """Return the version's total by step at `stage`, or None if format 1 did not keep it."""
    state = state.get_state_at(version.event.id)
    totals = state.find_last_event(ev.TotalsComputed)
    if totals is None:
        return None
    if (results := load_series_results(state, version)) and results.stages:
        return np.asarray(results.stages[stage].sum(axis=0)[: results.final.shape[1]])
    batches = {
        event.id: event.payload
        for event in state.list_events(ev.SeriesChecked, state.fresh_start_id)
    }
    outcome_locations = {
        outcome.orders: (event_id, index)
        for event_id, batch in batches.items()
        for index, outcome in enumerate(batch.outcomes)
    }
    forecasts = []
    for event_id, index in state.blobs.load_arrays(totals.payload.arrays)["places"].tolist():
        if event_id in batches and batches[event_id].outputs:
            forecasts.append(stack_series_arrays(state, [(event_id, index)], stage)[0])
            continue
        # Format 1 has only final forecasts, among them often an earlier one with no override.
        orders = get_outcome(state, (event_id, index)).orders
        statements = tuple(s for s in orders.statements if not isinstance(s, Override))
        location = outcome_locations.get(orders.model_copy(update={"statements": statements}))
        if not location or (
            stage == "unadjusted" and get_outcome(state, location).decision != "keep"
        ):
            return None
        forecasts.append(stack_series_arrays(state, [location], "point")[0, -1])
    return np.asarray(np.sum(forecasts, axis=0)[: len(state.load_forecast_arrays(version).rows)])


def has_overrides(state: State, version: Version) -> bool:
    """Return whether an override was in force when `version` of many series was made."""
    return any(isinstance(s, Override) for s in state.get_state_at(version.event.id).statements)
