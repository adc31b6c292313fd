"""The registry of input transforms."""

from collections.abc import Sequence
from functools import reduce
from importlib import import_module

from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.protocol import Transform, TransformedInput
from castclaw_gui.system.errors import InvalidInputError

MODULE_NAMES = (
    "local_clock",
    "increments",
    "period_lengths",
    "closed_periods",
    "drivers",
    "special_days",
    "few_cycles",
    "time_covariates",
)
"""The modules of this package that define a `TRANSFORM`, in the order in which they apply."""

TRANSFORMS: dict[str, Transform] = {
    transform.code: transform
    for transform in (import_module(f".{name}", __package__).TRANSFORM for name in MODULE_NAMES)
}


def select_transforms(problem: Problem) -> tuple[str, ...]:
    """Return the codes of the transforms that are applicable to `problem`."""
    return tuple(code for code, transform in TRANSFORMS.items() if transform.is_applicable(problem))


def apply_transforms(codes: Sequence[str], model_input: ModelInput) -> TransformedInput:
    """Apply the transforms `codes` in order. The result restores them in reverse order."""
    inverses, original, bypass_weight, bypass = [], model_input, 0.0, None
    for code in codes:
        if code not in TRANSFORMS:
            raise InvalidInputError(
                f"The transform {code[:40]!r} is unknown; the known ones are"
                f" {', '.join(TRANSFORMS)}."
            )
        if transformed := TRANSFORMS[code].apply(model_input):
            model_input = transformed.model_input
            inverses.append(transformed.restore)
            if transformed.bypass_weight:
                bypass_weight = transformed.bypass_weight
                bypass = apply_transforms([other for other in codes if other != code], original)
    return TransformedInput(
        model_input,
        lambda outlook: reduce(lambda result, invert: invert(result), inverses[::-1], outlook),
        bypass_weight,
        bypass,
    )
