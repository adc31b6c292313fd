"""Several supplied forecasts: their files, names, issue times and updates."""

import numpy as np
import pandas as pd
import pytest

import castclaw_gui
from castclaw_gui.api.project import AnswerRequiredError
from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.data.resample import resample_dataset
from castclaw_gui.domain.dataset import Dataset, Vintages
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.system.errors import InvalidInputError
from tests import vendors
from tests.vendors import generate_vendors, list_errors, write_column

OPTIONS = vendors.OPTIONS | {"validation_windows": 3, "horizon": 2}
TABLE = generate_vendors(30)
HISTORY = TABLE[["load"]][:-3]


@pytest.fixture
def empty_project(tmp_path):
    with castclaw_gui.Project(tmp_path / "p.castclaw", llm="off") as opened:
        yield opened


def write_vendors(directory, heading, rows=slice(None), suffix=""):
    return [
        write_column(TABLE[name][rows], directory / f"{name}{suffix}.csv", heading)
        for name in ("acme", "borealis")
    ]


def read_inputs(data, **options):
    """Return the state after the files are read. With no horizon, nothing is forecast."""
    with pytest.raises(AnswerRequiredError, match="How far ahead") as raised:
        castclaw_gui.forecast(data, target="load", llm="off", **options)
    return raised.value.result.state


def assert_supplied(state, **expected_columns):
    assert state.settings.supplied_columns == tuple(expected_columns)
    assert not (state.task and (*state.task.known, *state.task.past))
    for name, column in expected_columns.items():
        assert state.dataset.columns[name] == pytest.approx(TABLE[column].to_numpy())


@pytest.mark.parametrize("heading", ["forecast", "load", "day ahead"])
def test_files_with_equal_headings_are_named_after_the_file(tmp_path, heading):
    files = write_vendors(tmp_path, heading, suffix="_2024-03-01")
    state = read_inputs(HISTORY, prior=files)
    assert_supplied(state, acme="acme", borealis="borealis")


def test_files_of_one_name_are_named_after_their_directories(tmp_path):
    files = [
        write_column(TABLE[n], tmp_path / n / "forecast.csv", "load") for n in ("acme", "cirrus")
    ]
    state = read_inputs(HISTORY, prior=files)
    assert_supplied(state, acme="acme", cirrus="cirrus")


def test_columns_come_from_the_data_from_one_file_or_from_paired_files():
    names, data = ["cirrus", "acme"], TABLE[["load", "cirrus", "acme"]].copy()
    data.loc[data.index[-3:], "load"] = np.nan
    for table, prior in (
        (data, None),
        (HISTORY, TABLE),
        (HISTORY, [TABLE, TABLE.copy()]),
        (data[["load", "acme"]], TABLE[["cirrus"]]),
    ):
        state = read_inputs(table, prior=prior, prior_column=names)
        assert_supplied(state, cirrus="cirrus", acme="acme")
    state = read_inputs(HISTORY, prior={"a": TABLE.acme, "b": TABLE.cirrus})
    assert_supplied(state, a="acme", b="cirrus")


def test_tables_with_equal_headings_are_updated_by_name(empty_project):
    prior = {name: TABLE[name].rename("forecast") for name in ("acme", "cirrus")}
    empty_project.forecast(
        HISTORY, prior={name: values[:-1] for name, values in prior.items()}, **OPTIONS
    )
    assert_supplied(empty_project.update(prior).state, acme="acme", cirrus="cirrus")


def test_a_copy_of_the_actuals_and_unpaired_columns_are_refused(empty_project):
    with pytest.raises(InvalidInputError, match="copy equals the actual load"):
        empty_project.forecast(HISTORY, prior={"acme": TABLE.acme, "copy": TABLE.load}, **OPTIONS)
    with pytest.raises(InvalidInputError, match="2 prior files cannot be paired with 3"):
        empty_project.forecast(HISTORY, prior=[TABLE, TABLE], prior_column=list("abc"), **OPTIONS)


def test_a_supplied_forecast_is_added_removed_and_restored(empty_project, tmp_path):
    acme, borealis = write_vendors(tmp_path, "load")
    empty_project.forecast(HISTORY, prior={"acme": acme}, **OPTIONS)
    assert_supplied(empty_project.send(add_prior=borealis).state, acme="acme", borealis="borealis")
    assert_supplied(empty_project.send(remove_prior="acme").state, borealis="borealis")
    assert_supplied(empty_project.send(add_prior=acme).state, borealis="borealis", acme="acme")
    assert not empty_project.verify().faults


def test_an_update_reaches_its_own_vendor_and_changes_no_past_value(empty_project, tmp_path):
    data = write_column(TABLE.load[:-6], tmp_path / "load.csv", "load")
    empty_project.forecast(data, prior=write_vendors(tmp_path, "load", slice(-3)), **OPTIONS)
    hindsight = pd.concat([TABLE.load[:-3], TABLE.borealis[-3:]])
    state = empty_project.update(
        write_column(hindsight, tmp_path / "latest-from-borealis.csv", "load"),
        write_column(TABLE.acme[-3:], tmp_path / "acme_20240301.csv", "load"),
        write_column(TABLE.load[:-3], data, "load"),
    ).state
    assert_supplied(state, acme="acme", borealis="borealis")
    assert state.dataset.get_end_row("load") == len(HISTORY)

    with pytest.raises(AnswerRequiredError, match="Which does it update"):
        empty_project.update(write_column(TABLE.acme[-3:] + 5, tmp_path / "new.csv", "load"))
    columns = empty_project.send("acme").state.dataset.columns
    assert columns["acme"][-1] == pytest.approx(TABLE.acme.iloc[-1] + 5)
    assert columns["borealis"][-1] == pytest.approx(TABLE.borealis.iloc[-1])


def test_two_columns_that_were_taken_from_one_file_in_turn_are_both_updated(
    empty_project, tmp_path
):
    TABLE[:-1].to_csv(path := tmp_path / "all.csv")
    empty_project.forecast(HISTORY, prior=path, prior_column="acme", **OPTIONS)
    empty_project.send(add_prior=path, prior_column="cirrus")
    TABLE.to_csv(path)
    assert_supplied(empty_project.update(path).state, acme="acme", cirrus="cirrus")


def test_each_origin_sees_only_the_values_that_were_issued_by_then(empty_project, tmp_path):
    def write_issues(early):
        rows = [
            pd.DataFrame({"issued": TABLE.index.shift(delay), "forecast": values})
            for delay, values in ((-5, early), (1, TABLE.load + 0.01))
        ]
        pd.concat(rows).to_csv(tmp_path / "acme.csv")
        return tmp_path / "acme.csv"

    prior = {"cirrus": TABLE.cirrus, "acme": write_issues(TABLE.acme)}
    errors = list_errors(empty_project.forecast(HISTORY, prior=prior, **OPTIONS))
    assert errors["acme"] > 0.2
    assert empty_project.query(measure="acme", score="mae").value[0] > 0.5
    updated = list_errors(empty_project.update(write_issues(TABLE.load + 0.01)))
    assert updated["acme"] == pytest.approx(errors["acme"])


@pytest.mark.slow
def test_each_series_has_its_own_supplied_forecasts(empty_project):
    panel = pd.concat([TABLE.assign(site="north"), (3 * TABLE).assign(site="south")])
    history = panel.loc[panel.index < TABLE.index[-3], ["site", "load"]]
    prior = {name: panel[["site", name]] for name in ("acme", "cirrus")}
    result = empty_project.forecast(history, by="site", prior=prior, **OPTIONS)
    assert result.state.task.supplied_columns == ("acme", "cirrus")
    total = result.query(measure="cirrus").value
    assert total.iloc[-1] == pytest.approx(4 * TABLE.cirrus.iloc[-1])
    north, south = (
        result.query(review="leaderboard", measure="supplied", where={"site": site}).value
        for site in ("north", "south")
    )
    assert south.to_numpy() == pytest.approx(3 * north.to_numpy())
    assert list_errors(result)["acme"] < list_errors(result)["cirrus"]


def test_weekly_totals_sum_each_supplied_forecast_as_it_was_issued():
    days = Grid(start=TABLE.index[0].to_pydatetime(), unit="day", step=1)
    rows, known_from = np.tile(np.arange(14), 2), np.repeat([0, 8], 14)
    vintages = {"acme": Vintages(rows, known_from, np.repeat([1.0, 2.0], 14))}
    daily = Dataset(days, {"load": np.ones(21), "acme": np.repeat([2, 2, np.nan], 7)}, vintages)
    weekly = resample_dataset(daily, "week", "load", "sum", None, "acme")
    totals = [weekly.get_published_values("acme", np.array([1]), origin)[0] for origin in range(3)]
    assert totals == [7, 7, 14]


def test_issue_times_may_be_spreadsheet_serial_numbers():
    lines = [f"{45000 + n},{44998.5 + n + delay},{delay}" for n in range(20) for delay in (0, 3)]
    content = "\n".join(["date,issued,forecast", *lines]).encode()
    dataset = read_dataset(content, "acme.csv", ReadOptions()).dataset
    assert dataset.get_published_values("forecast", np.array([0, 10]), 10).tolist() == [3, 0]
