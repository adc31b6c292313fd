from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import castclaw_gui
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.lifecycle import detect_lifecycles

MONTHLY = Grid(start=datetime(2020, 1, 1), unit="month", step=1)
LEAD_TIME = 3


def detect_states(*runs, allows_usual_gaps=True):
    """Return whether a series of the (value, length) `runs` has ended, and its last demand."""
    values = np.repeat(*zip(*runs, strict=True)).astype(float)[None]
    lifecycles = detect_lifecycles(values, MONTHLY, True, allows_usual_gaps)
    return bool(lifecycles.has_ended[0, -1]), lifecycles.demand[0, -1]


def test_a_slow_mover_ends_only_after_a_gap_that_is_unusual_for_it():
    history = (2, 10), (0, 5), (1, 20)
    assert detect_states(*history, (0, 5), allows_usual_gaps=False)[0]
    assert detect_states(*history, (0, 5)) == (False, 0)
    assert detect_states(*history, (0, 23)) == (False, 0)
    assert detect_states(*history, (0, 24))[0]
    assert not detect_states((2, 10), (0, 10), (1, 20), (0, 30))[0]


def test_a_regular_seller_still_ends_after_three_steps_of_zeros_or_missing_rows():
    assert detect_states((50, 30), (0, 3))[0] and detect_states((50, 30), (np.nan, 3))[0]
    assert not detect_states((50, 10), (np.nan, 3), (50, 20), (np.nan, 3))[0]


@pytest.fixture(scope="module")
def spare_parts():
    """Return a run on 300 lumpy parts and a fast mover, and the demand over the next lead time."""
    random = np.random.default_rng(3)
    demand = random.poisson(random.gamma(2, 0.2, (301, 1)), (301, 51)) * random.integers(
        1, 4, (301, 51)
    )
    demand[-1] = random.normal(1000, 50, 51).round()
    months = pd.date_range("2020-01-01", periods=48, freq="MS")
    table = pd.DataFrame(demand[:, :48].T, months.rename("month")).add_prefix("P")
    table = table.melt(var_name="part", value_name="units", ignore_index=False).reset_index()
    options = {"by": "part", "horizon": 4, "models": "intermittent", "llm": "off"}
    return castclaw_gui.forecast(table, **options), pd.Series(demand[:, 48:].sum(1)).add_prefix("P")


@pytest.mark.parametrize("service_level", [80, 95])
def test_whole_units_cover_the_lead_time_at_the_service_level(spare_parts, service_level):
    result, actual = spare_parts
    table = result.query(service_level=service_level, lead_time=LEAD_TIME).set_index("part")
    assert len(table) == 301 and (table["value"] % 1 == 0).all()
    achieved = 100 * (actual[table.index] <= table["value"]).mean()
    assert achieved == pytest.approx(service_level, abs=4)
    assert 3000 < table["value"]["P300"] < 3400
    forecast = result.to_frame().groupby("part").head(LEAD_TIME).groupby("part")["forecast"].sum()
    assert table["forecast"].to_numpy() == pytest.approx(forecast[table.index].to_numpy())
    selected = result.query(service_level=service_level, lead_time=LEAD_TIME, where={"part": "P7"})
    assert selected["value"].tolist() == [table["value"]["P7"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"service_level": 95, "lead_time": 5}, "covers only 4 months"),
        ({"lead_time": 2}, "needs a service level"),
        ({"service_level": 95, "per": "year"}, "takes no period"),
        ({"service_level": 95, "measure": "actual"}, "needs a forecast"),
        ({"service_level": 95, "from_": "2023-06-01"}, "starts with the forecast"),
    ],
)
def test_a_lead_time_that_the_forecast_cannot_answer_is_refused(spare_parts, options, message):
    with pytest.raises(castclaw_gui.InvalidInputError, match=message):
        spare_parts[0].query(**options)
