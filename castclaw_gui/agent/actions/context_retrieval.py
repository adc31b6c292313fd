"""The context retrieval action."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from castclaw_gui.agent import analysis
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.context.holiday_flags import suggest_country_from_errors
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.system.errors import InvalidInputError


@dataclass(frozen=True)
class ContextRetrievalAction:
    """Looks up the public holidays, and the covariates that a supplied forecast may have missed."""

    code: ClassVar[str] = "context"
    is_repeated_on_update: ClassVar[bool] = True
    gain: float
    text: str = "Retrieve holidays and covariates"
    cost: float = 1

    def get_evidence(self, context: RunContext) -> object:
        """Return None: the outcome depends only on the task."""
        return None

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Record the horizon's holidays and, if it has any, the target's mean on past holidays."""
        task, grid = run.evaluator.task, run.evaluator.dataset.grid
        country = task.country
        if (
            run.recipe.is_supplied
            and "country" in task.proposed
            and run.context.suggestion_mask.any()
        ):
            country = self._infer_country(run) or country
        parts = ["No country's public holidays show in the data."]
        if country:
            horizon_rows = run.context.evaluation.cells.windows.rows[-1]
            holidays = run.get_holidays(country)
            days = grid.get_wall_times(horizon_rows[horizon_rows >= 0]).date
            names = dict.fromkeys(holidays[day] for day in days if day in holidays)
            parts = [f"Public holidays of {country} in the horizon: {', '.join(names) or 'none'}."]
        if run.recipe.is_supplied:
            parts.append(
                "Covariates known ahead that your forecast may not use:"
                f" {', '.join(task.known) or 'none'}."
            )
        source = "the built-in holiday calendar, and the data's columns"
        yield from run.record_event(
            ev.ContextRetrieved(
                title="Holidays and covariates",
                text=" ".join(parts),
                source=source,
                country=country,
            ),
            cause,
        )
        if (
            country == task.country
            and run.evaluator.cells.get_scope_mask(Scope(holidays=True))[-1].any()
        ):
            target = task.target.replace('"', '""')
            sql = (
                f"SELECT iif(holiday, 'holidays', 'other days') AS days, avg(\"{target}\") AS mean,"
                f' count("{target}") AS "rows" FROM data GROUP BY 1'
            )
            with suppress(InvalidInputError):
                yield from run.record_event(
                    analysis.run_sql(run.evaluator, sql, run.cancel, "Past holidays"), cause
                )

    def _infer_country(self, run: Run) -> str | None:
        evaluator, window_indices = run.evaluator, np.flatnonzero(run.context.suggestion_mask)
        rows, error = (
            evaluator.windows.rows[window_indices],
            run.context.evaluation.correction_inputs.error[window_indices],
        )
        return suggest_country_from_errors(
            evaluator.dataset.grid, rows[rows >= 0], error[rows >= 0]
        )


ACTION = ContextRetrievalAction
