"""Overrides from a CSV file or a workbook."""

from datetime import datetime

import pytest
import xlsxwriter

from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.operations import SetFiscalYear
from castclaw_gui.session.ingestion.overrides.columns import KeyValues
from castclaw_gui.session.ingestion.overrides.reader import read_override_file
from castclaw_gui.system.errors import InvalidInputError
from tests.planned_project import PlanAnalyst, create_scope

NORTH_Q2, TEA_MARCH = create_scope(4, 6, region="North"), create_scope(3, product="Tea")
EXPECTED = [
    Override(scope=NORTH_Q2, value=9000.5, total=True, reason="a contract"),
    Override(scope=TEA_MARCH, percent=10, total=True),
]
LONG_FILE = """region,product,period,value,change,reason
North,,2026-Q2,9000.5,,a contract
,Tea,Mar 2026,,+10%,
"""


@pytest.fixture(scope="module")
def panel_analyst(tmp_path_factory):
    analyst = PlanAnalyst(tmp_path_factory.mktemp("overrides"), tmp_path_factory)
    analyst.send_commands(SetFiscalYear(end_month=6))
    yield analyst
    analyst.session.close()


def read_text(panel_analyst, text):
    (path := panel_analyst.directory / "o.csv").write_text(text, encoding="utf-8-sig")
    return read_override_file(path, panel_analyst.state)


@pytest.mark.parametrize(
    "text",
    [
        LONG_FILE + "Total,,,9000.5,,\n",
        "Plan of March 2026\n\nRegion;Product;Month;Override;Change %;Comment\n"
        "north ;All;FY26 Q4;9.000,5;;a contract\n\n;TEA;01.03.2026;;10;\n",
        'Area,product,Mar-26,Q2 2026,Total,Notes\nNorth,,,"9,000.50",9000.5,a contract\n'
        ",Tea,10%,-,,\n",
        "region,product,year,quarter,month,value,reason\n"
        "North,,2026,2,,9000.5,a contract\n,Tea,2026,,3,10%,\n",
        LONG_FILE.replace("Mar 2026", "01/03/2026"),
        LONG_FILE.replace("Mar 2026", "3/31/2026"),
        LONG_FILE.replace("Mar 2026", "46082"),
        LONG_FILE.replace("Mar 2026", "202603"),
    ],
)
def test_long_and_wide_tables_give_the_same_overrides(panel_analyst, text):
    assert read_text(panel_analyst, text).overrides == EXPECTED


def test_a_workbook_is_read_as_displayed(panel_analyst):
    path = panel_analyst.directory / "o.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "Agreed on Monday")
        sheet, month = book.add_worksheet(), book.add_format({"num_format": "mmm-yy"})
        sheet.write_row("B2", ["region", "product", "month", "change"])
        sheet.merge_range("B3:B4", "North")
        sheet.write_column("C3", ["Tea", "Soup"])
        sheet.write_column("D3", [datetime(2026, 3, 1)] * 2, month)
        sheet.write("E3", 0.07, book.add_format({"num_format": "0.0%"}))
        sheet.write("E4", 0.07)
    tea, soup = (create_scope(3, region="North", product=name) for name in ("Tea", "Soup"))
    assert read_override_file(path, panel_analyst.state).overrides == [
        Override(scope=tea, percent=7, total=True),
        Override(scope=soup, amount=0.07, total=True),
    ]


def test_a_code_matches_without_its_leading_zeros_unless_that_is_ambiguous():
    values = KeyValues(["0004", "07", "007"])
    assert list(map(values.find_value, ["4", "4.0", "07", "7"])) == ["0004", "0004", "07", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG_FILE + "Nord,,2026-05,1,,", "Row 4: there is no region “Nord”"),
        (LONG_FILE + "\nWest,,2027-05,1,,", "Row 5: “2027-05” is no period of the forecast"),
        (LONG_FILE + "West,,soon,1,,", "Row 4: “soon” is no period"),
        (LONG_FILE + "West,,FY27,1,,", "Row 4: the forecast covers only part of “FY27”"),
        (LONG_FILE + "West,,2026-05,#REF!,,", "Row 4: “#REF!” is no number"),
        (LONG_FILE + "West,,2026-05,NaN,,", "Row 4: “NaN” is no number"),
        (LONG_FILE + "West,,2026-05,-5,,", "Row 4: “-5” may be a value or a change"),
        (LONG_FILE + ",Tea,2026-03,1,,", "Row 4: row 3 already sets these cells"),
        (LONG_FILE.replace("Mar 2026", "02/03/2026"), "can be read in two ways"),
        ("product,category,period,value\nTea,Food,2026-05,1", "Row 2: there is no series"),
        ("channel,period,value\nonline,2026-05,1", "“channel” is no key"),
        ("region,2026-05,2026-x6\nWest,1,2", "Row 1: “2026-x6” is no period"),
        ("region,2026-05\nWest,1\nTotal,1", "Row 3: there is no region “Total”"),
        ("region,value\nWest,1", "no header of overrides"),
    ],
)
def test_a_row_that_cannot_be_used_is_named(panel_analyst, text, message):
    with pytest.raises(InvalidInputError, match=message):
        read_text(panel_analyst, text)


def test_the_command_line_applies_a_whole_file_or_nothing(castclaw, tmp_path, tmp_path_factory):
    analyst = PlanAnalyst(tmp_path, tmp_path_factory)
    analyst.session.close()
    content, arguments = analyst.path.read_bytes(), ("say", analyst.path, "--overrides", "o.csv")
    (tmp_path / "o.csv").write_text(LONG_FILE + "Nord,,2026-05,1,,")
    result = castclaw(*arguments, "--llm", "off")
    assert result.status == 2 and "Row 4" in result.err and analyst.path.read_bytes() == content
    (tmp_path / "o.csv").write_text(LONG_FILE)
    assert castclaw(*arguments, "--llm", "off").status == 0
    selection = (
        "--where",
        "region=North",
        "--from",
        "2026-04",
        "--to",
        "2026-06",
        "--per",
        "quarter",
    )
    (row,) = castclaw("query", analyst.path, *selection, "--json").json["rows"]
    assert row["value"] == pytest.approx(9000.5)
