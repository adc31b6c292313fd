"""Loads what each forecaster gave on the task's past windows. No model runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.column_names import COLUMN_PREFIX
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.recipe import PRIOR, Mix, Recipe
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.sources.source import read_column_at
from castclaw_gui.query.sources.version_arrays import load_version_arrays

type ForecasterKind = Literal["delivered", "supplied", "model"]
type Basis = Literal["validation", "held_out", "history"]
"""The recent validation windows, the held-out ones, or every past window."""
DELIVERED_NAME = "delivered forecast"


@dataclass(frozen=True, eq=False)
class Forecaster:
    """One forecaster's values, as series by windows by steps, with NaN where it has none."""

    name: str
    kind: ForecasterKind
    point: Floats
    quantiles: Floats | None = None
    """The deciles, in one more axis. They are loaded only for the pinball loss."""
    is_used: bool = True
    """Whether it is part of the active version."""
    seconds: float = 0.0
    event: int = 0


@dataclass(frozen=True, eq=False)
class PastForecasts:
    """Every forecaster of the active version's task, with the actuals in the same shape."""

    cells: WindowCells
    actual: Floats
    forecasters: tuple[Forecaster, ...]
    naive_error: float
    held_out_origins: Rows

    @property
    def default_basis(self) -> Basis:
        """The held-out windows if there are any, else the validation windows."""
        return "held_out" if len(self.held_out_origins) else "validation"

    def get_basis_mask(self, basis: Basis) -> Mask:
        """Return whether each window belongs to `basis`, with an axis for the steps."""
        windows = self.cells.windows
        mask = np.isin(windows.origins, self.held_out_origins) & (basis != "validation")
        if basis == "validation":
            mask[windows.scored] = True
        elif basis == "history":
            mask[windows.precedent_count : windows.anchor] = True
        return mask[:, None]


def load_past_forecasts(state: State) -> PastForecasts | None:
    """Return the past forecasts for the active version, or None if there is no such version."""
    if (version := state.active) is None:
        return None
    task, held_out = version.task.payload.task, state.held_out
    evaluator = Evaluator(task, state.load_version_dataset(version), load_calendars(state))
    evaluator.set_window_count(state.window_count)
    cells, arrays = evaluator.all_cells, load_version_arrays(state, version)
    if not arrays.series:
        actual = _read_actuals(evaluator)
        forecasters = (
            *_list_supplied(evaluator, version),
            *_list_models(state, evaluator, version),
        )
    else:
        actual = _read_series(cells, task.target)
        forecasters = tuple(
            Forecaster(name, "supplied", _read_series(cells, name), event=version.task.id)
            for name in task.supplied_columns
        )
    origins, total = cells.windows.origins, arrays.total
    point = _align_windows(arrays.past_point[: len(actual)], total.past_origins, cells)
    quantiles = _align_windows(total.past_quantiles[None], total.past_origins, cells)
    if held_out:
        values = np.full((len(actual), *held_out.rows.shape), np.nan)
        values[:, held_out.rows >= 0] = arrays.read_windows(held_out)[0][: len(actual)]
        indices, step_count = np.searchsorted(origins, held_out.origins), values.shape[2]
        point[:, indices, :step_count] = values
        quantiles[:, indices, :step_count] = held_out.quantiles
    has_quantiles = task.metric == "pinball" and not arrays.series
    delivered = Forecaster(
        DELIVERED_NAME,
        "delivered",
        point,
        quantiles if has_quantiles else None,
        event=version.event.id,
    )
    held_out_origins = held_out.origins if held_out else origins[:0]
    return PastForecasts(
        cells, actual, (delivered, *forecasters), evaluator.naive_error, held_out_origins
    )


def _read_actuals(evaluator: Evaluator) -> Floats:
    """Return the actuals that the run saw, then those of the held-out windows."""
    windows = evaluator.windows
    actual = evaluator.dataset.get_values(evaluator.task.target, windows.rows)
    actual[: windows.anchor] = evaluator.cells.actual[: windows.anchor]
    return actual[None]


def _read_series(cells: WindowCells, name: str) -> Floats:
    rows = cells.windows.rows
    return read_column_at(cells.dataset, name, rows.ravel()).reshape(-1, *rows.shape)


def _align_windows(values: Floats, origins: Rows, cells: WindowCells) -> Floats:
    """Return `values`, whose second axis has `origins`, on the windows of `cells`."""
    windows = cells.windows
    aligned = np.full((len(values), *windows.rows.shape, *values.shape[3:]), np.nan)
    _, targets, sources = np.intersect1d(windows.origins, origins, return_indices=True)
    step_count = min(values.shape[2], aligned.shape[2])
    aligned[:, targets, :step_count] = values[:, sources, :step_count]
    return aligned


def _list_supplied(evaluator: Evaluator, version: Version) -> Iterator[Forecaster]:
    task, recipe = evaluator.task, version.forecast.recipe
    for name in task.supplied_columns:
        quantiles = None
        if task.metric == "pinball":
            alone = Recipe(base=((COLUMN_PREFIX + name, 1.0),))
            quantiles = evaluator.evaluate(alone, held_out=True).quantiles[None]
        point = evaluator.all_cells.get_column(name)[None]
        is_used = _is_column_used(name, recipe, task.supplied_columns)
        yield Forecaster(name, "supplied", point, quantiles, is_used, event=version.task.id)


def _is_column_used(name: str, recipe: Recipe, supplied_columns: Sequence[str]) -> bool:
    mixed = (member for a in recipe.adjustments if isinstance(a, Mix) for member in a.members)
    members = {member for member, _ in (*recipe.base, *mixed)}
    if recipe.combination:
        weights = {n.removeprefix(COLUMN_PREFIX): weight for n, weight in recipe.own_weights}
        return not weights or weights.get(name, 0) > 0
    return COLUMN_PREFIX + name in members or (PRIOR in members and name == supplied_columns[0])


def _list_models(state: State, evaluator: Evaluator, version: Version) -> Iterator[Forecaster]:
    """Yield each model that has run, on the active version's input or else on the plain input."""
    runs = {event.payload.key: event for event in state.list_events(ev.ModelRun)}
    active, cells = version.forecast.recipe, evaluator.all_cells
    for model in dict.fromkeys(event.payload.model for event in runs.values()):
        recipes = active.with_single_model(model), Recipe(base=((model, 1),))
        recipe = next((r for r in recipes if evaluator.list_jobs(r)[0].key in runs), None)
        if recipe is None:
            continue
        jobs = evaluator.list_jobs(recipe, held_out=True)
        stored_jobs = [job for job in jobs if job.key in runs]
        for job in stored_jobs:
            evaluator.set_output(job, state.blobs.load_arrays(runs[job.key].payload.arrays))
        evaluation = evaluator.evaluate(recipe, held_out=len(jobs) == len(stored_jobs) > 1)
        origins, run = evaluation.cells.windows.origins, runs[jobs[0].key]
        point = _align_windows(evaluation.point[None], origins, cells)
        if len(stored_jobs) < len(jobs):
            # One held-out window is not compared with all of them.
            point[:, cells.windows.anchor] = np.nan
        forecaster = Forecaster(
            model, "model", point, None, model in active.models, run.payload.seconds, run.id
        )
        if evaluator.task.metric == "pinball":
            quantiles = _align_windows(evaluation.quantiles[None], origins, cells)
            forecaster = replace(forecaster, quantiles=quantiles)
        yield forecaster
