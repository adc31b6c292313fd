"""The forecast and band of each value of a panel's first key."""

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.query.series_groups import group_series
from castclaw_gui.query.sources.version_arrays import load_version_arrays


def read_group_totals(state: State) -> tuple[list[str], Floats, Floats]:
    """Return the groups' names, their points by steps, and their quantiles by steps by levels.

    The active version must be a panel's. With only one key, there is no group.
    """
    assert state.active
    arrays = load_version_arrays(state, state.active)
    parts, (values, bands) = arrays.dataset.parts, arrays.read_windows(None)
    assert parts
    if len(parts.by) == 1:
        return [], values[:0], bands.total[None][:0]
    groups = group_series(parts, Scope(), parts.by[:1])
    point = groups.combine_series(values)
    quantiles = bands.get_quantiles(groups, np.arange(point.shape[1]))
    return list(groups.keys[parts.by[0]]), point, quantiles
