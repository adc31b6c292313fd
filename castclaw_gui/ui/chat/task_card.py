"""The settings on the task card: those that matter, with the rest folded."""

from collections.abc import Sequence

from PySide6.QtCore import QCoreApplication, Qt
from PySide6.QtWidgets import QGridLayout

from castclaw_gui.domain.task import TaskCardRow
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.ui.layouts import LayoutItem, create_grid_layout
from castclaw_gui.ui.panes.disclosure import Disclosure
from castclaw_gui.ui.widgets import create_label

MAIN_FIELDS = frozenset(
    {
        "by", "issued_at", "granularity", "aggregate", "known", "country", "calendars",
        "value_edits", "prior_column", "other_priors", "reference", "cumulative",
    }
)  # fmt: skip
"""The fields that show unfolded where the task uses them, even if they were only proposed."""
TITLE_FIELDS = "target", "horizon"
"""The fields that the card's title states."""


def build_task_items(state: State, event_id: int, task_set: ev.TaskSet) -> list[LayoutItem]:
    """Return the main settings or, for a later task, the changed ones; then the others, folded."""
    task, grid = task_set.task, state.blobs.load_dataset(task_set.dataset).grid
    rows = task.list_card_rows(grid)
    if earlier := state.get_state_at(event_id - 1).task:
        earlier_values = {(row.field, row.value) for row in earlier.list_card_rows(grid)}
        main = [row for row in rows if (row.field, row.value) not in earlier_values]
    else:
        stated_fields = state.get_state_at(event_id).settings.model_dump(exclude_defaults=True)
        used_fields = {field for field in MAIN_FIELDS if getattr(task, field)}
        main = [row for row in rows if row.field in used_fields or row.field in stated_fields]
    main = [row for row in main if row.field not in TITLE_FIELDS]
    note = QCoreApplication.translate("TaskCard", "* proposed: you did not set it")
    folded = _create_grid([row for row in rows if row not in main])
    title = QCoreApplication.translate("TaskCard", "Other settings")
    if any(row.is_proposed for row in main):
        return [_create_grid(main), create_label(note, "muted"), Disclosure(title, folded)]
    return [_create_grid(main), Disclosure(title, folded, create_label(note, "muted"))]


def _create_grid(rows: Sequence[TaskCardRow]) -> QGridLayout:
    grid = create_grid_layout(8, 1)
    grid.setColumnStretch(1, 1)
    for index, row in enumerate(rows):
        value = create_label(row.value + " *" * row.is_proposed)
        value.setAccessibleName(row.name)
        name = create_label(row.name, "muted", is_wrapped=False)
        grid.addWidget(name, index, 0, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(value, index, 1)
    return grid
