"""Validates a blob against the events that reference it, when it is first read."""

import json
import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.domain.size_limits import MAX_CELL_COUNT
from castclaw_gui.domain.task import Task
from castclaw_gui.project import events as ev
from castclaw_gui.project.event_validation import require_condition
from castclaw_gui.project.events import Event, Payload
from castclaw_gui.project.series_results import SeriesStatus
from castclaw_gui.project.state import State

MAX_RECORD_BYTES = 30_000_000
"""Bytes of the unpacked events of up to 50 series, which usually have under 1 MB."""
# A letter is an axis: steps, windows, deciles, further levels, all levels, series, groups, and two.
VERSION_AXES = {
    **dict.fromkeys(("rows", "point", "validated", "unconstrained", "low", "high"), "s"),
    **{"quantiles": "sd", "asked": "sf", "past_origins": "w"},
    **{"past_rows": "wS", "past_point": "wS", "past_quantiles": "wSd"},
}
HELD_OUT_AXES = {
    **dict.fromkeys(("rows", "actual", "point"), "ws"),
    **{"origins": "w", "quantiles": "wsd", "asked": "wsf"},
}
SERIES_AXES = {"point": "nWs", "quantiles": "nwsl"}
SERIES_STAGE_AXES = {"validated": "ns", "unadjusted": "ns"}
"""Absent in format 1."""
MEMBER_AXES = {"series": "n", "origins": "w", "sampled": "", "first": "nw", "offsets": "nws"}
TOTAL_AXES = {"lives": "n", "volume": "n", "places": "n2", "origins": "w", "rows": "ws"}
SCENARIO_AXES = {"factors": "ns"}
EFFECT_AXES = SCENARIO_AXES | {"past_factors": "nS", "offsets": "n"}
GROUP_AXES = {"point": "gws", "quantiles": "gwsl"}
INTEGER_ARRAYS = {
    "rows",
    "past_rows",
    "origins",
    "past_origins",
    "lives",
    "places",
    "seen",
    "series",
    "sampled",
}

BlobReference = tuple[Event[Payload], ev.TaskSet | None]
"""An event that references a blob, and the task at that time."""


def index_blob_references(events: Sequence[Event[Payload]]) -> dict[str, list[BlobReference]]:
    """Return the references in `events`, by blob name.

    A forecast's arrays are checked against its task alone, so each pair is listed once.
    """
    references: dict[str, list[BlobReference]] = {}
    task, listed_forecasts = None, set[tuple[str, Task | None]]()
    for event in events:
        task = event.payload if isinstance(event.payload, ev.TaskSet) else task
        for name in iter_blob_names(event.payload):
            if isinstance(event.payload, ev.Forecast):
                if (key := (name, task.task if task else None)) in listed_forecasts:
                    continue
                listed_forecasts.add(key)
            references.setdefault(name, []).append((event, task))
    return references


def iter_blob_names(payload: Payload) -> Iterator[str]:
    """Yield the name of each blob that `payload` references."""
    values = vars(payload)
    fields = "content", "dataset", "arrays", "outputs", "source_rows"
    yield from (values[field] for field in fields if values.get(field) is not None)
    yield from values.get("files", ())
    yield from (file.content for file in values.get("remaining_files", ()))


def check_dataset(data: Dataset, payload: Payload) -> None:
    """Raise `ValueError` if `data` lacks the columns or rows that `payload` refers to."""
    if isinstance(payload, ev.DataRead):
        column_names = {payload.target, *payload.candidates, *payload.lags} - {None}
        require_condition(column_names <= data.columns.keys(), "it lacks a column")
    elif isinstance(payload, ev.TaskSet):
        _check_task(payload.task, data)
        rows = (payload.origin, *(payload.task.fitted or ()))
        require_condition(all(0 < row <= len(data) for row in rows), "its task starts outside it")


def _check_task(task: Task, data: Dataset) -> None:
    column_names = {task.target, *task.supplied_columns, *task.known, *task.past}
    require_condition(
        column_names.union(task.calendar_columns) <= data.columns.keys()
        and data.get_end_row(task.target),
        "it lacks a column",
    )
    require_condition(
        task.by == (data.parts.by if data.parts else ()), "it has other series than its task"
    )
    grid, end = data.grid, data.get_end_row(task.target)
    require_condition(
        grid.is_valid_row(end + task.gap + task.horizon), "its task runs off the calendar"
    )
    # With an issue time, windows that would start before the data are counted out row by row.
    if task.issued_at is not None:
        is_daily = grid.unit == "second" and task.horizon * grid.step == DAY_SECONDS
        window_span = ((task.windows or 1) - 1) * (task.stride or task.horizon)
        require_condition(is_daily and window_span <= 2 * end, "its task has windows outside it")


def check_arrays(
    name: str, arrays: Arrays, event: Event[Payload], task_payload: ev.TaskSet, state: State
) -> None:
    """Raise `ValueError` if the `arrays` of blob `name` do not fit `event` and its task."""
    payload, task = event.payload, task_payload.task
    extra_level_count = len(task.quantiles)
    sizes = {"d": 9, "f": extra_level_count, "l": 9 + extra_level_count, "2": 2}
    if isinstance(payload, ev.Forecast | ev.HeldOutScored):
        _check_shapes(
            arrays, VERSION_AXES if isinstance(payload, ev.Forecast) else HELD_OUT_AXES, sizes
        )
        require_condition(np.all(arrays["rows"][..., 0] >= 0), "it starts before the data")
        require_condition(
            max(sizes["s"], sizes.get("S", 0)) <= 2 * task.horizon + 1, "it is past its horizon"
        )
    elif isinstance(payload, ev.ModelRun) and task.ensemble and "series" in arrays:
        _check_shapes(arrays, MEMBER_AXES, sizes | _get_step_size(task))
    elif isinstance(payload, ev.ModelRun):
        _check_model_run(arrays, task, sizes)
    elif isinstance(payload, ev.SeriesChecked) and name != payload.arrays:
        # `Evaluator.supply` checks the shape of each model output.
        require_condition(
            all(a.dtype.kind == "f" for a in arrays.values()), "it has the wrong numbers"
        )
    elif isinstance(payload, ev.SeriesChecked):
        axes = SERIES_AXES | SERIES_STAGE_AXES if payload.outputs else SERIES_AXES
        _check_shapes(arrays, axes, sizes | {"n": len(payload.outcomes)})
        _check_series(arrays, payload, state.blobs.load_dataset(task_payload.dataset))
    elif isinstance(payload, ev.EffectsEstimated | ev.ScenarioPlanned):
        parts = state.blobs.load_dataset(task_payload.dataset).parts
        assert parts
        axes = EFFECT_AXES if isinstance(payload, ev.EffectsEstimated) else SCENARIO_AXES
        _check_shapes(arrays, axes, sizes | {"n": len(parts.keys)})
    elif isinstance(payload, ev.TotalsComputed):
        parts = state.blobs.load_dataset(task_payload.dataset).parts
        assert parts
        sizes |= {"n": len(parts.keys), "g": 0 if task.ensemble else len(parts.groups)}
        groups = GROUP_AXES if sizes["g"] else dict.fromkeys(GROUP_AXES, "g")
        _check_shapes(arrays, TOTAL_AXES | groups, sizes)
        is_known = np.isin(arrays["lives"], range(max(SeriesStatus) + 1))
        require_condition(is_known.all(), "it has an unknown series status")
        for batch_id, index in arrays["places"].tolist():
            batch = state.events[batch_id - 1].payload if 0 < batch_id < event.id else None
            is_checked = isinstance(batch, ev.SeriesChecked) and 0 <= index < len(batch.outcomes)
            require_condition(is_checked, "it adds up series that were not checked")
    for rows in (
        arrays[n] for n in ("rows", "past_rows", "origins", "past_origins") if n in arrays
    ):
        # The track record reads many old versions, and should not have to load their data too.
        end = (
            len(state.blobs.load_dataset(task_payload.dataset))
            if task.windows or task.split
            else task_payload.origin
        )
        # With an issue time, a window may end two days on, and a day may have 25 hours.
        max_row = end + 3 * (task.gap + task.horizon)
        require_condition(np.all((rows >= -1) & (rows <= max_row)), "it lies outside the data")


def _check_series(arrays: Arrays, payload: ev.SeriesChecked, data: Dataset) -> None:
    series_count = len(data.parts.keys) if data.parts else 0
    require_condition(
        all(0 <= outcome.orders.series < series_count for outcome in payload.outcomes),
        "it has no such series",
    )
    # Every series could name these same numbers.
    cells_per_series = sum(array[0].size for array in arrays.values())
    require_condition(cells_per_series * series_count <= 2 * MAX_CELL_COUNT, "it is past the limit")


def _get_step_size(task: Task) -> dict[str, int]:
    """Return the size of a model output's step axis, unless a clock change can alter it."""
    has_local_days = task.issued_at is not None or task.local_days
    return {} if has_local_days else {"s": task.gap + task.horizon}


def _check_model_run(arrays: Arrays, task: Task, sizes: dict[str, int]) -> None:
    axes = {"point": "ws", "quantiles": "wsd", "seen": "w"}
    present_axes = {name: axes[name] for name in axes if name in (*arrays, "point")}
    is_pooled = task.by and arrays.get("point", np.empty(0)).ndim == 3
    steps = _get_step_size(task)
    _check_shapes(arrays, {"point": "nws"} if is_pooled else present_axes, sizes | steps)
    require_condition(np.isfinite(arrays["point"]).all(), "its forecasts are not finite")


def _check_shapes(arrays: Arrays, axes: dict[str, str], sizes: dict[str, int]) -> None:
    require_condition(arrays.keys() == axes.keys(), "it has other arrays than it should")
    for name, letters in axes.items():
        array = arrays[name]
        require_condition(
            (array.dtype.kind != "f") == (name in INTEGER_ARRAYS), "it has the wrong numbers"
        )
        require_condition(array.ndim == len(letters), "its arrays do not fit together")
        for letter, size in zip(letters, array.shape, strict=True):
            require_condition(
                sizes.setdefault(letter, size) == size, "its arrays do not fit together"
            )
    # A version may have no past windows. Any other empty array could claim any number of them.
    nonempty_axes = ("s", "S") if axes is VERSION_AXES else ("s", "w", "W", "n")
    require_condition(all(sizes.get(letter, 1) for letter in nonempty_axes), "it is empty")


def check_series_records(compressed: bytes, payload: ev.SeriesChecked) -> None:
    """Raise `ValueError` unless `compressed` holds an event list for each series of `payload`."""
    try:
        records = json.loads(zlib.decompressobj().decompress(compressed, MAX_RECORD_BYTES))
        texts = [(e["title"], e["label"], e.get("text", "")) for events in records for e in events]
        is_valid = all(isinstance(text, str) for fields in texts for text in fields)
    except zlib.error, RecursionError, LookupError, TypeError:
        is_valid = False
    require_condition(
        is_valid and len(records) == len(payload.outcomes), "it holds no records of series"
    )
