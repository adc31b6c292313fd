"""Finds out how a stored or newly given file is to be read."""

from collections.abc import Iterator, Mapping

import numpy as np

from castclaw_gui.data.file_reader import parse_file, read_dataset
from castclaw_gui.data.join import join_datasets
from castclaw_gui.data.sources.source_parser import SourceFile
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.system.errors import InvalidInputError

REMEMBERED_OPTIONS = ("date_order", "decimal", "combine", "sheet", "encoding")
"""The options whose answers the library keeps for later files of the same shape."""


def list_columns(file: SourceFile) -> list[str]:
    """Return the column names of the file's table."""
    return parse_file(file.content, file.name, file.options, lambda table, *_: list(table.columns))


def recover_options(
    file: SourceFile, stored: Dataset, columns: Mapping[str, str], *, is_joined: bool
) -> ReadOptions:
    """Return the options under which `file` gave the `columns` of `stored`.

    Format 1 does not record the answers that came from the user's library or from the data's keys.
    """

    def list_readings(options: ReadOptions) -> Iterator[tuple[ReadOptions, Dataset]]:
        try:
            reference_grid = stored.grid if is_joined else None
            yield options, read_dataset(file.content, file.name, options, reference_grid).dataset
        except AmbiguousInputError as error:
            option = error.question.option or ""
            if option == "series" and stored.parts and not options.by:
                yield from list_readings(options.model_copy(update={"by": stored.parts.by}))
            elif option in REMEMBERED_OPTIONS and getattr(options, option) is None:
                for choice in error.question.choices:
                    yield from list_readings(options.model_copy(update={option: choice.value}))
        except InvalidInputError:
            return

    def count_equal_values(dataset: Dataset) -> int:
        names = {
            source_name: name
            for source_name, name in columns.items()
            if source_name in dataset.columns
        }
        try:
            joined = join_datasets(stored, dataset, names)[0]
        except InvalidInputError:
            return 0
        return sum(
            int(np.isclose(joined.columns[name][: len(stored)], stored.columns[name]).sum())
            for name in names.values()
        )

    scores = {options: count_equal_values(data) for options, data in list_readings(file.options)}
    return max(scores, key=scores.__getitem__, default=file.options)
