"""Quasi-Poisson regression of many series, net of each one's local level and seasonal profile.

The model is: mean = level * profile * exp(coefficients @ terms). It suits zeros as well as large
values, and a coefficient is the logarithm of a ratio of means.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.transforms.effects.scales import MAX_LOG_EFFECT

Table = npt.NDArray[Any]
"""float32, with the rows on the last axis."""

BATCH_CELL_COUNT = 250_000
MIN_MEAN, MIN_DISPERSION = 1e-5, 1e-5
"""For series whose mean is 1."""
MIN_DEGREES = 3
MIN_ENERGY_SHARE = 0.005
"""A term that keeps less of its variance net of the level and the profile is not identified."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """A quadratic approximation of each series' log-likelihood of its coefficients."""

    information: Floats
    """Series by terms by terms."""
    weighted_estimates: Floats
    """Series by terms: `information` times the estimate, which need not be identified."""
    common_inflation: Floats
    """By term: the factor by which shocks that the series share raise a pooled variance."""
    degrees: float
    """The degrees of freedom that the noise of a typical series was estimated with."""


@dataclass(frozen=True, eq=False)
class RateRegression:
    """The data of the regression."""

    values: Floats
    """Series by rows; not negative, with a mean near 1 and NaN for a gap."""
    terms: Sequence[Floats]
    """Each is series by rows, or has one row that all series share."""
    season: int
    radius: int
    """The local level is taken over this many rows on each side."""

    def compute_evidence(self, coefficients: Floats) -> Evidence:
        """Return the evidence, expanded around `coefficients`, which is series by terms."""
        series_count, row_count = self.values.shape
        batch_size = max(1, BATCH_CELL_COUNT // (row_count * len(self.terms)))
        information = np.empty((*coefficients.shape, len(self.terms)))
        scores = np.empty(coefficients.shape)
        block_starts = np.arange(0, row_count, self.radius)
        block_squares = np.zeros(len(self.terms))
        score_sums = np.zeros((len(self.terms), len(block_starts)))
        design_sums = np.zeros((len(self.terms), row_count))
        residual_sums, observed_counts = np.zeros(row_count), np.zeros(row_count)
        # Residuals are scaled so that their squares add up to the degrees of freedom.
        degrees = np.empty(series_count)
        for start in range(0, series_count, batch_size):
            batch = slice(start, start + batch_size)
            design, residuals = self._standardize(batch, coefficients[batch])
            # In single precision, the matrix of collinear terms could become indefinite.
            information[batch] = (doubles := design.astype(float)) @ doubles.transpose(0, 2, 1)
            block_scores = np.add.reduceat(design * residuals[:, None], block_starts, axis=2)
            scores[batch] = block_scores.sum(axis=2)
            block_squares += (block_scores**2).sum(axis=(0, 2))
            score_sums += block_scores.sum(axis=0)
            design_sums += design.sum(axis=0)
            residual_sums += residuals.sum(axis=0)
            degrees[batch] = np.vecdot(residuals, residuals)
            observed_counts += np.count_nonzero(residuals, axis=0)
        nominal = np.einsum("sii->i", information) + 1e-12
        # Scores summed over blocks of rows show autocorrelation and unequal variances.
        inflation = np.maximum(block_squares / nominal, 1)
        information /= np.sqrt(np.outer(inflation, inflation))
        pair_count = max(float(observed_counts @ (observed_counts - 1)), 1)
        variance = max(degrees.sum(), 1) / max(observed_counts.sum(), 1)
        covariance = (residual_sums @ residual_sums - degrees.sum()) / pair_count
        correlation = max(covariance / variance, 0)
        # The first estimate needs many occurrences of a term; the second assumes no persistence.
        observed_inflation = (score_sums**2).sum(axis=1) / (nominal * inflation)
        expected_inflation = 1 + correlation * np.maximum((design_sums**2).sum(1) / nominal - 1, 0)
        return Evidence(
            information,
            np.einsum("sij,sj->si", information, coefficients) + scores / inflation,
            np.maximum(observed_inflation, expected_inflation),
            max(float(degrees @ degrees / max(degrees.sum(), 1)), MIN_DEGREES),
        )

    def _standardize(self, batch: slice, coefficients: Floats) -> tuple[Table, Table]:
        """Return the filtered terms and the residuals of `batch`, scaled to unit noise."""
        is_observed = ~np.isnan(self.values[batch])
        values = np.where(is_observed, self.values[batch], 0).astype(np.float32)
        design = np.empty((len(values), len(self.terms), values.shape[1]), np.float32)
        for index, term in enumerate(self.terms):
            design[:, index] = term[batch] if len(term) > 1 else term
        log_factors = (coefficients.astype(np.float32)[:, None] @ design)[:, 0]
        factors = np.exp(np.clip(log_factors, -MAX_LOG_EFFECT, MAX_LOG_EFFECT)) * is_observed
        local_values = self._average_windows(values)
        for _ in range(2 if self.season > 1 else 0):
            means = factors * _divide_tables(local_values, self._average_windows(factors))
            factors *= _divide_tables(self._sum_phases(values), self._sum_phases(means))
        means = factors * _divide_tables(local_values, self._average_windows(factors))
        means[means < MIN_MEAN] = 0

        weights = means[:, None]
        design -= _divide_tables(np.vecdot(design, weights), means.sum(1)[:, None])[..., None]
        energies = np.vecdot(design * design, weights)
        design -= _divide_tables(
            self._average_windows(design * weights), self._average_windows(weights)
        )
        if self.season > 1:
            design -= _divide_tables(self._sum_phases(design * weights), self._sum_phases(weights))
        filtered_energies = np.vecdot(design * design, weights)
        is_identified = filtered_energies > MIN_ENERGY_SHARE * energies + MIN_MEAN

        residuals = _divide_tables(values - means, np.sqrt(means))
        degrees = np.count_nonzero(means, axis=1) * (1 - 0.5 / self.radius) - self.season
        degrees -= is_identified.sum(axis=1) / 2
        dispersions = np.vecdot(residuals, residuals) / np.maximum(degrees, 1) + MIN_DISPERSION
        # A few isolated sales can be fitted exactly, but are no less noisy than Poisson counts.
        units = np.where(values > 0, values, values.max(axis=1, keepdims=True)).min(axis=1)
        zero_shares = (self.values[batch] == 0).sum(axis=1) / np.maximum(is_observed.sum(axis=1), 1)
        dispersions = np.maximum(dispersions, units * zero_shares**2)
        precisions = ((degrees >= MIN_DEGREES) / np.sqrt(dispersions)).astype(np.float32)[:, None]
        design *= (np.sqrt(means) * precisions)[:, None]
        design[~is_identified] = 0
        return design, residuals * precisions

    def _average_windows(self, table: Table) -> Table:
        from scipy.ndimage import uniform_filter1d

        return np.asarray(uniform_filter1d(table, 2 * self.radius + 1, mode="constant"))

    def _sum_phases(self, table: Table) -> Table:
        """Return, for each row, the sum over the rows with the same phase of the season."""
        row_count = table.shape[-1]
        padded = np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, -row_count % self.season)])
        sums = padded.reshape(*table.shape[:-1], -1, self.season).sum(axis=-2)
        return np.tile(sums, padded.shape[-1] // self.season)[..., :row_count]


def _divide_tables(numerators: Table, denominators: Table) -> Table:
    """Return the quotients, with 0 where a denominator is 0 up to rounding."""
    return np.asarray(numerators * ((denominators > 1e-9) / np.maximum(denominators, 1e-9)))
