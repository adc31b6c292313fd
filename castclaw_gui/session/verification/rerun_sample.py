"""Selects the stored forecasts of one series whose models a default verification runs again."""

import heapq
import secrets
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain

from castclaw_gui.forecasting.evaluator import PredictionJob
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev

MIN_SAMPLE_SIZE = 3
SAMPLE_COST = 4.0
"""A model's sample size times its `ModelSpec.cost`."""


@dataclass(frozen=True, eq=False)
class StoredRun:
    """A model's recorded run, with the job that repeats it."""

    event: ev.Event[ev.ModelRun]
    job: PredictionJob
    is_same_calendar: bool
    """Whether the job's holidays are known to be those of the original run."""


@dataclass(frozen=True, order=True)
class _Draw:
    priority: int
    index: int
    run: StoredRun = field(compare=False)


class RerunSample:
    """Keeps the delivered forecasts, and for each model a uniform sample of its other origins.

    The system's random source draws it, so nothing in the project determines it.
    """

    def __init__(self) -> None:
        self._delivered: list[_Draw] = []
        self._draws: dict[str, list[_Draw]] = defaultdict(list)

    def add_run(self, run: StoredRun, delivered_origin: int | None) -> None:
        """Add the origins of `run` to the population. `delivered_origin` is always selected."""
        draws = self._draws[run.job.model]
        for index, origin in enumerate(run.job.origins):
            draw = _Draw(secrets.randbits(62), index, run)
            (self._delivered if origin == delivered_origin else draws).append(draw)
        draws[:] = heapq.nsmallest(get_sample_size(run.job.model), draws)

    def group_by_problem(self) -> dict[Problem, dict[StoredRun, list[int]]]:
        """Return the selected runs in event order, each with ascending indices of its origins."""
        groups: dict[Problem, dict[StoredRun, list[int]]] = defaultdict(dict)
        draws = chain(self._delivered, *self._draws.values())
        for draw in sorted(draws, key=lambda draw: (draw.run.event.id, draw.index)):
            groups[draw.run.job.problem].setdefault(draw.run, []).append(draw.index)
        return groups


def get_sample_size(model: str) -> int:
    """Return how many origins of `model` are drawn: one if each may need a new estimation."""
    spec = model_registry.get_spec(model)
    if spec.fitting == "cutoff" and not spec.is_trained:
        return 1
    return max(MIN_SAMPLE_SIZE, round(SAMPLE_COST / spec.cost))


def draw_indices(count: int, size: int) -> list[int]:
    """Return at most `size` unpredictable, distinct indices below `count`, in ascending order."""
    return sorted(secrets.SystemRandom().sample(range(count), min(size, count)))
