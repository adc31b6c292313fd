"""The brief: its first page, its page limit, its settings and its note."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from PySide6.QtGui import QImage

import castclaw_gui
from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.brief_note import MAX_NOTE_LENGTH, add_note_event, get_note
from castclaw_gui.report.exports import render_report
from castclaw_gui.report.value_format import limit_sentences
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.settings import Settings, update_settings
from tests.report.readers import read_json_items, read_page_texts, read_pdf_pages, read_sheets
from tests.synthetic import generate_demand, generate_series

FOOTER_TOP = 54


def generate_biased_series():
    table = generate_series(rows=60 * 24)
    return table.assign(plan=table["plan"] - 25 * (table.index.hour > 15))


def read_file_pages(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def list_low_texts(page):
    """Return the text that is drawn below the page's bottom margin."""
    texts = []

    def visit_text(text, matrix, text_matrix, *_):
        y = text_matrix[4] * matrix[1] + text_matrix[5] * matrix[3] + matrix[5]
        if text.strip() and y < FOOTER_TOP:
            texts.append(" ".join(text.split()))

    page.extract_text(visitor_text=visit_text)
    return texts


def test_first_page_has_forecast_trust_and_change_without_bookkeeping(analyst):
    override = Override(scope=Scope(hours=(3,)), amount=48, reason="a <b>test</b> run")
    state = analyst.start_run(generate_biased_series(), override)
    pages, point = read_page_texts(state, kind="brief"), analyst.numbers.point
    assert len(pages) == 2
    assert f"an average of {format_number(point.mean())}" in pages[0]
    assert re.search(r"\d+% closer than plan", pages[0])
    assert "override raises the average by 2." in pages[0]
    text = " ".join(pages)
    assert "a <b>test</b> run" in text and all(f"{value:.1f}" in text for value in point)
    assert not re.search(r"\bv\d+\b|recipe|gate|user input", text)
    assert text.count(state.events[-1].hash[:12]) == 2


@pytest.mark.slow
def test_long_names_many_overrides_and_a_full_note_stay_within_two_pages(analyst):
    name, vendor = "Wide " * 80 + "end", "Vendor " * 40 + "end"
    overrides = [
        Override(scope=Scope(hours=(hour,)), amount=size, reason="It is so. " * 20 * size)
        for hour in range(24)
        for size in (1, 2)
    ]
    table = generate_series(rows=30 * 24).rename(columns={"load": name, "plan": vendor})
    analyst.start_run(table, *overrides, target=name, prior_column=vendor)
    update_settings({"title": "W" * 80, "author": "W" * 80})
    add_note_event(analyst.session.record, "\n".join(["W" * (MAX_NOTE_LENGTH // 6 - 1)] * 6))
    # Letter is the shorter of the two paper sizes.
    pages = read_pdf_pages(analyst.state, "brief", paper="Letter")
    assert len(pages) == 2
    for number, page in enumerate(pages, 1):
        footer = " ".join(list_low_texts(page))
        assert re.fullmatch(rf"W+… · CastClaw record \w+, event \d+ Page {number} of 2", footer)
    first, second = (" ".join(page.extract_text().split()) for page in pages)
    assert "Expect it to be off by" in first
    omitted_count = int(re.search(r"And (\d+) more", second)[1])
    assert omitted_count + len(re.findall(r"\+\d at \d\d:00", second)) == len(overrides)
    assert "23:00" in second and "so…" not in second


def test_a_long_horizon_is_aggregated_and_its_periods_add_up(analyst):
    table = generate_series(frequency="D", rows=400, horizon=200).rename(columns={"load": "sales"})
    state = analyst.start_run(table, target="sales", horizon=200)
    text = " ".join(read_page_texts(state, kind="brief", decimals=0))
    totals = re.findall(r"[A-Z][a-z]{2} 20\d\d(?: \(part\))? ([\d,]+) ", text.split("by month")[1])
    assert len(totals) == table.index[-200:].to_period("M").nunique()
    assert sum(int(total.replace(",", "")) for total in totals) == round(
        analyst.numbers.point.sum()
    )
    assert "(part)" in text


@pytest.mark.slow
def test_a_hierarchy_has_every_group_and_rounds_alike_in_every_export(tmp_path):
    options = {"target": "units", "by": ["region", "product"], "horizon": 6, "reference": "budget"}
    with castclaw_gui.Project(llm="off") as project:
        table = generate_demand().drop(columns="category")
        result = project.forecast(table, models="seasonal-naive", **options)
        result = project.send("raise North by 3.3% because of a fair", yes=True)
        state, totals = project.state, project.query(group_by="region", per="horizon")
        pages = read_page_texts(state, kind="brief")
        assert len(pages) <= 4 and "budget" in pages[0] and "a fair" in " ".join(pages)
        for text in (" ".join(pages), " ".join(read_page_texts(state))):
            assert all(f"{r} {v:,.0f}" in text for r, v in totals[["region", "value"]].to_numpy())
        expected = pd.read_csv(io.StringIO(result.to_csv(decimals=0)))["forecast"]
        sheets = read_sheets(render_report("xlsx", state, decimals=0))
    assert list(sheets)[:3] == ["Forecast", "Forecast of each series", "Summary"]
    assert all(len(rows) > 1 for rows in sheets.values())
    assert sorted(row[2] for row in sheets["Forecast of each series"][1:]) == sorted(expected)
    assert sum(row[1] for row in sheets["Forecast"][1:]) == expected.sum()


def test_decimals_round_the_brief_and_the_json_and_leave_later_exports_alone(analyst):
    state = analyst.start_run(generate_series(rows=30 * 24))
    point = analyst.numbers.point
    assert f"average of {point.mean():.2f}," in read_page_texts(state, kind="brief", decimals=2)[0]
    assert f"average of {point.mean():.1f}," in read_page_texts(state, kind="brief")[0]
    rows = read_json_items(state, decimals=0)["Forecast"]["rows"]
    assert [row["Forecast"] for row in rows] == np.round(point).tolist()


def test_an_update_expires_the_note_and_adds_the_change_and_the_track_record(tmp_path):
    table, brief = generate_series(rows=30 * 24), tmp_path / "brief.pdf"
    earlier = table[:-24].assign(load=table["load"].where(table.index < table.index[-48]))
    options = {"target": "load", "horizon": 24, "prior_column": "plan", "models": "prior"}
    with castclaw_gui.Project(tmp_path / "p.castclaw", llm="off", may_start_qt=True) as project:
        with pytest.raises(InvalidInputError, match="has room for 600"):
            project.forecast(earlier.reset_index(), note="x" * 601, **options)
        project.forecast(earlier.reset_index(), brief=brief, note="Mind the frost.", **options)
        assert "Mind the frost." in read_file_pages(brief)[0]
        project.export(brief=brief, note="Mind the thaw.")
        assert get_note(project.state) == "Mind the thaw."
        project.update(table.reset_index(), brief=brief)
        assert not project.verify().faults
    pages = read_file_pages(brief)
    before, after = table["plan"][-48:-24], table["plan"][-24:]
    assert "Mind the" not in pages[0]
    assert f"from {format_number(before.mean())} to {format_number(after.mean())}" in pages[0]
    error = format_number((before - table["load"][-48:-24]).abs().mean())
    assert f"last issued forecast was off by {error}" in pages[0]
    assert "Recent track record" in " ".join(pages)
    assert f"was {format_number(table['load'][-48:-24].mean())}." in pages[0]


def test_the_change_gives_the_largest_reason_and_names_expired_overrides(tmp_path):
    table, brief = generate_series(rows=30 * 24), tmp_path / "brief.pdf"
    earlier = table[:-24].assign(load=table["load"].where(table.index < table.index[-48]))
    options = {"target": "load", "horizon": 24, "prior_column": "plan", "models": "prior"}
    reason = "a plant is out in the morning and its replacement is not ready yet"
    with castclaw_gui.Project(tmp_path / "p.castclaw", llm="off", may_start_qt=True) as project:
        project.forecast(earlier.reset_index(), **options)
        project.send(f"add 48 at 08:00 because {reason}", yes=True)
        project.send("add 24 at 03:00 because of frost", yes=True)
        project.export(brief=brief)
        assert f"Main reason: {reason}." in read_file_pages(brief)[0]
        project.update(table.reset_index(), brief=brief)
    assert "expired overrides -3" in read_file_pages(brief)[0]


def test_a_backtest_gives_its_error_and_no_forecast(analyst):
    state = analyst.start_run(generate_series(rows=30 * 24), windows=4)
    first_page = read_page_texts(state, kind="brief")[0]
    assert f"off by {format_number(state.score_event.payload.scores['mae'])}" in first_page
    assert "Load backtest" in first_page and "an average of" not in first_page


def test_settings_give_title_author_and_a_logo_that_outlives_its_file(analyst, tmp_path):
    with pytest.raises(InvalidInputError, match="no forecast"):
        render_report("brief", analyst.state)
    logo = tmp_path / "logo.png"
    logo.write_text("not an image")
    with pytest.raises(InvalidInputError, match="PNG or JPEG"):
        update_settings({"title": "Lost", "logo": str(logo)})
    assert Settings.load().title == ""
    image = QImage(40, 20, QImage.Format.Format_RGB32)
    image.fill(0xFF0000)
    image.save(str(logo))
    update_settings({"title": "Morning call", "author": "A. Lindqvist", "logo": str(logo)})
    logo.unlink()
    page = read_pdf_pages(analyst.start_run(generate_series(rows=30 * 24)), "brief")[0]
    assert " ".join(page.extract_text().split()).startswith("Morning call A. Lindqvist")
    assert len(page.images) == 1


def test_a_text_is_limited_at_the_end_of_a_sentence():
    assert limit_sentences("It is 1.5 now. Then more follows.", 20, "(More.)") == (
        "It is 1.5 now. (More.)"
    )
    assert limit_sentences("寒潮来袭。用电增加。", 7, "(More.)") == "寒潮来袭。 (More.)"


def test_several_vendors_are_ranked_by_their_past_error(analyst):
    table = generate_series(rows=30 * 24)
    state = analyst.start_run(table.assign(rough=table["plan"] + 40), other_priors=("rough",))
    ranking = " ".join(read_page_texts(state, kind="brief")).split("Who has been closest")[1]
    errors = {name: float(re.search(rf"{name} ([\d.]+)", ranking)[1]) for name in ("plan", "rough")}
    assert errors == pytest.approx({"plan": 8, "rough": 40}, abs=2)
    assert ranking.index("plan") < ranking.index("rough")
    assert f"to {table.index[-25].date()}; lower is better" in ranking
