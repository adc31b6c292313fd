"""Edits of a released project, which stored its overrides inside the run of each series."""

import numpy as np

from castclaw_gui.domain.commands import Override, Undo, Withdraw
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.query.selection import select_series
from castclaw_gui.session.verification.verifier import verify_project
from tests.analyst import Analyst


def test_an_edit_of_a_released_panel_moves_nothing_else(copy_released, tmp_path):
    project = copy_released("1-many-series.castclaw")
    analyst = Analyst(tmp_path, project)
    before = load_series_results(analyst.state)
    total = analyst.numbers
    stored = next(s for s in analyst.state.statements if isinstance(s, Override))
    name = before.parts.get_series_name(0)
    after = load_series_results(analyst.send_commands(Override(scope=Scope(series=name), amount=7)))
    assert np.allclose(after.final[0], before.final[0] + 7)
    assert np.array_equal(after.final[1:], before.final[1:])
    assert np.array_equal(after.quantiles[1:], before.quantiles[1:])

    withdrawn = load_series_results(analyst.send_commands(Withdraw(what=stored)))
    is_moved = np.any(withdrawn.final != after.final, axis=1)
    assert is_moved.any() and not is_moved[~select_series(before.parts, stored.scope)].any()
    analyst.send_commands(Undo())
    restored = load_series_results(analyst.send_commands(Undo()))
    assert np.array_equal(restored.quantiles, before.quantiles)
    assert np.array_equal(restored.final, before.final)
    assert np.allclose(analyst.numbers.quantiles, total.quantiles)
    analyst.session.close()
    assert not verify_project(project).faults
