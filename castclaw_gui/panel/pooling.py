"""Gives each series a run of its own. Those too short for the gate are tested together."""

import threading

import numpy as np

from castclaw_gui.agent import gate
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.domain.commands import Abnormal, Hypothesis
from castclaw_gui.domain.dataset import take_rows
from castclaw_gui.domain.grid import Mask
from castclaw_gui.panel.batches import run_pending_series
from castclaw_gui.panel.ensemble.decisions import ensure_correction_test
from castclaw_gui.panel.ensemble.inputs import EnsembleInputs
from castclaw_gui.panel.ensemble.revisions import RevisionJudge
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_arrays import OutcomeLocation, stack_series_arrays


def ensure_series_runs(
    run: Run, inputs: EnsembleInputs, pause: threading.Event, cause: int
) -> Steps[list[OutcomeLocation]]:
    """Return the location of each series' outcome, after running those that have none."""
    panel = inputs.panel
    is_short = _find_short_series(panel)
    series_masks = {
        statement: panel.select_statement_series(statement)
        for statement in run.state.statements
        if isinstance(statement, Abnormal)
        or (isinstance(statement, Hypothesis) and not statement.is_one_off)
    }
    own_masks = {
        s: members & ~is_short if isinstance(s, Hypothesis) else members
        for s, members in series_masks.items()
    }
    orders = [
        ev.SeriesInstructions(
            series=index, statements=tuple(s for s in own_masks if own_masks[s][index])
        )
        for index in range(len(is_short))
    ]
    locations = yield from run_pending_series(run, panel, orders, pause, cause)
    hypothesis_masks = {
        s: members & is_short for s, members in series_masks.items() if isinstance(s, Hypothesis)
    }
    for hypothesis, members in ((None, is_short), *hypothesis_masks.items()):
        if members.any() and (hypothesis or members.sum() > 1):
            judge = RevisionJudge(inputs, stack_series_arrays(run.state, locations, "point"))
            judged = yield from ensure_correction_test(run, judge, hypothesis, members, cause)
            if judged.verdict.outcome == "better":
                passed = judged.correction, judged.verdict
                orders = [
                    o.model_copy(update={"shared": (*o.shared, passed)}) if members[o.series] else o
                    for o in orders
                ]
                locations = yield from run_pending_series(run, panel, orders, pause, cause)
    return locations


def _find_short_series(panel: Panel) -> Mask:
    """Return the mask of the series with too few independent windows for a conclusive test."""
    windows = panel.evaluator.windows
    rows = np.unique(windows.rows[windows.first_modelled : windows.anchor])
    known_counts = np.count_nonzero(~np.isnan(take_rows(panel.lifecycles.demand, rows)), axis=1)
    return np.asarray(known_counts / panel.task.horizon * 2 / 3 < gate.CONCLUSIVE_WINDOW_COUNT)
