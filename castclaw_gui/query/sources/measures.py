"""Reads a measure by its name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from castclaw_gui.data.cells.headings import classify_heading
from castclaw_gui.domain.column_names import COLUMN_PREFIX, find_column, format_name_list
from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.query import MEASURES
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.bands.published import PublishedBands
from castclaw_gui.query.forecast_stages import has_overrides
from castclaw_gui.query.sources import version_lookup
from castclaw_gui.query.sources.source import Source, get_column_table, read_column_at, take_or_nan
from castclaw_gui.query.sources.uplift import UPLIFT_MEASURES, read_uplift_part
from castclaw_gui.query.sources.version_arrays import load_version_arrays
from castclaw_gui.query.track_record.issued import list_issued_versions
from castclaw_gui.query.units import has_target_unit
from castclaw_gui.system.errors import InvalidInputError

COLUMN_MEASURES = ("actual", "supplied")
"""The names in `MEASURES` that stand for a column."""
_ORIGINAL_MEASURES = ("forecast", "actual", "backtest", "error")
"""These take precedence over a column of the same name. The other names yield to one."""


def is_column_measure(state: State, name: str) -> bool:
    """Return whether the measure `name` is read from the dataset, and not from a version."""
    is_shadowed = name not in _ORIGINAL_MEASURES and name in state.columns
    return name in COLUMN_MEASURES or name not in MEASURES or is_shadowed


def read_measure(state: State, name: str, version_number: int | None = None) -> Source:
    """Return the measure `name` of the version `version_number`, by default the active one."""
    if is_column_measure(state, name):
        return _read_column(state, name, version_number)
    return read_version_measure(state, name, version_number)


def read_version_measure(state: State, name: str, version_number: int | None = None) -> Source:
    """Return the measure `name` of a version, even if a column has the same name."""
    version = version_lookup.get_version(state, version_number)
    if name == "previous":
        return read_forecast(state, version_lookup.get_previous_version(state, version))
    if name == "issued":
        if not (issued_versions := list_issued_versions(state)):
            raise InvalidInputError("No forecast has been exported or submitted yet.")
        return read_past_forecasts(state, issued_versions)
    if name == "backtest":
        if (backtest := read_backtest(state, version)) is None:
            raise InvalidInputError(f"{version.id} has no held-out windows; run a backtest first.")
        return backtest
    if name == "error":
        scored = next(iterate_scored_sources(state, version, [version]))
        assert scored.actual is not None
        label, errors = f"the error of {scored.label}", scored.values - scored.actual
        return replace(scored, label=label, values=errors, actual=None, bands=None)
    source = read_forecast(state, version, keeps_overrides=name == "forecast")
    return read_uplift_part(state, version, source, name) if name in UPLIFT_MEASURES else source


def _read_column(state: State, name: str, version_number: int | None) -> Source:
    dataset, task = state.dataset, state.task
    if version_number is not None:
        version = version_lookup.get_version(state, version_number)
        dataset, task = state.load_version_dataset(version), version.task.payload.task
    if dataset is None or state.data is None:
        raise InvalidInputError("There is no data yet; add a file first.")
    target, supplied = (task.target, task.prior_column) if task else (state.data.target, None)
    column = target if name == "actual" else find_column(name, dataset.columns)
    if name.startswith(COLUMN_PREFIX):
        column = find_column(name.removeprefix(COLUMN_PREFIX), dataset.columns) or column
    if column is None and name == "actual":
        raise InvalidInputError(
            f"There is no target yet; name one of {format_name_list(dataset.columns)}."
        )
    if column is None and name == "supplied" and (column := supplied) is None:
        raise InvalidInputError(
            "No forecast was supplied. Name its column, which may be one of"
            f" {format_name_list(dataset.columns)}."
        )
    if column is None:
        names = format_name_list([*MEASURES, *dataset.columns], 30)
        raise InvalidInputError(f'There is no measure "{name}"; there are {names}.')
    reference = task and task.reference
    like_names = (target, reference, *(task.supplied_columns if task else ()))
    is_like_target = column in like_names or "forecast" in classify_heading(column)
    unit_column = column
    if target and is_like_target and (column in like_names or has_target_unit(column, target)):
        unit_column = target
    parts, end_row = dataset.parts, dataset.get_end_row(column)
    is_per_series = bool(parts and column in parts.columns)
    table = get_column_table(dataset, column)
    if task and column in task.supplied_columns and column in dataset.vintages and not parts:
        table = _read_timely_values(state, dataset, column, task.target)[None]
    return Source(
        f"actual {column}" if column == target else column,
        dataset,
        unit_column,
        np.arange(end_row),
        table[:, :end_row],
        data_column=column,
        is_additive=is_per_series and (is_like_target or bool(parts and column in parts.summed)),
    )


def _read_timely_values(state: State, dataset: Dataset, column: str, target: str) -> Floats:
    """Return a supplied forecast without the values that were issued too late to be used.

    For a past row, that is after the origin of its window or, outside any window, after the row.
    """
    rows, vintages = np.arange(len(dataset)), dataset.vintages[column]
    deadlines = np.where(rows < dataset.get_end_row(target), rows, np.inf)
    if state.active and state.load_version_dataset(state.active).grid == dataset.grid:
        past, held_out = state.load_forecast_arrays(state.active), state.held_out
        windows = [*zip(past.past_origins, past.past_rows, strict=True)]
        windows += zip(held_out.origins, held_out.rows, strict=True) if held_out else ()
        for origin, window_rows in windows:
            deadlines[window_rows[(window_rows >= 0) & (window_rows < len(rows))]] = origin
    is_timely = vintages.known_from <= deadlines[vintages.rows]
    values = np.full(len(rows), np.nan)
    values[vintages.rows[is_timely]] = vintages.values[is_timely]
    return values


def read_forecast(state: State, version: Version, *, keeps_overrides: bool = True) -> Source:
    """Return the forecast of `version`, after the actuals that it was made from."""
    source = _read_horizon(state, version, keeps_overrides)
    history_rows = np.arange(source.rows[0])
    history = get_column_table(source.dataset, source.column)[:, : len(history_rows)]
    gap = np.full((len(history), len(history_rows) - history.shape[1]), np.nan)
    return replace(
        source,
        rows=np.concatenate([history_rows, source.rows]),
        values=np.hstack([history, gap, source.values]),
        history_count=len(history_rows),
    )


def _read_horizon(state: State, version: Version, keeps_overrides: bool) -> Source:
    arrays, target = load_version_arrays(state, version), version.task.payload.task.target
    values, bands = arrays.read_windows(None)
    label = _describe_version(version, keeps_overrides)
    source = Source(
        label, arrays.dataset, target, arrays.total.rows, values, bands=bands, version=version
    )
    if keeps_overrides:
        return source
    if not arrays.series:
        values = arrays.total.validated[None]
    elif "validated" in arrays.series:
        values = arrays.series["validated"][:, : len(source.rows)]
    elif has_overrides(state, version):
        raise InvalidInputError(f"{version.id} was stored without the values before its overrides.")
    return replace(source, values=values, bands=None)


def read_backtest(state: State, version: Version) -> Source | None:
    """Return the held-out windows of `version` with their actuals, or None if it has none."""
    version_state = version_lookup.get_version_state(state, version)
    held_out = version_state.held_out if version_lookup.is_active(version_state, version) else None
    if held_out is None:
        return None
    arrays, target = load_version_arrays(state, version), version.task.payload.task.target
    values, bands = arrays.read_windows(held_out)
    rows = held_out.rows[held_out.rows >= 0]
    return Source(
        f"{_describe_version(version, True)} on"
        f" {format_count(len(held_out.origins), 'held-out window')}",
        arrays.dataset,
        target,
        rows,
        values,
        held_out.origins[bands.windows],
        read_column_at(arrays.dataset, target, rows),
        bands=bands,
    )


def read_validation(state: State, version: Version) -> Source:
    """Return the validation windows of `version` with their actuals."""
    arrays, target = load_version_arrays(state, version), version.task.payload.task.target
    is_cell = arrays.total.past_rows >= 0
    rows, origins = arrays.total.past_rows[is_cell], arrays.total.past_origins
    earlier = state.get_state_at(version.event.id)
    stage = earlier.find_last_event(ev.WindowCountSet, earlier.fresh_start_id)
    return Source(
        f"{_describe_version(version, True)} replayed on past windows",
        arrays.dataset,
        target,
        rows,
        arrays.past_point[:, is_cell],
        np.repeat(origins, is_cell.sum(axis=1)),
        arrays.past_actual[:, is_cell],
        bands=PublishedBands.from_deciles(arrays.total.past_quantiles[is_cell]),
        is_replay=True,
        is_partial=bool(stage and stage.payload.is_partial),
    )


def read_past_forecasts(
    state: State, versions: Sequence[Version], *, keeps_overrides: bool = True
) -> Source:
    """Return each of `versions` as one window on the current data, with today's actuals."""
    assert state.dataset
    horizons = [_read_past_horizon(state, version, keeps_overrides) for version in versions]
    has_series = all(horizon.dataset.parts for horizon in horizons)
    dataset = state.dataset if has_series else replace(state.dataset, parts=None)
    windows = [
        replace(horizon, origins=np.full(len(horizon.rows), version.task.payload.origin)).align_to(
            dataset
        )
        for horizon, version in zip(horizons, versions, strict=True)
    ]
    rows = np.concatenate([window.rows for window in windows])
    values = np.hstack([window.values for window in windows])
    actual = take_or_nan(get_column_table(dataset, windows[0].column), rows, 1)
    deciles = [window.bands.total[:, :9] for window in windows if window.bands]
    label = f"the {len(windows)} forecasts {versions[0].id} to {versions[-1].id}"
    return Source(
        windows[0].label
        if len(windows) == 1
        else label + " without overrides" * (not keeps_overrides),
        dataset,
        windows[0].column,
        rows,
        values,
        np.concatenate([window.origins for window in windows if window.origins is not None]),
        # A series that a version did not forecast is left out of that window's actuals too.
        np.where(np.isnan(values), np.nan, actual),
        bands=PublishedBands.from_deciles(np.concatenate(deciles)) if deciles else None,
    )


def _read_past_horizon(state: State, version: Version, keeps_overrides: bool) -> Source:
    """Return the forecast of `version`, without loading its dataset where the current one does."""
    task = version.task.payload.task
    if task.by or version_lookup.has_grid_changed(state, version):
        return _read_horizon(state, version, keeps_overrides)
    assert state.dataset
    arrays = state.load_forecast_arrays(version)
    return Source(
        _describe_version(version, keeps_overrides),
        state.dataset,
        task.target,
        arrays.rows,
        (arrays.point if keeps_overrides else arrays.validated)[None],
        bands=PublishedBands.from_deciles(arrays.quantiles) if keeps_overrides else None,
    )


def _describe_version(version: Version, keeps_overrides: bool) -> str:
    kind = "scenario" if version.status == "scenario" else "forecast"
    name = "the forecast" if version.status == "active" else f"{kind} {version.id}"
    name = f"{kind} “{version.alias}”" if version.alias else name
    return name + " without overrides" * (not keeps_overrides)


def iterate_scored_sources(
    state: State, version: Version, past_versions: Sequence[Version]
) -> Iterator[Source]:
    """Yield the forecasts that have actuals: held out, `past_versions`, then validated."""
    if backtest := read_backtest(state, version):
        yield backtest
    task, current_task = version.task.payload.task, state.task
    if (
        past_versions
        and current_task
        and version.event.id > state.data_start_id
        and (task.target, task.granularity) == (current_task.target, current_task.granularity)
    ):
        observed = read_past_forecasts(state, past_versions)
        if observed.actual is not None and not np.isnan(observed.actual).all():
            yield observed
    yield read_validation(state, version)
