"""Names the level of a hierarchy that a figure belongs to."""

from collections.abc import Sequence

import pandas as pd

from castclaw_gui.domain.dataset import PanelSeries
from castclaw_gui.domain.planning.hierarchy import get_hierarchy

SERIES_LEVEL = "series"


def describe_level(parts: PanelSeries | None, key_names: Sequence[str]) -> str:
    """Return "total", "series", or the `key_names` of a level between these."""
    if parts is None:
        return SERIES_LEVEL
    level = get_hierarchy(parts).get_level(key_names)
    return SERIES_LEVEL if key_names and level.node_count == len(parts.keys) else level.name


def label_level(table: pd.DataFrame, level: str) -> pd.DataFrame:
    """Return `table` with `level` in a first column. A key of that name gets a suffix."""
    labelled = table.rename(columns={"level": "level (key)"})
    labelled.insert(0, "level", level)
    return labelled
