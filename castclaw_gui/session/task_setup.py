"""Derives the task from the analyst's settings and data, and records it."""

from collections.abc import Sequence

from castclaw_gui.data.resample import get_period_seconds
from castclaw_gui.data.value_edits import apply_edits, resolve_edit
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.grid import DAY_SECONDS, Grid
from castclaw_gui.domain.question import Choice, Question, create_target_question
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluation.windows import plan_windows
from castclaw_gui.project import data_versions
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.query.track_record.update_review import build_score_events
from castclaw_gui.session.ingestion import update_summary
from castclaw_gui.session.ingestion.finer_source import add_period_under_way
from castclaw_gui.session.ingestion.late_actuals import bridge_late_actuals
from castclaw_gui.session.ingestion.value_review import screen_task
from castclaw_gui.session.statements import get_state_before_last_change, withdraw_statement
from castclaw_gui.session.task_proposal import keep_series_runs, merge_settings, propose_task
from castclaw_gui.session.trait_proposal import convert_withdrawal, list_percent_columns
from castclaw_gui.system.errors import InvalidInputError

MAX_HISTORY_GROWTH_RATIO = 1.25
"""A history that has grown by this factor may suit other models, so the run starts afresh."""
_FILE_EVENTS = ev.FileAdded | ev.DataRead
PERIOD_HORIZONS = {"hour": (24, 48, 168), "day": (7, 14, 28), "week": (4, 13, 52)}
"""The horizons that are offered for a granularity; 1, 4 and 12 for the others."""


def compute_settings(state: State, commands: Sequence[cmd.Command]) -> cmd.TaskCommand:
    """Return the task settings of `state` after `commands`."""
    assert state.data and state.dataset
    settings, columns = state.settings, state.columns
    for command in (*_list_accepted_edits(state, commands), *commands):
        if isinstance(command, cmd.Undo):
            settings = get_state_before_last_change(state).settings
        if isinstance(command, cmd.Withdraw):
            command = convert_withdrawal(command, state)
        if isinstance(command, cmd.TaskCommand):
            if command.granularity not in (None, settings.granularity):
                # Lengths that were given in the old steps keep their length in time.
                ratio = state.dataset.grid.step_seconds / get_period_seconds(
                    command.granularity or ""
                )
                old = settings.model_dump(include={"horizon", "gap", "lookback"}, exclude_none=True)
                settings = settings.model_copy(
                    update={k: v and max(1, round(v * ratio)) for k, v in old.items()}
                )
            edits = settings.value_edits or ()
            settings = merge_settings(settings, command, columns, state.embedded_models)
            if command.horizon is not None or command.issued_at is not None:
                settings = settings.model_copy(update={"local_days": command.local_days})
            if command.value_edits:
                data = state.blobs.load_dataset(state.data.dataset)
                target = settings.target or state.data.target
                edits += tuple(resolve_edit(data, edit, target) for edit in command.value_edits)
                settings = settings.model_copy(update={"value_edits": edits})
    is_target_open = not settings.target and state.data.target in (None, settings.reference)
    candidates = _list_target_candidates(state, settings)
    if settings.reference and is_target_open and len(candidates) == 1:
        return settings.model_copy(update={"target": candidates[0]})
    return settings


def _list_target_candidates(state: State, settings: cmd.TaskCommand) -> tuple[str, ...]:
    assert state.data
    return tuple(name for name in state.data.candidates if name != settings.reference)


def _list_accepted_edits(state: State, commands: Sequence[cmd.Command]) -> list[cmd.Command]:
    """Return the value edits of each open question whose forecast `commands` keep."""
    if cmd.Keep() not in commands:
        return []
    return [
        command
        for event in state.questions
        for choice in event.payload.commands[:1]
        for command in choice
        if cmd.Keep() in choice and isinstance(command, cmd.TaskCommand) and command.value_edits
    ]


def list_default_horizons(grid: Grid) -> list[int]:
    """Return the horizons, in steps, that are offered for `grid`."""
    if not grid.seasons:
        return [1, 3, 5]
    cycle = grid.seasons[0]
    if grid.step_seconds < DAY_SECONDS:
        return sorted({*grid.seasons, 2 * cycle})
    return sorted({1, cycle, 4 * cycle} if cycle < 12 else {1, cycle // 4, cycle})


def list_missing_setting_questions(state: State) -> list[Question]:
    """Return a question for each required setting that `state` lacks."""
    assert state.data and state.dataset
    questions, settings, grid = [], state.settings, state.dataset.grid
    if not settings.target and state.data.target in (None, settings.reference):
        questions.append(create_target_question(_list_target_candidates(state, settings)))
    if settings.horizon is None and settings.issued_at is None:
        if unit := settings.granularity:
            labels = {
                n: f"{n} {unit}{'s' * (n > 1)}" for n in PERIOD_HORIZONS.get(unit, (1, 4, 12))
            }
        else:
            labels = {n: grid.format_duration(n) for n in list_default_horizons(grid)}
        choices = tuple(Choice(label=label, value=str(n)) for n, label in labels.items())
        questions.append(
            Question(
                text="How far ahead should the forecast go?", option="horizon", choices=choices
            )
        )
    return questions


def _find_reusable_fit_origins(
    record: Record, old: ev.TaskSet, task: Task, dataset: str
) -> tuple[int, int] | None:
    """Return the origins at which the models were fitted, or None if they need a refit."""
    # A late source changes these fields for a day, and the run must still count as an update.
    fields = ("gap", "known", "partly_known", "past") if old.dataset != dataset else ()
    updates = {"fitted": None} | {name: getattr(task, name) for name in fields}
    if not old.task.model_copy(update=updates).has_same_forecast(task):
        return None
    if old.dataset == dataset:
        return old.task.fitted
    restored = data_versions.get_restored_state(record.state)
    if restored and restored.task_event and restored.task_event.payload.dataset == dataset:
        return restored.task_event.payload.task.fitted
    is_update = record.state.data and record.state.data.role == "update"
    if not is_update or task.windows or task.split or task.by:
        return None
    old_data, new_data = record.load_dataset(old.dataset), record.load_dataset(dataset)
    if old_data.grid != new_data.grid or new_data.get_end_row(task.target) < old_data.get_end_row(
        task.target
    ):
        return None
    fitted = old.task.fitted or plan_windows(old.task, old_data).fit_origins
    return (
        fitted
        if new_data.get_end_row(task.target) <= MAX_HISTORY_GROWTH_RATIO * fitted[0]
        else None
    )


def apply_new_data(record: Record) -> None:
    """Set the task on the files just read, or report that none of them has anything new."""
    state = record.state
    cause, stop = state.get_last_id(ev.DataRead), state.stop_event
    # A run that was interrupted has yet to deliver the forecast of the current data.
    is_delivered = state.active and stop and stop.payload.stop != "user"
    if data_versions.has_unapplied_data(state) or not is_delivered:
        set_task(record, cause)
        return
    request_start = max(e.id for e in state.events if not isinstance(e.payload, _FILE_EVENTS))
    names = dict.fromkeys(e.payload.name for e in state.list_events(ev.FileAdded, request_start))
    text = (
        f"There is nothing new: no row of {', '.join(names) or 'the file'} is new or corrected, so"
        " no forecast was made. Update again when the source has newer data."
    )
    question = ev.QuestionAsked(
        title="Nothing new", text=text, about="message", question=Question(text=text)
    )
    record.add_event(question, cause)


def _check_models(state: State, task: Task) -> list[str]:
    """Return a warning for each model of the last forecast that is no longer installed.

    Raise `BadInput` if the task names such a model.
    """
    warnings = []
    for name in update_summary.find_uninstalled_models(state):
        cause = update_summary.describe_uninstalled_model(name)
        if name in task.models:
            raise InvalidInputError(f"{cause}, or choose other models.")
        warnings.append(f"{cause}. This forecast was made without it.")
    return warnings


def set_task(record: Record, cause: int) -> None:
    """Record a new version of the task if the settings or the data have changed it."""
    state = record.state
    assert state.data
    target = state.settings.target or state.data.target
    assert target
    edits = state.settings.value_edits or ()
    data, applied_edits = apply_edits(record.load_dataset(state.data.dataset), edits)
    settings = state.settings.model_copy(update={"value_edits": tuple(applied_edits)})
    settings = bridge_late_actuals(state, settings, data)
    task, dataset, warnings = propose_task(
        settings, target, data, state.data.lags, list_percent_columns(state)
    )
    dataset = add_period_under_way(record, task, dataset)
    origin = plan_windows(task, dataset).fit_origins[0]
    task = screen_task(task, dataset, origin, edits)
    dataset_name, old = (
        record.store_blob(dataset.to_bytes()),
        state.task_event and state.task_event.payload,
    )
    if old and old.dataset == dataset_name:
        task = keep_series_runs(old.task, task)
    if old:
        task = task.model_copy(
            update={"fitted": _find_reusable_fit_origins(record, old, task, dataset_name)}
        )
    has_new_data = data_versions.has_unapplied_data(state)
    is_fresh = not (old and old.dataset == dataset_name and old.task.has_same_forecast(task))
    task = task.model_copy(
        update={"precedents": old.task.precedents, "screening": old.task.screening}
        if old and not is_fresh
        else {"precedents": True}
    )
    usual_gaps = old.task.usual_gaps if old and not is_fresh else bool(task.by)
    central_total = old.task.central_total if old and not is_fresh else task.ensemble
    shares_fit = old.task.shares_fit if old and not is_fresh else not task.by
    task = task.model_copy(update={"central_total": central_total, "shares_fit": shares_fit})
    normal_weather = (old.task if old and not is_fresh else task).normal_weather
    task = task.model_copy(update={"usual_gaps": usual_gaps, "normal_weather": normal_weather})
    if old and (old.task, old.dataset) == (task, dataset_name) and not has_new_data:
        return
    warnings += tuple(update_summary.describe_absent_series(state.data))
    if old and is_fresh and has_new_data:
        warnings += tuple(_check_models(state, task))
    number = len(state.list_events(ev.TaskSet)) + 1
    text = f"Forecast {task.target} for {dataset.grid.format_duration(task.horizon)}."
    if old and is_fresh and state.active:
        text += " Earlier forecasts are now stale."
    payload = ev.TaskSet(
        title=f"Task {number}",
        text=text,
        number=number,
        task=task,
        dataset=dataset_name,
        origin=origin,
        fresh=is_fresh,
        warnings=warnings,
    )
    event = record.add_event(payload, cause)
    if old and (old.task.target, old.task.granularity) != (task.target, task.granularity):
        for statement in state.statements:
            withdraw_statement(
                record, statement, event.id, f"It was said of the earlier task's {old.task.target}."
            )
    elif old and old.dataset != dataset_name and not (has_new_data and state.data.restores):
        for score in build_score_events(record.state):
            record.add_event(score, event.id)
        now = dataset.grid.get_wall_times([dataset.get_end_row(task.target)])[0]
        for statement in record.state.statements:
            if (
                not isinstance(statement, cmd.Abnormal)
                and statement.scope.end
                and statement.scope.end <= now
            ):
                withdraw_statement(record, statement, event.id, "It has expired.")
