"""Describes the series from the rows before the run's origin."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from castclaw_gui.agent.checks import data_quality
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.context.skills import Regime
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.grid import YEAR_SECONDS, Grid
from castclaw_gui.forecasting.cleaning import score_seasonal_residuals
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.model_input import build_model_input
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.transforms import drivers
from castclaw_gui.forecasting.transforms.registry import apply_transforms
from castclaw_gui.project.events import EvidenceChart

RECENT_ROW_COUNT = 30_000
ProfileSection = tuple[list[str], dict[str, float]]


def check_profile(context: RunContext) -> Finding:
    """Report the cycles, trend, zeros, spikes, volatility, covariates and calendar effects."""
    profile, recipe = _compute_profile(context.evaluator), context.recipe
    if recipe.is_supplied or drivers.TRANSFORM.code not in recipe.transforms:
        return profile
    problem, _ = context.evaluator.get_problem(recipe)
    return replace(
        profile, text=profile.text + _describe_effects(problem, context.evaluator.anchor)
    )


@lru_cache(1)
def _describe_effects(problem: Problem, origin: int) -> str:
    """Return a sentence that names the effects that the `drivers` transform takes out, if any."""
    earlier_codes = problem.transforms[: problem.transforms.index(drivers.TRANSFORM.code)]
    model_input = apply_transforms(earlier_codes, build_model_input(problem, origin)).model_input
    names = [
        name
        for effects in drivers.remove_effects(model_input)[1]
        for name in (
            *(problem.known[column.index] for column in effects.columns),
            *effects.patterns,
        )
    ]
    return f" Every model's forecast gets the full effect of {'; '.join(names)}." * bool(names)


@lru_cache(1)
def _compute_profile(evaluator: Evaluator) -> Finding:
    values, grid = evaluator.history[-RECENT_ROW_COUNT:], evaluator.dataset.grid
    known = values[~np.isnan(values)]
    if len(known) < 8 or np.ptp(known) == 0:
        return Finding(f"{evaluator.task.target} has too few different values to show a pattern.")
    rows = np.arange(evaluator.anchor - len(values), evaluator.anchor)
    names = (*evaluator.task.known, *evaluator.task.past)[:30]
    covariates = {name: evaluator.dataset.get_values(name, rows) for name in names}
    cycles, remainder, chart = _describe_cycles(values, grid, evaluator.anchor)
    sections = (
        cycles,
        _describe_trend(remainder, grid, rows[0]),
        _describe_variability(values, remainder, evaluator.season),
        _describe_covariates(values, covariates, grid, evaluator.season),
    )
    opening = (
        f"{evaluator.task.target} averages {format_number(known.mean())}, between"
        f" {format_number(known.min())}"
        f" and {format_number(known.max())}."
    )
    facts = {
        name: value
        for _, section_facts in sections
        for name, value in section_facts.items()
        if np.isfinite(value)
    }
    return Finding(
        " ".join([opening, *(s for sentences, _ in sections for s in sentences)]),
        figure=chart,
        facts=facts,
    )


def _describe_cycles(
    values: Floats, grid: Grid, end: int
) -> tuple[ProfileSection, Floats, EvidenceChart | None]:
    """Return each cycle's strength (Wang, Smith and Hyndman, 2006), the remainder and a chart."""
    remainder, descriptions, facts, chart = pd.Series(values), [], {}, None
    for period in dict.fromkeys((*grid.seasons, round(YEAR_SECONDS / grid.step_seconds))):
        if not 2 <= period <= remainder.count() / 2.5:
            continue
        detrended = remainder - remainder.rolling(period, center=True, min_periods=1).mean()
        phase = (np.arange(len(remainder)) - len(remainder)) % period
        # A long cycle has few repetitions, so neighbouring phases share a bin.
        bins = phase if period <= max(grid.seasons, default=0) else phase * 24 // period
        groups = detrended.groupby(bins)
        pattern, chance_fraction = (
            groups.transform("mean").fillna(0),
            groups.ngroups / detrended.count(),
        )
        strength = max(
            0.0, 1 - (detrended - pattern).var() / (detrended.var() or 1) / (1 - chance_fraction)
        )
        name = {1: "daily", 7: "weekly"}.get(round(period * grid.step_seconds / 86_400), "yearly")
        facts[f"strength of the {name} cycle"] = strength
        if strength > 0.1:
            descriptions.append(
                f"a {'strong' if strength > 0.5 else 'mild'} {name} cycle ({strength:.2f})"
            )
            remainder = remainder - pattern
            if chart is None and period <= 700:
                times = grid.get_wall_times(np.arange(end - period, end)).strftime(
                    {"daily": "%H:%M", "weekly": "%a", "yearly": "%d %b"}[name]
                )
                chart = EvidenceChart.from_arrays(
                    f"The usual {name} pattern",
                    "line",
                    times,
                    {"against the level": pattern.to_numpy()[-period:]},
                )
    return (
        ([f"It has {', '.join(descriptions) or 'no clear calendar cycle'}."], facts),
        remainder.to_numpy(),
        chart,
    )


def _describe_trend(remainder: Floats, grid: Grid, first_row: int) -> ProfileSection:
    """Describe a linear trend or, if it fits much better, a single level shift."""
    indices = np.flatnonzero(~np.isnan(remainder))
    y, x = remainder[indices] - remainder[indices].mean(), indices - indices.mean()
    total, n = float(y @ y) or 1.0, len(y)
    slope = float(x @ y / (x @ x))
    sizes = np.arange(1, n)
    explained = np.cumsum(y)[:-1] ** 2 * n / (sizes * (n - sizes))
    split_index, by_trend = int(np.argmax(explained)) + 1, slope**2 * float(x @ x)
    facts = {"trend per year": slope * YEAR_SECONDS / grid.step_seconds}
    if 3 <= split_index <= n - 3 and total - explained.max() < 0.7 * (total - by_trend):
        facts["level shift"] = step = float(y[split_index:].mean() - y[:split_index].mean())
        return [
            f"Its level shifted by {format_number(step)} around"
            f" {grid.format_labels([first_row + indices[split_index]])[0][:10]}."
        ], facts
    if by_trend > 0.2 * total:
        return [
            f"It {'rises' if slope > 0 else 'falls'} by about"
            f" {format_number(abs(facts['trend per year']))} a year."
        ], facts
    return ["It has no steady trend."], facts


def measure_volatility(values: Floats, season: int) -> tuple[float, Regime]:
    """Return the ratio of the recent to the overall mean absolute change, and its regime."""
    changes, recent = np.abs(np.diff(values)), max(8, 14 * season if season > 12 else 2 * season)
    ratio = float(compute_mean(changes[-recent:]) / (compute_mean(changes) or np.nan))
    return ratio, "volatile" if ratio > 1.5 else "calm" if ratio < 0.6 else "usual"


def _describe_variability(values: Floats, remainder: Floats, season: int) -> ProfileSection:
    ratio, regime = measure_volatility(remainder, season)
    # The check of data quality scores the same rows, so the scores are cached.
    scores = score_seasonal_residuals(values[-data_quality.RECENT_ROW_COUNT :], season)
    facts = {
        "share of zeros": float(compute_mean(np.where(np.isnan(values), np.nan, values == 0))),
        "share of spikes": float(np.mean(np.abs(scores) > 5)),
        "recent volatility against usual": ratio,
    }
    zeros, spikes, _ = facts.values()
    sentences = [
        (zeros > 0.25, f"It is intermittent: {zeros:.0%} of its values are zero."),
        (
            spikes > 0.002,
            f"It is spiky: {spikes:.1%} of its values are far from the cycles before them.",
        ),
        (regime == "volatile", f"Lately it has moved {ratio:.1f} times as much as usual."),
        (regime == "calm", "Lately it has been calmer than usual."),
    ]
    return [sentence for is_true, sentence in sentences if is_true], facts


def _describe_covariates(
    values: Floats, covariates: dict[str, Floats], grid: Grid, season: int
) -> ProfileSection:
    """Correlate seasonal differences, so that shared cycles and trends are excluded."""
    target, descriptions, facts = pd.Series(values).diff(season), [], {}
    for name, column in covariates.items():
        change = pd.Series(column).diff(season)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_lag = {
                lag: target.corr(change.shift(lag), min_periods=8)
                for lag in {0, 1, 2, 3, 6, season}
            }
        lag = max(sorted(by_lag), key=lambda k: np.nan_to_num(abs(by_lag[k])))
        facts[f"correlation with {name}"], facts[f"lag of {name}"] = by_lag[lag], lag
        if abs(by_lag[lag]) > max(0.2, 3.5 / np.sqrt(len(values))):
            descriptions.append(
                f"{name} ({by_lag[lag]:+.2f}{f', {grid.format_duration(lag)} earlier' * bool(lag)})"
            )
    return [f"Its changes follow {', '.join(descriptions) or 'none of the covariates'}."] * bool(
        covariates
    ), facts


CHECK = Check("profile", "profile", check_profile, event_types=())
