"""The bounds on the sizes that a task may have."""

MAX_TASK_STEP_COUNT = 40_000
MAX_TASK_CELL_COUNT = 2_000_000
MIN_FIELD_VALUES = {
    "horizon": 1,
    "gap": 0,
    "lookback": 1,
    "budget": 0,
    "validation_windows": 1,
    "windows": 1,
    "stride": 1,
}
