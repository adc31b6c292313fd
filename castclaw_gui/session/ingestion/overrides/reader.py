"""Converts the rows of a file to overrides, or names the rows that cannot be used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from castclaw_gui.data.cells.headings import TOTAL_LABEL_PATTERN, classify_heading
from castclaw_gui.data.cells.number_parser import is_number, parse_numbers
from castclaw_gui.data.cells.text_table import DecimalHint, make_text_column
from castclaw_gui.data.file_reader import load_file
from castclaw_gui.domain.column_names import find_column, format_name_list
from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.dataset import PanelSeries
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.scope import KeyFilter, Scope
from castclaw_gui.forecasting.evaluation.windows import plan_windows
from castclaw_gui.project.state import State
from castclaw_gui.query.selection import list_key_values, select_series
from castclaw_gui.session.ingestion.overrides.columns import (
    ColumnRoles,
    KeyValues,
    SizeKind,
    find_header,
)
from castclaw_gui.session.ingestion.overrides.periods import Period, PeriodResolver
from castclaw_gui.session.ingestion.overrides.sheets import Row, load_sheets
from castclaw_gui.system.errors import InvalidInputError

MAX_OVERRIDE_COUNT = 10_000
MAX_LISTED_ERROR_COUNT = 5
ALL_VALUES_LABELS = "", "all", "(all)", "*"
UNFORMATTED_SUFFIXES = ".xls", ".xlsb", ".ods"
"""Workbooks whose percent formats cannot be read."""


@dataclass(frozen=True)
class OverrideFile:
    """The overrides of a file, in its order."""

    overrides: list[Override]
    summary: str
    """The file's name, the number of overrides and any columns that were not read."""


@dataclass(frozen=True)
class _Entry:
    """One cell that gives a size."""

    row_number: int
    row: Row
    label: str
    text: str
    kind: SizeKind


def read_override_file(path: Path, state: State) -> OverrideFile:
    """Return the overrides that the file at `path` gives for the forecast of `state`.

    Raise `InvalidInputError`, which names the rows, if any of them cannot be used.
    """
    task, dataset, name = state.task, state.planned_dataset, path.name
    if not (task and dataset):
        raise InvalidInputError("Overrides need a forecast to change; say first what to forecast.")
    dimensions = {key: KeyValues(values) for key, values in list_key_values(dataset.parts)}
    tables = {
        title: (rows, hint, *header)
        for title, (rows, hint) in load_sheets(load_file(path), name).items()
        if (header := find_header(rows, dimensions, task.target))
    }
    if not tables:
        keys = f"any of {format_name_list(dimensions)}, " * bool(dimensions)
        raise InvalidInputError(
            f"{name} has no header of overrides. It needs the columns {keys}“period” and “value” or"
            " “change”, or a column for each period."
        )
    if not (title := find_column("overrides", tables)) and len(tables) > 1:
        raise InvalidInputError(
            f"{name} has several tables, in {format_name_list(tables)}. Name the sheet to read"
            " “overrides”."
        )
    rows, hint, header_index, roles = tables[title or next(iter(tables))]
    reader = _TableReader(state, dataset.parts, name, dimensions, rows[header_index], roles)
    try:
        overrides = reader.read_rows(rows, header_index, hint)
    except AmbiguousInputError as error:
        text = error.question.text.removesuffix(" Which is right?")
        raise InvalidInputError(f"{name}: {text} Leave out thousands separators.") from None
    summary = f"{format_count(len(overrides), 'override')} from {name}"
    if headings := [rows[header_index][index] or f"column {index + 1}" for index in roles.unknown]:
        summary += f", without reading {format_name_list(headings)}"
    return OverrideFile(overrides, summary)


@dataclass
class _TableReader:
    state: State
    parts: PanelSeries | None
    name: str
    dimensions: dict[str, KeyValues]
    header: Row
    roles: ColumnRoles
    _checked_keys: set[KeyFilter] = field(default_factory=set)

    def read_rows(self, rows: list[Row], header_index: int, hint: DecimalHint) -> list[Override]:
        """Return an override for each size in the `rows` below the header."""
        self._check_unknown_columns(rows[header_index + 1 :], header_index + 1)
        entries = list(self._iter_entries(rows, header_index))
        if not 0 < len(entries) <= MAX_OVERRIDE_COUNT:
            raise InvalidInputError(
                f"{self.name} has {len(entries):,} overrides; it needs 1 to {MAX_OVERRIDE_COUNT:,}."
            )
        resolver = self._create_period_resolver()
        periods = resolver.resolve_labels(dict.fromkeys(entry.label for entry in entries))
        texts = {"size": make_text_column([entry.text for entry in entries])}
        sizes = parse_numbers(texts, hint, ReadOptions(placeholders="keep"), [])["size"]
        overrides, errors, row_numbers = [], dict[int, Exception](), dict[Scope, int]()
        for entry, size in zip(entries, sizes.tolist(), strict=True):
            try:
                override = self._build_override(entry, size, periods[entry.label], resolver)
                if override.scope in row_numbers:
                    earlier = row_numbers[override.scope]
                    raise InvalidInputError(f"row {earlier} already sets these cells")
            except InvalidInputError as error:
                errors.setdefault(entry.row_number, error)
                continue
            row_numbers[override.scope] = entry.row_number
            overrides.append(override)
        if errors:
            lines = [f"Row {number}: {error}." for number, error in errors.items()]
            if (other_count := len(lines) - MAX_LISTED_ERROR_COUNT) > 0:
                more = f"{format_count(other_count, 'more row')} cannot be used."
                lines[MAX_LISTED_ERROR_COUNT:] = [more]
            raise InvalidInputError(" ".join((f"Nothing in {self.name} was applied.", *lines)))
        return overrides

    def _check_unknown_columns(self, rows: list[Row], header_number: int) -> None:
        """Refuse a column that may be an unknown key or a misspelt period."""
        roles = self.roles
        first_size_index = min([*roles.sizes, *roles.periods])
        for index in roles.unknown:
            heading, has_numbers = self.header[index], any(is_number(row[index]) for row in rows)
            start = f"Nothing in {self.name} was applied. Row {header_number}: “{heading}” is no"
            if index < first_size_index and self.dimensions and not roles.keys:
                raise InvalidInputError(
                    f"{start} key; the data has {format_name_list(self.dimensions)}."
                )
            is_total = "total" in classify_heading(heading)
            is_among_periods = index > first_size_index or re.search(r"\d", heading)
            if roles.periods and is_among_periods and has_numbers and not is_total:
                raise InvalidInputError(f"{start} period.")

    def _iter_entries(self, rows: list[Row], header_index: int) -> Iterator[_Entry]:
        kinds = self.roles.sizes or dict.fromkeys(self.roles.periods, "value")
        for number, row in enumerate(rows[header_index + 1 :], header_index + 2):
            if row == self.header or (self.roles.times and self._is_sum_row(row)):
                continue
            for index, kind in kinds.items():
                if (text := row[index]).strip("-–—"):
                    label = self._join_period(row) if self.roles.times else self.header[index]
                    yield _Entry(number, row, label, text, "percent" if "%" in text else kind)

    def _is_sum_row(self, row: Row) -> bool:
        """Return whether `row` has a label such as "Total" and no period."""
        has_label = any(re.match(TOTAL_LABEL_PATTERN, cell) for cell in row)
        return has_label and not re.search(r"\d", self._join_period(row))

    def _join_period(self, row: Row) -> str:
        """Return the cells that give the period of `row` as one label, such as "2026 Q1"."""
        parts = []
        for index in self.roles.times:
            kinds, cell = classify_heading(self.header[index]), row[index]
            if re.fullmatch(r"\d\d?", cell) and not kinds & {"year", "hour", "clock"}:
                cell = "Q" * ("quarter" in kinds) + "W" * ("week" in kinds) + cell
            elif "year" in kinds and "fiscal" in self.header[index].casefold() and cell.isdigit():
                cell = f"FY{cell}"
            parts.append(cell)
        return " ".join(filter(None, parts))

    def _create_period_resolver(self) -> PeriodResolver:
        task, dataset = self.state.task, self.state.dataset
        assert task and dataset
        forecast_task = task.model_copy(update={"windows": None, "split": None})
        rows = plan_windows(forecast_task, dataset).rows[-1]
        times = dataset.grid.get_wall_times(np.arange(rows[0], rows.max() + 2))
        return PeriodResolver(dataset.grid, times, self.state.fiscal_year_end_month)

    def _build_override(
        self, entry: _Entry, size: float, period: Period | None, resolver: PeriodResolver
    ) -> Override:
        task, keys = self.state.task, self._resolve_keys(entry.row)
        assert task
        if period is None:
            raise InvalidInputError(
                f"“{entry.label}” is no period of the forecast, whose steps run from"
                f" {resolver.describe_steps()}"
            )
        if entry.kind != "percent" and period.end > resolver.step_times[-1]:
            raise InvalidInputError(f"the forecast covers only part of “{entry.label}”")
        if np.isnan(size) or re.search(r"[<>≤≥]", entry.text):
            raise InvalidInputError(f"“{entry.text}” is no number")
        is_signed = size < 0 and task.floor
        if entry.kind == "value" and (is_signed or (self.roles.periods and entry.text[0] == "+")):
            raise InvalidInputError(
                f"“{entry.text}” may be a value or a change; put changes in a column “change”"
            )
        has_no_formats = self.name.lower().endswith(UNFORMATTED_SUFFIXES)
        if has_no_formats and 0 < abs(size) < 1 and "%" not in entry.text:
            raise InvalidInputError(f"“{entry.text}” may be a percentage; save the file as .xlsx")
        return Override.model_validate(
            {
                "scope": Scope(keys=keys, start=period.start, end=period.end),
                entry.kind: size,
                "total": "level" not in classify_heading(task.target),
                "reason": "; ".join(filter(None, (entry.row[i] for i in self.roles.reasons))),
            }
        )

    def _resolve_keys(self, row: Row) -> KeyFilter:
        """Return the key values of `row`. An empty cell selects every value."""
        values = {}
        for index, key in self.roles.keys.items():
            if value := self.dimensions[key].find_value(row[index]):
                values[key] = (value,)
            elif row[index].casefold() not in ALL_VALUES_LABELS:
                is_total = re.match(TOTAL_LABEL_PATTERN, row[index])
                hint = "; write “all” to override the total, or delete the row" if is_total else ""
                raise InvalidInputError(f"there is no {key} “{row[index]}”{hint}")
        keys = tuple((key, values[key]) for key in self.dimensions if key in values)
        if keys and keys not in self._checked_keys:
            assert self.parts
            if not select_series(self.parts, Scope(keys=keys)).any():
                raise InvalidInputError(f"there is no series {Scope(keys=keys).describe()}")
            self._checked_keys.add(keys)
        return keys
