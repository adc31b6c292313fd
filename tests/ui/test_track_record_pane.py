"""The tabs of the track record and of the drivers."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.api.project import Project

DAYS = pd.date_range("2024-01-01", periods=64, name="day")
PRICE = pd.Series(np.random.default_rng(0).uniform(5, 10, len(DAYS)), DAYS)
SALES = 200 - 10 * PRICE


def build_table(end):
    return pd.DataFrame({"sales": SALES[:end], "price": PRICE, "acme": SALES + 1})[: end + 2]


def list_mark_names(figure):
    return {mark.name for mark in figure.plot.chart.marks}


@pytest.mark.slow
def test_the_tabs_show_the_forecasts_the_overrides_and_the_drivers(driver, tmp_path):
    options = {"target": "sales", "horizon": 2, "models": "prior", "validation_windows": 4}
    with Project(path := tmp_path / "shop.castclaw", llm="off") as project:
        project.forecast(build_table(60), prior_column="acme", known=["price"], budget=0, **options)
        project.send("raise 2024-03-01 by 4 because of a fair", yes=True)
        project.update(build_table(62))
    driver.drop_files(path)
    driver.open_tab(pane := driver.workspace.track_record)
    assert "was off by 3 " in pane.headline.text()
    assert [pane.overrides.table_model.get_text(0, column) for column in (1, 2)] == [
        "-4",
        "a fair",
    ]
    assert "acme" not in list_mark_names(pane.figure)
    pane.forecasts.selectRow(0)
    assert {"acme", "as issued", "actual"} <= list_mark_names(pane.figure)
    driver.open_tab(drivers := driver.workspace.drivers)
    assert {"price", "net"} <= list_mark_names(drivers.figure)
    drivers.baseline.setCurrentIndex(2)
    driver.wait_until_idle()
    assert "the last issued forecast" in drivers.figure.plot.chart.note
