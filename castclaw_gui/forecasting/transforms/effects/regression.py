"""Stepwise regression of a series on candidate terms, net of its own level, cycle and inertia.

The series and every term pass through one linear filter, which leaves the coefficients unbiased
(Frisch-Waugh-Lovell) and the residuals roughly independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask

MAX_TERM_COUNT = 24
MAX_PERSISTENCE = 0.95
MIN_RESIDUAL_DEGREES = 6
"""The degrees of freedom that a fit must leave."""
MIN_ENERGY_SHARE = 1e-3
"""A term that keeps less of its variance after filtering and projection is not identified."""
CONSISTENCY_QUANTILE, MIN_CONSISTENT_SHARE = 0.3, 0.35
"""This quantile of a discovered term's occurrences must show this share of its mean effect."""


@dataclass(frozen=True, eq=False)
class Term:
    """A candidate regressor."""

    source: int | str
    """The index of the known column, or the name of the calendar pattern, that it derives from."""
    values: Floats
    """Through the horizon, and 0 in the reference state."""
    penalty: float
    """The fall in deviance that it must bring."""
    is_refinement: bool = False
    """Whether it may enter only after another term of its source."""
    is_anchor: bool = False
    """Whether it is a monotonic form of its source. A model that uses the source keeps one."""
    min_occurrence_count: int = 0
    """If positive, the effect must recur this often, consistently, and exceed the noise."""


@dataclass(frozen=True, eq=False)
class NoiseFilter:
    """Removes the trend, the mean of each phase, the local level and AR(1) persistence."""

    is_used: Mask
    """The periods of the history that take part."""
    season: int
    radius: int
    """The local level is the mean of this many periods on each side."""
    persistence: float = 0.0

    @property
    def degrees(self) -> float:
        """The degrees of freedom of a filtered series."""
        return np.count_nonzero(self.is_used) * (1 - 0.5 / self.radius) - self.season - 1

    def apply(self, columns: Floats) -> Floats:
        """Filter `columns`, which is series by periods. Unused periods become 0."""
        count, weights = len(self.is_used), self.is_used.astype(float)
        values = np.where(self.is_used, columns[:, :count], 0.0)
        time = self._remove_phase_means(np.arange(count)[None] * weights)[0]
        values = self._remove_phase_means(values)
        values = values - np.outer(values @ time / max(time @ time, 1), time)
        local_means = self._sum_windows(values) / np.maximum(self._sum_windows(weights[None]), 1)
        values = (values - local_means) * weights
        is_chained = np.append(False, self.is_used[:-1]) & self.is_used
        innovations = values - self.persistence * np.roll(values, 1, axis=1)
        first_values = values * np.sqrt(1 - self.persistence**2)
        return np.asarray(np.where(is_chained, innovations, first_values))

    def fit_persistence(self, series: Floats) -> NoiseFilter:
        """Return a filter with the lag-1 autocorrelation of the filtered, winsorised `series`."""
        residuals = replace(self, persistence=0.0).apply(series[None])[0]
        limit = 4 * np.median(np.abs(residuals[self.is_used]))
        clipped = np.clip(residuals, -limit, limit)
        correlation = clipped[1:] @ clipped[:-1] / (clipped @ clipped or 1.0)
        return replace(self, persistence=float(np.clip(correlation, 0, MAX_PERSISTENCE)))

    def _remove_phase_means(self, values: Floats) -> Floats:
        count = len(self.is_used)
        padded = np.pad(np.vstack([values, self.is_used]), ((0, 0), (0, -count % self.season)))
        totals = padded.reshape(len(padded), -1, self.season).sum(axis=1)
        means = totals[:-1] / np.maximum(totals[-1], 1)
        return np.asarray((values - means[:, np.arange(count) % self.season]) * self.is_used)

    def _sum_windows(self, values: Floats) -> Floats:
        totals = np.pad(values, ((0, 0), (self.radius + 1, self.radius))).cumsum(axis=1)
        return totals[:, 2 * self.radius + 1 :] - totals[:, : -2 * self.radius - 1]


@dataclass(frozen=True, eq=False)
class Regression:
    """The selected terms of one series."""

    noise_filter: NoiseFilter
    terms: tuple[Term, ...]
    coefficients: Floats
    criterion: float
    """The deviance plus the penalties. Lower is better."""
    explained_shares: dict[int | str, float]
    """By source: the share of the residual variance without it that it explains."""


def select_terms(series: Floats, terms: Sequence[Term], noise_filter: NoiseFilter) -> Regression:
    """Fit `series` by forward selection and backward elimination of `terms`."""
    columns = np.array([term.values for term in terms])[:, : len(series)]
    regression = _run_selection(series, terms, columns, noise_filter.fit_persistence(series))
    if not regression.terms:
        return regression
    # Persistent terms inflate the first estimate of the persistence.
    effect = regression.coefficients @ np.array([t.values[: len(series)] for t in regression.terms])
    return _run_selection(series, terms, columns, noise_filter.fit_persistence(series - effect))


def _run_selection(
    series: Floats, terms: Sequence[Term], columns: Floats, noise_filter: NoiseFilter
) -> Regression:
    target, design = noise_filter.apply(series[None])[0], noise_filter.apply(columns)
    degrees, used = noise_filter.degrees, noise_filter.is_used
    # Without a floor, a noise-free series would select terms on rounding errors.
    floor = 1e-6 * degrees * float(np.var(series[used])) + 1e-300

    def fit_terms(indices: list[int]) -> tuple[Floats, float]:
        coefficients = np.linalg.lstsq(design[indices].T, target)[0]
        return coefficients, float(((target - coefficients @ design[indices]) ** 2).sum()) + floor

    selected = _select_forward(target, design, terms, columns * used, degrees, floor)
    for index in selected[::-1] if len(selected) > 1 else ():
        remaining = [other for other in selected if other != index]
        gain = (degrees - len(selected)) * np.log(fit_terms(remaining)[1] / fit_terms(selected)[1])
        if gain < terms[index].penalty:
            selected = remaining
    sources = dict.fromkeys(terms[index].source for index in selected)
    for source in sources:
        anchors = [i for i, term in enumerate(terms) if term.source == source and term.is_anchor]
        if anchors and not set(anchors) & set(selected):
            selected.append(anchors[0])
    coefficients, error = fit_terms(selected)
    count = np.count_nonzero(used)
    return Regression(
        noise_filter,
        tuple(terms[index] for index in selected),
        coefficients,
        count * np.log(error / (degrees - len(selected)))
        + noise_filter.season * (np.log(count) - 1)
        + sum(terms[index].penalty for index in selected),
        {
            s: 1 - error / fit_terms([i for i in selected if terms[i].source != s])[1]
            for s in sources
        },
    )


def _select_forward(
    target: Floats,
    design: Floats,
    terms: Sequence[Term],
    columns: Floats,
    degrees: float,
    floor: float,
) -> list[int]:
    """Return the indices of the terms that orthogonal least squares selects, in order."""
    penalties = np.array([term.penalty for term in terms])
    min_energies = MIN_ENERGY_SHARE * columns.var(axis=1) * columns.shape[1] + 1e-300
    selected: list[int] = []
    while len(selected) < min(MAX_TERM_COUNT, degrees - MIN_RESIDUAL_DEGREES):
        energies, products = (design**2).sum(axis=1), design @ target
        explained = np.where(energies > min_energies, products**2 / (energies + 1e-300), 0)
        errors = np.maximum(target @ target - explained, 0) + floor
        remaining_degrees = degrees - len(selected) - 1
        gains = remaining_degrees * np.log((target @ target + floor) / errors) - penalties
        sources = {terms[index].source for index in selected}
        for index in np.argsort(-gains)[: np.count_nonzero(gains > 0)].tolist():
            term, noise = terms[index], np.sqrt(errors[index] / remaining_degrees)
            if (term.source in sources or not term.is_refinement) and _is_recurrent(
                term, target, design[index], columns[index], noise
            ):
                break
        else:
            return selected
        selected.append(index)
        direction = design[index] / np.sqrt(energies[index])
        target = target - (target @ direction) * direction
        design = design - np.outer(design @ direction, direction)
    return selected


def _is_recurrent(
    term: Term, target: Floats, filtered: Floats, column: Floats, noise: float
) -> bool:
    """Return whether `term` meets its `min_occurrence_count`, given its `filtered` values."""
    if not term.min_occurrence_count:
        return True
    coefficient = filtered @ target / (filtered @ filtered)
    is_informative = np.abs(filtered) > 0.5 * np.abs(filtered).max()
    shares = target[is_informative] / filtered[is_informative] / coefficient
    return bool(
        min(len(shares), int(np.count_nonzero(column))) >= term.min_occurrence_count
        and abs(coefficient) * np.abs(column).max() >= noise
        and np.quantile(shares, CONSISTENCY_QUANTILE, method="lower") >= MIN_CONSISTENT_SHARE
    )


def fit_slot_coefficients(slots: Floats, regression: Regression) -> Floats:
    """Return terms by slots: the regression of each row of `slots` on the selected terms.

    Each coefficient is shrunk towards the term's mean over the slots, by empirical Bayes.
    """
    noise_filter = regression.noise_filter
    targets = noise_filter.apply(slots)
    design = noise_filter.apply(np.array([term.values for term in regression.terms]))
    inverse = np.linalg.pinv(design @ design.T)
    coefficients = inverse @ design @ targets.T
    noise = ((targets - coefficients.T @ design) ** 2).sum(axis=1) / noise_filter.degrees
    variances = np.outer(np.diag(inverse), noise)
    deviations = coefficients - coefficients.mean(axis=1, keepdims=True)
    spread = np.maximum(deviations**2 - variances, 0).mean(axis=1, keepdims=True)
    return np.asarray(coefficients - deviations * variances / (spread + variances + 1e-300))
