"""Estimates the remaining time of a run."""

from castclaw_gui.agent.model_selection import get_starting_weights
from castclaw_gui.agent.run import Run
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State


def estimate_remaining_seconds(run: Run) -> float | None:
    """Estimate the remaining seconds from the pending models or series and the rate so far."""
    state = run.state
    if run.evaluator.task.by:
        return _estimate_panel_seconds(state)
    seconds_by_model = {
        e.payload.model: e.payload.seconds
        for e in state.list_events(ev.ModelRun, state.fresh_start_id)
    }
    blend = get_starting_weights(run.context)
    seconds_per_cost = (sum(seconds_by_model.values()) + 1) / (
        sum(model_registry.get_spec(name).cost for name in seconds_by_model) + 2
    )
    return 1 + seconds_per_cost * sum(
        model_registry.get_spec(name).cost for name in blend if name not in seconds_by_model
    )


def _estimate_panel_seconds(state: State) -> float | None:
    if state.task and state.task.ensemble:
        # The slowest members run last, in jobs of equal size.
        last_run = state.find_last_event(ev.ModelRun, state.get_last_id(ev.TaskSet))
        return 1 + last_run.payload.seconds * last_run.payload.pending_count if last_run else None
    batches = state.list_events(
        ev.SeriesChecked,
        state.get_last_id(ev.TaskSet, ev.CommandsParsed, ev.PooledCorrectionTested),
    )
    if len(batches) < 2:
        return None
    first, last = batches[0], batches[-1]
    seconds_per_series = (last.time - first.time).total_seconds() / max(
        1, first.payload.left - last.payload.left
    )
    return seconds_per_series * last.payload.left
