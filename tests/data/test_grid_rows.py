"""`Grid.find_row` agrees with the wall times of the rows."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from castclaw_gui.domain.grid import Grid


@pytest.mark.parametrize("zone", [None, "Pacific/Auckland", "America/Los_Angeles"])
@pytest.mark.parametrize("step", [900, 7 * 3600])
def test_the_found_row_is_the_first_at_or_after_the_wall_time(zone, step):
    grid = Grid(start=datetime(2024, 1, 1, 0, 30), unit="second", step=step, zone=zone)
    for minutes in [30, *np.random.default_rng(0).integers(-500_000, 500_000, 20).tolist()]:
        wall_time = datetime(2024, 1, 1) + timedelta(minutes=minutes)
        row = grid.find_row(wall_time)
        previous_time, found_time = grid.get_wall_times([row - 1, row])
        assert previous_time < wall_time <= found_time
