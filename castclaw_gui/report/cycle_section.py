"""Builds the report's tables on the planning cycle: exceptions, changes and value added."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from castclaw_gui.domain.query import SERIES_GROUP, Query
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.cycles import find_last_cycle, list_cycles
from castclaw_gui.query.cycle.exceptions import SeriesException, list_exceptions
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.query.query_result import QueryResult
from castclaw_gui.report.document import Block, Column, ReportTable, Section, TextBlock
from castclaw_gui.report.value_format import choose_number_format
from castclaw_gui.system.errors import InvalidInputError

SECTION_TITLE = "Planning cycle"
MAX_SUMMARY_EXCEPTION_COUNT = 3
MAX_PRINTED_CHANGE_COUNT, MAX_PRINTED_LAG_ROW_COUNT = 10, 26
CHANGE_HEADERS = {
    "other": "Frozen",
    "new_actuals": "New actuals",
    "statistical": "Statistical",
    "overrides": "Overrides",
    "series_added": "Added",
    "series_ended": "Ended",
    "value": "Now",
}
ACCURACY_HEADERS = {
    "naive_wape": "Naive",
    "statistical_wape": "Statistical",
    "final_wape": "Final",
    "statistical_value_added": "Models added",
    "override_value_added": "Overrides added",
    "final_bias": "Bias",
}


def build_exception_summary(state: State) -> ReportTable:
    """Return the first open exceptions."""
    exceptions = [e for e in list_exceptions(state) if not e.is_reviewed]
    shown = exceptions[:MAX_SUMMARY_EXCEPTION_COUNT]
    note = f"{len(shown)} of {len(exceptions):,}; “{SECTION_TITLE}” has the rest."
    columns, rows = _build_exception_rows(state, shown)
    return ReportTable(
        "Exceptions, largest first",
        columns[:4],
        [row[:4] for row in rows],
        "derived analysis",
        note * (len(exceptions) > len(shown)),
        has_sheet=False,
    )


def _build_exception_rows(
    state: State, exceptions: list[SeriesException]
) -> tuple[tuple[Column, ...], list[tuple[str, float, str, str, str]]]:
    columns = (
        Column(" / ".join(state.task.by if state.task else ()), "name"),
        Column("Error at stake", "number"),
        Column("Class", "name"),
        Column("Cause"),
        Column("Reviewed", "name"),
    )
    return columns, [
        (e.name, e.error_at_stake, e.abc_class, e.description, "yes" if e.is_reviewed else "no")
        for e in exceptions
    ]


def build_change_summary(state: State) -> TextBlock | None:
    """Return what changed since the last frozen cycle, or None if there is no such cycle."""
    if not (result := _answer_changes(state, ())):
        return None
    return TextBlock("Since the last frozen cycle", result.summary, "derived analysis")


def build_cycle_section(state: State) -> Section:
    """Return the section on the planning cycle; empty for one series that was never frozen."""
    if not (state.active and state.task and (state.task.by or list_cycles(state))):
        return Section.from_blocks(SECTION_TITLE)
    note = (
        "The error at stake is the absolute error to expect of the series over the horizon. Class A"
        " holds 80% of the volume, and B the next 15%."
    )
    printed_rows = range(len(build_exception_summary(state).rows), len(list_exceptions(state)))
    exception_rows = _build_exception_rows(state, list_exceptions(state))
    return Section.from_blocks(
        SECTION_TITLE,
        ReportTable("Exceptions", *exception_rows, "derived analysis", note, printed_rows),
        *_build_change_tables(state, state.task.by),
        *_build_accuracy_blocks(state),
    )


def _try_query(state: State, query: Query) -> QueryResult | None:
    try:
        return answer_query(state, query)
    except InvalidInputError:
        return None


def _answer_changes(state: State, group_by: tuple[str, ...]) -> QueryResult | None:
    if not (state.active and find_last_cycle(state, state.active)):
        return None
    return _try_query(state, Query(review="changes", group_by=group_by))


def _build_change_tables(state: State, keys: tuple[str, ...]) -> Iterator[ReportTable]:
    for group_by in ((), *[keys[:1]] * (len(keys) > 1), *[(SERIES_GROUP,)] * bool(keys)):
        if not (result := _answer_changes(state, group_by)):
            return
        table = result.table
        level, key_table = table.iloc[0, 0], table.iloc[:, 1 : table.columns.get_loc("time")]
        names = [" / ".join(key) or "All" for key in key_table.to_numpy()]
        is_moved = table["difference"].abs().to_numpy() > 1e-9 * table["value"].abs().to_numpy()
        is_series_level = group_by == (SERIES_GROUP,)
        # The passage gives the total, and rows are sorted by the size of their change.
        printed_count = (
            min(int(is_moved.sum()), MAX_PRINTED_CHANGE_COUNT)
            if is_series_level
            else len(table) * bool(group_by)
        )
        change_table = _build_table(
            f"Changes, {level}",
            {" / ".join(key_table.columns) or "Level": names},
            table,
            CHANGE_HEADERS,
            "z" + choose_number_format(table["value"].to_numpy()),
            result.interpretation,
            printed_count,
        )
        columns = tuple(replace(c, is_quantity=c.kind == "number") for c in change_table.columns)
        yield replace(change_table, columns=columns, has_sheet=bool(is_moved.any()))


def _build_accuracy_blocks(state: State) -> Iterator[Block]:
    by_level = _try_query(state, Query(review="accuracy"))
    by_lag = _try_query(state, Query(review="accuracy", group_by=("lead",)))
    if not (by_level and by_lag):
        return
    yield TextBlock("Accuracy and value added", by_level.summary, "derived analysis")
    table, levels = by_level.table, by_level.table["level"].tolist()
    note = f"{by_level.interpretation} Naive, Statistical and Final are each a WAPE."
    yield _build_table(
        "Accuracy by level", {"Level": levels}, table, ACCURACY_HEADERS, "z.1f", note
    )
    # The PDF has room for the two outer levels, so they come first.
    is_inner = ~by_lag.table["level"].isin([levels[0], levels[-1]])
    table = by_lag.table.assign(is_inner=is_inner).sort_values(["is_inner", "lag"], kind="stable")
    labels = {"Level": table["level"].tolist(), "Lag": list(map(str, table["lag"]))}
    printed_count = min(MAX_PRINTED_LAG_ROW_COUNT, int((~is_inner).sum()))
    note = f"{by_lag.interpretation} Lag 1 is the first step after the data."
    yield _build_table(
        "Accuracy by lag", labels, table, ACCURACY_HEADERS, "z.1f", note, printed_count
    )


def _build_table(
    title: str,
    labels: Mapping[str, list[str]],
    table: pd.DataFrame,
    headers: Mapping[str, str],
    pattern: str,
    note: str,
    printed_count: int | None = None,
) -> ReportTable:
    """Return `labels` and the columns `headers` of `table`, without those that have no value."""
    names = [name for name in headers if table[name].notna().any()]
    columns = (
        *(Column(name, "name") for name in labels),
        *(Column(headers[name], "number", pattern) for name in names),
    )
    rows = list(zip(*labels.values(), *(table[name].tolist() for name in names), strict=True))
    return ReportTable(title, columns, rows, "derived analysis", note, slice(printed_count))
