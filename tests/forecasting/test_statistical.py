"""The in-house ARIMA and STL, against known processes and statsmodels."""

import numpy as np
import pytest

from castclaw_gui.forecasting.zoo.statistical import arima, stl


@pytest.mark.parametrize(("season", "row_count"), [(4, 8), (7, 200), (12, 41), (168, 1350)])
def test_stl_matches_statsmodels(season, row_count):
    from statsmodels.tsa.seasonal import STL

    values = np.random.default_rng(0).normal(size=row_count).cumsum()
    jump = max(1, season // 6)
    model = STL(values, season, 11, seasonal_deg=0, trend_jump=jump, low_pass_jump=jump)
    expected = model.fit(inner_iter=2, outer_iter=0).seasonal
    np.testing.assert_allclose(stl.extract_seasonal(values, season), expected, atol=1e-6)


def test_arima_approaches_the_optimal_forecast_of_an_arma_process():
    shocks, values = np.random.default_rng(1).normal(size=700), np.zeros(700)
    for row in range(1, 700):
        values[row] = 0.5 * values[row - 1] + shocks[row] + 0.4 * shocks[row - 1]
    forecast_values = arima.fit_arima(10 + values[:600], 1)
    for origin in range(600, 700, 20):
        optimal = 10 + (0.5 * values[origin - 1] + 0.4 * shocks[origin - 1]) * 0.5 ** np.arange(6)
        np.testing.assert_allclose(forecast_values(10 + values[:origin], 6), optimal, atol=0.3)


@pytest.mark.parametrize(("season", "row_count"), [(1, 8), (4, 9), (12, 48)])
def test_arima_continues_an_exact_trend_and_cycle(season, row_count):
    rows = np.arange(row_count + 12)
    values = 0.1 * rows + (rows % season) ** 2
    forecast = arima.fit_arima(values[:row_count], season)(values[:row_count], 12)
    np.testing.assert_allclose(forecast, values[row_count:], atol=1e-6)
