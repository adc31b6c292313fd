"""Tells the columns that are decided or forecast in advance from those that may be measured."""

import numpy as np

from castclaw_gui.data.cells.headings import classify_heading, split_words
from castclaw_gui.domain.dataset import Dataset

_PLANNED_PREFIXES = (
    "promo", "discount", "campaign", "coupon", "offer", "deal", "markdown", "display", "marketing",
    "advert", "target", "quota", "planned", "schedul", "capacity", "calendar", "event", "open",
)  # fmt: skip
_MARKET_WORDS = frozenset({"gas", "oil", "coal", "carbon", "fuel", "spot", "market", "competitor"})
MAX_FLAG_VALUE_COUNT = 2


def is_planned_column(dataset: Dataset, name: str) -> bool:
    """Return whether the past values of the column `name` were evidently known in advance.

    That holds for a flag, a forecast, a budget, a promotion and the seller's own price.
    """
    words = split_words(name)
    if classify_heading(name) & {"forecast", "flag"}:
        return True
    if any(word.startswith(_PLANNED_PREFIXES) for word in words):
        return True
    if "price" in words and _MARKET_WORDS.isdisjoint(words):
        return True
    values = (dataset.parts.columns if dataset.parts else {}).get(name, dataset.columns[name])
    return len(np.unique(values[~np.isnan(values)])) <= MAX_FLAG_VALUE_COUNT
