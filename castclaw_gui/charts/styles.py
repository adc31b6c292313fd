"""The line style of each role.

Roles that can share a chart differ in dash or symbol, not only in colour. The hues follow Okabe and
Ito's palette for colour-blind readers.
"""

from dataclasses import dataclass
from typing import Literal

from castclaw_gui.charts.chart import MarkRole

DASHED, DOTTED, DASH_DOT, LONG_DASHED, DASH_DOTS = (
    (4, 2),
    (1, 2),
    (5, 2, 1, 2),
    (9, 3),
    (5, 2, 1, 2, 1, 2),
)
BAND_OPACITY, BAR_OPACITY, SPAN_OPACITY = 0.18, 0.6, 0.1


@dataclass(frozen=True)
class Style:
    """A role's colours for the light and dark themes, and its line width, dash and symbol."""

    light: str
    dark: str
    width: float = 1.0
    dash: tuple[int, ...] = ()
    """Dash and gap lengths in pen widths, as QPen.setDashPattern takes them; empty is solid."""
    symbol: Literal["o", "s", "t", "d", "x"] = "o"
    """Circle, square, triangle, diamond or cross."""

    def get_colour(self, is_dark: bool) -> str:
        """Return the colour for the dark theme if `is_dark`, or else for the light theme."""
        return self.dark if is_dark else self.light


STYLES: dict[MarkRole, Style] = {
    "history": Style("#3b4453", "#c9d1dc"),
    "actual": Style("#111827", "#f3f4f6", symbol="s"),
    "active": Style("#0b63b6", "#5cb3ff", 2.6),
    "superseded": Style("#7b8794", "#98a3b0", 1.2, DASHED),
    "rejected": Style("#6d3fd1", "#b49cff", 1.4, DOTTED, "x"),
    "stale": Style("#a8b0ba", "#6b7480", 1.0, DASH_DOTS),
    "scenario": Style("#a23b8c", "#e79ad6", 1.5, DASH_DOT, "t"),
    "override": Style("#00805f", "#3ddcaa", 1.8, DASHED, "d"),
    "unedited": Style("#0b63b6", "#5cb3ff", 1.2, DOTTED),
    "last_year": Style("#8d97a3", "#7d8794", 1.4, DASH_DOTS),
    "unconstrained": Style("#b45309", "#f5b84d", 1.2, DOTTED, "x"),
    "bound": Style("#b91c1c", "#ff7b7b", 1.2, LONG_DASHED),
    "holiday": Style("#d99a00", "#e6b422"),
    "abnormal": Style("#8c5a5a", "#c99393"),
    "covariate": Style("#00766c", "#4fd1c5"),
    "reference": Style("#7b8794", "#98a3b0", 1.0, DOTTED),
    "faint": Style("#a8b0ba", "#59616d"),
    "first": Style("#0b63b6", "#5cb3ff", 1.6),
    "second": Style("#c2410c", "#fb9a62", 1.4, DASHED, "s"),
    "third": Style("#00805f", "#3ddcaa", 1.4, DASH_DOT, "t"),
    "fourth": Style("#a23b8c", "#e79ad6", 1.4, DOTTED, "d"),
    "fifth": Style("#8a6d00", "#e6c84f", 1.4, LONG_DASHED, "x"),
}
