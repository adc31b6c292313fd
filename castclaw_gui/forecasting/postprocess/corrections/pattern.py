"""The definition of a correction pattern, and the inputs that its regressors are built from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.evaluation.cells import WindowCells

PRIOR_WINDOW_COUNT = 2
"""An estimate is shrunk as if this many more windows had shown no pattern."""


@dataclass(frozen=True, eq=False)
class CorrectionInputs:
    """The forecast to correct and its actuals. Arrays are windows by steps."""

    cells: WindowCells
    point: Floats
    members: Sequence[Floats]
    actual: Floats
    shares: Sequence[float] = ()
    """The weights of the base's members, which come first among `members`."""

    @cached_property
    def error(self) -> Floats:
        """The actuals minus the point forecast."""
        return self.actual - self.point

    def truncate_windows(self, window_count: int) -> CorrectionInputs:
        """Return the inputs of the first `window_count` windows."""
        windows, head = self.cells.windows, slice(window_count)
        truncated = replace(windows, origins=windows.origins[head], rows=windows.rows[head])
        members = [member[head] for member in self.members]
        cells = replace(self.cells, windows=truncated)
        return CorrectionInputs(cells, self.point[head], members, self.actual[head], self.shares)


@dataclass(frozen=True)
class Pattern:
    """A kind of correction. Its module defines it as `PATTERN`, and the registry lists that."""

    code: str
    """Stored in projects as `Correction.pattern`. It never changes."""
    name: str
    """Shown to the analyst after "a". `{column}` is replaced by the correction's column."""
    build_regressors: Callable[[CorrectionInputs, Correction], list[Floats]]
    """Returns arrays of windows by steps. Row `i` may use the actuals of only the first
    `cells.windows.completed_counts[i]` windows."""
    is_proposed: Callable[[Grid], bool] = lambda _: True
    """Whether the residual check tries the pattern on a series with this grid."""
    has_column: bool = False
    """Whether the residual check tries it once for each covariate that is known ahead."""
    scoped_name: str | None = None
    """Replaces `name` for a correction that has a scope."""
