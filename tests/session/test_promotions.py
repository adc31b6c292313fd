"""Baseline, uplift and what-ifs among many series."""

import shutil

import numpy as np
import pandas as pd
import pytest

from castclaw_gui import Project
from castclaw_gui.domain.arrays import pack_arrays
from castclaw_gui.project import events as ev
from castclaw_gui.session.verification.verifier import list_faults
from castclaw_gui.system.errors import InvalidInputError
from tests.forgery import Forgery

HORIZON, UPLIFT, ELASTICITY = 6, 0.6, -1.5
OPTIONS = {"by": ["brand", "sku"], "target": "units", "horizon": HORIZON, "budget": 0}


def generate_sales(frequency="W-MON", row_count=110):
    """Return six series, each promoted in the horizon's second step; a0 for the first time."""
    rng, tables = np.random.default_rng(0), []
    for index, sku in enumerate(("a0", "a1", "a2", "b0", "b1", "b2")):
        promotion = (rng.random(row_count) < 0.15) * (index > 0)
        promotion[-HORIZON:] = np.arange(HORIZON) == 1
        ratios = np.where(rng.random(row_count) < 0.3, rng.uniform(0.75, 1.15, row_count), 1)
        ratios[-HORIZON:] = 1
        units = 100 * (index + 1) * (1 + UPLIFT * promotion) * ratios**ELASTICITY
        units *= rng.lognormal(0, 0.03, row_count)
        units[-HORIZON:] = np.nan
        columns = {
            "date": pd.date_range(end="2024-07-08", periods=row_count, freq=frequency),
            "brand": sku[0].upper() + "co",
            "sku": sku,
            "units": units.round(1),
            "promotion": promotion * 1,
            "price": (ratios * (index + 2)).round(2),
            "rain": rng.uniform(0, 9, row_count).round(1),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def create_project(path, table, **options):
    with Project(path, llm="off") as promotion_project:
        promotion_project.forecast(table, known=["promotion", "price", "rain"], **OPTIONS | options)
    return path


@pytest.fixture(scope="module")
def saved_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("promotions") / "p.castclaw"
    return create_project(path, generate_sales(), models=["theta"])


@pytest.fixture
def promotion_project(saved_path, tmp_path):
    with Project.open(
        shutil.copy(saved_path, tmp_path / "p.castclaw"), llm="off"
    ) as promotion_project:
        yield promotion_project


def query_series(promotion_project, measure="forecast", column="value", **options):
    """Return series by steps."""
    table = promotion_project.query(measure=measure, group_by=["sku"], **options)
    return table.pivot(index="sku", columns="time", values=column).to_numpy(float)


def get_reply(promotion_project):
    return promotion_project.state.list_events(ev.ReplySent)[-1].payload.text


@pytest.mark.slow
def test_baseline_and_uplift_add_up_to_the_statistical_forecast(promotion_project):
    promotion_project.send("add 500 to b1 on 2024-06-10", yes=True)
    baseline, uplift = (query_series(promotion_project, name) for name in ("baseline", "uplift"))
    assert baseline + uplift == pytest.approx(
        query_series(promotion_project, "without_overrides"), 1e-12
    )
    assert uplift[:, 1] / baseline[:, 1] == pytest.approx([UPLIFT] * 6, rel=0.15)
    assert baseline.mean(axis=1) == pytest.approx(100 * np.arange(1, 7), rel=0.05)
    assert not np.delete(uplift, 1, axis=1).any()
    # The second quarter has begun, so its actuals are split too.
    baseline, uplift, statistical = (
        promotion_project.query(measure=name, group_by=["brand"], per="quarter")["value"].to_numpy()
        for name in ("baseline", "uplift", "without_overrides")
    )
    assert baseline + uplift == pytest.approx(statistical, 1e-12)
    assert baseline[0] == pytest.approx(13 * 600, rel=0.03)


@pytest.mark.slow
def test_a_what_if_moves_only_its_selection_until_it_is_adopted(promotion_project, tmp_path):
    promotion_project.send("set a1 to 77 on 2024-06-17", yes=True)
    before, run_count = (
        query_series(promotion_project),
        len(promotion_project.state.list_events(ev.ModelRun)),
    )
    promotion_project.send(what_if="price-10% from 2024-06-10 to 2024-06-24", for_="Aco")
    number = promotion_project.state.versions[-1].forecast.number
    scenario = query_series(promotion_project, version=number)
    expected = np.zeros(before.shape)
    expected[:3, 1:4], expected[1, 2] = 0.9**ELASTICITY - 1, 0
    assert scenario / before - 1 == pytest.approx(expected, rel=0.15)
    assert "elasticity of -1." in get_reply(promotion_project)
    assert np.array_equal(query_series(promotion_project), before)
    assert len(promotion_project.state.list_events(ev.ModelRun)) == run_count
    high = query_series(promotion_project, column="q90", version=number)
    assert high[0] / query_series(promotion_project, column="q90")[0] == pytest.approx(
        scenario[0] / before[0]
    )
    baseline = query_series(promotion_project, "baseline", version=number)
    assert baseline == pytest.approx(query_series(promotion_project, "baseline"))
    by_brand = promotion_project.query(group_by=["brand"], per="horizon", version=number)
    assert list(by_brand["value"]) == pytest.approx([scenario[:3].sum(), scenario[3:].sum()])
    promotion_project.export(pdf=tmp_path / "report.pdf")

    promotion_project.send(f"adopt v{number}", yes=True)
    assert query_series(promotion_project) == pytest.approx(scenario)
    promotion_project.send("undo")
    assert query_series(promotion_project) == pytest.approx(before)
    assert not list_faults(tmp_path / "p.castclaw")


def test_a_what_if_says_when_it_has_no_effect_or_no_precedent(promotion_project):
    version_count = len(promotion_project.state.versions)
    promotion_project.send(what_if="rain+5")
    assert "rain has no measurable effect" in get_reply(promotion_project)
    with pytest.raises(InvalidInputError, match="above 0"):
        promotion_project.send(what_if="price-100%")
    assert len(promotion_project.state.versions) == version_count
    promotion_project.send(what_if="price-60%")
    assert "extrapolation" in get_reply(promotion_project)


@pytest.mark.slow
@pytest.mark.parametrize("payload_type", [ev.EffectsEstimated, ev.ScenarioPlanned])
def test_verification_finds_forged_factors(promotion_project, tmp_path, payload_type):
    promotion_project.send(what_if="promotion=0")
    name = promotion_project.state.list_events(payload_type)[-1].payload.arrays
    arrays = promotion_project.state.blobs.load_arrays(name)
    promotion_project.close()
    forgery = Forgery(tmp_path / "p.castclaw")
    forgery.replace_blob(name, pack_arrays(arrays | {"factors": arrays["factors"] * 1.1}))
    forgery.save(tmp_path / "forged.castclaw")
    assert list_faults(tmp_path / "forged.castclaw")


@pytest.mark.slow
def test_a_what_if_works_on_series_that_are_run_separately(tmp_path):
    table = generate_sales("D", 90).query("sku in ('a0', 'b1')")
    path = create_project(tmp_path / "p.castclaw", table, models=["seasonal-naive"])
    with Project.open(path, llm="off") as promotion_project:
        assert not promotion_project.state.task.ensemble
        promotion_project.send(what_if="promotion=1")
        scenario = query_series(
            promotion_project, version=promotion_project.state.versions[-1].forecast.number
        )
        assert scenario / [[100], [500]] == pytest.approx(1 + UPLIFT, rel=0.15)
        assert query_series(promotion_project, "baseline") / [[100], [500]] == pytest.approx(
            1, rel=0.15
        )
    assert not list_faults(path)


@pytest.mark.slow
def test_a_named_scenario_of_many_series_combines_a_file_and_a_change(promotion_project, tmp_path):
    times, path = promotion_project.query()["time"], tmp_path / "None.csv"
    pd.DataFrame({"time": times, "promotion": 0}).to_csv(path, index=False)
    promotion_project.send(what_if=["promotion=0", "price-10%"], scenario="Typed")
    promotion_project.send(what_if="price-10%", scenario_file=path, scenario="Filed")
    typed = query_series(promotion_project, version="Typed")
    assert typed != pytest.approx(query_series(promotion_project), rel=0.01)
    assert query_series(promotion_project, version="Filed") == pytest.approx(typed)
    table = generate_sales()[["date", "brand", "sku"]].assign(promotion=0)
    promotion_project.send(what_if="price-10%", scenario_file=table, scenario="Each")
    assert query_series(promotion_project, version="Each") == pytest.approx(typed)
    assert promotion_project.verify().faults == []
