import numpy as np
import pytest

from castclaw_gui.agent.gate import ALPHA
from castclaw_gui.panel.ensemble.pooled_gate import compare_panel_losses, split_series

SERIES_COUNT, STEP_COUNT = 40, 6


def generate_errors(random, window_count, stride, correlation):
    """Return errors whose common part lasts a whole window, and the windows' rows."""
    rows = np.arange(window_count)[:, None] * stride + np.arange(STEP_COUNT)
    shocks = random.normal(size=(SERIES_COUNT + 1, rows.max() + 1))[:, rows]
    common = shocks[0].sum(axis=1, keepdims=True) / np.sqrt(STEP_COUNT)
    return np.sqrt(correlation) * common + np.sqrt(1 - correlation) * shocks[1:], rows


def remove_cross_fitted_bias(errors):
    first, second = split_series(np.ones(len(errors), bool))
    sizes = np.where(first, np.median(errors[second]), np.median(errors[first]))
    return errors - sizes[:, None, None]


def is_accepted(active, candidate, rows):
    return compare_panel_losses(np.abs(active), np.abs(candidate), rows, 1).outcome == "better"


@pytest.mark.parametrize(("window_count", "stride"), [(4, 1), (2, 6), (3, 6), (12, 2)])
def test_a_useless_candidate_seldom_passes_on_correlated_series(window_count, stride):
    random, results = np.random.default_rng(0), []
    for correlation in (0.05, 0.3, 0.8) * 50:
        errors, rows = generate_errors(random, window_count, stride, correlation)
        others, _ = generate_errors(random, window_count, stride, correlation)
        candidates = others, remove_cross_fitted_bias(errors)
        results.append([is_accepted(errors, candidate, rows) for candidate in candidates])
    assert np.mean(results, axis=0).max() <= ALPHA


def test_unrelated_series_reveal_a_shared_bias_in_three_windows():
    random, results = np.random.default_rng(0), []
    for _ in range(30):
        errors, rows = generate_errors(random, 3, 6, 0)
        results.append(is_accepted(errors + 0.5, remove_cross_fitted_bias(errors + 0.5), rows))
    assert np.mean(results) >= 0.8


def test_one_window_decides_nothing():
    errors, rows = generate_errors(np.random.default_rng(0), 1, 6, 0)
    verdict = compare_panel_losses(np.abs(errors + 3), np.abs(errors), rows, 1)
    assert verdict.outcome == "too_little" and verdict.change < -0.5


def test_gains_on_small_series_do_not_outweigh_a_larger_loss_in_units():
    errors, rows = generate_errors(np.random.default_rng(0), 6, 6, 0)
    candidate = errors / 2
    assert is_accepted(errors, candidate, rows)
    errors[0], candidate[0] = 1000 * errors[0], 1200 * errors[0]
    assert not is_accepted(errors, candidate, rows)
