"""The forecast with the suspect values left in, as a scenario beside the active one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from castclaw_gui.agent.run import ModelFailedError, Run, Steps
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.data.value_edits import list_reviewed_rows
from castclaw_gui.domain.value_edit import ExcludedRows, ValueEdit
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version


def list_unreviewed_rows(
    evaluator: Evaluator, edits: Sequence[ValueEdit] | None
) -> list[ExcludedRows]:
    """Return the excluded rows of the evaluator's dataset on which `edits` hold no decision."""
    task, dataset = evaluator.task, evaluator.unmasked_dataset
    reviewed = list_reviewed_rows(dataset, task.target, edits or ())
    return [
        rows
        for rows in task.excluded_rows
        if (rows.series is None) == (dataset.parts is None)
        and not any((rows.series, row) in reviewed for row in range(rows.start, rows.stop))
    ]


def create_unmasked_evaluator(evaluator: Evaluator, edits: Sequence[ValueEdit] | None) -> Evaluator:
    """Return an evaluator that excludes only the rows on which `edits` hold a decision."""
    unreviewed = list_unreviewed_rows(evaluator, edits)
    reviewed = tuple(rows for rows in evaluator.task.excluded_rows if rows not in unreviewed)
    task = evaluator.task.model_copy(update={"excluded_rows": reviewed, "screening": None})
    return Evaluator(task, evaluator.unmasked_dataset, evaluator.holiday_source, evaluator.windows)


def find_suspect_scenario(state: State) -> Version | None:
    """Return the current task's scenario that includes the suspect values, or None."""
    scenarios = (v for v in state.versions if v.status == "scenario")
    return next((v for v in scenarios if v.forecast.includes_excluded_rows), None)


def ensure_suspect_scenario(run: Run, cause: int) -> Steps[None]:
    """Publish the scenario once for each task, if the models left out an unreviewed value."""
    task, edits = run.evaluator.task, run.state.settings.value_edits
    if (
        run.recipe.is_supplied
        or task.windows
        or task.split
        or not list_unreviewed_rows(run.evaluator, edits)
        or find_suspect_scenario(run.state)
    ):
        return
    with suppress(ModelFailedError):
        yield from publish_version(
            replace(run, evaluator=create_unmasked_evaluator(run.evaluator, edits)),
            run.recipe,
            "what if",
            f"{run.active.id} with the suspect values taken as real.",
            cause,
            "scenario",
            includes_excluded_rows=True,
        )
