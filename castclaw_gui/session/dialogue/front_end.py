"""What a session needs from the layers above it to carry out a message."""

from collections.abc import Callable
from dataclasses import dataclass

from castclaw_gui.domain.operations import Export, OpenView, ShowPlot, WindowAction
from castclaw_gui.domain.query import SERIES_GROUP, Query
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.session.dialogue.answer_table import AnswerTable


@dataclass(frozen=True)
class GroupedAnswer:
    """An answer with rows for many series or groups of them, which the series grid shows."""

    answer: ev.QueryAnswered
    table: AnswerTable


def has_series_groups(query: Query, state: State) -> bool:
    """Return whether `query` gives rows for each of many series, or for groups of them."""
    parts = state.dataset and state.dataset.parts
    if not (parts and state.task and state.task.by):
        return False
    is_grouped = not {SERIES_GROUP, *parts.dimensions}.isdisjoint(query.group_by)
    return is_grouped or bool(query.review or query.service_level)


type ViewRequest = ShowPlot | OpenView | WindowAction | Export | GroupedAnswer
"""What only a window can do. An `Export` is of its chart, to a path that has been checked."""


@dataclass(frozen=True)
class FrontEnd:
    """The callbacks of a session. They are called for a live request only, never on opening."""

    on_sentence: Callable[[str], None] = lambda _: None
    """Is given each sentence of an answer as the language model words it."""
    on_view: Callable[[ViewRequest], None] | None = None
    """None if there is no window."""
    render_export: Callable[[Export], bytes] | None = None
    """Returns the content of a table or a report."""
