"""What an update reports and refuses, and how it is undone."""

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.domain.commands import Override, Submit, TaskCommand, Undo
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import SeriesStatus, load_series_results
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from tests.synthetic import write_csv

DAYS = pd.date_range("2024-01-01", periods=90, name="date")
SALES = pd.DataFrame(
    {
        "sales": np.random.default_rng(0).integers(90, 110, 90) + 20.0 * DAYS.dayofweek,
        "visits": np.arange(90) % 11 + 50.0,
    },
    DAYS,
)
SETTINGS = {"target": "sales", "horizon": 7, "models": ("naive",), "budget": 0}
LLM_OFF = ("--llm", "off")


def start_project(analyst, *files, **settings):
    return analyst.send_request(Request(files, commands=[TaskCommand(**SETTINGS | settings)]))


def attach_table(analyst, table, role="update", name="sales.csv", **options):
    return Attachment(write_csv(table, analyst.directory / name), role, ReadOptions(**options))


def send_update(analyst, table, name="sales.csv"):
    return analyst.send_request(Request([attach_table(analyst, table, name=name)]))


@pytest.fixture
def run_update(castclaw, tmp_path):
    """Make a project of 60 days; return a function that updates it from a table."""
    project, source, output = (tmp_path / name for name in ("p.castclaw", "s.csv", "out.csv"))
    task = ("--target", "sales", "--horizon", "7", "--models", "naive", "--budget", "0")
    castclaw("forecast", write_csv(SALES[:60], source), *task, "--project", project, *LLM_OFF)

    def run_command(table=None, message=None):
        output.unlink(missing_ok=True)
        if table is not None:
            write_csv(table, source)
        command = ("say", project, message) if message else ("update", project)
        result = castclaw(*command, "--out", output, *LLM_OFF)
        first_date = pd.read_csv(output)["time"][0] if output.exists() else None
        return result.status, result.err, first_date

    return run_command


def test_an_update_with_nothing_new_exits_3_and_writes_nothing(run_update):
    for table in (SALES[:60], SALES[40:55]):
        status, error, first_date = run_update(table)
        assert (status, first_date) == (3, None) and "nothing new" in error
    corrected = SALES[40:55] + 1
    assert run_update(corrected)[::2] == (0, "2024-03-01")


def test_a_renamed_target_is_asked_about_once(run_update):
    renamed = SALES.rename(columns={"sales": "Umsatz"})
    status, error, first_date = run_update(renamed[55:67])
    assert (status, first_date) == (3, None) and '"Umsatz"' in error
    assert run_update(message="Umsatz")[::2] == (0, "2024-03-08")
    assert run_update(renamed[67:68])[::2] == (0, "2024-03-09")


def test_newer_rows_without_the_target_exit_3(run_update):
    status, error, first_date = run_update(SALES[55:67].drop(columns="sales"))
    assert (status, first_date) == (3, None) and 'no column "sales"' in error
    assert run_update(message="continue without it")[::2] == (0, "2024-03-01")


def test_an_outlier_date_moves_the_origin_only_after_confirmation(run_update):
    table = SALES.iloc[[*range(55, 62), 89]]
    status, error, first_date = run_update(table)
    assert (status, first_date) == (0, "2024-03-03") and "2024-03-30" in error
    assert run_update(table)[::2] == (3, None)
    assert run_update(message="yes")[::2] == (0, "2024-03-31")


@pytest.mark.slow
def test_undoing_an_update_restores_its_expired_statements(analyst):
    start_project(analyst, attach_table(analyst, SALES[:60], "data"))
    analyst.send_commands(Override(scope=Scope(), amount=5, reason="a promotion"))
    history = []
    for table in (SALES[60:70], SALES[65:72] * 2):
        history.append((analyst.state, analyst.numbers))
        send_update(analyst, table)
    assert not send_update(analyst, SALES[65:72] * 2).statements
    for state, numbers in reversed(history):
        restored = analyst.send_commands(Undo())
        assert restored.data.dataset == state.data.dataset
        assert restored.statements.keys() == state.statements.keys()
        np.testing.assert_array_equal(analyst.numbers.rows, numbers.rows)
        np.testing.assert_allclose(analyst.numbers.point, numbers.point)
    state = send_update(analyst, SALES[60:62])
    assert state.dataset.columns["sales"].tolist() == SALES["sales"][:62].tolist()
    analyst.send_commands(Undo())
    assert not analyst.send_commands(Undo()).statements
    with pytest.raises(InvalidInputError, match="nothing to undo"):
        analyst.send_commands(Undo())


def test_the_files_of_one_update_are_answered_and_undone_together(analyst):
    def attach_sources(end, roles, table=SALES):
        sales, visits = table.iloc[:end, :1], table.iloc[: end + 7, 1:]
        names = ("sales.csv", "visits.csv")
        return [
            attach_table(analyst, *row) for row in zip((sales, visits), roles, names, strict=True)
        ]

    before = start_project(analyst, *attach_sources(60, ("data", "covariates")))
    renamed = SALES.rename(columns={"sales": "Umsatz"})
    analyst.send_request(Request(attach_sources(65, ("update", "update"), renamed)))
    dataset = analyst.answer_question("Yes").dataset
    assert (dataset.get_end_row("sales"), dataset.get_end_row("visits")) == (65, 72)
    assert analyst.send_commands(Undo()).data.dataset == before.data.dataset


def test_a_text_covariate_from_its_own_file_keeps_its_codes(analyst):
    campaigns = pd.DataFrame({"spend": 1.5, "campaign": ["Regular", "Flyer", "Radio"] * 30}, DAYS)
    covariates = attach_table(analyst, campaigns[:67], "covariates", "campaigns.csv")
    start_project(analyst, attach_table(analyst, SALES[:60], "data"), covariates)
    state = send_update(analyst, campaigns[67:], "next.csv")
    assert state.dataset.columns["campaign"].tolist() == [1, 2, 3] * 30


def test_a_data_update_may_include_another_sources_columns(analyst):
    covariates = attach_table(analyst, SALES[:67][["visits"]], "covariates", "visits.csv")
    start_project(analyst, attach_table(analyst, SALES[:60][["sales"]], "data"), covariates)
    state = send_update(analyst, SALES[60:75])
    assert state.dataset.columns["visits"].tolist() == SALES["visits"][:75].tolist()
    state = send_update(analyst, SALES[74:76][["visits"]] * 0, "visits.csv")
    assert state.dataset.columns["visits"][73:].tolist() == [SALES["visits"].iloc[73], 0, 0]


def make_stores(days, stores="AB", **columns):
    frames = (SALES.iloc[days, :1].assign(store=store, **columns) for store in stores)
    return pd.concat(frames)


@pytest.mark.slow
@pytest.mark.parametrize("stores", ["A", "AB"])
def test_a_supplied_forecast_is_not_improved_by_the_update_that_brings_its_actuals(analyst, stores):
    by = {"by": ("store",)} if len(stores) > 1 else {}

    def attach_plan(days, value, role):
        table = make_stores(days, stores, plan=value).drop(columns="sales")
        return attach_table(analyst, table, role, "plan.csv")

    data = attach_table(analyst, make_stores(slice(60), stores), "data", **by)
    start_project(analyst, data, attach_plan(slice(67), 100, "prior"), models=("prior",))
    actuals = attach_table(analyst, make_stores(slice(60, 63), stores))
    state = analyst.send_request(Request([attach_plan(slice(50, 70), 200, "update"), actuals]))
    plan = state.dataset.get_series_values("plan")[1] if by else state.dataset.columns["plan"]
    assert plan.tolist() == [100] * 63 + [200] * 7


def test_earlier_rows_do_not_shift_the_track_record(analyst):
    start_project(analyst, attach_table(analyst, SALES[20:60], "data"))
    analyst.send_commands(Submit())
    error = np.abs(analyst.numbers.point - SALES["sales"][60:67]).mean()
    state = send_update(analyst, SALES[:67])
    record = next(
        e.payload
        for e in state.list_events(ev.AnalysisCompleted, state.fresh_start_id)
        if e.payload.table
    )
    assert len(state.dataset) == 67 and record.table[-1][1] == pytest.approx(error)


@pytest.mark.slow
def test_a_series_that_the_file_lacks_is_reported_as_absent(analyst):
    data = attach_table(analyst, make_stores(slice(60), "ABC"), "data", by=("store",))
    start_project(analyst, data)
    state = send_update(analyst, make_stores(slice(60, 63)))
    assert 'The series "C" is absent from the latest file.' in state.warnings
    assert load_series_results(state).statuses == [SeriesStatus.ACTIVE] * 2 + [SeriesStatus.ABSENT]
    assert load_series_results(state).list_remarks(2)[0] == "It is absent from the latest file."
    state = send_update(analyst, make_stores(slice(60, 63), "C"))
    assert load_series_results(state).statuses == [SeriesStatus.ACTIVE] * 3


@pytest.mark.slow
@pytest.mark.parametrize("stores", ["A", "AB"])
def test_a_model_that_is_no_longer_installed_is_reported(analyst, monkeypatch, stores):
    by = {"by": ("store",)} if len(stores) > 1 else {}
    data = attach_table(analyst, make_stores(slice(60), stores), "data", **by)
    uninstalled = {"ets", "arima", "mstl", "chronos-2"}
    monkeypatch.setattr(
        model_registry,
        "describe_missing_requirement",
        lambda spec: "install it" * (spec.name in uninstalled),
    )
    start_project(analyst, data, models=("statistical",))
    uninstalled.add("theta")
    state = send_update(analyst, make_stores(slice(60, 63), stores))
    assert any("theta, which the last forecast used, is no longer" in w for w in state.warnings)


def test_a_format_1_project_is_derived_again_with_the_answers_that_it_did_not_record(analyst):
    def format_table(table):
        return table[["sales"]].rename(columns={"sales": "y"}).to_csv().encode()

    def add_reading(table, role, dataset, **fields):
        """Record a file as format 1 did, without the remembered answer `combine`."""
        content, options = record.store_blob(format_table(table)), ReadOptions(frequency="week")
        file = ev.FileAdded(
            title="", name="y.csv", path="y.csv", content=content, role=role, options=options
        )
        fields |= {"target": "y", "candidates": ("y",), "columns": {"y": "y"}, "lags": {}}
        reading = ev.DataRead(
            title="", role=role, dataset=record.store_blob(dataset.to_bytes()), notes=(), **fields
        )
        return record.add_event(reading, record.add_event(file).id).id

    def read_weeks(table):
        options = ReadOptions(frequency="week", combine="mean")
        return read_dataset(format_table(table), "y.csv", options).dataset

    record = analyst.session.record
    source_id = add_reading(SALES[:60], "data", read_weeks(SALES[:60]))
    add_reading(SALES[60:84], "update", read_weeks(SALES[:84] * 2), source=source_id)
    state = send_update(analyst, SALES[60:84].rename(columns={"sales": "y"})[["y"]])
    np.testing.assert_allclose(state.dataset.columns["y"], read_weeks(SALES[:84]).columns["y"])


@pytest.mark.slow
def test_an_update_retries_a_correction_that_had_too_few_windows_for_a_test(analyst):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=147, name="date")
    is_flyer = rng.random(len(days)) < 0.3
    sales = rng.normal(100, 3, len(days)) + 90 * is_flyer
    table = pd.DataFrame({"campaign": np.where(is_flyer, "Flyer", "Regular"), "sales": sales}, days)

    def hide_last_week(end):
        return table[:end].assign(sales=table["sales"][: end - 7])

    data = attach_table(analyst, hide_last_week(140), "data")
    state = start_project(analyst, data, models=("theta",), budget=12)
    assert not state.active.forecast.recipe.adjustments
    send_update(analyst, hide_last_week(147)[133:])
    np.testing.assert_allclose(analyst.numbers.point, 100 + 90 * is_flyer[140:], atol=20)
