"""Reads the results of each series of a panel from the record."""

import json
import zlib
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from castclaw_gui.domain.commands import Statement
from castclaw_gui.domain.dataset import Dataset, Floats, PanelSeries
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.planning.assortment import select_outgoing_series
from castclaw_gui.domain.planning.series_causes import describe_cause
from castclaw_gui.project import events as ev
from castclaw_gui.project.plan_arrays import PlanArrays
from castclaw_gui.project.series_arrays import (
    OutcomeLocation,
    StatisticalForecast,
    decode_event_plan,
    find_plan_event,
    get_batch,
    load_statistical_forecast,
)
from castclaw_gui.project.series_record import list_ensemble_events
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.system.errors import InvalidInputError

MAX_RECORD_BYTES = 200_000_000


class SeriesStatus(IntEnum):
    """A series' lifecycle status. The values from 0 are stored in the array `lives`."""

    OUTGOING = -2
    """Derived from the statements, and never stored."""
    ABSENT = -1
    """Derived from the latest update, and never stored."""
    ACTIVE = 0
    NOT_STARTED = 1
    NEW = 2
    OUT_OF_STOCK = 3
    ENDED = 4
    LATEST_MISSING = 5


STATUS_REMARKS = {
    SeriesStatus.OUTGOING: "It is replaced or phased out.",
    SeriesStatus.ABSENT: "It is absent from the latest file.",
    SeriesStatus.NOT_STARTED: "It has not started.",
    SeriesStatus.NEW: "It is new, with little history.",
    SeriesStatus.OUT_OF_STOCK: "It seems out of stock; this is a forecast of its demand.",
    SeriesStatus.ENDED: "It seems to have ended.",
    SeriesStatus.LATEST_MISSING: "Its latest values are missing.",
}


@dataclass(frozen=True, eq=False)
class SeriesResults:
    """Holds the results of each series of a version.

    `point` and `quantiles` start at the run's anchor window, so the last window is the forecast,
    and in a backtest the others are held out too. The series of new products come last, and have
    a statistical forecast of zero.
    """

    state: State
    dataset: Dataset
    parts: PanelSeries
    target: str
    totals: ev.Event[ev.TotalsComputed]
    origins: Rows
    rows: Rows
    group_quantiles: Floats
    scenario: ev.ScenarioPlanned | None = None
    """For a scenario, how it differs from the plan of `totals`."""

    def _load_summary(self, name: str) -> Any:
        return self.state.blobs.load_arrays(self.totals.payload.arrays)[name]

    def pad_series(self, values: Floats) -> Floats:
        """Return `values`, whose axis 0 is the data's series, with zeros for the new products."""
        count = len(self.parts.keys) - len(values)
        return np.concatenate([values, np.zeros((count, *values.shape[1:]))]) if count else values

    @cached_property
    def locations(self) -> list[OutcomeLocation]:
        """Return the location of each series' outcome. A new product has that of the totals."""
        locations = list(map(tuple, self._load_summary("places").tolist()))
        return locations + [(self.totals.id, 0)] * (len(self.parts.keys) - len(locations))

    @cached_property
    def statuses(self) -> list[SeriesStatus]:
        """Return each series' lifecycle status."""
        by_code = {status.value: status for status in SeriesStatus}
        statuses = [by_code[code] for code in self._load_summary("lives").tolist()]
        data = self.state.get_state_at(self.totals.id).data
        if absent_series := set(data.absent_series if data else ()):
            for index in range(len(statuses)):
                if self.parts.get_series_name(index) in absent_series:
                    statuses[index] = SeriesStatus.ABSENT
        statuses += [SeriesStatus.NEW] * (len(self.parts.keys) - len(statuses))
        statements = self.state.get_state_at(self.totals.id).statements
        for index in np.flatnonzero(select_outgoing_series(self.parts, statements)).tolist():
            statuses[index] = SeriesStatus.OUTGOING
        return statuses

    @cached_property
    def volume(self) -> Floats:
        """Return each series' recent mean absolute demand."""
        return self.pad_series(self._load_summary("volume"))

    @cached_property
    def outcomes(self) -> list[ev.SeriesOutcome]:
        """Return each series' outcome."""
        event_ids, indices = self._load_summary("places").T.tolist()
        batches = {i: get_batch(self.state, i).outcomes for i in set(event_ids)}
        return [batches[i][index] for i, index in zip(event_ids, indices, strict=True)] + [
            ev.SeriesOutcome(key="", orders=ev.SeriesInstructions(series=index))
            for index in range(len(indices), len(self.parts.keys))
        ]

    @cached_property
    def stored(self) -> StatisticalForecast:
        """Return the statistical forecast of every window, without the new products."""
        return load_statistical_forecast(self.state, self._load_summary("places"))

    @property
    def statistical_key(self) -> bytes:
        """A key within the project that changes only with the statistical forecast."""
        return bytes(self._load_summary("places").tobytes())

    @cached_property
    def plan_event(self) -> ev.Event[ev.PlanComputed] | None:
        """Return the event of `plan`; None if the stored forecasts are the final ones."""
        return find_plan_event(self.state, self.totals)

    @cached_property
    def plan(self) -> PlanArrays:
        """Return the forecast after the statements."""
        plan = self.stored.load_plan(self.state, self.plan_event).resize(len(self.parts.keys))
        return decode_event_plan(self.state, self.scenario.content, plan) if self.scenario else plan

    @property
    def point(self) -> Floats:
        """The final point forecasts, as series by windows by steps."""
        return self.plan.point

    @property
    def quantiles(self) -> Floats:
        """The final quantiles, as series by windows by steps by levels."""
        return self.plan.quantiles

    @property
    def _steps(self) -> slice:
        return slice(np.count_nonzero(self.rows[-1] >= 0))

    @property
    def statistical(self) -> Floats:
        """The forecast before product statements, constraints and overrides, series by steps."""
        return self.pad_series(self.stored.arrays["point"][:, -1, self._steps])

    @property
    def without_overrides(self) -> Floats:
        """`statistical` after product statements and constraints."""
        return self.plan.validated[:, -1, self._steps]

    @property
    def final(self) -> Floats:
        """`without_overrides` after the overrides."""
        return self.point[:, -1, self._steps]

    @property
    def override_ids(self) -> Rows:
        """For each cell of `final`, the event id of the last override that applied to it, or 0."""
        return self.plan.override_ids[:, -1, self._steps]

    @property
    def lock_ids(self) -> Rows:
        """For each cell of `final`, the event id of its lock, or 0."""
        return self.plan.lock_ids[:, -1, self._steps]

    @cached_property
    def stages(self) -> dict[str, Floats]:
        """Return the last window as "validated", without overrides, and as "unadjusted", without
        corrections either. Format 1 stored neither."""
        arrays = self.stored.arrays
        stages = {
            n: self.pad_series(arrays[n]) for n in arrays.keys() & {"validated", "unadjusted"}
        }
        if not (self.plan_event or self.scenario):
            return stages
        validated = self.plan.validated[:, -1]
        corrections = stages["validated"] - stages["unadjusted"] if stages else 0
        return {"validated": validated, "unadjusted": validated - corrections}

    def get_statement(self, event_id: int) -> Statement:
        """Return the statement that a value of `override_ids` or `lock_ids` stands for."""
        payload = self.state.events[event_id - 1].payload if 0 < event_id < self.totals.id else None
        if not isinstance(payload, ev.StatementAdded):
            raise InvalidInputError(f"The project is damaged: event {event_id} is no statement.")
        return payload.statement

    def list_remarks(self, series_index: int) -> list[str]:
        """Return the status remark and the warnings of the series at `series_index`."""
        remark = STATUS_REMARKS.get(self.statuses[series_index])
        outcome = self.outcomes[series_index]
        cause = outcome.cause and describe_cause(outcome.cause, outcome.cause_size)
        return [*filter(None, [remark, cause]), *outcome.warnings]

    def load_events(self, series_index: int) -> list[dict[str, Any]]:
        """Return the events of the run of the series at `series_index`."""
        location = self.locations[series_index]
        if location[0] == self.totals.id:
            return []
        if events := list_ensemble_events(self.state, *location):
            return events
        compressed = self.state.blobs.read_blob(get_batch(self.state, location[0]).content)
        text = zlib.decompressobj().decompress(compressed, MAX_RECORD_BYTES)
        event_lists: list[list[dict[str, Any]]] = json.loads(text)
        return event_lists[location[1]]


def load_series_results(state: State, version: Version | None = None) -> SeriesResults | None:
    """Return the results of `version`, by default the active one.

    Return None for a version of one series, and for a scenario that was stored as a total only.
    """
    version = version or state.active
    if not (version and version.task.payload.task.by):
        return None
    previous = state.events[version.event.id - 2].payload
    scenario = previous if isinstance(previous, ev.ScenarioPlanned) else None
    if not (scenario or version.forecast.standing == "active"):
        return None
    events = state.list_events(ev.TotalsComputed)
    if not (totals := next((e for e in reversed(events) if e.id < version.event.id), None)):
        return None
    dataset = state.load_version_dataset(version)
    arrays = state.blobs.load_arrays(totals.payload.arrays)
    assert dataset.parts
    return SeriesResults(
        state,
        dataset,
        dataset.parts,
        version.task.payload.task.target,
        totals,
        arrays["origins"],
        arrays["rows"],
        arrays["quantiles"][:0] if scenario else arrays["quantiles"],
        scenario,
    )
