"""Through the command line: what is published before an origin, and intermittent demand."""

import numpy as np
import pandas as pd
import pytest

from tests.synthetic import write_csv


@pytest.mark.slow
def test_a_covariate_counts_only_as_it_was_published_by_the_issue_time(castclaw, tmp_path):
    time = pd.date_range(end="2024-10-29 23:00", periods=24 * 30, freq="h", tz="Europe/Berlin")
    temperature = np.random.default_rng(0).normal(size=len(time)).cumsum()
    load = pd.DataFrame({"load": 500 + 10 * temperature}, time.rename("time"))
    previous_day = time.tz_localize(None).normalize() - pd.Timedelta(1, "D")

    def forecast_last_day(revised_at, change):
        """The weather of each day is issued at 06:00 the day before; the last day's is revised."""
        issued = [
            (previous_day + pd.Timedelta(h, "h")).tz_localize(time.tz) for h in (6, revised_at)
        ]
        early = pd.DataFrame({"issued": issued[0], "time": time, "temperature": temperature})
        late = early.assign(issued=issued[1], temperature=temperature + change).tail(24)
        pd.concat([early, late]).to_csv("weather.csv", index=False)
        result = castclaw(
            *("backtest", write_csv(load, tmp_path / "load.csv"), "--covariates", "weather.csv"),
            *("--known", "temperature", "--issued-at", "09:00", "--windows", 3, "--budget", 0),
            *("--models", "ridge", "--llm", "off", "--out", "out.csv", "--json"),
        )
        assert not any("issue times" in warning for warning in result.json["warnings"])
        table = pd.read_csv("out.csv")
        assert table.groupby("origin").size().tolist() == [25, 24, 24]
        return table["forecast"].tail(24).mean()

    assert forecast_last_day(10, 5) == forecast_last_day(10, 0) < forecast_last_day(8, 5) - 10


@pytest.mark.slow
def test_intermittent_demand_gets_a_mean_forecast_and_a_band_that_covers_zero(castclaw, tmp_path):
    rng, days = np.random.default_rng(0), pd.date_range("2022-01-01", periods=500, name="date")
    demand = pd.DataFrame({"units": (rng.random(500) < 0.2) * rng.poisson(5, 500)}, days)
    result = castclaw(
        *("backtest", write_csv(demand, tmp_path / "demand.csv"), "--horizon", 14, "--windows", 10),
        *("--llm", "off", "--budget", 0, "--out", "out.csv", "--json"),
    )
    table = pd.read_csv("out.csv")
    assert result.json["task"]["metric"] == "rmse"
    assert table["forecast"].sum() == pytest.approx(table["actual"].sum(), rel=0.25)
    assert not table["q50"].any()
    assert 0.8 < result.json["held_out"]["coverage"] / 100 < 0.96
