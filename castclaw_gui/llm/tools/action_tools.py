"""The tools that operate the application, or set the agent to work."""

from typing import get_args

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain import operations as op
from castclaw_gui.domain.scope import Scope
from castclaw_gui.llm.tools.message_values import MessageValues
from castclaw_gui.llm.tools.tool import Choices, Tool, offer_words

MAX_NAME_WORD_COUNT = 5


def _list_names(values: MessageValues) -> Choices:
    """Return each ending of the message that is short enough to be a version's name."""
    words = values.message.strip(" .!").split()
    starts = range(max(len(words) - MAX_NAME_WORD_COUNT, 1), len(words))
    names = (" ".join(words[start:]).strip("\"'“”") for start in starts)
    return {name: name for name in names if name}


def _build_plot(values: MessageValues) -> cmd.Command:
    versions = tuple(f"v{number}" for number in values.get_quoted_values("VER").values())
    columns = tuple(values.named_columns)
    scope = next(iter(values.get_scopes().values()), Scope())
    if versions or columns:
        return op.ShowPlot(versions=versions, columns=columns, mode="add", scope=scope)
    return op.ShowPlot(scope=scope)


ACTION_TOOLS = (
    Tool(
        "export",
        lambda _, format: op.Export(format=format),
        {"format": offer_words(*get_args(op.ExportFormat), is_optional=True)},
    ),
    Tool("submit", lambda _: cmd.Submit()),
    Tool("name", lambda _, name: op.NameVersion(name=name), {"name": _list_names}),
    Tool("plot", _build_plot),
    Tool(
        "open",
        lambda _, view: op.OpenView(view=view),
        {"view": offer_words(*get_args(op.ViewName))},
    ),
    Tool(
        "check",
        lambda _, check: cmd.CheckCommand(check=check),
        {"check": offer_words(*get_args(cmd.CheckName), is_optional=True)},
    ),
    Tool("backtest", lambda _: op.Backtest()),
    Tool("verify", lambda _: op.Verify()),
    Tool("update", lambda _: op.Update()),
    Tool("stop", lambda _: cmd.Stop()),
)
