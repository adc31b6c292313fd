"""The interface of an input transform."""

from collections.abc import Callable
from dataclasses import dataclass

from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.zoo.protocol import Outlook


@dataclass(frozen=True, eq=False)
class TransformedInput:
    """The input that the models receive, and the inverse that is applied to their forecasts."""

    model_input: ModelInput
    restore: Callable[[Outlook], Outlook]
    bypass_weight: float = 0.0
    """The weight of a second forecast, made without a transform whose estimate is uncertain."""
    bypass: TransformedInput | None = None
    """The input of that forecast. `apply_transforms` sets it."""


@dataclass(frozen=True)
class Transform:
    """A reversible change to the input at one origin, which all models share."""

    code: str
    """Stored in recipes, so it never changes."""
    is_applicable: Callable[[Problem], bool]
    """Whether a new recipe includes it. It may read no target value at or after the anchor."""
    apply: Callable[[ModelInput], TransformedInput | None]
    """Returns None if the input at this origin needs no change."""
