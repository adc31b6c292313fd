"""Parses times written as plain numbers: 2024, 202401, 20240131, 2024.042, Unix and Excel."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from castclaw_gui.data.cells.headings import classify_heading
from castclaw_gui.data.cells.text_table import (
    TextColumn,
    make_text_column,
    match_pattern,
    sample_cells,
)
from castclaw_gui.data.time.timestamps import Timestamps, add_seconds, parse_timestamps
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.grid import DAY_SECONDS

_NUMBER = r"^\d+([.,]\d+)?([eE]\+?\d+)?$"
_YEAR = r"(1[5-9]|2[01])\d\d"
_MONTH = r"(0[1-9]|1[0-2])"
_DAY = r"(0[1-9]|[12]\d|3[01])"
UNIX_EPOCH = np.datetime64("1970-01-01", "s")
EXCEL_EPOCH = np.datetime64("1899-12-30", "s")


def detect_serial_format(column: TextColumn, name: str) -> str | None:
    """Return the format in which the column's numbers are times, or None."""
    sampled_cells = sample_cells(column)
    cells = [re.sub(r"[.,]0$", "", cell) for cell in sampled_cells if re.match(_NUMBER, cell)]
    if not cells or len(cells) < 0.6 * len(sampled_cells):
        return None
    # Statistics offices give the whole year as month 13.
    month_13_pattern = "|13" * (len({cell[:4] for cell in cells}) > 1)
    patterns = {
        "year": _YEAR,
        "quarter": _YEAR + r"[.,]?0?[1-4]" if "quarter" in classify_heading(name) else "",
        "month": rf"{_YEAR}({_MONTH}{month_13_pattern})?"
        if "week" not in classify_heading(name)
        else "",
        "week": _YEAR + r"[0-5]\d",
        "digits": _YEAR + _MONTH + _DAY + r"([0-2]\d([0-5]\d){0,2})?",
        "month.year": r"(0?[1-9]|1[0-2])\." + _YEAR,
        "year.month": _YEAR + rf"[.,]({_MONTH}|1)",
        "fraction": _YEAR + r"([.,]\d+)?",
        "short": rf"\d\d{_MONTH}{_DAY}",
        "year last": rf"\d?\d\d\d{_YEAR}",
    }
    for serial_format, pattern in patterns.items():
        if all(re.fullmatch(pattern, cell) for cell in cells):
            return serial_format
    for serial_format in ("year", "digits"):  # Allow 10% of malformed cells.
        if sum(bool(re.fullmatch(patterns[serial_format], cell)) for cell in cells) >= 0.9 * len(
            cells
        ):
            return serial_format
    values = np.array([float(cell.replace(",", ".")) for cell in cells])
    if values.min() >= 3_000 and values.max() < 75_000:
        return "excel"
    return "epoch" if _detect_epoch_unit(values) else None


def _detect_epoch_unit(values: Floats) -> float | None:
    median = float(np.nanmedian(values))
    return next((unit for unit in (1, 1e3, 1e6, 1e9) if 1e8 <= median / unit < 4.2e9), None)


def parse_serial_timestamps(
    column: TextColumn, name: str, serial_format: str, order: str | None, notes: list[str]
) -> Timestamps:
    """Parse `column`, whose `serial_format` is a result of `detect_serial_format`."""
    rewrites = {
        "quarter": (r"^(\d{4})[.,]?0?(\d)$", r"\1 Q\2"),
        "month": (r"^(\d{4})(\d\d)$", r"\1-\2"),
        "week": (r"^(\d{4})(\d\d)$", r"\1 W\2"),
        "year.month": (r"^(\d{4})[.,]1$", r"\1-10"),
        "short": (r"^(\d\d)(\d\d)(\d\d)$", r"\1/\2/\3"),
        "year last": (r"^(\d?\d)(\d\d)(\d{4})$", r"\1/\2/\3"),
    }
    if serial_format not in ("fraction", "excel", "epoch"):
        column = pc.replace_substring_regex(column, r"[.,]0$", "")
        if serial_format in rewrites:
            column = pc.replace_substring_regex(column, *rewrites[serial_format])
        if serial_format == "digits" and len(sample_cells(column)[0]) > 8:
            column = pc.replace_substring_regex(column, r"^(\d{8})(\d\d)$", r"\1\200")
            column = pc.replace_substring_regex(column, r"^(\d{8})(\d\d)(\d\d)$", r"\1 \2:\3")
            column = pc.replace_substring_regex(
                column, r"^(\d{8})(\d\d)(\d\d)(\d\d)$", r"\1 \2:\3:\4"
            )
        return parse_timestamps(column, name, order, notes)
    numbers = pc.if_else(
        match_pattern(column, _NUMBER), pc.replace_substring(column, ",", "."), None
    )
    values = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if serial_format == "fraction":
        notes.append(f'"{name}" was read as years with a fraction.')
        return _parse_fractional_years(np.where(values < 9999, values, np.nan))
    if serial_format == "epoch":
        notes.append(f'"{name}" was read as time since 1970 (Unix time), in UTC.')
        seconds = values / (_detect_epoch_unit(values) or 1)
        return Timestamps(
            add_seconds(UNIX_EPOCH, np.where(seconds < 2e11, seconds, np.nan)),
            np.zeros(len(values)),
        )
    notes.append(f'"{name}" was read as spreadsheet day numbers, counted from 1900.')
    seconds = np.where(values < 2.9e6, values * DAY_SECONDS, np.nan)
    minutes = np.round(seconds / 60) * 60
    # Five decimals of a day are only precise to one second.
    is_whole_minutes = np.nanmax(np.abs(seconds - minutes)) < 5
    return Timestamps(add_seconds(EXCEL_EPOCH, minutes if is_whole_minutes else seconds))


def _parse_fractional_years(years: Floats) -> Timestamps:
    is_valid = ~np.isnan(years)
    year_starts = (
        (np.floor(np.where(is_valid, years, 1970)) - 1970).astype(np.int64).astype("M8[Y]")
    )
    steps = np.diff(np.unique(years[is_valid]))
    if len(steps) and np.median(steps) > 0.07:
        months = round(float(np.median(steps)) * 12)
        month_offsets = np.floor(years % 1 * 12 / months + 0.15) * months
        starts = year_starts.astype("M8[M]") + np.where(is_valid, month_offsets, np.nan).astype(
            "m8[M]"
        )
        return Timestamps(starts.astype("M8[s]"))
    next_year = year_starts + np.timedelta64(1, "Y")
    day_counts = (next_year.astype("M8[D]") - year_starts.astype("M8[D]")).astype(np.int64)
    return Timestamps(
        add_seconds(
            year_starts.astype("M8[s]"), np.floor(years % 1 * day_counts + 0.2) * DAY_SECONDS
        )
    )


def is_serial_label(cells: list[str]) -> bool:
    """Return whether headings such as 2021, 2022, 2023 are periods."""
    return detect_serial_format(make_text_column(cells), "") in ("year", "month", "digits")
