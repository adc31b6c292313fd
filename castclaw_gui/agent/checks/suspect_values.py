"""Reports the values that the task excludes as data errors, and asks about the unreviewed ones."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.agent.steps.suspect_scenario import find_suspect_scenario, list_unreviewed_rows
from castclaw_gui.data.value_edits import (
    create_edit_command,
    get_column_values,
    get_series_name,
    list_reviewed_rows,
)
from castclaw_gui.domain.commands import Command, Keep
from castclaw_gui.domain.formatting import format_number, format_timestamp
from castclaw_gui.domain.question import Choice, Question
from castclaw_gui.domain.value_edit import ExcludedRows
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State

MAX_LISTED_COUNT = 5


def create_review_question(
    text: str, topic: str, choices: dict[str, tuple[Command, ...]]
) -> ev.QuestionAsked:
    """Return a question with `choices` by label. The text before a label's colon also answers."""
    options = tuple(Choice(label=label, value=label.partition(": ")[0]) for label in choices)
    return ev.QuestionAsked(
        title="Question",
        text=text,
        about="run",
        topic=topic,
        question=Question(text=text, choices=options),
        commands=tuple(choices.values()),
    )


def _describe_rows(evaluator: Evaluator, excluded: Sequence[ExcludedRows]) -> str:
    """Return a sentence that names the time and the value of the latest of `excluded`."""
    phrases = [_describe_values(evaluator, rows) for rows in excluded[-MAX_LISTED_COUNT:]]
    if len(excluded) > MAX_LISTED_COUNT:
        phrases.append(f"and {len(excluded) - MAX_LISTED_COUNT:,} more on the Data tab")
    return f"{evaluator.task.target} is {'; '.join(phrases)}"


def _describe_values(evaluator: Evaluator, rows: ExcludedRows) -> str:
    dataset = evaluator.unmasked_dataset
    first, last = map(format_timestamp, dataset.grid.format_labels([rows.start, rows.stop - 1]))
    values = get_column_values(dataset, evaluator.task.target, rows.series)[rows.start : rows.stop]
    extremes = dict.fromkeys(f"{f.reduce(values):,.10g}" for f in (np.fmin, np.fmax))
    period = f"on {first}" if first == last else f"from {first} to {last}"
    series = f" for {name}" if (name := get_series_name(dataset, rows.series)) else ""
    return f"{' to '.join(extremes)} {period}{series}"


def create_suspect_finding(state: State, evaluator: Evaluator) -> Finding | None:
    """Return the finding on the excluded rows of the evaluator's dataset, if it has any."""
    dataset, task, edits = evaluator.unmasked_dataset, evaluator.task, state.settings.value_edits
    excluded = [r for r in task.excluded_rows if (r.series is None) == (dataset.parts is None)]
    if not excluded:
        return None
    if not (unreviewed := list_unreviewed_rows(evaluator, edits)):
        text = f"{_describe_rows(evaluator, excluded)}. That is left out, as you decided."
        # Zeros that go on after the answer may be a lasting stop after all.
        reviewed = list_reviewed_rows(dataset, task.target, edits or ())
        if any((rows.series, rows.stop - 1) not in reviewed for rows in excluded):
            return Finding(f"{text} It has gone on since you did.", "warning")
        return Finding(text)
    last = unreviewed[-1]
    is_zero_run = last.stop == evaluator.anchor and not np.any(
        np.nan_to_num(get_column_values(dataset, task.target, last.series)[last.start : last.stop])
    )
    text = (
        f"{_describe_rows(evaluator, unreviewed)}, which is unlike the rest of its history and is"
        f" left out.{_compare_forecasts(state)}"
    )
    exclude, confirm, delete = (
        create_edit_command(dataset, task.target, unreviewed, action)
        for action in ("exclude", "confirm", "delete")
    )
    label = "It is over: leave those values out" if is_zero_run else "It is an error: leave it out"
    choices: dict[str, tuple[Command, ...]] = {
        "Keep the forecast": (exclude, Keep()),
        label: (exclude, Keep()),
        "It is real: use it": (confirm,),
    }
    if 1 < len(unreviewed) <= MAX_LISTED_COUNT:
        for rows in unreviewed:
            others = [other for other in unreviewed if other != rows]
            choices[f"Only {_describe_values(evaluator, rows)} is real"] = (
                create_edit_command(dataset, task.target, [rows], "confirm"),
                create_edit_command(dataset, task.target, others, "exclude"),
            )
    if is_zero_run and not task.granularity:
        choices["They are placeholders: forecast those periods"] = (delete,)
    request = "Is it over, or real?" if is_zero_run else "Is it an error, or real?"
    topic = f"suspect {len(unreviewed)} {last.start}"
    question = create_review_question(f"{text} {request}", topic, choices)
    return Finding(text, "escalate", question=question, facts={"count": float(len(unreviewed))})


def _compare_forecasts(state: State) -> str:
    """Return a sentence on the forecast with and without the suspect values, or ""."""
    if not (state.active and (scenario := find_suspect_scenario(state))):
        return ""
    summaries = []
    for version in (state.active, scenario):
        point = state.load_forecast_arrays(version).point
        mean, low, high = (format_number(f(point)) for f in (np.mean, np.min, np.max))
        summaries.append(f"averages {mean} ({version.id}, from {low} to {high})")
    return f" Without it the forecast {summaries[0]}; with it, the forecast {summaries[1]}."


def check_suspect_values(context: RunContext) -> Finding | None:
    """Escalate if the task excludes a value on which the analyst has not decided."""
    return create_suspect_finding(context.state, context.evaluator)


CHECK = Check("suspect", "suspect values", check_suspect_values)
