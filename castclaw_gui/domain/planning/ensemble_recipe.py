"""The recipe of a panel's ensemble, and the scores of its members."""

from castclaw_gui.domain.recipe import Correction, Weights
from castclaw_gui.system.value import Value


class EnsembleRecipe(Value):
    """The revisions of the default blend that passed the gate, applied in the order of the fields.

    They are chosen on the validation windows, so they apply only after those.
    """

    factors: Weights = ()
    """By member, a factor on its default weight."""
    is_reconciled: bool = False
    """Whether the series move towards the forecasts of their aggregates."""
    corrections: tuple[Correction, ...] = ()
    """Each has a size, and applies to the series that its scope selects."""


class MemberScore(Value):
    """A model's validation error across series."""

    name: str
    scores: dict[str, float]
    """By metric, on the cells that every member forecast."""
    weight: float
    """Its mean share of the delivered forecast."""
    seconds: float
