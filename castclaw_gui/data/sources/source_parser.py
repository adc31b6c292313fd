"""Parses one file of a source into rows that are spelled as the source's earlier rows are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from castclaw_gui.data.cells.number_parser import has_plain_fractions, is_numeric, parse_numbers
from castclaw_gui.data.cells.text_table import (
    TextColumn,
    TextTable,
    factorize_column,
    make_text_column,
    match_pattern,
    sample_cells,
)
from castclaw_gui.data.dataset_builder import drop_untimed_rows, select_rows
from castclaw_gui.data.file_reader import parse_file
from castclaw_gui.data.formats.decoding import list_decodings
from castclaw_gui.data.panel_builder import get_key_columns
from castclaw_gui.data.sources.source_rows import RowSchema, SourceRows
from castclaw_gui.data.sources.source_times import convert_stamps, parse_times
from castclaw_gui.data.table.column_roles import is_row_number
from castclaw_gui.data.table.series_filter import factorize_series_names
from castclaw_gui.domain.column_names import find_column, normalize_name
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.domain.size_limits import InputTooLargeError
from castclaw_gui.system.errors import InvalidInputError


@dataclass(frozen=True)
class SourceFile:
    """A file of a source, with the options and answers that were given for this file alone."""

    name: str
    content: bytes
    options: ReadOptions
    answers: tuple[str, ...] = ()


@dataclass(frozen=True)
class SourceParser:
    """Parses the files of one source."""

    options: ReadOptions
    """The source's read options."""
    renamed_columns: Mapping[str, str]
    zone: str | None
    """The time zone of the project's data."""

    def parse(
        self, file: SourceFile, earlier: SourceRows | None, *, can_ask: bool = False
    ) -> tuple[SourceRows, list[str]]:
        """Return the file's rows, oldest first if it is sorted, and the notes on reading it."""

        def parse_table(
            table: TextTable, options: ReadOptions, notes: list[str]
        ) -> tuple[SourceRows, list[str]]:
            return self._parse_table(table, file.name, options, earlier, notes, can_ask), notes

        if earlier is None:
            return parse_file(file.content, file.name, self.options, parse_table)
        # The spelling of dates and numbers may differ from file to file.
        file_fields = dict.fromkeys(("time", "issued", "date_order", "decimal"))
        file_fields |= file.options.model_dump(exclude_defaults=True, exclude={"target"})
        options = self.options.model_copy(update=file_fields)
        if options.encoding != file.options.encoding and _is_unicode(file.content):
            options = options.model_copy(update={"encoding": None})
        container = file.options.model_dump(include={"sheet", "encoding"})
        option_sets = dict.fromkeys((options, options.model_copy(update=container)))
        errors = []
        for is_single_period, attempt in product((False, True), option_sets):
            try:
                return parse_file(
                    file.content, file.name, attempt, parse_table, is_single_period=is_single_period
                )
            except InputTooLargeError:
                raise
            except InvalidInputError as error:
                errors.append(error)
        raise errors[len(option_sets) - 1]

    def _parse_table(
        self,
        table: TextTable,
        name: str,
        options: ReadOptions,
        earlier: SourceRows | None,
        notes: list[str],
        can_ask: bool,
    ) -> SourceRows:
        if earlier:
            table = self._rename_columns(table, earlier)
        table = select_rows(table, name, options, notes)
        keys = get_key_columns(table, options)
        columns = dict(table.columns)
        for key in keys:
            series_names, codes = factorize_series_names(table, key)
            columns[key] = make_text_column(series_names).take(codes)
        table = replace(table, columns=columns)
        timing, date_orders = parse_times(table, name, options, earlier, notes, can_ask=can_ask)
        if earlier and earlier.timing.issue_times and not timing.issue_times:
            raise InvalidInputError(f"{name} does not say when its values were issued.")
        if earlier:
            excluded_columns = earlier.timing.excluded_columns | (
                timing.excluded_columns - set(earlier.data_columns)
            )
            timing = replace(
                timing,
                excluded_columns=excluded_columns,
                issue_times=earlier.timing.issue_times and timing.issue_times,
            )
        table, timing = drop_untimed_rows(table, timing, options, notes)
        previous = earlier.timing if earlier else None
        timing = replace(
            timing,
            timestamps=convert_stamps(
                timing.timestamps, previous.timestamps if previous else None, self.zone
            ),
            issue_times=timing.issue_times
            and convert_stamps(
                timing.issue_times, previous.issue_times if previous else None, self.zone
            ),
        )
        known_numeric = earlier.schema.numeric_columns if earlier else ()
        target = find_column(options.target or "", table.columns)
        numeric = {
            title: column
            for title, column in table.columns.items()
            if title not in timing.excluded_columns
            and (title not in table.label_columns or title == target)
            and (title in known_numeric or (is_numeric(column) and not _is_text(title, earlier)))
        }
        values = self._parse_numbers(numeric, table, options, earlier, notes)
        row_numbers = {
            title
            for title, column in values.items()
            if len(values) > 1
            and title not in (target, *known_numeric)
            and is_row_number(title, column)
        }
        columns = {
            title: _format_numbers(column, values[title])
            if title in values
            else column
            if earlier is None or title in timing.excluded_columns
            else _match_spelling(column, earlier.get_column(title))
            for title, column in table.columns.items()
        }
        schema = RowSchema(
            numeric_columns=tuple(dict.fromkeys((*known_numeric, *values))),
            key_columns=keys,
            date_orders=date_orders,
        )
        rows = SourceRows(
            replace(table, columns=columns, decimal_hint="point", headings={}),
            replace(timing, excluded_columns=timing.excluded_columns | row_numbers),
            schema,
        )
        steps = np.diff(rows.seconds)
        is_descending = bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))
        if earlier and not steps.any():
            is_descending = earlier.schema.is_descending
        rows = replace(
            rows, schema=schema.model_copy(update={"is_descending": bool(is_descending)})
        )
        return rows.take_rows(np.arange(len(rows))[::-1]) if is_descending else rows

    def _rename_columns(self, table: TextTable, earlier: SourceRows) -> TextTable:
        """Give each column the name that it has in the earlier rows."""
        for title in list(table.columns):
            alias = find_column(title, self.renamed_columns)
            name = (
                self.renamed_columns[alias] if alias else find_column(title, earlier.table.columns)
            )
            if name and name not in table.columns:
                labels = table.label_columns | ({name} if title in table.label_columns else set())
                table = replace(table.rename_column(title, name), label_columns=labels)
        return table

    def _parse_numbers(
        self,
        columns: Mapping[str, TextColumn],
        table: TextTable,
        options: ReadOptions,
        earlier: SourceRows | None,
        notes: list[str],
    ) -> dict[str, Floats]:
        """Parse `columns`. Placeholders are kept, as only the merged rows can identify them."""
        options = options.model_copy(update={"placeholders": "keep"})
        if earlier and not options.decimal:
            decimal = _infer_decimal_mark(columns, table, options, earlier)
            options = options.model_copy(update={"decimal": decimal})
        return parse_numbers(columns, table.decimal_hint, options, notes)


def _is_unicode(content: bytes) -> bool:
    return any(decoding.is_unicode for decoding in list_decodings(content)[:1])


def _is_text(title: str, earlier: SourceRows | None) -> bool:
    return earlier is not None and bool(earlier.has_values([title]).any())


def _infer_decimal_mark(
    columns: Mapping[str, TextColumn], table: TextTable, options: ReadOptions, earlier: SourceRows
) -> str | None:
    """Return the mark under which numbers such as 1.234 are nearest in size to earlier values.

    Return None if no number is ambiguous, or if the file itself shows its mark.
    """
    columns = {
        title: _sample_separated_numbers(column)
        for title, column in columns.items()
        if not has_plain_fractions(column)
    }
    readings = {
        mark: parse_numbers(
            columns, table.decimal_hint, options.model_copy(update={"decimal": mark}), []
        )
        for mark in ("point", "comma")
    }
    distances = dict.fromkeys(readings, 0.0)
    for title, column in columns.items():
        difference = np.abs(readings["point"][title] - readings["comma"][title])
        if not (ambiguous := difference > 0).any():
            continue
        if (match_pattern(column, r"\d[.,]\d") & (difference == 0)).any():
            return None
        if title not in earlier.schema.numeric_columns:
            continue
        cells = earlier.get_column(title)
        sizes = np.abs(cells.filter(pc.not_equal(cells, "")).cast(pa.float64()).to_numpy())
        if sizes.any():
            typical = np.median(np.log(sizes[sizes > 0]))
            for mark, values in readings.items():
                distances[mark] += abs(
                    np.median(np.log(np.abs(values[title][ambiguous]))) - typical
                )
    return min(distances, key=distances.__getitem__) if any(distances.values()) else None


def _sample_separated_numbers(column: TextColumn) -> TextColumn:
    """Return a sample of the cells that may have a thousands mark, and one of other fractions."""
    may_have_thousands = match_pattern(column, r"\d[.,]\d{3}(\D|$)")
    groups = may_have_thousands, match_pattern(column, r"\d[.,]\d") & ~may_have_thousands
    return make_text_column([cell for mask in groups for cell in sample_cells(column.filter(mask))])


def _format_numbers(column: TextColumn, values: Floats) -> TextColumn:
    """Spell each number in one way, and a missing one as an empty cell."""
    formatted = pa.array(values, from_pandas=True).cast(pa.string()).fill_null("")
    if (pc.max(pc.binary_length(column)).as_py() or 0) < 16:
        return formatted
    # An identifier of 16 digits or more is not exact as a float.
    return pc.if_else(match_pattern(column, r"^\d{16,}$"), column, formatted)


def _match_spelling(column: TextColumn, earlier_column: TextColumn) -> TextColumn:
    """Respell values that differ from an earlier one only in letter case or white space."""
    values, codes = factorize_column(column)
    known = set(earlier_column.unique().to_pylist())
    if known.issuperset(values):
        return column
    spellings = {normalize_name(value): value for value in sorted(known - set(values))}
    return make_text_column(
        [v if v in known else spellings.get(normalize_name(v), v) for v in values]
    ).take(codes)
