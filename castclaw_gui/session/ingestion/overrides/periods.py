"""Converts the period labels of an overrides file to time ranges of the forecast."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from castclaw_gui.data.cells.text_table import make_text_column
from castclaw_gui.data.time.date_parser import ORDERS
from castclaw_gui.data.time.timestamps import PERIOD_LEVELS, parse_timestamps
from castclaw_gui.domain.grid import DAY_SECONDS, Grid
from castclaw_gui.system.errors import InvalidInputError

MONTH_COUNTS = {"month": 1, "quarter": 3, "half": 6, "year": 12}
SPREADSHEET_EPOCH = datetime(1899, 12, 30)
FISCAL_PATTERN = re.compile(r"(?i)FY\s?'?(?:\d{2,4}[-/](?=\d))?(\d{4}|\d\d)(?!\d)")
"""Its group is the year in which the fiscal year ends."""


class Period(NamedTuple):
    """A range of local times, whose `end` is exclusive."""

    start: datetime
    end: datetime


@lru_cache(4096)
def parse_period_label(label: str, order: str = "dmy") -> tuple[datetime, str] | None:
    """Return the start of `label` and its entry in `PERIOD_LEVELS`, or None if it is no period."""
    if re.fullmatch(r"[3-7]\d{4}(\.\d+)?", label):
        seconds = round(float(label) * DAY_SECONDS)
        return SPREADSHEET_EPOCH + timedelta(seconds=seconds), "day"
    text = FISCAL_PATTERN.sub(lambda match: f" {f'20{match[1]}'[-4:]} ", label).strip()
    text = re.sub(r"^(20\d\d)(\d\d)$", r"\1-\2", text)
    with suppress(InvalidInputError):
        times = parse_timestamps(make_text_column([text]), "period", order, [])
        if not np.isnat(times.wall[0]) and datetime.min.year < times.wall[0].item().year < 9000:
            level = 0 if times.levels is None else times.levels[0]
            return times.wall[0].item(), PERIOD_LEVELS[level]
    return None


@dataclass(frozen=True)
class PeriodResolver:
    """Resolves labels against the steps of a forecast."""

    grid: Grid
    step_times: pd.DatetimeIndex
    """The local time of each step, followed by the end of the last."""
    fiscal_year_end_month: int | None

    def resolve_labels(self, labels: Collection[str]) -> dict[str, Period | None]:
        """Return the period of each of `labels`, or None where it is none of the forecast's.

        Day and month are read in the order that fits the forecast best. Raise `InvalidInputError`
        if two orders fit equally.
        """
        readings = {o: {label: self._resolve_label(label, o) for label in labels} for o in ORDERS}

        def score_order(order: str) -> tuple[int, int]:
            starts = (parse_period_label(label, order) for label in labels)
            exact_count = sum(start[0] in self.step_times for start in starts if start)
            return sum(map(bool, readings[order].values())), exact_count

        best, second = sorted(ORDERS, key=score_order, reverse=True)[:2]
        for label in labels if score_order(best) == score_order(second) else ():
            is_dotted = best == "dmy" and re.match(r"\d+\.\d+\.", label)
            if readings[best][label] != readings[second][label] and not is_dotted:
                raise InvalidInputError(
                    f"The date “{label}” can be read in two ways; write it as year-month-day."
                )
        return readings[best]

    def describe_steps(self) -> str:
        """Return the first and the last step as a phrase."""
        pattern = "%Y-%m-%d" + " %H:%M" * (self.grid.step_seconds < DAY_SECONDS)
        return f"{self.step_times[0]:{pattern}} to {self.step_times[-2]:{pattern}}"

    def _resolve_label(self, label: str, order: str) -> Period | None:
        if not (parsed := parse_period_label(label, order)):
            return None
        (start, level), times = parsed, self.step_times
        if level == "day" and (self.grid.step_seconds >= DAY_SECONDS or ":" in label):
            unit = "M8[M]" if self.grid.unit == "month" else "M8[s]"
            if self.grid.unit == "day" or self.grid.step_seconds == DAY_SECONDS:
                unit = "M8[D]"
            matches = times[:-1].to_numpy().astype(unit) == np.array(start, unit)
            if not len(indices := np.flatnonzero(matches)):
                return None
            return Period(times[indices[0]].to_pydatetime(), times[indices[-1] + 1].to_pydatetime())
        if FISCAL_PATTERN.search(label):
            if self.fiscal_year_end_month is None:
                raise InvalidInputError(
                    f"“{label}” is a fiscal period; first say when the fiscal year ends, as in"
                    " “our fiscal year ends in June”."
                )
            if level == "month":
                return None
            start = (start - pd.DateOffset(months=12 - self.fiscal_year_end_month)).to_pydatetime()
        length = pd.DateOffset(
            months=MONTH_COUNTS.get(level, 0), days={"day": 1, "week": 7}.get(level, 0)
        )
        end = (start + length).to_pydatetime()
        is_long_enough = (end - start).total_seconds() > 0.9 * self.grid.step_seconds
        has_step = ((times[:-1] >= start) & (times[:-1] < end)).any()
        return Period(start, end) if is_long_enough and has_step else None
