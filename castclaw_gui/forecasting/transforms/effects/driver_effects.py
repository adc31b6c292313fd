"""Estimates the effects of known columns, days of the month and feasts, from the whole history."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Mask, Rows
from castclaw_gui.forecasting.evaluation.ordinary_levels import is_daily_or_finer
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.transforms.effects import calendar_terms
from castclaw_gui.forecasting.transforms.effects.column_terms import (
    SHAPE_PENALTY,
    KnownColumn,
    build_column_terms,
    read_column,
)
from castclaw_gui.forecasting.transforms.effects.day_kinds import MINOR_KINDS, classify_days
from castclaw_gui.forecasting.transforms.effects.day_table import (
    DayTable,
    get_weekdays,
)
from castclaw_gui.forecasting.transforms.effects.holiday_columns import drop_workday_marks
from castclaw_gui.forecasting.transforms.effects.regression import (
    NoiseFilter,
    Regression,
    Term,
    fit_slot_coefficients,
    select_terms,
)
from castclaw_gui.forecasting.transforms.effects.scales import Adjustment, Scale, list_scales
from castclaw_gui.forecasting.transforms.effects.yearly_steps import estimate_step_effects
from castclaw_gui.forecasting.zoo.features import build_fourier_terms

MIN_PERIOD_COUNT = 12
LEVEL_RADIUS = 7
"""In periods; in days for rows that are finer."""
MIN_EXPLAINED_SHARE, MIN_INTRADAY_EXPLAINED_SHARE = 0.25, 0.8
"""A column that is not sparse is left to the models unless it explains this much. Within a day
its effect tends to vary with the hour, which the models learn and this regression does not."""
MAX_WHITE_NOISE_PERSISTENCE = 0.25
"""Intraday residuals with a lower lag-1 autocorrelation leave the models nothing more to learn, so
`MIN_EXPLAINED_SHARE` applies."""
MAX_DENSE_ROW_COUNT, MAX_SPARSE_ROW_COUNT = 3000, 30_000
"""The latest intraday rows that are fitted, without and with a sparse column."""
MIN_SCREENING_Z_SCORE = 3.0
MAX_FEAST_PERIOD_DAY_COUNT = 100
YEARLY_CYCLE, YEARLY_PENALTY = "the yearly cycle", 5.0


@dataclass(frozen=True, eq=False)
class DriverEffects:
    """The effects that one regression found."""

    adjustment: Adjustment
    columns: tuple[KnownColumn, ...]
    """The known columns whose effect it holds."""
    patterns: tuple[str, ...]
    """The descriptions of the calendar patterns whose effect it holds."""
    pattern_terms: tuple[Term, ...] = ()
    """Their regressors: by row or, on a daily or finer grid, by day of the `DayTable`."""


def estimate_intraday_effects(model_input: ModelInput) -> DriverEffects | None:
    """Return the effects of the columns that vary within a day, if there are any."""
    if model_input.grid.step_seconds >= DAY_SECONDS or not len(model_input.known):
        return None
    table = DayTable.from_input(model_input)
    columns = [c for c in _read_columns(model_input) if not _is_daily(c.values, table)]
    season = max((s for s in model_input.seasons if 3 * s <= len(model_input)), default=1)
    rows = slice(max(0, len(model_input) - max(MAX_DENSE_ROW_COUNT, 3 * season)), len(model_input))
    if not _is_fit_promising(model_input.target[rows], columns, rows, season):
        columns = [column for column in columns if column.is_sparse]
    if not columns:
        return None
    if any(column.is_sparse for column in columns):
        rows = slice(min(rows.start, max(0, len(model_input) - MAX_SPARSE_ROW_COUNT)), rows.stop)
    series = model_input.target[rows]
    is_regular = _mark_regular_days(model_input, table)[table.day_indices[rows]]
    terms = [term for c in columns for term in build_column_terms(c, rows, has_lags=False)]
    fitted_terms = [replace(term, values=term.values[rows]) for term in terms]
    fit = _fit_best(
        np.where(is_regular, series, np.nan),
        model_input.target,
        fitted_terms,
        [season],
        LEVEL_RADIUS * model_input.season,
    )
    if fit is None:
        return None
    scale, regression = fit
    design = np.array([terms[fitted_terms.index(term)].values for term in regression.terms])
    is_white_noise = regression.noise_filter.persistence < MAX_WHITE_NOISE_PERSISTENCE
    min_share = MIN_EXPLAINED_SHARE if is_white_noise else MIN_INTRADAY_EXPLAINED_SHARE
    is_taken = _select_taken_terms(regression, columns, min_share)
    effects = (regression.coefficients * is_taken) @ design
    return _collect_effects(model_input, scale, regression, is_taken, columns, effects)


def _is_fit_promising(
    series: Floats, columns: Sequence[KnownColumn], rows: slice, season: int
) -> bool:
    """Return whether a quick linear fit of differences makes the full regression worth its time."""
    values = np.diff([series, *(column.values[rows] for column in columns)])
    changes = values[:, season:] - values[:, :-season]
    target, *design = changes[:, ~np.isnan(changes[0])]
    if not (design and target.any()):
        return False
    explained = np.linalg.lstsq(np.transpose(design), target)[0] @ design
    residuals = target - explained
    # Differences of AR(1) noise have the lag-1 autocorrelation (persistence - 1) / 2.
    persistence = 1 + 2 * (residuals[1:] @ residuals[:-1]) / (residuals @ residuals or 1)
    return bool(
        explained @ explained > MIN_INTRADAY_EXPLAINED_SHARE / 2 * (target @ target)
        or persistence < MAX_WHITE_NOISE_PERSISTENCE
    )


def estimate_daily_effects(model_input: ModelInput) -> DriverEffects | None:
    """Return the effects of days of the month and of daily columns, each with its own shape."""
    if not is_daily_or_finer(model_input.grid):
        return None
    table = DayTable.from_input(model_input)
    slots = table.build_table(model_input.target)
    series = _average_regular_days(model_input, table, slots)
    day_count = len(series)
    if np.count_nonzero(~np.isnan(series)) < MIN_PERIOD_COUNT:
        return None
    daily_columns = (
        read_column(index, table.average_days(values), day_count)
        for index, values in enumerate(model_input.known)
        if _is_daily(values, table)
    )
    columns, days = [column for column in daily_columns if column], slice(day_count)
    columns = drop_workday_marks(columns) if table.slot_count > 1 else columns
    terms = [term for column in columns for term in build_column_terms(column, days, True)]
    edges = np.append(table.days, table.days[-1] + 1)
    month_terms = calendar_terms.build_month_day_terms(edges, model_input.calendar)
    terms += _filter_terms(series, month_terms, 7)
    weekend = model_input.calendar.weekend if model_input.calendar else (5, 6)
    is_weekend = np.isin(get_weekdays(table.days), weekend)
    terms += [
        Term(term.source, term.values * is_weekend, SHAPE_PENALTY, is_refinement=True)
        for term in terms
        if term.is_anchor or term.min_occurrence_count
    ]
    if (fit := _fit_best(series, model_input.target, terms, [7], LEVEL_RADIUS)) is None:
        return None
    scale, regression = fit
    min_share, coefficients = MIN_EXPLAINED_SHARE, regression.coefficients[:, None]
    if table.slot_count > 1:
        min_share = MIN_INTRADAY_EXPLAINED_SHARE
        coefficients = fit_slot_coefficients(_fill_slots(scale.apply(slots)).T, regression)
    is_taken = _select_taken_terms(regression, columns, min_share)
    design = np.array([term.values for term in regression.terms])
    effects = table.get_row_values(design[is_taken].T @ coefficients[is_taken])
    return _collect_effects(model_input, scale, regression, is_taken, columns, effects)


def estimate_yearly_steps(model_input: ModelInput) -> DriverEffects | None:
    """Return the effects of changes of level that recur on the same date of every year."""
    grid = model_input.grid
    if not is_daily_or_finer(grid) or len(model_input) * grid.step_seconds < YEAR_SECONDS:
        return None
    table = DayTable.from_input(model_input)
    series = _average_regular_days(model_input, table, table.build_table(model_input.target))
    if np.any(series < 0) or not (effects := estimate_step_effects(series, table.days)):
        return None
    row_effects = np.sum(list(effects.values()), axis=0)[table.day_indices]
    adjustment = Scale("log").create_adjustment(row_effects, model_input.target)
    return DriverEffects(adjustment, (), tuple(effects))


def _average_regular_days(model_input: ModelInput, table: DayTable, slots: Floats) -> Floats:
    """Return the history's mean by day, or NaN where a day is special or lacks some `slots`."""
    slot_counts = np.count_nonzero(~np.isnan(slots), axis=1)
    is_complete = slot_counts >= 0.9 * np.median(slot_counts[slot_counts > 0])
    is_used = is_complete & _mark_regular_days(model_input, table)
    day_count = int(table.day_indices[len(model_input) - 1]) + 1
    return np.where(is_used, table.average_days(model_input.target), np.nan)[:day_count]


def estimate_period_effects(model_input: ModelInput) -> DriverEffects | None:
    """Return the effects of columns and feasts on a series whose step is longer than a day."""
    grid, series = model_input.grid, model_input.target
    if is_daily_or_finer(grid) or np.count_nonzero(~np.isnan(series)) < MIN_PERIOD_COUNT:
        return None
    columns, day_count = _read_columns(model_input), grid.step_seconds / DAY_SECONDS
    terms = [
        term for column in columns for term in build_column_terms(column, slice(len(series)), True)
    ]
    # A yearly cycle of weeks has too many phases to fit, and the local level follows it.
    is_weekly = day_count < 14
    seasons = [1] if is_weekly or len(series) < 2 * model_input.season else [model_input.season, 1]
    if 7 <= day_count <= MAX_FEAST_PERIOD_DAY_COUNT:
        rows = model_input.start + np.arange(len(series) + model_input.steps + 1)
        edges = grid.get_period_starts(rows).astype("M8[D]").astype(np.int64)
        terms += _build_period_terms(model_input, edges, is_weekly, seasons[0])
    terms += _build_yearly_terms(model_input) if terms and model_input.season > 4 else []
    if (fit := _fit_best(series, series, terms, seasons, LEVEL_RADIUS)) is None:
        return None
    scale, regression = fit
    is_taken = _select_taken_terms(regression, columns, MIN_EXPLAINED_SHARE)
    effects = (regression.coefficients * is_taken) @ [term.values for term in regression.terms]
    return _collect_effects(model_input, scale, regression, is_taken, columns, effects)


def _build_period_terms(
    model_input: ModelInput, edges: Rows, is_weekly: bool, season: int
) -> list[Term]:
    calendar, series, year = model_input.calendar, model_input.target, model_input.season
    observed, unobserved = calendar_terms.build_feast_terms(edges, calendar, is_weekly)
    if is_weekly:
        month_terms = calendar_terms.build_month_day_terms(edges, calendar)
        return _filter_terms(series, [*observed, *unobserved, *month_terms], 1)
    # A feast that stays in its month is part of the yearly cycle.
    observed, unobserved = (
        [term for term in terms if np.any(term.values[year:] != term.values[:-year])]
        for terms in (observed, unobserved)
    )
    # A feast that the country does not observe must show beyond that cycle, not stand in for it.
    return observed + (_filter_terms(series, unobserved, season) if season > 1 else [])


def _build_yearly_terms(model_input: ModelInput) -> list[Term]:
    """Return controls for a smooth yearly cycle, which take fewer values to fit than its phases."""
    rows = np.arange(len(model_input) + model_input.steps)
    years = rows * model_input.grid.step_seconds / YEAR_SECONDS
    return [Term(YEARLY_CYCLE, wave, YEARLY_PENALTY) for wave in build_fourier_terms(years, 1)]


def _read_columns(model_input: ModelInput) -> list[KnownColumn]:
    columns = (read_column(i, row, len(model_input)) for i, row in enumerate(model_input.known))
    return [column for column in columns if column]


def _is_daily(values: Floats, table: DayTable) -> bool:
    """Return whether `values` changes only from one day to the next."""
    return not np.any((np.abs(np.diff(values)) > 0) & (np.diff(table.day_indices) == 0))


def _mark_regular_days(model_input: ModelInput, table: DayTable) -> Mask:
    """Return a mask of the days without those that the holiday calendar sets apart."""
    if model_input.calendar is None:
        return np.ones(len(table.days), bool)
    return np.isin(classify_days(model_input.calendar, table.days).kinds, MINOR_KINDS)


def _fill_slots(slots: Floats) -> Floats:
    """Replace each missing cell with the mean of its slot."""
    is_missing = np.isnan(slots)
    means = np.nansum(slots, axis=0) / np.maximum(np.count_nonzero(~is_missing, axis=0), 1)
    return np.where(is_missing, means, slots)


def _filter_terms(series: Floats, terms: Sequence[Term], season: int) -> list[Term]:
    """Return the `terms` that correlate with the filtered `series`, by a robust z-score."""
    noise_filter = NoiseFilter(~np.isnan(series), season, LEVEL_RADIUS)
    if not terms or noise_filter.degrees < 1:
        return []
    residuals = noise_filter.apply(series[None])[0]
    noise = 1.25 * np.abs(residuals[noise_filter.is_used]).mean()
    design = np.array([term.values[: len(series)] for term in terms]) * noise_filter.is_used
    if len(series) < 500:
        design = noise_filter.apply(design)
    norms = np.sqrt(np.einsum("ij,ij->i", design, design))
    is_kept = np.abs(design @ residuals) > MIN_SCREENING_Z_SCORE * noise * norms + 1e-9 * noise
    return [term for term, keeps in zip(terms, is_kept, strict=True) if keeps]


def _fit_best(
    series: Floats, rows: Floats, terms: Sequence[Term], seasons: Sequence[int], radius: int
) -> tuple[Scale, Regression] | None:
    """Return the best scale and regression of `series`, or None if that has no term."""
    is_used = ~np.isnan(series)
    filters = [NoiseFilter(is_used, season, radius) for season in seasons]
    filters = [f for f in filters if f.degrees >= MIN_PERIOD_COUNT / 2]
    if not (terms and filters and np.ptp(series[is_used])):
        return None
    fits = [
        (scale, select_terms(scale.apply(series), terms, noise_filter))
        for scale in list_scales(series, rows)
        for noise_filter in filters
    ]
    best = min(fits, key=lambda fit: fit[1].criterion + fit[0].compute_jacobian(series))
    return best if best[1].terms else None


def _select_taken_terms(
    regression: Regression, columns: Sequence[KnownColumn], min_share: float
) -> Mask:
    """Return a mask of the terms to take out. The others only served as controls."""
    shares = regression.explained_shares
    weak = {c.index for c in columns if not c.is_sparse and shares.get(c.index, 0) < min_share}
    return np.array([term.source not in {*weak, YEARLY_CYCLE} for term in regression.terms])


def _collect_effects(
    model_input: ModelInput,
    scale: Scale,
    regression: Regression,
    is_taken: Mask,
    columns: Sequence[KnownColumn],
    effects: Floats,
) -> DriverEffects | None:
    terms = [term for term, takes in zip(regression.terms, is_taken, strict=True) if takes]
    if not (sources := dict.fromkeys(term.source for term in terms)):
        return None
    return DriverEffects(
        scale.create_adjustment(effects, model_input.target),
        tuple(column for column in columns if column.index in sources),
        tuple(source for source in sources if isinstance(source, str)),
        tuple(term for term in terms if isinstance(term.source, str)),
    )
