"""Forecasts that need no fitting."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.model_input import ModelInput
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job, Outlook


def fit_naive(job: Job) -> Fitted:
    """Return a model that repeats the last observed value."""

    def forecast_origin(model_input: ModelInput) -> Outlook:
        return Outlook(
            np.full(model_input.steps, model_input.target[~np.isnan(model_input.target)][-1])
        )

    return Fitted(forecast_origin, "the last value")


def fit_seasonal_naive(job: Job) -> Fitted:
    """Return a model that repeats the calendar cycle with the lowest recent error."""
    values = job.seen.context
    candidate_seasons = [season for season in job.seen.seasons if len(values) >= 2 * season]
    if len(candidate_seasons) > 1:
        recent = values[-9 * candidate_seasons[-1] :]
        season = min(candidate_seasons, key=lambda lag: np.abs(recent[lag:] - recent[:-lag]).mean())
    else:
        season = job.seen.season if len(values) >= job.seen.season else 1
    return Fitted(
        lambda model_input: Outlook(np.resize(model_input.context[-season:], model_input.steps)),
        f"the values of {job.seen.grid.format_duration(season)} before",
    )


def fit_intermittent(job: Job) -> Fitted:
    """Return a model that averages smoothed demand rates, times a shrunk seasonal profile.

    Smoothing the rate itself lets demand die out, as in Teunter, Syntetos and Babai (2011).
    """

    def forecast_origin(model_input: ModelInput) -> Outlook:
        values = model_input.target[-(model_input.lookback or len(model_input)) :]
        if np.isnan(values).all():
            values = model_input.context
        rows = np.flatnonzero(~np.isnan(values))
        profile = _estimate_seasonal_profile(
            values[rows], rows % model_input.season, model_input.season
        )
        weights = (1 - np.array([[0.02], [0.05], [0.15]])) ** (rows[-1] - rows)
        rate = np.mean(weights @ values[rows] / (weights @ profile[rows % model_input.season]))
        return Outlook(
            rate * profile[(len(values) + np.arange(model_input.steps)) % model_input.season]
        )

    return Fitted(forecast_origin, "smoothed demand rate")


def _estimate_seasonal_profile(values: Floats, phases: Rows, season: int) -> Floats:
    """Return each phase's relative demand, shrunk to 1 as far as noise explains it."""
    sizes, counts = np.abs(values), np.bincount(phases, minlength=season)
    if counts.min() < 3 or season == 1 or not sizes.any():
        return np.ones(season)
    means = np.bincount(phases, sizes) / counts
    noise = np.var(sizes - means[phases]) / counts.mean()
    data_weight = np.clip(1 - noise / max(means.var(), 1e-300), 0, 0.99)
    return np.asarray(1 + data_weight * (means / means.mean() - 1))
