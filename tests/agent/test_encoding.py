"""Changing the encoding of a file that a project has read."""

import pandas as pd
import pytest

from castclaw_gui.domain.commands import Constraint, SetEncoding, TaskCommand
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from tests.data.files import format_table

NAIVE = TaskCommand(horizon=3, models=("naive",), budget=0)
MISREAD = ReadOptions(encoding="cp1251")


def garble_name(name):
    return name.encode("gbk").decode("cp1251")


def write_table(path, name, day_count=60, encoding="gbk"):
    days = pd.date_range("2024-01-01", periods=day_count).strftime("%Y-%m-%d")
    values = [100 + index % 7 for index in range(day_count)]
    path.write_bytes(format_table(f"date,{name}", days, values).encode(encoding))
    return path


def send_command(analyst, command):
    return analyst.send_request(Request(commands=[command], source="widget"))


def test_the_task_its_limits_and_updates_survive_under_the_new_names(analyst, tmp_path):
    file = Attachment(write_table(tmp_path / "sales.csv", "销量"), options=MISREAD)
    commands = [NAIVE, TaskCommand(target=garble_name("销量")), Constraint(max=500)]
    analyst.send_request(Request([file], commands=commands))
    analyst.send_request(Request([Attachment(write_table(file.path, "销量", 65), "update")]))
    expected = analyst.numbers.point.tolist()
    state = send_command(analyst, SetEncoding(encoding="GBK"))
    assert (state.columns, state.task.target, state.task.horizon) == (["销量"], "销量", 3)
    assert list(state.statements) == [Constraint(max=500)]
    assert (analyst.numbers.rows[0], analyst.numbers.point.tolist()) == (65, expected)


def test_no_garbled_covariate_remains(analyst, tmp_path):
    sales = Attachment(write_table(tmp_path / "sales.csv", "Größe", encoding="utf-8"))
    weather = Attachment(write_table(tmp_path / "weather.csv", "温度", 63), "covariates", MISREAD)
    analyst.send_request(
        Request([sales, weather], commands=[NAIVE, TaskCommand(known=(garble_name("温度"),))])
    )
    state = send_command(analyst, SetEncoding(encoding="gbk", file="weather"))
    assert (state.columns, state.task.known) == (["Größe", "温度"], ("温度",))
    assert state.active


def test_previews_are_offered_and_a_choice_applies(analyst, tmp_path):
    file = Attachment(write_table(tmp_path / "sales.csv", "销量"), options=MISREAD)
    analyst.send_request(Request([file], commands=[NAIVE]))
    assert send_command(analyst, SetEncoding()).columns == [garble_name("销量")]
    assert analyst.answer_question("销量").task.target == "销量"


def test_an_ambiguous_encoding_is_asked_about_before_the_run(analyst, tmp_path):
    file = Attachment(write_table(tmp_path / "sales.csv", "Año", encoding="cp1252"))
    assert analyst.send_request(Request([file], commands=[NAIVE])).data is None
    assert analyst.answer_question("Western European").task.target == "Año"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (SetEncoding(encoding="klingon"), "not a known encoding"),
        (SetEncoding(encoding="utf-8"), "not text in the encoding"),
        (SetEncoding(encoding="cp1251"), "nothing changed"),
        (SetEncoding(encoding="gbk", file="weather"), "sales.csv"),
    ],
)
def test_an_invalid_change_leaves_the_project_as_it_was(analyst, tmp_path, command, cause):
    file = Attachment(write_table(tmp_path / "sales.csv", "销量"), options=MISREAD)
    before = analyst.send_request(Request([file], commands=[NAIVE]))
    with pytest.raises(InvalidInputError, match=cause):
        send_command(analyst, command)
    assert len(analyst.session.record.state.events) == len(before.events)
