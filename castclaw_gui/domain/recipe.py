"""The recipe: a forecast version as a value that can be evaluated at any origin."""

import operator
from typing import Annotated, Literal

from pydantic import Field

from castclaw_gui.domain.column_names import COLUMN_PREFIX
from castclaw_gui.domain.commands import Abnormal, Constraint, Override
from castclaw_gui.domain.scope import Scope
from castclaw_gui.system.value import Value

PRIOR = "prior"
"""The model name that denotes the supplied forecast."""


Weights = tuple[tuple[str, float], ...]


class Correction(Value):
    """Adds a pattern whose size is fitted, at each origin, to the errors known by then."""

    kind: Literal["correction"] = "correction"
    pattern: str
    """A code in the registry of `forecasting.postprocess.corrections`."""
    scope: Scope = Scope()
    country: str | None = None
    column: str | None = None
    sign: Literal[-1, 0, 1] = 0
    """If not 0, the only direction that the correction may take."""
    size: float | None = None
    """A fixed coefficient, which is used without fitting."""


class Mix(Value):
    """Gives the fraction `share` of the forecast to the models `members`."""

    kind: Literal["mix"] = "mix"
    members: Weights
    share: float
    is_learnt: bool = Field(default=False, exclude_if=operator.not_)
    """Whether the share is learnt at each origin, by time of day, starting from a half."""

    def describe(self) -> str:
        """Return the share and the members as a phrase for the analyst."""
        if self.is_learnt:
            return f"learnt share mixed in from {describe_members(self.members)}"
        return f"{self.share:.0%} mixed in from {describe_members(self.members)}"


class Combination(Value):
    """Combines a task's supplied forecasts. One that lacks a step is left out of that step."""

    weights: Weights = ()
    """The analyst's own weights, by column. Empty means equal ones."""
    is_learnt: bool = False
    """Whether the weights are learnt at each origin, from the errors known by then."""

    def describe(self) -> str:
        """Return the kind of weights as a noun phrase for the analyst."""
        if self.weights:
            return f"your {describe_members(self.weights)}"
        return f"{'learnt combination' if self.is_learnt else 'mean'} of the supplied forecasts"


Adjustment = Annotated[Correction | Mix, Field(discriminator="kind")]


class Recipe(Value):
    """The steps that produce a forecast, applied in the order of the fields."""

    without_outliers: bool = False
    without: tuple[Abnormal, ...] = ()
    """The periods that are removed from the models' input."""
    transforms: tuple[str, ...] = ()
    """Codes in the registry of `forecasting.transforms`."""
    base: Weights
    combination: Combination | None = Field(default=None, exclude_if=operator.not_)
    """If set, a `base` of `PRIOR` denotes all supplied forecasts, not only the first."""
    adjustments: tuple[Adjustment, ...] = ()
    fallback: Weights = ()
    """Forecasts the steps for which a supplied forecast has no value."""
    overrides: tuple[Override, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    keeps_totals: bool = False
    """Whether rounding to whole numbers carries each step's remainder to the next."""

    def with_adjustment(self, adjustment: Correction | Mix) -> Recipe:
        """Return a copy with `adjustment` appended."""
        return self.model_copy(update={"adjustments": (*self.adjustments, adjustment)})

    def with_base(self, base: Weights) -> Recipe:
        """Return a copy with this `base` alone, and the same input and statements."""
        return self.model_copy(
            update={"base": base, "combination": None, "adjustments": (), "fallback": ()}
        )

    def with_combination(self, combination: Combination) -> Recipe:
        """Return a copy that is `combination` alone, with the same statements and fallback."""
        return self.model_copy(
            update={"base": ((PRIOR, 1.0),), "combination": combination, "adjustments": ()}
        )

    def with_single_model(self, model: str) -> Recipe:
        """Return the recipe of `model` alone, on the same input as this one."""
        return self.with_base(((model, 1.0),)).without_statements()

    def without_statements(self) -> Recipe:
        """Return the part that the gate judges: no overrides, constraints or fallback."""
        return self.model_copy(
            update={"overrides": (), "constraints": (), "fallback": (), "keeps_totals": False}
        )

    @property
    def statements(self) -> tuple[Constraint | Override, ...]:
        """The constraints, then the overrides."""
        return (*self.constraints, *self.overrides)

    @property
    def models(self) -> tuple[str, ...]:
        """The distinct names of the models that it runs, without `PRIOR` and columns."""
        mixed = [m for a in self.adjustments if isinstance(a, Mix) for m in a.members]
        names = dict.fromkeys(name for name, _ in (*self.base, *mixed, *self.fallback))
        return tuple(n for n in names if n != PRIOR and not n.startswith(COLUMN_PREFIX))

    @property
    def own_weights(self) -> Weights:
        """The weights that the analyst gave to the supplied forecasts, if any."""
        return self.combination.weights if self.combination else ()

    @property
    def is_supplied(self) -> bool:
        """Whether its base is the supplied forecast."""
        return self.base[0][0] == PRIOR


def describe_members(members: Weights) -> str:
    """Return the name of a single model, or the names and weights of a blend."""
    members = tuple((name.removeprefix(COLUMN_PREFIX), weight) for name, weight in members)
    if len(members) == 1:
        return "your forecast" if members[0][0] == PRIOR else members[0][0]
    return "blend of " + ", ".join(f"{name} {weight:.0%}" for name, weight in members)
