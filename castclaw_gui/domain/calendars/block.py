"""A named, recurring pattern of periods, such as a market's peak hours."""

import re
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from castclaw_gui.system.value import Value


class Block(Value):
    """The periods that match every field that is set. With only `name`, it is undefined."""

    name: str
    hours: tuple[Annotated[int, Field(ge=0, le=23)], ...] = ()
    weekdays: tuple[Annotated[int, Field(ge=0, le=6)], ...] = ()
    """Monday is 0."""
    months: tuple[Annotated[int, Field(ge=1, le=12)], ...] = ()
    is_complement: bool = False
    """Whether it holds every other period instead, as off-peak does."""

    @property
    def key(self) -> str:
        """The name without case, spaces or punctuation, by which blocks are looked up."""
        return re.sub(r"[\W_]+", "", self.name.casefold())

    @property
    def is_defined(self) -> bool:
        """Whether it has a pattern."""
        return bool(self.hours or self.weekdays or self.months)

    def get_mask(self, local_times: NDArray[np.datetime64]) -> NDArray[np.bool_]:
        """Return which of the wall-clock `local_times` lie in the block."""
        mask = np.ones(local_times.shape, bool)
        for selected, unit, offset, modulus, first in (
            (self.hours, "h", 0, 24, 0),
            (self.weekdays, "D", 3, 7, 0),  # 1970-01-01 was a Thursday
            (self.months, "M", 0, 12, 1),
        ):
            if selected:
                counts = local_times.astype(f"M8[{unit}]").astype(np.int64)
                mask &= np.isin((counts + offset) % modulus + first, selected)
        return mask ^ self.is_complement


PEAK = Block(name="peak")
OFF_PEAK = Block(name="off-peak")
BASE_KEYS = ("base", "baseload")


def find_block(name: str, definitions: Mapping[str, Block]) -> Block | None:
    """Return the block `name` from `definitions`, which are by `Block.key`, or None.

    Unless they are defined, base is every period and off-peak is the complement of peak.
    """
    key = Block(name=name).key
    if key in definitions:
        return definitions[key]
    if key in BASE_KEYS:
        return Block(name=name, hours=tuple(range(24)))
    if key == OFF_PEAK.key and (peak := definitions.get(PEAK.key)):
        return peak.model_copy(update={"name": name, "is_complement": not peak.is_complement})
    return None
