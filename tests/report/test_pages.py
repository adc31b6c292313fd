"""The PDF as a document, and a user's text in every kind of file."""

import io
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.report.exports import render_report
from castclaw_gui.report.writers.pdf import check_fonts
from castclaw_gui.system import qt_libraries
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.settings import Settings
from tests.report.readers import read_json_items, read_page_texts, read_pdf_pages, read_sheets
from tests.synthetic import generate_series

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Qt needs no packages elsewhere")


@pytest.mark.slow
def test_paper_size_defaults_to_setting(analyst):
    state = analyst.start_run(generate_series())
    assert read_pdf_pages(state)[0].mediabox[2:] == [595, 842]
    Settings(paper="Letter").save()
    assert read_pdf_pages(state)[0].mediabox[2:] == [612, 792]
    assert read_pdf_pages(state, paper="A4")[0].mediabox[2:] == [595, 842]


@pytest.mark.slow
def test_pages_are_numbered_have_no_bitmap_and_repeat_table_header(analyst):
    state = analyst.start_run(generate_series(horizon=168), horizon=168)
    page_texts = read_page_texts(state)
    assert all(f"Page {n} of {len(page_texts)}" in text for n, text in enumerate(page_texts, 1))
    assert "Forecast of load" in read_pdf_pages(state)[0].extract_text()
    assert not any(page.images for page in read_pdf_pages(state))
    assert sum("Time Forecast Low (q10) High (q90)" in text for text in page_texts) >= 3


@pytest.mark.slow
def test_long_tables_are_truncated_with_a_note(analyst):
    analyst.start_run(generate_series(rows=200 * 24, horizon=1200), horizon=1200)
    for n in range(600):
        analyst.session.record.add_event(ev.Message(title="You", text=f"why {n}?", source="chat"))
    page_texts = read_page_texts(analyst.state)
    assert len(page_texts) <= 15
    assert "first 48 of 1,200 rows" in " ".join(page_texts)
    assert "why 5" not in " ".join(page_texts)
    report_items = read_json_items(analyst.state)
    total = sum(row["Sum"] for row in report_items["Forecast by month"]["rows"])
    assert total == pytest.approx(analyst.numbers.point.sum())
    assert len(report_items["Forecast"]["rows"]) == 1200


@pytest.mark.slow
def test_a_long_statement_is_printed_whole(analyst):
    override = Override(scope=Scope(hours=(3,)), value=7, reason="because " * 300 + "of that")
    text = " ".join(read_page_texts(analyst.start_run(generate_series(), override), paper="Letter"))
    assert "because of that" in text and "because…" not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["<b>a</b><img src=x>", "=1+1", "<r><t>a</t></r>", "{=A1} %s &amp;"]
)
def test_markup_and_formulas_in_a_name_stay_text(analyst, name):
    table = generate_series(rows=30 * 24).rename(columns={"load": name})
    state = analyst.start_run(table, target=name)
    assert f"Forecast of {name}" in read_page_texts(state)[0]
    assert read_json_items(state)["Task"]["rows"][0]["Value"] == name
    workbook = render_report("xlsx", state)
    assert read_sheets(workbook)["Task"][1][1].strip() == name
    archive = zipfile.ZipFile(io.BytesIO(workbook))
    assert not any(b"<f" in archive.read(n) for n in archive.namelist() if "worksheets/" in n)


@pytest.mark.slow
def test_a_chinese_name_can_be_copied_or_the_missing_font_is_named(analyst):
    name = "风电用量一日"
    first = read_page_texts(
        analyst.start_run(generate_series().rename(columns={"load": name}), target=name)
    )[0]
    assert (check_fonts() or f"Forecast of {name}")[:40] in first


@pytest.mark.slow
def test_a_worker_thread_writes_the_same_pages_as_the_main_one(analyst, qapp):
    state = analyst.start_run(generate_series())
    expected = read_page_texts(state)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(read_page_texts, state).result() == expected


@pytest.mark.slow
@linux_only
def test_the_command_line_needs_no_display_and_names_the_font_that_it_lacks(analyst, tmp_path):
    analyst.start_run(generate_series())
    (tmp_path / "fonts.conf").write_text("<fontconfig></fontconfig>")
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {
        name: value for name, value in os.environ.items() if name not in display_variables
    }

    def run_report(**variables):
        command = [sys.executable, "-m", "castclaw_gui", "report", "p.castclaw", "--pdf", "r.pdf"]
        return subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True
        )

    result = run_report(FONTCONFIG_FILE=str(tmp_path / "fonts.conf"))
    assert result.returncode == 2 and "fonts-dejavu-core" in result.stderr
    assert not (tmp_path / "r.pdf").exists()
    assert run_report().returncode == 0 and (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")


@linux_only
def test_a_library_that_only_the_window_needs_is_named_only_for_the_window(monkeypatch):
    monkeypatch.setattr(
        qt_libraries, "X11_LIBRARIES", {"libabsent.so.0": ("libabsent0", "absent-libs")}
    )
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    qt_libraries.ensure_libraries(needs_window=False)
    with pytest.raises(
        InvalidInputError, match=r"apt install libabsent0`.*dnf install absent-libs`"
    ):
        qt_libraries.ensure_libraries(needs_window=True)
