"""Decoding, previews and the question about the encoding."""

import gzip

import pytest

from castclaw_gui.data.encoding_preview import list_encoding_previews, require_unambiguous_encoding
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import ReadOptions
from tests.data.files import capture_error, format_table, read_content

DAYS = [f"2024-01-{day:02}" for day in range(1, 29)]
NAMES = [
    ("cp1252", "temp °C"),
    ("cp1252", "Sales (£)"),
    ("cp1252", "Año"),
    ("cp1252", "Försäljning"),
    ("cp1250", "Počet kusů"),
    ("cp1251", "Выручка"),
    ("gbk", "最高温度℃"),
    ("cp932", "売上"),
]


def encode_table(name, encoding):
    return format_table(f"date,{name}", DAYS, range(0, 56, 2)).encode(encoding)


@pytest.mark.slow
@pytest.mark.parametrize(("encoding", "name"), NAMES)
@pytest.mark.parametrize("names_target", [False, True])
def test_a_name_is_read_correctly_or_offered_as_a_choice(encoding, name, names_target):
    content, chosen = encode_table(name, encoding), None
    options = ReadOptions(target=name if names_target else None)
    try:
        require_unambiguous_encoding(content, "data.csv", options)
    except AmbiguousInputError as error:
        (chosen,) = (c.value for c in error.question.choices if c.label.endswith(f"date, {name}"))
    assert read_content(content, encoding=chosen).target == name


@pytest.mark.parametrize(("encoding", "name"), [("big5", "用電量"), ("cp949", "판매량"), *NAMES])
def test_exactly_one_preview_of_a_packed_file_has_the_right_headings(encoding, name):
    content = gzip.compress(encode_table(name, encoding))
    previews = list_encoding_previews(content, "data.csv.gz", ReadOptions())
    (chosen,) = (preview for preview in previews if preview.headings == f"date, {name}")
    assert read_content(content, encoding=chosen.encoding).target == name


def test_named_target_suppresses_the_encoding_question():
    content = format_table("date,sales,temp °C", DAYS, range(28), range(28)).encode("cp1252")
    with pytest.raises(AmbiguousInputError) as raised:
        require_unambiguous_encoding(content, "data.csv", ReadOptions())
    assert "temp °C" in raised.value.question.format_for_command_line()
    require_unambiguous_encoding(content, "data.csv", ReadOptions(target="sales"))


@pytest.mark.parametrize("encoding", ["GBK", "utf-8-sig", "latin1", "Shift-JIS", "UTF-16"])
def test_encoding_aliases_are_accepted(encoding):
    assert read_content(encode_table("°C", encoding), encoding=encoding).target == "°C"


def test_utf_8_with_direction_marks_is_not_detected_as_a_code_page():
    cells = [f"\u200e{value}\u200b" for value in range(28)]
    result = read_content(format_table("date,Größe", [f"\u200e{day}" for day in DAYS], cells))
    assert result.dataset.columns["Größe"].tolist() == list(range(28))


def test_an_unknown_or_impossible_encoding_is_named():
    content = encode_table("Größe", "cp1252")
    assert "not a known encoding" in capture_error(content, encoding="base64")
    assert "not text in the encoding utf-8" in capture_error(content, encoding="utf-8")
