"""Decides what it means when a model, run again, does not give its stored output.

A recorded environment can be forged, so it never prevents a comparison. It only selects the bound.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.environment import FORMAT_1_REVISION, Environment, get_environment
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluator import PredictionJob
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.zoo import model_registry

ReproductionStatus = Literal["reproduced", "approximate", "unconfirmed", "different"]
DifferenceReason = Literal[
    "not_installed", "failed", "other_file", "revision", "calendar", "environment", "unrecorded"
]

TOLERANCE = 1e-4
"""As a share of the largest value. The models compute in single precision."""
CONTINUOUS_TOLERANCE = 1e-3
CONTINUOUS_MODELS = ("naive", "seasonal-naive", "intermittent", "ridge", "kernel", "mlp")
"""Given the stored fit, another library or processor changes only the last bits of these."""
STEPWISE_TOLERANCE = 0.15
"""As a share of the history's standard deviation plus the width of the model's own 80% band.
Perturbed int8 Chronos-2 forecasts moved by up to 0.05 of that, but by 0.12 of their own size."""
STEPWISE_MODELS = ("chronos-2", "lightgbm", POOLED)
"""In these a last bit can cross a rounding step or a tree's threshold. Any model in neither list
may select another structure, neighbour or optimum, and no bound holds for it."""
HISTORY_ROW_COUNT = 2048
MIN_IDENTICAL_ORIGIN_COUNT = 8
MIN_ISOLATED_DIFFERENCE = 0.01
"""As a share of the largest value."""


@dataclass(frozen=True)
class OutputComparison:
    """How a model's stored output compares with a new run."""

    status: ReproductionStatus
    reason: DifferenceReason | None = None
    detail: str = ""
    """The error message, if the model could not be run."""


def compute_margin(values: Floats, tolerance: float = TOLERANCE) -> float:
    """Return `tolerance` times the largest finite magnitude in `values`."""
    return tolerance * float(np.abs(values[np.isfinite(values)]).max(initial=0.0))


def compute_series_margins(point: Floats) -> Floats:
    """Return a margin for each series of `point`, which is series by windows by steps."""
    sizes = np.abs(np.nan_to_num(point)).max(axis=(1, 2))
    return np.asarray(TOLERANCE * np.maximum(sizes, TOLERANCE * sizes.max()))


def is_within_margin(stored: Arrays, computed: Arrays, margin: float | Floats) -> bool:
    """Return whether each computed array is stored, with floats equal to within `margin`. An array
    of margins applies along the leading axes."""

    def is_close(expected: Floats, actual: Floats) -> bool:
        limit = np.reshape(margin, np.shape(margin) + (1,) * (actual.ndim - np.ndim(margin)))
        atol = limit * (actual.dtype.kind == "f")
        return expected.shape == actual.shape and np.allclose(expected, actual, 0, atol, True)

    return all(name in stored and is_close(stored[name], computed[name]) for name in computed)


def find_environment_difference(
    model: str, recorded: Environment | None
) -> DifferenceReason | None:
    """Return why `model` may compute differently here than in `recorded`, if it may."""
    current = get_environment([model])
    revision = recorded.revisions.get(model, FORMAT_1_REVISION) if recorded else FORMAT_1_REVISION
    if revision != current.revisions[model]:
        return "revision"
    if recorded is None:
        return "unrecorded"
    # A plugin's code is not recorded, and torch does not promise to repeat a training.
    is_identical = (
        current.processor
        and recorded.model_copy(update={"revisions": current.revisions}) == current
        and model_registry.get_spec(model).family not in ("plugin", "neural")
    )
    return None if is_identical else "environment"


def is_impossible_environment(model: str, recorded: Environment | None) -> bool:
    """Return whether `recorded` gives `model` a revision that its release cannot have had."""
    if recorded is None:
        return False
    current, revision = get_environment([model]), recorded.revisions.get(model, 0)
    return revision < FORMAT_1_REVISION or (
        recorded.release == current.release and revision > current.revisions[model]
    )


def is_isolated_difference(stored: Arrays, computed: Arrays, validation_count: int) -> bool:
    """Return whether the first `validation_count` point forecasts repeat bit for bit while a later
    one is far off. Other arithmetic would have shown in the last bits of the earlier ones."""
    validation = computed["point"][:validation_count]
    fractional = validation[:, 0][validation[:, 0] % 1 > 0]
    margin = compute_margin(computed["point"], MIN_ISOLATED_DIFFERENCE)
    return (
        len(np.unique(fractional)) >= MIN_IDENTICAL_ORIGIN_COUNT
        and np.array_equal(stored["point"][:validation_count], validation, equal_nan=True)
        and not is_within_margin(stored, computed, margin)
    )


def compute_stepwise_margin(history: Floats, computed: Arrays) -> Floats:
    """Return the bound of a stepwise model for each series in `history`, which is rows last."""
    deviation = history - compute_mean(history, axis=-1)[..., None]
    spread = np.nan_to_num(np.sqrt(compute_mean(deviation**2, axis=-1)))
    if "quantiles" in computed:
        spread = spread + np.ptp(computed["quantiles"], axis=-1).max(axis=-1)
    return np.asarray(
        STEPWISE_TOLERANCE * spread + compute_margin(computed["point"], CONTINUOUS_TOLERANCE)
    )


def compare_outputs(
    job: PredictionJob,
    stored: Arrays,
    computed: Arrays,
    reason: DifferenceReason | None,
    is_retrained: bool,
) -> OutputComparison:
    """Compare a job's `stored` output with the one `computed` here.

    `reason` says why they may differ, and `is_retrained` that a fit was trained again because the
    project lacks its file.
    """
    point = computed["point"]
    if is_within_margin(stored, computed, compute_margin(point)):
        return OutputComparison("reproduced")
    if reason is None:
        return OutputComparison("different")
    if reason not in ("environment", "unrecorded"):
        return OutputComparison("unconfirmed", reason)
    problem, family = job.problem, model_registry.get_spec(job.model).family
    # After an update, the problem's anchor is still that of the first fit.
    is_validation_job = job.origins[0] < problem.anchor
    if (
        is_validation_job
        and family != "plugin"
        and is_isolated_difference(stored, computed, len(point) - 1)
    ):
        return OutputComparison("different")
    margin: float | Floats
    if is_retrained:
        return OutputComparison("unconfirmed", reason)
    if job.model in CONTINUOUS_MODELS:
        margin = compute_margin(point, CONTINUOUS_TOLERANCE)
    elif job.model in STEPWISE_MODELS or family == "custom":
        history = problem.dataset.columns[problem.target][: job.origins[-1]]
        margin = compute_stepwise_margin(history[-HISTORY_ROW_COUNT:], computed)
    else:
        return OutputComparison("unconfirmed", reason)
    if is_within_margin(stored, computed, margin):
        return OutputComparison("approximate", reason)
    return OutputComparison("different")


def compare_panel_outputs(
    model: str, stored: Floats, computed: Floats, history: Floats, reason: DifferenceReason | None
) -> OutputComparison:
    """Compare forecasts of many series, like `compare_outputs`. Each array has the series first."""
    arrays = {"point": stored}, {"point": computed}
    if is_within_margin(*arrays, compute_series_margins(computed)):
        return OutputComparison("reproduced")
    if reason is None:
        return OutputComparison("different")
    if reason not in ("environment", "unrecorded") or model not in (POOLED, "chronos-2"):
        return OutputComparison("unconfirmed", reason)
    if is_within_margin(*arrays, compute_stepwise_margin(history, arrays[1])):
        return OutputComparison("approximate", reason)
    # Without its band, the bound on Chronos-2 is not known to hold.
    return (
        OutputComparison("different")
        if model == POOLED
        else OutputComparison("unconfirmed", reason)
    )
