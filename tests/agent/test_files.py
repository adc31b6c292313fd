import numpy as np
import pandas as pd

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.synthetic import write_csv

NAIVE = {"prior_column": None, "models": ("naive",), "budget": 0}


def test_a_daily_covariate_is_lagged_by_one_day(analyst, clean, tmp_path):
    daily = pd.DataFrame({"day": np.arange(120.0)}, clean.index[:-24:24])
    analyst.start_run(clean[["load"]].dropna(), **NAIVE)
    state = analyst.send_request(
        Request([Attachment(write_csv(daily, tmp_path / "daily.csv"), "covariates")])
    )
    assert state.task.past == ("day",)
    assert np.nanmax(state.dataset.columns["day"] - np.arange(120 * 24) // 24) == -1


def test_a_second_file_is_asked_about_and_can_be_the_users_forecast(analyst, clean, tmp_path):
    analyst.start_run(clean[["load"]], **NAIVE)
    analyst.send_request(Request([Attachment(write_csv(clean[["plan"]], tmp_path / "plan.csv"))]))
    state = analyst.answer_question("A forecast")
    assert (state.task.prior_column, state.active.event.label) == ("plan", "user input")


def test_an_update_may_be_one_row(analyst, clean, tmp_path):
    history = clean[["load"]].dropna()
    analyst.start_run(history[:-1], **NAIVE)
    analyst.send_request(
        Request([Attachment(write_csv(history[-1:], tmp_path / "new.csv"), "update")])
    )
    assert analyst.numbers.rows[0] == len(history)


def test_a_request_waits_for_the_answer_about_its_file(analyst, tmp_path):
    file = tmp_path / "short.csv"
    file.write_text("day;load\n" + "".join(f"2024-01-{d:02};1.{d + 100}\n" for d in range(1, 21)))
    analyst.send_request(Request([Attachment(file)], "forecast 3 days", [TaskCommand(**NAIVE)]))
    state = analyst.send_request(Request(message="point"))
    assert (state.task.horizon, analyst.numbers.point[0]) == (3, 1.12)


def test_a_monthly_column_of_a_daily_table_is_forecast_by_month(analyst, tmp_path):
    days = pd.date_range("2020-01-01", "2022-12-31", name="time")
    table = pd.DataFrame({"rain": np.arange(len(days)) % 9, "rent": days.month}, days)
    table["rent"] = table["rent"].where(days.day == 1)
    file = Attachment(write_csv(table, tmp_path / "mixed.csv"))
    state = analyst.send_request(
        Request([file], "forecast rent for 6 months", [TaskCommand(**NAIVE)])
    )
    assert (state.dataset.grid.frequency, state.task.horizon) == ("P1M", 6)
