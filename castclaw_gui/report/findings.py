"""Builds the report's sections on evidence, accuracy and the decision."""

from collections.abc import Iterator
from dataclasses import replace

from castclaw_gui.agent.checks.registry import CHECKS
from castclaw_gui.charts import backtest_charts
from castclaw_gui.charts.contribution_chart import build_contribution_chart
from castclaw_gui.charts.diagnostic_charts import build_figure_chart
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.report.comparison import EVIDENCE_PAYLOADS, get_current_evidence
from castclaw_gui.report.document import (
    EVENT_COLUMN,
    LABEL_COLUMN,
    MAX_PRINTED_ROW_COUNT,
    Block,
    ChartBlock,
    Column,
    ReportTable,
    Section,
    TextBlock,
    create_chart_block,
)
from castclaw_gui.report.inputs import HASH_COLUMN, TIME_COLUMN
from castclaw_gui.session.dialogue.answer_table import format_answer

MAX_CHART_COUNT = 6
SEVERITY_NAMES = {"ok": "ok", "doubt": "doubt", "warning": "warning", "escalate": "escalated"}
REVIEW_TOPICS = ("last forecast", "track record", "change")
STOP_REASON_NAMES = {
    "little_value": "little value",
    "needs_expert": "needs an expert",
    "user": "by you",
}
METRIC_DESCRIPTIONS = {
    "mae": "MAE, the mean absolute error",
    "rmse": "RMSE, the root mean squared error",
    "mse": "MSE, the mean squared error",
    "mase": "MASE, the MAE as a share of seasonal naive's on the history",
    "wape": "WAPE, the absolute errors as a share of the actuals, in %",
    "mape": "MAPE, the mean absolute percentage error, in %",
    "smape": "sMAPE, the symmetric MAPE, in %",
    "pinball": "Pinball loss, averaged over the deciles",
    "bias": "Bias, the mean of forecast less actual",
    "coverage": "Actuals inside the 80% band, in %",
    "daily_accuracy": "Daily accuracy, in %",
    "peak_error": "Error in the size of the daily peak",
    "peak_hours_off": "Error in the time of the daily peak, in hours",
}


def build_evidence_section(state: State) -> Section:
    """Return the section with the findings, their charts and the actions taken."""
    current = list(get_current_evidence(state).values())
    current_ids = {event.id for event in current}
    earlier = [
        e
        for e in state.events
        if isinstance(e.payload, EVIDENCE_PAYLOADS) and e.id not in current_ids
    ]
    columns = (
        EVENT_COLUMN,
        Column("Subject", "name"),
        Column("Result", "name"),
        Column("Finding"),
        LABEL_COLUMN,
    )
    current_texts = {event.payload.text for event in current}
    doubt_indexes = {
        event.payload.check: index
        for index, event in enumerate(earlier)
        if isinstance(event.payload, ev.CheckCompleted)
        and event.payload.severity != "ok"
        and event.payload.text not in current_texts
    }
    actions = [
        (e.id, e.payload.text, e.cause, e.label) for e in state.list_events(ev.ActionStarted)
    ]
    answers = [
        (
            e.id,
            format_answer(p) if isinstance(p := e.payload, ev.QueryAnswered) else p.text,
            e.label,
        )
        for e in state.list_events_of_types((ev.ReplySent, ev.QueryAnswered))
    ]
    figures = [
        ChartBlock(build_figure_chart(e.payload.figure), e.label)
        for e in current
        if e.payload.figure
    ]
    return Section.from_blocks(
        "Evidence",
        ReportTable(
            "Current evidence",
            columns,
            [_build_finding_row(event) for event in current],
            printed_rows=[i for i, event in enumerate(current) if not _is_repeated(state, event)][
                -MAX_PRINTED_ROW_COUNT:
            ],
        ),
        *figures[-MAX_CHART_COUNT:],
        *(
            block
            for event in current[-30:]
            if not _is_repeated(state, event)
            for block in _build_analysis_blocks(event)
        ),
        create_chart_block(build_contribution_chart(state), "derived analysis"),
        ReportTable(
            "Actions taken",
            (EVENT_COLUMN, Column("Action"), replace(EVENT_COLUMN, name="Cause"), LABEL_COLUMN),
            actions,
            printed_rows=slice(-20, None),
        ),
        ReportTable(
            "Earlier evidence",
            columns,
            [_build_finding_row(e) for e in earlier],
            None,
            "Later findings replaced these.",
            list(doubt_indexes.values())[-8:],
        ),
        ReportTable(
            "Notes and answers",
            (EVENT_COLUMN, Column("Text"), LABEL_COLUMN),
            answers,
            printed_rows=(),
        ),
    )


def _is_repeated(state: State, event: ev.Event[ev.Payload]) -> bool:
    """Return whether the summary or the track record prints what `event` says."""
    payload = event.payload
    is_review = isinstance(payload, ev.AnalysisCompleted) and payload.topic in REVIEW_TOPICS
    return is_review or payload.text in state.warnings


def _build_analysis_blocks(event: ev.Event[ev.Payload]) -> Iterator[Block]:
    payload = event.payload
    if isinstance(payload, ev.AnalysisCompleted) and payload.code:
        yield TextBlock(f"The code of event {event.id}", payload.code, event.label)
    if isinstance(payload, ev.AnalysisCompleted) and len(payload.table) > 1:
        names, *rows = payload.table
        columns = (
            Column(
                str(name),
                "text" if any(isinstance(row[index], str) for row in rows) else "number",
                is_printed=index < 6,
            )
            for index, name in enumerate(names)
        )
        yield ReportTable(payload.title, tuple(columns), rows, event.label, printed_rows=slice(20))


def _build_finding_row(event: ev.Event[ev.Payload]) -> tuple[int, str, str, str, str]:
    payload = event.payload
    subject, result = payload.title, ""
    if isinstance(payload, ev.CheckCompleted):
        # The checks of many series are not in the registry, and their codes are their names.
        subject = CHECKS[payload.check].title if payload.check in CHECKS else payload.check
        result = SEVERITY_NAMES[payload.severity]
    return event.id, subject[:1].upper() + subject[1:], result, payload.text, event.label


def build_accuracy_section(state: State) -> Section:
    """Return the section with the active version's metrics and error charts."""
    windows = backtest_charts.get_scored_windows(state)
    if windows is None:
        return Section.from_blocks("Accuracy")
    scores = {"Validation": windows.version.forecast.scores}
    if state.score_event:
        scores["Held out"] = state.score_event.payload.scores
    rows = [
        (text, *(metric_values.get(name) for metric_values in scores.values()))
        for name, text in METRIC_DESCRIPTIONS.items()
        if any(name in metric_values for metric_values in scores.values())
    ]
    subject = "the total of " * bool(windows.version.task.payload.task.by)
    title = f"Error of {subject}{windows.version.label}"
    columns = Column("Measure"), *(Column(name, "number") for name in scores)
    note = "The run saw the validation windows, so they flatter a revision that was picked on them."
    charts = (
        backtest_charts.build_window_chart(windows, -1),
        backtest_charts.build_error_chart(windows, "step"),
        backtest_charts.build_error_chart(windows, "weekday")
        or backtest_charts.build_residual_chart(windows),
        backtest_charts.build_coverage_chart(windows),
    )
    return Section.from_blocks(
        "Accuracy",
        ReportTable(title, columns, rows, "derived analysis", note),
        *(create_chart_block(chart, "derived analysis") for chart in charts),
    )


def build_decision_section(state: State) -> Section:
    """Return the section with the stops, warnings, open questions and exported files."""
    stops = [
        (
            e.id,
            e.time,
            e.payload.decision,
            STOP_REASON_NAMES.get(e.payload.stop, e.payload.stop),
            e.payload.text,
            e.label,
        )
        for e in state.list_events(ev.RunStopped)
    ]
    turning_indexes = [
        index
        for index, row in enumerate(stops[:-1])
        if not index or row[2:4] != stops[index - 1][2:4]
    ]
    columns = Column("Decision", "name"), Column("Stop", "name"), Column("Reason")
    warnings = [(text, "derived analysis") for text in state.warnings]
    questions = [(e.id, e.payload.text, e.label) for e in state.questions]
    exported_files = [
        (e.id, e.payload.name, e.payload.sha256, e.label)
        for e in state.list_events(ev.FileExported)
    ]
    return Section.from_blocks(
        "Decision and warnings",
        ReportTable(
            "Stopping decisions",
            (EVENT_COLUMN, TIME_COLUMN, *columns, LABEL_COLUMN),
            stops,
            note="The summary has the last. Of a series of equal decisions, this prints the first.",
            printed_rows=turning_indexes[-12:],
        ),
        ReportTable("Warnings", (Column("Warning"), LABEL_COLUMN), warnings, printed_rows=()),
        ReportTable(
            "Open questions",
            (EVENT_COLUMN, Column("Question"), LABEL_COLUMN),
            questions,
            printed_rows=(),
        ),
        ReportTable(
            "Files written",
            (EVENT_COLUMN, Column("File"), HASH_COLUMN, LABEL_COLUMN),
            exported_files,
            printed_rows=slice(-12, None),
        ),
    )
