"""The registry of forecasters. Each one's module and libraries load on first use."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import get_args

import numpy as np

from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.zoo.darts_specs import DARTS_SPECS
from castclaw_gui.forecasting.zoo.pretrained import hub_store
from castclaw_gui.forecasting.zoo.spec import CHECKPOINT_ENTRY, Family
from castclaw_gui.forecasting.zoo.spec import ModelSpec as Spec
from castclaw_gui.system.errors import InvalidInputError

MIN_LONG_HORIZON_DAY_COUNT = 28


def _make_statistical_spec(name: str, description: str, entry: str, cost: float) -> Spec:
    return Spec(name, "statistical", description, entry, cost, min_row_count=4)


def _make_simple_spec(name: str, description: str, entry: str) -> Spec:
    return Spec(name, "statistical", description, entry, 0.01, fitting="origin")


def _make_ml_spec(
    name: str, description: str, entry: str, cost: float, max_step_count: int | None
) -> Spec:
    return Spec(
        name,
        "ml",
        description,
        entry,
        cost,
        True,
        True,
        min_row_count=60,
        max_step_count=max_step_count,
    )


def _make_neural_spec(name: str, description: str) -> Spec:
    return replace(_make_ml_spec(name, description, "neural:fit_model", 40, 1000), family="neural")


def _make_checkpoint_spec(name: str) -> Spec:
    try:
        pipeline_name = hub_store.read_pipeline_name(hub_store.get_directory(name))
    except InvalidInputError:
        pipeline_name = "ChronosPipeline"  # Running the model reports the error.
    has_covariates = pipeline_name not in hub_store.UNIVARIATE_PIPELINES
    return Spec(
        name,
        "foundation",
        f"A {hub_store.TITLES_BY_PIPELINE[pipeline_name]} checkpoint on torch, whose accuracy we"
        " have not measured and whose licence we have not read",
        CHECKPOINT_ENTRY,
        40,
        supports_covariates=has_covariates,
        supports_holidays=has_covariates,
        supports_quantiles=True,
        fitting="pretrained",
        min_row_count=8,
    )


BUILT_IN_SPECS = (
    _make_simple_spec("naive", "The last value", "simple:fit_naive"),
    _make_simple_spec(
        "seasonal-naive", "The same time in the last cycle", "simple:fit_seasonal_naive"
    ),
    _make_simple_spec(
        "intermittent", "Smoothed demand rate, for mostly zeros", "simple:fit_intermittent"
    ),
    _make_statistical_spec("ets", "Exponential smoothing with a damped trend", "classical:ETS", 3),
    _make_statistical_spec("theta", "The Theta method", "classical:THETA", 2),
    _make_statistical_spec("arima", "Seasonal ARIMA, chosen by AICc", "classical:ARIMA", 8),
    _make_statistical_spec(
        "mstl", "Every calendar cycle by STL, then smoothing", "classical:MSTL", 5
    ),
    Spec(
        "profile",
        "statistical",
        "Trend, and yearly, weekly and daily shapes, for long horizons",
        "profile:fit_model",
        0.4,
        supports_covariates=True,
        supports_holidays=True,
        supports_quantiles=True,
        min_row_count=14,
        needs_long_horizon=True,
    ),
    _make_ml_spec(
        "ridge", "Ridge autoregressions over several windows", "ridge:fit_model", 0.5, 1500
    ),
    _make_ml_spec(
        "kernel", "Kernel ridge regression on similar windows", "kernel:fit_model", 1, 400
    ),
    _make_ml_spec("mlp", "A small neural network", "perceptron:fit_model", 2, None),
    _make_ml_spec(
        "analogue", "A network on similar recent cycles", "analogue:fit_networks", 2.5, None
    ),
    _make_ml_spec(
        "analogue-kernel",
        "Kernel regression on those cycles",
        "analogue:fit_kernel_regression",
        1,
        400,
    ),
    _make_ml_spec("lightgbm", "Gradient-boosted trees", "trees:fit_model", 3, None),
    Spec(
        "chronos-2",
        "foundation",
        "Amazon's pretrained transformer",
        "pretrained.chronos:fit_model",
        12,
        supports_covariates=True,
        supports_holidays=True,
        supports_quantiles=True,
        fitting="pretrained",
        min_row_count=8,
    ),
    _make_neural_spec("dlinear", "DLinear, trained on request"),
    _make_neural_spec("nlinear", "NLinear, trained on request"),
    _make_neural_spec("tide", "TiDE, trained on request"),
    *DARTS_SPECS,
)


RESERVED_NAMES = frozenset({*(spec.name for spec in BUILT_IN_SPECS), *get_args(Family), "prior"})
"""Names that a user's own ONNX model cannot be given."""


@cache
def discover_plugins() -> tuple[Spec, ...]:
    """Return the forecasters that other packages register. They take precedence over darts'."""
    return tuple(
        Spec(
            entry_point.name.lower(),
            "plugin",
            f"From {entry_point.module}",
            entry_point.value,
            1,
            supports_covariates=True,
        )
        for entry_point in entry_points(group="castclaw.forecasters")
        if entry_point.name.lower() not in RESERVED_NAMES
        or entry_point.name.lower().startswith("darts")
    )


def get_spec(name: str) -> Spec:
    """Return the spec of `name`, even if it is not installed: a project may embed its file."""
    custom_spec = Spec(
        name,
        "custom",
        "Your own ONNX model",
        "pretrained.custom:fit_model",
        1,
        supports_covariates=True,
        fitting="pretrained",
    )
    if name.startswith("darts-") and name in model_store.list_model_names():
        return custom_spec
    for spec in (*discover_plugins(), *BUILT_IN_SPECS):
        if spec.name == name:
            return spec
    return _make_checkpoint_spec(name) if name in hub_store.list_model_names() else custom_spec


def describe_missing_requirement(spec: Spec) -> str | None:
    """Return the instruction that would make `spec` available, or None if it is available."""
    if spec.is_checkpoint:
        return None if hub_store.has_library() else hub_store.EXTRA_INSTRUCTION
    if spec.fitting == "pretrained" and spec.name not in model_store.list_model_names():
        return model_store.describe_installation(spec.name)
    if spec.needs_torch and not all(map(find_spec, ("torch", "pytorch_lightning", "onnxscript"))):
        return 'install CastClaw with its "neural" extra'
    return None


def get_available_specs(embedded: Collection[str] = ()) -> dict[str, Spec]:
    """Return the specs that are installed or named in `embedded`, by name."""
    specs = (
        *BUILT_IN_SPECS,
        *discover_plugins(),
        *map(get_spec, (*model_store.list_model_names(), *hub_store.list_model_names(), *embedded)),
    )
    return {
        spec.name: spec
        for spec in specs
        if spec.name in embedded or not describe_missing_requirement(spec)
    }


def list_specs() -> tuple[Spec, ...]:
    """Return the built-in specs and the checkpoints, usable or not, then the other usable specs."""
    checkpoints = map(get_spec, hub_store.list_model_names())
    return tuple(dict.fromkeys((*BUILT_IN_SPECS, *checkpoints, *get_available_specs().values())))


def list_default_models(embedded: Collection[str] = ()) -> tuple[str, ...]:
    """Return the models of a task that names none. Neural and darts models are excluded."""
    specs = get_available_specs(embedded).values()
    return tuple(spec.name for spec in specs if not spec.needs_torch and spec.family != "darts")


def is_long_horizon(problem: Problem) -> bool:
    """Return whether `problem` has a weekly cycle, and a horizon of four weeks or more."""
    grid = problem.dataset.grid
    has_week = len(grid.seasons) == 2 or (grid.unit, grid.step) == ("day", 1)
    day_count = problem.steps * grid.step_seconds / DAY_SECONDS
    return has_week and grid.seasons[-1] > 1 and round(day_count) >= MIN_LONG_HORIZON_DAY_COUNT


def describe_incompatibility(spec: Spec, problem: Problem) -> str | None:
    """Return the reason why `spec` cannot forecast `problem`, or None if it can."""
    if spec.max_step_count and problem.steps > spec.max_step_count:
        return f"it forecasts at most {spec.max_step_count:,} steps"
    if spec.needs_long_horizon and not is_long_horizon(problem):
        return f"it forecasts {MIN_LONG_HORIZON_DAY_COUNT} days or more, of daily or finer data"
    history = problem.dataset.columns[problem.target][: problem.first_origin]
    count = int(np.count_nonzero(~np.isnan(history)))
    required_count = spec.min_row_count + 2 * problem.steps * spec.is_trained
    if spec.needs_long_horizon:
        required_count = max(required_count, 2 * problem.dataset.grid.seasons[-1])
    if max(count, 1) < required_count:
        return (
            f"it needs {required_count:,} values before the first validation window,"
            f" and has {count:,}"
        )
    return None


def list_usable_models(problem: Problem, embedded: Collection[str] = ()) -> tuple[str, ...]:
    """Return the names of the available models that can forecast `problem`."""
    return tuple(
        name
        for name, spec in get_available_specs(embedded).items()
        if not describe_incompatibility(spec, problem)
    )


def resolve_model_names(names: Iterable[str], embedded: Collection[str] = ()) -> tuple[str, ...]:
    """Expand model and family `names` to unique model names. Raise if one is unavailable."""
    specs = get_available_specs(embedded)
    resolved: list[str] = []
    for name in names:
        normalized_name = name.strip().lower()
        family = [spec.name for spec in specs.values() if spec.family == normalized_name]
        members = [normalized_name] if normalized_name in specs else family
        if not members:
            for spec in list_specs():
                if normalized_name in (spec.name, spec.family):
                    raise InvalidInputError(
                        f"{spec.name} is not on this machine; {describe_missing_requirement(spec)}."
                    )
            raise InvalidInputError(
                f"There is no model called {name}; choose from {', '.join(specs)}."
            )
        resolved += members
    return tuple(dict.fromkeys(resolved))
