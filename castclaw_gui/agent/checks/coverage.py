"""Checks that the 80% band contains 80% of the actuals."""

import numpy as np

from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.gate import MIN_WINDOW_COUNT
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.forecasting.evaluation.metrics import compute_coverage

COVERAGE_TOLERANCE = 0.05


def check_coverage(context: RunContext) -> Finding:
    """Report the band's coverage in validation, and warn if it is significantly below 80%."""
    evaluation = context.evaluation
    if np.isnan(evaluation.quantiles[-1]).all():
        return Finding(
            f"{context.active.id} has no band: there is too little history to tell how wrong it"
            " may be.",
            "warning",
        )
    scored = evaluation.cells.windows.scored
    coverages = np.array(
        [
            compute_coverage(*w)
            for w in zip(evaluation.cells.actual[scored], evaluation.quantiles[scored], strict=True)
        ]
    )
    coverages = coverages[~np.isnan(coverages)]
    if len(coverages) < MIN_WINDOW_COUNT:
        return Finding(
            "There is too little history to tell whether the 80% band is wide enough.", "warning"
        )
    text = (
        f"The 80% band held {coverages.mean():.0%} of the actuals in the last"
        f" {len(coverages)} windows."
    )
    facts = {"coverage": float(coverages.mean())}
    if coverages.mean() < 0.8 - max(
        COVERAGE_TOLERANCE, 2.5 * coverages.std(ddof=1) / np.sqrt(len(coverages))
    ):
        text += " It is probably too narrow."
        return Finding(text, "warning", facts=facts, needs_more_windows=True)
    return Finding(text, facts=facts)


CHECK = Check("coverage", "interval coverage", check_coverage)
