"""The expected error of one series among many. That of their total is smaller, as errors cancel."""

import numpy as np

from castclaw_gui.forecasting.evaluation.windows import plan_windows
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State


def compute_series_error(state: State) -> float | None:
    """Return the task's metric over all series together, from each one's expected error.

    WAPE weights a series by its actuals in the scored windows. None for a task of one series, and
    where no series could be validated."""
    if not (results := load_series_results(state)):
        return None
    assert state.active
    task = state.active.task.payload.task
    errors = np.array([outcome.expected_error for outcome in results.outcomes], float)
    weights = np.ones(len(errors))
    if task.metric == "wape":
        windows, held_out = plan_windows(task, results.dataset), state.held_out
        rows = held_out.rows if held_out else windows.rows[windows.scored]
        rows = rows[(rows >= 0) & (rows < len(results.dataset))]
        weights = np.nansum(np.abs(results.dataset.get_series_values(task.target)[:, rows]), axis=1)
    is_scored = ~np.isnan(errors) & (weights > 0)
    if not is_scored.any():
        return None
    power = 2 if task.metric == "rmse" else 1
    return float(np.average(errors[is_scored] ** power, weights=weights[is_scored]) ** (1 / power))
