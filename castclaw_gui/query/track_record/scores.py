"""Scores each issued forecast and its rivals on the same steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Mask, Rows
from castclaw_gui.forecasting.evaluation.metrics import compute_coverage, compute_mean
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import BlobReader, State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.forecast_stages import has_overrides, sum_stage
from castclaw_gui.query.sources.source import NO_ROW, find_exact_rows
from castclaw_gui.query.track_record import rivals
from castclaw_gui.query.track_record.issued import Delivery, IssuedVersion, list_issues
from castclaw_gui.query.units import split_unit
from castclaw_gui.query.wording.phrases import format_step

MIN_COMMON_SHARE = 2 / 3
"""A forecaster is left out of the common steps if it would cut them below this share."""


class Forecaster(NamedTuple):
    """A source of forecasts. `kind` tells a vendor from a stage of the same name."""

    kind: Literal["naive", "vendor", "models", "agent", "analyst"]
    name: str

    @property
    def label(self) -> str:
        """The name that a sentence, a table or a chart shows."""
        return STAGE_LABELS.get(self.kind, self.name)


STAGE_LABELS = {"models": "our models alone", "agent": "before overrides", "analyst": "as issued"}
NAIVE, MODELS = Forecaster("naive", "naive"), Forecaster("models", "models")
AGENT, ANALYST = Forecaster("agent", "agent"), Forecaster("analyst", "analyst")
"""The forecast before the analyst's overrides, and as it was issued."""


@dataclass(frozen=True, eq=False)
class IssuedForecast:
    """An issued forecast of the series, or of the total of many, with the actuals so far."""

    version: Version
    delivery: Delivery
    label: str
    """Its first step or day, after the version's alias if it has one."""
    rows: Rows
    """On the current grid."""
    actual: Floats
    points: dict[Forecaster, Floats]
    quantiles: Floats
    values: ev.IssuedValues

    @cached_property
    def step_count(self) -> int:
        """The number of steps that have an actual."""
        return int(np.count_nonzero(~np.isnan(self.actual)))

    @cached_property
    def mae(self) -> dict[Forecaster, float]:
        """The error of each forecaster that has a value at every step with an actual."""
        is_scored = ~np.isnan(self.actual)
        errors = {f: np.abs(point - self.actual)[is_scored] for f, point in self.points.items()}
        return {f: float(e.mean()) for f, e in errors.items() if not np.isnan(e).any()}

    @property
    def bias(self) -> float:
        """The mean of the issued forecast minus the actual."""
        return float(compute_mean(self.points[ANALYST] - self.actual))

    @property
    def coverage(self) -> float:
        """The share of the actuals inside the 80% band."""
        return compute_coverage(self.actual, self.quantiles)


class ForecasterScore(NamedTuple):
    """A forecaster's error on the common steps, and on its own beside the issued forecast's."""

    forecaster: Forecaster
    mae: float
    """NaN if it lacks too many of the common steps."""
    own_mae: float
    issued_mae: float
    forecast_count: int
    win_count: int
    """The number of forecasts on which it was closer than the issued one."""


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """The issued forecasts that have an actual, oldest first."""

    dataset: Dataset
    target: str
    forecasts: Sequence[IssuedForecast]

    @property
    def unit(self) -> str:
        """The unit of the target, or ""."""
        return split_unit(self.target)[1]

    def get_latest(self, count: int) -> TrackRecord:
        """Return the record of the last `count` forecasts."""
        return TrackRecord(self.dataset, self.target, self.forecasts[-count:])

    def _stack_steps(self, arrays: Sequence[Floats | None]) -> Floats:
        table = np.full((len(arrays), max(len(f.rows) for f in self.forecasts)), np.nan)
        for row, values in zip(table, arrays, strict=True):
            if values is not None:
                row[: len(values)] = values
        return table

    @cached_property
    def errors(self) -> dict[Forecaster, Floats]:
        """The absolute errors of each forecaster that has any, as forecasts by steps."""
        vendors = dict.fromkeys(n for f in self.forecasts for n in f.points if n.kind == "vendor")
        actual = self._stack_steps([f.actual for f in self.forecasts])
        errors = {
            name: np.abs(self._stack_steps([f.points.get(name) for f in self.forecasts]) - actual)
            for name in (NAIVE, *vendors, MODELS, AGENT, ANALYST)
        }
        return {name: table for name, table in errors.items() if not np.isnan(table).all()}

    @cached_property
    def common_errors(self) -> dict[Forecaster, Floats]:
        """`errors` at the steps that all have, without the forecasters that lack too many."""
        masks = {name: ~np.isnan(table) for name, table in self.errors.items()}
        is_common: Mask = masks[ANALYST]
        for mask in sorted(masks.values(), key=lambda mask: -mask.sum()):
            if (is_common & mask).sum() >= MIN_COMMON_SHARE * masks[ANALYST].sum():
                is_common = is_common & mask
        return {
            name: np.where(is_common, table, np.nan)
            for name, table in self.errors.items()
            if masks[name][is_common].all()
        }

    @cached_property
    def scores(self) -> list[ForecasterScore]:
        """The score of naive, each vendor, the models, the agent and the analyst, in this order."""
        scores = []
        for name, errors in self.errors.items():
            issued = np.where(np.isnan(errors), np.nan, self.errors[ANALYST])
            gains = compute_mean(issued - errors, 1)
            common = self.common_errors.get(name, np.array([np.nan]))
            means = (float(compute_mean(table)) for table in (common, errors, issued))
            mae, own_mae, issued_mae = means
            counts = int(np.sum(~np.isnan(gains))), int(np.sum(gains > 0))
            scores.append(ForecasterScore(name, mae, own_mae, issued_mae, *counts))
        return scores

    @property
    def issued_mae(self) -> float:
        """The error of the issued forecasts at every step that has an actual."""
        return float(compute_mean(self.errors[ANALYST]))

    @property
    def coverage(self) -> float:
        """The share of all actuals inside the 80% band."""
        actual = np.concatenate([forecast.actual for forecast in self.forecasts])
        return compute_coverage(actual, np.concatenate([f.quantiles for f in self.forecasts]))

    def count_common_steps(self) -> tuple[int, int]:
        """Return the number of common steps, and of all steps that have an actual."""
        common, scored = (~np.isnan(e[ANALYST]) for e in (self.common_errors, self.errors))
        return int(common.sum()), int(scored.sum())

    def compute_running_errors(self, count: int) -> dict[Forecaster, Floats]:
        """Return, after each forecast, the MAE at the common steps of the last `count` of them."""

        def sum_window(values: Floats) -> Floats:
            return np.convolve(np.nansum(values, axis=1), np.ones(count))[: len(values)]

        step_counts = sum_window(1.0 - np.isnan(self.common_errors[ANALYST]))
        step_counts[step_counts == 0] = np.nan
        return {name: sum_window(e) / step_counts for name, e in self.common_errors.items()}


_CACHE = WeakKeyDictionary[BlobReader, tuple[str, TrackRecord | None]]()
_RELEVANT_EVENTS = ev.TaskSet, ev.DataRead, ev.FileExported, ev.ForecastSubmitted, ev.VersionNamed


def compute_track_record(state: State) -> TrackRecord | None:
    """Return the track record, or None if no issued forecast has an actual yet."""
    if state.task is None or (dataset := state.dataset) is None:
        return None
    key = state.events[state.get_last_id(*_RELEVANT_EVENTS) - 1].hash
    if (cached := _CACHE.get(state.blobs)) and cached[0] == key:
        return cached[1]
    stored, by_start = rivals.index_stored_values(state), dict[int, IssuedForecast]()
    for issue in list_issues(state):
        if forecast := _read_forecast(state, dataset, issue, stored):
            # After a change of the grid, two origins may denote the same time.
            same = by_start.get(start := int(forecast.rows[0]))
            if not same or same.delivery == "delivered" or forecast.delivery != "delivered":
                by_start[start] = forecast
    forecasts = [by_start[start] for start in sorted(by_start)]
    record = TrackRecord(dataset, state.task.target, forecasts) if forecasts else None
    _CACHE[state.blobs] = key, record
    return record


def _read_forecast(
    state: State, dataset: Dataset, issue: IssuedVersion, stored: dict[int, ev.IssuedValues]
) -> IssuedForecast | None:
    """Return the forecast of `issue` on the rows of `dataset`, or None if it has no actual."""
    version, grid = issue.version, dataset.grid
    task, arrays = version.task.payload.task, state.load_forecast_arrays(version)
    values = stored.get(version.forecast.number)
    old_grid = (values or state.blobs.load_dataset(version.task.payload.dataset)).grid
    offset = 0 if old_grid == grid else int(find_exact_rows(grid, old_grid.get_times([0]))[0])
    if old_grid.frequency != grid.frequency or offset == NO_ROW:
        return None
    rows = arrays.rows + offset
    actual = dataset.get_values(task.target, rows)
    if np.isnan(actual + arrays.point).all():
        return None
    values = values or rivals.compute_issued_values(state, version)
    cells = {Forecaster("vendor", name): column for name, column in values.vendors.items()}
    cells = {NAIVE: values.naive} | cells | {MODELS: values.models}
    points = {name: np.array(c, float) for name, c in cells.items() if len(c) == len(rows)}
    is_edited_total = task.by and has_overrides(state, version)
    validated = sum_stage(state, version, "validated") if is_edited_total else arrays.validated
    points |= ({} if validated is None else {AGENT: validated}) | {ANALYST: arrays.point}
    start = grid.get_wall_times(rows[:1])[0]
    label = format_step(grid, start)
    if grid.step_seconds < DAY_SECONDS and start == start.normalize():
        label = label.removesuffix(f" {start:%H:%M}")
    label = f"{version.alias} ({label})" if version.alias else label
    actual = np.where(np.isnan(arrays.point), np.nan, actual)
    return IssuedForecast(
        version, issue.delivery, label, rows, actual, points, arrays.quantiles, values
    )
