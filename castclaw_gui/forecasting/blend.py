"""Selects the first model, and the fixed blend that a run starts from."""

import json
from functools import cache

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.system.paths import RESOURCE_DIRECTORY

WeightsByModel = dict[str, float]

WEIGHT_TABLE_PATH = RESOURCE_DIRECTORY / "blend-weights.json"
"""The fitted tables, with and without Chronos-2, written by `tests.benchmarks.blend_weights`."""
MIN_LONG_ROW_COUNT = 300
PROFILE_WEIGHTS_BY_DAY_COUNT = ((183, 1.0), (60, 0.7), (0, 0.5))
"""The weight of `profile` from each horizon in days. Chronos-2 has the rest."""
MONTH_AHEAD_PROFILE_WEIGHT = 0.25
"""Its weight in the usual blend of daily data with a year of history, below 60 days."""
MAX_PRETRAINED_STEP_COUNT = 1024
"""Beyond this, Chronos-2 continues from its own median, which is slow and flattens the shapes."""


def is_intermittent(values: Floats) -> bool:
    """Return whether `values` is intermittent demand, whose median understates every total.

    That is a demand at most every 1.32 steps on average (Syntetos, Boylan and Croston, 2005), at
    times that cannot be told in advance: a solar plant's nights and a shop's Sundays do not count.
    """
    recent = values[-2000:]
    observed = recent[~np.isnan(recent)]
    if len(observed) < 4 or observed.min() < 0 or not observed.any():
        return False
    zero_fraction = float(np.mean(observed == 0))
    if zero_fraction < 1 - 1 / 1.32:
        return False
    centred_zeros = np.where(np.isnan(recent), 0, (recent == 0) - zero_fraction)
    spectrum = np.abs(np.fft.rfft(centred_zeros, 2 * len(centred_zeros))) ** 2
    autocovariance = np.fft.irfft(spectrum)[: len(centred_zeros) // 3 + 1]
    return bool(autocovariance[1:].max() < 0.6 * autocovariance[0])


def select_first_model(problem: Problem, allowed_models: tuple[str, ...]) -> str:
    """Return the name of the model that produces the first version."""
    names = _list_candidates(problem, allowed_models)
    order = ["intermittent"] * _has_intermittent_demand(problem)
    order += ["profile"] * model_registry.is_long_horizon(problem)
    order += ["ridge"] * _has_long_history(problem) + ["seasonal-naive"]
    cheapest = min(names, key=lambda name: model_registry.get_spec(name).cost)
    return next((name for name in order if name in names), cheapest)


def compute_starting_weights(problem: Problem, allowed_models: tuple[str, ...]) -> WeightsByModel:
    """Return weights that sum to 1. They depend on no value at or after the first origin."""
    names = _list_candidates(problem, allowed_models)
    equal_weights = {
        name: 1.0 for name in names if model_registry.get_spec(name).fitting != "origin"
    }
    for table in (
        _select_long_horizon_table(problem, names) or _select_weight_table(problem, names),
        _load_weight_tables()["monthly"]["without-chronos"],
        equal_weights,
        {select_first_model(problem, allowed_models): 1.0},
    ):
        weights = {name: weight for name, weight in table.items() if name in names}
        if weights:
            break
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def _select_long_horizon_table(problem: Problem, names: tuple[str, ...]) -> WeightsByModel:
    """Return the weights for a horizon of four weeks or more, or {} if the usual ones apply."""
    if "profile" not in names or not model_registry.is_long_horizon(problem):
        return {}
    step_days = problem.dataset.grid.step_seconds / DAY_SECONDS
    day_count = problem.steps * step_days
    weight = next(w for minimum, w in PROFILE_WEIGHTS_BY_DAY_COUNT if day_count >= minimum)
    if problem.steps > MAX_PRETRAINED_STEP_COUNT:
        weight = 1.0
    if _has_intermittent_demand(problem):
        rate = {"intermittent": 1.0} if problem.point == "mean" else {}
        return {"profile": 1.0} | rate if weight == 1 else {}
    if step_days >= 1 and day_count < 60 and problem.anchor * step_days >= 365:
        usual = _select_weight_table(problem, names)
        share = MONTH_AHEAD_PROFILE_WEIGHT / (1 - MONTH_AHEAD_PROFILE_WEIGHT)
        return usual | {"profile": share * sum(usual.values())}
    return {"profile": weight} | ({"chronos-2": 1 - weight} if weight < 1 else {})


def classify_series(problem: Problem) -> str:
    """Return the class of `problem`, which is the key of its weight tables."""
    if _has_intermittent_demand(problem):
        return f"intermittent-{problem.point}"
    step_days = problem.dataset.grid.step_seconds / DAY_SECONDS
    row_count = np.count_nonzero(~np.isnan(_get_history(problem)))
    row_count += problem.anchor - problem.first_origin
    if step_days < 1 and row_count >= MIN_LONG_ROW_COUNT:
        # Trained models get the larger weight only if the history covers this time of year.
        return "long-intraday" if row_count * step_days >= 400 else "intraday"
    if problem.known or (problem.holidays is not None and problem.holidays.any()):
        return "long-covariates" if row_count >= MIN_LONG_ROW_COUNT else "short-covariates"
    return _classify_frequency(problem)


def _classify_frequency(problem: Problem) -> str:
    step_days = problem.dataset.grid.step_seconds / DAY_SECONDS
    return "daily" if step_days < 7 else "weekly" if step_days < 14 else "monthly"


def _select_weight_table(problem: Problem, names: tuple[str, ...]) -> WeightsByModel:
    series_class = classify_series(problem)
    has_trained_model = any(model_registry.get_spec(name).family == "ml" for name in names)
    if not (has_trained_model or series_class.startswith("intermittent")):
        series_class = _classify_frequency(problem)
    tables = _load_weight_tables()[series_class]
    return tables["with-chronos" if "chronos-2" in names else "without-chronos"]


@cache
def _load_weight_tables() -> dict[str, dict[str, WeightsByModel]]:
    return dict(json.loads(WEIGHT_TABLE_PATH.read_text(encoding="utf-8")))


def _list_candidates(problem: Problem, allowed_models: tuple[str, ...]) -> tuple[str, ...]:
    usable = model_registry.list_usable_models(problem, allowed_models)
    return tuple(name for name in allowed_models if name in usable) or allowed_models


def _get_history(problem: Problem) -> Floats:
    return problem.dataset.columns[problem.target][: problem.first_origin]


def _has_intermittent_demand(problem: Problem) -> bool:
    return not problem.has_closed_periods and is_intermittent(_get_history(problem))


def _has_long_history(problem: Problem) -> bool:
    return bool(np.count_nonzero(~np.isnan(_get_history(problem))) >= MIN_LONG_ROW_COUNT)
