"""The entry points through which a panel's plan applies the statements about products."""

from collections.abc import Iterable, Sequence

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.planning.assortment import add_planned_series, list_product_series
from castclaw_gui.domain.planning.products import Launch, PhaseOut, ProductStatement, Succession
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.products.launches import apply_launch
from castclaw_gui.panel.products.successions import apply_successions
from castclaw_gui.panel.products.window import Window


def create_planned_panel(panel: Panel, statements: Iterable[object]) -> Panel:
    """Return `panel` with the series that `statements` add, or itself if they add none."""
    evaluator = panel.evaluator
    dataset = add_planned_series(evaluator.unmasked_dataset, statements)
    if dataset is evaluator.unmasked_dataset:
        return panel
    return Panel(
        panel.task, Evaluator(panel.task, dataset, evaluator.holiday_source, evaluator.windows)
    )


def apply_product_statements(
    panel: Panel, statements: Iterable[object], point: Floats, quantiles: Floats
) -> tuple[Floats, Floats]:
    """Return `point` and `quantiles` after the product statements among `statements`.

    `panel` comes from `create_planned_panel`, and the results have its series. `point` is series by
    windows by steps, and `quantiles` is series by the last windows by steps by levels. Only those
    last windows change.
    """
    statements = [s for s in statements if isinstance(s, ProductStatement)]
    if not statements:
        return point, quantiles
    statistical, added_count = point, len(panel.parts.keys) - len(point)
    point, quantiles = (
        np.concatenate([values, np.zeros((added_count, *values.shape[1:]))])
        for values in (point, quantiles)
    )
    for offset in range(-quantiles.shape[1], 0):
        index = point.shape[1] + offset
        _apply_to_window(
            Window(panel, index, statistical, point[:, offset], quantiles[:, offset]), statements
        )
    return point, quantiles


def _apply_to_window(window: Window, statements: Sequence[ProductStatement]) -> None:
    """Apply launches, then successions, then phase-outs. The latest of a kind on a series wins."""
    launches = [s for s in statements if isinstance(s, Launch)]
    is_planned = np.zeros(len(window.point), bool)
    for launch in reversed(launches):
        series = list_product_series(window.panel.parts, launch)
        earlier = [index for index in series if is_planned[index]]
        kept = window.point[earlier], window.quantiles[earlier]
        apply_launch(window, launch)
        window.point[earlier], window.quantiles[earlier] = kept
        is_planned[series] = True
    if successions := [s for s in statements if isinstance(s, Succession)]:
        apply_successions(window, successions)
    end_rows = {
        series: end_row
        for phase_out in statements
        if isinstance(phase_out, PhaseOut)
        for end_row in [window.find_start_row(phase_out)]
        for series in list_product_series(window.panel.parts, phase_out)
    }
    for index, end_row in end_rows.items():
        window.clear_forecast([index], window.rows >= end_row)
