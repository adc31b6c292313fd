"""The forecast with other values of its covariates, as a scenario beside it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.steps.model_execution import ensure_outputs, evaluate_recipe
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.data.join import join_datasets
from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.column_names import format_name_list, require_column
from castclaw_gui.domain.commands import Scenario, WhatIf
from castclaw_gui.domain.dataset import Dataset, Floats, Vintages
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.recipe import Mix, Recipe, Weights
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluator import Evaluator, PredictionJob
from castclaw_gui.forecasting.model_input import build_model_input
from castclaw_gui.forecasting.model_keys import compute_scenario_key
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.units import split_unit
from castclaw_gui.query.wording.phrases import format_quantity
from castclaw_gui.system.errors import InvalidInputError

MIN_DRIVER_CORRELATION = 0.5


def validate_what_if(change: WhatIf, task: Task | None, columns: list[str]) -> WhatIf:
    """Return `change` with its column's exact name. Raise an error if `task` does not allow it."""
    task = _require_forecast(task)
    if (name := require_column(change.column, columns)) not in task.known:
        raise InvalidInputError(
            f"{name} is not known ahead, so no forecast depends on it;"
            f" {format_name_list(task.known) or 'no column'} is."
        )
    return change.model_copy(update={"column": name})


def change_values(change: WhatIf, values: Floats) -> Floats:
    """Return the covariate's `values` under `change`."""
    if change.value is not None:
        return np.full(values.shape, change.value)
    return values + np.abs(values) * (change.percent or 0) / 100 + (change.amount or 0)


def validate_scenario(scenario: Scenario, task: Task | None, columns: list[str]) -> Scenario:
    """Return `scenario` with exact column names. Raise an error if `task` does not allow it."""
    _require_forecast(task)
    if not (scenario.changes or scenario.dataset):
        raise InvalidInputError("A scenario needs a change or a file; give --what-if.")
    changes = tuple(validate_what_if(change, task, columns) for change in scenario.changes)
    return scenario.model_copy(update={"changes": changes})


def _require_forecast(task: Task | None) -> Task:
    if task is None or task.windows or task.split:
        raise InvalidInputError("A what-if needs a forecast, with no backtest or split.")
    return task


def load_scenario_file(state: State, scenario: Scenario, data: Dataset) -> Dataset | None:
    """Return the known covariates of the scenario's file on the rows of `data`, or None."""
    if not (scenario.dataset and state.task):
        return None
    table = state.blobs.load_dataset(scenario.dataset)
    names = {name: name for name in table.columns if name in state.task.known}
    # Without its own series' values, `data` lets a column for all series replace them.
    parts = data.parts and replace(data.parts, columns={})
    joined = join_datasets(replace(data, parts=parts), table, names)[0]
    return replace(joined, columns={name: joined.columns[name] for name in names})


def create_scenario_evaluator(evaluator: Evaluator, change: WhatIf) -> Evaluator:
    """Return an evaluator with `change` in the horizon, as `Forecast.what_if` was computed."""
    cells = evaluator.cells
    where = cells.get_scope_mask(change.scope)[-1]
    rows, old = cells.windows.rows[-1][where], cells.get_column(change.column)[-1][where]
    return _with_values(evaluator, {change.column: (rows, change_values(change, old))})


def _with_values(evaluator: Evaluator, updates: Mapping[str, tuple[Rows, Floats]]) -> Evaluator:
    """Return an evaluator whose columns have the values of `updates` at their rows."""
    data = evaluator.unmasked_dataset
    columns, vintages = dict(data.columns), dict(data.vintages)
    for name, (rows, values) in updates.items():
        rows, values = rows[rows < len(data)], values[rows < len(data)]
        columns[name] = columns[name].copy()
        columns[name][rows] = values
        if issued := vintages.get(name):
            index = np.searchsorted(issued.known_from, evaluator.anchor, "right")
            parts = zip(
                (issued.rows, issued.known_from, issued.values),
                (rows, np.full(len(rows), evaluator.anchor), values),
                strict=True,
            )
            vintages[name] = Vintages(
                *(np.insert(existing, index, inserted) for existing, inserted in parts)
            )
    changed = replace(data, columns=columns, vintages=vintages)
    return Evaluator(evaluator.task, changed, evaluator.holiday_source, evaluator.windows)


class ScenarioInputs:
    """The inputs of a scenario of one series, whose models run only at the run's own origin.

    The caller gives `original` the outputs of a recipe, and passes the output of each of
    `list_jobs(recipe)` to `set_outputs`. `evaluator` then evaluates the recipe under the scenario.
    """

    def __init__(self, state: State, original: Evaluator, scenario: Scenario) -> None:
        self.original, anchor, cells = original, original.anchor, original.cells
        problem, rows = original.get_problem()[0], cells.windows.rows[-1]
        # These include the values with which a partly known column is continued.
        known = build_model_input(problem, anchor).known[:, -problem.steps :]
        old = dict(zip(problem.known, known, strict=True))
        new: dict[str, Floats] = {}
        self.covered_count = 0
        """The number of steps of the horizon for which the scenario's file has a value."""
        if table := load_scenario_file(state, scenario, original.unmasked_dataset):
            for name in table.columns:
                values = table.get_values(name, anchor + np.arange(problem.steps))
                new[name] = np.where(np.isnan(values), old[name], values)
                covered_count = np.count_nonzero(~np.isnan(table.get_values(name, rows)))
                self.covered_count = max(self.covered_count, int(covered_count))
        for change in scenario.changes:
            if change.column not in old:
                raise InvalidInputError(f"{change.column} is not known ahead.")
            values = new.setdefault(change.column, old[change.column].copy())
            steps = rows[cells.get_scope_mask(change.scope)[-1]] - anchor
            values[steps] = change_values(change, values[steps])
        self._values = tuple(
            (name, values)
            for name, values in new.items()
            if not np.array_equal(values, old[name], equal_nan=True)
        )
        step_rows = anchor + np.arange(problem.steps)
        self.evaluator = _with_values(original, {n: (step_rows, v) for n, v in self._values})
        self._problems: dict[Problem, Problem] = {}

    def list_jobs(self, recipe: Recipe) -> dict[str, PredictionJob]:
        """Return a job for each model of `recipe` that reads covariates, by its original's key."""
        jobs, anchor = {}, self.original.anchor
        for job in self.original.list_jobs(recipe) if self._values else ():
            if model_registry.get_spec(job.model).supports_covariates or recipe.transforms:
                problem = self._problems.setdefault(
                    job.problem, replace(job.problem, scenario_values=self._values)
                )
                key = compute_scenario_key(job.key, self._values)
                jobs[job.key] = PredictionJob(problem, job.model, (anchor,), key)
        return jobs

    def set_outputs(self, recipe: Recipe, outputs: Mapping[str, Arrays]) -> None:
        """Give `evaluator` the original outputs, with `outputs` at the run's own origin."""
        pairs = zip(self.original.list_jobs(recipe), self.evaluator.list_jobs(recipe), strict=True)
        for original_job, job in pairs:
            arrays = self.original.get_output(original_job)
            if last := outputs.get(original_job.key):
                if any(last[n].shape[1:] != arrays[n].shape[1:] for n in last.keys() & arrays):
                    raise InvalidInputError(f"The project is damaged: a scenario of {job.model}.")
                arrays = {
                    n: np.concatenate([arrays[n][:-1], last[n]]) for n in last.keys() & arrays
                }
            self.evaluator.set_output(job, arrays)


def list_required_recipes(recipe: Recipe, response: Weights) -> list[Recipe]:
    """Return the recipes whose model outputs a scenario of `recipe` needs."""
    return [recipe, recipe.with_base(response)] if response else [recipe]


def select_response(recipe: Recipe) -> Weights:
    """Return the weights of the models in each mix that reads covariates.

    A supplied forecast is assumed to respond as they do, since its own values cannot be computed
    for other conditions.
    """
    weights: dict[str, float] = defaultdict(float)
    for mix in recipe.adjustments if recipe.is_supplied else ():
        if isinstance(mix, Mix) and any(
            name in recipe.models and model_registry.get_spec(name).supports_covariates
            for name, _ in mix.members
        ):
            total = sum(weight for _, weight in mix.members)
            for name, weight in mix.members:
                weights[name] += mix.share * weight / total
    return tuple(weights.items())


def apply_response(
    original: Evaluator, scenario: Evaluator, recipe: Recipe, response: Weights
) -> None:
    """Offset `scenario` so that `recipe` differs from `original` as the `response` models do.

    Both evaluators must hold the recipe's model outputs.
    """
    if response:
        model_change, recipe_change = (
            scenario.evaluate(r).correction_inputs.point[-1]
            - original.evaluate(r).correction_inputs.point[-1]
            for r in (recipe.with_base(response), recipe)
        )
        scenario.set_offset(np.nan_to_num(model_change - recipe_change))


def describe_change(change: Floats, unit: str = "") -> str:
    """Describe the direction and size of a forecast's `change` by step, in the target's `unit`."""
    rise, fall = np.nanmax(change, initial=0), -np.nanmin(change, initial=0)
    if not (rise or fall):
        return "it does not move, as its recipe does not depend on those values"
    average = float(compute_mean(change))
    size = format_quantity(abs(average), "points" if unit == "%" else unit)
    text = f"it {'rises' if average > 0 else 'falls'} by {size} on average"
    if rise and fall:
        return (
            f"{text}; steps rise by up to {format_number(rise)} and fall by up to"
            f" {format_number(fall)}"
        )
    return f"{text}, and by {format_number(max(rise, fall))} at most"


def describe_association(evaluator: Evaluator, scenario: Scenario) -> str:
    """Return the caveat of `scenario`, with any fixed driver that moves with a changed one."""
    text = "This follows how they moved together in the past, which need not be cause and effect."
    data, changed = evaluator.dataset, {change.column for change in scenario.changes}
    if scenario.dataset:
        return text
    # Differences over one cycle remove the trend and the cycle, which most drivers share.
    history = pd.DataFrame({n: data.columns[n][: evaluator.anchor] for n in evaluator.task.known})
    correlations = history.diff(min(data.grid.seasons, default=1)).corr(min_periods=12).abs()
    pairs = [
        (correlations.loc[name, other], name, other)
        for name in changed.intersection(history)
        for other in set(history) - changed
        if correlations.loc[name, other] >= MIN_DRIVER_CORRELATION
    ]
    if not pairs:
        return text
    _, name, other = max(pairs)
    return f"{text} {other} usually moves with {name}, but is unchanged here."


def publish_scenario(run: Run, scenario: Scenario, cause: int) -> Steps[ev.Event[ev.Forecast]]:
    """Record the forecast under `scenario` as a version, whose text gives the effect."""
    recipe, response = run.recipe, select_response(run.recipe)
    inputs = ScenarioInputs(run.state, run.evaluator, scenario)
    for required_recipe in list_required_recipes(recipe, response):
        yield from evaluate_recipe(run, required_recipe, cause)
        jobs = inputs.list_jobs(required_recipe)
        outputs = yield from ensure_outputs(run, list(jobs.values()), cause)
        inputs.set_outputs(required_recipe, dict(zip(jobs, outputs, strict=True)))
    apply_response(run.evaluator, inputs.evaluator, recipe, response)
    change = inputs.evaluator.evaluate(recipe).point - run.evaluator.evaluate(recipe).point
    unit = split_unit(run.evaluator.task.target)[1]
    reason = f"The forecast with {scenario.describe()}: {describe_change(change[-1], unit)}."
    if np.nan_to_num(change[-1]).any():
        reason += f" {describe_association(run.evaluator, scenario)}"
    step_count = np.count_nonzero(run.evaluator.cells.windows.rows[-1] >= 0)
    if scenario.dataset and inputs.covered_count < step_count:
        reason += (
            f" The file covers {inputs.covered_count:,} of the horizon's {step_count:,} steps; the"
            " others keep their values."
        )
    if response:
        reason += " Your forecast is taken to respond as our models do."
    scenario_run = replace(run, evaluator=inputs.evaluator)
    return (
        yield from publish_version(
            scenario_run,
            recipe,
            "what if",
            reason,
            cause,
            "scenario",
            scenario=scenario,
            response=response,
        )
    )
