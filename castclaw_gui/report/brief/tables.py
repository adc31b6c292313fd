"""Builds the brief's tables of overrides, exceptions and past errors."""

from dataclasses import replace

import numpy as np

from castclaw_gui.domain.commands import Constraint, Override
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import describe_short_scope
from castclaw_gui.query.cycle.cycles import find_cycle_before_update
from castclaw_gui.query.cycle.exceptions import list_exceptions
from castclaw_gui.query.leaderboard.answers import describe_default_period
from castclaw_gui.query.leaderboard.entries import compute_leaderboard
from castclaw_gui.query.track_record.scores import TrackRecord
from castclaw_gui.report.brief.change import (
    CHANGE_CAUSES,
    find_baseline_version,
    get_issue_name,
    read_series_changes,
)
from castclaw_gui.report.brief.document import BriefTable
from castclaw_gui.report.brief.override_effects import get_first_row, rank_overrides
from castclaw_gui.report.document import Cell, Column, ReportTable
from castclaw_gui.report.figure_tables import FigureTables
from castclaw_gui.report.track_record_tables import build_track_record_table
from castclaw_gui.report.value_format import choose_number_format, limit_sentences
from castclaw_gui.system.errors import InvalidInputError

MAX_ROW_COUNT, MAX_REASON_LENGTH = 40, 300
RECENT_ROW_COUNT, MAX_MOVER_COUNT = 7, 10
MOVER_HEADERS = {"other": "last time", **CHANGE_CAUSES, "value": "now"}
LONG_REASON_TEXT = "(The full reason is in the execution report.)"


def limit_table(
    table: ReportTable | None, min_row_count: int = 3, max_row_count: int = MAX_ROW_COUNT
) -> BriefTable | None:
    """Return the first `max_row_count` rows of `table` and any total, or None without rows."""
    if not (table and table.rows):
        return None
    body_count = len(table.rows) - table.has_total_row
    rows = [*table.rows[: min(body_count, max_row_count)], *table.rows[body_count:]]
    return BriefTable(replace(table, rows=rows), min_row_count, len(table.rows) - len(rows))


def describe_statement(statement: Override | Constraint | Lock, tables: FigureTables) -> str:
    """Return `statement` without its reason, and with times no finer than the forecast's step."""
    change = statement.model_copy(update={"scope": Scope(), "reason": ""}).describe()
    horizon = range(get_first_row(statement, tables), tables.rows[-1] + 1)
    scope = describe_short_scope(statement.scope, tables.grid, horizon)
    text = f"{change.removeprefix('changed by ')} {scope}"
    return text[:1].upper() + text[1:].rstrip()


def build_override_table(tables: FigureTables) -> BriefTable | None:
    """Return the overrides, largest effect first, then the constraints and locks."""
    statements = list(tables.state.statements)
    overrides = [s for s in statements if isinstance(s, Override)]
    limits = [s for s in statements if isinstance(s, Constraint | Lock)]
    effects = rank_overrides(tables)
    ranked = list(effects)
    rows: list[tuple[Cell, ...]] = [
        (
            describe_statement(statement, tables),
            limit_sentences(getattr(statement, "reason", ""), MAX_REASON_LENGTH, LONG_REASON_TEXT)
            or None,
            *(effects[statement][:2] if isinstance(statement, Override) else ("", "")),
        )
        for statement in [*ranked, *limits][:MAX_ROW_COUNT]
    ]
    if not rows:
        return None
    pattern = tables.choose_format([size for sizes in effects.values() for size in sizes[:2]])
    columns = (
        Column("Change"),
        Column("Reason"),
        *(Column(name, "number", pattern, bool(overrides)) for name in ("Before", "After")),
    )
    noun = "total" if tables.figures.aggregate == "sum" else "average"
    note = f"Before and After are the {noun} of the part concerned, without and with all overrides."
    if len(overrides) > len(ranked):
        note += f" These are the largest of the latest {len(ranked)}."
    title = " and ".join(["overrides"] * bool(overrides) + ["limits"] * bool(limits)).capitalize()
    table = ReportTable(title, columns, rows, note=note * bool(overrides))
    return BriefTable(table, 5, len(overrides) + len(limits) - len(rows))


def build_exception_table(state: State) -> BriefTable | None:
    """Return the series that still need review, largest error at stake first."""
    cycle = state.active and find_cycle_before_update(state, state.active)
    rows = [
        (
            e.name,
            e.description.replace(cycle.label, get_issue_name(cycle)) if cycle else e.description,
        )
        for e in list_exceptions(state)
        if not e.is_reviewed
    ]
    return limit_table(
        ReportTable("Series to watch", (Column("Series", "name"), Column("Why")), rows)
    )


def build_recent_record_table(record: TrackRecord | None) -> BriefTable | None:
    """Return the errors of the latest issued forecasts, beside each supplied forecast's."""
    if record is None:
        return None
    table = build_track_record_table(record, is_brief=True)
    return limit_table(replace(table, title="Recent track record"), 3, RECENT_ROW_COUNT)


def build_mover_table(tables: FigureTables) -> BriefTable | None:
    """Return the series that moved most since the last issued forecast, with the causes."""
    state = tables.state
    assert state.active and state.task
    if not (state.task.by and (last := find_baseline_version(state))):
        return None
    try:
        frame = read_series_changes(state, last)
    except InvalidInputError:
        return None
    names = [n for n in MOVER_HEADERS if n in ("other", "value") or (n in frame and frame[n].any())]
    pattern = tables.choose_format(frame["value"])
    columns = (
        Column(" / ".join(state.task.by), "name"),
        *(
            Column(
                MOVER_HEADERS[name].capitalize(),
                "number",
                "+" * (name not in ("other", "value")) + pattern,
            )
            for name in names
        ),
    )
    rows = list(frame[names].itertuples(name=None))
    note = "For the periods that the last forecast covered, largest change first."
    table = ReportTable("What moved since last time", columns, rows, note=note)
    return limit_table(table, 5, MAX_MOVER_COUNT)


def build_vendor_table(state: State, unit: str) -> BriefTable | None:
    """Return the past error of the forecast and of each of several supplied ones, best first."""
    if not (state.task and len(state.task.supplied_columns) > 1):
        return None
    errors = {
        "This forecast" if entry.kind == "delivered" else entry.name: error
        for entry in compute_leaderboard(state)
        if entry.kind != "model"
        and not entry.is_partial
        and (error := (entry.held_out_scores or entry.scores).get("mae")) is not None
    }
    try:
        period = describe_default_period(state)
    except InvalidInputError:
        period = "past periods"
    pattern = choose_number_format(np.array(list(errors.values())))
    columns = Column("Forecast", "name"), Column("Average miss", "number", pattern)
    note = f"In {unit}. " * bool(unit)
    note += f"All on the same {period}; lower is better."
    note += " This is the miss of a single series." * bool(state.task.by)
    rows = sorted(errors.items(), key=lambda item: item[1])
    return limit_table(ReportTable("Who has been closest", columns, rows, note=note))
