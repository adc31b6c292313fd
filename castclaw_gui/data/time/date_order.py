"""Infers from a whole column whether the day, the month or the year comes first."""

import re

import numpy as np

from castclaw_gui.data.cells.text_table import Times
from castclaw_gui.data.time.date_parser import ORDERS, DateLabel
from castclaw_gui.domain.grid import Mask, get_month_end
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.system.errors import InvalidInputError

ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def check_years(labels: list[DateLabel | None], name: str, cells: list[str]) -> None:
    """Raise `InvalidInputError` if the labels are days without a year.

    In "Jan 24, Jan 25, Jan 26" the number is a day, although "Jan 24" alone is a month.
    """
    months = [parsed.interpretations for parsed in labels if parsed and parsed.level == "month"]
    for index in (0, 2):
        parts = np.array([reading[index] or (0, 0, 0) for reading in months]).reshape(-1, 3)
        steps = np.diff(parts[:, 0])
        if (
            len(parts) < 3
            or parts[:, 0].max() > 31
            or (parts[:, 1].all() and np.mean(steps != 0) < 0.6)
        ):
            return
    raise InvalidInputError(f'The dates in "{name}", such as "{cells[0]}", have no year.')


def build_dates(labels: list[DateLabel | None], order_index: int) -> Times:
    """Return the dates of `labels` under `ORDERS[order_index]`, with NaT where invalid."""
    parts = np.array(
        [(parsed and parsed.interpretations[order_index]) or (0, 0, 0) for parsed in labels]
    ).reshape(-1, 3)
    years, months, days = parts.T
    two_digit_years = set(years[(years < 100) & (months > 0)].tolist())
    # The century pivot is 45, moved if it would split a run of consecutive years.
    pivot, direction = 45, -1 if 99 in two_digit_years else 1
    while pivot in two_digit_years and pivot - 1 in two_digit_years and len(two_digit_years) < 100:
        pivot += direction
    years = np.where(years < 100, years + np.where(years < pivot, 2000, 1900), years)
    dates = ((years - 1970) * 12 + months - 1).astype("M8[M]") + (days - 1).astype("m8[D]")
    return np.where(months > 0, dates, np.datetime64("NaT", "D"))


def _score_regularity(days: Times, has_clock: bool = False) -> float:
    """Return the share of the steps between the first and the last date that have a date."""
    days = np.unique(days[~np.isnat(days)])
    if len(days) < 2:
        return 1
    steps = np.diff(days).astype(np.int64)
    median_step = float(np.quantile(steps, 0.5, method="lower"))
    coverage = min(median_step * len(steps) / float(steps.sum()), 1)
    is_mid_month = (days.astype("M8[M]") != days).all() and (get_month_end(days) != days).all()
    return (
        coverage / 3
        if (has_clock and median_step > 7) or (median_step > 360 and is_mid_month)
        else coverage
    )


def infer_date_order(
    dates_by_order: dict[str, Times],
    labels: list[DateLabel | None],
    cells: list[str],
    name: str,
    has_clock: bool,
) -> str:
    """Return the date order that fits best. Raise `AmbiguousInputError` if it is ambiguous."""
    valid_counts = {order: int((~np.isnat(days)).sum()) for order, days in dates_by_order.items()}
    order_by_result = {days.tobytes(): order for order, days in reversed(dates_by_order.items())}
    orders = [
        order
        for order in ORDERS
        if order in order_by_result.values() and valid_counts[order] == max(valid_counts.values())
    ]
    if len(orders) == 1:
        return orders[0]
    example = next(
        cell.strip()
        for cell, parsed in zip(cells, labels, strict=True)
        if parsed and len(set(parsed.interpretations)) > 1
    )
    is_dotted = bool(re.match(r"\D*\d+\. ?\d+\.", example))
    prior_weights = {"dmy": 1, "mdy": 0.45 if is_dotted else 1, "ymd": 0.45}
    scores = {
        order: _score_regularity(dates_by_order[order], has_clock) * prior_weights[order]
        for order in orders
    }
    first, second = sorted(orders, key=lambda order: -scores[order])[:2]
    if (
        scores[first] >= 2 * scores[second]
        and _score_regularity(dates_by_order[first], has_clock) >= 0.5
    ):
        return first
    if is_dotted and first == "dmy":
        return first
    choices = []
    for order in orders:
        days = dates_by_order[order][~np.isnat(dates_by_order[order])]
        preview = ", ".join(map(str, days[:3])) + f" … {days[-1]}" * (len(days) > 3)
        choices.append(Choice(label=f"{ORDER_NAMES[order].capitalize()}: {preview}", value=order))
    text = f'Dates in "{name}" such as "{example}" are ambiguous. Which reading is right?'
    raise AmbiguousInputError(
        Question(text=text, option="date_order", choices=tuple(choices), subject=(name, example))
    )


def repair_swapped_dates(days: Times, is_ambiguous: Mask, notes: list[str]) -> Times:
    """Swap day and month back in the dates that a spreadsheet of another locale converted."""
    is_valid = ~np.isnat(days)
    is_converted = is_valid & ~is_ambiguous
    months = days.astype("M8[M]")
    day = (days - months).astype(np.int64)
    if (
        not is_converted.any()
        or (day[is_converted] > 11).any()
        or (day[is_valid & is_ambiguous] < 12).any()
    ):
        return days
    swapped = days.astype("M8[Y]") + np.where(is_converted, day, 0).astype("m8[M]")
    repaired = np.where(
        is_converted, swapped + (months.astype(np.int64) % 12).astype("m8[D]"), days
    )

    def sum_step_sizes(dates: Times) -> int:
        return int(np.abs(np.diff(dates[is_valid]).astype(np.int64)).sum())

    if sum_step_sizes(repaired) >= sum_step_sizes(days):
        return days
    notes.append("A spreadsheet had swapped day and month in some dates; they were swapped back.")
    return repaired
