"""Builds the table that compares the scenarios with the forecast."""

import numpy as np

from castclaw_gui.project.state import State
from castclaw_gui.query.scenarios.comparison import compare_scenarios
from castclaw_gui.report.document import Column, ReportTable
from castclaw_gui.report.value_format import choose_number_format


def build_scenario_table(
    state: State, decimals: int | None, *, is_brief: bool = False
) -> ReportTable | None:
    """Return the key figures of each current scenario, or None. A brief has only named ones."""
    named_ids = {version.id for version in state.versions if version.alias}
    scenarios = [s for s in compare_scenarios(state)[1:] if not is_brief or s.version in named_ids]
    if not scenarios:
        return None
    pattern = "z" + choose_number_format(np.array([s.value for s in scenarios]), decimals)
    peak_pattern = "z" + choose_number_format(np.array([s.peak for s in scenarios]), decimals)
    value_name = "Total" if scenarios[0].aggregate == "total" else "Average"
    columns = (
        Column("Scenario"),
        Column(value_name, "number", pattern, is_quantity=True),
        Column("Against the forecast", "number", f"+{pattern}", is_quantity=True),
        Column("Peak", "number", peak_pattern, is_quantity=True),
    )
    rows = [
        (s.name + f": {s.changes}" * (s.changes != s.name), s.value, s.difference, s.peak)
        for s in scenarios
    ]
    note = "What the forecast would be under other assumptions."
    return ReportTable("Scenarios", columns, rows, "derived analysis", note, slice(None))
