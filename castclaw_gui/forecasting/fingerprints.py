"""Hashes the inputs of each forecast, so that an update recomputes only the affected ones."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.forecasting.model_keys import encode_fingerprint_prefix
from castclaw_gui.forecasting.problem import CALENDAR_MARGIN_DAY_COUNT, HolidayCalendar, Problem

Fingerprints = npt.NDArray[np.uint64]


def compute_fingerprints(problem: Problem, origins: Sequence[int]) -> Fingerprints:
    """Return one fingerprint for each of the ascending `origins`."""
    dataset, rows = problem.dataset, np.arange(origins[-1] + problem.steps)
    prefix_hash = hashlib.sha256(encode_fingerprint_prefix(problem))
    streams, screened = [], problem.screened_target
    if screened:
        dataset = replace(dataset, columns={**dataset.columns, problem.target: screened.values})
    for name in (problem.target, *problem.past, *problem.known):
        if vintages := dataset.vintages.get(name):
            table = np.column_stack([vintages.rows, vintages.known_from, vintages.values])
            streams.append((table, np.searchsorted(vintages.known_from, origins, "right")))
        else:
            streams.append(
                (
                    dataset.get_values(name, rows),
                    np.add(origins, problem.steps * (name in problem.known)),
                )
            )
    if problem.holidays is not None:
        streams.append((problem.holidays, np.add(origins, problem.steps)))
    if problem.calendar and problem.transforms:
        entries = _encode_calendar(problem.calendar)
        end_times = dataset.grid.get_wall_times(np.add(origins, problem.steps))
        last_days = end_times.to_numpy("M8[D]").astype(np.int64) + CALENDAR_MARGIN_DAY_COUNT
        streams.append((entries, np.searchsorted(entries[:, 0], last_days, "right")))
    origin_hashes = [prefix_hash.copy() for _ in origins]
    if screened:
        for origin_hash, origin in zip(origin_hashes, origins, strict=True):
            origin_hash.update(screened.screener.list_excluded_rows(origin).tobytes())
            origin_hash.update((~screened.screener.list_confirmed_rows(origin)).tobytes())
    for values, ends in streams:
        stream_hash, start = hashlib.sha256(), 0
        for origin_hash, end in zip(origin_hashes, ends, strict=True):
            stream_hash.update(values[start:end].tobytes())
            origin_hash.update(stream_hash.digest())
            start = end
    return np.frombuffer(
        b"".join(origin_hash.digest()[:8] for origin_hash in origin_hashes), np.uint64
    )


def _encode_calendar(calendar: HolidayCalendar) -> npt.NDArray[np.int64]:
    """Return a row for each entry of `calendar`, by date: its day number and a checksum."""
    groups = {"": calendar.workdays, "major": calendar.major_days, "minor": calendar.minor_days}
    marks = [(day, mark) for mark, days in groups.items() for day in days]
    entries = sorted([*calendar.holidays.items(), *marks])
    days = np.array([day for day, _ in entries], "M8[D]").astype(np.int64)
    checksums = [zlib.crc32(repr((name, calendar.weekend)).encode()) for _, name in entries]
    return np.column_stack([days, np.array(checksums, np.int64)])


def index_by_fingerprint(results: Iterable[Arrays]) -> dict[int, Arrays]:
    """Return each forecast in the stored `results`, by its fingerprint."""
    return {
        fingerprint: {name: values[index] for name, values in result.items()}
        for result in results
        for index, fingerprint in enumerate(result["seen"].tolist() if "seen" in result else ())
    }


def merge_forecasts(
    cache: dict[int, Arrays], fingerprints: Sequence[int], new_forecasts: Arrays
) -> Arrays:
    """Return the forecasts with `fingerprints`, after adding `new_forecasts` to `cache`.

    `new_forecasts` holds exactly those that `cache` lacks, in order.
    """
    missing = np.array(
        [fingerprint for fingerprint in fingerprints if fingerprint not in cache], np.uint64
    )
    cache |= index_by_fingerprint([new_forecasts | {"seen": missing}])
    return {
        name: np.array([cache[fingerprint][name] for fingerprint in fingerprints])
        for name in cache[fingerprints[-1]]
    }
