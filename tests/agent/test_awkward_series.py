from dataclasses import replace
from datetime import time

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.project import events as ev
from castclaw_gui.system.errors import InvalidInputError
from tests.synthetic import generate_series

MODEL_SETTINGS = {"prior_column": None, "models": None, "validation_windows": 6}
NOISE = np.random.default_rng(0).normal(size=400)


def create_table(values, frequency="D", start="2022-01-03"):
    return pd.DataFrame(
        {"load": values}, pd.date_range(start, periods=len(values), freq=frequency, name="time")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "frequency", "horizon", "low", "high"),
    [
        (np.full(50, 7.0), "D", 5, 7 - 1e-4, 7 + 1e-4),
        (np.zeros(50), "W-WED", 2, 0, 0),
        ([3.0, 4.0, 5.0], "YS", 2, 3, 8),
        (10 + NOISE[:8], "QS", 12, 6, 14),
        (NOISE[:20] - 50, "ME", 1, -54, -46),
        ((10 + NOISE[:90]) * 1e-9, "B", 2, 8e-9, 12e-9),
        ((10 + NOISE[:90]) * 1e12, "D", 7, 8e12, 12e12),
        (np.where(NOISE[:200] > 1, 6.0, 0), "D", 7, 0.1, 3),
        (np.r_[20 + NOISE[:40], [np.nan] * 100, 20 + NOISE[40:50]], "D", 7, 16, 24),
    ],
)
def test_edge_case_series_get_a_forecast_in_range_on_the_expected_dates(
    analyst, values, frequency, horizon, low, high
):
    data = create_table(values, frequency)
    data["load"] = data["load"].map("{:.12g}".format).replace("nan", "")
    state = analyst.start_run(data, horizon=horizon, **MODEL_SETTINGS)
    assert low <= analyst.numbers.point.min() <= analyst.numbers.point.max() <= high
    expected = pd.date_range(data.index[-1], periods=horizon + 1, freq=frequency)[1:]
    assert list(state.dataset.grid.get_times(analyst.numbers.rows)) == list(expected)
    assert not state.list_events(ev.ModelFailed)


@pytest.mark.parametrize(("last", "hours"), [("2021-03-27 08:00", 23), ("2021-10-30 08:00", 25)])
def test_an_issue_time_forecasts_the_whole_next_local_day(analyst, last, hours):
    index = pd.date_range(end=last, periods=400, freq="h", tz="Europe/Oslo", name="time")
    request = analyst.build_request(
        pd.DataFrame({"load": 50 + NOISE}, index),
        **MODEL_SETTINGS | {"horizon": None, "issued_at": time(9), "models": ("naive",)},
    )
    request.files[0] = replace(request.files[0], options=ReadOptions(timezone="Europe/Oslo"))
    grid, numbers = analyst.send_request(request).dataset.grid, analyst.numbers
    local_times = grid.get_wall_times(numbers.rows)
    assert (len(local_times), local_times[0]) == (hours, pd.Timestamp(last) + pd.Timedelta(16, "h"))
    assert set(grid.get_wall_times(numbers.past_origins).hour) == {9}
    assert set(grid.get_wall_times(numbers.past_rows[:, 0]).hour) == {0}
    assert numbers.past_rows.max() < 400


def test_a_gap_is_left_before_the_forecast_and_every_validation_window(analyst):
    analyst.start_run(
        create_table(np.arange(100.0)),
        horizon=3,
        gap=2,
        **MODEL_SETTINGS | {"models": ("naive",)},
        budget=0,
    )
    assert analyst.numbers.rows.tolist() == [102, 103, 104]
    assert (analyst.numbers.past_point[:, 0] == analyst.numbers.past_rows[:, 0] - 3).all()


def test_a_forecast_that_ties_with_the_naive_one_is_not_called_better_or_worse(analyst):
    state = analyst.start_run(
        create_table(20 + NOISE), horizon=7, **MODEL_SETTINGS | {"models": ("seasonal-naive",)}
    )
    text = " ".join(getattr(event.payload, "text", "") for event in state.events)
    assert "error is about that of repeating the last cycle" in text


def test_a_covariate_with_no_value_in_the_horizon_is_used_as_past_with_a_warning(analyst):
    data = generate_series(rows=20 * 24)
    data.iloc[-24:, 1] = np.nan
    state = analyst.start_run(data, known=("temperature",))
    assert (state.task.known, state.task.past) == ((), ("temperature",))
    assert any("stop before the horizon" in warning for warning in state.warnings)


def test_mape_is_refused_near_zero_with_the_reason(analyst):
    with pytest.raises(InvalidInputError, match="near zero"):
        analyst.start_run(create_table(np.abs(NOISE)), horizon=2, metric="mape", **MODEL_SETTINGS)


def test_the_profile_reports_planted_features(analyst):
    data = generate_series(rows=60 * 24)
    data["load"] += 150 * (np.arange(len(data)) > 1000)
    data["wind"] = np.random.default_rng(1).normal(size=len(data))
    data["load"] += 15 * data["wind"].shift(2, fill_value=0)
    analyst.start_run(data, budget=0)
    profile = analyst.get_finding("profile")
    assert "strong daily cycle" in profile.text
    assert profile.facts["level shift"] == pytest.approx(150, rel=0.2)
    assert profile.facts["lag of wind"] == 2
