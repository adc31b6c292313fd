"""Validates a project's events before they are used.

Anyone can rewrite a project and its hashes. Each check raises `ValueError` with the reason.
"""

from collections.abc import Iterator, Sequence
from typing import get_args

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.domain.recipe import PRIOR, Correction, Mix, Recipe
from castclaw_gui.domain.task import Task
from castclaw_gui.domain.task_limits import (
    MAX_TASK_CELL_COUNT,
    MAX_TASK_STEP_COUNT,
    MIN_FIELD_VALUES,
)
from castclaw_gui.forecasting.postprocess.corrections.registry import PATTERNS
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event, Payload

LABELS = get_args(ev.Label)
PAYLOADS_NEEDING_DATA = (
    ev.CommandsParsed | ev.TaskSet | ev.StatementAdded | ev.StatementWithdrawn | ev.Message
)
PAYLOADS_NEEDING_TASK = (
    ev.Forecast
    | ev.ModelRun
    | ev.HeldOutScored
    | ev.SeriesChecked
    | ev.EnsembleBuilt
    | ev.EffectsEstimated
    | ev.ScenarioPlanned
    | ev.TotalsComputed
    | ev.RunStopped
    | ev.RecipeAdopted
)


def require_condition(condition: object, message: str) -> None:
    """Raise `ValueError(message)` unless `condition` is true."""
    if not condition:
        raise ValueError(message)


def check_events(events: Sequence[Event[Payload]]) -> None:
    """Raise `ValueError` for the first of `events` that is invalid or out of order."""
    task, seen_types, version_count = None, set[type](), 0
    for number, event in enumerate(events, 1):
        payload = event.payload
        require_condition(event.id == number, f"event {number} is missing")
        try:
            require_condition(event.label in LABELS, "has no label")
            require_condition(event.time.tzinfo and 1 < event.time.year < 9999, "has no time")
            require_condition(
                all(0 < event_id < number for event_id in _iter_referenced_ids(event)),
                "cites a later one",
            )
            require_condition(
                ev.DataRead in seen_types or not isinstance(payload, PAYLOADS_NEEDING_DATA),
                "has no data",
            )
            require_condition(task or not isinstance(payload, PAYLOADS_NEEDING_TASK), "has no task")
            if isinstance(payload, ev.DataRead):
                file = events[event.cause - 1].payload if event.cause else None
                require_condition(isinstance(file, ev.FileAdded), "has no file")
                require_condition(
                    payload.role == "data" or ev.DataRead in seen_types, "has no data"
                )
                task = None if payload.role == "data" else task
            elif isinstance(payload, ev.TaskSet):
                require_condition(task or payload.fresh, "goes on from no task")
                task = payload.task
            elif isinstance(payload, ev.Forecast):
                require_condition(
                    0 < payload.number <= (version_count := version_count + 1), "is out of turn"
                )
            _check_payload(payload, task, seen_types)
        except ValueError as error:
            raise ValueError(f"event {number} {error}") from None
        seen_types.add(type(payload))


def _iter_referenced_ids(event: Event[Payload]) -> Iterator[int]:
    if event.cause is not None:
        yield event.cause
    match event.payload:
        case ev.ReplySent(evidence=ids) | ev.RunStopped(questions=ids):
            yield from ids
        case ev.EnsembleBuilt() as built:
            yield from (*built.runs, *built.aggregate_runs)


def _check_payload(payload: Payload, task: Task | None, seen_types: set[type]) -> None:
    for rule in _list_rules(payload):
        if isinstance(rule, Correction):
            require_condition(
                rule.pattern in PATTERNS, f"has the unknown correction {rule.pattern[:40]!r}"
            )
    if figure := payload.figure:
        require_condition(
            all(len(values) == len(figure.x) for values in figure.series.values()),
            "has a bad chart",
        )
    match payload:
        case ev.FileAdded():
            require_condition("\0" not in payload.path, "names no file")
        case ev.DataRead():
            require_condition(
                all(0 <= lag < 10**9 for lag in payload.lags.values()), "has a lag past the limit"
            )
        case ev.CommandsParsed():
            _check_sizes(payload.settings)
        case ev.TaskSet():
            _check_task(payload.task)
        case ev.Forecast() | ev.HeldOutScored() | ev.RecipeAdopted():
            assert task
            _check_recipe(payload.recipe, task)
        case (
            ev.SeriesChecked() | ev.TotalsComputed() | ev.EffectsEstimated() | ev.ScenarioPlanned()
        ):
            require_condition(task and task.by, "is not about many series")
        case ev.QuestionAsked():
            _check_question(payload, seen_types)


def _list_rules(payload: Payload) -> Sequence[object]:
    """Return the values in `payload` that may be corrections."""
    match payload:
        case ev.Forecast() | ev.HeldOutScored() | ev.RecipeAdopted():
            return payload.recipe.adjustments
        case ev.LibraryItemRetrieved():
            return [payload.rule]
        case ev.EnsembleBuilt():
            return payload.recipe.corrections
        case ev.PooledCorrectionTested():
            return [payload.correction]
        case ev.SeriesChecked():
            return [rule for outcome in payload.outcomes for rule, _ in outcome.orders.shared]
    return ()


def _check_sizes(settings: Task | TaskCommand) -> None:
    """Check the task limits. With an issue time, a horizon may be a day of seconds."""
    for field, minimum in MIN_FIELD_VALUES.items():
        maximum = (
            10**9
            if field == "lookback"
            else DAY_SECONDS
            if field in ("horizon", "gap")
            else MAX_TASK_STEP_COUNT
        )
        value = getattr(settings, field)
        require_condition(
            value is None or minimum <= value <= maximum, f"has a {field} past the limit"
        )
    levels = settings.quantiles or ()
    require_condition(
        len(levels) < 100 and all(0 < level < 100 for level in levels), "has bad quantiles"
    )
    require_condition(not settings.split or min(settings.split) > 0, "has a bad split")
    require_condition(
        not (settings.issued_at and settings.issued_at.tzinfo), "has a bad issue time"
    )


def _check_task(task: Task) -> None:
    _check_sizes(task)
    window_count = max(task.windows or 0, task.validation_windows or 0)
    require_condition(
        window_count * (task.gap + task.horizon) <= MAX_TASK_CELL_COUNT,
        "has windows past the limit",
    )
    require_condition(task.prior_column or PRIOR not in task.models, "has no supplied forecast")


def _check_recipe(recipe: Recipe, task: Task) -> None:
    mixes = [adjustment.members for adjustment in recipe.adjustments if isinstance(adjustment, Mix)]
    for members in (recipe.base, *mixes, *filter(None, [recipe.fallback])):
        weights = [weight for _, weight in members]
        require_condition(sum(weights) > 0 and min(weights) >= 0, "has a recipe with no weights")
        if PRIOR in dict(members):
            require_condition(task.prior_column and len(members) == 1, "has no supplied forecast")


def _check_question(asked: ev.QuestionAsked, seen_types: set[type]) -> None:
    question = asked.question
    require_condition(
        (ev.FileAdded if asked.about == "file" else ev.DataRead) in seen_types, "asks about nothing"
    )
    if asked.about == "run" or asked.pending or asked.commands:
        require_condition(
            len(asked.commands) == len(question.choices), "has answers that do nothing"
        )
    elif asked.about == "message" and question.option:
        for choice in question.choices:
            try:
                TaskCommand.model_validate({question.option: choice.value})
            except ValueError:
                raise ValueError("has answers that do nothing") from None
