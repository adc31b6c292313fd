"""Decides whether a message's changes need confirmation, and previews those that do."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from castclaw_gui.agent.active_constraints import is_bound_replaced
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain import operations as op
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.planning.products import ProductStatement
from castclaw_gui.domain.question import Choice, Question
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.postprocess.constraint_solver import InfeasibleConstraintsError
from castclaw_gui.language.lexer.interpretation import Interpretation
from castclaw_gui.panel.plan.compliance import require_met_overrides
from castclaw_gui.panel.plan.plan import Edit
from castclaw_gui.panel.plan.planner import Planner, extract_point_forecast
from castclaw_gui.panel.plan.stored_edits import list_stored_edits
from castclaw_gui.panel.products.resolution import describe_new_product, resolve_product_statement
from castclaw_gui.panel.scenarios import convert_to_override
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.change_preview import (
    Movement,
    PointForecast,
    apply_statements,
    compare_forecasts,
    get_point_forecast,
)
from castclaw_gui.session import statements
from castclaw_gui.session.dialogue.command_kinds import is_immediate, needs_run
from castclaw_gui.session.dialogue.definitions import Definition
from castclaw_gui.session.task_setup import compute_settings
from castclaw_gui.system.errors import InvalidInputError

MAX_EXCESS_RATIO = 2
"""A value may pass the history's extreme by this many times the history's range or size."""
MIN_LEVEL_RATIO = 0.2
"""A positive value below this share of the history's minimum may be in the wrong unit."""
MAX_REWRITTEN_SHARE = 0.5
MAX_TOTAL_LOG_RATIO = 0.3
"""A value this close to a period's present total is probably meant as its new total."""
RECENT_ROW_COUNT = 30
WHOLE_MESSAGE_CHOICES = Choice(label="Apply", value="yes"), Choice(label="Discard", value="no")

ConfirmableOperation = (
    cmd.CheckCommand
    | cmd.Submit
    | op.NameVersion
    | op.Export
    | op.Update
    | op.DefineBlock
    | op.SetFiscalYear
)
"""The commands that move no number by themselves, but are pending if their reading is in doubt."""

Previewer = WindowCells | Planner
"""What previews a change: the cells of one series' task, or the planner of a panel's."""

_YES_PATTERN = re.compile(
    r"(?:y|yes|yeah|yep|ok|okay|apply|confirm|doit|goahead|ja|是|好|确认|please|it|\W)+"
)
_NO_PATTERN = re.compile(r"(?:n|no|nope|discard|cancel|nevermind|nein|不|取消|thanks|it|that|\W)+")


def normalize_confirmation(folded_message: str) -> str:
    """Return "yes" or "no" for a message that means that, and any other message as it is."""
    for answer, pattern in (("yes", _YES_PATTERN), ("no", _NO_PATTERN)):
        if len(folded_message) < 30 and pattern.fullmatch(folded_message):
            return answer if folded_message.strip("?.!,") not in ("", "it", "that") else ""
    return folded_message


@dataclass(frozen=True)
class ChangePreview:
    """One change, what it would move, and why it is drastic, if it is."""

    change: ev.PendingChange
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class PendingItem:
    """A change that awaits confirmation, with the passage of a briefing that it comes from."""

    command: cmd.Command
    change: ev.PendingChange
    source: str
    number: str
    """The answer that applies this change alone, or "" if there is none."""


def build_confirmation(
    state: State,
    interpretation: Interpretation,
    explicit_commands: Sequence[cmd.Command],
    previewer: Previewer | None,
) -> ev.QuestionAsked | None:
    """Return the question that defers the commands, or None if they apply at once.

    `interpretation` is a message's; `explicit_commands` come from options or widgets and are never
    in doubt. `previewer` is that of the active version, if there is one.
    """
    parsed_commands, sources = interpretation.commands, dict(interpretation.sources)
    commands = tuple(
        command
        for command in (*parsed_commands, *explicit_commands)
        if not is_immediate(command)
        and (interpretation.doubts or not isinstance(command, Definition))
    )
    changes = [
        command
        for command in commands
        if (isinstance(command, cmd.MutatingCommand) and _has_effect(command, state))
        or (interpretation.doubts and isinstance(command, ConfirmableOperation))
    ]
    if not any(command in changes for command in parsed_commands):
        return None
    all_previews = zip(changes, _preview_changes(state, changes, sources, previewer), strict=True)
    previews = [
        (command, preview) for command, preview in all_previews if command in parsed_commands
    ]
    doubts = [*interpretation.doubts, *(d for _, preview in previews for d in preview.doubts)]
    if not doubts:
        return None
    is_numbered = bool(sources) and len(previews) > 1
    items = [
        PendingItem(command, preview.change, sources.get(command, ""), str(number) * is_numbered)
        for number, (command, preview) in enumerate(previews, 1)
    ]
    return _build_question(" ".join((*doubts, "Nothing has changed yet.")), commands, items)


def build_remainder(
    state: State, asked: ev.QuestionAsked, indices: Sequence[int], previewer: Previewer | None
) -> ev.QuestionAsked | None:
    """Return the question for the changes of `asked` that its choices `indices` leave pending."""
    single_indices = range(len(WHOLE_MESSAGE_CHOICES), len(asked.commands))
    remaining = {
        index: change
        for index, change in zip(single_indices, asked.pending, strict=False)
        if index not in indices and asked.commands[index]
    }
    if not remaining or indices[0] not in single_indices:
        return None
    accepted = [command for index in indices for command in asked.commands[index]]
    commands = [asked.commands[index][0] for index in remaining]
    sources = {asked.commands[index][0]: change.source for index, change in remaining.items()}
    previews = _preview_changes(state, [*accepted, *commands], sources, previewer)[len(accepted) :]
    items = [
        PendingItem(command, preview.change, change.source, asked.question.choices[index].value)
        for command, preview, (index, change) in zip(
            commands, previews, remaining.items(), strict=True
        )
    ]
    return _build_question(
        "These have not been applied.", [c for c in asked.commands[0] if c not in accepted], items
    )


def _build_question(
    text: str, commands: Sequence[cmd.Command], items: Sequence[PendingItem]
) -> ev.QuestionAsked:
    numbered = [item for item in items if item.number]
    single_choices = (Choice(label=f"Apply {item.number}", value=item.number) for item in numbered)
    return ev.QuestionAsked(
        title="Pending change" + "s" * (len(numbered) > 1),
        text=text,
        about="message",
        question=Question(text=text, choices=(*WHOLE_MESSAGE_CHOICES, *single_choices)),
        commands=(tuple(commands), (), *((item.command,) for item in numbered)),
        pending=tuple(
            item.change.model_copy(
                update={
                    "text": f"({item.number}) " * bool(item.number) + item.change.text,
                    "source": item.source,
                }
            )
            for item in items
        ),
    )


def _has_effect(command: cmd.Command, state: State) -> bool:
    if not (isinstance(command, cmd.TaskCommand) and state.task):
        return True
    current = state.task.model_dump()
    fields = command.model_dump(exclude_defaults=True)
    return any(current.get(name) != value for name, value in fields.items())


def _preview_changes(
    state: State,
    changes: Sequence[cmd.Command],
    sources: Mapping[cmd.Command, str],
    previewer: Previewer | None,
) -> list[ChangePreview]:
    """Preview each change on top of those before it."""
    settings, forecast = compute_settings(state, changes), get_point_forecast(state)
    assert state.data and state.dataset
    series_count = len(state.dataset.parts.keys) if state.dataset.parts else 1
    if any(isinstance(command, cmd.TaskCommand) for command in changes):
        forecast = None
    previews, active_statements = [], dict(state.statements)
    for command in changes:
        # The source of a briefing's change is shown on its own.
        is_quoted = isinstance(command, cmd.Override) and sources.get(command) == command.reason
        description = cmd.describe_command(
            command.model_copy(update={"reason": ""}) if is_quoted else command
        )
        description = description[0].upper() + description[1:]
        preview = None
        if isinstance(command, cmd.Submit) or not needs_run([command]):
            change = ev.PendingChange(
                text=f"{description}.", step_count=0, series_count=0, total_change=0
            )
            previews.append(ChangePreview(change))
            continue
        if forecast and previewer and isinstance(command, cmd.Hypothesis) and command.is_one_off:
            description = f"Scenario {command.describe()}, beside the forecast"
            override = convert_to_override(command)
            preview = _preview_movement(
                state, override, forecast, dict(active_statements), previewer
            )[0]
            preview = preview and ChangePreview(preview.change)
        elif forecast and previewer:
            with suppress(InfeasibleConstraintsError):
                preview, forecast = _preview_movement(
                    state, command, forecast, active_statements, previewer
                )
        if preview:
            text = f"{description}. {preview.change.text}"
            previews.append(
                replace(preview, change=preview.change.model_copy(update={"text": text}))
            )
            continue
        change = ev.PendingChange(
            text=f"{description}. Its effect on the numbers is known only after a run.",
            step_count=settings.horizon or 0,
            series_count=series_count,
            total_change=None,
        )
        target = settings.target or state.data.target
        previews.append(ChangePreview(change, _check_against_history(command, state, target)))
    return previews


def _preview_movement(
    state: State,
    command: cmd.Command,
    forecast: PointForecast,
    active_statements: dict[cmd.Statement, int],
    previewer: Previewer,
) -> tuple[ChangePreview | None, PointForecast]:
    """Return the preview of a change that needs no run, and the forecast after it.

    The change is made in `active_statements`.
    """
    if isinstance(previewer, Planner):
        return _preview_plan(state, command, forecast, active_statements, previewer)
    cells, doubts = previewer, tuple[str, ...]()
    if isinstance(command, cmd.Override | cmd.Constraint):
        statement = statements.resolve_statement(command, state)
        requested = apply_statements(forecast, [statement], cells)
        doubts = _check_movement(command, Movement(forecast, requested.values))
        limits = [s for s in active_statements if isinstance(s, cmd.Constraint)]
        bounds = [
            b for b in cells.task.natural_bounds.values() if not is_bound_replaced(b, command)
        ]
        after = apply_statements(requested, [*limits, *bounds], cells)
        active_statements[statement] = len(state.events) + 1
    elif (
        isinstance(command, cmd.Withdraw)
        and active_statements.get(command.what, 0) > state.fresh_start_id
    ):
        event_id = active_statements.pop(command.what)
        earlier = get_point_forecast(state.get_state_at(event_id - 1))
        if earlier is None or isinstance(command.what, cmd.Hypothesis | cmd.Abnormal):
            return None, forecast
        later = [
            s for s, i in active_statements.items() if i > event_id or isinstance(s, cmd.Constraint)
        ]
        after = apply_statements(earlier, later, cells)
    else:
        return None, forecast
    return ChangePreview(_describe_movement(Movement(forecast, after.values)), doubts), after


def _preview_plan(
    state: State,
    command: cmd.Command,
    forecast: PointForecast,
    active_statements: dict[cmd.Statement, int],
    planner: Planner,
) -> tuple[ChangePreview | None, PointForecast]:
    """Preview `command` for a panel, with the function that would apply it."""
    subject = command.what if isinstance(command, cmd.Withdraw) else command
    if not isinstance(subject, Edit | ProductStatement):
        return None, forecast
    doubts: tuple[str, ...] = ()
    if isinstance(subject, ProductStatement):
        try:
            subject = resolve_product_statement(subject, state)
        except InvalidInputError:
            if active_statements.keys() == state.statements.keys():
                raise
            # It may name a product that an earlier change of the message adds.
            return None, forecast
        if not isinstance(command, cmd.Withdraw):
            doubts = tuple(filter(None, [describe_new_product(subject, state)]))
    if not isinstance(command, cmd.Withdraw):
        statement = statements.resolve_statement(subject, state)
        statement = statements.number_statement(statement, active_statements, state)
        active_statements.setdefault(statement, len(state.events) + 1)
    elif subject in active_statements and subject not in list_stored_edits(state):
        del active_statements[subject]
    else:
        return None, forecast
    plan = planner.compute_plan(state, active_statements)
    require_met_overrides(plan, (s for s in active_statements if s not in state.statements))
    after = extract_point_forecast(plan)
    movement = compare_forecasts(forecast, after)
    if isinstance(command, cmd.Override | cmd.Constraint):
        doubts = _check_movement(command, movement)
    return ChangePreview(_describe_movement(movement), doubts), after


def _describe_movement(movement: Movement) -> ev.PendingChange:
    return ev.PendingChange(
        text=movement.describe(),
        step_count=int(movement.changed_mask.any(axis=0).sum()),
        series_count=int(movement.changed_mask.any(axis=1).sum()),
        total_change=movement.total_change,
    )


def _check_movement(command: cmd.Override | cmd.Constraint, movement: Movement) -> tuple[str, ...]:
    """Return why a movement is drastic, if it is."""
    before, changed = movement.before, movement.changed_mask
    members = before.select_series(command.scope)
    if isinstance(command, cmd.Constraint):
        only_rounds = command == cmd.Constraint(whole=True, scope=command.scope)
        share = 0 if only_rounds else changed[members].mean()
        if share > MAX_REWRITTEN_SHARE:
            return (f"The limit would rewrite {share:.0%} of the forecast.",)
    if isinstance(command, cmd.Override) and (command.value == 0 or command.percent == -100):
        return ()
    steps = changed.any(axis=0)
    if isinstance(command, cmd.Override) and (doubt := _check_total(command, movement, members)):
        return (doubt,)
    return _check_values(
        movement.after[members][:, steps].sum(axis=0),
        np.append(np.nansum(before.values[members], axis=0), _sum_series(before, members)),
    )


def _check_total(override: cmd.Override, movement: Movement, members: np.ndarray) -> str:
    """Return a doubt if a value was read for each step but fits the total, or vice versa."""
    current = movement.before.values[members][:, movement.changed_mask.any(axis=0)].sum(axis=0)
    if override.mean or override.value is None:
        return ""
    if len(current) < 2 or min(override.value, current.sum()) <= 0:
        return ""
    to_total, to_step = np.abs(np.log(override.value / np.array([current.sum(), current.mean()])))
    if override.total and to_step < to_total:
        return (
            f"I took {format_number(override.value)} as the period's total; say “each” for every"
            " step."
        )
    if not override.total and len(current) > 2 and to_total < MAX_TOTAL_LOG_RATIO:
        return (
            f"I took {format_number(override.value)} for every step; say “in total” for the period."
        )
    return ""


def _sum_series(forecast: PointForecast, members: np.ndarray) -> Floats:
    history = forecast.get_history()[members]
    return np.asarray(np.nansum(history, axis=0)[~np.isnan(history).all(axis=0)])


def _check_values(values: Floats, reference: Floats) -> tuple[str, ...]:
    """Return a doubt if one of `values` lies far outside the range of `reference`."""
    if not len(reference):
        return ()
    low, high = float(reference.min()), float(reference.max())
    margin = MAX_EXCESS_RATIO * max(high - low, abs(high), abs(low))
    floor = MIN_LEVEL_RATIO * low if low >= 0 else low - margin
    outside = values[(values > high + margin) | ((values < floor) & (values != 0))]
    if not len(outside):
        return ()
    return (
        f"It gives {format_number(outside[np.argmax(np.abs(outside))])}, far outside the usual"
        f" {format_number(low)} to {format_number(high)}.",
    )


def _check_against_history(
    command: cmd.Command, state: State, target: str | None
) -> tuple[str, ...]:
    """Return why a statement is drastic, where there is no forecast yet to try it on."""
    assert state.dataset
    if not isinstance(command, cmd.Override | cmd.Constraint) or not target:
        return ()
    data = state.dataset
    if target not in data.columns:
        return ()
    empty_forecast = PointForecast(data, target, np.array([len(data)]), np.empty((0, 0)))
    members = empty_forecast.select_series(command.scope)
    if isinstance(command, cmd.Override):
        history = _sum_series(empty_forecast, members)
        if command.total or not len(history):
            return ()
        level = float(np.median(history[-RECENT_ROW_COUNT:]))
        shifted = level + abs(level) * (command.percent or 0) / 100 + (command.amount or 0)
        return _check_values(
            np.array([shifted if command.value is None else command.value]), history
        )
    recent = empty_forecast.get_history()[members, : data.get_end_row(target)][
        :, -RECENT_ROW_COUNT:
    ]
    low = -np.inf if command.min is None else command.min
    high = np.inf if command.max is None else command.max
    share = float(((recent < low) | (recent > high)).mean())
    if share > MAX_REWRITTEN_SHARE and command.scope == Scope(keys=command.scope.keys):
        return (f"The limit would have rewritten {share:.0%} of the latest values.",)
    return ()
