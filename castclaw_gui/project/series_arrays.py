"""Loads a panel's statistical forecast and its plans, and caches them while the project is open."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import Rows
from castclaw_gui.project import events as ev
from castclaw_gui.project.plan_arrays import PlanArrays, decode_plan
from castclaw_gui.project.state import BlobReader, State
from castclaw_gui.system.errors import InvalidInputError

MAX_CACHED_FORECAST_COUNT, MAX_CACHED_PLAN_COUNT = 3, 4
OutcomeLocation = tuple[int, int]
"""The id of the event that holds a series' outcome, and the outcome's index in it."""


def get_batch(state: State, event_id: int) -> ev.SeriesChecked:
    """Return the batch of series that the event `event_id` holds."""
    payload = state.events[event_id - 1].payload
    assert isinstance(payload, ev.SeriesChecked)
    return payload


def get_outcome(state: State, location: OutcomeLocation) -> ev.SeriesOutcome:
    """Return the series outcome at `location`."""
    return get_batch(state, location[0]).outcomes[location[1]]


def stack_series_arrays(
    state: State, locations: Sequence[OutcomeLocation] | Rows, name: str
) -> Floats:
    """Return the array `name` of the series at each of `locations`, stacked on axis 0."""
    event_ids, indices = np.asarray(locations).T
    order = np.argsort(event_ids, kind="stable")
    batch_ids, starts = np.unique(event_ids[order], return_index=True)
    tables = [
        state.blobs.load_arrays(get_batch(state, event_id).arrays)[name][indices[members]]
        for event_id, members in zip(batch_ids, np.split(order, starts[1:]), strict=True)
    ]
    return np.take(np.concatenate(tables), np.argsort(order), axis=0)


@dataclass(frozen=True, eq=False)
class StatisticalForecast:
    """The stored forecasts of a panel's series."""

    arrays: dict[str, Floats]
    """The arrays that every batch has, by stored name, with the series on axis 0."""
    unedited: PlanArrays
    plans: dict[str, PlanArrays] = field(default_factory=dict)
    """The plans that were last loaded, by event hash."""

    def load_plan(self, state: State, event: ev.Event[ev.PlanComputed] | None) -> PlanArrays:
        """Return the plan of `event`, or for None the one that changes nothing."""
        chain = []
        while event and event.hash not in self.plans:
            chain.append(event)
            base_id = event.payload.base
            event = _get_plan_event(state, base_id) if base_id and base_id < event.id else None
        plan = self.plans[event.hash] if event else self.unedited
        for link in reversed(chain):
            plan = decode_event_plan(state, link.payload.content, plan)
        if chain:
            self.cache_plan(chain[0], plan)
        return plan

    def cache_plan(self, event: ev.Event[ev.PlanComputed], plan: PlanArrays) -> None:
        """Keep `plan` as the result of `load_plan` for `event`."""
        _add_to_cache(self.plans, event.hash, plan, MAX_CACHED_PLAN_COUNT)


def decode_event_plan(state: State, content: str, base: PlanArrays) -> PlanArrays:
    """Return `base` with the cells of the blob `content`."""
    try:
        return decode_plan(state.blobs.read_blob(content), base)
    except ValueError as error:
        raise InvalidInputError("The project is damaged: a plan does not fit its task.") from error


_CACHES = WeakKeyDictionary[BlobReader, dict[bytes, StatisticalForecast]]()


def load_statistical_forecast(state: State, locations: Rows) -> StatisticalForecast:
    """Return the forecasts at `locations`, as the same object while they stay in the cache."""
    cache, key = _CACHES.setdefault(state.blobs, {}), locations.tobytes()
    if (forecast := cache.get(key)) is None:
        batches = (get_batch(state, event_id) for event_id in np.unique(locations[:, 0]))
        names = set.intersection(*(set(state.blobs.load_arrays(b.arrays)) for b in batches))
        arrays = {name: stack_series_arrays(state, locations, name) for name in names}
        unedited = PlanArrays.from_forecast(arrays["point"], arrays["quantiles"])
        forecast = StatisticalForecast(arrays, unedited)
    _add_to_cache(cache, key, forecast, MAX_CACHED_FORECAST_COUNT)
    return forecast


def find_plan_event(
    state: State, totals: ev.Event[ev.TotalsComputed]
) -> ev.Event[ev.PlanComputed] | None:
    """Return the plan that `totals` add up, or None if they add up the stored forecasts."""
    return _get_plan_event(state, totals.cause) if totals.cause else None


def load_locations(state: State, totals: ev.Event[ev.TotalsComputed]) -> Rows:
    """Return the `OutcomeLocation` of each series of `totals`."""
    return state.blobs.load_arrays(totals.payload.arrays)["places"]


def _get_plan_event(state: State, event_id: int) -> ev.Event[ev.PlanComputed] | None:
    events = state.list_events(ev.PlanComputed, event_id - 1)
    return events[0] if events and events[0].id == event_id else None


def _add_to_cache[K, V](cache: dict[K, V], key: K, value: V, max_size: int) -> None:
    cache.pop(key, None)
    cache[key] = value
    for evicted_key in list(cache)[:-max_size]:
        cache.pop(evicted_key, None)
