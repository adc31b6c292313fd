"""Converts wall-clock times to instants, and infers their time zone."""

import re
from dataclasses import dataclass
from functools import cache
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from castclaw_gui.data.cells.text_table import Times, format_count
from castclaw_gui.data.time.timestamps import Timestamps, add_seconds
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS, ONE_SECOND
from castclaw_gui.system.errors import InvalidInputError

_UNCOMMON_ZONES = (
    "America/Halifax America/Anchorage America/St_Johns America/Mexico_City America/Santiago "
    "America/Sao_Paulo America/Asuncion Australia/Adelaide Asia/Jerusalem Africa/Cairo "
    "Asia/Beirut Europe/Istanbul Europe/Moscow Asia/Kolkata Asia/Kathmandu Asia/Yangon "
    "Asia/Kabul Australia/Darwin Asia/Tehran"
)
# One zone for each rule of clock changes or offset, with the words by which files mention it.
ZONE_ABBREVIATIONS = {
    "Europe/Berlin": "CET CEST MEZ MESZ",
    "Europe/London": "BST WET WEST GB UK",
    "Europe/Helsinki": "EET EEST",
    "America/New_York": "EST EDT EPT ET EASTERN",
    "America/Chicago": "CDT CPT CT CENTRAL",
    "America/Denver": "MST MDT MPT MT MOUNTAIN",
    "America/Los_Angeles": "PST PDT PPT PT PACIFIC",
    "Australia/Sydney": "AEDT",
    "Pacific/Auckland": "NZDT NZST",
} | dict.fromkeys(_UNCOMMON_ZONES.split(), "")


@dataclass(frozen=True)
class Instants:
    """Points in time, with their time zone if it is known."""

    times: Times
    """In UTC if there is a zone."""
    zone: str | None = None
    is_zone_assumed: bool = False


def resolve_zone_name(name: str) -> str:
    """Return the IANA spelling of `name`. Raise `InvalidInputError` if it is no time zone."""
    zones_by_name = {zone.casefold(): zone for zone in available_timezones()}
    zone_name = zones_by_name.get(name.strip().casefold().replace(" ", "_"))
    if zone_name is None:
        raise InvalidInputError(f'"{name}" is not a time zone; write it like Europe/Berlin or UTC.')
    return zone_name


def rank_zones(hint: str) -> list[str]:
    """Return the candidate zones, starting with those whose abbreviation is in `hint`."""
    hint_words = set(re.findall("[A-Z]+", hint.upper()))
    return sorted(
        ZONE_ABBREVIATIONS, key=lambda zone: hint_words.isdisjoint(ZONE_ABBREVIATIONS[zone].split())
    )


def to_local_time(times: Times, zone: str) -> Times:
    """Convert UTC `times` to wall-clock times in `zone`."""
    wall: Times = (
        pd.DatetimeIndex(times)
        .tz_localize("UTC")
        .tz_convert(zone)
        .tz_localize(None)
        .to_numpy("M8[s]")
    )
    return wall


def list_clock_changes(zone: str, first: object, last: object) -> list[tuple[np.datetime64, int]]:
    """Return each change's first skipped or repeated wall time, and its shift in seconds."""
    start, end = pd.Timestamp(first), pd.Timestamp(last)
    years = range(max(start.year, 1900), min(end.year, 2100) + 1)
    return [
        change
        for year in years
        for change in _list_year_clock_changes(zone, year)
        if start <= change[0] <= end
    ]


@cache
def _list_year_clock_changes(zone: str, year: int) -> list[tuple[np.datetime64, int]]:
    def find_offset_changes(times: Times) -> list[tuple[np.datetime64, np.datetime64, int]]:
        wall = to_local_time(times, zone)
        shifts = np.diff((wall - times).astype(np.int64))
        return [(times[i], wall[i + 1], int(shifts[i])) for i in np.flatnonzero(shifts)]

    days = np.arange(f"{year}-01-01", f"{year + 1}-01-02", dtype="M8[D]").astype("M8[s]")
    return [
        (after - max(shift, 0) * ONE_SECOND, shift)
        for day, _, _ in find_offset_changes(days)
        for _, after, shift in find_offset_changes(
            day + np.arange(0, DAY_SECONDS + 1, 1800) * ONE_SECOND
        )
    ]


def find_modal_step(times: Times) -> int:
    """Return the most frequent number of seconds between consecutive `times`."""
    steps = np.diff(times.astype(np.int64))
    if len(steps) and steps[0] and (steps == steps[0]).all():
        return abs(int(steps[0]))
    steps, counts = np.unique(np.diff(np.unique(times)).astype(np.int64), return_counts=True)
    return int(steps[counts.argmax()]) if len(steps) else 0


def resolve_instants(timestamps: Timestamps, zone: str | None, notes: list[str]) -> Instants:
    """Return the start of each interval, in `zone` or in a zone inferred from `timestamps`."""
    wall, step = timestamps.wall, find_modal_step(timestamps.wall)
    lag = (step if timestamps.is_interval_end and step < DAY_SECONDS else 0) * ONE_SECOND
    if lag:
        notes.append("The file gives the end of each interval; each now stands at its start.")
    offsets = timestamps.offsets
    if offsets is None and (
        match := re.search(
            r"\b(?:UTC|GMT)(?:\s?([-+]\d\d?):?(\d\d)?)?\b",
            timestamps.zone_hint.upper().replace("_", " "),
        )
    ):
        hours = int(match[1] or 0)
        offsets = np.full(len(wall), hours * 3600 + np.sign(hours) * int(match[2] or 0) * 60.0)
    if step >= DAY_SECONDS and not (wall.astype(np.int64) % DAY_SECONDS).any():
        return Instants(wall)  # A date is the same date in every zone.
    if offsets is not None:
        offsets = pd.Series(offsets).ffill().bfill().to_numpy()
        utc = add_seconds(wall, -offsets)
        return Instants(
            utc - lag, zone or _infer_zone_from_offsets(utc, offsets, timestamps.zone_hint, notes)
        )
    if step >= DAY_SECONDS - 3600 or not step:
        return Instants(wall)
    # The end of the hour before a change may be written by the old clock or by the new.
    for shift in dict.fromkeys((lag, 0 * ONE_SECOND)):
        if name := _infer_zone_from_clock_changes(
            wall - shift, step, [zone] if zone else rank_zones(timestamps.zone_hint)
        ):
            if not zone:
                notes.append(
                    f"The clock changes in the file match {name}, which was assumed; "
                    "give the time zone if it is another."
                )
            return Instants(
                to_utc(wall - shift, name) - (lag - shift), name, is_zone_assumed=not zone
            )
    if zone:
        utc = to_utc(wall - lag, zone)
        if skipped_count := int((to_local_time(utc, zone) != wall - lag).sum()):
            notes.append(
                f"{format_count(skipped_count, 'time')} that the clocks in {zone} skipped "
                "counted as an hour later."
            )
        return Instants(utc, zone)
    return Instants(wall - lag)


def _infer_zone_from_offsets(utc: Times, offsets: Floats, hint: str, notes: list[str]) -> str:
    if offsets.min() == offsets.max() and offsets[0] % 3600 == 0 and -12 <= offsets[0] / 3600 <= 14:
        return f"Etc/GMT{-int(offsets[0] // 3600):+}" if offsets[0] else "UTC"
    changes = np.flatnonzero(np.diff(offsets))[:1000]
    rows = np.r_[changes, changes + 1, 0 : len(utc) : len(utc) // 500 + 1]
    for zone in rank_zones(hint):
        if (to_local_time(utc[rows], zone) == add_seconds(utc[rows], offsets[rows])).all():
            notes.append(f"The file's offsets from UTC match {zone}, which was taken as its zone.")
            return zone
    notes.append("The file's offsets from UTC match no one time zone, so times are shown in UTC.")
    return "UTC"


def _infer_zone_from_clock_changes(wall: Times, step: int, zones: list[str]) -> str | None:
    """Return the zone whose clock changes best match `wall` without contradiction, or None."""
    steps = np.diff(wall.astype(np.int64))
    if step > 3600 or (steps == steps[0]).all():
        return None
    ordered = np.sort(wall)

    def count_matching_changes(zone: str) -> int:
        total = 0
        for change_time, shift in list_clock_changes(zone, ordered[0], ordered[-1]):
            before, inside, after = np.diff(
                np.searchsorted(ordered, change_time + np.arange(-1, 3) * abs(shift) * ONE_SECOND)
            )
            if shift > 0 and inside:
                return 0
            is_covered = min(before, after) >= 0.75 * abs(shift) / step
            total += int(is_covered and (shift > 0 or inside >= 1.75 * max(before, after)))
        return total

    best = max(zones, key=count_matching_changes)
    return best if count_matching_changes(best) else None


def to_utc(wall: Times, zone: str) -> Times:
    """Convert `wall` times in `zone` to UTC. File order resolves a repeated hour."""
    index = pd.DatetimeIndex(wall)
    is_dst = np.ones(len(wall), dtype=bool)
    is_ambiguous = index.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    if is_ambiguous.any():
        groups = pd.Series(wall[is_ambiguous]).groupby(wall[is_ambiguous])
        is_dst[is_ambiguous] = (
            groups.cumcount(ascending=bool(wall[0] <= wall[-1])) < groups.transform("size") / 2
        )
    zoned = index.tz_localize(zone, ambiguous=is_dst, nonexistent=pd.Timedelta(1, "h"))
    utc: Times = zoned.tz_convert(None).to_numpy("M8[s]")
    return utc
