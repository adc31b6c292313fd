"""The inputs of the trained models: a row for each origin, or a row for each step."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Rows
from castclaw_gui.forecasting.zoo.samples import Float32Array, Samples, sample_offsets


def downsample_mean(values: Floats, max_count: int) -> Floats:
    """Average the last axis of `values` down to at most `max_count` bins."""
    count = values.shape[-1]
    if count <= max_count:
        return values
    edges = np.arange(max_count) * count // max_count
    return np.asarray(np.add.reduceat(values, edges, axis=-1) / np.diff(edges, append=count))


def build_fourier_terms(fraction: Floats, count: int) -> list[Floats]:
    """Return the sine and cosine of the first `count` harmonics of `fraction`."""
    return [
        wave(2 * np.pi * k * fraction) for k in range(1, count + 1) for wave in (np.sin, np.cos)
    ]


def get_day_types(samples: Samples, offsets: Rows) -> tuple[Floats, Floats]:
    """Return the weekday, with a holiday counted as a Sunday, and the holiday flag."""
    _, weekday, _, holiday = samples.get_calendar(offsets)
    if samples.model_input.grid.step_seconds >= 7 * DAY_SECONDS:
        return 0 * weekday, holiday
    return np.where(holiday > 0, 6, weekday), holiday


def build_origin_features(samples: Samples) -> Float32Array:
    """Return origins by features: the last cycles, the covariates and the calendar."""
    layout, steps = samples.layout, samples.model_input.steps
    short, long = layout.short_cycle, layout.long_cycle
    step_offsets, last_cycle = sample_offsets(0, steps), sample_offsets(-short, 0)
    week_ago = step_offsets % long - long
    parts = [
        samples.get_target([-1, -2, -3]),
        downsample_mean(samples.get_target(last_cycle), 24),
        downsample_mean(samples.get_target(last_cycle - short), 12),
        downsample_mean(samples.get_target(last_cycle - 2 * short), 6),
        downsample_mean(samples.get_target(week_ago), 24),
        downsample_mean(samples.get_target(sample_offsets(-long, 0, 168)), 7),
        downsample_mean(samples.get_target(sample_offsets(-layout.max_lag, 0, 250)), 4),
        downsample_mean(_compute_seasonal_mean(samples, last_cycle, range(7)), 24),
        samples.get_relative_level_and_scale(),
        *downsample_mean(samples.get_known(step_offsets), 24),
        *downsample_mean(samples.get_known(last_cycle), 12),
        *downsample_mean(samples.get_known(week_ago), 6),
        *downsample_mean(samples.get_past(last_cycle), 6),
    ]
    day_types, _ = get_day_types(samples, np.array([min(steps, short) // 2]))
    parts += [day_types == day for day in range(7)]
    for rows in (step_offsets, last_cycle, week_ago):
        days = np.ptp(rows) * samples.model_input.grid.step_seconds // DAY_SECONDS + 1
        parts.append(downsample_mean(samples.get_calendar(rows)[3], int(min(days, 14))))
    time, _, year, _ = samples.get_calendar([0])
    parts += build_fourier_terms(time, 3) + build_fourier_terms(year, 2) * (layout.years > 1.5)
    return np.hstack(parts).astype(np.float32)


def _compute_seasonal_mean(samples: Samples, offsets: Rows, cycles: range) -> Floats:
    """Return the mean of the target at the same phases of the earlier `cycles`."""
    total = sum(samples.get_target(offsets - k * samples.layout.short_cycle) for k in cycles)
    return np.asarray(total / len(cycles))


def build_step_features(
    samples: Samples, step_offsets: Rows, extra_columns: Sequence[Floats] = ()
) -> Float32Array:
    """Return origins by steps by features. `step_offsets` is shared, or given per origin."""
    columns = [
        *_build_lag_features(samples, step_offsets),
        *_build_calendar_features(samples, step_offsets),
        *_build_covariate_features(samples, step_offsets),
        *extra_columns,
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def average_last_axis(values: Floats) -> Floats:
    """Return the mean over the last axis, which is kept with length 1."""
    return np.asarray(values.mean(axis=-1, keepdims=True))


def _build_lag_features(samples: Samples, step_offsets: Rows) -> list[Floats]:
    """Return lags of the target. A "day" is the short cycle, and a "week" the long one."""
    short, long = samples.layout.short_cycle, samples.layout.long_cycle
    last_cycle, day_ago = sample_offsets(-short, 0), step_offsets % short - short
    days = np.stack([samples.get_target(day_ago - k * short) for k in range(7)])
    weeks = np.stack([samples.get_target(step_offsets % long - k * long) for k in range(1, 5)])
    recent = samples.get_target(last_cycle)
    seasonal_mean = _compute_seasonal_mean(samples, last_cycle, range(1, 7))
    residuals, tail_length = recent - seasonal_mean, max(2, len(last_cycle) // 6)
    decay = np.exp(-step_offsets / max(2, short // 6))
    return [
        *days[:3],
        days.mean(axis=0),
        np.median(days, axis=0),
        weeks[0],
        weeks.mean(axis=0),
        samples.get_target(day_ago - 1),
        samples.get_target((step_offsets + 1) % short - short),
        recent[:, -1:],
        recent[:, -1:] - samples.get_target([-2]),
        decay * residuals[:, -1:],
        residuals[:, -1:],
        average_last_axis(residuals[:, -tail_length:]),
        average_last_axis(seasonal_mean),
        average_last_axis(samples.get_target(last_cycle - long)),
        average_last_axis(samples.get_target(sample_offsets(-samples.layout.max_lag, 0, 250))),
        recent.min(axis=1, keepdims=True),
        recent.max(axis=1, keepdims=True),
        *samples.get_relative_level_and_scale().T[:, :, None],
    ]


def _build_calendar_features(samples: Samples, step_offsets: Rows) -> list[Floats]:
    layout = samples.layout
    time, _, year, _ = samples.get_calendar(step_offsets)
    day_type, holiday = get_day_types(samples, step_offsets)
    previous_day_type, _ = get_day_types(
        samples, step_offsets % layout.short_cycle - layout.short_cycle
    )
    return [
        step_offsets / samples.model_input.steps,
        np.log1p(step_offsets),
        day_type / 3,
        day_type == 0,
        day_type == 5,
        day_type == 6,
        (previous_day_type >= 5).astype(float),
        holiday,
        samples.get_calendar(step_offsets % layout.long_cycle - layout.long_cycle)[3],
        *build_fourier_terms(time, 2),
        *build_fourier_terms(year, 1) * (layout.years > 1.5),
    ]


def _build_covariate_features(samples: Samples, step_offsets: Rows) -> list[Floats]:
    short, long = samples.layout.short_cycle, samples.layout.long_cycle
    day_ago, week_ago = step_offsets % short - short, step_offsets % long - long
    columns = [*samples.get_past([-1]), *(samples.get_past(day_ago) - samples.get_past([-1]))]
    if not samples.layout.known:
        return columns
    current = samples.get_known(step_offsets)
    days = [samples.get_known(day_ago - k * short) for k in range(7)]
    last_cycle = samples.get_known(sample_offsets(-short, 0))
    next_cycle_mean = average_last_axis(
        samples.get_known(sample_offsets(0, min(short, samples.model_input.steps)))
    )
    short_lag = max(1, short // 8)
    changes = [
        current - days[0],
        current - np.mean(days, axis=0),
        current - samples.get_known(week_ago),
        current - last_cycle[..., -1:],
        current - samples.get_known(step_offsets - short_lag),
        next_cycle_mean - average_last_axis(last_cycle),
        current - next_cycle_mean,
    ]
    slopes = _estimate_covariate_slopes(samples)
    # The target is in units of its recent deviation, so a covariate's effect is too.
    unit = 2 * samples.layout.spread / samples.scale
    return [
        *columns,
        *current,
        *(column for change in changes for column in change),
        *((slopes * change).sum(axis=0) for change in changes[:4]),
        *(column * unit for change in changes[:2] for column in change),
    ]


def _estimate_covariate_slopes(samples: Samples) -> Floats:
    """Return covariates by origins by 1: recent regression slopes of seasonal differences."""
    layout = samples.layout
    rows = sample_offsets(min(layout.short_cycle - layout.max_lag, -1), 0, 160)
    x = (samples.get_known(rows) - samples.get_known(rows - layout.short_cycle)).transpose(1, 0, 2)
    y = samples.get_target(rows) - samples.get_target(rows - layout.short_cycle)
    weighted = x * np.exp(2 * rows / layout.max_lag)
    gram = weighted @ x.transpose(0, 2, 1) + 0.01 * len(rows) * np.eye(x.shape[1])
    return np.asarray(np.linalg.solve(gram, weighted @ y[..., None]).transpose(1, 0, 2))
