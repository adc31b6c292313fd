"""An answer about a file is reused for later files with the same header."""

import io

import pandas as pd
import pytest

from castclaw_gui.context import library
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.ingestion.remembered_answers import find_answer
from castclaw_gui.session.request import Request
from tests.analyst import Analyst


def format_csv(header, row_count, row_template):
    days = enumerate(pd.date_range("2020-01-01", periods=row_count))
    rows = (row_template.format(day=day, digit=index % 9 + 1) for index, day in days)
    return "\n".join((header, *rows)).encode()


def create_workbook():
    stream, days = io.BytesIO(), pd.date_range("2020-01-01", periods=20)
    with pd.ExcelWriter(stream) as writer:
        for name in "AB":
            table = pd.DataFrame({"when": days, f"{name}level": range(20)})
            table.to_excel(writer, sheet_name=name, index=False)
    return stream.getvalue()


DECIMALS = format_csv("when;level", 8, "{day};1.2{digit}5")
DATES = format_csv("when;level", 8, "01/0{digit}/2020;{digit}")
DAYS = format_csv("when;y", 800, "{day};{digit}.5")
SHOPS = format_csv("shop;when;y", 60, "A;{day};{digit}.5\nB;{day};{digit}.5")


@pytest.fixture
def send_file(tmp_path):
    """Return a function that reads content into a new project."""

    def send_content(content, **options):
        path = tmp_path / ("file.xlsx" if content.startswith(b"PK") else "file.csv")
        path.write_bytes(content)
        analyst = Analyst(tmp_path)
        analyst.send_request(Request([Attachment(path, options=ReadOptions(**options))]))
        return analyst

    return send_content


def test_an_answer_is_reused_for_other_numbers_and_other_wording(send_file):
    analyst = send_file(DECIMALS)
    question = analyst.state.questions[0].payload.question
    analyst.answer_question("comma")
    assert find_answer(DECIMALS, question.model_copy(update={"text": "Reworded?"})) == "comma"
    state = send_file(DECIMALS.replace(b"1.2", b"31.4")).state
    assert not state.questions and "As you answered" in state.data.text


def test_an_answer_is_not_reused_for_another_column_or_period(send_file):
    analyst = send_file(DAYS, frequency="month")
    question = analyst.state.questions[0].payload.question
    analyst.answer_question("Average")
    assert not send_file(DAYS, frequency="month").state.questions
    assert send_file(DAYS, frequency="quarter").state.questions
    assert find_answer(DAYS, question.model_copy(update={"subject": ("z", "P1M")})) is None


# The keys were computed by the release that wrote format 1.
@pytest.mark.parametrize(
    ("content", "options", "value", "key"),
    [
        (DECIMALS, {}, "comma", "1d67963e547f42442f33808f3170c20c3e710a186b85c3bdbb01b68976b5d554"),
        (DATES, {}, "mdy", "67b51d530f8bb9612e15a86cca5c71b0b1fd6ffd55bc4109150dd516f6e5fd44"),
        (
            DAYS,
            {"frequency": "week"},
            "sum",
            "53fcb5bd3a4bcad7e2e2ba322a821b63ffade65f13710d25b9019066a59f672a",
        ),
        (
            DAYS,
            {"frequency": "quarter"},
            "mean",
            "a90033aa06cec8b2f35e3f1393200da069a11e6243d772540fc00e0f251d71e6",
        ),
        (
            SHOPS,
            {"frequency": "week", "by": ("shop",)},
            "sum",
            "498965f83ff5233abf4128ac5898d043285d750e5a769677ebd2d5a14aee7152",
        ),
        (
            create_workbook(),
            {},
            "B",
            "d34cd6aae307df91e09cabd58821d7d1c76eee0f96d0767d27f132f332602c07",
        ),
    ],
    ids=["decimal", "date_order", "week", "quarter", "panel", "sheet"],
)
def test_an_answer_stored_by_format_1_is_reused(send_file, content, options, value, key):
    assert send_file(content, **options).state.questions
    with library.open_library(write=True) as db:
        db.execute("INSERT INTO answers VALUES (?, ?)", [key, value])
    state = send_file(content, **options).state
    assert not state.questions and f" is {value}." in state.data.text
