"""Describes what an update changed, and what it lacks."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from castclaw_gui.data.join import reindex_dataset
from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.forecasting.lifecycle import detect_lifecycles
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State

REGULAR_STEP_COUNT = 3
"""A series with sales in so many consecutive steps is expected in the next file."""
SAMPLED_SERIES_COUNT = 20


@dataclass(frozen=True)
class UpdateReport:
    """Holds the notes and warnings about an update."""

    notes: list[str]
    warnings: list[str]


def compare_data(
    base: Dataset, dataset: Dataset, target: str, columns: Mapping[str, str], file_name: str
) -> UpdateReport:
    """Report revised values, new series and an incomplete last period."""
    base = reindex_dataset(base, dataset.grid)
    notes, warnings, rows = list[str](), list[str](), np.arange(len(dataset))
    for name in (name for name in columns.values() if name in base.columns):
        old = base.get_values(name, rows)
        revised = np.flatnonzero(np.abs(old - dataset.columns[name]) > 1e-9 * np.abs(old))
        if len(revised):
            first, last = dataset.grid.format_labels(revised[[0, -1]])
            period = f"at {first}" if first == last else f"from {first} to {last}"
            text = (
                f"{file_name} revises {format_count(len(revised), 'past value')} of {name},"
                f" {period}."
            )
            (warnings if name == target else notes).append(text)
    if base.parts and dataset.parts:
        known = set(base.parts.keys)
        if added := [" / ".join(key) for key in dataset.parts.keys if key not in known]:
            notes.append(f"New series: {format_name_list(added, 4)}.")
    if dataset.get_end_row(target) > base.get_end_row(target):
        warnings += _check_last_period(base, dataset, target)
    elif target in columns.values() and not warnings:
        last = dataset.grid.format_labels([dataset.get_end_row(target) - 1])[0]
        warnings.append(f"{file_name} completes no period of {target} after {last}.")
    return UpdateReport(notes, warnings)


def _check_last_period(base: Dataset, dataset: Dataset, target: str) -> list[str]:
    grid, end = dataset.grid, dataset.get_end_row(target)
    previous_end, last, next_time = grid.get_wall_times([base.get_end_row(target), end - 1, end])
    if (
        grid.step_seconds < DAY_SECONDS
        and previous_end == previous_end.normalize()
        and next_time != next_time.normalize()
    ):
        rows = end - grid.find_row(next_time.normalize().to_pydatetime())
        return [
            f"The last day is incomplete: it has {format_count(rows, 'row')}, so the forecast"
            " starts at"
            f" {next_time:%H:%M}."
        ]
    if (
        grid.step_seconds >= DAY_SECONDS
        and not grid.labels_period_ends
        and last <= datetime.now() < next_time
    ):
        return [
            f"The last period, from {last:%Y-%m-%d}, is not over yet, so its value may be"
            " incomplete."
        ]
    recent = dataset.columns[target][max(0, end - 25) : end]
    if grid.periods:
        # A short period, such as week 53 from 1 January, has a low total.
        lengths = np.diff(grid.get_period_starts(np.arange(end - len(recent), end + 1)))
        recent = recent / (lengths / lengths.max())
    earlier_values = recent[:-1][~np.isnan(recent[:-1])]
    if (
        grid.step_seconds >= DAY_SECONDS
        and len(earlier_values) >= 6
        and 0 <= recent[-1] < 0.5 * earlier_values.min()
    ):
        return [
            f"The value from {last:%Y-%m-%d} is under half of any recent one, and may be"
            " incomplete."
        ]
    return []


def find_absent_series(
    reference: Dataset,
    dataset: Dataset,
    target: str,
    last_times: Mapping[tuple[str, ...], np.datetime64],
) -> tuple[str, ...]:
    """Return the series that have no row since `reference` ended, although one was expected."""
    parts, end = dataset.parts, dataset.get_end_row(target)
    if not parts:
        return ()
    reference_end = reference.grid.get_wall_times([reference.get_end_row(target)])[
        0
    ].to_pydatetime()
    start = min(dataset.grid.find_row(reference_end), end - 1)
    previous_time, start_time = dataset.grid.get_wall_times([start - 1, start]).to_numpy("M8[s]")
    if dataset.grid.labels_period_ends:
        start_time = previous_time + np.timedelta64(1, "D")
    values = dataset.get_series_values(target)[:, :end]
    lives = detect_lifecycles(values, dataset.grid, target in parts.summed)
    recent = np.nan_to_num(values[:, max(start - REGULAR_STEP_COUNT, 0) : start])
    is_expected = lives.is_stocked_out[:, -1] | np.isnan(values[:, -1]) | recent.all(axis=1)
    return tuple(
        parts.get_series_name(index)
        for index in np.flatnonzero(is_expected & ~lives.has_ended[:, -1]).tolist()
        if last_times.get(parts.keys[index], start_time) < start_time
    )


def describe_absent_series(data: ev.DataRead) -> list[str]:
    """Return a warning that names the series that the latest update lacks, if there are any."""
    if not (names := data.absent_series):
        return []
    subject = "is" if len(names) == 1 else "are"
    return [f"The series {format_name_list(names, 6)} {subject} absent from the latest file."]


def find_uninstalled_models(state: State) -> list[str]:
    """Return the models of the active forecast that this machine can no longer run."""
    if state.active is None:
        return []
    used = set(state.active.forecast.recipe.models)
    if results := load_series_results(state):
        # Every series is offered the same models, so the largest ones show which were used.
        largest = np.argsort(-results.volume)[:SAMPLED_SERIES_COUNT].tolist()
        events = (event for index in largest for event in results.load_events(index))
        used = {str(e.get("model")) for e in events if e.get("kind") == ev.ModelRun.kind}
    return sorted(
        used - model_registry.get_available_specs(state.embedded_models).keys() - {POOLED}
    )


def describe_uninstalled_model(name: str) -> str:
    """Return a clause that names the model and says how to get it back."""
    remedy = model_registry.describe_missing_requirement(model_registry.get_spec(name))
    return f"{name}, which the last forecast used, is no longer installed; {remedy}"
