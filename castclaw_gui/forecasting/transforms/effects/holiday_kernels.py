"""The prior of the special days' effects: how alike two such days are expected to be.

Each constant is a standard deviation, rounded from a search on real load and bicycle rentals.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting.transforms.effects.day_kinds import REACH_DAY_COUNT, DayKind, DayKinds

PRIORS = {
    DayKind.ORDINARY: (0.0, 0.0),
    DayKind.HOLIDAY: (0.95, 1.0),
    DayKind.SUBSTITUTE: (0.8, 0.7),
    DayKind.BREAK_WEEKEND: (0.1, 0.5),
    DayKind.BRIDGE: (0.25, 0.6),
    DayKind.YEAR_END_EVE: (0.7, 0.8),
    DayKind.EVE: (0.05, 0.4),
    DayKind.RETURN: (0.05, 0.4),
    DayKind.NEARBY: (0.0, 0.3),
    DayKind.MAKE_UP: (0.7, 0.4),
}
"""For each kind: the expected share of its gap to the rest day (for a make-up day, to a working
day), and the amplitude of its effect, relative to a holiday's."""
FESTIVAL_DEPTH = 0.4
"""How much deeper the first day of a holiday of several days is than a single holiday."""
MAJOR_DEPTH, MINOR_DEPTH = 1.1, 0.45
"""The effect of a major and of a minor holiday, relative to another holiday's."""
MAJOR_DEVIATION, MINOR_DEVIATION = 0.5, 0.3
"""What all major holidays have in common, and all minor ones, beyond that depth."""
MEMORY_DAY_COUNT = 15 * 365
HOLIDAY_DECAY_DAY_COUNT, SEASON_DECAY_DAY_COUNT, EPISODE_DECAY_DAY_COUNT = 3.0, 7.0, 2.2
FADE_DAY_COUNT = 8.0


@dataclass(frozen=True, eq=False)
class HolidayKernels:
    """Builds covariances between the days `indices` of `days`."""

    days: DayKinds
    indices: Rows

    @cached_property
    def kinds(self) -> Rows:
        """The kind of each day."""
        return self.days.kinds[self.indices]

    @cached_property
    def is_day_off(self) -> Mask:
        """Whether each day is a holiday or its substitute."""
        return np.isin(self.kinds, (DayKind.HOLIDAY, DayKind.SUBSTITUTE))

    @cached_property
    def shares(self) -> Floats:
        """The expected share of each day's gap."""
        shares = np.array([PRIORS[kind][0] for kind in DayKind])[self.kinds]
        return np.asarray(shares * np.minimum(self.rank_depths, 1))

    @cached_property
    def is_major(self) -> Mask:
        """Whether each day is a major holiday itself."""
        return np.asarray(self.days.is_major[self.indices] & (self.kinds == DayKind.HOLIDAY))

    @cached_property
    def is_minor(self) -> Mask:
        """Whether each day is a minor holiday or its substitute."""
        return self.days.is_minor[self.indices] & self.is_day_off

    @cached_property
    def lags(self) -> Rows:
        """The days between each two days."""
        return np.abs(np.subtract.outer(self.indices, self.indices))

    def build_effect_kernels(self) -> list[Floats]:
        """Return the components of an effect, in units of a typical holiday's."""
        days, indices, amplitudes = self.days, self.indices, self._amplitudes
        is_holiday, fades = self.kinds == DayKind.HOLIDAY, self._fades
        openings = days.is_festival[indices] * is_holiday * 0.4 ** np.abs(days.offsets[indices])
        depths = self.rank_depths + FESTIVAL_DEPTH * openings
        days_off, shared = self.is_day_off * amplitudes, amplitudes * (fades == 1)
        spans = np.minimum(days.spans[indices] - 1, 3) / 2 * shared
        near_major = np.where(days.is_major[indices], shared, 0.0)
        same_holiday, same_date = self._compare_names(HOLIDAY_DECAY_DAY_COUNT), self._same_date
        return [
            # All days off.
            _build_outer(0.9 * self.is_day_off * depths),
            # The holidays themselves against their substitutes, and the opening days of festivals.
            _build_outer(0.5 * is_holiday * depths) + _build_outer(0.4 * openings),
            # All major holidays, with the days around them, and all minor ones.
            _build_outer(MAJOR_DEVIATION * near_major)
            + _build_outer(np.where(self.is_minor, MINOR_DEVIATION, 0.0)),
            # All eves, all bridge days, and so on.
            _build_outer(0.5 * shared * ~is_holiday) * self._same_kind,
            # Long breaks, and holidays that fall on a weekend.
            _build_outer(0.12 * spans)
            + _build_outer(0.4 * self.is_day_off * days.is_weekend[indices]),
            # The same holiday in other years.
            _build_outer(0.33 * days_off) * same_holiday
            + _build_outer(0.22 * is_holiday) * same_date,
            # The days around it in other years.
            _build_outer(0.25 * fades) * self._compare_names(SEASON_DECAY_DAY_COUNT)
            + _build_outer(0.4 * amplitudes * ~is_holiday) * same_date,
            # This year alone.
            _build_outer(0.27 * fades) * np.exp(-self.lags / EPISODE_DECAY_DAY_COUNT)
            + _build_outer(0.3 * days_off) * np.exp(-self.lags / HOLIDAY_DECAY_DAY_COUNT)
            + np.diag(0.2 * amplitudes) ** 2,
        ]

    def build_share_kernels(self, common: float, individual: float) -> list[Floats]:
        """Return the components of a day's share of its gap.

        `common` is the deviation that all days have, and `individual` that of each one alone.
        """
        amplitudes = np.where(self.is_day_off, 1, self._amplitudes * (self._fades == 1))
        same_name = (self._compare_names(SEASON_DECAY_DAY_COUNT) + self._same_date) / 2
        return [
            _build_outer(common * self.shares),
            _build_outer(0.3 * amplitudes) * self._same_kind,
            _build_outer(0.3 * amplitudes) * same_name,
            np.diag(individual * amplitudes) ** 2,
        ]

    @cached_property
    def _fades(self) -> Floats:
        excess = np.maximum(self.days.distances[self.indices] - REACH_DAY_COUNT, 0)
        return np.asarray(np.exp(-excess * (self.kinds == DayKind.NEARBY) / FADE_DAY_COUNT))

    @cached_property
    def _amplitudes(self) -> Floats:
        amplitudes = np.array([PRIORS[kind][1] for kind in DayKind])
        return np.asarray(amplitudes[self.kinds] * self._fades * self.rank_depths)

    @cached_property
    def rank_depths(self) -> Floats:
        """The size of each day's effect, relative to that of a holiday with no rank."""
        is_minor = self.days.is_minor[self.indices]
        return np.select([self.is_major, is_minor], [MAJOR_DEPTH, MINOR_DEPTH], 1.0)

    @cached_property
    def _same_kind(self) -> Mask:
        return np.equal.outer(self.kinds, self.kinds)

    @cached_property
    def _same_name(self) -> Floats:
        names = self.days.names[self.indices]
        return np.asarray(np.equal.outer(names, names) * np.exp(-self.lags / MEMORY_DAY_COUNT))

    @cached_property
    def _offset_distances(self) -> Rows:
        offsets = self.days.offsets[self.indices]
        return np.abs(np.subtract.outer(offsets, offsets))

    @cached_property
    def _same_date(self) -> Floats:
        return np.asarray(self._same_name * (self._offset_distances == 0))

    def _compare_names(self, decay_day_count: float) -> Floats:
        return np.asarray(self._same_name * np.exp(-self._offset_distances / decay_day_count))


def _build_outer(amplitudes: Floats) -> Floats:
    """Return the covariance of one random effect that each day has with its amplitude."""
    return np.outer(amplitudes, amplitudes)
