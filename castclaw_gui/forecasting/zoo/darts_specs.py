"""The registry entries of the forecasters that `darts_adapter` offers. Nothing here imports darts.

The prefix keeps these names apart from users' own models, and from ordinary words in the chat.
"""

from castclaw_gui.forecasting.zoo.spec import ModelSpec

ENTRY = "darts_adapter:fit_model"


def _make_local_spec(name: str, description: str, cost: float) -> ModelSpec:
    return ModelSpec(f"darts-{name}", "darts", description, ENTRY, cost, min_row_count=30)


def _make_regression_spec(name: str, description: str, cost: float) -> ModelSpec:
    return ModelSpec(
        f"darts-{name}",
        "darts",
        description,
        ENTRY,
        cost,
        supports_covariates=True,
        supports_holidays=True,
        min_row_count=60,
        max_step_count=400,
    )


def _make_neural_spec(name: str, description: str, supports_covariates: bool) -> ModelSpec:
    return ModelSpec(
        f"darts-{name}",
        "darts-neural",
        f"{description}, trained on request",
        "neural:fit_model" if supports_covariates else "neural:fit_univariate_model",
        60,
        supports_covariates=supports_covariates,
        supports_holidays=supports_covariates,
        min_row_count=60,
        max_step_count=1000,
    )


DARTS_SPECS = (
    _make_regression_spec("linear-regression", "Linear regression on lags and covariates", 5),
    _make_local_spec("holt-winters", "Holt-Winters smoothing with a damped trend", 10),
    _make_regression_spec("lightgbm", "Gradient-boosted trees, one step at a time", 10),
    _make_regression_spec("extra-trees", "Extremely randomised trees on lags", 20),
    _make_local_spec("fourtheta", "The 4Theta method", 5),
    _make_regression_spec("bayesian-ridge", "Bayesian ridge regression on lags", 5),
    _make_regression_spec("random-forest", "A random forest on lags", 25),
    _make_local_spec("auto-arima", "Seasonal ARIMA, chosen by AICc", 15),
    _make_local_spec("auto-ets", "Exponential smoothing, chosen by AICc", 5),
    _make_local_spec("auto-theta", "The best of four Theta models", 5),
    _make_local_spec("arima", "ARIMA(2,1,1)", 6),
    _make_local_spec("theta", "The classic Theta method", 5),
    _make_local_spec("kalman", "A state-space model identified by N4SID", 15),
    _make_local_spec("tbats", "Trigonometric seasonality with a damped trend", 40),
    _make_local_spec("mfles", "Boosted median, Fourier, trend and smoothing terms", 10),
    _make_local_spec("fft", "The ten strongest frequencies", 4),
    _make_local_spec("croston", "Croston's method with the SBA correction, for mostly zeros", 1),
    _make_local_spec("moving-average", "A moving average, with the cycles added back", 4),
    _make_local_spec("drift", "The line from first value to last, with the cycles added back", 4),
    _make_local_spec("mean", "The mean, with the cycles added back", 4),
    _make_neural_spec("nbeats", "N-BEATS", supports_covariates=False),
    _make_neural_spec("nhits", "N-HiTS", supports_covariates=False),
    _make_neural_spec("tsmixer", "TSMixer", supports_covariates=True),
)
"""In the order in which "try another model" draws on them: general methods before baselines."""
