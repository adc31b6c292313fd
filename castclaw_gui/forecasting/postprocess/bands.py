"""Chooses how the band of each window is estimated."""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluation.period_kinds import SpecialPeriods
from castclaw_gui.forecasting.postprocess import intervals, special_bands
from castclaw_gui.forecasting.postprocess.corrections.pattern import CorrectionInputs
from castclaw_gui.forecasting.problem import DECILES

PARTIAL_WIDENING, MIN_WIDENING_COUNT = 0.5, 8
"""A band from the n windows of a partial validation is wider by `PARTIAL_WIDENING` / n. It leans on
the members' own deciles, which are too narrow."""


def compute_history_scales(target: Floats, origins: Rows, season: int) -> Floats:
    """Return the mean absolute step-to-step change of `target` shortly before each origin."""
    span = max(50, 14 * season)
    return np.array(
        [compute_mean(np.abs(np.diff(target[max(0, o - span) : o]))) for o in origins.tolist()]
    )


@dataclass(frozen=True, eq=False)
class BandEstimator:
    """Estimates quantiles, as windows by steps by `levels`, for the task of `periods`."""

    periods: SpecialPeriods
    season: int
    is_intermittent: bool

    @property
    def levels(self) -> Floats:
        """The deciles, then the additional levels that the task requests."""
        return np.append(DECILES, np.divide(self.periods.task.quantiles, 100))

    def compute_quantiles(self, inputs: CorrectionInputs, shape: Floats | None) -> Floats:
        """Return quantiles from earlier errors. `shape` holds the members' centred deciles."""
        windows, point, levels = inputs.cells.windows, inputs.point, self.levels
        if self.is_intermittent:
            return intervals.calibrate_demand_quantiles(
                point, inputs.actual, windows.origins, windows.rows, levels
            )
        task, quantiles = self.periods.task, np.full((*point.shape, len(levels)), np.nan)
        has_forecast = np.asarray(~np.isnan(point).all(axis=1))
        has_forecast[: windows.precedent_count] = False
        if has_forecast.any():
            target, origins = (
                self.periods.dataset.columns[task.target],
                windows.origins[has_forecast],
            )
            quantiles[has_forecast] = intervals.calibrate_quantiles(
                point[has_forecast],
                inputs.actual[has_forecast],
                origins,
                windows.rows[has_forecast],
                None if shape is None else shape[has_forecast],
                compute_history_scales(target, origins, self.season),
                levels,
                # A supplied forecast's many earlier windows need a band only if it is scored.
                int(has_forecast[: min(windows.first_modelled, windows.scored.start)].sum())
                * (task.metric != "pinball"),
            )
            if windows.is_partial:
                counts = (windows.origins - origins[0]) / task.horizon
                factors = 1 + PARTIAL_WIDENING / np.maximum(counts, MIN_WIDENING_COUNT)
                centres = point[..., None]
                quantiles = centres + (quantiles - centres) * factors[:, None, None]
        if task.precedents and shape is not None:
            future = slice(windows.anchor, None)
            uncalibrated = intervals.compute_model_quantiles(point[future], shape[future], levels)
            np.copyto(quantiles[future], uncalibrated, where=np.isnan(quantiles[future]))
        return quantiles

    def widen_quantiles(
        self, quantiles: Floats, point: Floats, cells: WindowCells
    ) -> tuple[Floats, Floats]:
        """Return the widened `quantiles`, and by step the factor on the last window's width."""
        widened = quantiles
        if self.periods.task.precedents and not self.is_intermittent:
            widened = special_bands.widen_quantiles(
                quantiles, self.levels, point, cells, self.periods
            )
        old, new = (q[-1, :, len(DECILES) - 1] - q[-1, :, 0] for q in (quantiles, widened))
        return widened, 1 + np.nan_to_num((new - old) / (compute_mean(old) or np.inf))
