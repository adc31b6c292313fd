"""The figures of the planning grid, and the overrides that its entries become."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.operations import SetFiscalYear
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.record import Record
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.query.pivot import nodes
from castclaw_gui.query.pivot.cell_edits import PivotCell, build_overrides, parse_entry
from castclaw_gui.query.pivot.pivot_table import PivotTable
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.query.selection import parse_series_name, select_series
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError

NORTH = (("region", ("North",)),)


def build_table(panel_analyst, period=None):
    return PivotTable(load_series_results(panel_analyst.state), period)


def test_the_reference_is_neither_the_target_nor_a_covariate(panel_analyst):
    task = panel_analyst.state.task
    assert (task.target, task.reference, task.known, task.past) == ("units", "budget", (), ())
    with pytest.raises(InvalidInputError, match="budget is the reference"):
        command = TaskCommand(known=("budget",), reference="budget")
        panel_analyst.send_request(Request(commands=[command]))


@pytest.mark.parametrize("period", ["quarter", "fiscal_year"])
def test_each_figure_equals_the_answer_to_its_query(panel_analyst, period):
    panel_analyst.send_request(Request(commands=[SetFiscalYear(end_month=6)]))
    table = build_table(panel_analyst, period)
    values = table.get_figures(nodes.build_node(table.parts, NORTH)).values
    scope = Scope(keys=NORTH, start=table.columns[0].scope.start, end=table.columns[-1].scope.end)
    for measure, baseline in (("last_year", "last_year"), ("reference", "budget")):
        query = Query(scope=scope, per=period, compare_to=baseline)
        expected = answer_query(table.state, query).table
        np.testing.assert_allclose(values["final"], expected["value"])
        np.testing.assert_allclose(values[measure], expected["other"])
    assert [column for column in table.columns if column.is_partial] == table.columns[-1:]


def test_a_project_without_values_before_its_overrides_has_no_rows_for_them(tmp_path):
    stored = Path(__file__).parents[1] / "project" / "formats" / "1-many-series.castclaw"
    with closing(Record(Path(shutil.copy(stored, tmp_path)))) as record:
        table = PivotTable(results := load_series_results(record.state), None)
        assert table.measures == ["actual", "last_year", "final"]
        values = table.get_figures(nodes.build_node(table.parts, ())).values["final"]
        np.testing.assert_allclose(values[table.first_future_index :], results.final.sum(axis=0))


def test_nodes_follow_any_order_of_dimensions_and_a_search(panel_analyst):
    parts = build_table(panel_analyst).parts
    assert nodes.get_default_levels(parts) == ("region", "category", "product")
    drinks = (("category", ("Drinks",)),)
    listed = nodes.list_nodes(parts, ("category", "region"), {(), drinks}, "")
    assert [(n.label, n.depth, len(n.members)) for n in listed] == [
        ("", 0, 6),
        ("Food", 1, 2),
        ("Drinks", 1, 4),
        ("North", 2, 2),
        ("South", 2, 2),
    ]
    matches = nodes.list_nodes(parts, ("region", "product"), {()}, "tea sou")
    assert [node.name for node in matches] == ["", "South", "South / Tea"]
    for node in (*listed[1:], *matches[1:]):
        keys = parse_series_name(nodes.format_node_name(parts, node), parts)
        assert np.flatnonzero(select_series(parts, Scope(keys=keys))).tolist() == [*node.members]


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("900", ".", ("value", 900)),
        (" 1,200.5 ", ".", ("value", 1200.5)),
        ("1.200,5", ",", ("value", 1200.5)),
        ("+5 %", ".", ("percent", 5)),
        ("−20", ".", ("amount", -20)),
        ("=-20", ".", ("value", -20)),
    ],
)
def test_an_entry_is_a_value_or_a_signed_change(text, decimal, expected):
    assert parse_entry(text, decimal) == expected


@pytest.mark.parametrize("text", ["1,5", "0,500", "5%", "+", "nan", "1e999", "ten"])
def test_an_ambiguous_entry_is_refused(text):
    with pytest.raises(InvalidInputError, match="is not a value"):
        parse_entry(text)


def test_a_total_for_a_quarter_that_has_begun_counts_its_actuals(panel_analyst):
    table = build_table(panel_analyst, "quarter")
    node, column = nodes.build_node(table.parts, NORTH), table.first_future_index
    actual = table.get_figures(node).values["actual"][column]
    ((_, override),) = build_overrides(table, [(PivotCell(node, "final", column), "3000")])
    panel_analyst.send_request(Request(commands=[override]))
    figures = build_table(panel_analyst, "quarter").get_figures(node)
    assert figures.values["final"][column] == pytest.approx(3000)
    assert figures.values["actual"][column] == actual > 0
    assert np.flatnonzero(pd.notna(figures.values["overrides"])).tolist() == [column]
    assert list(figures.statements) == [column]


def test_a_relative_change_does_not_compound_and_a_copied_value_changes_nothing(panel_analyst):
    table = build_table(panel_analyst)
    total, north = (nodes.build_node(table.parts, keys) for keys in ((), NORTH))
    cells = [PivotCell(node, "final", table.first_future_index) for node in (total, north)]
    assert [cell for cell, _ in build_overrides(table, [(c, "+5%") for c in cells])] == cells[:1]
    past_cell = PivotCell(north, "final", 0)
    copied = str(table.get_figures(north).values["final"][0])
    assert build_overrides(table, [(past_cell, copied), (cells[0], " ")]) == []
    with pytest.raises(InvalidInputError, match="cannot be changed"):
        build_overrides(table, [(past_cell, "1")])
