"""Special days and drivers keep their effect through what-ifs, updates, panels and `verify`."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui import forecast
from castclaw_gui.api.project import Project
from castclaw_gui.project import events as ev
from tests.synthetic import is_holiday

BLIND_OPTIONS = {"models": "seasonal-naive", "validation_windows": 6, "llm": "off"}
"""The only model sees neither covariates nor holidays."""


def generate_sales(level=200, seed=0):
    """Return sales that a promotion doubles and a holiday halves, and the last week's truth."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(index=pd.date_range("2023-01-01", "2023-10-07", name="date"))
    table["promotion"] = 1.0 * (np.arange(len(table))[::-1] % 10 == 1)
    truth = level * (1 + table["promotion"]) * np.where(is_holiday(table, "DE"), 0.5, 1)
    table["sales"] = (truth * random.normal(1, 0.02, len(table)))[:-7]
    return table.reset_index(), truth.to_numpy()[-7:]


def get_point(result):
    return result.to_frame()["forecast"].to_numpy()


def test_effects_survive_a_what_if_an_update_and_verification(tmp_path):
    table, truth = generate_sales()
    earlier = table.assign(sales=table["sales"][:-9])
    with Project(tmp_path / "sales.castclaw") as project:
        project.forecast(earlier, target="sales", horizon=7, country="DE", **BLIND_OPTIONS)
        assert get_point(project.update(table)) == pytest.approx(truth, rel=0.1)
        texts = [event.payload.text for event in project.state.list_events(ev.CheckCompleted)]
        assert any("the full effect of promotion." in text for text in texts)
        state = project.send("what if promotion is 1").state
        scenario = state.load_forecast_arrays(state.versions[-1]).point
        assert scenario == pytest.approx([400, 400, 200, 400, 400, 400, 400], rel=0.1)
        assert project.verify().faults == []


@pytest.mark.slow
def test_each_series_of_a_small_panel_gets_its_own_effects(tmp_path, batch_workers):
    tables, truths = zip(generate_sales(100, 1), generate_sales(300, 2), strict=True)
    table = pd.concat(t.assign(store=name) for t, name in zip(tables, "AB", strict=True))
    with Project(tmp_path / "stores.castclaw") as project:
        options = {"target": "sales", "by": "store", "horizon": 7, "country": "DE"}
        frame = project.forecast(table, **options, **BLIND_OPTIONS).to_frame()
        for name, truth in zip("AB", truths, strict=True):
            point = frame.loc[frame["store"] == name, "forecast"].to_numpy()
            assert point == pytest.approx(truth, rel=0.1)
        assert project.verify().faults == []


def test_a_covariate_that_ends_within_the_horizon_is_used_as_far_as_it_goes():
    random = np.random.default_rng(0)
    temperature = np.append(random.normal(15, 5, 200), [3, 27, 5, *[np.nan] * 4])
    sales = np.append(100 + 4 * temperature[:200] + random.normal(0, 2, 200), [np.nan] * 7)
    table = pd.DataFrame(
        {"date": pd.date_range("2024-01-01", periods=207), "sales": sales, "temp": temperature}
    )
    result = forecast(table, target="sales", horizon=7, **BLIND_OPTIONS)
    assert get_point(result) == pytest.approx([112, 208, 120, 160, 160, 160, 160], rel=0.08)
    assert np.isfinite(result.to_frame()[["q10", "q90"]]).all(axis=None)
    assert any("temp stop 3 days into the horizon" in text for text in result.state.warnings)
