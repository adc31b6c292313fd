"""The registry of checks."""

from importlib import import_module

from castclaw_gui.agent.checks.check import Check

MODULE_NAMES = (
    "data_quality",
    "suspect_values",
    "profile",
    "constraint_compliance",
    "named_models",
    "untested_hypotheses",
    "suggestions",
    "precedents",
    "residuals",
    "retrieved_context",
    "covariate_range",
    "recent_values",
    "plausibility",
    "disagreement",
    "skill",
    "coverage",
)
"""The modules of this package that define a `CHECK`, in the order in which they run."""

CHECKS: dict[str, Check] = {
    check.code: check
    for check in (import_module(f".{name}", __package__).CHECK for name in MODULE_NAMES)
}
