"""Builds the report's sections on the analyst's inputs and on data and model versions."""

from itertools import pairwise

from castclaw_gui import __version__
from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.report.comparison import list_interventions
from castclaw_gui.report.document import (
    EVENT_COLUMN,
    LABEL_COLUMN,
    MAX_PRINTED_ROW_COUNT,
    Cell,
    Column,
    ReportTable,
    Section,
)

TIME_COLUMN = Column("Time", "time", "%Y-%m-%d %H:%M")
MAX_PRINTED_STATEMENT_COUNT = 200
HASH_COLUMN = Column("SHA-256", "hash")
CONVERSATION_PAYLOADS = (
    ev.Message, ev.CommandsParsed, ev.ReplySent, ev.QueryAnswered, ev.QuestionAsked,
    ev.RunStopped, ev.FileExported, ev.OutputsDelivered, ev.BriefNoteSet,
)  # fmt: skip
FILE_ROLE_NAMES: dict[ev.FileRole | None, str] = {
    "data": "the data",
    "prior": "your forecast",
    "covariates": "more columns",
    "update": "newer data",
    None: "not said",
}


def build_inputs_section(state: State) -> Section:
    """Return the section with the analyst's messages, the task and the statements."""
    return Section.from_blocks(
        "Inputs",
        _build_intervention_table(state),
        _build_task_table(state),
        _build_statement_table(state),
    )


def _build_intervention_table(state: State) -> ReportTable:
    rows: list[tuple[Cell, ...]] = []
    active_id, printed_indexes = "none", []
    starts = [intervention.id - 1 for intervention in list_interventions(state)]
    for start, end in pairwise([*starts, len(state.events)]):
        previous_id, messages, interpretations = active_id, [], []
        for event in state.events[start:end]:
            match event.payload:
                case ev.Message(text=text):
                    messages.append(f"“{text}”")
                case ev.FileAdded(name=name):
                    messages.append(f"Added {name}.")
                case ev.CommandsParsed(text=text, title=title):
                    interpretations.append(text or title)
                case ev.TaskSet(fresh=True) | ev.DataRead(role="data"):
                    active_id = "none"
                case ev.Forecast(standing="active", number=number):
                    active_id = f"v{number}"
        effect = active_id if previous_id == active_id else f"{previous_id} to {active_id}"
        intervention = state.events[start]
        if any(map(_is_change, state.events[start:end])):
            printed_indexes.append(len(rows))
        rows.append(
            (
                intervention.id,
                intervention.time,
                " ".join(messages),
                "; ".join(interpretations),
                effect,
                intervention.label,
            )
        )
    columns = Column("You"), Column("Read as"), Column("Forecast", "name")
    return ReportTable(
        "What you asked for",
        (EVENT_COLUMN, TIME_COLUMN, *columns, LABEL_COLUMN),
        rows,
        note="Messages that changed nothing are not printed." * (len(printed_indexes) < len(rows)),
        printed_rows=printed_indexes[-MAX_PRINTED_ROW_COUNT:],
    )


def _is_change(event: ev.Event[ev.Payload]) -> bool:
    """Return whether `event` changes the data, the task, a version or the evidence."""
    return not isinstance(event.payload, CONVERSATION_PAYLOADS)


def _build_task_table(state: State) -> ReportTable | None:
    if state.task_event is None or state.dataset is None:
        return None
    task = state.task_event.payload
    rows = [
        (
            setting.name,
            setting.value,
            *(("proposed", "derived analysis") if setting.is_proposed else ("given", "user input")),
        )
        for setting in task.task.list_card_rows(state.dataset.grid)
    ]
    columns = Column("Setting", "name"), Column("Value"), Column("Source", "name"), LABEL_COLUMN
    return ReportTable(
        "Task", columns, rows, note=f"Task {task.number}, set in event {state.task_event.id}."
    )


def _build_statement_table(state: State) -> ReportTable:
    active_ids = set(state.statements.values())
    rows = [
        (
            e.id,
            e.payload.title,
            e.payload.text,
            "in force" if e.id in active_ids else "ended",
            e.label,
        )
        for e in state.list_events(ev.StatementAdded)
    ]
    columns = (
        EVENT_COLUMN,
        Column("Kind", "name"),
        Column("Statement"),
        Column("Status", "name"),
        LABEL_COLUMN,
    )
    in_force = [index for index, row in enumerate(rows) if row[0] in active_ids]
    note = "Those that have ended are not printed." * (len(in_force) < len(rows))
    title = "Constraints, hypotheses and overrides"
    return ReportTable(title, columns, rows, None, note, in_force[-MAX_PRINTED_STATEMENT_COUNT:])


def build_provenance_section(state: State) -> Section:
    """Return the section with the hashes of files, datasets and fits, and software versions."""
    files = [
        (e.id, e.payload.name, FILE_ROLE_NAMES[e.payload.role], e.payload.content, e.label)
        for e in state.list_events(ev.FileAdded)
    ]
    readings = [
        (e.id, e.payload.text, e.payload.dataset, e.label) for e in state.list_events(ev.DataRead)
    ]
    return Section.from_blocks(
        "Data and model versions",
        ReportTable(
            "Files",
            (EVENT_COLUMN, Column("File"), Column("Holds", "name"), HASH_COLUMN, LABEL_COLUMN),
            files,
            printed_rows=slice(-12, None),
        ),
        ReportTable(
            "Data as read",
            (EVENT_COLUMN, Column("Reading"), HASH_COLUMN, LABEL_COLUMN),
            readings,
            printed_rows=slice(-4, None),
        ),
        _build_fit_table(state),
        _build_software_table(state),
    )


def _build_fit_table(state: State) -> ReportTable | None:
    """Return a table of every model fit. The PDF includes only each model's latest."""
    if state.dataset is None:
        return None
    rows: list[tuple[Cell, ...]] = []
    latest_index_by_model: dict[str, int] = {}
    for event in state.events:
        if isinstance(event.payload, ev.TaskSet):
            task = event.payload
        elif isinstance(event.payload, ev.ModelRun) and event.payload.fits:
            fits, axis = event.payload.fits, TimeAxis(state.blobs.load_dataset(task.dataset).grid)
            for fit, cutoff_label in zip(
                fits, axis.format_labels([f.cutoff - 1 for f in fits]), strict=True
            ):
                latest_index_by_model[fit.model] = len(rows)
                hash_source = "model file" if fit.onnx else "the fit"
                name = f"{fit.model}\n{fit.summary}".strip()
                training_end = cutoff_label if fit.cutoff else "needs no fit"
                rows.append(
                    (event.id, name, training_end, hash_source, fit.onnx or fit.key, event.label)
                )
    latest_indexes = set(latest_index_by_model.values())
    rows = [
        row for _, row in sorted(enumerate(rows), key=lambda item: item[0] not in latest_indexes)
    ]
    columns = Column("Model"), Column("Fitted on data to", "name"), Column("Hash of", "name")
    note = "The latest fit of each model comes first."
    return ReportTable(
        "Model fits",
        (EVENT_COLUMN, *columns, HASH_COLUMN, LABEL_COLUMN),
        rows,
        None,
        note,
        slice(len(latest_indexes)),
    )


def _build_software_table(state: State) -> ReportTable:
    language_models = {
        (exchange.model, exchange.digest): None
        for event in state.events
        if isinstance(event.payload, ev.CommandsParsed | ev.AdviceReceived | ev.ReplySent)
        for exchange in event.payload.exchanges
    }
    models = [f"{name} ({digest}); it supplied no number" for name, digest in language_models]
    rows = [
        ("Report written by", f"CastClaw {__version__}"),
        *(("Language model", text) for text in models or ["none took part"]),
    ]
    return ReportTable(
        "Software", (Column("Part", "name"), Column("Version")), rows, "derived analysis"
    )
