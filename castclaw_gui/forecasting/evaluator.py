"""Evaluates a recipe at every origin of a task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.column_names import COLUMN_PREFIX
from castclaw_gui.domain.commands import Abnormal
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Grid, Mask
from castclaw_gui.domain.recipe import PRIOR, Mix, Recipe, Weights
from castclaw_gui.domain.scope import Scope
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.blend import is_intermittent
from castclaw_gui.forecasting.cleaning import clean_dataset, get_period_mask, mask_excluded_rows
from castclaw_gui.forecasting.combination.supplied import Shares, combine_supplied, learn_mix_share
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluation.horizon_error import compute_error_ratio
from castclaw_gui.forecasting.evaluation.period_kinds import SpecialPeriods, is_special_scope
from castclaw_gui.forecasting.evaluation.reference_values import ReferenceValues
from castclaw_gui.forecasting.evaluation.windows import Windows, add_precedents, plan_windows
from castclaw_gui.forecasting.fit_schedule import select_fit_lag, select_min_refit_row_count
from castclaw_gui.forecasting.model_keys import compute_job_key, compute_problem_key
from castclaw_gui.forecasting.postprocess import constraint_solver
from castclaw_gui.forecasting.postprocess.bands import BandEstimator
from castclaw_gui.forecasting.postprocess.closures import apply_closures, get_closed_mask
from castclaw_gui.forecasting.postprocess.corrections.fitting import compute_offset
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs
from castclaw_gui.forecasting.postprocess.overrides import apply_overrides, compute_band_factors
from castclaw_gui.forecasting.postprocess.period_under_way import bound_by_actuals, complete_period
from castclaw_gui.forecasting.postprocess.rounding import round_keeping_totals
from castclaw_gui.forecasting.precedent_models import merge_precedents, select_model_origins
from castclaw_gui.forecasting.problem import DECILES, Problem, ScreenedTarget, find_calendar
from castclaw_gui.forecasting.screening import SeriesScreener
from castclaw_gui.forecasting.transforms.registry import select_transforms
from castclaw_gui.system.errors import InvalidInputError

PLAIN_RECIPE = Recipe(base=((PRIOR, 1.0),))
"""Leaves the models' input as the dataset has it."""
UPDATE_REFIT_INTERVAL = 4
"""For the updates of a task without `shares_fit`. Any other refits as its backtest would."""
MAX_CACHED_EVALUATION_COUNT, MAX_CACHED_BASE_COUNT = 12, 3
"""The sizes of the least-recently-used caches of evaluations, and of their bases."""
KIND_WINDOW_COUNT, SCOPE_WINDOW_COUNT = 12, 24
"""The windows that should hold each kind of period of the horizon, and a hypothesis's scope."""


@dataclass(frozen=True, eq=False)
class PredictionJob:
    """A request for one model's forecasts at `origins`, whose output is stored under `key`."""

    problem: Problem
    model: str
    origins: tuple[int, ...]
    key: str


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A recipe's forecasts. Arrays are windows by steps, and NaN where it has none."""

    cells: WindowCells
    point: Floats
    quantiles: Floats
    """With one more axis, of the deciles."""
    requested_quantiles: Floats
    """Like `quantiles`, at the additional levels that the task requests."""
    validated: Floats
    """The point forecast without the analyst's overrides."""
    unconstrained: Floats
    bounds: constraint_solver.Bounds
    correction_inputs: CorrectionInputs
    """The inputs of any further correction. They have no actuals in the precedents."""
    is_fallback: Mask
    """Whether the fallback replaced a missing value of a supplied forecast."""
    band_ratios: Floats
    """By step, the factor by which special periods widened the last window's band."""
    shares: Shares
    """The weights of the supplied forecasts in the base. Any mix has the remainder."""

    def compute_losses(self) -> Floats:
        """Return each cell's loss under the task's metric."""
        return metrics.compute_losses(
            self.cells.task.metric, self.cells.actual, self.point, self.quantiles
        )


class _BaseForecast(NamedTuple):
    """A recipe's forecasts before its overrides, constraints and fallback."""

    inputs: CorrectionInputs
    quantiles: Floats
    supplied: Floats | None
    shares: Shares


def _call_cached[T](
    function: Callable[[Recipe, bool], T],
    key: tuple[Recipe, bool],
    results: dict[tuple[Recipe, bool], T],
    max_count: int,
) -> T:
    """Return `function(*key)` through `results`, which keeps the `max_count` last used."""
    results[key] = result = results.pop(key) if key in results else function(*key)
    if len(results) > max_count:
        del results[next(iter(results))]
    return result


class Evaluator:
    """Evaluates recipes from model outputs that the caller computes.

    The caller runs `list_pending_jobs(recipe)` and passes each result to `set_output`; `evaluate`
    then runs no model. Windows after the run's origin are included only with `held_out`.
    A series of a panel passes its `screened_target`; any other gets one from `task.screening`.
    """

    def __init__(
        self,
        task: Task,
        dataset: Dataset,
        holidays: Callable[[str, Grid, int], Mask],
        windows: Windows | None = None,
        screened_target: ScreenedTarget | None = None,
    ) -> None:
        self._series_target = screened_target
        self.windows = windows or plan_windows(task, dataset)
        self.unmasked_dataset, dataset = dataset, mask_excluded_rows(dataset, task)
        self.task, self.dataset, self.holiday_source = task, dataset, holidays
        self.row_count = row_count = int(self.windows.rows.max()) + 1
        self._holidays = cache(lambda country: holidays(country, dataset.grid, row_count))
        self.anchor = int(self.windows.origins[self.windows.anchor])
        rows = self.windows.rows[self.windows.anchor]
        self.periods = SpecialPeriods(
            task, dataset, self._holidays, self.anchor, rows[rows >= 0], row_count
        )
        self.references = ReferenceValues(self.periods)
        self.has_own_windows = windows is None and not task.by
        """False for a panel and its series, which share their windows."""
        if self.has_own_windows and task.precedents and not task.validation_windows:
            masks = [kind.mask for kind in self.periods.horizon_kinds]
            self.windows = add_precedents(self.windows, task, dataset, masks, KIND_WINDOW_COUNT)
        self._planned_windows = self.windows
        self.cells = WindowCells(task, dataset, self.windows.drop_held_out(), self._holidays)
        self.all_cells = WindowCells(task, dataset, self.windows, self._holidays)
        self.history = dataset.columns[task.target][: self.anchor]
        self.season = dataset.grid.seasons[0] if dataset.grid.seasons else 1
        self.naive_error = metrics.compute_naive_error(self.history, self.season)
        has_intermittent_demand = task.closed is None and is_intermittent(
            self.history[: self.windows.fit_origins[1]]
        )
        self._bands = BandEstimator(self.periods, self.season, has_intermittent_demand)
        self._problems: dict[Recipe, tuple[Problem, str]] = {}
        self._results: dict[str, Arrays] = {}
        self._evaluations: dict[tuple[Recipe, bool], Evaluation] = {}
        self._supplied: dict[object, tuple[Floats, Shares]] = {}
        self._offset: Floats | None = None
        self._quantiles: dict[Weights, Floats] = {}
        self._bases: dict[tuple[Recipe, bool], _BaseForecast] = {}

    @property
    def now(self) -> datetime:
        """The local time of the run's own origin."""
        moment: datetime = self.dataset.grid.get_wall_times([self.anchor])[0].to_pydatetime()
        return moment

    def set_window_count(self, count: int | None) -> None:
        """Have models forecast the latest `count` validation windows, or the default if None.

        The problems are kept, so their fits and forecasts are reused.
        """
        if count == self.windows.count:
            return
        windows = replace(self._planned_windows, count=count)
        if count and windows.is_partial and (kinds := self.periods.horizon_kinds):
            stop = windows.anchor - count
            is_special = np.append(np.any([kind.mask for kind in kinds], axis=0), False)
            origins = windows.origins[:stop][is_special[windows.rows[:stop]].any(axis=1)]
            windows = replace(
                windows, precedent_count=stop, special_origins=tuple(origins.tolist())
            )
        self.windows = windows
        self.cells = replace(self.cells, windows=windows.drop_held_out())
        self.all_cells = replace(self.all_cells, windows=windows)
        self._evaluations.clear()
        self._bases = {}

    def get_history_mask(self, scope: Scope) -> Mask:
        """Return whether each row before the run's origin is in `scope`."""
        history_window = Windows(np.array([self.anchor]), np.arange(self.anchor)[None], 0, 0)
        return np.asarray(replace(self.cells, windows=history_window).get_scope_mask(scope)[0])

    def with_precedents(self, scope: Scope) -> Evaluator:
        """Return an evaluator that also has past windows in `scope`, or this one if none is new."""
        if not (self.has_own_windows and self.task.precedents and is_special_scope(scope)):
            return self
        masks = [self.get_history_mask(scope)]
        windows = add_precedents(self.windows, self.task, self.dataset, masks, SCOPE_WINDOW_COUNT)
        if windows.anchor == self.windows.anchor:
            return self
        return Evaluator(self.task, self.unmasked_dataset, self.holiday_source, windows)

    def estimate_horizon_error(
        self, evaluation: Evaluation, scores: Mapping[str, float]
    ) -> float | None:
        """Return the task's metric in `scores`, adjusted to the special periods of the horizon.

        Return None if it holds none, or if `evaluation` has held-out windows.
        """
        task, cells = self.task, evaluation.cells
        is_own_window = len(cells.windows.origins) == cells.windows.anchor + 1
        if not (task.precedents and is_own_window and self.periods.horizon_kinds):
            return None
        ratio = compute_error_ratio(self.periods, cells, evaluation.point, evaluation.band_ratios)
        error = scores.get(task.metric, np.nan) * ratio ** (0.5 if task.metric == "rmse" else 1)
        return float(error) if np.isfinite(error) else None

    def create_recipe(self, base: Weights) -> Recipe:
        """Return a recipe of `base` with every transform that is applicable to the task."""
        # After an update, the problem keeps the earlier anchor so that its fits are reused.
        problem = replace(self.get_problem()[0], anchor=self.anchor)
        return Recipe(base=base, transforms=select_transforms(problem))

    def get_problem(self, recipe: Recipe = PLAIN_RECIPE) -> tuple[Problem, str]:
        """Return the problem that the models of `recipe` receive, and its key."""
        recipe = recipe.with_single_model(PRIOR)
        if recipe not in self._problems:
            task, windows = self.task, self.windows
            anchor, first_origin = task.fitted or windows.fit_origins
            grid = self.dataset.grid
            observed_count = int(np.count_nonzero(~np.isnan(self.history[:anchor])))
            problem = Problem(
                dataset=clean_dataset(
                    self.dataset, task.target, recipe.without_outliers, recipe.without
                ),
                target=task.target,
                steps=int((windows.rows.max(axis=1) - windows.origins).max()) + 1,
                anchor=anchor,
                first_origin=first_origin,
                known=(*task.known, *task.calendar_columns),
                past=task.past,
                lookback=task.lookback,
                refit_interval=Problem.refit_interval
                if task.windows or task.split or task.shares_fit
                else UPDATE_REFIT_INTERVAL,
                min_refit_row_count=select_min_refit_row_count(task, grid, observed_count),
                fit_lag=select_fit_lag(task, grid, observed_count),
                point="mean" if task.has_squared_metric else "median",
                holidays=self._holidays(task.country) if task.country else None,
                has_closed_periods=task.closed is not None,
                is_cumulative=task.cumulative,
                transforms=recipe.transforms,
                calendar=find_calendar(self.holiday_source, task.country, grid, self.row_count),
                partly_known=task.partly_known,
                normal_weather=task.normal_weather,
                screened_target=self._clean_screened_target(recipe),
            )
            self._problems[recipe] = problem, compute_problem_key(problem, task.country)
        return self._problems[recipe]

    @cached_property
    def _screened_target(self) -> ScreenedTarget | None:
        task, dataset = self.task, self.unmasked_dataset
        if self._series_target or task.by or task.screening is None:
            return self._series_target
        holidays = self._holidays(task.country) if task.country else None
        screener = SeriesScreener(task, dataset, holidays, self.anchor)
        return ScreenedTarget(dataset.columns[task.target], screener)

    def _clean_screened_target(self, recipe: Recipe) -> ScreenedTarget | None:
        """Return the screened target without the rows that `recipe` excludes."""
        if (screened := self._screened_target) is None:
            return None
        name = self.task.target
        dataset = Dataset(self.dataset.grid, {name: screened.values})
        cleaned = clean_dataset(dataset, name, recipe.without_outliers, recipe.without)
        return replace(screened, values=cleaned.columns[name])

    def list_pending_jobs(self, recipe: Recipe, held_out: bool = False) -> list[PredictionJob]:
        """Return the jobs whose outputs are needed before `recipe` can be evaluated."""
        return [job for job in self.list_jobs(recipe, held_out) if job.key not in self._results]

    def list_jobs(self, recipe: Recipe, held_out: bool = False) -> list[PredictionJob]:
        """Return every job of the recipe, supplied or not."""
        return [
            job for name in recipe.models for job in self._list_model_jobs(name, recipe, held_out)
        ]

    def get_output(self, job: PredictionJob) -> Arrays:
        """Return the arrays that were supplied for `job`."""
        return self._results[job.key]

    def set_offset(self, offset: Floats) -> None:
        """Add `offset`, by step, to the run's own window before overrides and constraints."""
        self._offset, self._bases = offset, {}
        self._evaluations.clear()

    def set_quantiles(self, base: Weights, quantiles: Floats) -> None:
        """Use `quantiles`, from the run's own window on, for the recipes of `base`."""
        self._quantiles[base] = quantiles
        self._evaluations.clear()

    def _list_model_jobs(self, model: str, recipe: Recipe, held_out: bool) -> list[PredictionJob]:
        problem, problem_key = self.get_problem(recipe)
        origins, split = self.windows.origins, self.windows.anchor + 1
        held_out_origins = origins[split:]
        if model not in recipe.without_statements().models:
            # A fallback is needed only in the held-out windows that the supplied forecasts lack.
            columns = self.task.supplied_columns[: None if recipe.combination else 1]
            is_missing = np.isnan([self.all_cells.get_column(c) for c in columns]).all(axis=0)
            held_out_origins = held_out_origins[
                np.any((is_missing & (self.windows.rows >= 0))[split:], axis=1)
            ]
        precedents = select_model_origins(model, problem, self.windows)
        origin_groups = (
            precedents + origins[split - 1 - self.windows.validated_count : split].tolist(),
            held_out_origins.tolist() * held_out,
        )
        return [
            PredictionJob(problem, model, tuple(group), compute_job_key(problem_key, model, group))
            for group in origin_groups
            if group
        ]

    def set_output(self, job: PredictionJob, result: Arrays) -> None:
        """Store `result` as the output of `job`. Raise InvalidInputError on a wrong shape."""
        shape = len(job.origins), job.problem.steps
        shapes = {"point": shape, "quantiles": (*shape, len(DECILES))}
        if "point" not in result or any(
            result[name].shape != shapes[name] for name in shapes.keys() & result.keys()
        ):
            raise InvalidInputError(
                f"The project is damaged: the forecasts of {job.model} do not fit its task."
            )
        if job.key in self._results:
            self._bases = {}
        self._results[job.key] = result

    def evaluate(self, recipe: Recipe, held_out: bool = False) -> Evaluation:
        """Return the cached or newly computed evaluation of `recipe`."""
        return _call_cached(
            self._evaluate_recipe,
            (recipe, held_out),
            self._evaluations,
            MAX_CACHED_EVALUATION_COUNT,
        )

    def _get_base(self, recipe: Recipe, held_out: bool) -> _BaseForecast:
        """Return the part of `recipe` that no statement changes, which the next edit reuses."""
        key = recipe.without_statements(), held_out
        return _call_cached(self._compute_base, key, self._bases, MAX_CACHED_BASE_COUNT)

    def _compute_base(self, recipe: Recipe, held_out: bool) -> _BaseForecast:
        cells = self.all_cells if held_out else self.cells
        is_ignored = self.get_abnormal_mask(recipe.without, cells) | get_closed_mask(cells)
        all_actual = np.where(is_ignored, np.nan, cells.actual)
        # Precedents are no fair sample, so they inform only corrections of special periods.
        is_precedent = (np.arange(len(all_actual)) < self.windows.precedent_count)[:, None]
        actual = np.where(is_precedent, np.nan, all_actual)
        supplied, shape, supplied_shares = None, None, dict[str, Floats]()
        if recipe.is_supplied:
            key = recipe.combination, recipe.without, held_out
            if key not in self._supplied:
                self._supplied[key] = combine_supplied(recipe.combination, cells, actual)
            supplied, supplied_shares = self._supplied[key]
            point, members = supplied, [supplied]
        else:
            point, shape, members = self._blend_members(recipe.base, recipe, cells)
        shares = [weight for _, weight in recipe.base]
        for adjustment in recipe.adjustments:
            if isinstance(adjustment, Mix):
                other_point, _, other_members = self._blend_members(
                    adjustment.members, recipe, cells
                )
                other_point = np.where(is_precedent & np.isnan(other_point), point, other_point)
                share = (
                    learn_mix_share(point, other_point, cells, actual)
                    if adjustment.is_learnt
                    else adjustment.share
                )
                point, members = point + share * (other_point - point), [*members, *other_members]
                supplied_shares = {c: (1 - share) * w for c, w in supplied_shares.items()}
            else:
                known = all_actual if is_special_scope(adjustment.scope) else actual
                correction_inputs = CorrectionInputs(cells, point, members, known, shares)
                point = point + compute_offset(
                    adjustment, correction_inputs, not self.task.has_squared_metric
                )
        if self._offset is not None:
            point = point.copy()
            point[self.windows.anchor] += self._offset
        correction_inputs = CorrectionInputs(cells, point, members, actual, shares)
        quantiles = self._bands.compute_quantiles(correction_inputs, shape)
        return _BaseForecast(correction_inputs, quantiles, supplied, supplied_shares)

    def _evaluate_recipe(self, recipe: Recipe, held_out: bool) -> Evaluation:
        correction_inputs, quantiles, supplied, supplied_shares = self._get_base(recipe, held_out)
        cells, point, quantiles = correction_inputs.cells, correction_inputs.point, quantiles.copy()
        if recipe.base in self._quantiles:
            future = quantiles[self.windows.anchor :]
            future[:] = self._quantiles[recipe.base][: len(future)]
        is_future = (np.arange(len(point)) >= self.windows.anchor)[:, None] & (
            cells.windows.rows >= 0
        )
        is_fallback = is_future & np.isnan(point) & bool(recipe.fallback)
        if is_fallback.any():
            other_point, spread, _ = self._blend_members(recipe.fallback, recipe, cells)
            band = self._bands.compute_quantiles(
                CorrectionInputs(cells, other_point, (), correction_inputs.actual), spread
            )
            point = np.where(is_fallback, other_point, point)
            quantiles = np.where(is_fallback[..., None], band, quantiles)
        quantiles, band_ratios = self._bands.widen_quantiles(quantiles, point, cells)
        point, quantiles = apply_closures(point, quantiles, cells, supplied)
        unconstrained = apply_overrides(recipe.overrides, point, cells, is_future)
        if self.task.precedents and recipe.overrides:
            factors = compute_band_factors(recipe.overrides, cells, is_future)[..., None]
            quantiles = quantiles * factors + point[..., None] * (1 - factors)
        bounds = constraint_solver.build_bounds(recipe.constraints, cells)
        unadjusted, overridden = point, unconstrained
        if recipe.keeps_totals:
            unadjusted, overridden = round_keeping_totals(point, unconstrained, bounds.is_integer)
        final, displacement = self._apply_constraints(overridden, bounds, recipe, cells)
        validated = (
            self._apply_constraints(unadjusted, bounds, recipe, cells)[0]
            if recipe.overrides
            else final
        )
        quantiles = bound_by_actuals(quantiles, cells)
        quantiles = bounds.apply(quantiles + (unconstrained - point + displacement)[..., None])
        deciles, requested_quantiles = np.split(quantiles, [len(DECILES)], axis=-1)
        return Evaluation(
            cells,
            final,
            deciles,
            requested_quantiles,
            validated,
            unconstrained,
            bounds,
            correction_inputs,
            is_fallback,
            band_ratios,
            supplied_shares,
        )

    def get_abnormal_mask(self, periods: tuple[Abnormal, ...], cells: WindowCells) -> Mask:
        """Return a mask of the `cells` that lie in any of `periods`."""
        mask = np.zeros(cells.windows.rows.shape, bool)
        for period in periods:
            mask |= get_period_mask(period, cells.local_times)
        return mask

    def _blend_members(
        self, weights: Weights, recipe: Recipe, cells: WindowCells
    ) -> tuple[Floats, Floats | None, list[Floats]]:
        """Return the blend, the centred deciles of members with quantiles, and each member."""
        if weights[0][0] == PRIOR:
            supplied = cells.get_column(self.task.prior_column or "")
            return supplied, None, [supplied]
        points, spreads, shares = [], [], []
        for name, weight in weights:
            if name.startswith(COLUMN_PREFIX):
                points.append(cells.get_column(name.removeprefix(COLUMN_PREFIX)))
                continue
            jobs = self._list_model_jobs(name, recipe, cells is self.all_cells)
            points.append(self._align_to_windows(jobs, "point", cells))
            if "quantiles" in self._results[jobs[0].key]:
                deciles = self._align_to_windows(jobs, "quantiles", cells)
                spreads.append(deciles - deciles[..., 4:5])
                shares.append(weight)
        shape = np.average(spreads, axis=0, weights=shares) if spreads else None
        member_weights = [weight for _, weight in weights]
        points = merge_precedents(points, member_weights, self.windows.precedent_count)
        blend = np.average(points, axis=0, weights=member_weights)
        return complete_period(blend, cells), shape, points

    def _align_to_windows(self, jobs: list[PredictionJob], name: str, cells: WindowCells) -> Floats:
        """Reindex the output array `name` from steps after each origin to window steps."""
        values = np.concatenate([self._results[job.key][name] for job in jobs])
        rows, origins = cells.windows.rows, cells.windows.origins
        window_indices = np.searchsorted(
            origins, [origin for job in jobs for origin in job.origins]
        )
        aligned = np.full(rows.shape + values.shape[2:], np.nan)
        steps = np.maximum(rows - origins[:, None], 0)[window_indices]
        aligned[window_indices] = values[np.arange(len(values))[:, None], steps]
        aligned[rows < 0] = np.nan
        return aligned

    def _apply_constraints(
        self, point: Floats, bounds: constraint_solver.Bounds, recipe: Recipe, cells: WindowCells
    ) -> tuple[Floats, Floats]:
        """Return the constrained forecast, and its displacement by total and step limits.

        Those limits describe the future period, so validation windows get only the bounds.
        """
        bounded = bounds.apply(point)
        final = bounded.copy()
        for window in range(self.windows.anchor, len(point)):
            if linear_constraints := constraint_solver.build_linear_constraints(
                recipe.constraints, cells, window
            ):
                final[window] = constraint_solver.project_forecast(
                    point[window], bounds[window], linear_constraints
                )
        return final, np.where(final == bounded, 0, final - point)
