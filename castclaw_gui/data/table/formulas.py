"""Reports workbook formulas that were saved without their values."""

from castclaw_gui.data.cells.number_parser import is_numeric
from castclaw_gui.data.cells.text_table import UNCACHED_FORMULA, TextColumn, TextTable, sample_cells
from castclaw_gui.data.time.date_parser import is_date
from castclaw_gui.domain.column_names import format_name_list
from castclaw_gui.system.errors import InvalidInputError


def build_formula_error(subject: str) -> InvalidInputError:
    """Return the error for a file or column, named by `subject`, of formulas without values."""
    return InvalidInputError(
        f"{subject} has formulas with no saved values; open the workbook in Excel or LibreOffice "
        "and save it again, so that they are calculated."
    )


def is_uncached(column: TextColumn) -> bool:
    """Return whether at least half of the column's cells are formulas without a saved value."""
    cells = sample_cells(column, 20)
    return 2 * cells.count(UNCACHED_FORMULA) >= max(len(cells), 1)


def check_uncached_formulas(table: TextTable, name: str, notes: list[str]) -> None:
    """Note the columns of formulas without values.

    Raise `InvalidInputError` if the rest is no series.
    """
    titles = [title for title, column in table.columns.items() if is_uncached(column)]
    if not titles:
        return
    other_columns = [column for title, column in table.columns.items() if title not in titles]
    number_count = sum(map(is_numeric, other_columns))
    has_dates = any(is_date(cell) for column in other_columns for cell in sample_cells(column, 5))
    if number_count < (1 if has_dates else 2):
        raise build_formula_error(name)
    notes.append(
        f"The formulas in {format_name_list(titles, 4)} have no saved values, and were not read."
    )
