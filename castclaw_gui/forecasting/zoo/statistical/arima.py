"""Seasonal ARIMA, with the differences and the search of Hyndman and Khandakar (2008).

The likelihood is exact in the moving-average terms, by a banded Cholesky factor (Ansley, 1979), so
that least squares can maximise it. The candidates' forecasts are averaged by their AICc.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import leastsq

from castclaw_gui.domain.dataset import Floats

ORDERS = ((0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1), (1, 2), (3, 0), (2, 2))
"""The autoregressive and moving-average orders that are tried."""
AVERAGED_COUNT = 4
MIN_SEASONAL_STRENGTH = 0.64
KPSS_CRITICAL_VALUE = 0.463
"""At the 5% level."""
MAX_PARTIAL_CORRELATION = 0.99
UNIT_ROOT_TOLERANCE = 0.05
"""A moving-average root this near to 1, unless a difference cancels it, accumulates every later
deviation from the old mean. Such a candidate is discarded."""


class _Form(NamedTuple):
    """The number of terms of each kind."""

    ar: int
    ma: int
    seasonal_ar: int
    seasonal_ma: int
    constant: int


@dataclass(frozen=True, eq=False)
class _Arma:
    """A fitted model of the differenced values. Polynomials begin at lag 0."""

    ar: Floats
    autocovariance: Floats
    """Of the moving average."""
    mean: float
    aicc: float

    def forecast(self, changes: Floats, steps: int) -> Floats:
        centred = changes - self.mean
        factor = _factorize_covariance(self.autocovariance, len(changes))
        weights = lapack.dpbtrs(factor, _apply_filter(self.ar, centred), lower=1)[0]
        shocks = np.convolve(np.append(weights, np.zeros(steps)), self.autocovariance)
        return self.mean + _invert_filter(self.ar, centred, shocks[len(changes) :][:steps])


def fit_arima(values: Floats, season: int) -> Callable[[Floats, int], Floats]:
    """Return a function from a history and a step count to the forecast, fitted on `values`."""
    differencing, difference_count = _select_differencing(values, season)
    changes = np.convolve(values, differencing, "valid")
    models: dict[_Form, _Arma] = {}

    def select_form(forms: list[_Form]) -> _Form:
        for form in forms:
            if form not in models:
                models[form] = _fit_arma(changes, season, form, difference_count)
        return min(forms, key=lambda form: models[form].aicc)

    seasonal_orders = range(1 + (1 < season <= len(values) // 3))
    constants = {0: (1,), 1: (1, 0)}.get(difference_count, (0,))
    form = select_form(
        [_Form(1, 1, ar, ma, constants[0]) for ar, ma in product(seasonal_orders, repeat=2)]
    )
    form = select_form([form._replace(ar=ar, ma=ma) for ar, ma in ORDERS])
    select_form([form._replace(constant=constant) for constant in constants])
    best = sorted(models.values(), key=lambda model: model.aicc)[:AVERAGED_COUNT]
    weights = [np.exp((best[0].aicc - model.aicc) / 2) for model in best]

    def forecast_values(history: Floats, steps: int) -> Floats:
        recent_changes = np.convolve(history, differencing, "valid")
        forecasts = [model.forecast(recent_changes, steps) for model in best]
        return _invert_filter(differencing, history, np.average(forecasts, 0, weights))

    return forecast_values


def _select_differencing(values: Floats, season: int) -> tuple[Floats, int]:
    """Return the polynomial that makes `values` stationary, and its number of differences."""
    count = int(
        1 < season < len(values) / 2
        and _compute_seasonal_strength(values, season) > MIN_SEASONAL_STRENGTH
    )
    polynomial = _build_polynomial(np.ones(count), season)
    while count < 2 and _has_unit_root(np.convolve(values, polynomial, "valid")):
        polynomial, count = np.convolve(polynomial, [1, -1]), count + 1
    return polynomial, count


def _compute_seasonal_strength(values: Floats, season: int) -> float:
    """Return the share of the detrended variance that a fixed cycle explains."""
    window = np.convolve(np.ones(season), np.ones(2 - season % 2))
    trend = np.convolve(values, window / window.sum(), "valid")
    detrended = values[season // 2 :][: len(trend)] - trend
    phases = np.arange(len(trend)) % season
    cycle = np.bincount(phases, detrended) / np.bincount(phases)
    return float(1 - np.var(detrended - cycle[phases]) / (detrended.var() or 1))


def _has_unit_root(values: Floats) -> bool:
    """Return whether the KPSS test rejects that `values` are stationary."""
    centred, lag_count = values - values.mean(), int(3 * np.sqrt(len(values)) / 13)
    # This is the Bartlett estimate of the long-run variance, times the number of values.
    variance = np.sum(np.convolve(centred, np.ones(lag_count + 1)) ** 2) / (lag_count + 1)
    return bool(np.mean(np.cumsum(centred) ** 2) > KPSS_CRITICAL_VALUE * variance + 1e-20)


def _fit_arma(changes: Floats, season: int, form: _Form, difference_count: int) -> _Arma:
    row_count, ends = len(changes), np.cumsum([0, *form[:4]]).tolist()
    columns = np.ones(row_count), changes

    def compute_residuals(parameters: Floats) -> tuple[Floats, Floats, Floats, float]:
        partials = MAX_PARTIAL_CORRELATION * np.tanh(parameters)
        factors = [
            _build_polynomial(partials[ends[index] : ends[index + 1]], lag)
            for index, lag in enumerate((1, 1, season, season))
        ]
        ar, ma = np.convolve(factors[0], factors[2]), np.convolve(factors[1], factors[3])
        factor = _factorize_covariance(_compute_autocovariance(ma), row_count)
        filtered = np.array([_apply_filter(ar, column) for column in columns])
        ones, errors = lapack.dtbtrs(factor, filtered.T, uplo="L")[0].T
        mean = float(ones @ errors / (ones @ ones)) * form.constant
        return (errors - mean * ones) * np.exp(np.log(factor[0]).mean()), ar, ma, mean

    parameters, count = np.full(ends[-1], 0.1), sum(form) + 1
    parameters[: form.ar] = 0.3
    if 0 < len(parameters) < row_count:
        parameters = leastsq(
            lambda p: compute_residuals(p)[0], parameters, ftol=1e-4, factor=1, full_output=True
        )[0]
    residuals, ar, ma, mean = compute_residuals(parameters)
    penalty = 2 * count * row_count / max(row_count - count - 1, 1e-3)
    aicc = row_count * np.log(residuals @ residuals + 1e-20) + penalty
    unit_root_count = np.count_nonzero(np.abs(np.roots(ma) - 1) < UNIT_ROOT_TOLERANCE)
    is_valid = np.isfinite(aicc) and unit_root_count <= difference_count
    return _Arma(ar, _compute_autocovariance(ma), mean, aicc if is_valid else np.inf)


def _compute_autocovariance(ma: Floats) -> Floats:
    return np.correlate(ma, ma, "full")[len(ma) - 1 :]


def _build_polynomial(partials: Floats, lag: int) -> Floats:
    """Return the polynomial in `lag` with these partial autocorrelations, by Levinson's rule."""
    coefficients = [1.0]
    for partial in partials.tolist():
        padded = [*coefficients, 0.0]
        coefficients = [a - partial * b for a, b in zip(padded, padded[::-1], strict=True)]
    polynomial = np.zeros(len(partials) * lag + 1)
    polynomial[::lag] = coefficients
    return polynomial


def _factorize_covariance(autocovariance: Floats, row_count: int) -> Floats:
    """Return the lower Cholesky factor of a moving average's covariance, in band storage."""
    bands = np.repeat(autocovariance[None, :row_count], row_count, axis=0).T
    return np.asarray(lapack.dpbtrf(bands, lower=1, overwrite_ab=1)[0])


def _apply_filter(polynomial: Floats, values: Floats) -> Floats:
    return np.convolve(values, polynomial)[: len(values)]


def _invert_filter(polynomial: Floats, history: Floats, outputs: Floats) -> Floats:
    """Return the continuation of `history` that `polynomial` filters to `outputs`."""
    order = len(polynomial) - 1
    values = np.concatenate([np.zeros(order), history, outputs])
    for row in range(len(values) - len(outputs), len(values)):
        values[row] -= values[row - order : row] @ polynomial[:0:-1]
    return values[-len(outputs) :]
