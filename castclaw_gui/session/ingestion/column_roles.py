"""Determines the role and the name of each column of a file that joins the data."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from castclaw_gui.data.read_result import ReadResult
from castclaw_gui.data.sources.source_assembly import get_free_name
from castclaw_gui.domain.column_names import find_column, format_name_list, require_column
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.question import (
    AmbiguousInputError,
    Choice,
    Question,
    create_column_question,
)
from castclaw_gui.domain.read_options import ColumnRole, FileColumn
from castclaw_gui.project import events as ev
from castclaw_gui.system.errors import InvalidInputError

COLUMN_ROLE_LABELS: dict[ColumnRole, str] = {
    "forecast": "A forecast",
    "reference": "A reference, such as a budget",
    "driver": "A driver, such as weather",
    "unused": "Not used",
}
FILE_ROLE_LABELS = {
    "update": "Newer data for this series",
    "data": "Another series: start afresh",
}
MULTI_COLUMN_LABELS = {
    "forecasts": "All are forecasts",
    "covariates": "All are drivers, such as weather",
    "columns": "Ask about each column",
}
GENERIC_HEADINGS = ("forecast", "prediction", "value", "yhat", "预测", "预测值")
DATE_PATTERN = re.compile(r"(?<!\d)(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[-_T ]?\d{2,6})?(?!\d)")


def apply_role_answer(file: ev.FileAdded, value: str) -> ev.FileAdded:
    """Return `file` with `value`, a choice of a question that `resolve_roles` raised."""
    role, _, heading = value.partition(":")
    if role in COLUMN_ROLE_LABELS:
        column = FileColumn.model_validate({"heading": heading or None, "role": role})
        return file.model_copy(update={"columns": (*file.columns, column)})
    if value in ("forecasts", "columns"):
        return file.model_copy(update={"answers": (*file.answers, value)})
    if value not in ("prior", "covariates", *FILE_ROLE_LABELS):
        raise InvalidInputError(f"Choose one of the answers for {file.name}.")
    return file.model_copy(update={"role": value})


def resolve_roles(file: ev.FileAdded, reading: ReadResult) -> list[FileColumn]:
    """Return the used columns of `file` with their headings, forecasts first.

    Raise `AmbiguousInputError` if a role is unknown.
    """
    headings = list(reading.dataset.columns)
    if file.role == "covariates" and not file.columns:
        return [FileColumn(heading=heading, role="driver") for heading in headings]
    if "forecasts" in file.answers:
        return [FileColumn(heading=heading) for heading in reading.candidates]
    if file.role is None and "columns" in file.answers:
        answered = [column.heading for column in file.columns]
        if heading := next((name for name in headings if name not in answered), None):
            choices = {f"{role}:{heading}": label for role, label in COLUMN_ROLE_LABELS.items()}
            raise _build_role_error(f"What is “{heading}” in {file.name}?", choices)
    elif file.role is None and not file.columns:
        is_single = len(reading.candidates) == 1
        single: dict[str, str] = {k: v for k, v in COLUMN_ROLE_LABELS.items() if k != "unused"}
        names = format_name_list(reading.candidates, 6)
        raise _build_role_error(
            f"What {'is' if is_single else 'are'} {names} in {file.name}?",
            {**(single if is_single else MULTI_COLUMN_LABELS), **FILE_ROLE_LABELS},
        )
    columns = [
        column.model_copy(update={"heading": _find_heading(column, file, reading)})
        for column in file.columns or [FileColumn()]
        if column.role != "unused"
    ]
    if not columns:
        raise InvalidInputError(f"No column of {file.name} is used; give one of them a role.")
    if sum(column.role == "reference" for column in columns) > 1:
        raise InvalidInputError(f"A task has one reference, but {file.name} was given several.")
    return sorted(columns, key=lambda column: column.role != "forecast")


def assign_names(
    file: ev.FileAdded,
    columns: Sequence[FileColumn],
    used_names: Collection[str],
    other_headings: Collection[str] | None,
) -> dict[str, str]:
    """Return the data's name for each heading of `columns`, outside `used_names`.

    `other_headings` are those of the other files of supplied forecasts; None keeps each heading.
    A file's only forecast is named after the file, unless its heading tells it apart.
    """
    names: dict[str, str] = {}
    is_only_forecast = sum(column.role == "forecast" for column in columns) == 1
    for column in columns:
        heading, taken = column.heading or "", {*used_names, *names.values()}
        name = column.name or heading
        if (
            other_headings is not None
            and column.role == "forecast"
            and not column.name
            and find_column(heading, (*taken, *other_headings, *GENERIC_HEADINGS))
        ):
            label = _get_file_label(file, (*taken, *GENERIC_HEADINGS))
            name = label if is_only_forecast else f"{label} {heading}"
        names[heading] = get_free_name(name, file.name, taken)
    return names


def build_settings(
    file: ev.FileAdded, columns: Sequence[FileColumn], names: dict[str, str]
) -> TaskCommand | None:
    """Return the task settings that give `columns` their roles, or None if they need none."""
    forecasts, references = (
        tuple(names[column.heading or ""] for column in columns if column.role == role)
        for role in ("forecast", "reference")
    )
    if file.role == "prior" and not file.columns:
        return TaskCommand(prior_column=forecasts[0])
    if not (forecasts or references):
        return None
    return TaskCommand(added_priors=forecasts or None, reference=next(iter(references), None))


def remove_dates(name: str) -> str:
    """Return the file name `name` without its extension, and without any date in it."""
    return DATE_PATTERN.sub("", Path(name).stem).strip("-_. ")


def _get_file_label(file: ev.FileAdded, used_names: Collection[str]) -> str:
    """Return the name of `file` or, if that is in `used_names`, of its directory."""
    labels = remove_dates(file.name), Path(file.path).parent.name
    return next((n for n in labels if n and not find_column(n, used_names)), Path(file.name).stem)


def _find_heading(column: FileColumn, file: ev.FileAdded, reading: ReadResult) -> str:
    if column.heading:
        return require_column(column.heading, reading.dataset.columns)
    if heading := reading.target or find_column("forecast", reading.candidates):
        return heading
    text = f"Which column of {file.name} is your forecast?"
    raise AmbiguousInputError(create_column_question(text, "prior_column", reading.candidates))


def _build_role_error(text: str, labels: dict[str, str]) -> AmbiguousInputError:
    choices = tuple(Choice(label=label, value=value) for value, label in labels.items())
    return AmbiguousInputError(Question(text=text, option="role", choices=choices))
