"""A day's files of actuals and supplied forecasts: their names, order and intermediate versions."""

import pytest

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.query.cycle.cycles import find_last_issued
from castclaw_gui.query.status.status import compute_status
from castclaw_gui.query.track_record.issued import list_issued_versions
from castclaw_gui.report.brief.change import build_change_passage
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.ingestion.file_discovery import move_actuals_first
from castclaw_gui.session.request import Request
from tests.analyst import Analyst
from tests.vendors import generate_vendors, write_column

SETTINGS = {"horizon": 1, "models": ("prior",), "budget": 0, "country": "none"}
TABLE = generate_vendors(60)


@pytest.mark.parametrize("name", ["forecast", "actual", "error", "previous", "backtest"])
def test_a_supplied_column_named_like_a_measure_is_read_as_the_column(tmp_path, name):
    table = TABLE[["load", "acme", "borealis"]].rename(columns={"borealis": name})
    table.loc[table.index[-1], "load"] = None
    analyst = Analyst(tmp_path)
    state = analyst.start_run(table, prior_column="acme", other_priors=(name,), **SETTINGS)
    comparison = next(c for c in compute_status(state).figures.comparisons if c.name == name)
    assert comparison.other == pytest.approx(table[name].iloc[-1])
    assert comparison.difference == pytest.approx(analyst.numbers.point[0] - comparison.other)
    assert "It follows" not in compute_status(state).trust.text


def write_day(directory, day):
    """Write the three files of `day`, and return their paths: the actuals, then the vendors."""
    return [
        write_column(
            TABLE[name][: 50 + day + extra], directory / f"{name}_2023020{day}.csv", heading
        )
        for name, extra, heading in (
            ("load", 0, "load"),
            ("acme", 1, "forecast"),
            ("borealis", 1, "forecast"),
        )
    ]


def test_versions_between_the_files_of_one_update_are_not_issued(tmp_path):
    analyst = Analyst(tmp_path)
    for index, path in enumerate(write_day(tmp_path, 1)):
        analyst.send_request(Request([Attachment(path)]))
        if index:
            analyst.answer_question("A forecast")
    state = analyst.send_commands(TaskCommand(**SETTINGS))
    assert state.task.supplied_columns == ("acme", "borealis")
    final_ids = []
    for day in (2, 3):
        final_ids.append(state.active.id)
        previous_value = analyst.numbers.point[0]
        for path in write_day(tmp_path, day):
            state = analyst.send_request(Request([Attachment(path)]))
        assert find_last_issued(state, state.active).id == final_ids[-1]
        assert [version.id for version in list_issued_versions(state)] == final_ids
        passage = build_change_passage(state, compute_status(state).figures)
        assert f"from {previous_value:.4g} to" in passage.items[0]


def test_the_actuals_are_found_among_several_files(tmp_path):
    actuals = write_column(TABLE.load[:-1], tmp_path / "z.csv", "visitors")
    others = [
        write_column(TABLE.acme[:-5], tmp_path / "stale.csv", "forecast"),
        write_column(TABLE.borealis, tmp_path / "borealis.csv", "visitors"),
        write_column(TABLE.cirrus[:-9], tmp_path / "weather.csv", "temperature"),
        tmp_path / "missing.csv",
    ]
    assert move_actuals_first([*others, actuals]) == [actuals, *others]
