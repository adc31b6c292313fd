"""Compares normal weather with the recent cycle, past the end of a weather forecast."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.weather.climatology import is_weather

DATA_DIRECTORY = Path(os.environ.get("CASTCLAW_TEST_DATA", "../shared/data")) / "suite"
HORIZON_DAY_COUNT, KNOWN_DAY_COUNT, ORIGIN_COUNT = 28, 3, 48
MODELS = "ridge", "lightgbm"


def score_data_set(name):
    """Print each model's MAE on the daily means of `name`, without and with normal weather."""
    table = pd.read_csv(DATA_DIRECTORY / f"{name}.csv", parse_dates=["time"], index_col="time")
    table = table.resample("D").mean()[1:-1]
    grid = Grid(start=table.index[0].to_pydatetime(), unit="day")
    data = Dataset(grid, {column: table[column].to_numpy(float) for column in table})
    origins = len(table) - HORIZON_DAY_COUNT - 7 * np.arange(ORIGIN_COUNT)[::-1]
    known = tuple(table.columns[1:])
    weather = tuple(column for column in known if is_weather(column, data.columns[column], grid))
    if not weather:
        print(f"{name}: no column has a year of weather, so nothing changes")
        return
    partly_known = tuple((column, KNOWN_DAY_COUNT) for column in weather)
    problem = Problem(data, "target", HORIZON_DAY_COUNT, len(table), origins[0], known)
    actual = data.get_values("target", origins[:, None] + np.arange(HORIZON_DAY_COUNT))
    for model in MODELS:
        errors = []
        for normal_weather in ((), weather):
            variant = replace(problem, partly_known=partly_known, normal_weather=normal_weather)
            point = Engine(variant, lambda _: None).predict(model, origins).point
            errors.append(np.nanmean(np.abs(point - actual)))
        print(f"{name}, {model}: {errors[0]:.4g} -> {errors[1]:.4g}", flush=True)


if __name__ == "__main__":
    for data_set in ("vic_elec", "bike", "china_area1"):
        score_data_set(data_set)
