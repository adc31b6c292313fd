import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from castclaw_gui.agent import gate


def run_gate(differences, overlap=1, attempt=1):
    active = np.full(len(differences), 10.0)
    return gate.run_diebold_mariano_test(
        active, active + differences, overlap, attempt, is_root_metric=False
    )


def test_levels_of_any_number_of_attempts_add_up_to_alpha():
    assert 0.99 * gate.ALPHA < sum(map(gate.get_significance_level, range(1, 1000))) < gate.ALPHA


def test_uncorrelated_differences_get_the_paired_t_test():
    differences = np.tile([-1.0, 0.6], 28) + np.random.default_rng(0).normal(0, 0.1, 56)
    expected = stats.ttest_1samp(differences, 0, alternative="less").pvalue
    assert run_gate(differences).p_value == pytest.approx(expected)


@pytest.mark.parametrize("memory", [0, 0.5, 0.8])
def test_useless_candidates_rarely_pass_however_correlated(memory):
    noise = np.random.default_rng(1).standard_t(3, size=(1500, 156))
    runs = lfilter([1], [1, -memory], noise)[:, 100:]
    assert np.mean([run_gate(run).outcome == "better" for run in runs]) <= 0.035


def test_a_gain_that_passes_at_attempt_1_fails_at_attempt_20():
    differences = np.tile([-1.3, 0.7], 28)
    assert run_gate(differences).outcome == "better"
    assert run_gate(differences, attempt=20).outcome == "no_better"


def test_few_or_overlapping_windows_are_inconclusive():
    clear = np.tile([-2.0, -2.1], 12)
    assert run_gate(clear).outcome == "better"
    assert run_gate(clear[:4]).outcome == run_gate(clear, overlap=12).outcome == "too_little"
    assert run_gate(np.tile([-1.0, 1.0], 8)).outcome == "too_little"
    assert run_gate(np.tile([-1.0, 1.0], 28)).outcome == "no_better"


def test_a_significant_gain_below_the_minimum_is_rejected():
    assert run_gate(np.tile([-0.01, -0.011], 28)).outcome == "no_better"
