"""Adapts darts' local and regression models, which need no torch, to the forecaster protocol.

No model is saved, since darts saves with pickle. Each fit is seeded, so it can be repeated.
"""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from darts import TimeSeries, models
from darts.utils.utils import ModelMode, SeasonalityMode
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import BayesianRidge

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.zoo import classical
from castclaw_gui.forecasting.zoo.protocol import Fitted, Forecaster, Job, Outlook
from castclaw_gui.forecasting.zoo.samples import FeatureLayout, Samples

MIN_ROW_COUNT = 30
"""The longest minimum training length of the models, which is ARIMA's."""
MAX_TRAINING_ROW_COUNT = 4000
FOREST_SETTINGS = {"n_estimators": 40, "min_samples_leaf": 2, "random_state": 0}

logging.getLogger("darts").setLevel(logging.ERROR)


def fit_model(job: Job) -> Fitted:
    """Fit the darts model that job.name names."""
    return FORECASTERS[job.name.removeprefix("darts-")](job)


def _fit_local_model(
    create_model: Callable[[int], Any], values: Floats, season_length: int
) -> Callable[[Floats, int], Floats]:
    """Return a forecast function. It refits a model that cannot take a new series."""
    with _suppress_warnings():
        model = create_model(season_length)
        if model.supports_transferable_series_prediction:
            model.fit(TimeSeries.from_values(values))

    @_suppress_warnings()
    def forecast_values(history: Floats, step_count: int) -> Floats:
        if model.supports_transferable_series_prediction:
            prediction = model.predict(step_count, series=TimeSeries.from_values(history))
        else:
            series = TimeSeries.from_values(history[-classical.MAX_FIT_ROW_COUNT :])
            prediction = create_model(season_length).fit(series).predict(step_count)
        return np.asarray(prediction.values()[:, 0])

    return forecast_values


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """Suppress the warnings that model selection emits for each discarded candidate."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def _adapt_local_model(
    label: str, create_model: Callable[[int], Any], max_season_length: int = 1
) -> Forecaster:
    """Return a forecaster that first removes cycles longer than max_season_length by STL."""
    return classical.StatisticalForecaster(
        f"{label} from darts",
        partial(_fit_local_model, create_model),
        max_season_length=max_season_length,
        min_row_count=MIN_ROW_COUNT,
        needs_fitted_phase=True,
    )


def _create_holt_winters(season_length: int) -> Any:
    is_seasonal = season_length > 1
    return models.ExponentialSmoothing(
        trend=ModelMode.ADDITIVE,
        damped=True,
        seasonal=SeasonalityMode.ADDITIVE if is_seasonal else SeasonalityMode.NONE,
        seasonal_periods=season_length if is_seasonal else None,
    )


@dataclass(frozen=True)
class _RegressionForecaster:
    """Fits a one-step darts regression model at the cutoff, and applies it recursively."""

    label: str
    create_model: Callable[..., Any]

    def __call__(self, job: Job) -> Fitted:
        layout = FeatureLayout.from_input(job.seen, "week")
        cycle_lags = {
            layout.short_cycle,
            layout.short_cycle + 1,
            2 * layout.short_cycle,
            layout.long_cycle,
        }
        max_lag = max(1, min(layout.max_lag, len(job.seen) // 3))
        lags = sorted(-lag for lag in {*range(1, 8), *cycle_lags} if lag <= max_lag)
        # A covariate's effect on a lagged target is only separable if it has the same lag.
        covariate_lags = [
            lag for lag in (-layout.long_cycle, -layout.short_cycle, -1) if lag in lags
        ]
        model = self.create_model(
            lags=lags, lags_future_covariates=sorted({*covariate_lags, 0}), random_state=0
        )
        target, covariates = _build_series(job.seen, layout, MAX_TRAINING_ROW_COUNT)
        if len(target) <= -lags[0] + 1:
            return classical.fit_fallback(job)
        with warnings.catch_warnings(action="ignore"):
            model.fit(target, future_covariates=covariates)

        def forecast_origin(model_input: ModelInput) -> Outlook:
            target, covariates = _build_series(model_input, layout, -lags[0])
            with warnings.catch_warnings(action="ignore"):
                scaled = model.predict(
                    model_input.steps, target, future_covariates=covariates, show_warnings=False
                )
            return Outlook(layout.centre + layout.spread * scaled.values()[:, 0])

        return Fitted(forecast_origin, f"{self.label} from darts")


def _build_series(
    model_input: ModelInput, layout: FeatureLayout, row_count: int
) -> tuple[Any, Any]:
    """Return the last row_count scaled targets, and their covariates through the horizon."""
    first_row = max(0, len(model_input) - row_count)
    base_row = max(0, first_row - model_input.steps)
    offsets = np.arange(first_row, len(model_input) + model_input.steps) - base_row
    samples = Samples(model_input, layout, np.array([base_row]))
    _, weekday, _, holiday = samples.get_calendar(offsets)[:, 0]
    angle = 2 * np.pi * ((base_row + offsets) % layout.short_cycle) / layout.short_cycle
    columns = [
        *samples.get_known(offsets)[:, 0],
        # Delayed by the horizon, a past covariate is known at every forecast step.
        *samples.get_past(offsets - model_input.steps)[:, 0],
        *(np.sin(angle), np.cos(angle), weekday == 5, weekday == 6, holiday),
    ]
    target = (model_input.values[first_row:] - layout.centre) / layout.spread
    return TimeSeries.from_values(target), TimeSeries.from_values(np.column_stack(columns))


FORECASTERS: dict[str, Forecaster] = {
    "linear-regression": _RegressionForecaster(
        "linear regression", lambda **settings: models.LinearRegressionModel(**settings)
    ),
    "bayesian-ridge": _RegressionForecaster(
        "Bayesian ridge regression",
        lambda **settings: models.SKLearnModel(model=BayesianRidge(), **settings),
    ),
    "random-forest": _RegressionForecaster(
        "a random forest",
        lambda **settings: models.RandomForestModel(**FOREST_SETTINGS | settings),
    ),
    "extra-trees": _RegressionForecaster(
        "extremely randomised trees",
        lambda **settings: models.SKLearnModel(
            model=ExtraTreesRegressor(**FOREST_SETTINGS), **settings
        ),
    ),
    "lightgbm": _RegressionForecaster(
        "LightGBM",
        lambda **settings: models.LightGBMModel(
            min_child_samples=5, num_leaves=15, n_jobs=1, verbose=-1, **settings
        ),
    ),
    "holt-winters": _adapt_local_model("Holt-Winters", _create_holt_winters, 12),
    "auto-arima": _adapt_local_model(
        "AutoARIMA",
        lambda season: models.AutoARIMA(season_length=season, approximation=True, nmodels=20),
        12,
    ),
    "auto-ets": _adapt_local_model(
        "AutoETS", lambda season: models.AutoETS(season_length=season), 12
    ),
    "auto-theta": _adapt_local_model("AutoTheta", lambda _: models.AutoTheta()),
    "tbats": _adapt_local_model(
        "TBATS",
        lambda season: models.TBATS(
            season_length=season, use_boxcox=False, use_trend=True, use_damped_trend=True
        ),
        12,
    ),
    "mfles": _adapt_local_model(
        "MFLES",
        lambda season: models.StatsForecastModel(
            "MFLES", {"season_length": season if season > 1 else None, "multiplicative": False}
        ),
        12,
    ),
    "arima": _adapt_local_model("ARIMA", lambda _: models.ARIMA(p=2, d=1, q=1)),
    "theta": _adapt_local_model("Theta", lambda _: models.Theta(season_mode=SeasonalityMode.NONE)),
    "fourtheta": _adapt_local_model(
        "4Theta", lambda _: models.FourTheta(season_mode=SeasonalityMode.NONE, normalization=False)
    ),
    "kalman": _adapt_local_model("a Kalman filter", lambda _: models.KalmanForecaster(dim_x=2)),
    "fft": _adapt_local_model("FFT", lambda _: models.FFT(trend="poly", trend_poly_degree=1)),
    # STL would turn the zeros that Croston's method counts into small demands.
    "croston": _adapt_local_model("Croston's method", lambda _: models.Croston("sba"), sys.maxsize),
    "moving-average": _adapt_local_model(
        "a moving average", lambda _: models.NaiveMovingAverage(12)
    ),
    "drift": _adapt_local_model("drift", lambda _: models.NaiveDrift()),
    "mean": _adapt_local_model("the mean", lambda _: models.NaiveMean()),
}
