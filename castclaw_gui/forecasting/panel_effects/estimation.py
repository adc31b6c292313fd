"""Estimates the effects of known columns and of the calendar on every series of a panel."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Grid, Mask, Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.panel_effects import calendar_patterns, shrinkage
from castclaw_gui.forecasting.panel_effects.known_columns import (
    ColumnTerm,
    PanelColumn,
    advance_column,
    list_column_terms,
    read_column,
)
from castclaw_gui.forecasting.panel_effects.rate_regression import RateRegression
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms.effects.scales import (
    MAX_LOG_EFFECT,
    MIN_INVERTIBLE_FACTOR,
)
from castclaw_gui.forecasting.zoo.features import build_fourier_terms

MIN_ROW_COUNT, USUAL_FACTOR_ROW_COUNT = 8, 182
MAX_FITTED_ROW_COUNT, MAX_INTRADAY_ROW_COUNT = 760, 3400
MAX_SELECTION_CELL_COUNT, MIN_SELECTION_SERIES_COUNT = 150_000, 100
"""Terms are selected on a sample of the series of about this size."""
PERIOD_RADIUS, DAY_RADIUS = 6, 24
"""The local level is taken over this many rows, or days if rows are no longer, on each side."""
MAIN_Z_SCORE, SHAPE_Z_SCORE, PATTERN_Z_SCORE = 3.2, 4.0, 2.5
"""A calendar pattern needs less, as it has passed its own search."""
MAX_NEGATIVE_SHARE, OFFSET_DEVIATION_COUNT = 0.05, 3
"""A series with more negative values is raised until its minimum is this many standard deviations,
which makes its effects nearly additive."""
MAX_VARIATION_RATIO, MAX_CONFOUNDED_SHARE = 1.15, 0.3
"""Removing a column's effect may raise a series' variation by this ratio. A column that raises it
more in over this share of the series is left to the models."""


@dataclass(frozen=True, eq=False)
class PanelEffects:
    """The effects as estimated at `cutoff`: actual + offset = (ordinary + offset) * factor.

    They serve that origin and later ones.
    """

    problem: Problem
    cutoff: int
    offsets: Floats
    """A column vector by series; 0 unless the series takes both signs."""
    known: dict[str, PanelColumn] = field(default_factory=dict)
    """The known columns that have an effect, by name."""
    coefficients: dict[ColumnTerm, Floats] = field(default_factory=dict)
    """A column vector by series for each of their terms."""
    patterns: list[tuple[Floats, Floats]] = field(default_factory=list)
    """For each calendar pattern, a column vector of coefficients and its regressor."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the known columns whose effect is removed."""
        return tuple(self.known)

    def get_known(self, origin: int) -> dict[str, PanelColumn]:
        """Return `known` with the values that are available at `origin`."""
        if origin == self.cutoff:
            return self.known
        return {name: advance_column(self.problem, c, origin) for name, c in self.known.items()}

    def compute_column_factors(self, known: Mapping[str, PanelColumn], rows: slice) -> Floats:
        """Return series by `rows`: the factor that the columns `known` give."""
        return self._combine(
            (
                c * term.evaluate(known[term.column])[:, rows]
                for term, c in self.coefficients.items()
            ),
            rows,
        )

    def _combine(self, effects: Iterable[Floats], rows: slice) -> Floats:
        total = sum(effects, np.zeros((len(self.offsets), rows.stop - rows.start)))
        return np.exp(np.clip(total, -MAX_LOG_EFFECT, MAX_LOG_EFFECT))

    def _compute_factors(self, origin: int, rows: slice) -> Floats:
        calendar_factors = self._combine((c * values[:, rows] for c, values in self.patterns), rows)
        return self.compute_column_factors(self.get_known(origin), rows) * calendar_factors

    def remove(self, history: Floats) -> Floats:
        """Return `history`, series by the rows before an origin, without the effects.

        A value whose factor is far below 1, or below the series' usual factor, becomes NaN, as it
        would carry magnified noise into the forecast.
        """
        if not (self.known or self.patterns):
            return history
        factors = self._compute_factors(history.shape[1], slice(0, history.shape[1]))
        recent = factors[:, : self.cutoff][:, -USUAL_FACTOR_ROW_COUNT:]
        limits = MIN_INVERTIBLE_FACTOR * np.maximum(np.median(recent, axis=1, keepdims=True), 1)
        divisors = np.where(factors < limits, np.nan, factors)
        return (history + self.offsets) / divisors - self.offsets

    def restore(self, forecast: Floats, origin: int) -> Floats:
        """Return `forecast`, series by the steps from `origin` by any axes, with the effects."""
        if not (self.known or self.patterns):
            return forecast
        factors = self._compute_factors(origin, slice(origin, origin + forecast.shape[1]))
        return np.asarray(((forecast.T + self.offsets.T) * factors.T - self.offsets.T).T)


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A regressor through the horizon, with one row or one for each series."""

    values: Floats
    threshold: float
    """The pooled z-score that it needs; 0 if it always takes part."""
    term: ColumnTerm | None = None
    is_control: bool = False
    """Whether it only keeps a trend or a yearly cycle from being credited to a column."""
    default: float = 0.0
    """Its coefficient without evidence."""


def estimate_effects(problem: Problem, demand: Floats, origin: int) -> PanelEffects:
    """Return the effects that the rows of `demand` before `origin` show.

    `problem` is that of the panel's total, and `demand` is series by rows, with NaN for a gap.
    """
    history = demand[:, :origin]
    history = np.pad(history, ((0, 0), (0, origin - history.shape[1])), constant_values=np.nan)
    offsets = _compute_offsets(history)
    effects = PanelEffects(problem, origin, offsets)
    raised = np.maximum(history + offsets, 0)
    means = compute_mean(raised, axis=1)[:, None]
    relative = raised / np.where(means > 0, means, np.nan)
    if np.count_nonzero(~np.isnan(relative).all(axis=0)) < MIN_ROW_COUNT:
        return effects
    columns = {
        name: column for name in problem.known if (column := read_column(problem, name, origin))
    }
    candidates = _list_column_candidates(problem, list(columns.values()), origin)
    grid, sample = problem.dataset.grid, _sample_series(relative, candidates)
    ordinary = relative[sample]
    if candidates:
        # Promotions would hide the calendar's patterns, so a first fit takes them out.
        regression, scales = _create_regression(grid, relative, candidates, sample)
        coefficients = shrinkage.fit_separately(regression)[0] / scales
        for candidate, coefficient in zip(candidates, coefficients.T, strict=True):
            if candidate.term:
                values = _take_series(candidate.values, sample)[:, :origin]
                effect = np.clip(coefficient[:, None] * values, -MAX_LOG_EFFECT, MAX_LOG_EFFECT)
                ordinary = ordinary * np.exp(-effect)
    patterns = calendar_patterns.find_patterns(problem, ordinary)
    candidates += [_Candidate(values[None], PATTERN_Z_SCORE) for values in patterns]
    if (curve := calendar_patterns.estimate_holiday_curve(problem, ordinary)) is not None:
        candidates.append(_Candidate(curve[None], 0, default=1))
    for candidate, coefficient in _fit_candidates(problem, relative, candidates, sample):
        if term := candidate.term:
            effects.known[term.column] = columns[term.column]
            effects.coefficients[term] = coefficient
        elif not candidate.is_control:
            effects.patterns.append((coefficient, candidate.values))
    _drop_confounded_effects(effects, relative)
    return effects


def _drop_confounded_effects(effects: PanelEffects, relative: Floats) -> None:
    """Drop a column's effect on each series that would vary more without it.

    A smooth column, such as a budget, is nearly collinear with the trend and the season. Its
    coefficients can then be large, and be offset by terms that are not removed.
    """
    for name, column in list(effects.known.items()):
        terms = {term: c for term, c in effects.coefficients.items() if term.column == name}
        if column.kind == "event":
            continue
        factors = replace(effects, coefficients=terms).compute_column_factors(
            effects.known, slice(0, effects.cutoff)
        )
        ratios = _measure_variation(relative / factors) / _measure_variation(relative)
        is_confounded = np.asarray((ratios > MAX_VARIATION_RATIO).any(axis=0))
        is_dropped = is_confounded.mean() > MAX_CONFOUNDED_SHARE
        for term, coefficient in terms.items():
            effects.coefficients[term] = np.where(is_confounded[:, None], 0, coefficient)
            if is_dropped:
                del effects.coefficients[term]
        if is_dropped:
            del effects.known[name]


def _measure_variation(values: Floats) -> Floats:
    """Return each series' relative mean absolute deviation, and that of its steps, as two rows."""
    means = compute_mean(values, axis=1)
    deviations = values - means[:, None], np.diff(values)
    sizes = np.array([compute_mean(np.abs(deviation), axis=1) for deviation in deviations])
    return np.asarray(np.where(sizes > 0, sizes, np.nan) / np.where(means > 0, means, np.nan))


def _compute_offsets(history: Floats) -> Floats:
    offsets = np.zeros((len(history), 1))
    observed_counts = np.count_nonzero(~np.isnan(history), axis=1)
    is_signed = np.count_nonzero(history < 0, axis=1) > MAX_NEGATIVE_SHARE * observed_counts
    if is_signed.any():
        signed = history[is_signed]
        offsets[is_signed, 0] = OFFSET_DEVIATION_COUNT * np.nanstd(signed, 1) - np.nanmin(signed, 1)
    return offsets


def _list_column_candidates(
    problem: Problem, columns: Sequence[PanelColumn], origin: int
) -> list[_Candidate]:
    candidates = [
        _Candidate(values, MAIN_Z_SCORE if term.form == "main" else SHAPE_Z_SCORE, term)
        for column in columns
        for term in list_column_terms(column, origin)
        if np.ptp((values := term.evaluate(column))[:, :origin], axis=1).any()
    ]
    if candidates and any(column.kind != "event" for column in columns):
        rows, step_seconds = np.arange(origin + problem.steps), problem.dataset.grid.step_seconds
        controls = [rows / origin]
        if step_seconds < YEAR_SECONDS / 4 and origin * step_seconds > YEAR_SECONDS:
            controls += build_fourier_terms(rows * step_seconds / YEAR_SECONDS, 1)
        candidates += [_Candidate(v[None], PATTERN_Z_SCORE, is_control=True) for v in controls]
    return candidates


def _sample_series(relative: Floats, candidates: Sequence[_Candidate]) -> Rows:
    """Return evenly spaced indices of series, among them some in which each column varies."""
    row_count = relative.shape[1]
    count = max(MIN_SELECTION_SERIES_COUNT, MAX_SELECTION_CELL_COUNT // row_count)
    has_values = ~np.isnan(relative).all(axis=1)

    def sample_evenly(mask: Mask, max_count: int) -> Rows:
        indices = np.flatnonzero(mask)
        positions = np.linspace(0, len(indices) - 1, min(max_count, len(indices)))
        return np.take(indices, positions.round().astype(int))

    sample = sample_evenly(has_values, count)
    for candidate in candidates:
        is_varying = has_values & (np.ptp(candidate.values[:, :row_count], axis=1) > 0)
        if is_varying[sample].sum() < count // 4:
            sample = np.union1d(sample, sample_evenly(is_varying, count // 4))
    return sample


def _take_series(values: Floats, series: Rows | slice) -> Floats:
    return values[series] if len(values) > 1 else values


def _create_regression(
    grid: Grid, relative: Floats, candidates: Sequence[_Candidate], series: Rows | slice
) -> tuple[RateRegression, Floats]:
    """Return the regression of `series`, and the divisor that scales each term in it."""
    origin, rows_per_day = relative.shape[1], DAY_SECONDS / grid.step_seconds
    max_count = MAX_INTRADAY_ROW_COUNT if rows_per_day > 1 else MAX_FITTED_ROW_COUNT
    rows = slice(max(0, origin - max_count), origin)
    row_count = rows.stop - rows.start
    # A yearly cycle of weeks has too many phases to fit, and the local level follows it.
    seasons = [s for s in grid.seasons if 2 * s <= row_count and (s < 40 or rows_per_day > 1)]
    radius = PERIOD_RADIUS
    if rows_per_day > 0.5:
        radius = max(radius, min(round(DAY_RADIUS * rows_per_day), row_count // 8))
    terms = [_take_series(candidate.values, series)[:, rows] for candidate in candidates]
    # This is 1 for a flag, however rarely it is set.
    scales = np.array(
        [np.vdot(t, t) / size if (size := np.abs(t).sum()) else 1.0 for t in terms], float
    )
    scaled_terms = [term / scale for term, scale in zip(terms, scales, strict=True)]
    season = max(seasons, default=1)
    return RateRegression(relative[series, rows], scaled_terms, season, radius), scales


def _fit_candidates(
    problem: Problem, relative: Floats, candidates: Sequence[_Candidate], sample: Rows
) -> list[tuple[_Candidate, Floats]]:
    """Return the `candidates` that have an effect, each with its coefficients by series."""
    if not candidates:
        return []
    grid, parts = problem.dataset.grid, problem.dataset.parts
    regression, scales = _create_regression(grid, relative, candidates, sample)
    coefficients, evidence = shrinkage.fit_separately(regression)
    indices = {candidate.term: index for index, candidate in enumerate(candidates)}
    parents = [
        indices.get(ColumnTerm(candidate.term.column), index) if candidate.term else index
        for index, candidate in enumerate(candidates)
    ]
    thresholds = np.array([candidate.threshold for candidate in candidates])
    is_kept = shrinkage.select_terms(evidence, thresholds, parents)
    kept = [candidate for candidate, keeps in zip(candidates, is_kept, strict=True) if keeps]
    if all(candidate.is_control for candidate in kept):
        return []
    initial = (coefficients.mean(axis=0) / scales)[is_kept]
    regression, scales = _create_regression(grid, relative, kept, slice(None))
    defaults = np.array([candidate.default for candidate in kept])
    dimensions = parts.dimension_codes.values() if parts else ()
    groupings = [codes for codes, groups in dimensions if 1 < len(groups) <= len(codes) / 2]
    coefficients = shrinkage.fit_jointly(regression, initial * scales, defaults * scales, groupings)
    return list(zip(kept, (coefficients / scales).T[..., None], strict=True))
