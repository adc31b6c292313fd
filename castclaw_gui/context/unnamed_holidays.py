"""Finds a country whose holidays explain a series' odd days, for a task that names none."""

import numpy as np

from castclaw_gui.context.holiday_flags import CANDIDATE_COUNTRIES, list_holidays
from castclaw_gui.domain.grid import Mask
from castclaw_gui.forecasting.evaluation.ordinary_levels import is_daily_or_finer
from castclaw_gui.forecasting.evaluation.period_kinds import SpecialPeriods

MIN_CHANGE, MIN_NOISE_RATIO = 0.2, 5.0
"""An odd day departs by this fraction of the ordinary level, and this many median departures."""
MIN_MATCH_COUNT = 2
HISTORY_DAY_COUNT = 3 * 261
"""Three years of weekdays."""


def find_country_with_holiday(periods: SpecialPeriods) -> tuple[str, Mask] | None:
    """Return a country that fits the history and has a holiday in the horizon, and its row mask.

    Unlike `suggest_country`, it reads the whole history and accepts a tie, since the analyst is
    asked before its result changes anything.
    """
    if not is_daily_or_finer(periods.dataset.grid):
        return None
    days, changes = periods.daily_changes
    indices = np.flatnonzero(np.is_busday(days))[-HISTORY_DAY_COUNT:]
    days, sizes = days[indices], np.abs(changes[indices])
    if len(days) < MIN_MATCH_COUNT:
        return None
    is_odd = sizes > max(MIN_CHANGE, MIN_NOISE_RATIO * float(np.median(sizes)))
    if is_odd.sum() < MIN_MATCH_COUNT:
        return None
    horizon_days = periods.days[periods.horizon_rows]
    # On most days no country has a holiday, which the horizon's years alone show.
    horizon_years = range(horizon_days[0].item().year, horizon_days[-1].item().year + 1)
    if all(
        set(horizon_days.tolist()).isdisjoint(list_holidays(country, horizon_years))
        for country in CANDIDATE_COUNTRIES
    ):
        return None
    years = range(days[0].item().year, horizon_days[-1].item().year + 1)
    best_rank, best = (0, False), None
    for country in CANDIDATE_COUNTRIES:
        holidays = np.array(list(list_holidays(country, years)), "M8[D]")
        is_holiday = np.isin(days, holidays)
        match_count = int(is_odd[is_holiday].sum())
        # Each match counts for the country, and each holiday without one half as much against it.
        rank = 3 * match_count - int(is_holiday.sum()), bool(np.isin(horizon_days, holidays).any())
        if match_count >= MIN_MATCH_COUNT and rank > best_rank:
            best_rank, best = rank, (country, np.isin(periods.days, holidays))
    return best if best_rank[1] else None
