"""The statements about a product's lifecycle: a succession, a launch and a phase-out."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from castclaw_gui.domain.scope import Scope
from castclaw_gui.system.value import Value

Name = Annotated[str, Field(min_length=1)]
Size = Annotated[float, Field(gt=0)]


class _ProductStatement(Value):
    product: Name
    """A value of the key column `key`, or the name of one series, such as "east / 0004"."""
    key: str | None = None
    """The key column of the products. The session fills it in, unless names are of series."""
    scope: Scope = Scope()
    """`start` is the date from which it holds, by default at once. `keys` limits it to some
    locations, such as stores, and gives a new product's attributes."""
    reason: str = ""

    def _complete_phrase(self, phrase: str) -> str:
        return f"{phrase} {self.scope.describe()}".strip() + f" ({self.reason})" * bool(self.reason)


class Succession(_ProductStatement):
    """`product` takes over the history and the demand of `predecessor`, which ends."""

    kind: Literal["succession"] = "succession"
    predecessor: Name

    def describe(self) -> str:
        """Return the products, the scope and the reason as a phrase."""
        return self._complete_phrase(f"{self.product} replaces {self.predecessor}")


class Launch(_ProductStatement):
    """`product` follows the curve of other products, until its own sales take over."""

    kind: Literal["launch"] = "launch"
    like: tuple[Name, ...] = ()
    """Products, or groups such as a category. With none, the most similar products are used."""
    percent: Size | None = None
    """The size as a percentage of that curve."""
    rate: Size | None = None
    """The size as the mean per step over the first `step_count` steps, in all locations."""
    total: Size | None = None
    """The size as the sum over the first `step_count` steps, in all locations."""
    step_count: Annotated[PositiveInt, Field(le=100_000)] | None = None
    """By default, the steps of one year."""

    def describe(self) -> str:
        """Return the product, its model, its size, the scope and the reason as a phrase."""
        period = f"first {self.step_count:,} steps" if self.step_count else "first year"
        sizes = (
            (", at {:,.10g}%", self.percent),
            (", at {:,.10g} per step in its " + period, self.rate),
            (", at {:,.10g} in its " + period, self.total),
        )
        size = "".join(text.format(value) + "," for text, value in sizes if value)
        donors = " and ".join(self.like) or "similar products"
        phrase = f"{self.product} launches like {donors}{size}"
        return self._complete_phrase(phrase if self.scope != Scope() else phrase.removesuffix(","))


class PhaseOut(_ProductStatement):
    """The forecast of `product` is zero from the start of `scope`."""

    kind: Literal["phase_out"] = "phase_out"

    def describe(self) -> str:
        """Return the product, the scope and the reason as a phrase."""
        return self._complete_phrase(f"{self.product} is phased out")


ProductStatement = Succession | Launch | PhaseOut
