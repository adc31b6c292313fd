import re
from pathlib import Path

import pandas as pd
import pytest

from castclaw_gui.agent import analysis
from castclaw_gui.domain.commands import SqlCommand
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.report.exports import render_report
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from tests.synthetic import generate_series, write_csv


@pytest.mark.slow
def test_sql_and_python_see_no_held_out_row(analyst):
    analyst.start_run(generate_series(), windows=10, budget=0)
    state = analyst.send_commands(
        SqlCommand(sql="SELECT count(load), count(temperature) FROM data")
    )
    assert state.find_last_event(ev.AnalysisCompleted).payload.table[1] == (110 * 24, 111 * 24)
    code = "print(data['load'].count()); table = data.describe(); chart = data['load'].tail(50)"
    state = analyst.send_request(Request(script=code))
    event = state.find_last_event(ev.AnalysisCompleted)
    assert event.label == "derived analysis" and event.payload.text.startswith("2640\n")
    assert event.payload.table[1][:2] == ("count", 2640) and len(event.payload.figure.x) == 50
    assert code.encode() in render_report("json", state) and render_report("pdf", state)


@pytest.mark.slow
def test_a_write_an_error_or_an_exceeded_limit_raises_and_records_nothing(
    analyst, tmp_path, monkeypatch
):
    before = analyst.start_run(generate_series(), budget=0).events
    monkeypatch.setattr(analysis, "SQL_TIMEOUT_SECONDS", 0.2)
    infinite_query = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    )
    for sql in (
        "DELETE FROM data",
        f"ATTACH '{tmp_path}/x.db' AS x",
        "SELECT nothing",
        infinite_query,
    ):
        with pytest.raises(InvalidInputError, match="The query failed"):
            analyst.send_commands(SqlCommand(sql=sql))
    for limit, value, code, message in (
        ("MAX_SCRIPT_BYTES", 10**10, "1 / 0", "ZeroDivisionError"),
        (
            "MAX_SCRIPT_BYTES",
            4 * 10**8,
            "import time; big = b'x' * 5 * 10**8; time.sleep(50)",
            "GB",
        ),
        ("SCRIPT_TIMEOUT_SECONDS", 0.5, "while True: pass", "seconds"),
    ):
        monkeypatch.setattr(analysis, limit, value)
        with pytest.raises(InvalidInputError, match=message):
            analyst.send_request(Request(script=code))
    assert analyst.state.events == before and not (tmp_path / "x.db").exists()


def test_the_manuals_forecaster_runs_from_its_entry_point(castclaw, tmp_path, monkeypatch, request):
    page = (Path(__file__).parents[2] / "docs" / "every-day.md").read_text(encoding="utf-8")
    (tmp_path / "my_models.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    group, name, entry = re.search(r'entry-points\."(.*)"\]\n(\w+) = "(.*)"', page).groups()
    (info := tmp_path / "my_models-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-models\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {entry}\n")
    monkeypatch.syspath_prepend(tmp_path)
    model_registry.discover_plugins.cache_clear()
    request.addfinalizer(model_registry.discover_plugins.cache_clear)
    write_csv(
        generate_series(frequency="D", rows=39, horizon=1)[[]].assign(y=range(0, 80, 2)), "line.csv"
    )
    castclaw(
        "forecast", "line.csv", "--horizon", 2, "--models", name, "--llm", "off", "--out", "f.csv"
    )
    assert pd.read_csv("f.csv")["forecast"].tolist() == [80, 82]
