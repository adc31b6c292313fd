"""Records the analyst's statements, withdrawals, adoptions and undos as events."""

from collections.abc import Iterable
from datetime import datetime
from itertools import starmap, takewhile
from operator import eq
from weakref import WeakKeyDictionary

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.column_names import require_column
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.planning.products import ProductStatement
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation.windows import plan_windows
from castclaw_gui.forecasting.postprocess.overrides import validate_override_column
from castclaw_gui.forecasting.postprocess.reference_day import validate_reference_day
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.panel.plan.locked_values import get_original_id
from castclaw_gui.panel.plan.plan import list_edits
from castclaw_gui.panel.products.resolution import resolve_product_statement
from castclaw_gui.panel.scenarios import convert_to_override, list_adopting_overrides
from castclaw_gui.project import data_versions
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.session.scenarios import scenario_commands
from castclaw_gui.session.trait_proposal import convert_withdrawal
from castclaw_gui.system.errors import InvalidInputError

STATEMENT_TITLES = {
    "constraint": "Constraint",
    "hypothesis": "Hypothesis",
    "override": "Override",
    "lock": "Lock",
    "succession": "Succession",
    "launch": "Launch",
    "phase_out": "Phase-out",
    "abnormal": "Abnormal period",
}


def apply_command(record: Record, command: cmd.Command, cause: int) -> None:
    """Record the effect of `command`, unless it is a task setting or a question."""
    state = record.state
    if isinstance(command, cmd.Withdraw) and isinstance(command.what, ProductStatement):
        command = cmd.Withdraw(what=resolve_product_statement(command.what, state))
    if isinstance(command, cmd.Statement):
        add_statements(record, [command], cause)
    elif isinstance(command, cmd.Withdraw) and command.what in state.statements:
        withdraw_statement(record, command.what, cause)
    elif isinstance(command, cmd.Withdraw) and convert_withdrawal(command, state) == command:
        raise InvalidInputError(
            f"This is not in force, so it cannot be withdrawn: {command.what.describe()}."
        )
    elif isinstance(command, cmd.CheckCommand):
        model_registry.resolve_model_names(command.models, state.embedded_models)
        record.add_event(
            ev.CheckRequested(
                title=f"Asked to check {command.check or 'everything'}", command=command
            ),
            cause,
        )
    elif isinstance(command, cmd.Adopt):
        _adopt_scenario(record, command, cause)
    elif isinstance(command, cmd.Scenario) and command.name:
        scenario_commands.define_scenario(record, command, cause)
    elif isinstance(command, cmd.RemoveScenario):
        scenario_commands.remove_scenario(record, command.name, cause)
    elif isinstance(command, cmd.Undo):
        _restore_state(record, get_state_before_last_change(state.get_state_at(cause - 1)), cause)


def add_statements(record: Record, commands: Iterable[cmd.Statement], cause: int) -> None:
    """Resolve and record each of `commands` that is not in force."""
    state = record.state
    in_force = dict(state.statements)
    for command in commands:
        statement = number_statement(resolve_statement(command, state), in_force, state)
        if statement not in in_force:
            in_force[statement] = _record_statement(record, statement, cause)
            # A product statement may add the series that the next statement names.
            state = record.state if isinstance(statement, ProductStatement) else state


def withdraw_statements(record: Record, commands: Iterable[cmd.Withdraw], cause: int) -> None:
    """Record the effect of each of `commands`."""
    in_force = dict(record.state.statements)
    for command in commands:
        if in_force.pop(command.what, None):
            withdraw_statement(record, command.what, cause)
        else:
            apply_command(record, command, cause)


def number_statement(
    statement: cmd.Statement, in_force: dict[cmd.Statement, int], state: State
) -> cmd.Statement:
    """Return `statement` with an `occurrence` that lets it apply again after later statements.

    That holds for a lock or a value among many series. A relative change is never applied twice.
    """
    is_repeatable = isinstance(statement, Lock) or (
        isinstance(statement, cmd.Override) and statement.value is not None
    )
    if not (is_repeatable and state.task and state.task.by):
        return statement
    occurrence = 0
    while statement in in_force and statement != next(reversed(in_force)):
        occurrence += 1
        statement = statement.model_copy(update={"occurrence": occurrence})
    return statement


def _record_statement(
    record: Record, statement: cmd.Statement, cause: int, original_id: int = 0
) -> int:
    title, text = STATEMENT_TITLES[statement.kind], statement.describe()
    payload = ev.StatementAdded(
        title=title, text=text, statement=statement, original_id=original_id
    )
    return record.add_event(payload, cause).id


def find_undoable_event(state: State) -> ev.Event[ev.Payload] | None:
    """Return the latest change that is not undone. The first task's request cannot be undone."""
    tasks = state.list_events(ev.TaskSet, state.data_start_id)
    events = (
        state.list_events_of_types((ev.CommandsParsed, ev.DataRead), tasks[0].id) if tasks else []
    )
    undo_count = 0
    for event in reversed(events):
        commands = event.payload.commands if isinstance(event.payload, ev.CommandsParsed) else ()
        if cmd.Undo() in commands:
            undo_count += 1
        elif (
            any(isinstance(command, cmd.MutatingCommand) for command in commands)
            or any(map(scenario_commands.is_definition, commands))
            or data_versions.is_data_change(event.payload)
        ) and not data_versions.continues_data_change(state, event.id):
            if undo_count == 0:
                return event
            undo_count -= 1
    return None


def get_state_before_last_change(state: State) -> State:
    """Return the state that an undo restores. Raise `InvalidInputError` if there is none."""
    if not (change := find_undoable_event(state)):
        raise InvalidInputError("There is nothing to undo.")
    return state.get_state_at(change.id - 1)


def _restore_state(record: Record, before: State, cause: int) -> None:
    state = record.state
    kept = {statement for statement in state.statements if statement in before.statements}
    if state.task and state.task.by:
        # A panel's edits apply in order, so those after a restored one are recorded again.
        edits = list_edits(before.statements)
        pairs = zip(edits, filter(kept.__contains__, list_edits(state.statements)), strict=False)
        kept -= set(edits[sum(takewhile(bool, starmap(eq, pairs))) :])
    for statement in state.statements:
        if statement not in kept:
            withdraw_statement(record, statement, cause)
    for statement, event_id in before.statements.items():
        if statement not in kept:
            _record_statement(record, statement, cause, get_original_id(before, event_id))
    scenario_commands.restore_scenarios(record, before, cause)
    was_adopted = bool(
        state.find_last_event(ev.RecipeAdopted, max(len(before.events), state.fresh_start_id))
    ) or (
        state.get_last_id(ev.DataRead) > cause
        and before.get_last_id(ev.RecipeAdopted) > before.fresh_start_id
    )
    if before.active and was_adopted:
        earlier = before.active.forecast
        text = f"You went back to {before.active.id}: {earlier.name}."
        adopted = ev.RecipeAdopted(
            title="Adoption undone",
            text=text,
            recipe=earlier.recipe,
            is_pinned=before.pinned_recipe is not None,
        )
        record.add_event(adopted, cause)


def withdraw_statement(
    record: Record, statement: cmd.Statement, cause: int, lapse_reason: str = ""
) -> None:
    """Record the withdrawal of `statement`: by the analyst, or automatic with `lapse_reason`."""
    title = f"{STATEMENT_TITLES[statement.kind]} {'lapsed' if lapse_reason else 'withdrawn'}"
    event = ev.StatementWithdrawn(
        title=title, text=f"{statement.describe()}. {lapse_reason}".strip(), statement=statement
    )
    record.add_event(event, cause, "derived analysis" if lapse_reason else None)


def _adopt_scenario(record: Record, command: cmd.Adopt, cause: int) -> None:
    state = record.state
    scenarios = [
        v
        for v in state.versions
        if v.status == "scenario"
        and (v.forecast.change != "what if" or load_series_results(state, v))
        and command.version in (None, v.forecast.number)
    ]
    if not scenarios:
        raise InvalidInputError("There is no such scenario to adopt; only a scenario can be.")
    scenario = scenarios[-1]
    origin = state.events[scenario.event.cause - 1].payload if scenario.event.cause else None
    if isinstance(origin, ev.StatementAdded) and isinstance(origin.statement, cmd.Hypothesis):
        # The recipe of a scenario of many series holds no override.
        apply_command(record, convert_to_override(origin.statement), cause)
    elif scenario.forecast.change == "what if":
        for override in list_adopting_overrides(state, scenario):
            apply_command(record, override, cause)
    elif scenario.forecast.change == "override":
        apply_command(record, scenario.forecast.recipe.overrides[-1], cause)
    else:
        record.add_event(
            ev.RecipeAdopted(
                title=f"{scenario.id} adopted",
                text=f"You adopted {scenario.id}, which has not passed a test.",
                recipe=scenario.forecast.recipe,
                is_pinned=bool(scenario.forecast.recipe.own_weights),
            ),
            cause,
        )


def resolve_statement(statement: cmd.Statement, state: State) -> cmd.Statement:
    """Return `statement` with the data's column names and, for an override, its expiry."""
    if isinstance(statement, cmd.Abnormal):
        return statement
    if isinstance(statement, ProductStatement):
        return resolve_product_statement(statement, state)
    if isinstance(statement, Lock) and not (state.dataset and state.dataset.parts):
        raise InvalidInputError("A lock needs a forecast of many series; this data has only one.")
    columns, scope = state.columns, statement.scope
    if scope.condition:
        condition = scope.condition.model_copy(
            update={"column": require_column(scope.condition.column, columns)}
        )
        scope = scope.model_copy(update={"condition": condition})
    update: dict[str, object] = {"scope": scope}
    if isinstance(statement, cmd.Constraint):
        bound_columns = statement.model_dump(
            include={"min_column", "max_column"}, exclude_none=True
        )
        update |= {field: require_column(name, columns) for field, name in bound_columns.items()}
        if state.task and state.task.target in update.values():
            raise InvalidInputError(f"{state.task.target} cannot be its own bound.")
    elif isinstance(statement, cmd.Override):
        if statement.reference_day and state.task and state.dataset:
            validate_reference_day(statement.reference_day, state.dataset, state.task.target)
        if statement.column:
            update["column"] = require_column(statement.column, columns)
            if state.task and state.dataset:
                resolved = statement.model_copy(update=update)
                validate_override_column(resolved, state.dataset, state.task.target)
        update["scope"] = _resolve_period(statement, scope, state)
    return statement.model_copy(update=update)


_HORIZONS = WeakKeyDictionary[State, tuple[datetime, datetime, bool]]()


def get_horizon(state: State) -> tuple[datetime, datetime, bool]:
    """Return the local start and end of the forecast, and whether a gap precedes it."""
    if state not in _HORIZONS:
        assert state.task and state.dataset
        forecast_task = state.task.model_copy(update={"windows": None, "split": None})
        windows = plan_windows(forecast_task, state.dataset)
        rows = windows.rows[-1]
        start, end = state.dataset.grid.get_wall_times([rows[0], rows.max() + 1]).to_pydatetime()
        _HORIZONS[state] = start, end, bool(rows[0] > windows.origins[-1])
    return _HORIZONS[state]


def _resolve_period(override: cmd.Override, scope: Scope, state: State) -> Scope:
    """Return `scope` with an end: an override that names no dates lasts for this forecast only.

    Raises `BadInput` for a total over a period that has steps with no actual and no forecast.
    """
    sets_total = override.total and override.value is not None
    if scope.end and not sets_total:
        return scope
    if not (state.task and state.dataset):
        raise InvalidInputError(
            "An override needs a forecast to change; say first what to forecast."
        )
    start, end, has_gap = get_horizon(state)
    if not scope.end:
        return scope.model_copy(update={"start": scope.start or start, "end": end})
    if scope.end > end or (has_gap and scope.start and scope.start < start):
        raise InvalidInputError(
            f"The forecast covers only part of the period {scope.describe()}, so its total cannot"
            " be set. Extend the horizon, or say “each” to set every step."
        )
    return scope
