from datetime import date, datetime, timedelta

import numpy as np
import pytest

from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.postprocess.reference_day import (
    compute_reference_curve,
    validate_reference_day,
)
from castclaw_gui.system.errors import InvalidInputError
from tests.synthetic import generate_series

DAILY_GRID = Grid(start=datetime(2024, 1, 1), unit="day")


def compute_curve(day, grid, values, origin, step_count=1):
    times = grid.get_wall_times(origin + np.arange(step_count)).to_numpy()
    return compute_reference_curve(day, grid, values[None], origin, times)[0]


def test_a_reference_day_replaces_only_its_scope_at_the_recent_level(analyst):
    table = generate_series(rows=60 * 24, horizon=48)
    table.iloc[240:264, 0] = curve = np.linspace(100, 330, 24)
    table.iloc[720:, [0, 2]] *= 2
    analyst.start_run(table, horizon=48)
    start = table.index[-24].to_pydatetime()
    scope = Scope(start=start, end=start + timedelta(days=1))
    analyst.send_commands(Override(scope=scope, reference_day=table.index[240].date()))
    numbers = analyst.numbers
    assert np.array_equal(numbers.point[:24], numbers.validated[:24])
    assert numbers.point[24:] == pytest.approx(2 * curve, rel=0.1)
    assert np.ptp(numbers.point[24:] / curve) < 1e-9


def test_the_curve_follows_the_local_clock_across_a_clock_change():
    grid = Grid(start=datetime(2024, 2, 29, 23), unit="second", step=3600, zone="Europe/Berlin")
    origin = grid.find_row(datetime(2024, 3, 31))
    hours = grid.get_wall_times(np.arange(origin)).hour.to_numpy(float)
    assert compute_curve(date(2024, 3, 24), grid, hours, origin, 23).tolist() == [
        0, 1, *range(3, 24)
    ]  # fmt: skip


def test_a_series_with_negative_values_is_shifted_instead_of_scaled():
    values = np.append(np.full(30, -0.1), np.full(30, 5.0))
    values[20] = -8
    assert compute_curve(date(2024, 1, 21), DAILY_GRID, values, 60) == pytest.approx(-2.9)


def test_a_monthly_series_uses_the_month_of_the_day():
    values = np.repeat([100.0, 100, 150], 12)
    values[14] = 300
    grid = Grid(start=datetime(2021, 1, 1), unit="month")
    assert compute_curve(date(2022, 3, 20), grid, values, 36) == pytest.approx(450)


def test_no_value_at_or_after_the_origin_is_read():
    values = np.append(np.full(30, 10.0), np.full(30, 1000.0))
    assert compute_curve(date(2024, 1, 21), DAILY_GRID, values, 30) == 10
    assert np.isnan(compute_curve(date(2024, 2, 10), DAILY_GRID, values, 30))


@pytest.mark.parametrize("day", [date(2023, 12, 31), date(2024, 1, 6), date(2024, 2, 1), date.max])
def test_a_day_without_data_is_refused(day):
    dataset = Dataset(DAILY_GRID, {"load": np.where(np.arange(30) == 5, np.nan, 1)})
    validate_reference_day(date(2024, 1, 30), dataset, "load")
    with pytest.raises(InvalidInputError, match="from 2024-01-01 to 2024-01-30"):
        validate_reference_day(day, dataset, "load")
