"""A forecast of 12 monthly series, from January to December 2026, that tests edit."""

from datetime import datetime
from functools import cache

import numpy as np

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.query.selection import select_series
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from tests.analyst import Analyst
from tests.synthetic import generate_demand


def create_scope(first_month=1, last_month=None, **keys):
    """Return the scope of `keys` in those months of 2026."""
    end_index = last_month or first_month
    return Scope(
        keys=tuple((name, (value,)) for name, value in keys.items()),
        start=datetime(2026, first_month, 1),
        end=datetime(2026 + end_index // 12, end_index % 12 + 1, 1),
    )


@cache
def _create_project_bytes(directory):
    directory.mkdir()
    generate_demand().to_csv(directory / "demand.csv", index=False)
    file = Attachment(directory / "demand.csv", "data", ReadOptions(by=("region", "product")))
    analyst = Analyst(directory, directory / "p.castclaw")
    task = TaskCommand(target="units", horizon=12, models=("seasonal-naive",), unused=("budget",))
    analyst.send_request(Request([file], commands=[task]))
    analyst.session.close()
    return (directory / "p.castclaw").read_bytes()


class PlanAnalyst(Analyst):
    def __init__(self, directory, tmp_path_factory):
        self.path = directory / "p.castclaw"
        self.path.write_bytes(_create_project_bytes(tmp_path_factory.getbasetemp() / "planned"))
        super().__init__(directory, self.path)

    @property
    def results(self):
        return load_series_results(self.state)

    def select_cells(self, scope):
        """Return the mask, series by steps, of a scope from `create_scope`."""
        results = self.results
        times = results.dataset.grid.get_wall_times(results.rows[-1])
        steps = (times >= scope.start) & (times < scope.end)
        return np.outer(select_series(results.parts, scope), steps)

    def get_values(self, scope):
        return self.results.final[self.select_cells(scope)]
