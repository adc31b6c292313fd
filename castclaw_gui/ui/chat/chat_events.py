"""Selects the events that get a card in the chat."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from castclaw_gui.domain.commands import Search
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.cycles import find_last_cycle
from castclaw_gui.query.status.movement import find_edit_stop_ids
from castclaw_gui.report.comparison import list_interventions

Event = ev.Event[ev.Payload]
CHAT_EVENT_TYPES = (
    ev.Message,
    ev.DataRead,
    ev.TaskSet,
    ev.StatementAdded,
    ev.StatementWithdrawn,
    ev.QuestionAsked,
    ev.ReplySent,
    ev.HypothesisTested,
    ev.AnalysisCompleted,
    ev.RunStopped,
    ev.FileExported,
    ev.ForecastSubmitted,
    ev.LibraryItemRetrieved,
    ev.QueryAnswered,
    ev.BlockDefined,
    ev.FiscalYearSet,
    ev.VersionNamed,
    ev.ExceptionsReviewed,
    ev.LayoutSaved,
    ev.OutputsDelivered,
    ev.OutputsRemembered,
    ev.SourcePatternSet,
)
STATEMENT_TYPES = ev.StatementAdded, ev.StatementWithdrawn
MAX_STATEMENT_CARD_COUNT = 5
"""A paste or a file has a statement for each cell. With more than this, none gets a card."""
RECAP_REQUEST_COUNT = 3
"""The number of latest requests that the chat of a project shows when it is opened."""


def list_chat_events(state: State, after: int) -> list[Event]:
    """Return the events that have a card, and whose id is above `after`."""
    replied_ids = {event.cause for event in state.list_events(ev.ReplySent, after)}
    message = state.get_state_at(after).find_last_event(ev.Message) if after else None
    candidates = state.list_events_of_types(CHAT_EVENT_TYPES, message.id - 1 if message else after)
    statement_counts = Counter(e.cause for e in candidates if type(e.payload) in STATEMENT_TYPES)
    hidden_ids = {
        *find_edit_stop_ids(state),
        *_find_repeated_notice_ids(state),
        *_iter_repeated_test_ids(state),
        *_list_first_track_record_ids(state),
        *_iter_tabulated_change_ids(state, after),
        *(event.id for group in group_lapses(state).values() for event in group[1:]),
    }
    events, is_from_widget, is_search = [], False, False
    search_ids = {
        event.cause
        for event in state.list_events(ev.CommandsParsed, message.id if message else after)
        if any(isinstance(command, Search) for command in event.payload.commands)
    }
    for event in candidates:
        match event.payload:
            case ev.Message(source=source):
                is_from_widget, is_search = source != "chat", event.id in search_ids
            case ev.StatementAdded() | ev.StatementWithdrawn() if event.label == "user input":
                if is_from_widget and statement_counts[event.cause] > MAX_STATEMENT_CARD_COUNT:
                    continue
            case ev.LibraryItemRetrieved(rule=None, written=None) if not is_search:
                continue
            case ev.QueryAnswered(is_intermediate=True):
                continue
            case ev.FileExported() if event.id in replied_ids:
                continue
        if event.id > after and event.id not in hidden_ids:
            events.append(event)
    return events


def group_lapses(state: State) -> dict[int | None, list[ev.Event[ev.StatementWithdrawn]]]:
    """Return the withdrawals that the analyst did not ask for, by cause. A group has one card."""
    groups = defaultdict(list)
    for event in state.list_events(ev.StatementWithdrawn):
        if event.label != "user input":
            groups[event.cause].append(event)
    return groups


def _iter_tabulated_change_ids(state: State, after: int) -> Iterator[int]:
    """Yield the id of each review of an update's change that a frozen cycle's table repeats."""
    for event in state.list_events(ev.AnalysisCompleted, after):
        if event.payload.topic == "change":
            earlier = state.get_state_at(event.id)
            if earlier.task and earlier.task.by and earlier.active:
                yield from [event.id] * bool(find_last_cycle(earlier, earlier.active))


def _list_first_track_record_ids(state: State) -> list[int]:
    """Return the id of the first track record, which repeats the review of its one forecast."""
    events = state.list_events(ev.AnalysisCompleted)
    return [event.id for event in events if event.payload.topic == "track record"][:1]


def _iter_repeated_test_ids(state: State) -> Iterator[int]:
    """Yield the id of each test that only confirms the outcome that an earlier task gave."""
    outcomes, earlier_outcomes = set[tuple[object, str]](), set[tuple[object, str]]()
    for event in state.list_events_of_types((ev.TaskSet, ev.HypothesisTested)):
        if isinstance(test := event.payload, ev.HypothesisTested):
            outcomes.add((test.statement, test.outcome))
            if (test.statement, test.outcome) in earlier_outcomes:
                yield event.id
        else:
            outcomes, earlier_outcomes = set(), outcomes


def _find_repeated_notice_ids(state: State) -> set[int]:
    """Return the ids of the notices that precede a statement, and were given before."""
    first_ids: dict[str, int] = {}
    return {
        event.id
        for event in state.list_events(ev.ReplySent)
        if first_ids.setdefault(event.payload.text, event.id) < event.id < len(state.events)
        and isinstance(state.events[event.id].payload, ev.StatementAdded)
    }


def select_recap_events(state: State, events: list[Event]) -> list[Event]:
    """Return those of `events` that belong to the latest requests, then any open question."""
    request_ids = [event.id for event in list_interventions(state)]
    if len(request_ids) <= RECAP_REQUEST_COUNT:
        return events
    # What preceded the latest file is out of date.
    data_request_ids = [i for i in request_ids if i <= state.get_last_id(ev.DataRead)]
    start_id = max(request_ids[-RECAP_REQUEST_COUNT], *data_request_ids[-1:], 0)
    return [
        *(event for event in events if event.id >= start_id),
        *(state.events[event.id - 1] for event in state.questions if event.id < start_id),
    ]
