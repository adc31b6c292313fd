"""Scores forecasters on the same cells, by group, with a 95% interval for each difference."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from castclaw_gui.domain.commands import Metric
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Mask, Rows
from castclaw_gui.forecasting.evaluation import metrics, significance
from castclaw_gui.query.leaderboard.forecasters import Forecaster, PastForecasts

type Breakdown = Literal["hour", "weekday", "month", "lead"]
MIN_SHARED_FRACTION = 0.5
"""A forecaster that would cut the shared cells below this fraction is scored on its own cells."""


@dataclass(frozen=True)
class Standing:
    """A forecaster's error in one group, and its difference from another's on the same cells."""

    group: str
    forecaster: Forecaster
    error: float
    window_count: int
    is_partial: bool
    """Whether it has too few of the shared cells, so that its `error` is of other cells."""
    versus: str = ""
    other_error: float = np.nan
    margin: float = np.nan
    """Half the width of the 95% interval around `difference`; NaN with too few windows."""

    @property
    def difference(self) -> float:
        """`error` minus `other_error`."""
        return self.error - self.other_error

    @property
    def percent(self) -> float:
        """`difference` as a percentage of `other_error`."""
        return 100 * self.difference / self.other_error if self.other_error else np.nan

    @property
    def is_significant(self) -> bool:
        """Whether the interval excludes zero."""
        return bool(abs(self.difference) > self.margin)


def list_breakdowns(grid: Grid) -> list[Breakdown]:
    """Return the breakdowns that are no finer than the step of `grid`."""
    limits: dict[Breakdown, float] = {"hour": 1, "weekday": 7, "month": 32, "lead": np.inf}
    return [name for name, days in limits.items() if grid.step_seconds < days * DAY_SECONDS]


def select_shared_cells(
    past: PastForecasts, forecasters: Sequence[Forecaster], mask: Mask
) -> list[tuple[Mask, bool]]:
    """Return each forecaster's cells within `mask`, and whether they are not the shared ones."""
    available = [mask & ~np.isnan(past.actual + item.point) for item in forecasters]
    order = sorted(range(len(available)), key=lambda index: -available[index].sum())
    shared, partial = available[order[0]], set()
    min_count = max(1, MIN_SHARED_FRACTION * shared.sum())
    for index in order[1:]:
        if (shared & available[index]).sum() >= min_count:
            shared = shared & available[index]
        else:
            partial.add(index)
    return [
        (shared & cells, False) if index not in partial else (cells, True)
        for index, cells in enumerate(available)
    ]


def compute_standings(
    past: PastForecasts,
    forecasters: Sequence[Forecaster],
    mask: Mask,
    metric: Metric,
    breakdown: Breakdown | None = None,
    baseline: Forecaster | None = None,
) -> list[Standing]:
    """Return the standings on the cells of `mask`, group by group and lowest error first.

    Each is compared with `baseline` or, by default, with the best of the others in its group.
    """
    labels, groups = _assign_groups(past, breakdown)
    selections = select_shared_cells(past, forecasters, mask)
    losses = [_compute_losses(metric, past, forecaster) for forecaster in forecasters]
    sums = [
        _GroupSums(past, metric, groups, len(labels), loss, cells)
        for loss, (cells, _) in zip(losses, selections, strict=True)
    ]
    pairs: dict[tuple[int, int], tuple[_GroupSums, _GroupSums]] = {}

    def get_pair(index: int, other: int) -> tuple[_GroupSums, _GroupSums]:
        if not (selections[index][1] or selections[other][1]):
            return sums[index], sums[other]
        if (index, other) not in pairs:
            cells = selections[index][0] & selections[other][0]
            first, second = (
                _GroupSums(past, metric, groups, len(labels), losses[i], cells)
                for i in (index, other)
            )
            pairs[index, other] = first, second
        return pairs[index, other]

    standings = []
    for group, label in enumerate(labels):
        ranking = sorted(
            (i for i in range(len(forecasters)) if np.isfinite(sums[i].errors[group])),
            key=lambda i: (selections[i][1], sums[i].errors[group]),
        )
        for index in ranking:
            candidates = [i for i in ranking if i != index and baseline in (None, forecasters[i])]
            scored, versus, other_error, margin = sums[index], "", np.nan, np.nan
            if candidates and (pair := get_pair(index, candidates[0]))[0].counts[group].any():
                scored, other = pair
                versus, other_error = forecasters[candidates[0]].name, float(other.errors[group])
                margin = scored.estimate_margin(other, group)
            standings.append(
                Standing(
                    label,
                    forecasters[index],
                    float(scored.errors[group]),
                    int(np.count_nonzero(scored.counts[group])),
                    selections[index][1],
                    versus,
                    other_error,
                    margin,
                )
            )
    return standings


def _compute_losses(metric: Metric, past: PastForecasts, forecaster: Forecaster) -> Floats:
    quantiles = np.empty(0) if forecaster.quantiles is None else forecaster.quantiles
    return metrics.compute_losses(metric, past.actual, forecaster.point, quantiles)


def _assign_groups(past: PastForecasts, breakdown: Breakdown | None) -> tuple[list[str], Rows]:
    """Return the label of each group, and the group index of each window and step."""
    cells, windows = past.cells, past.cells.windows
    match breakdown:
        case "hour":
            return [f"{hour:02}:00" for hour in range(24)], cells.hours.astype(np.int64)
        case "weekday":
            return list(calendar.day_name), cells.weekdays.astype(np.int64)
        case "month":
            return list(calendar.month_name)[1:], cells.months.astype(np.int64) - 1
        case "lead":
            leads = np.maximum(windows.rows - windows.origins[:, None], 0)
            return [str(lead + 1) for lead in range(leads.max() + 1)], leads
    return [""], np.zeros_like(windows.rows)


class _GroupSums:
    """One forecaster's summed losses and cell counts, as groups by windows, and its errors."""

    def __init__(
        self,
        past: PastForecasts,
        metric: Metric,
        groups: Rows,
        group_count: int,
        losses: Floats,
        mask: Mask,
    ) -> None:
        mask = mask & ~np.isnan(losses)
        rows, is_cell = past.cells.windows.rows, mask.any(axis=0)
        keys = groups * len(rows) + np.arange(len(rows))[:, None]

        def sum_cells(values: Floats | float) -> Floats:
            weights = np.where(mask, values, 0).sum(axis=0).ravel()
            totals = np.bincount(keys.ravel(), weights, group_count * len(rows))
            return np.asarray(totals, np.float64).reshape(group_count, -1)

        self.losses, self.counts, self._is_root = sum_cells(losses), sum_cells(1), metric == "rmse"
        distinct = np.unique((rows * group_count + groups)[is_cell]) % group_count
        with np.errstate(invalid="ignore", divide="ignore"):
            self._overlaps = np.bincount(groups[is_cell], minlength=group_count) / np.bincount(
                distinct, minlength=group_count
            )
            self._divisors = self.counts.sum(axis=1) * (past.naive_error if metric == "mase" else 1)
            if metric == "wape":
                self._divisors = sum_cells(np.abs(past.actual)).sum(axis=1) / 100
            self.errors = (self.losses.sum(axis=1) / self._divisors) ** (
                0.5 if self._is_root else 1
            )

    def estimate_margin(self, other: _GroupSums, group: int) -> float:
        """Return the half-width of the 95% interval of the difference in error from `other`."""
        from scipy.special import stdtrit

        is_scored, overlap = self.counts[group] > 0, self._overlaps[group]
        if is_scored.sum() / overlap < significance.MIN_WINDOW_COUNT:
            return np.nan
        differences = (self.losses[group] - other.losses[group])[is_scored]
        differences *= len(differences) / self._divisors[group]
        if self._is_root:
            differences /= (self.errors[group] + other.errors[group]) or 1
        standard_error, degrees = significance.estimate_standard_error(differences, overlap)
        return float(stdtrit(degrees, 0.975)) * standard_error
