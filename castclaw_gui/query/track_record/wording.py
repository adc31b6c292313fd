"""The sentences of the track record."""

from collections.abc import Mapping, Sequence

import numpy as np

from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.query.track_record.overrides import OverrideOutcome
from castclaw_gui.query.track_record.scores import AGENT, ANALYST, Forecaster, TrackRecord
from castclaw_gui.query.units import split_unit
from castclaw_gui.query.wording.phrases import format_quantity, format_step

LEAD_THRESHOLDS = {28: 0.02, 7: 0.05}
"""For a number of latest forecasts, the share of our error by which a vendor must be closer."""
MIN_LEAD_FORECAST_COUNT = 3
DRIFT_FORECAST_COUNT, MAX_ERROR_RATIO = 5, 1.5
"""Drift is reported if, over this many latest forecasts, the median ratio of the error to the
validation error exceeds this ratio."""


def _format_errors(errors: Mapping[Forecaster, float]) -> str:
    return ", ".join(f"{name.label} {format_number(mae)}" for name, mae in errors.items())


def describe_single_step(record: TrackRecord) -> str:
    """Return the latest forecast, actual and reference at its only scored step, or ""."""
    last, dataset = record.forecasts[-1], record.dataset
    if last.step_count != 1:
        return ""
    is_scored = ~np.isnan(last.actual)
    rows = last.rows[is_scored]
    values = [("planned", last.points[ANALYST][is_scored]), ("actual", last.actual[is_scored])]
    if (reference := last.version.task.payload.task.reference) and reference in dataset.columns:
        values.append((split_unit(reference)[0], dataset.get_values(reference, rows)))
    parts = [f"{name} {format_number(v[0])}" for name, v in values if not np.isnan(v[0])]
    return f"{format_step(dataset.grid, dataset.grid.get_wall_times(rows)[0])}: {', '.join(parts)}."


def describe_last_forecast(record: TrackRecord, noun: str = "last forecast") -> str:
    """Return how the latest forecast of `record`, called `noun`, did beside its rivals."""
    last, grid = record.forecasts[-1], record.dataset.grid
    mae, bias = last.mae[ANALYST], last.bias
    subject = f"The total of the {noun}" if record.dataset.parts else f"The {noun}"
    is_one_date = grid.get_wall_times(last.rows).normalize().nunique() == 1
    preposition = "for" if is_one_date else "for the period from"
    percent = 100 * mae / (float(compute_mean(np.abs(last.actual))) or np.nan)
    text = (
        f"{subject}, {preposition} {last.label}, was off by {format_quantity(mae, record.unit)}"
        + f" ({percent:.1f}%)" * bool(np.isfinite(percent))
    )
    if step_text := describe_single_step(record):
        text += f". {step_text}"
    else:
        text += f" on average over the {grid.format_duration(last.step_count)} now known"
        side = "high" if bias > 0 else "low"
        text += f", and ran {format_number(abs(bias))} too {side}" * bool(bias) + "."
    if rivals := {name: e for name, e in last.mae.items() if name.kind in ("vendor", "naive")}:
        text += f" On the same periods: {_format_errors(rivals)}."
    if missing := [n.name for n in last.points if n.kind == "vendor" and n not in last.mae]:
        text += f" Missing or incomplete at the time: {', '.join(missing)}."
    if not np.isnan(last.coverage):
        text += f" Its 80% band held {last.coverage:.0%} of the actuals."
    if not np.isclose(agent_mae := last.mae.get(AGENT, mae), mae):
        text += f" Without your overrides it would have been off by {format_number(agent_mae)}."
    return text


def describe_vendor_lead(record: TrackRecord) -> str:
    """Return a sentence for each vendor that has been beating the issued forecasts, or ""."""
    sentences: dict[str, str] = {}
    for count, threshold in LEAD_THRESHOLDS.items():
        for score in record.get_latest(count).scores:
            if (
                score.forecaster.kind == "vendor"
                and score.forecast_count >= MIN_LEAD_FORECAST_COUNT
                and 2 * score.win_count > score.forecast_count
                and score.own_mae < (1 - threshold) * score.issued_mae
            ):
                sentences.setdefault(
                    score.forecaster.name,
                    f"{score.forecaster.name} has been beating us: it was closer on"
                    f" {score.win_count} of its last {score.forecast_count} forecasts, and off by"
                    f" {format_quantity(score.own_mae, record.unit)} against our"
                    f" {format_number(score.issued_mae)}.",
                )
    return " ".join(sentences.values())


def describe_track_record(record: TrackRecord) -> str:
    """Return the error of each forecaster over all of `record`, and the coverage of the band."""
    common_count, step_count = record.count_common_steps()
    errors = {s.forecaster: s.mae for s in record.scores if not np.isnan(s.mae)}
    text = (
        f"Over {format_count(len(record.forecasts), 'forecast')}, the average error"
        + " of the total" * bool(record.dataset.parts)
        + f" in {record.unit}" * bool(record.unit)
        + f", on the {common_count:,} of {step_count:,} steps that all had,"
        * (common_count < step_count)
        + f" was: {_format_errors(errors)}."
    )
    for score in (s for s in record.scores if np.isnan(s.mae)):
        text += (
            f" Only {score.forecast_count:,} had {score.forecaster.label}:"
            f" {format_number(score.own_mae)} against our {format_number(score.issued_mae)}."
        )
    if not np.isnan(record.coverage):
        text += f" The 80% band held {record.coverage:.0%} of the actuals."
    return text


def describe_overrides(record: TrackRecord, outcomes: Sequence[OverrideOutcome]) -> str:
    """Return how many of `outcomes` helped, and the error that they removed in all."""
    gains = np.array([outcome.gain for outcome in outcomes if outcome.value_count])
    if not len(gains):
        return "No override of an issued forecast has an actual yet."
    total, unscored_count = float(gains.sum()), len(outcomes) - len(gains)
    levels = dict.fromkeys(f"“{o.level}”" for o in outcomes if o.value_count and o.level)
    return (
        f"Of {format_count(len(outcomes), 'override')}, {np.sum(gains > 0):,} helped and"
        f" {np.sum(gains < 0):,} hurt"
        + f"; {unscored_count:,} {'is' if unscored_count == 1 else 'are'} not yet due"
        * bool(unscored_count)
        + f". Together they {'removed' if total >= 0 else 'added'}"
        f" {format_quantity(abs(total), record.unit)} of error, summed over their periods."
        + f" Each is judged at the level at which it was made: {', '.join(levels)}."
        * bool(levels)
    )


def describe_drift(record: TrackRecord) -> str:
    """Return a warning if the latest errors are far above the validation errors, or ""."""
    ratios = [
        f.mae.get(AGENT, f.mae[ANALYST]) / (f.version.forecast.scores.get("mae") or np.nan)
        for f in record.forecasts[-DRIFT_FORECAST_COUNT:]
    ]
    if len(ratios) < DRIFT_FORECAST_COUNT or not (ratio := np.median(ratios)) > MAX_ERROR_RATIO:
        return ""
    return (
        f"The errors have drifted: the last {DRIFT_FORECAST_COUNT} forecasts were typically off by"
        f" {ratio:.1f} times their validation error."
    )
