"""Fixtures of small saved projects, each of which is built once and then copied."""

import shutil
from contextlib import closing

import pytest

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.analyst import Analyst
from tests.planning_data import generate_budgeted_sales
from tests.synthetic import generate_series, generate_store_sales


@pytest.fixture
def vendor_table():
    """Hourly `load` with a `plan`, and two more vendors' forecasts."""
    table = generate_series(seed=3, rows=30 * 24)
    return table.assign(alpha=table.plan + 20, beta=table.plan - 8)


@pytest.fixture
def copy_project(tmp_path_factory, tmp_path):
    """Return a function that gives an analyst a copy of a project, which is built only once."""
    analysts, template_directory = [], tmp_path_factory.getbasetemp() / "templates"
    template_directory.mkdir(exist_ok=True)

    def open_copy(name, build_project):
        if not (template := template_directory / name).exists():
            builder = Analyst(template_directory, template)
            with closing(builder.session):
                build_project(builder)
        analysts.append(Analyst(tmp_path, shutil.copy(template, tmp_path / name)))
        return analysts[-1]

    yield open_copy
    for analyst in analysts:
        analyst.session.close()


@pytest.fixture
def analyst(copy_project, vendor_table):
    """An analyst with a saved project, whose forecast of one day is the plan."""
    return copy_project("plant.castclaw", lambda builder: builder.start_run(vendor_table, budget=0))


@pytest.fixture
def store_analyst(copy_project):
    """An analyst with a saved forecast of four series."""

    def build_project(builder):
        generate_store_sales().to_csv(path := builder.directory / "stores.csv", index=False)
        file = Attachment(path, "data", ReadOptions(by=("region", "product")))
        task = TaskCommand(horizon=7, models=("seasonal-naive",))
        builder.send_request(Request([file], commands=[task]))

    return copy_project("stores.castclaw", build_project)


@pytest.fixture
def panel_analyst(copy_project):
    """An analyst with a saved forecast of six monthly series from May 2024, and their budget."""

    def build_project(builder):
        generate_budgeted_sales().to_csv(path := builder.directory / "sales.csv", index=False)
        file = Attachment(path, "data", ReadOptions(by=("region", "product")))
        task = TaskCommand(horizon=6, models=("seasonal-naive",), reference="budget")
        builder.send_request(Request([file], commands=[task]))

    return copy_project("sales.castclaw", build_project)
