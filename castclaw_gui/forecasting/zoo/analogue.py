"""Trained models whose features include the recent cycles most similar to the next one.

They centre on a median and use a robust scale, so a spike that distorts the other trained models
has little effect on them.
"""

from typing import NamedTuple

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.forecasting.zoo import features, kernel, perceptron, training
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job
from castclaw_gui.forecasting.zoo.samples import Float32Array, Samples, sample_offsets

CYCLE_COUNT = 28
NARROW_BANDWIDTHS, WIDE_BANDWIDTHS = (0.3, 14), (1.5, 4)
"""The squared distance between covariates, in standard deviations, and the age in cycles, that each
cost a cycle's weight a factor of e."""
MAX_ORIGIN_COUNT = 1800
DAY_TYPE_PENALTY = 3


class AnalogueMean(NamedTuple):
    """A similarity-weighted mean of earlier cycles (Nadaraya, 1964). Origins by steps."""

    target: Floats
    covariate_differences: Floats
    """For each known covariate, its value in those cycles minus its future value."""


class CycleFeatures(NamedTuple):
    """The features that are computed from the last CYCLE_COUNT cycles."""

    shape: Floats
    """The median deviation from a cycle's mean."""
    weekly_shape: Floats
    """The same, on this day of the week."""
    reference_values: list[Floats]
    narrow: AnalogueMean
    wide: AnalogueMean


def fit_networks(job: Job) -> Fitted:
    """Fit neural networks on the per-step analogue features."""
    summary = f"{perceptron.NETWORK_COUNT} neural networks on similar recent cycles"
    return training.fit_per_step_model(
        job, summary, perceptron.train_model, _build_step_features, "robust"
    )


def fit_kernel_regression(job: Job) -> Fitted:
    """Fit a kernel ridge regression on the per-origin analogue features."""
    summary = "kernel ridge regression on similar recent cycles"
    return training.fit_per_origin_model(
        job, summary, kernel.train_model, _build_origin_features, "robust", MAX_ORIGIN_COUNT
    )


def _build_step_features(samples: Samples, step_offsets: Rows) -> Float32Array:
    cycles = _build_cycle_features(samples, step_offsets)
    extra_columns = [cycles.shape, cycles.weekly_shape, *cycles.reference_values]
    for analogue_mean in (cycles.narrow, cycles.wide):
        extra_columns += [analogue_mean.target, *analogue_mean.covariate_differences]
    return features.build_step_features(
        samples,
        step_offsets,
        [*extra_columns, *_build_covariate_trend_features(samples, step_offsets)],
    )


def _build_origin_features(samples: Samples) -> Float32Array:
    step_offsets, short, downsample_mean = (
        sample_offsets(0, samples.model_input.steps, 24),
        samples.layout.short_cycle,
        features.downsample_mean,
    )
    cycles, current = _build_cycle_features(samples, step_offsets), samples.get_known(step_offsets)
    parts: list[Floats | Float32Array] = [
        features.build_origin_features(samples),
        2 * samples.get_target([-1, -2]),
        cycles.narrow.target,
        *(
            downsample_mean(part, 12)
            for part in (cycles.shape, cycles.weekly_shape, cycles.wide.target)
        ),
        *downsample_mean(cycles.narrow.covariate_differences, 12),
        *downsample_mean(current - samples.get_known(step_offsets % short - short), 12),
        *downsample_mean(current - _compute_covariate_means(samples), 8),
        *(current - features.average_last_axis(current)),
    ]
    return np.hstack(parts, dtype=np.float32)


def _compute_covariate_means(samples: Samples) -> Floats:
    return features.average_last_axis(
        samples.get_known(sample_offsets(-samples.layout.max_lag, 0, 250))
    )


def _build_cycle_features(samples: Samples, step_offsets: Rows) -> CycleFeatures:
    short, long = samples.layout.short_cycle, samples.layout.long_cycle
    ages = np.arange(1, CYCLE_COUNT + 1)
    offsets = [step_offsets % short - age * short for age in ages]
    lagged = np.stack([samples.get_target(offset) for offset in offsets])
    levels = np.stack(
        [
            features.average_last_axis(
                samples.get_target(sample_offsets(0, short, 24) - age * short)
            )
            for age in ages
        ]
    )
    shapes, week = lagged - levels, min(long // short, CYCLE_COUNT)

    unit = (
        samples.get_known(sample_offsets(-CYCLE_COUNT * short, 0, 250)).std(axis=-1, keepdims=True)
        + 0.05
    )
    current, rest_days = samples.get_known(step_offsets), _encode_rest_days(samples, step_offsets)
    differences = np.stack(
        [(samples.get_known(offset) - current) / unit for offset in offsets], dtype=np.float32
    )
    distance = (differences**2).sum(axis=1) / max(1, len(current) / 2)
    day_type_distance = np.stack(
        [(_encode_rest_days(samples, offset) - rest_days) ** 2 for offset in offsets]
    )

    def compute_analogue_mean(bandwidth: float, decay_cycles: float) -> AnalogueMean:
        cost = (
            distance / bandwidth
            + DAY_TYPE_PENALTY * day_type_distance
            + ages[:, None, None] / decay_cycles
        )
        weights = np.exp(cost.min(axis=0) - cost)
        weights /= weights.sum(axis=0)
        return AnalogueMean(
            (weights * lagged).sum(axis=0), np.einsum("aos,acos->cos", weights, differences)
        )

    return CycleFeatures(
        np.median(shapes, axis=0),
        np.median(shapes[week - 1 :: week], axis=0),
        [lagged[:7].min(axis=0), lagged[:7].max(axis=0), lagged[5], levels[1]],
        compute_analogue_mean(*NARROW_BANDWIDTHS),
        compute_analogue_mean(*WIDE_BANDWIDTHS),
    )


def _encode_rest_days(samples: Samples, offsets: Rows) -> Floats:
    """Return 1 on a Sunday or a holiday, 0.6 on a Saturday, and 0 on a working day."""
    day_type, _ = features.get_day_types(samples, offsets)
    return np.asarray((day_type == 6) + 0.6 * (day_type == 5))


def _build_covariate_trend_features(samples: Samples, step_offsets: Rows) -> list[Floats]:
    """Return each known covariate's trend, and its distance from its peaks and its past."""
    short, steps = samples.layout.short_cycle, samples.model_input.steps
    current, short_lag = samples.get_known(step_offsets), max(1, short // 24)
    next_cycle, last_cycle = (
        samples.get_known(sample_offsets(*span)) for span in ((0, min(short, steps)), (-short, 0))
    )
    peak = next_cycle.max(axis=-1, keepdims=True)
    changes = [
        samples.get_known(np.minimum(step_offsets + 2 * short_lag, steps - 1)) - current,
        samples.get_known(step_offsets - short_lag) - current,
        peak - current,
        next_cycle.min(axis=-1, keepdims=True) - current,
        peak - last_cycle.max(axis=-1, keepdims=True),
        current - samples.get_known(step_offsets % short - 2 * short),
        current - _compute_covariate_means(samples),
    ]
    time = samples.get_calendar(step_offsets)[0]
    return [
        *(column for change in changes for column in change),
        *features.build_fourier_terms(time, 4)[4:],
    ]
