"""The registry of correction patterns."""

from collections.abc import Iterator, Sequence
from importlib import import_module

from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.postprocess.corrections.pattern import Pattern
from castclaw_gui.system.errors import InvalidInputError

MODULE_NAMES = (
    "level",
    "scale",
    "horizon_slope",
    "recent_errors",
    "similar_windows",
    "daily_curve",
    "covariate",
    "blend_shares",
    "free_weights",
)
"""The modules of this package that define a `PATTERN`. The earlier wins a tie in expected gain."""

PATTERNS: dict[str, Pattern] = {
    pattern.code: pattern
    for pattern in (import_module(f".{name}", __package__).PATTERN for name in MODULE_NAMES)
}


def get_pattern(code: str) -> Pattern:
    """Return the pattern with this `code`. If there is none, raise an error with the valid ones."""
    if code not in PATTERNS:
        raise InvalidInputError(
            f"The correction pattern {code[:40]!r} is unknown; the known ones are"
            f" {', '.join(PATTERNS)}."
        )
    return PATTERNS[code]


def propose_corrections(grid: Grid, columns: Sequence[str]) -> Iterator[Correction]:
    """Yield the corrections to try on a series with this `grid` and the covariates `columns`."""
    for pattern in PATTERNS.values():
        if pattern.is_proposed(grid):
            for column in columns if pattern.has_column else (None,):
                yield Correction(pattern=pattern.code, column=column)
