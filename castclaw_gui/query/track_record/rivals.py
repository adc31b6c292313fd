"""Reads what the naive forecast, the vendors and the models gave when a version was made."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.explanation.stages import replay_recipes
from castclaw_gui.query.forecast_stages import sum_stage
from castclaw_gui.query.track_record.issued import get_naive_rows

NAIVE_MODELS = "naive", "seasonal-naive"


def index_stored_values(state: State) -> dict[int, ev.IssuedValues]:
    """Return the values that earlier updates stored, by version number."""
    events = state.list_events(ev.AnalysisCompleted, state.data_start_id)
    return {values.number: values for event in events for values in event.payload.issued}


def compute_issued_values(state: State, version: Version) -> ev.IssuedValues:
    """Return the other forecasts of the steps of `version`, from its own dataset."""
    task, origin = version.task.payload.task, version.task.payload.origin
    dataset = state.blobs.load_dataset(version.task.payload.dataset)
    rows = state.load_forecast_arrays(version).rows
    models = _compute_model_forecast(state, version)
    return ev.IssuedValues(
        number=version.forecast.number,
        grid=dataset.grid,
        naive=_to_cells(
            dataset.get_values(task.target, get_naive_rows(dataset.grid, rows, origin))
        ),
        models=() if models is None else _to_cells(models),
        vendors={
            name: _to_cells(dataset.get_published_values(name, rows, origin))
            for name in task.supplied_columns
        },
    )


def _to_cells(values: Floats) -> tuple[float | None, ...]:
    return tuple(float(value) if np.isfinite(value) else None for value in values)


def _compute_model_forecast(state: State, version: Version) -> Floats | None:
    """Return the forecast of the models alone, or None if none was run.

    It is the base of the recipe or, where that has a vendor, the mean of the models that were run.
    """
    task, recipe = version.task.payload.task, version.forecast.recipe
    if task.by:
        return None if task.prior_column else sum_stage(state, version, "unadjusted")
    base = recipe.base
    if not {name for name, _ in base} <= set(recipe.models):
        names = recipe.models or _list_run_models(state, version)
        base = tuple((name, 1 / len(names)) for name in names)
    elif not recipe.adjustments:
        return state.load_forecast_arrays(version).validated
    plain = Recipe(
        without_outliers=recipe.without_outliers,
        without=recipe.without,
        transforms=recipe.transforms,
        base=base,
    )
    points = replay_recipes(state, version, [plain]) if base else []
    return points[0] if points else None


def _list_run_models(state: State, version: Version) -> tuple[str, ...]:
    """Return the models that ran on the task of `version`, except for a naive reference."""
    tasks = state.list_events(ev.TaskSet, version.task.id)
    runs = state.list_events(ev.ModelRun, version.task.id)
    names = (run.payload.model for run in runs if not tasks or run.id < tasks[0].id)
    return tuple(dict.fromkeys(name for name in names if name not in NAIVE_MODELS))
