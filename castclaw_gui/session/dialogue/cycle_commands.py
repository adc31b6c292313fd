"""Records reviews of exceptions and saved layouts, and what an update changed."""

from contextlib import suppress

from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.planning.export_layout import ExportLayout
from castclaw_gui.domain.query import SERIES_GROUP, Query
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.query.cycle import exceptions, layouts
from castclaw_gui.query.cycle.cycles import find_last_cycle
from castclaw_gui.query.pivot.nodes import get_default_levels
from castclaw_gui.query.series_groups import group_series
from castclaw_gui.session.dialogue.query_answers import record_answer
from castclaw_gui.session.dialogue.version_names import MAX_NAME_LENGTH
from castclaw_gui.system.errors import InvalidInputError

MAX_CHANGE_ROW_COUNT = 10


def record_review(record: Record, command: ReviewExceptions, cause: int) -> None:
    """Record that the listed exceptions in the scope of `command` are reviewed, or open again."""
    state = record.state
    if not (results := load_series_results(state)):
        raise InvalidInputError("There are no exceptions without a forecast of many series.")
    if command.is_reviewed:
        listed = exceptions.list_exceptions(state, command.scope)
        causes = {e.key: e.cause for e in listed if not e.is_reviewed}
    else:
        codes = group_series(results.parts, command.scope, ()).partition.codes
        selected = {key for key, code in zip(results.parts.keys, codes, strict=True) if code >= 0}
        marked = {key: review[0] for key, review in exceptions.list_reviews(state).items()}
        marked |= {e.key: e.cause for e in exceptions.list_candidates(state) if e.is_reviewed}
        causes = {key: code for key, code in marked.items() if key in selected}
    if not causes:
        status = "open" if command.is_reviewed else "reviewed"
        text = f"There is no {status} exception {command.scope.describe()}".strip() + "."
        record.add_event(ev.ReplySent(title="Note", text=text), cause)
        return
    title = "Reviewed" if command.is_reviewed else "Open again"
    names = format_name_list(map(" / ".join, causes), 3)
    reviewed = ev.ExceptionsReviewed(
        title=title,
        text=f"{title}: {names}." + " That holds until the cause changes." * command.is_reviewed,
        causes=tuple(causes.items()),
        is_reviewed=command.is_reviewed,
    )
    record.add_event(reviewed, cause)


def save_layout(record: Record, layout: ExportLayout, cause: int) -> None:
    """Record `layout`. Raise `InvalidInputError` if it does not fit the active forecast."""
    name = " ".join(layout.name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InvalidInputError(f"A layout's name has 1 to {MAX_NAME_LENGTH} characters.")
    layout = layouts.resolve_layout(record.state, layout.model_copy(update={"name": name}))
    table = layouts.compute_layout_table(record.state, layout)
    text = (
        f"Saved the layout “{name}”: {format_count(len(layout.columns), 'column')}, for"
        f" {format_count(table.group_count, 'group')} and"
        f" {format_count(len(table.times), 'period')}."
    )
    record.add_event(ev.LayoutSaved(title="Layout", text=text, layout=layout), cause)


def report_update(record: Record) -> None:
    """After the first complete run on updated data, say what changed since the last frozen cycle.

    Reviews whose cause has changed or gone are withdrawn. At any other time, do nothing.
    """
    state = record.state
    update, stop, active = state.find_last_event(ev.DataRead), state.stop_event, state.active
    if not (update and update.payload.role == "update" and stop and active):
        return
    stops = [e for e in state.list_events(ev.RunStopped, update.id) if e.payload.stop != "user"]
    later_id = state.get_last_id(ev.Message, ev.DataRead, ev.QueryAnswered, ev.ExceptionsReviewed)
    is_first_run = stops == [stop] and active.task.id > update.id
    if not is_first_run or later_id > stop.id or update.payload.restores:
        return
    if find_last_cycle(state, active):
        parts = state.load_version_dataset(active).parts
        keys = get_default_levels(parts) if parts and active.task.payload.task.by else ()
        group_by = keys[:1] if len(keys) > 1 else (SERIES_GROUP,) * len(keys)
        query = Query(review="changes", group_by=group_by, limit=MAX_CHANGE_ROW_COUNT)
        # A cycle on other steps or keys cannot be compared, which is no fault of the update.
        with suppress(InvalidInputError):
            record_answer(record, query, stop.id)
    _withdraw_lapsed_reviews(record, stop.id)


def _withdraw_lapsed_reviews(record: Record, cause: int) -> None:
    if not (reviews := exceptions.list_reviews(record.state)):
        return
    lasting = {
        e.key
        for e in exceptions.list_candidates(record.state)
        if e.is_reviewed and e.cause not in exceptions.CYCLE_CAUSES
    }
    if causes := tuple((key, review[0]) for key, review in reviews.items() if key not in lasting):
        text = f"{format_count(len(causes), 'review')} lapsed, as the cause has changed or gone."
        lapsed = ev.ExceptionsReviewed(
            title="Reviews lapsed", text=text, causes=causes, is_reviewed=False
        )
        record.add_event(lapsed, cause, "derived analysis")
