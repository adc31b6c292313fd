"""A global model: gradient-boosted trees that are trained on all series together.

Each series is scaled first (Montero-Manso and Hyndman, 2021).
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Rows
from castclaw_gui.forecasting import fit_schedule
from castclaw_gui.forecasting.onnx import runtime
from castclaw_gui.forecasting.problem import Fit, Prediction, Problem, ScreenedTarget

POOLED = "pooled"
MAX_EXAMPLE_COUNT, MAX_VALIDATION_EXAMPLE_COUNT = 150_000, 30_000
"""For a forecast that will be used, and for one that is only validated."""
MIN_EXAMPLE_COUNT = 200
TREE_COUNT = 200
SETTINGS = {
    "learning_rate": 0.08,
    "feature_fraction": 0.6,
    "min_data_in_leaf": 100,
    "extra_trees": False,
}
MAX_KNOWN_COVARIATE_COUNT = 8
SERIES_BATCH_SIZE = 2000


def _smooth_series(values: Floats, span: float) -> Floats:
    """Return the exponentially weighted mean of each series, up to each row."""
    return np.asarray(pd.DataFrame(values.T).ewm(span=span, ignore_na=True).mean().to_numpy().T)


@dataclass(frozen=True, eq=False)
class PanelFeatures:
    """The pooled model's feature tables: series by rows, independent of later target values."""

    problem: Problem
    demand: Floats

    @cached_property
    def cycles(self) -> list[int]:
        """The ascending season lengths, the year included, that fit in the history."""
        grid = self.problem.dataset.grid
        year = round(364 * DAY_SECONDS / grid.step_seconds) * (
            grid.unit == "day" and grid.step_seconds < YEAR_SECONDS / 2
        )
        return sorted({c for c in (*grid.seasons, year) if 1 < c < self.problem.anchor})

    @cached_property
    def spans(self) -> tuple[int, ...]:
        """The smoothing span of each of `levels`, in steps."""
        grid = self.problem.dataset.grid
        cycle = grid.seasons[0] if grid.step_seconds < 7 * DAY_SECONDS and grid.seasons else 4
        return 3, 2 * cycle, 6 * cycle, 24 * cycle

    @cached_property
    def levels(self) -> list[Floats]:
        """The smoothed demand at each of `spans`. Forecasts are relative to the second."""
        return [_smooth_series(self.demand, span) for span in self.spans]

    @cached_property
    def scale(self) -> Floats:
        """The smoothed absolute deviation from the level, plus a tenth of the magnitude."""
        size = _smooth_series(np.abs(self.demand), 52)
        return _smooth_series(np.abs(self.demand - self.levels[2]), 52) + 0.1 * size

    @cached_property
    def zero_rate(self) -> Floats:
        """The smoothed fraction of values that are zero."""
        return _smooth_series(np.where(np.isnan(self.demand), np.nan, self.demand == 0), 26)

    @cached_property
    def log_index(self) -> Floats:
        """The logarithm of an index of all series, chained so that no start or end moves it."""
        sizes = np.sqrt(np.abs(self.demand))
        is_paired = ~np.isnan(sizes[:, 1:] + sizes[:, :-1])
        current, previous = (
            np.where(is_paired, part, 0).sum(axis=0) for part in (sizes[:, 1:], sizes[:, :-1])
        )
        ratios = np.divide(
            current, previous, out=np.ones(len(current)), where=current * previous > 0
        )
        return np.append(0, np.cumsum(2 * np.log(ratios)))

    @cached_property
    def smoothed_log_indices(self) -> list[Floats]:
        """`log_index`, smoothed at the second and third of `spans`."""
        return [_smooth_series(self.log_index[None], span)[0] for span in self.spans[1:3]]

    @cached_property
    def covariate_tables(self) -> list[tuple[Floats, Floats, Floats, Floats]]:
        """For each known covariate: its values, level, spread, and effect on each series."""
        dataset, tables = self.problem.dataset, []
        residuals = self.demand - self.levels[1]
        for name in [n for n in self.problem.known if n not in dataset.vintages][
            :MAX_KNOWN_COVARIATE_COUNT
        ]:
            values = dataset.get_series_values(name)
            past = values[:, : self.demand.shape[1]]
            level = _smooth_series(past, 8)
            variance = _smooth_series((past - level) ** 2, 104)
            with np.errstate(invalid="ignore", divide="ignore"):
                effect = _smooth_series((past - level) * residuals, 104) / variance
            tables.append((values, level, np.sqrt(variance), effect))
        return tables

    def build_features(self, series: Rows, origins: Rows, steps: Rows) -> Floats:
        """Return one row of float32 features for each triple of series, origin and step."""
        with np.errstate(invalid="ignore", divide="ignore"):
            columns = list(self._iter_columns(series, origins - 1, steps + 1))
        return np.nan_to_num(
            np.column_stack(columns).astype(np.float32), nan=-50, posinf=50, neginf=-50
        )

    def _iter_columns(self, series: Rows, last_rows: Rows, lead_times: Rows) -> Iterator[Floats]:
        def get_values(table: Floats, rows: Rows) -> Floats:
            is_valid = (rows >= 0) & (rows < table.shape[1])
            return np.where(
                is_valid, table[series if len(table) > 1 else 0, rows * is_valid], np.nan
            )

        centre, scale = get_values(self.levels[1], last_rows), get_values(self.scale, last_rows)
        yield from (
            lead_times.astype(np.float64),
            centre / scale,
            get_values(self.zero_rate, last_rows),
        )
        yield from ((get_values(self.demand, last_rows - lag) - centre) / scale for lag in range(3))
        yield from ((get_values(self.levels[k], last_rows) - centre) / scale for k in (0, 2, 3))
        for cycle in self.cycles:
            changes, growth_adjusted, base_lags = [], [], -(-lead_times // cycle) * cycle
            for cycle_lag in (base_lags + k * cycle for k in range(3)):
                lagged_rows, offsets = (
                    last_rows + lead_times - cycle_lag,
                    range(-2, 3) if cycle > 30 else (0,),
                )
                # A neighbour that lies after the origin is not known yet.
                neighbours = [
                    get_values(
                        self.demand, np.where(lagged_rows + k <= last_rows, lagged_rows + k, -1)
                    )
                    for k in offsets
                ]
                changes.append(
                    (
                        _average_arrays(neighbours)
                        - get_values(self.levels[1], last_rows - cycle_lag)
                    )
                    / scale
                )
                growth = get_values(self.levels[2], last_rows) / get_values(
                    self.levels[2], last_rows - cycle_lag
                )
                growth_adjusted.append(
                    (_average_arrays(neighbours) * np.clip(growth, 0.2, 5) - centre) / scale
                )
            yield from (changes[0], _average_arrays(changes), _average_arrays(growth_adjusted))
            lagged_rows, log_index = last_rows + lead_times - base_lags, self.log_index[None]
            yield (
                get_values(self.demand, lagged_rows) - get_values(self.levels[1], lagged_rows - 1)
            ) / scale
            yield (get_values(self.demand, lagged_rows) - centre) / scale
            for k, baseline in (
                (1, self.smoothed_log_indices[0]),
                (2, self.smoothed_log_indices[1]),
            ):
                index_ratio = np.exp(
                    get_values(log_index, lagged_rows)
                    - get_values(baseline[None], last_rows - base_lags)
                )
                yield (get_values(self.levels[k], last_rows) * index_ratio - centre) / scale
        for values, baseline, spread, effect in self.covariate_tables:
            change = get_values(values, last_rows + lead_times) - get_values(baseline, last_rows)
            yield from (
                change / get_values(spread, last_rows),
                change * get_values(effect, last_rows) / scale,
            )
        if self.problem.holidays is not None:
            yield (
                self.problem.holidays[
                    np.minimum(last_rows + lead_times, len(self.problem.holidays) - 1)
                ]
                * 1.0
            )


def _average_arrays(arrays: list[Floats]) -> Floats:
    return np.asarray(np.nansum(arrays, axis=0) / np.count_nonzero(~np.isnan(arrays), axis=0))


def _train_model(panel: PanelFeatures, cutoff: int) -> bytes | None:
    import lightgbm

    from castclaw_gui.forecasting.zoo import trees

    problem, rng = panel.problem, np.random.default_rng(0)
    series, rows = np.nonzero(~np.isnan(panel.demand[:, :cutoff]))
    max_count = MAX_EXAMPLE_COUNT if cutoff >= problem.anchor else MAX_VALIDATION_EXAMPLE_COUNT
    indices = rng.integers(max(len(rows), 1), size=min(max_count, len(rows) * problem.steps))
    series, rows, steps = (
        series[indices],
        rows[indices],
        rng.integers(problem.steps, size=len(indices)),
    )
    last_rows = np.maximum(rows - steps - 1, 0)
    is_usable = (rows - steps > 1) & (panel.scale[series, last_rows] > 0)
    if is_usable.sum() < MIN_EXAMPLE_COUNT:
        return None
    series, rows, steps, last_rows = (
        series[is_usable],
        rows[is_usable],
        steps[is_usable],
        last_rows[is_usable],
    )
    scale = panel.scale[series, last_rows]
    outputs = np.clip(
        (panel.demand[series, rows] - panel.levels[1][series, last_rows]) / scale, -30, 30
    )
    inputs, weights = (
        panel.build_features(series, last_rows + 1, steps),
        np.sqrt(scale / np.median(scale)),
    )
    loss = {"objective": "l2"} if problem.point == "mean" else {"objective": "huber", "alpha": 0.5}
    data = lightgbm.Dataset(inputs, outputs, weight=np.minimum(weights, 10))
    return trees.export_booster(
        lightgbm.train(trees.SETTINGS | SETTINGS | loss, data, TREE_COUNT), inputs.shape[1]
    )


def _forecast_origins(panel: PanelFeatures, model: bytes | None, origins: Rows) -> Floats:
    """Return series by origins by steps. If `model` is None, each series keeps its level."""
    series_count, steps = len(panel.demand), panel.problem.steps
    scaled_changes = np.zeros((series_count, len(origins), steps))
    if model:
        session = runtime.open_session(model)
        for start in range(0, series_count, SERIES_BATCH_SIZE):
            block = scaled_changes[start : start + SERIES_BATCH_SIZE]
            series, origin_indices, step = (part.ravel() for part in np.indices(block.shape))
            inputs = panel.build_features(start + series, origins[origin_indices], step)
            block[:] = session.run(None, {"features": inputs})[0].reshape(block.shape)
    level, scale = (table[:, origins - 1, None] for table in (panel.levels[1], panel.scale))
    return np.asarray(np.nan_to_num(level + scaled_changes * scale))


def predict_panel(
    problem: Problem,
    demand: Floats,
    origins: Sequence[int],
    stored_files: Mapping[int, bytes] | None = None,
    screened_targets: Mapping[int, ScreenedTarget] | None = None,
) -> Prediction:
    """Return the pooled model's prediction, whose `point` is series by origins by steps.

    `stored_files` has ONNX files by cutoff, which are run instead of training. `screened_targets`
    replace rows of `demand`, by series index, at each cutoff and origin.
    """
    panel, origin_rows = PanelFeatures(problem, demand), np.array(origins)
    cutoffs = np.array([fit_schedule.get_cutoff(problem, origin, 0) for origin in origins])
    point = np.zeros((len(demand), len(origin_rows), problem.steps))
    _ = panel.scale, panel.zero_rate, panel.smoothed_log_indices, panel.covariate_tables

    def get_features(origin: int) -> PanelFeatures:
        """Return `panel`, or other features if `origin` excludes other rows than the anchor."""
        screened_demand = demand
        for series, target in (screened_targets or {}).items():
            history = target.get_history(origin)[: demand.shape[1]]
            if not np.array_equal(history, demand[series, :origin], equal_nan=True):
                screened_demand = demand.copy() if screened_demand is demand else screened_demand
                screened_demand[series, :origin] = history
        return panel if screened_demand is demand else PanelFeatures(problem, screened_demand)

    def predict_at_cutoff(cutoff: int) -> tuple[Fit, bytes | None]:
        fitted_panel, is_shared = get_features(cutoff), cutoffs == cutoff
        model = (stored_files or {}).get(cutoff) or _train_model(fitted_panel, cutoff)
        for index in np.flatnonzero(is_shared).tolist():
            if (features := get_features(origins[index])) is not panel:
                point[:, [index]] = _forecast_origins(features, model, origin_rows[[index]])
                is_shared[index] = False
        if is_shared.any():
            point[:, is_shared] = _forecast_origins(panel, model, origin_rows[is_shared])
        key = hashlib.sha256(fitted_panel.demand[:, :cutoff].tobytes()).hexdigest()
        onnx = hashlib.sha256(model).hexdigest() if model else None
        summary = (
            f"gradient-boosted trees on {len(demand):,} series" if model else "each series' level"
        )
        return Fit(model=POOLED, cutoff=cutoff, key=key, onnx=onnx, summary=summary), model

    with ThreadPoolExecutor(2) as executor:
        fits = list(executor.map(predict_at_cutoff, np.unique(cutoffs)[::-1].tolist()))[::-1]
    files = {fit.key: model for fit, model in fits if model}
    return Prediction(point, None, tuple(fit for fit, _ in fits), files)
