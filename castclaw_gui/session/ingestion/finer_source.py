"""Recovers the period under way for data whose rows were gathered into periods when read.

The reader leaves an incomplete last period out. Its rows are still in the stored source.
"""

import threading
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np

from castclaw_gui.data.panel_builder import aggregate_panel
from castclaw_gui.data.period_under_way import add_period_columns, find_period_edges
from castclaw_gui.data.sources.source_history import SourceHistory
from castclaw_gui.data.sources.source_update import derive_source
from castclaw_gui.domain.calendars.closed_periods import WEEK_SECONDS, ClosedPeriods
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import Frequency
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.executors import InProcessExecutor
from castclaw_gui.project.record import Record
from castclaw_gui.session.ingestion.source_registry import list_sources
from castclaw_gui.session.ingestion.update_reader import load_source
from castclaw_gui.system.errors import InvalidInputError

MIN_MONTH_SECONDS = 28 * DAY_SECONDS
ALWAYS_CLOSED = ClosedPeriods(weekly=((0, WEEK_SECONDS),))
"""Makes every step without a row zero, as it is in the reader's sums."""


def add_period_under_way(record: Record, task: Task, dataset: Dataset) -> Dataset:
    """Return the task's `dataset` with the columns of a period that the reader left out."""
    source, end_row = list_sources(record.state)[0], dataset.get_end_row(task.target)
    names = [name for name in source.columns.values() if name in dataset.columns]
    if (
        task.granularity
        or task.windows
        or task.split
        or dataset.grid.step_seconds < 7 * DAY_SECONDS
        or end_row == len(dataset)
        or task.target not in names
        or any(dataset.get_end_row(name) > end_row for name in names)
    ):
        return dataset
    stored = load_source(record, source, dataset, InProcessExecutor(), threading.Event())
    history = stored.replay_files(task.target)
    spacing = np.diff(np.unique(history.rows.seconds)).min(initial=2**62)
    if spacing > 0.75 * dataset.grid.step_seconds:
        return dataset
    frequency: Frequency = "month" if spacing >= MIN_MONTH_SECONDS else "day"
    with suppress(InvalidInputError, AmbiguousInputError):
        # The reader's choice of sum or mean is not stored, so the last whole period tells.
        finer = _derive_finer_data(history, frequency, "sum", task.target)
        start, end = find_period_edges(finer.grid, dataset.grid, end_row)[-2:]
        total = np.nansum(finer.get_values(task.target, np.arange(start, end)))
        if np.isclose(total, dataset.columns[task.target][end_row - 1], rtol=1e-6, atol=0):
            return add_period_columns(finer, dataset, task.target, "sum", ALWAYS_CLOSED)
        if history.parser.options.combine != "sum":
            finer = _derive_finer_data(history, frequency, "mean", task.target)
            return add_period_columns(finer, dataset, task.target, "mean")
    return dataset


def _derive_finer_data(
    history: SourceHistory, frequency: Frequency, combine: Literal["sum", "mean"], target: str
) -> Dataset:
    options = history.parser.options.model_copy(update={"frequency": frequency, "combine": combine})
    pinned = replace(history, parser=replace(history.parser, options=options))
    finer = derive_source(pinned, target).dataset
    return aggregate_panel(finer, finer.parts, target) if finer.parts else finer
