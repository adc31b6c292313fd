"""Daily shapes across a clock change."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.transforms.local_clock import TRANSFORM
from tests.analyst import Analyst
from tests.forecasting.series import make_problem, predict_model


def make_office_problem(zone, origin, step, day_count=3, is_utc=False):
    """Return 30 days of a load that is high from 07:00 to 23:00, and its noise-free future."""
    steps_per_day = 86_400 // step
    start = pd.Timestamp(origin, tz=zone).tz_convert(None) - pd.Timedelta(30, "D")
    grid = Grid(start=start, unit="second", step=step, zone=zone)
    times = grid.get_times(np.arange((30 + day_count) * steps_per_day))
    hours = (times.tz_convert(None) if is_utc else times).hour
    truth = 50 + 40.0 * ((hours >= 7) & (hours < 23))
    values = truth + np.random.default_rng(step).normal(size=len(truth))
    problem = make_problem(values[: 30 * steps_per_day], grid, day_count * steps_per_day)
    return replace(problem, transforms=(TRANSFORM.code,)), truth[30 * steps_per_day :]


@pytest.mark.parametrize("model", ["seasonal-naive", "ridge"])
@pytest.mark.parametrize(
    ("zone", "origin", "step"),
    [
        ("Europe/Amsterdam", "2024-10-26", 3600),
        ("Europe/Amsterdam", "2024-10-28", 3600),
        ("America/New_York", "2024-03-09", 1800),
        ("America/New_York", "2024-03-10 01:00", 3600),
        ("America/New_York", "2024-03-11", 3600),
        ("Australia/Lord_Howe", "2024-04-06", 1800),
    ],
)
def test_the_daily_shape_follows_the_wall_clock(zone, origin, step, model):
    problem, truth = make_office_problem(zone, origin, step)
    assert TRANSFORM.is_applicable(problem)
    np.testing.assert_allclose(predict_model(problem, model).point[0], truth, rtol=0.15)


def test_a_series_that_followed_utc_at_the_last_change_is_not_shifted():
    problem, truth = make_office_problem("Europe/Berlin", "2024-10-30", 3600, is_utc=True)
    np.testing.assert_allclose(predict_model(problem, "seasonal-naive").point[0], truth, rtol=0.15)


def test_the_transform_does_not_apply_without_a_clock_change():
    assert not TRANSFORM.is_applicable(make_office_problem("Europe/Berlin", "2024-07-01", 3600)[0])
    naive_grid = Grid(start=datetime(2024, 10, 1), unit="second", step=3600)
    assert not TRANSFORM.is_applicable(make_problem(np.ones(900), naive_grid, 24))


@pytest.mark.parametrize(("origin", "row_count"), [("2024-10-26", 73), ("2024-03-30", 71)])
def test_a_horizon_in_days_ends_at_local_midnight(tmp_path, origin, row_count):
    end = pd.Timestamp(origin, tz="Europe/Amsterdam")
    times = pd.date_range(end=end, periods=240 * 24, freq="h", inclusive="left", name="time")
    analyst = Analyst(tmp_path)
    analyst.start_run(
        pd.DataFrame({"load": 50.0 + times.hour}, times),
        horizon=72,
        local_days=True,
        prior_column=None,
        models=("seasonal-naive",),
        validation_windows=2,
    )
    assert len(analyst.numbers.rows) == row_count
    hours = analyst.state.dataset.grid.get_times(analyst.numbers.rows).hour
    np.testing.assert_allclose(analyst.numbers.point, 50 + hours)
    analyst.send_commands(TaskCommand(horizon=72))
    assert len(analyst.numbers.rows) == 72
