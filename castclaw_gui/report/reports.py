"""Builds the execution report of a whole record, and the report of one intervention."""

from castclaw_gui.domain.formatting import format_count
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.report import findings, inputs, series_section, tested_forecasts
from castclaw_gui.report.comparison import InterventionComparison
from castclaw_gui.report.cycle_section import build_cycle_section
from castclaw_gui.report.document import (
    EVENT_COLUMN,
    LABEL_COLUMN,
    Column,
    Report,
    ReportTable,
    Section,
    TextBlock,
    create_chart_block,
)
from castclaw_gui.report.summary import build_summary_section, format_heading, get_forecast_label
from castclaw_gui.report.track_record_tables import build_track_record_section
from castclaw_gui.report.value_format import round_quantities
from castclaw_gui.report.value_tables import build_values_section
from castclaw_gui.system.errors import InvalidInputError


def build_execution_report(state: State, decimals: int | None = None) -> Report:
    """Return the report of every event in `state`, with forecasts rounded to any `decimals`."""
    if not state.events:
        raise InvalidInputError("There is nothing to report yet; add a file first.")
    sections: tuple[Section, ...] = (
        build_summary_section(state, decimals),
        build_values_section(state, decimals),
        series_section.build_series_section(state, decimals),
        tested_forecasts.build_tested_forecasts_section(state),
        findings.build_accuracy_section(state),
        build_track_record_section(state),
        build_cycle_section(state),
        findings.build_evidence_section(state),
        findings.build_decision_section(state),
        inputs.build_inputs_section(state),
        inputs.build_provenance_section(state),
        _build_record_section(state, 0, ()),
    )
    if decimals is not None:
        sections = tuple(round_quantities(section, decimals) for section in sections)
    return _assemble_report("Execution report", *format_heading(state), sections, state)


def build_comparison_report(comparison: InterventionComparison) -> Report:
    """Return the before-and-after report of the intervention in `comparison`."""
    intervention, after = comparison.intervention, comparison.after
    message = next(iter(after.list_events(ev.Message, intervention.id - 1)), None)
    intervention_text = f"“{message.payload.text}”" if message else intervention.payload.title
    summary_section = Section.from_blocks(
        "Summary",
        TextBlock("The intervention", intervention_text, intervention.label),
        TextBlock("What became of the forecast", comparison.summary, "derived analysis"),
        create_chart_block(comparison.chart, get_forecast_label(after.active), is_wide=True),
        create_chart_block(comparison.difference, "derived analysis", is_wide=True),
    )
    columns = Column("Change", "name"), Column("Before"), Column("After"), LABEL_COLUMN
    placeholder_rows = [("same", "None.", "None.", "derived analysis")]
    tables = (
        ReportTable(
            topic,
            columns,
            [(p.change, p.before, p.after, p.label) for p in pairs] or placeholder_rows,
            has_sheet=bool(pairs),
        )
        for topic, pairs in comparison.topics.items()
    )
    sections = (
        summary_section,
        Section.from_blocks("Side by side", *tables),
        _build_record_section(after, intervention.id - 1, slice(-100, None)),
    )
    subtitle = (
        f"Event {intervention.id}, {intervention.time:%Y-%m-%d %H:%M}  · "
        f" {format_heading(after)[0]}"
    )
    return _assemble_report("Intervention report", "Before and after", subtitle, sections, after)


def _build_record_section(
    state: State, after_event_id: int, printed_rows: slice | tuple[()]
) -> Section:
    columns = (
        EVENT_COLUMN,
        Column("Time", "time", "%Y-%m-%d %H:%M:%S"),
        Column("Stage", "name"),
        Column("What happened"),
        Column("Detail", is_printed=False),
        Column("Cause", "number", "d"),
        LABEL_COLUMN,
        Column("SHA-256", "hash", is_printed=False),
    )
    rows = [
        (e.id, e.time, e.payload.stage, e.payload.title, e.payload.text, e.cause, e.label, e.hash)
        for e in state.events[after_event_id:]
    ]
    text = (
        f"The project holds {format_count(len(state.events), 'event')}, which the workbook and"
        " the JSON report list. Each event's hash covers all before it, and “castclaw verify”"
        f" checks them against the project. The last is {state.events[-1].hash}."
    )
    return Section.from_blocks(
        "Record",
        TextBlock("The seal", text, "derived analysis"),
        ReportTable("Events", columns, rows, printed_rows=printed_rows),
    )


def _assemble_report(
    kind: str, title: str, subtitle: str, sections: tuple[Section, ...], state: State
) -> Report:
    last_event, nonempty_sections = (
        state.events[-1],
        tuple(section for section in sections if section.blocks),
    )
    return Report(
        kind, title, subtitle, nonempty_sections, last_event.id, last_event.time, last_event.hash
    )
