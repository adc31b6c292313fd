"""Produces each series' statistical forecast: with hypotheses, without overrides or constraints."""

import json
import threading
import zlib
from collections import defaultdict
from collections.abc import Sequence

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.domain.arrays import pack_arrays
from castclaw_gui.domain.commands import Hypothesis
from castclaw_gui.domain.planning.ensemble_recipe import EnsembleRecipe
from castclaw_gui.domain.recipe import describe_members
from castclaw_gui.forecasting.environment import get_environment
from castclaw_gui.panel.ensemble.composition import Ensemble, load_ensemble
from castclaw_gui.panel.ensemble.decisions import select_recipe
from castclaw_gui.panel.ensemble.inputs import EnsembleInputs, create_ensemble_inputs
from castclaw_gui.panel.ensemble.member_runs import ensure_member_runs, list_members
from castclaw_gui.panel.ensemble.outcomes import create_outcomes
from castclaw_gui.panel.ensemble.scores import compute_leaderboard
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.pooling import ensure_series_runs
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_arrays import OutcomeLocation
from castclaw_gui.project.state import State
from castclaw_gui.project.value_keys import compute_key

BATCH_SIZE = 2000
"""The series in one `SeriesChecked` event."""
NON_INPUT_FIELDS = (
    "budget", "outputs", "quantiles", "floor", "ceiling", "returning", "reference", "central_total",
)  # fmt: skip
"""The task's fields on which no member's forecast of a series depends."""


def ensure_statistical_forecast(
    run: Run, panel: Panel, pause: threading.Event, cause: int
) -> Steps[list[OutcomeLocation]]:
    """Return the location of each series' outcome, computing only what is not yet stored.

    Raise RunPausedError if `pause` is set while work is pending.
    """
    inputs, state = create_ensemble_inputs(panel, run.state), run.state
    if not panel.task.ensemble:
        return (yield from ensure_series_runs(run, inputs, pause, cause))
    hypotheses = [s for s in state.statements if isinstance(s, Hypothesis) and not s.is_one_off]
    settings = panel.task.floor, "floor" in panel.task.proposed, panel.task.ceiling
    key = compute_key(settings, inputs.abnormal_periods, hypotheses)
    earlier = state.list_events(ev.EnsembleBuilt, state.fresh_start_id)
    built_id = next((event.id for event in earlier if event.payload.key == key), None)
    if built_id is None:
        built_id = yield from _build_ensemble(run, inputs, hypotheses, key, pause, cause)
    return [
        (event.id, index)
        for event in run.state.list_events(ev.SeriesChecked, built_id)
        if event.cause == built_id
        for index in range(len(event.payload.outcomes))
    ]


def _compute_input_key(state: State, inputs: EnsembleInputs) -> str:
    assert state.task_event
    task = inputs.panel.task
    holidays = inputs.table.problem.holidays
    return compute_key(
        task.model_dump(mode="json", exclude={*NON_INPUT_FIELDS, "models", "proposed"}),
        [field in task.proposed for field in ("closed", "cumulative")],
        state.task_event.payload.dataset,
        inputs.abnormal_periods,
        None if holidays is None else holidays.tolist(),
    )


def _build_ensemble(
    run: Run,
    inputs: EnsembleInputs,
    hypotheses: Sequence[Hypothesis],
    key: str,
    pause: threading.Event,
    cause: int,
) -> Steps[int]:
    """Run the members and the gate, record the forecast, and return its `EnsembleBuilt` id."""
    members = list_members(inputs.panel.task, run.evaluator.dataset.grid)
    input_key = _compute_input_key(run.state, inputs)
    # The aggregates come first, so that a member that fails on them is left out of the series too.
    aggregate_run_ids: tuple[int, ...] = ()
    if len(table := inputs.aggregate_table) and not inputs.is_cumulative.any():
        aggregate_key = compute_key(input_key, inputs.panel.task.returning)
        aggregate_run_ids = yield from ensure_member_runs(
            run, table, members, aggregate_key, pause, cause
        )
    run_ids = yield from ensure_member_runs(run, inputs.table, members, input_key, pause, cause)
    ensemble = load_ensemble(run.state, inputs, run_ids, aggregate_run_ids)
    recipe = yield from select_recipe(run, ensemble, hypotheses, cause)
    built_id = _add_forecast(run, ensemble, recipe, key, run_ids, aggregate_run_ids, cause)
    yield from run.record.save()
    return built_id


def _add_forecast(
    run: Run,
    ensemble: Ensemble,
    recipe: EnsembleRecipe,
    key: str,
    run_ids: tuple[int, ...],
    aggregate_run_ids: tuple[int, ...],
    cause: int,
) -> int:
    """Add the `EnsembleBuilt` event and its batches of series, and return its id."""
    record, numbers, seconds = (
        run.record,
        ensemble.compute_numbers(recipe),
        defaultdict[str, float](float),
    )
    for event in run.state.list_events(ev.ModelRun):
        if event.id in run_ids:
            seconds[event.payload.model] += event.payload.seconds
    leaderboard = compute_leaderboard(ensemble, recipe, numbers["point"], seconds)
    shares = tuple((entry.name, entry.weight) for entry in leaderboard if entry.name in seconds)
    text = f"Averaged over all series, the forecast comes from: {describe_members(shares)}."
    if ensemble.central_shares[-1]:
        text += " Their sum fell short of the forecast of the total, so they are raised towards it."
    for period in ensemble.inputs.abnormal_periods:
        text += f" The period {period.describe()} is left out of every series."
    built = ev.EnsembleBuilt(
        title="Combined the models",
        text=text,
        key=key,
        runs=run_ids,
        aggregate_runs=aggregate_run_ids,
        recipe=recipe,
        leaderboard=leaderboard,
    )
    built_id, outcomes = (
        record.add_event(built, cause).id,
        create_outcomes(ensemble, recipe, numbers),
    )
    for start in range(0, len(outcomes), BATCH_SIZE):
        stop = min(start + BATCH_SIZE, len(outcomes))
        checked = ev.SeriesChecked(
            title=f"Checked {stop:,} of {len(outcomes):,} series",
            outcomes=tuple(outcomes[start:stop]),
            arrays=record.store_blob(pack_arrays({n: a[start:stop] for n, a in numbers.items()})),
            content=record.store_blob(zlib.compress(json.dumps([[]] * (stop - start)).encode())),
            outputs=record.store_blob(pack_arrays({})),
            environment=get_environment(ensemble.points),
            left=len(outcomes) - stop,
        )
        record.add_event(checked, built_id)
    return built_id
