"""Describes to the analyst the weights of a combination, and the forecasts that it lacks."""

import numpy as np

from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.domain.recipe import Mix, Recipe
from castclaw_gui.forecasting.evaluation.cells import WindowCells
from castclaw_gui.forecasting.evaluator import Evaluation

MIN_HOURLY_RANGE = 0.15
"""A weight's variation over the day is mentioned if its range is at least this."""


def describe_combination(recipe: Recipe, evaluation: Evaluation) -> str:
    """Return the forecasts that the last window lacks, then its weights; "" if there are none."""
    missing = recipe.combination and describe_missing_forecasts(evaluation.cells, slice(-1, None))
    return f"{missing or ''} {describe_weights(recipe, evaluation)}".strip()


def describe_weights(recipe: Recipe, evaluation: Evaluation) -> str:
    """Return the weights in the last window as sentences, or "" if `recipe` combines nothing."""
    cells, mixes = evaluation.cells, [a for a in recipe.adjustments if isinstance(a, Mix)]
    is_combined = (cells.windows.rows[-1] >= 0) & ~evaluation.is_fallback[-1]
    if not (
        evaluation.shares
        and (recipe.combination or mixes)
        and all(mix.is_learnt for mix in mixes)
        and is_combined.any()
    ):
        return ""
    shares = [(name, share[-1][is_combined]) for name, share in evaluation.shares.items()]
    if mixes:
        shares.append(("our models", 1 - np.sum([share for _, share in shares], axis=0)))
    shares.sort(key=lambda item: -item[1].mean())
    parts = ", ".join(f"{name} {share.mean():.0%}" for name, share in shares)
    is_learnt = mixes or (recipe.combination and recipe.combination.is_learnt)
    text = f"Weights in this forecast{', learnt from past errors' if is_learnt else ''}: {parts}."
    name, share = max(shares, key=lambda item: np.ptp(item[1]))
    if (
        cells.dataset.grid.step_seconds < DAY_SECONDS
        and np.ptp(share) >= MIN_HOURLY_RANGE
        and not describe_missing_forecasts(cells, slice(-1, None))
    ):
        hours = cells.hours[-1][is_combined].astype(int)
        text += (
            f" The weight of {name} runs from {share.min():.0%} at {hours[share.argmin()]:02}:00 to"
            f" {share.max():.0%} at {hours[share.argmax()]:02}:00."
        )
    return text


def describe_missing_forecasts(cells: WindowCells, windows: slice, unit: str = "step") -> str:
    """Name each supplied forecast that lacks steps of `windows` which another one has."""
    columns, is_step = cells.task.supplied_columns, cells.windows.rows[windows] >= 0
    if len(columns) < 2:
        return ""
    is_missing = np.isnan([cells.get_column(column)[windows][is_step] for column in columns])
    is_replaced = (is_missing & ~is_missing.all(axis=0)).any(axis=1)
    parts = [
        f"{column} has no value for {mask.sum():,} of the {format_count(len(mask), unit)}"
        for column, mask, is_listed in zip(columns, is_missing, is_replaced, strict=True)
        if is_listed
    ]
    if not parts:
        return ""
    subject = "it is" if len(parts) == 1 else "they are"
    return f"{' and '.join(parts)}, so {subject} left out there and the others share the weight."
