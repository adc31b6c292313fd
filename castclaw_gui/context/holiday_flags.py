"""Marks public holidays on a time grid, and infers a series' country from them."""

from collections.abc import Callable
from datetime import date
from itertools import product

import numpy as np
import numpy.typing as npt
import pandas as pd

from castclaw_gui.context.holiday_ranks import list_ranked_days
from castclaw_gui.context.holiday_rules import load_holiday_year, normalize_calendar_code
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import YEAR_SECONDS, Grid
from castclaw_gui.forecasting.evaluation.ordinary_levels import is_daily_or_finer
from castclaw_gui.forecasting.problem import CALENDAR_MARGIN_DAY_COUNT, HolidayCalendar

DateArray = npt.NDArray[np.datetime64]

CANDIDATE_COUNTRIES = (
    "US", "CN", "DE", "FR", "GB", "JP", "IN", "IT", "ES", "CA", "AU", "BR", "KR", "MX", "NL",
    "BE", "AT", "CH", "SE", "NO", "DK", "FI", "PL", "CZ", "PT", "IE", "GR", "HU", "RO", "TR",
    "RU", "UA", "ZA", "NZ", "SG", "TW", "HK", "ID", "TH", "VN", "MY", "PH", "AR", "CL", "CO",
)  # fmt: skip
"""The calendars that are tried for a suggestion. Any other can be named."""
HISTORY_YEAR_COUNT = 5
MIN_HOLIDAY_DIP = 0.6
MIN_BIAS_Z_SCORE = 3.0
"""In standard errors. The chance that any candidate country reaches it at random is about 0.1."""


def list_holidays(code: str, years: range, *, nationwide_only: bool = False) -> dict[date, str]:
    """Return the name of each holiday of `code` ("DE" or "DE-BY") in `years`.

    A bare country includes the days that most of its subdivisions observe, and any code includes
    the country's customary days off. `nationwide_only` omits both, as projects of format 1 did.
    """
    code = normalize_calendar_code(code)
    return {
        day: name
        for year in years
        for day, name in load_holiday_year(code, year, nationwide_only).names.items()
    }


def get_holiday_mask(
    country: str, grid: Grid, length: int, *, nationwide_only: bool = False
) -> npt.NDArray[np.bool_]:
    """Return whether each of the first `length` rows is a holiday of `country` ("DE", "DE-BY")."""
    return _mark_holidays(
        country, _get_dates(grid, np.arange(length)), nationwide_only
    ) & is_daily_or_finer(grid)


def load_calendar(
    code: str, grid: Grid, length: int, *, nationwide_only: bool = False
) -> HolidayCalendar:
    """Return the calendar of `code` on the first `length` rows, and on a margin around them."""
    margins = np.array([-1, 1], "m8[D]") * CALENDAR_MARGIN_DAY_COUNT
    limits = np.clip(
        _get_dates(grid, [0, length]) + margins, *np.array([date.min, date.max], "M8[D]")
    )
    (first, last), code = limits.tolist(), normalize_calendar_code(code)
    years = [load_holiday_year(code, year, nationwide_only) for year in _get_years(limits)]
    workdays = {day for year in years for day in year.weekend_workdays if first <= day <= last}
    names = dict(
        sorted(item for year in years for item in year.names.items() if first <= item[0] <= last)
    )
    major_days, minor_days = list_ranked_days(code, _get_years(limits))
    return HolidayCalendar(
        names,
        tuple(sorted(years[-1].weekend)),
        tuple(sorted(workdays)),
        tuple(day for day in names if day in major_days),
        tuple(day for day in names if day in minor_days),
    )


def get_coverage_warnings(code: str, grid: Grid, length: int) -> list[str]:
    """Return a warning if the first `length` rows reach years that `code` does not cover."""
    years = _get_years(_get_dates(grid, [0, length - 1]))
    uncovered = [year for year in years if not load_holiday_year(code, year).is_covered]
    if not uncovered:
        return []
    spans = np.split(np.array(uncovered), np.flatnonzero(np.diff(uncovered) > 1) + 1)
    text = " and ".join(f"{span[0]}" + f" to {span[-1]}" * (len(span) > 1) for span in spans)
    return [
        f"The holidays of {code} are missing or incomplete for {text}, and unlisted days count as"
        " ordinary ones."
    ]


def preload_calendars(dataset: Dataset, is_interrupted: Callable[[], bool]) -> None:
    """Cache the calendars that `suggest_country` tries on `dataset`, until `is_interrupted`."""
    if is_daily_or_finer(dataset.grid):
        years = _get_years(_get_dates(dataset.grid, [0, len(dataset)]))[-HISTORY_YEAR_COUNT - 2 :]
        for code, year in product(CANDIDATE_COUNTRIES, years):
            if is_interrupted():
                return
            load_holiday_year(code, year, False)


def suggest_country(dataset: Dataset, target: str, end_row: int) -> str | None:
    """Return the country on whose holidays `target` dips significantly before `end_row`, if any."""
    grid = dataset.grid
    if not is_daily_or_finer(grid):
        return None
    rows = np.arange(
        max(0, end_row - int(HISTORY_YEAR_COUNT * YEAR_SECONDS / grid.step_seconds)), end_row
    )
    days, dips = _compute_weekday_dips(_get_dates(grid, rows), dataset.get_values(target, rows))
    if len(days) < 40:
        return None
    calendars = _build_country_masks(days)
    # Each holiday counts for a calendar if it dips by more than USUAL_DIP, and against it if not.
    scores = {code: float((dips[mask] - MIN_HOLIDAY_DIP).sum()) for code, mask in calendars.items()}
    best, second = sorted(scores, key=lambda code: -scores[code])[:2]
    holiday_dips = dips[calendars[best]]
    is_significant = (
        len(holiday_dips) >= 3
        and holiday_dips.sum() / np.sqrt(len(holiday_dips)) > 4.5 * dips.std()
    )
    # Over years, neighbours with nearly the same holidays may tie, and either of them serves.
    is_distinct = scores[best] - scores[second] >= (0 if len(holiday_dips) >= 15 else 2)
    return best if is_significant and is_distinct and scores[best] > 0 else None


def suggest_country_from_errors(grid: Grid, rows: npt.ArrayLike, errors: Floats) -> str | None:
    """Return the country on whose holidays `errors` are most biased, if significantly.

    The threshold is lower than in `suggest_country`, because the gate then tests it on other rows.
    """
    daily = pd.Series(errors).groupby(_get_dates(grid, rows)).mean().dropna()
    scale = 1.25 * (daily - daily.median()).abs().mean()
    if not (is_daily_or_finer(grid) and len(daily) >= 30 and scale > 0):
        return None
    days, scores = (
        daily.index.to_numpy().astype("M8[D]"),
        ((daily - daily.median()) / scale).clip(-3, 3).to_numpy(),
    )
    z_scores = {
        code: abs(holiday_scores.sum()) / np.sqrt(len(holiday_scores))
        for code, mask in _build_country_masks(days).items()
        if len(holiday_scores := scores[mask]) >= 3
    }
    best = max(z_scores, key=z_scores.__getitem__, default=None)
    return best if best and z_scores[best] > MIN_BIAS_Z_SCORE else None


def _compute_weekday_dips(days: DateArray, values: Floats) -> tuple[DateArray, Floats]:
    """Return the weekdays, and each one's dip below the rolling median in robust deviations."""
    daily = pd.Series(values).groupby(days).mean().dropna()
    daily = daily[pd.DatetimeIndex(daily.index).dayofweek < 5]
    below = daily.rolling(11, center=True, min_periods=5).median() - daily
    below = (
        below - below.groupby(pd.DatetimeIndex(daily.index).dayofweek).transform("median")
    ).dropna()
    scale = 1.25 * below.abs().rolling(61, center=True, min_periods=1).mean()
    dips = (below / scale).fillna(0).clip(-2, 3)
    return dips.index.to_numpy().astype("M8[D]"), dips.to_numpy()


def _build_country_masks(days: DateArray) -> dict[str, npt.NDArray[np.bool_]]:
    return {code: _mark_holidays(code, days) for code in CANDIDATE_COUNTRIES}


def _mark_holidays(
    country: str, days: DateArray, nationwide_only: bool = False
) -> npt.NDArray[np.bool_]:
    names = list_holidays(country, _get_years(days), nationwide_only=nationwide_only)
    return np.isin(days, np.array(list(names), dtype="M8[D]"))


def _get_dates(grid: Grid, rows: npt.ArrayLike) -> DateArray:
    return np.asarray(grid.get_wall_times(rows).to_numpy().astype("M8[D]"))


def _get_years(days: DateArray) -> range:
    years = days.astype("M8[Y]").astype(int) + 1970
    return range(years.min(initial=9999), years.max(initial=0) + 1)
