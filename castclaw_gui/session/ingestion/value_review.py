"""Decides which rows of a task's target are excluded as data errors."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from castclaw_gui.context.holiday_flags import get_holiday_mask
from castclaw_gui.data.value_edits import list_reviewed_rows
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.task import Task
from castclaw_gui.domain.value_edit import ExcludedRows, Screening, ValueEdit
from castclaw_gui.forecasting.screening import SeriesScreener, get_day_step_count


def screen_task(task: Task, dataset: Dataset, origin: int, edits: Sequence[ValueEdit]) -> Task:
    """Return `task` with the decisions in `edits`, and the rows that are excluded at `origin`."""
    reviewed = list_reviewed_rows(dataset, task.target, edits)
    screening = Screening(
        excluded=_group_cells(cell for cell, is_excluded in reviewed.items() if is_excluded),
        confirmed=_group_cells(cell for cell, is_excluded in reviewed.items() if not is_excluded),
    )
    task, holidays = task.model_copy(update={"screening": screening}), None
    if task.country:
        holidays = get_holiday_mask(
            task.country, dataset.grid, origin + get_day_step_count(dataset)
        )
    cells = {cell for cell, is_excluded in reviewed.items() if is_excluded}
    datasets = enumerate(dataset.split_series()) if dataset.parts else [(None, dataset)]
    for series, series_dataset in datasets:
        screener = SeriesScreener(task, series_dataset, holidays, origin, series)
        cells.update((series, row) for row in screener.detect_excluded_rows(origin).tolist())
    return task.model_copy(update={"excluded_rows": _group_cells(cells)})


def _group_cells(cells: Iterable[tuple[int | None, int]]) -> tuple[ExcludedRows, ...]:
    """Return the runs of consecutive rows in `cells`, which are series indices and rows."""
    ordered = sorted(cells, key=lambda cell: (cell[0] or 0, cell[1]))
    runs = (
        [cell for _, cell in run]
        for _, run in groupby(enumerate(ordered), lambda item: (item[1][0], item[1][1] - item[0]))
    )
    return tuple(
        ExcludedRows(start=run[0][1], stop=run[-1][1] + 1, series=run[0][0]) for run in runs
    )
