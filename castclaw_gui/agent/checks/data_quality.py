"""Checks the history for gaps and outliers."""

from functools import lru_cache

import numpy as np

from castclaw_gui.agent.actions.revision import RevisionAction
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.grid import Mask
from castclaw_gui.forecasting.cleaning import detect_outliers
from castclaw_gui.forecasting.evaluator import Evaluator

RECENT_ROW_COUNT = 20_000
MAX_GAP_FRACTION = 0.2


@lru_cache(1)
def _find_recent_outliers(evaluator: Evaluator) -> tuple[Floats, Mask]:
    history = evaluator.history[np.argmax(~np.isnan(evaluator.history)) :][-RECENT_ROW_COUNT:]
    return history, detect_outliers(history, evaluator.season)


def check_data_quality(context: RunContext) -> Finding:
    """Count recent gaps and outliers, and propose testing the history without the outliers."""
    evaluator = context.evaluator
    history, is_outlier = _find_recent_outliers(evaluator)
    is_gap = np.isnan(history)
    facts = {"gaps": float(is_gap.sum()), "outliers": float(is_outlier.sum())}
    text = (
        f"The last {format_count(len(history), 'row')} have {format_count(is_gap.sum(), 'gap')} and"
        f" {format_count(is_outlier.sum(), 'sudden extreme value')}."
    )
    if is_gap[-max(20, 4 * evaluator.season) :].mean() > MAX_GAP_FRACTION:
        return Finding(text + " Many of the latest values are missing.", "warning", facts=facts)
    windows = evaluator.windows
    # Outliers are found in the data, so their windows need not have been forecast yet.
    suggestion_rows = (
        windows.rows[windows.first_modelled :][: windows.default_count // 3]
        if windows.is_partial
        else windows.rows[np.flatnonzero(context.suggestion_mask)]
    )
    outlier_count = np.isin(
        np.flatnonzero(is_outlier) + evaluator.anchor - len(history), suggestion_rows
    ).sum()
    if (
        outlier_count
        and context.is_testable
        and not context.recipe.is_supplied
        and not context.recipe.without_outliers
    ):
        candidate = context.recipe.model_copy(update={"without_outliers": True})
        # Each outlier is likely to degrade the next window. Removal reruns every model.
        action = RevisionAction(
            candidate,
            "leaving outliers out of the history",
            0.2 * outlier_count / len(suggestion_rows),
            cost=10,
            is_tested_once=True,
        )
        return Finding(text, "doubt", (action,), facts=facts)
    return Finding(text, facts=facts)


CHECK = Check("data", "data quality", check_data_quality, event_types=())
