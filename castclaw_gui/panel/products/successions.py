"""Gives each successor the forecast of its own and its predecessors' history together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from castclaw_gui.data.panel_builder import sum_series
from castclaw_gui.domain.dataset import Floats, take_rows
from castclaw_gui.domain.planning.assortment import Assortment, pair_series
from castclaw_gui.domain.planning.products import Succession
from castclaw_gui.forecasting.blend import is_intermittent
from castclaw_gui.forecasting.panel_models.intermittency import forecast_rate
from castclaw_gui.forecasting.panel_models.quantiles import compute_panel_quantiles
from castclaw_gui.forecasting.zoo.statistical import smoothing
from castclaw_gui.panel.products.window import Window

MAX_CALIBRATION_SERIES_COUNT = 200
"""So many of the panel's series help to calibrate the band of a merged history."""
MAX_HISTORY_ROW_COUNT = 2000

type Lineages = dict[int, list[int]]
"""For each successor's series, those whose demand it has: itself, then its predecessors."""


def apply_successions(window: Window, successions: Sequence[Succession]) -> None:
    """Move the demand of each predecessor to its last successor, from each one's date."""
    links = {
        old: (new, start_row)
        for succession in successions
        for start_row in [window.find_start_row(succession)]
        for old, new in pair_series(window.panel.parts, succession).items()
    }
    point, quantiles = window.point.copy(), window.quantiles.copy()
    first_row = int(window.rows[0])
    start_rows = sorted({max(row, first_row) for _, row in links.values()})
    # Each date changes the lineages, and so overwrites the steps from there on.
    for start_row in (row for row in start_rows if row <= window.rows.max()):
        steps = window.rows >= start_row
        successors = {old: new for old, (new, row) in links.items() if row <= start_row}
        batches = defaultdict[str, Lineages](dict)
        products = Assortment(window.panel.parts, successions[0].key).products
        for series, members in _list_lineages(successors).items():
            source = _find_only_seller(window, members)
            if source is None:
                batches[products[series]][series] = members
            else:
                window.point[series, steps] = point[source, steps]
                window.quantiles[series, steps] = quantiles[source, steps]
        for lineages in batches.values():
            merged_point, merged_quantiles = _forecast_merged(window, lineages)
            cells = np.ix_(list(lineages), steps)
            window.point[cells] = merged_point[:, steps]
            window.quantiles[cells] = merged_quantiles[:, steps]
        window.clear_forecast(list(successors), steps)


def _list_lineages(successors: Mapping[int, int]) -> Lineages:
    lineages: Lineages = {}
    for predecessor in successors:
        series = predecessor
        # The bound ends a cycle, which only a project file that was edited can have.
        for _ in successors:
            if series not in successors:
                break
            series = successors[series]
        lineages.setdefault(series, [series]).append(predecessor)
    return lineages


def _find_only_seller(window: Window, members: list[int]) -> int | None:
    """Return the member whose forecast is already that of the merged history, if there is one."""
    sellers = [series for series in members if window.has_sold[series]]
    if not sellers:
        return members[-1]
    is_active = not window.panel.inactive_mask[sellers[0], window.index]
    return sellers[0] if len(sellers) == 1 and is_active else None


def _forecast_merged(window: Window, lineages: Lineages) -> tuple[Floats, Floats]:
    """Return the point and the quantiles of each lineage's merged history."""
    evaluator, stop = window.panel.evaluator, window.index + 1
    origins, rows = evaluator.windows.origins[:stop], evaluator.windows.rows[:stop]
    merged = np.array([_merge_history(window, members) for members in lineages.values()])
    point = _forecast_windows(window, merged)
    sellers = np.flatnonzero(window.has_sold[: len(window.statistical)])
    sample = sellers[:: len(sellers) // MAX_CALIBRATION_SERIES_COUNT + 1]
    is_inactive = window.panel.inactive_mask[sample, :stop, None]
    quantiles = compute_panel_quantiles(
        np.concatenate([point, np.where(is_inactive, np.nan, window.statistical[sample, :stop])]),
        np.concatenate([merged, window.demand[sample]]),
        origins,
        rows,
        window.levels,
        evaluator.season,
        window.index,
    )[: len(merged), 0]
    floor = np.where((merged < 0).any(axis=1), -np.inf, 0)[:, None]
    is_open = ~np.array([window.get_closed_mask(m[-1], window.rows) for m in lineages.values()])
    return (
        np.maximum(np.nan_to_num(point[:, -1]), floor) * is_open,
        np.maximum(quantiles, floor[..., None]) * is_open[..., None],
    )


def _merge_history(window: Window, members: list[int]) -> Floats:
    """Return the sum of the members' demand, with a gap where none of them was on sale."""
    demand = window.demand[members].copy()
    for values, series in zip(demand, members, strict=True):
        # The first zeros after a product's last sale are not yet recognised as its end.
        if window.panel.lifecycles.has_ended[series, demand.shape[1] - 1]:
            values[np.flatnonzero(np.nan_to_num(values))[-1] + 1 :] = np.nan
    return sum_series(demand)


def _forecast_windows(window: Window, merged: Floats) -> Floats:
    """Return the forecasts of `merged` up to `window`, as series by windows by steps."""
    evaluator, stop = window.panel.evaluator, window.index + 1
    origins, rows = evaluator.windows.origins[:stop], evaluator.windows.rows[:stop]
    leads, row_count = np.maximum(rows - origins[:, None], 0), merged.shape[1]
    # The histories of all windows are aligned on their origins, and forecast in one call.
    history_rows = origins[:, None] + np.arange(-min(row_count, MAX_HISTORY_ROW_COUNT), 0)
    histories = take_rows(merged, history_rows).reshape(-1, history_rows.shape[1])
    arguments = histories, window.seasons, int(leads.max()) + 1
    forecasts = (smoothing.forecast_theta(*arguments) + smoothing.forecast_ets(*arguments)) / 2
    is_sparse = np.repeat([is_intermittent(values) for values in merged], stop)
    if is_sparse.any():
        forecasts[is_sparse] = forecast_rate(histories[is_sparse], *arguments[1:])
    by_window = forecasts.reshape(len(merged), stop, -1)
    return np.take_along_axis(by_window, leads[None], axis=2)
