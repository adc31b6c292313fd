"""Small projects that the query tests share, and never change."""

import numpy as np
import pandas as pd
import pytest

import castclaw_gui
from tests.query.projects import FAST_OPTIONS, generate_prices
from tests.saved_projects import copy_project, panel_analyst  # noqa: F401
from tests.synthetic import generate_product_sales


@pytest.fixture(scope="session")
def run_forecast(tmp_path_factory):
    def create_result(data, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CASTCLAW_HOME", str(tmp_path_factory.mktemp("home")))
            path = tmp_path_factory.mktemp("project") / "p.castclaw"
            return castclaw_gui.forecast(data, project=path, **FAST_OPTIONS | options)

    return create_result


@pytest.fixture(scope="session")
def price_table():
    return generate_prices()


@pytest.fixture(scope="session")
def hourly_result(run_forecast, price_table):
    """Monday 3 and Tuesday 4 June 2024."""
    return run_forecast(
        price_table, target="price (EUR/MWh)", horizon=48, known=["wind", "load_mw"]
    )


@pytest.fixture(scope="session")
def revenue_table():
    months = pd.date_range("2013-01-01", "2019-06-01", freq="MS", name="month")
    level = 400 + 2 * np.arange(len(months)) + 60 * (months.month == 12)
    noise = np.random.default_rng(0).normal(0, 8, len(months))
    table = pd.DataFrame({"revenue": level + noise, "budget": level + 5.0}, months)
    return table.assign(revenue=table["revenue"][:"2018-04"])


@pytest.fixture(scope="session")
def monthly_result(run_forecast, revenue_table):
    """May 2018 to June 2019."""
    return run_forecast(revenue_table, target="revenue", horizon=14)


@pytest.fixture(scope="session")
def sales_table():
    table = generate_product_sales(count=6, weeks=90).drop(columns="promotion")
    index = table.pop("sku").astype(int)
    return table.assign(
        store=np.where(index < 3, "east", "west"), item=(index % 3).map("p{}".format)
    )


@pytest.fixture(scope="session")
def panel_result(run_forecast, sales_table):
    return run_forecast(sales_table, by=["store", "item"], horizon=6)
