import numpy as np
import pytest

from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.postprocess.overrides import validate_override_column
from castclaw_gui.system.errors import InvalidInputError
from tests.synthetic import generate_series


@pytest.fixture
def series_table():
    series_table = generate_series(rows=20 * 24 + 6).assign(vendor=900.0)
    series_table.iloc[-4:, -1] = np.nan
    return series_table


def test_a_column_is_mixed_in_where_it_has_a_value(analyst, series_table):
    analyst.start_run(series_table)
    analyst.send_commands(Override(scope=Scope(), column="vendor", weight=0.25))
    numbers = analyst.numbers
    assert numbers.point[:20] == pytest.approx(225 + 0.75 * numbers.validated[:20])
    assert np.array_equal(numbers.point[20:], numbers.validated[20:])
    late = Override(scope=Scope(start=series_table.index[-4].to_pydatetime()), column="vendor")
    with pytest.raises(InvalidInputError, match="vendor has no value"):
        validate_override_column(late, analyst.state.dataset, "load")


def test_a_mean_counts_the_actuals_of_a_period_that_has_begun(analyst, series_table):
    analyst.start_run(series_table)
    start, end = series_table.index[[-30, -6]].to_pydatetime()
    analyst.send_commands(Override(scope=Scope(start=start, end=end), value=600, mean=True))
    numbers = analyst.numbers
    assert np.mean([*series_table["load"].iloc[-30:-24], *numbers.point[:18]]) == pytest.approx(600)
    assert np.ptp(numbers.point[:18] / numbers.validated[:18]) < 1e-9


def test_values_are_rounded_to_the_nearest_multiple(analyst, series_table):
    analyst.start_run(series_table)
    analyst.send_commands(Override(scope=Scope(), multiple=25))
    numbers = analyst.numbers
    assert not np.any(numbers.point % 25)
    assert np.abs(numbers.point - numbers.validated).max() <= 12.5
