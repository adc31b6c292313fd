"""Sets the number of windows on which the models are validated, and raises it on demand."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from castclaw_gui.agent.model_selection import NAIVE_RECIPE
from castclaw_gui.agent.run import ModelFailedError, Run, Steps
from castclaw_gui.agent.steps.model_execution import (
    MAX_REUSED_RUN_COUNT,
    evaluate_recipe,
    run_starting_blend,
)
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.forecasting.evaluation.windows import Windows
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.fingerprints import compute_fingerprints, index_by_fingerprint
from castclaw_gui.forecasting.fit_schedule import INITIAL_WINDOW_COUNT, MIN_INITIAL_ROW_COUNT
from castclaw_gui.forecasting.model_keys import SCENARIO_KEY_PREFIX
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev

GROWTH_FACTOR = 3
"""The factor by which a check that needs more windows raises their number."""
MAX_WINDOW_MULTIPLE = 4
"""A promising candidate gets at most this multiple of the default number of windows."""
MIN_SLOW_MODEL_COST = 8
"""A model with at least this `ModelSpec.cost` makes each further window expensive."""
MIN_SLOW_ROW_COUNT = 100_000
"""With this much history, each further window is expensive for any model."""


def list_slow_models(recipe: Recipe) -> list[str]:
    """Return the models of `recipe` whose cost is at least `MIN_SLOW_MODEL_COST`."""
    return [n for n in recipe.models if model_registry.get_spec(n).cost >= MIN_SLOW_MODEL_COST]


def select_initial_count(run: Run, recipe: Recipe) -> int:
    """Return the number of windows on which `recipe` is validated before any check asks for more.

    After an update, it includes the older windows whose outputs are already stored.
    """
    evaluator = run.evaluator
    task, windows, slow_models = evaluator.task, evaluator.windows, list_slow_models(recipe)
    if (
        not (slow_models or (recipe.models and evaluator.anchor >= MIN_SLOW_ROW_COUNT))
        or not evaluator.has_own_windows
        or task.validation_windows
        # Precedents teach no weights, and a partial validation would make all older windows such.
        or (task.prior_column and evaluator.periods.horizon_kinds)
        or windows.default_count <= INITIAL_WINDOW_COUNT
    ):
        return windows.default_count
    origins = windows.origins[windows.first_modelled : windows.anchor]
    stride = min(task.horizon, int(np.diff(origins).min()))
    # An adjustment that an update carries over learns its size from these windows.
    independent_count = INITIAL_WINDOW_COUNT * (GROWTH_FACTOR if recipe.adjustments else 1)
    row_count = max(MIN_INITIAL_ROW_COUNT, independent_count * task.horizon)
    count = min(windows.default_count, 1 + round((row_count - task.horizon) / stride))
    runs = [e.payload for e in run.state.list_events(ev.ModelRun) if e.payload.model in slow_models]
    runs = [r for r in runs if not r.key.startswith(SCENARIO_KEY_PREFIX)]
    if not (task.fitted and runs):
        return count
    stored = index_by_fingerprint(
        run.record.load_arrays(r.arrays) for r in runs[-MAX_REUSED_RUN_COUNT:]
    )
    # A fingerprint screens the whole history, and no older origin can be affordable.
    candidates = origins[-(len(stored) + count) :].tolist()
    fingerprints = compute_fingerprints(evaluator.get_problem(recipe)[0], candidates)
    is_stored = np.array([fingerprint in stored for fingerprint in fingerprints[::-1].tolist()])
    is_affordable = is_stored & (np.cumsum(~is_stored) <= count)
    return max(count, int(np.flatnonzero(is_affordable).max(initial=0)) + 1)


def select_next_count(windows: Windows) -> int:
    """Return the window count that follows that of the partial validation `windows`."""
    count = GROWTH_FACTOR * windows.validated_count
    return count if 2 * count <= windows.default_count else windows.default_count


def list_look_counts(evaluator: Evaluator) -> list[int]:
    """Return the ascending window counts at which a candidate may be judged, from the current one.

    Only a supplied forecast has windows beyond the default. Models keep half of the history.
    """
    windows, current = evaluator.windows, evaluator.windows.validated_count
    if evaluator.task.validation_windows or not evaluator.has_own_windows:
        return [current]
    midpoint = (int(np.argmax(~np.isnan(evaluator.history))) + evaluator.anchor) / 2
    origins = windows.origins[windows.precedent_count : windows.anchor]
    limit = min(int((origins >= midpoint).sum()), MAX_WINDOW_MULTIPLE * windows.default_count)
    counts = [current]
    while limit >= 1.5 * counts[-1] > 0:
        counts.append(min(2 * counts[-1], limit))
    return counts


@contextmanager
def use_window_count(run: Run, count: int) -> Iterator[None]:
    """Set the evaluator's window count, and revert it on exit unless it has been recorded."""
    run.evaluator.set_window_count(count)
    try:
        yield
    finally:
        run.evaluator.set_window_count(run.state.window_count)


def add_window_count_event(run: Run, cause: int, reason: str = "") -> None:
    """Add the evaluator's window count to the record, if it differs from the recorded one.

    The event is saved with the next one, so a version and its windows are stored atomically.
    """
    windows, recorded = run.evaluator.windows, run.state.window_count
    count = windows.validated_count
    if count == (windows.default_count if recorded is None else recorded):
        return
    title = f"Validation on {format_count(count, 'window')}" if count else "Validation follows"
    text = (
        f"The models are validated on the last {format_count(count, 'past window')}. {reason}"
        if count
        else "The models forecast the horizon first, and past windows afterwards."
    )
    payload = ev.WindowCountSet(
        title=title, text=text.strip(), count=count, is_partial=windows.is_partial
    )
    run.record.add_event(payload, cause)


def extend_validation(
    run: Run, cause: int, reason: str = "", count: int | None = None
) -> Steps[None]:
    """Validate the models on at least `count` windows, by default `Windows.default_count`.

    An active version that uses a model is published again, with the band and scores of those
    windows. A member that fails on them is left out, unless the analyst chose the blend.
    """
    windows = run.evaluator.windows
    count = windows.default_count if count is None else count
    if count <= windows.validated_count:
        return
    with use_window_count(run, count):
        recipe, note = run.recipe, ""
        try:
            yield from evaluate_recipe(run, recipe, cause)
        except ModelFailedError:
            if recipe.is_supplied or run.state.pinned_recipe:
                raise
            recipe = recipe.with_base((yield from run_starting_blend(run, recipe, cause)))
            note = ", without a model that failed on them"
        yield from evaluate_recipe(run, NAIVE_RECIPE, cause)
        add_window_count_event(run, cause, reason)
        if recipe.models:
            text = f"{run.active.id}, validated on {format_count(count, 'past window')}{note}."
            yield from publish_version(run, recipe, "start", text, cause)
        else:
            yield from run.record.save()
