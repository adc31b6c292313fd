import threading
from dataclasses import replace

import numpy as np
import pytest

from castclaw_gui.context.holiday_flags import get_holiday_mask
from castclaw_gui.domain.commands import Constraint
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.recipe import PRIOR, Correction, Mix, Recipe
from castclaw_gui.domain.scope import Condition, Scope
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.executors import InProcessExecutor
from castclaw_gui.forecasting.postprocess.corrections.registry import PATTERNS
from tests.synthetic import generate_series

TABLE = generate_series(rows=40 * 24)
DATA = Dataset(
    Grid(start=TABLE.index[0], unit="second", step=3600), {n: TABLE[n].to_numpy() for n in TABLE}
)
TASK = Task(
    target="load",
    horizon=24,
    gap=3,
    known=("temperature",),
    prior_column="plan",
    windows=9,
    stride=10,
)
BLEND = Recipe(base=(("naive", 0.3), ("seasonal-naive", 0.7)))
COLD = Scope(condition=Condition(column="temperature", side="low"))
RECIPES = [
    *(
        BLEND.with_adjustment(Correction(pattern=pattern, column="temperature"))
        for pattern in PATTERNS
    ),
    BLEND.with_adjustment(Correction(pattern="level", scope=COLD)),
    BLEND.with_adjustment(Correction(pattern="shares", size=1)),
    Recipe(base=((PRIOR, 1.0),)).with_adjustment(Mix(members=BLEND.base, share=0.5)),
    BLEND.model_copy(update={"without_outliers": True}),
    BLEND.model_copy(update={"constraints": (Constraint(total_max=11_000, per="day"),)}),
]


def evaluate_recipe(dataset, recipe):
    evaluator, executor = Evaluator(TASK, dataset, get_holiday_mask), InProcessExecutor()
    for job in evaluator.list_pending_jobs(recipe, held_out=True):
        prediction = executor.predict(
            job.problem, job.model, job.origins, lambda _: None, threading.Event()
        )
        evaluator.set_output(job, prediction.to_arrays())
    return evaluator.evaluate(recipe, held_out=True)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("window", [-12, -4])
def test_a_forecast_and_its_band_are_independent_of_data_after_the_origin(recipe, window):
    origin = evaluate_recipe(DATA, BLEND).cells.windows.origins[window]
    load = DATA.columns["load"].copy()
    load[origin - 2 : origin] = np.nan
    perturbed_load = np.where(np.arange(len(load)) < origin, load, 900 - 7 * load)
    original, perturbed = (
        evaluate_recipe(replace(DATA, columns={**DATA.columns, "load": v}), recipe)
        for v in (load, perturbed_load)
    )
    for name in ("point", "quantiles"):
        np.testing.assert_array_equal(
            *(getattr(e, name)[: window + 1] for e in (original, perturbed))
        )
    assert np.isfinite(original.quantiles[window]).all()
    assert not np.array_equal(original.point[-1], perturbed.point[-1])


def test_reweighting_favours_the_better_member_and_stays_convex():
    blend = evaluate_recipe(DATA, BLEND)
    reweighted = evaluate_recipe(DATA, BLEND.with_adjustment(Correction(pattern="shares", size=1)))
    naive, seasonal = blend.correction_inputs.members
    modelled = ~np.isnan(naive[:, 5])
    share = (reweighted.point - naive)[modelled, 5] / (seasonal - naive)[modelled, 5]
    assert share[0] == pytest.approx(0.7)
    assert 0.8 < share[-1] < 1
    assert np.nanmean(reweighted.compute_losses()) < np.nanmean(blend.compute_losses())
