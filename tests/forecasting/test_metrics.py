import numpy as np
import pytest

from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.problem import DECILES

ACTUAL = np.array([[10.0, 20.0], [40.0, np.nan]])
POINT = np.array([[12.0, 15.0], [40.0, 99.0]])
QUANTILES = POINT[..., None] + np.arange(-4, 5)


def test_every_metric_matches_its_definition():
    pinball = [
        max(level * (a - q), (level - 1) * (a - q))
        for a, p in ((10, 12), (20, 15), (40, 40))
        for level, q in zip(DECILES, range(p - 4, p + 5), strict=True)
    ]
    assert metrics.compute_scores(ACTUAL, POINT, QUANTILES, naive_mae=2) == pytest.approx(
        {
            "mae": 7 / 3,
            "mse": 29 / 3,
            "rmse": (29 / 3) ** 0.5,
            "mase": 7 / 6,
            "wape": 10,
            "smape": 100 * (2 / 11 + 5 / 17.5) / 3,
            "mape": 15,
            "pinball": np.mean(pinball),
            "bias": -1,
            "coverage": 200 / 3,
        }
    )


def test_mape_is_omitted_if_an_actual_is_near_zero():
    assert "mape" not in metrics.compute_scores(ACTUAL - 10, POINT, QUANTILES, naive_mae=2)


def test_load_metrics_use_only_whole_days():
    hours = np.arange(30.0)[None] % 24
    actual = np.where(hours == 18, 200.0, 100.0)
    point = np.where(hours == 20, 110.0, 100.0)
    scores = metrics.compute_load_scores(actual, point, np.arange(30.0)[None] // 24, hours)
    accuracy = 100 * (1 - np.sqrt((0.5**2 + 0.1**2) / 24))
    assert scores == pytest.approx(
        {"daily_accuracy": accuracy, "peak_error": 90, "peak_hours_off": 2}
    )
