"""The input of the ensemble's members: a table of series, with its effects taken out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.forecasting import fit_schedule
from castclaw_gui.forecasting.panel_effects.estimation import PanelEffects, estimate_effects
from castclaw_gui.forecasting.problem import Problem, ScreenedTarget
from castclaw_gui.panel.reconciliation.aggregates import Aggregates


@dataclass(frozen=True, eq=False)
class Segment:
    """The members' input at consecutive origins that share one estimate of the effects."""

    origins: tuple[int, ...]
    problem: Problem
    history: Floats
    """Series by the rows before the last origin."""
    screened_targets: dict[int, ScreenedTarget]


@dataclass(frozen=True, eq=False)
class MemberTable:
    """The series of a panel, as the members forecast them."""

    problem: Problem
    history: Floats
    """Series by rows, without the rows that are excluded at the run's origin."""
    origins: Rows
    screened_targets: Mapping[int, ScreenedTarget] = field(default_factory=dict)
    """By series index, the series whose excluded rows depend on the origin."""

    def __len__(self) -> int:
        return len(self.history)

    @cached_property
    def effects(self) -> dict[int, PanelEffects]:
        """By origin, the effects that were estimated at its cutoff."""
        cutoffs = {o: fit_schedule.get_cutoff(self.problem, o, 0) for o in self.origins.tolist()}
        estimates = {}
        for cutoff in set(cutoffs.values()):
            history = self.history[:, :cutoff].copy()
            for index, target in self.screened_targets.items():
                history[index] = target.get_history(cutoff)
            estimates[cutoff] = estimate_effects(self.problem, history, cutoff)
        return {origin: estimates[cutoff] for origin, cutoff in cutoffs.items()}

    @cached_property
    def origin_groups(self) -> list[tuple[int, ...]]:
        """The origins of each segment. Those without any effect share one."""
        groups: dict[PanelEffects | None, list[int]] = {}
        for origin, effects in self.effects.items():
            history = self.history[:, :origin]
            has_effects = bool(effects.columns) or effects.remove(history) is not history
            groups.setdefault(effects if has_effects else None, []).append(origin)
        return [tuple(origins) for origins in groups.values()]

    def create_segment(self, origins: tuple[int, ...]) -> Segment:
        """Return the input at `origins`, which is one of `origin_groups`."""
        effects, end = self.effects[origins[-1]], origins[-1]
        known = tuple(name for name in self.problem.known if name not in effects.columns)
        history, targets = effects.remove(self.history[:, :end]), {}
        if self.screened_targets:
            unscreened = self.history[:, :end].copy()
            for index, target in self.screened_targets.items():
                unscreened[index] = target.values[:end]
            unscreened = effects.remove(unscreened)
            targets = {
                i: replace(t, values=unscreened[i]) for i, t in self.screened_targets.items()
            }
        return Segment(origins, replace(self.problem, known=known), history, targets)

    def restore_effects(self, point: Floats) -> Floats:
        """Return a member's `point`, series by origins by steps, with the effects put back."""
        return np.stack(
            [
                effects.restore(point[:, index], origin)
                for index, (origin, effects) in enumerate(self.effects.items())
            ],
            axis=1,
        )


@dataclass(frozen=True, eq=False)
class AggregateTable:
    """The sums of the series of `table`, without their effects, that are forecast directly."""

    table: MemberTable
    aggregates: Aggregates
    has_ended: Mask
    """Series by rows."""

    def __len__(self) -> int:
        return len(self.aggregates)

    @property
    def origins(self) -> Rows:
        """The origins of `table`."""
        return self.table.origins

    @property
    def origin_groups(self) -> list[tuple[int, ...]]:
        """The origins of each segment of `table`."""
        return self.table.origin_groups

    @cached_property
    def problem(self) -> Problem:
        """The problem of `table`, without series or covariates."""
        problem = self.table.problem
        dataset = replace(problem.dataset, parts=None)
        return replace(problem, dataset=dataset, known=(), past=(), partly_known=())

    def sum_histories(self, history: Floats) -> Floats:
        """Return aggregates by rows, from `history`, which is series by the first rows."""
        return self.aggregates.sum_histories(history, self.has_ended[:, : history.shape[1]])

    def create_segment(self, origins: tuple[int, ...]) -> Segment:
        """Return the input at `origins`, which is one of `origin_groups`."""
        history = self.sum_histories(self.table.create_segment(origins).history)
        return Segment(origins, self.problem, history, {})
