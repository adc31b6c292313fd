"""Classifies commands by what they may change."""

from collections.abc import Sequence

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain import operations as op
from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.planning.export_layout import SaveLayout
from castclaw_gui.domain.query import Query

ReadOnlyCommand = (
    Query | cmd.QuestionCommand | cmd.CompareScenarios | op.ShowPlot | op.OpenView | op.Backtest
)
"""The commands that only show something."""

BookkeepingCommand = (
    op.DefineBlock
    | op.SetFiscalYear
    | op.NameVersion
    | op.Export
    | op.WindowAction
    | op.Verify
    | ReviewExceptions
    | SaveLayout
)
"""The commands that have an effect, but never need the agent to run."""


def is_immediate(command: cmd.Command) -> bool:
    """Return whether `command` is carried out even while the message's changes are pending."""
    return isinstance(command, ReadOnlyCommand | cmd.Stop | cmd.SqlCommand | cmd.Search)


def is_read_only(commands: Sequence[cmd.Command]) -> bool:
    """Return whether there are `commands`, and all of them only show something."""
    return bool(commands) and all(isinstance(command, ReadOnlyCommand) for command in commands)


def needs_run(commands: Sequence[cmd.Command]) -> bool:
    """Return whether the agent's run follows `commands`. With none, an unfinished run resumes."""
    return not commands or not all(
        isinstance(command, ReadOnlyCommand | BookkeepingCommand) for command in commands
    )
