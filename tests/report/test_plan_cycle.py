"""What a planner reads and exports after one cycle."""

from datetime import datetime
from types import SimpleNamespace

import pytest

import castclaw_gui
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.query.cycle.cycles import has_same_overrides
from castclaw_gui.query.query_answer import answer_query
from castclaw_gui.query.sources.version_lookup import get_version
from castclaw_gui.query.wording import group_differences
from castclaw_gui.query.wording.phrases import format_quantity
from castclaw_gui.report.brief.builder import build_brief
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.settings import Settings
from castclaw_gui.ui.chat.chat_events import list_chat_events
from tests.report.readers import read_sheets
from tests.synthetic import generate_demand


@pytest.fixture(scope="module")
def scored_cycle(tmp_path_factory):
    """Drinks rise by 5% from January to March, and January's actuals have arrived."""
    directory, table = tmp_path_factory.mktemp("cycle"), generate_demand("2026-01")
    generate_demand().to_csv(directory / "to_december.csv", index=False)
    task = {"by": ["region", "product"], "horizon": 6, "models": "seasonal-naive", "llm": "off"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CASTCLAW_HOME", str(directory / "home"))
        project = castclaw_gui.forecast(
            directory / "to_december.csv", target="units", project=directory / "p.castclaw", **task
        ).project
        original = project.query(where="category=Drinks")["value"].iloc[0]
        project.send("raise Drinks by 5% from January to March, a campaign", yes=True)
        project.send(freeze="January plan")
        table.to_csv(directory / "to_january.csv", index=False)
        project.update(directory / "to_january.csv")
    january = table[table["month"] == "2026-01-01"]
    return SimpleNamespace(project=project, original=original, january=january, directory=directory)


def test_an_override_is_scored_at_its_own_level(scored_cycle):
    actual = scored_cycle.january.query("category == 'Drinks'")["units"].sum()
    row = scored_cycle.project.query(review="overrides").iloc[0]
    assert row["level"] == "category"
    assert row["error_before"] == pytest.approx(abs(actual - scored_cycle.original))
    assert row["error_after"] == pytest.approx(abs(actual - 1.05 * scored_cycle.original))


def test_the_brief_measures_an_override_without_its_elapsed_months(scored_cycle):
    tables = {
        t.table.title: t.table for t in build_brief(scored_cycle.project.state, Settings()).tables
    }
    change, _, before, after = tables["Overrides"].rows[0]
    assert change.endswith("from Feb 2026 to Mar 2026")
    assert after == pytest.approx(
        scored_cycle.project.query(where="category=Drinks")["value"][:2].sum()
    )
    assert after == pytest.approx(1.05 * before)


def test_the_forecast_table_in_an_xlsx_file_is_the_plan_workbook(scored_cycle, tmp_path):
    scored_cycle.project.export(out=tmp_path / "plan.xlsx")
    sheets = read_sheets((tmp_path / "plan.xlsx").read_bytes())
    assert list(sheets) == ["Plan", "By category", "By region", "By product", "Overrides"]
    assert sheets["Overrides"][1][0].endswith("from Feb 2026 to Mar 2026")
    header, *rows, total, budget = sheets["Plan"]
    assert header[:4] == ["category", "region", "product", "Feb 2026"]
    assert header[-3:] == ["Total", "Budget", "Against budget"] and len(rows) == 12
    expected = scored_cycle.project.query(compare_to="budget")
    assert total[3:9] == pytest.approx(expected["value"].tolist())
    assert budget[3:9] == pytest.approx(expected["other"].tolist())
    assert total[-1] == pytest.approx(expected["value"].sum() / expected["other"].sum() - 1)


@pytest.mark.parametrize(
    ("option", "name"), [("out", "a.xls"), ("out", "a.pdf"), ("brief", "a.xlsx"), ("xlsx", "a.csv")]
)
def test_the_suffix_of_another_format_is_refused(scored_cycle, tmp_path, option, name):
    with pytest.raises(InvalidInputError, match="but this export is"):
        scored_cycle.project.export(**{option: tmp_path / name})
    assert not (tmp_path / name).exists()


def test_page_one_has_both_totals_the_last_miss_and_the_reasons(scored_cycle):
    brief = build_brief(scored_cycle.project.state, Settings())
    actual, forecast = (
        scored_cycle.january["units"].sum(),
        scored_cycle.project.query(version=2)["value"].iloc[0],
    )
    planned, actual_text, budget = map(
        format_quantity, (forecast, actual, scored_cycle.january["budget"].sum())
    )
    assert brief.trust.items[-1].endswith(
        f"({abs(forecast / actual - 1):.1%} of the actuals, too low)."
        f" Jan 2026: planned {planned}, actual {actual_text}, budget {budget}."
    )
    assert "Recent manual changes" in brief.trust.items[0]
    row = scored_cycle.project.query(review="changes").iloc[0]
    assert brief.change.items[0].endswith(
        f"from {format_quantity(row['other'])} to {format_quantity(row['value'])}."
        " The headline's period has since moved on by 1 month."
    )
    assert not any("to review" in item for item in brief.risks.items)
    assert brief.change.items[-1].endswith("Reasons: a campaign.")
    assert "By category" in [entry.table.title for entry in brief.tables]


def test_an_explanation_names_the_groups_and_an_actual_is_labelled_so(scored_cycle):
    state = scored_cycle.project.state
    summary = answer_query(state, Query(explain=True, compare_to="budget")).summary
    table = scored_cycle.project.query(per="horizon", compare_to="budget", group_by="category")
    for name, difference in zip(table["category"], table["difference"], strict=True):
        assert f"{name} {format_quantity(difference, is_signed=True)}" in summary
    january = Scope(start=datetime(2026, 1, 1), end=datetime(2026, 2, 1))
    assert (
        answer_query(state, Query(scope=january, compare_to="budget")).headings["value"] == "actual"
    )


def test_groups_far_from_the_budget_are_named(scored_cycle, monkeypatch):
    table = scored_cycle.project.query(per="horizon", compare_to="budget", group_by="product")
    worst = table.loc[table["percent"].abs().idxmax()]
    assert not group_differences.describe_reference_gaps(scored_cycle.project.state)
    monkeypatch.setattr(group_differences, "MIN_REFERENCE_GAP_PERCENT", abs(worst["percent"]))
    text = group_differences.describe_reference_gaps(scored_cycle.project.state)
    assert f"{worst['product']} {worst['percent']:+.1f}%" in text
    assert answer_query(scored_cycle.project.state, Query(review="exceptions")).summary.endswith(
        text
    )


def test_the_risks_name_the_month_furthest_below_the_budget(scored_cycle, monkeypatch):
    table = scored_cycle.project.query(compare_to="budget")
    worst = table.loc[table["difference"].idxmin()]
    monkeypatch.setattr(group_differences, "MIN_SHORTFALL_PERCENT", -worst["percent"])
    risks = " ".join(build_brief(scored_cycle.project.state, Settings()).risks.items)
    assert f"{worst['time']:%b %Y} {worst['percent']:+.1f}%" in risks


def test_an_update_keeps_the_same_overrides(scored_cycle):
    state = scored_cycle.project.state
    assert has_same_overrides(state, state.active, get_version(state, 2))
    assert not has_same_overrides(state, state.active, get_version(state, 1))


def test_the_chat_has_one_card_on_what_changed(scored_cycle):
    texts = [event.payload.text for event in list_chat_events(scored_cycle.project.state, 0)]
    assert sum(text.startswith("Since ") for text in texts) == 1
    assert not any(text.startswith("Over 1 forecast") for text in texts)


def test_the_chat_exports_the_plan_under_the_name_of_its_first_month(scored_cycle, monkeypatch):
    monkeypatch.chdir(scored_cycle.directory)
    scored_cycle.project.send("export the plan to Excel")
    assert "Plan" in read_sheets((scored_cycle.directory / "units-plan-2026-02.xlsx").read_bytes())
