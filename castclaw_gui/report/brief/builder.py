"""Assembles the brief of a project's active forecast."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from castclaw_gui.charts.backtest_charts import build_replay_chart
from castclaw_gui.charts.chart import BandMark, Chart, LineMark
from castclaw_gui.charts.forecast_charts import build_forecast_chart
from castclaw_gui.domain.formatting import use_decimals
from castclaw_gui.domain.grid import Rows
from castclaw_gui.project.brief_note import get_note
from castclaw_gui.project.state import State
from castclaw_gui.query.pivot.nodes import get_default_levels
from castclaw_gui.query.scenarios.comparison import get_scenario_title
from castclaw_gui.query.status.status import compute_status
from castclaw_gui.query.track_record.scores import compute_track_record
from castclaw_gui.query.units import split_unit
from castclaw_gui.report.brief import backtest, passages, tables
from castclaw_gui.report.brief.change import build_change_passage
from castclaw_gui.report.brief.document import Brief, BriefTable, Passage
from castclaw_gui.report.document import merge_identical_lines
from castclaw_gui.report.figure_tables import MAX_PERIOD_COUNT, FigureTables
from castclaw_gui.report.scenario_table import build_scenario_table
from castclaw_gui.report.summary import get_backtest_windows
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.settings import Settings, read_logo

SINGLE_PAGE_COUNT, PANEL_PAGE_COUNT = 2, 4
MAX_TILE_COUNT, MAX_NAME_LENGTH, MIN_HISTORY_ROW_COUNT = 5, 48, 12
MARK_NAMES = {"active": "Forecast", "override": "Overrides", "unedited": "Before overrides"}


def build_brief(state: State, settings: Settings, decimals: int | None = None) -> Brief:
    """Return the brief, rounded to any `decimals`. Raise `InvalidInputError` with no forecast."""
    # A copy has no cached status, whose text would have another number of decimals.
    state = state if decimals is None else state.with_events(state.events)
    with use_decimals(decimals):
        status = compute_status(state)
        if not (status and state.task):
            raise InvalidInputError("There is no forecast to write a brief of yet.")
        record, windows = compute_track_record(state), get_backtest_windows(state)
        change = build_change_passage(state, status.figures)
        trust = passages.build_trust_passage(status, record)
    last_event, name = state.events[-1], split_unit(state.task.target)[0]
    chart = build_replay_chart(windows) if windows else build_forecast_chart(state)
    source = FigureTables(state, status.figures, decimals)
    byline_parts = settings.author, f"{last_event.time.day} {last_event.time:%B %Y}"
    brief = Brief(
        title=get_scenario_title(state)
        or settings.title
        or f"{name[:1].upper()}{name[1:]} {'backtest' if windows else 'forecast'}",
        byline="  ·  ".join(filter(None, byline_parts)),
        logo=_load_logo(settings),
        headline=status.headline,
        tiles=status.tiles[:MAX_TILE_COUNT],
        chart=chart and _simplify_chart(chart, None if windows else source.rows),
        note=get_note(state),
        trust=trust,
        change=change,
        risks=passages.build_risk_passage(state, status, bool(windows)),
        tables=() if windows else _list_tables(source),
        max_page_count=PANEL_PAGE_COUNT if state.task.by else SINGLE_PAGE_COUNT,
        reference=f"CastClaw record {last_event.hash[:12]}, event {last_event.id:,}",
    )
    if windows:
        brief = backtest.convert_to_backtest(brief, state, windows, status, decimals)
    return _map_texts(brief, _create_name_shortener(state))


def _simplify_chart(chart: Chart, rows: Rows | None) -> Chart:
    """Return `chart` with impersonal names, and at most as much history as the forecast `rows`."""
    marks = tuple(
        mark
        if isinstance(mark, BandMark)
        else replace(mark, name=mark.name and MARK_NAMES.get(mark.role, mark.name))
        for mark in chart.marks
    )
    view = chart.view
    if view and rows is not None:
        history_end = next(
            (len(m.x) for m in marks if isinstance(m, LineMark) and m.role == "history"), rows[0]
        )
        view = max(view[0], history_end - max(len(rows), MIN_HISTORY_ROW_COUNT) - 0.5), view[1]
    return merge_identical_lines(replace(chart, marks=marks, view=view))


def _load_logo(settings: Settings) -> bytes:
    """Return the logo, or no bytes if its file is gone, so that a scheduled run still delivers."""
    with suppress(InvalidInputError):
        return read_logo(Path(settings.logo))[0] if settings.logo else b""
    return b""


def _list_tables(source: FigureTables) -> tuple[BriefTable, ...]:
    state = source.state
    parts = state.dataset.parts if state.dataset and state.task and state.task.by else None
    keys = [*dict.fromkeys([*get_default_levels(parts), *parts.by])] if parts else []
    entries = (
        tables.limit_table(source.build_block_table()),
        tables.limit_table(source.build_period_table(), MAX_PERIOD_COUNT)
        if len(source.rows) > 1
        else None,
        *(tables.limit_table(source.build_group_table(key), 10) for key in keys[:3]),
        tables.build_mover_table(source),
        tables.build_override_table(source),
        tables.limit_table(build_scenario_table(state, source.decimals, is_brief=True)),
        tables.build_exception_table(state),
        tables.build_vendor_table(state, source.figures.unit),
        tables.build_recent_record_table(compute_track_record(state)),
    )
    return tuple(filter(None, entries))


def _create_name_shortener(state: State) -> Callable[[str], str]:
    """Return a function that elides the middle of each long column name or key value in a text."""
    parts = state.dataset.parts if state.dataset else None
    names = {*state.columns, *(split_unit(name)[0] for name in state.columns)}
    names |= {value for key in parts.keys for value in key} | set(parts.by) if parts else set()
    long_names = sorted((n for n in names if len(n) > MAX_NAME_LENGTH), key=len, reverse=True)

    def shorten_names(text: str) -> str:
        for name in long_names if len(text) > MAX_NAME_LENGTH else ():
            # The first letter may have been capitalized.
            text = text.replace(name[1:], f"{name[1:30]}…{name[-16:]}")
        return text

    return shorten_names


def _map_texts(brief: Brief, convert: Callable[[str], str]) -> Brief:
    """Return `brief` with `convert` applied to each text that can hold a name."""

    def map_passage(passage: Passage) -> Passage:
        return replace(passage, items=tuple(map(convert, passage.items)))

    def map_table(entry: BriefTable) -> BriefTable:
        table = entry.table
        columns = tuple(replace(column, name=convert(column.name)) for column in table.columns)
        rows = [[convert(c) if isinstance(c, str) else c for c in row] for row in table.rows]
        return replace(
            entry, table=replace(table, title=convert(table.title), columns=columns, rows=rows)
        )

    return replace(
        brief,
        title=convert(brief.title),
        headline=convert(brief.headline),
        tiles=tuple(replace(tile, label=convert(tile.label)) for tile in brief.tiles),
        trust=map_passage(brief.trust),
        change=map_passage(brief.change),
        risks=map_passage(brief.risks),
        tables=tuple(map(map_table, brief.tables)),
    )
