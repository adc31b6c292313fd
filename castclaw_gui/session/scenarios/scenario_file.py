"""Reads the covariates of a scenario from a user's file."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from castclaw_gui.data.file_reader import load_file, read_dataset
from castclaw_gui.data.join import join_datasets
from castclaw_gui.domain.column_names import find_column, format_name_list
from castclaw_gui.domain.commands import Scenario
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.forecasting.evaluation.windows import plan_windows
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.system.errors import InvalidInputError

MAX_MAGNITUDE_RATIO = 30
"""A misread decimal mark changes a value by a factor of 1,000, of which this is about the root."""


def attach_scenario_file(
    record: Record, scenario: Scenario, file: Attachment
) -> tuple[Scenario, tuple[str, ...]]:
    """Store the known covariates in `file`. Return `scenario` with them, and notes for the user."""
    state, name = record.state, file.path.name
    if not (state.task and state.dataset):
        raise InvalidInputError("A scenario needs a forecast; say first what to forecast.")
    content = load_file(file.path) if file.content is None else file.content
    dataset, notes = _read_covariates(state, content, name, file.options)
    fields = {"name": scenario.name or file.path.stem, "file_name": name}
    fields["dataset"] = record.store_blob(dataset.to_bytes())
    return scenario.model_copy(update=fields), notes


def _read_covariates(
    state: State, content: bytes, name: str, options: ReadOptions
) -> tuple[Dataset, tuple[str, ...]]:
    """Return the file's known covariates under the data's names, and notes on the reading."""
    task, base = state.task, state.dataset
    assert task and base
    try:
        reading = read_dataset(content, name, options, base.grid)
    except AmbiguousInputError as error:
        return _read_with_answer(state, content, name, options, error)
    dataset = reading.dataset
    names = {old: new for old in dataset.columns if (new := find_column(old, task.known))}
    if not names:
        raise InvalidInputError(
            f"{name} has no column that the forecast knows ahead: it has"
            f" {format_name_list(dataset.columns)}, and needs one of"
            f" {format_name_list(task.known) or 'none'}."
        )
    joined, notes = join_datasets(base, dataset, names)
    rows = plan_windows(task, base).rows[-1]
    if all(np.isnan(joined.get_values(column, rows)).all() for column in names.values()):
        first, last = base.grid.format_labels([rows[0], rows.max()])
        raise InvalidInputError(f"{name} has no value in the horizon, from {first} to {last}.")
    if unused := [column for column in dataset.columns if column not in names]:
        notes += (f"{format_name_list(unused)} in {name} is no covariate that is known ahead.",)
    parts = dataset.parts and replace(
        dataset.parts,
        columns={names[n]: v for n, v in dataset.parts.columns.items() if n in names},
        summed=tuple(names[n] for n in dataset.parts.summed if n in names),
        zeroed=(),
    )
    columns = {new: dataset.columns[old] for old, new in names.items()}
    return Dataset(dataset.grid, columns, parts=parts), (*reading.notes, *notes)


def _read_with_answer(
    state: State, content: bytes, name: str, options: ReadOptions, error: AmbiguousInputError
) -> tuple[Dataset, tuple[str, ...]]:
    """Answer the question of `error` as for the data, or with the one choice that fits it."""
    assert state.task
    option = error.question.option or ""
    data_options = next(
        (e.payload.options for e in state.list_events(ev.DataRead, state.data_start_id - 1)), None
    )

    def read_with_option(field: str, value: object) -> tuple[Dataset, tuple[str, ...]]:
        return _read_covariates(state, content, name, options.model_copy(update={field: value}))

    if option == "series" and state.task.by and not options.by:
        return read_with_option("by", state.task.by)
    if (value := getattr(data_options, option, None)) and not getattr(options, option):
        return read_with_option(option, value)
    readings = []
    if option in ("date_order", "decimal") and not getattr(options, option):
        for choice in error.question.choices:
            with suppress(InvalidInputError):
                reading = read_with_option(option, choice.value)
                readings += [reading] * (option != "decimal" or _is_plausible(reading[0], state))
    if len(readings) == 1:
        return readings[0]
    raise InvalidInputError(
        f"{name} can be read in more than one way. {error.question.text} Save it with one table,"
        " dates such as 2026-03-01, and decimal points."
    ) from None


def _is_plausible(table: Dataset, state: State) -> bool:
    """Return whether each column of `table` has the order of magnitude that it has in the data."""
    assert state.dataset
    return all(
        1 / MAX_MAGNITUDE_RATIO
        < np.nanmax(np.abs(values)) / (np.nanmax(np.abs(state.dataset.columns[name])) or 1)
        < MAX_MAGNITUDE_RATIO
        for name, values in table.columns.items()
    )
