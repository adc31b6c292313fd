"""Reduces a mark's data to the visible points, in pixels."""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats

MAX_OVERSHOOT = 20
"""Points are clamped to this many viewport heights, so that coordinates stay small."""


@dataclass(frozen=True)
class Viewport:
    """A data range and the size in pixels at which it is drawn.

    Items take pixel coordinates because Qt writes SVG and PDF numbers with few digits: a row
    index near a million under a transform would lose its position.
    """

    x_range: tuple[float, float]
    y_range: tuple[float, float]
    width: float
    height: float
    bucket_count: int
    """The horizontal resolution to which dense data is downsampled."""

    def map_x(self, x: Floats | float) -> Floats:
        """Convert `x` to pixels from the left edge."""
        start, end = self.x_range
        return np.asarray((x - start) / (end - start) * self.width)

    def map_y(self, y: Floats | float) -> Floats:
        """Convert `y` to pixels from the top edge."""
        low, high = self.y_range
        fraction = np.clip((high - y) / (high - low), -MAX_OVERSHOOT, MAX_OVERSHOOT)
        return np.asarray(fraction * self.height)

    def overlaps(self, x: Floats) -> bool:
        """Return whether the range of the ascending `x` intersects the visible range."""
        return bool(len(x) and x[0] <= self.x_range[1] and x[-1] >= self.x_range[0])

    def get_visible_slice(self, x: Floats) -> slice:
        """Return the visible part of the ascending `x`, with one neighbour on each side."""
        first, last = np.searchsorted(x, self.x_range)
        return slice(max(0, first - 1), last + 1)

    def compute_envelope(
        self, x: Floats, low: Floats, high: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return the visible data or, where it is dense, each bucket's x, minimum and maximum.

        NaN is ignored unless it fills a bucket. pyqtgraph's peak downsampling propagates it,
        which erases a long series that has scattered missing values.
        """
        visible = self.get_visible_slice(x)
        x, low, high = x[visible], low[visible], high[visible]
        if len(x) < 3:
            return x, low, high
        covered_fraction = min(1, (x[-1] - x[0]) / (self.x_range[1] - self.x_range[0]))
        bucket_size = int(len(x) / max(2, covered_fraction * self.bucket_count))
        if bucket_size < 3:
            return x, low, high
        starts = np.append(np.arange(0, len(x) - 1, bucket_size), len(x) - 1)
        return x[starts], np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)

    def map_points(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Return the visible points in pixels. Downsampling keeps every peak."""
        x, low, high = self.compute_envelope(x, y, y)
        if np.array_equal(low, high, equal_nan=True):
            return self.map_x(x), self.map_y(low)
        return self.map_x(x).repeat(2), self.map_y(np.column_stack([low, high]).ravel())


def find_isolated_points(values: Floats) -> np.ndarray:
    """Return a mask of the finite values that have no finite neighbour."""
    finite = np.concatenate([[False], np.isfinite(values), [False]])
    return np.asarray(finite[1:-1] & ~finite[:-2] & ~finite[2:])
