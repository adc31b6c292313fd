"""Small seeded problems for the forecasters' tests."""

import os
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.engine import Engine
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.zoo import model_registry

START = datetime(2021, 1, 4)
HOURS = Grid(start=START, unit="second", step=3600)
DAYS = Grid(start=START, unit="day")
MONTHS = Grid(start=START, unit="month")
YEARS = Grid(start=START, unit="month", step=12)
BUILT_IN_MODELS = [
    spec.name
    for spec in model_registry.BUILT_IN_SPECS
    if not spec.needs_torch and spec.family != "darts"
]
DARTS_MODELS = [spec.name for spec in model_registry.BUILT_IN_SPECS if spec.family == "darts"]
ALL_MODELS = [
    pytest.param(spec.name, marks=[pytest.mark.extras] * spec.needs_torch)
    for spec in model_registry.BUILT_IN_SPECS
]


def make_problem(values, grid, steps, windows=0, **columns):
    """Return a problem whose origin is the end of `values`. `columns` are known ahead."""
    size = len(values) + steps
    padded = {"y": np.pad(np.asarray(values, float), (0, steps), constant_values=np.nan)}
    dataset = Dataset(grid, padded | {name: column[:size] for name, column in columns.items()})
    anchor = len(values)
    return Problem(dataset, "y", steps, anchor, anchor - windows * steps, tuple(columns))


def make_sales_problem(rows=400, steps=7):
    """Return weekly-seasonal daily sales, driven by a price, lagged visits and holidays."""
    rng, size = np.random.default_rng(0), rows + 2 * steps
    price, visits, noise = rng.normal(size=(3, size))
    holidays = rng.random(size) < 0.08
    sales = 100 + 15 * np.sin(np.arange(size) * 2 * np.pi / 7) + noise
    sales += 3 * np.roll(visits, 1) - 4 * price - 12 * holidays
    dataset = Dataset(DAYS, {"y": sales, "price": price, "visits": visits})
    return Problem(
        dataset, "y", steps, rows, rows - 8 * steps, ("price",), ("visits",), holidays=holidays
    )


def predict_model(problem, model, origins=None):
    return Engine(problem, {}.get).predict(model, origins or [problem.anchor])


def compute_mae(problem, point, origins):
    rows = np.add.outer(origins, np.arange(problem.steps))
    return np.abs(point - problem.dataset.get_values("y", rows)).mean()


def use_chronos(monkeypatch):
    home = os.environ.get("CASTCLAW_TEST_MODELS")
    if not home or not (Path(home) / "models" / "chronos-2.onnx").exists():
        pytest.skip("set CASTCLAW_TEST_MODELS to a CASTCLAW_HOME that has chronos-2")
    monkeypatch.setenv("CASTCLAW_HOME", home)


def require_model(model, monkeypatch):
    """Make `model` available, or skip the test."""
    if model == "chronos-2":
        use_chronos(monkeypatch)
    elif model_registry.get_spec(model).needs_torch and (
        instruction := model_registry.describe_missing_requirement(model_registry.get_spec(model))
    ):
        pytest.skip(instruction)
