from datetime import datetime

import pytest

from castclaw_gui.domain.commands import Constraint, Override, Undo, Withdraw
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.operations import Blend, NameVersion
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.version_naming import (
    describe_short_scope,
    get_version_name,
    list_withdrawn_ids,
)
from tests.analyst import Analyst
from tests.synthetic import generate_series

START = datetime(2024, 7, 1)
HOURS, MONTHS = Grid(start=START, unit="second", step=3600), Grid(start=START, unit="month")


def test_each_version_is_named_after_its_change(tmp_path):
    analyst = Analyst(tmp_path)
    analyst.start_run(generate_series(rows=20 * 24), budget=0)
    analyst.send_commands(Override(scope=Scope(hours=(17, 18, 19)), amount=8, reason="outage"))
    analyst.send_commands(Undo())
    analyst.send_commands(Constraint(max=540))
    analyst.send_commands(*(Override(scope=Scope(hours=(hour,)), percent=-5) for hour in (1, 2)))
    state = analyst.state
    assert [get_version_name(state, version) for version in state.versions] == [
        "plan",
        "+8 from 17:00 to 20:00",
        "Without “+8 from 17:00 to 20:00”",
        "At most 540",
        "-5% at 01:00 and 1 more",
    ]
    assert list_withdrawn_ids(state) == {"v2"}
    state = analyst.send_commands(NameVersion(name="Monday's bid"))
    assert get_version_name(state, state.active) == "Monday's bid"


def test_only_the_version_of_an_undone_change_is_withdrawn(tmp_path):
    analyst = Analyst(tmp_path)
    analyst.start_run(generate_series(rows=20 * 24), budget=0)
    override = [*analyst.send_commands(Override(scope=Scope(), amount=8)).statements][-1]
    analyst.send_commands(Constraint(max=540))
    analyst.send_commands(Withdraw(what=override))
    analyst.send_commands(Blend(members=("forecast", "seasonal-naive")))
    assert list_withdrawn_ids(analyst.send_commands(Undo())) == {"v2", "v5"}
    state = analyst.send_commands(NameVersion(name="Sent", version="v2"))
    assert list_withdrawn_ids(state) == {"v5"}


@pytest.mark.parametrize(
    ("grid", "step_count", "first", "stop", "expected"),
    [
        (HOURS, 24, 0, 24, ""),
        (HOURS, 24, 17, 24, "from 17:00 to 24:00"),
        (HOURS, 48, 41, 42, "at 17:00 on 2 Jul"),
        (HOURS, 48, 24, 48, "on 2 Jul"),
        (HOURS, 48, 22, 26, "from 1 Jul 22:00 to 2 Jul 02:00"),
        (MONTHS, 12, 1, 2, "in Aug 2024"),
        (MONTHS, 12, 4, 7, "from Nov 2024 to Jan 2025"),
    ],
)
def test_a_period_is_no_finer_than_the_grid(grid, step_count, first, stop, expected):
    start, end = grid.get_wall_times([first, stop]).to_pydatetime()
    assert describe_short_scope(Scope(start=start, end=end), grid, range(step_count)) == expected
