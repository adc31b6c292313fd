"""The outcome of the gate's test of one candidate."""

from typing import Literal

from pydantic import Field

from castclaw_gui.domain.formatting import format_count
from castclaw_gui.system.value import Value


class Verdict(Value):
    """The result of the gate's paired test of a candidate against the active version."""

    outcome: Literal["better", "worse", "no_better", "too_little"]
    windows: int
    """The number of test windows: those that did not suggest the candidate, and in which it
    differs."""
    first: str = ""
    last: str = ""
    change: float | None = None
    """The relative change in the metric on those windows. Below zero is better."""
    margin: float | None = None
    """Half the width of the 95% interval around `change`."""
    p_value: float | None = None
    alpha: float
    attempt: int
    """The candidate's ordinal among those tested in this evaluation period."""
    counts_periods: bool = False
    """Whether `windows` counts past special days, or longer steps, instead of windows."""
    recent_change: float | None = Field(default=None, exclude_if=lambda change: change is None)
    """Like `change` on the latest windows, if the candidate is clearly worse there."""

    def describe(self, metric: str) -> str:
        """Return the outcome as a clause that states the change in `metric`."""
        if self.change is None:
            return "there is too little history to tell, as no past window could test it"
        side = "lower" if self.change < 0 else "higher"
        summary = f"its {metric.upper()} was {abs(self.change):.1%} {side}"
        unit = "such period" if self.counts_periods else "window"
        summary += f" over {format_count(self.windows, unit)}"
        if self.margin is not None:
            summary += f", give or take {self.margin:.1%}"
        if self.recent_change is not None:
            return f"{summary}, but {self.recent_change:.1%} higher over the latest of them"
        return {
            "better": summary,
            "worse": summary,
            "no_better": summary + ("; that is too small to trust" if self.change < 0 else ""),
            "too_little": f"there is too little history to tell ({summary})",
        }[self.outcome]
