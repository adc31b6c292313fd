"""Which columns share the target's unit and precision."""

import io

import pandas as pd

import castclaw_gui
from castclaw_gui.domain.query import Query
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.report.exports import render_rounded_csv
from tests.analyst import Analyst
from tests.synthetic import generate_series
from tests.vendors import OPTIONS, generate_vendors


def test_only_a_forecast_of_the_target_has_its_unit():
    names = {"load": "price_eur_mwh", "borealis": "Load forecast", "cirrus": "Price budget"}
    table = generate_vendors().rename(columns=names)
    table.iloc[-3:, 0] = None
    options = OPTIONS | {"target": "price_eur_mwh", "prior_column": "acme", "llm": "off"}
    state = castclaw_gui.forecast(table, **options).state
    for name, has_unit in {"acme": True, "Price budget": True, "Load forecast": False}.items():
        summary = answer_query(state, Query(measures=(name,), aggregates=("mean",))).summary
        assert ("EUR/MWh" in summary) == has_unit


def test_a_rounded_csv_has_the_decimals_of_the_input(tmp_path):
    analyst = Analyst(tmp_path)
    analyst.start_run(generate_series(rows=30 * 24))
    table = pd.read_csv(io.BytesIO(render_rounded_csv(analyst.session.record, None)), index_col=0)
    analyst.session.close()
    # `write_csv` gives the input file three decimals.
    assert table.equals(table.round(3)) and not table.equals(table.round(2))
