"""Keeps a day-ahead forecast on the day that the vendors forecast, when the actuals are late."""

from datetime import timedelta
from statistics import median_low

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion import source_registry

MAX_LATE_DAY_COUNT = 7


def bridge_late_actuals(state: State, settings: TaskCommand, data: Dataset) -> TaskCommand:
    """Return `settings` with the gap lengthened by the whole days for which the actuals are late.

    They are late if the supplied forecasts run further past them than they did at first. This
    applies only to a horizon of one day, where a pattern finds the actuals.
    """
    columns, grid = settings.supplied_columns, data.grid
    first_task = next(
        (
            event.payload
            for event in state.list_events(ev.TaskSet, state.data_start_id)
            if columns and event.payload.task.supplied_columns == columns
        ),
        None,
    )
    if not (
        first_task
        and state.task
        and grid.unit == "second"
        and (settings.horizon or 0) * grid.step == DAY_SECONDS
        and not (settings.issued_at or settings.granularity or settings.windows or settings.split)
        and (settings.target or state.task.target) == first_task.task.target
        and source_registry.list_sources(state)[0].pattern
    ):
        return settings
    target, gap = first_task.task.target, settings.gap or 0

    def measure_lead(dataset: Dataset) -> timedelta:
        """Return how far most supplied forecasts run past the horizon, in wall-clock time."""
        end_row = median_low(
            dataset.get_end_row(name) if name in dataset.columns else 0 for name in columns
        )
        start, end = dataset.grid.get_wall_times([dataset.get_end_row(target) + gap, end_row])
        return max(end - start - timedelta(days=1), timedelta(0))

    day_count = (
        measure_lead(data) - measure_lead(state.blobs.load_dataset(first_task.dataset))
    ).days
    if not 0 < day_count <= MAX_LATE_DAY_COUNT:
        return settings
    origin = data.get_end_row(target)
    start = grid.get_wall_times([origin + gap])[0].to_pydatetime() + timedelta(days=day_count)
    return settings.model_copy(update={"gap": grid.find_row(start) - origin})
