"""Recognises percentages and running totals from a column's name and values."""

import re

import numpy as np
import pandas as pd

from castclaw_gui.data.cells.headings import classify_heading, split_words
from castclaw_gui.domain.dataset import Floats

PERCENT_NAME = r"\b(percent\w*|pct|perc|prozent\w*|pourcent\w*|porcent\w*|procent\w*)\b|百分"
SHARE_NAME = (
    r"\b(rate|ratio|share|fraction|proportion|probability|occupancy|utili[sz]ation|availability"
    r"|uptime|humidity|coverage|accuracy|compliance|efficiency|yield|attendance|adherence|sla|otif"
    r"|oee|soc|ontime|on time|service level|(load|capacity) factor|\w*(anteil|quote)|auslastung"
    r"|taux|tasa|taxa)\b|率|占比"
)
UNBOUNDED_NAME = (
    r"\b(growth|change|yoy|mom|qoq|inflation|return|index|exchange|fx|usd|eur|gbp|price|cost"
    r"|earnings|heart|pulse|flow|hourly|daily|room|freight|run|per(?! cent)|budget|target|plan"
    r"|attainment|gdp|hours|minutes|seconds|count|tons?|tonnes|kg)\b|汇率|功率|增长"
)
"""A rate or a percentage with such a word can exceed 100."""
CUMULATIVE_NAME = (
    r"\b(cum|cumul\w*|cumsum|accumulated|kumul\w*|a?cumulad\w*|running (total|sum|count)|to date"
    r"|so far|lifetime|all time|odometer|mileage|meter reading|counter|zählerstand)\b|累[计計积]"
)
COUNT_NAME = r"\b(total|count|reading|meter|gesamt)\b|总"
RESETTING_NAME = r"\b([ymqw]td|fytd|(year|month|quarter|week|season) to date)\b|本[年月]"
MIN_VALUE_COUNT = 8
MAX_VALUE_COUNT = 5000
MIN_EXPECTED_DECREASE_COUNT = 6
"""A series that could fall would have, with a probability above 99.7%, if it expects so many."""


def _has_words(pattern: str, name: str) -> bool:
    return bool(re.search(pattern, " ".join(split_words(name))))


def detect_ceiling(name: str, values: Floats, has_percent_signs: bool) -> float | None:
    """Return 100 if `values` of the column `name` are percentages, 1 if shares, or else None."""
    values = values[~np.isnan(values)]
    if values.min() < 0 or values.max() > 100:
        return None
    ceiling = 100.0 if has_percent_signs or values.max() > 1 else 1.0
    # Measurements that pile up at exactly the ceiling are capped, whatever their name.
    if np.count_nonzero(values == ceiling) >= 3 and len(np.unique(values)) >= 10:
        distinct, counts = np.unique(values, return_counts=True)
        if counts[-1] >= 2 * np.median(counts[-6:-1]) and distinct[-2] >= 0.97 * ceiling:
            return ceiling
    if _has_words(UNBOUNDED_NAME, name):
        return None
    if has_percent_signs or "%" in name or _has_words(PERCENT_NAME, name):
        return ceiling
    # A share is at most 1, so a ratio or rate that is a little above 1 is no percentage.
    return ceiling if _has_words(SHARE_NAME, name) and not 1 < values.max() < 10 else None


def has_reset(values: Floats) -> bool:
    """Return whether `values` fall further or more often than a corrected running total does."""
    increments = np.diff(values)
    decrease_count = np.count_nonzero(increments < 0)
    return bool(decrease_count > 0.03 * len(values) or (increments < -0.05 * values[:-1]).any())


def is_cumulative(name: str, values: Floats) -> bool:
    """Return whether `values` of the column `name` are a running total that is never reset."""
    values = values[~np.isnan(values)]
    increments = np.diff(values)
    if len(values) < 3 or values.min() < 0 or _has_words(RESETTING_NAME, name):
        return False
    if _has_words(CUMULATIVE_NAME, name):
        return not has_reset(values)
    if len(values) < MIN_VALUE_COUNT or increments.min() < 0 or "level" in classify_heading(name):
        return False
    increments = increments[-MAX_VALUE_COUNT:]
    if np.mean(increments > 0) < 0.2:
        return False
    means = pd.Series(increments).rolling(15, center=True, min_periods=1).mean().to_numpy()
    residuals = increments - means
    variances = pd.Series(residuals**2).rolling(15, center=True, min_periods=1).median() / 0.455
    z_scores = means / np.maximum(np.sqrt(variances.to_numpy()), 1e-9 * values[-1])
    # Noise around a trend reverts at the next step. The noise of a running total stays in it.
    if residuals[1:] @ residuals[:-1] < -0.35 * (residuals @ residuals):
        return False
    expected_decrease_count = np.sum(1 / (1 + np.exp(np.minimum(1.7 * z_scores, 50))))
    is_count = _has_words(COUNT_NAME, name) or values[0] <= 3 * means[0]
    return bool(
        expected_decrease_count >= MIN_EXPECTED_DECREASE_COUNT
        or (is_count and np.median(z_scores) < 10 and len(values) >= 30)
    )
