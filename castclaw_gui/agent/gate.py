"""The statistical test that a candidate must pass to replace the active version."""

from collections.abc import Callable

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.forecasting.evaluation.significance import MIN_WINDOW_COUNT as MIN_WINDOW_COUNT
from castclaw_gui.forecasting.evaluation.significance import estimate_standard_error
from castclaw_gui.forecasting.evaluator import Evaluator

ALPHA = 0.05
"""The probability of accepting any useless candidate in one judging period."""
MIN_GAIN = 0.01
MIN_PROMISING_GAIN, MAX_PROMISING_P_VALUE = 0.02, 0.2
"""A candidate that misses either is rejected without more windows."""
RECENT_WINDOW_COUNT = 56
"""A candidate that is clearly worse on this many latest windows fails, despite an overall gain."""
CONCLUSIVE_WINDOW_COUNT = 36
"""With fewer independent windows, a failure to pass is inconclusive."""
MIN_GROUP_COUNT = 3
"""Special days in fewer separate groups, such as one week of holidays, are not tested."""
CONCLUSIVE_DAY_COUNT = 10
"""A candidate that gains nothing on this many special days has failed."""


def get_significance_level(attempt: int) -> float:
    """Return the significance level of test number `attempt`. All levels sum to `ALPHA`."""
    return ALPHA / (attempt * (attempt + 1))


def is_promising(verdict: Verdict) -> bool:
    """Return whether the candidate of `verdict` may pass on more windows."""
    return (
        verdict.p_value is not None
        and verdict.recent_change is None
        and verdict.p_value <= MAX_PROMISING_P_VALUE
        and (verdict.change or 0) <= -MIN_PROMISING_GAIN
    )


def reduce_significance_level(verdict: Verdict, fraction: float) -> Verdict:
    """Return `verdict` as tested at `fraction` of its level, for one of several looks."""
    alpha = verdict.alpha * fraction
    has_failed = verdict.outcome == "better" and (verdict.p_value or 0) > alpha
    outcome = "no_better" if has_failed else verdict.outcome
    return verdict.model_copy(update={"alpha": alpha, "outcome": outcome})


def reject_recent_regression(
    verdict: Verdict, active: Floats, candidate: Floats, overlap: float, is_root_metric: bool
) -> Verdict:
    """Return `verdict`, as a failure if an overall gain has clearly reversed in the latest windows.

    The other arguments are those of the test that gave `verdict`.
    """
    if len(active) < 1.5 * RECENT_WINDOW_COUNT or (verdict.change or 0) >= 0:
        return verdict
    latest = slice(-RECENT_WINDOW_COUNT, None)
    recent = run_diebold_mariano_test(active[latest], candidate[latest], overlap, 1, is_root_metric)
    if (recent.change or 0) < MIN_GAIN or (recent.p_value or 0) < 1 - MAX_PROMISING_P_VALUE:
        return verdict
    return verdict.model_copy(update={"outcome": "no_better", "recent_change": recent.change})


def compare_window_losses(
    active: Floats,
    candidate: Floats,
    rows: Rows,
    evaluator: Evaluator,
    get_attempt: Callable[[str], int],
    group_count: int = 0,
) -> Verdict:
    """Run the test on the losses of the windows with these `rows`, and add their time range.

    `get_attempt` maps the range's start time to the number of the attempt. If `group_count` is set,
    the losses are of distinct days, which form that many independent groups.
    """
    rows = rows[rows >= 0]
    first, last = (
        evaluator.dataset.grid.format_labels([rows.min(), rows.max()]) if len(rows) else ("", "")
    )
    overlap = 1 if group_count else len(rows) / max(1, len(np.unique(rows)))
    is_root_metric = evaluator.task.metric == "rmse"
    verdict = run_diebold_mariano_test(
        active, candidate, overlap, get_attempt(first), is_root_metric, group_count
    )
    if not group_count:
        verdict = reject_recent_regression(verdict, active, candidate, overlap, is_root_metric)
    return verdict.model_copy(
        update={"first": first, "last": last, "counts_periods": bool(group_count)}
    )


def run_diebold_mariano_test(
    active: Floats,
    candidate: Floats,
    overlap: float,
    attempt: int,
    is_root_metric: bool,
    group_count: int = 0,
) -> Verdict:
    """Run a one-sided Diebold and Mariano (1995) test on each window's mean loss.

    `overlap` is the number of windows that forecast each row. `is_root_metric` is true if the
    metric is the square root of the mean loss. `group_count`, if set, is the number of independent
    groups that the losses form.
    """
    from scipy.special import stdtr, stdtrit

    window_count, alpha = len(active), get_significance_level(attempt)
    verdict = Verdict(outcome="too_little", windows=window_count, alpha=alpha, attempt=attempt)
    if window_count == 0:
        return verdict
    scale = float(active.mean()) or float(candidate.mean()) or 1.0
    differences = (candidate - active) / scale
    mean = float(differences.mean())
    change = float(np.sqrt(max(0, 1 + mean))) - 1 if is_root_metric else mean
    if window_count / overlap < MIN_WINDOW_COUNT or 0 < group_count < MIN_GROUP_COUNT:
        return verdict.model_copy(update={"change": change})
    standard_error, degrees_of_freedom = estimate_standard_error(differences, overlap, group_count)
    p_value = float(stdtr(degrees_of_freedom, mean / standard_error))
    if p_value <= alpha and change <= -MIN_GAIN:
        outcome = "better"
    elif p_value >= 1 - ALPHA:
        outcome = "worse"
    elif group_count and window_count >= CONCLUSIVE_DAY_COUNT and change > -MIN_GAIN:
        outcome = "no_better"
    else:
        outcome = "no_better" if window_count / overlap >= CONCLUSIVE_WINDOW_COUNT else "too_little"
    margin = (
        float(stdtrit(degrees_of_freedom, 0.975)) * standard_error / (2 if is_root_metric else 1)
    )
    updates = {"outcome": outcome, "change": change, "margin": margin, "p_value": p_value}
    return verdict.model_copy(update=updates)
