"""The similar period action."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

import numpy as np

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.formatting import format_number, format_timestamp
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.project import events as ev


@dataclass(frozen=True)
class SimilarPeriodAction:
    """Compares the forecast with `period` or, if None, with the most similar past period."""

    code: ClassVar[str] = "similar"
    is_repeated_on_update: ClassVar[bool] = True
    gain: float
    period: datetime | None = None
    text: str = "Inspect a similar period"
    cost: float = 1

    def get_evidence(self, context: RunContext) -> object:
        """Return the start of the requested period, if any."""
        return self.period

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Record a summary and a chart of the period beside the forecast."""
        evaluator, grid = run.evaluator, run.evaluator.dataset.grid
        horizon_rows = run.context.evaluation.cells.windows.rows[-1]
        point, horizon_rows = (
            run.context.evaluation.point[-1][horizon_rows >= 0],
            horizon_rows[horizon_rows >= 0],
        )
        lag = (
            horizon_rows[0] - grid.find_row(self.period)
            if self.period
            else self._find_nearest_lag(run, len(horizon_rows))
        )
        past_values = evaluator.dataset.get_values(
            evaluator.task.target,
            np.where(horizon_rows - lag < evaluator.anchor, horizon_rows - lag, -1),
        )
        if np.isnan(past_values).all():
            text = "The history that this run may see has no values for such a period."
            yield from run.record_event(
                ev.AnalysisCompleted(title="No similar period", text=text), cause
            )
            return
        start = format_timestamp(grid.format_labels([horizon_rows[0] - lag])[0])
        text = (
            f"From {start}, {evaluator.task.target} averaged"
            f" {format_number(float(metrics.compute_mean(past_values)))}"
            f" and peaked at {format_number(np.nanmax(past_values))}. {run.active.id} averages"
            f" {format_number(float(metrics.compute_mean(point)))} and peaks at"
            f" {format_number(np.nanmax(point))}."
        )
        chart = ev.EvidenceChart.from_arrays(
            "The forecast and a similar period",
            "line",
            grid.format_labels(horizon_rows),
            {run.active.id: point, f"from {start}": past_values},
        )
        yield from run.record_event(
            ev.AnalysisCompleted(title="Similar period", text=text, figure=chart), cause
        )

    def _find_nearest_lag(self, run: Run, step_count: int) -> int:
        """Return the lag, in rows, of the most similar period: a multiple of the longest season."""
        evaluator = run.evaluator
        cycle = max(evaluator.dataset.grid.seasons, default=1)
        min_lag = -(-(step_count + evaluator.task.gap) // cycle) * cycle
        lags = np.arange(min_lag, max(min_lag, evaluator.anchor) + 1, cycle)[:1000]
        recent_rows = evaluator.anchor - 1 - np.arange(min(max(step_count, evaluator.season), 500))
        recent_values, past_values = (
            evaluator.dataset.get_values(evaluator.task.target, r)
            for r in (recent_rows, recent_rows - lags[:, None])
        )
        return int(
            lags[
                np.argmin(
                    np.nan_to_num(
                        metrics.compute_mean(np.abs(past_values - recent_values), axis=1),
                        nan=np.inf,
                    )
                )
            ]
        )


ACTION = SimilarPeriodAction
