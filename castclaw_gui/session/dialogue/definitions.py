"""Named blocks and the fiscal year: each is asked for once, and then remembered."""

import calendar
from collections.abc import Iterator, Mapping, Sequence

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.calendars.block import OFF_PEAK, PEAK, Block, find_block
from castclaw_gui.domain.operations import DefineBlock, SetFiscalYear, describe_block
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.question import Choice, Question
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError

Definition = DefineBlock | SetFiscalYear

OFFERED_END_MONTHS = 12, 3, 6, 9
WORKING_DAYS = tuple(range(5))
OFFERED_PATTERNS = {
    "morning": ((6, 10, ()), (7, 12, ())),
    "evening": ((17, 21, ()), (18, 22, ())),
    "night": ((22, 6, ()), (0, 6, ())),
    "": ((8, 20, ()), (8, 20, WORKING_DAYS), (7, 23, WORKING_DAYS)),
}
"""The start hour, end hour and weekdays that are offered for a block whose key has the word."""


def build_definition_event(definition: Definition) -> ev.BlockDefined | ev.FiscalYearSet:
    """Return the payload that records `definition`."""
    if isinstance(definition, SetFiscalYear):
        text = f"The fiscal year ends in {calendar.month_name[definition.end_month]}."
        return ev.FiscalYearSet(title="Fiscal year", text=text, end_month=definition.end_month)
    block = definition.block
    if not (block.key and block.is_defined):
        raise InvalidInputError("A block needs a name, and hours, weekdays or months.")
    return ev.BlockDefined(title="Block", text=f"Defined {describe_block(block)}.", block=block)


def resolve_blocks(commands: Sequence[cmd.Command], state: State) -> list[cmd.Command]:
    """Return `commands` with each block name in a scope replaced by its definition, if known."""
    blocks = _merge_blocks(commands, state)
    return [
        command.model_copy(
            update={
                field: scope.model_copy(update={"block": block})
                for field, scope in _iter_undefined_scopes(command)
                if scope.block and (block := find_block(scope.block.name, blocks))
            }
        )
        for command in commands
    ]


def build_definition_question(
    commands: Sequence[cmd.Command], doubts: Sequence[str], state: State
) -> ev.QuestionAsked | None:
    """Return the question for the first term that `commands` lack, in which they wait, or None."""
    blocks = _merge_blocks(commands, state)
    names = (
        name for c in commands for name in _list_block_names(c) if not find_block(name, blocks)
    )
    has_fiscal_year = state.fiscal_year_end_month or any(
        isinstance(command, SetFiscalYear) for command in commands
    )
    if name := next(names, None):
        name = PEAK.name if Block(name=name).key == OFF_PEAK.key else name
        text, options = f"Which hours are “{name}”?", dict(_iter_block_options(name))
    elif not has_fiscal_year and any(map(_needs_fiscal_year, commands)):
        text, options = "In which month does your fiscal year end?", dict(_iter_month_options())
    else:
        return None
    text += " Choose or type your own; the project remembers it."
    waiting = tuple(c for c in commands if doubts or not isinstance(c, Definition))
    return ev.QuestionAsked(
        title="Question",
        text=text,
        about="message",
        question=Question(text=text, choices=tuple(options)),
        commands=tuple((definition,) for definition in options.values()),
        waiting=("", waiting),
        doubts=tuple(doubts),
    )


def get_requested_definition(asked: ev.QuestionAsked) -> Definition | None:
    """Return an example of the definition that `asked` requests, or None if it requests none."""
    first = asked.commands[0][0] if asked.commands and asked.commands[0] else None
    return first if isinstance(first, Definition) and not asked.pending else None


def is_defined_by(asked: ev.QuestionAsked, commands: Sequence[cmd.Command]) -> bool:
    """Return whether one of `commands` gives the definition that `asked` requests."""
    requested = get_requested_definition(asked)
    return requested is not None and any(
        _get_term(command) == _get_term(requested)
        for command in commands
        if isinstance(command, Definition)
    )


def complete_definition(message: str, requested: Definition) -> str:
    """Return the sentence that a bare answer, such as "8-20", abbreviates."""
    if isinstance(requested, SetFiscalYear):
        return f"the fiscal year ends in {message}"
    return f"{requested.block.name} is {message}"


def _get_term(definition: Definition) -> str | None:
    return definition.block.key if isinstance(definition, DefineBlock) else None


def _merge_blocks(commands: Sequence[cmd.Command], state: State) -> Mapping[str, Block]:
    return state.blocks | {c.block.key: c.block for c in commands if isinstance(c, DefineBlock)}


def _iter_undefined_scopes(command: cmd.Command) -> Iterator[tuple[str, Scope]]:
    for field, value in command:
        if isinstance(value, Scope) and value.block and not value.block.is_defined:
            yield field, value


def _list_block_names(command: cmd.Command) -> list[str]:
    names = [scope.block.name for _, scope in _iter_undefined_scopes(command) if scope.block]
    if isinstance(command, Query):
        names += filter(None, (*command.blocks, command.compare_block))
    return names


def _needs_fiscal_year(command: cmd.Command) -> bool:
    if not isinstance(command, Query) or command.fiscal_year_end:
        return False
    is_per_fiscal_period = command.per in ("fiscal_quarter", "fiscal_year")
    return bool(command.fiscal_year or command.fiscal_quarter or is_per_fiscal_period)


def _iter_block_options(name: str) -> Iterator[tuple[Choice, Definition]]:
    key = Block(name=name).key
    for start, end, weekdays in next(p for word, p in OFFERED_PATTERNS.items() if word in key):
        hours = tuple(sorted((start + offset) % 24 for offset in range((end - start) % 24)))
        days = "Monday to Friday" if weekdays else "every day"
        choice = Choice(
            label=f"{start:02}:00 to {end:02}:00, {days}",
            value=f"{start}-{end}" + " on weekdays" * bool(weekdays),
        )
        yield choice, DefineBlock(block=Block(name=name, hours=hours, weekdays=weekdays))


def _iter_month_options() -> Iterator[tuple[Choice, Definition]]:
    for month in OFFERED_END_MONTHS:
        name = calendar.month_name[month]
        yield Choice(label=name, value=name), SetFiscalYear(end_month=month)
