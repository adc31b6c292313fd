"""Builds and reads in-memory files for tests."""

import numpy as np
import pytest

from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.system.errors import InvalidInputError


def read_content(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_dataset(content, "data.csv", ReadOptions(**options))


def read_series(content, **options):
    """Return the target's values by time label."""
    result = read_content(content, **options)
    return get_values_by_time(result.dataset, result.target)


def get_values_by_time(dataset, column):
    rows = np.flatnonzero(~np.isnan(dataset.columns[column]))
    return dict(
        zip(dataset.grid.format_labels(rows), dataset.columns[column][rows].tolist(), strict=True)
    )


def capture_question(content, **options):
    with pytest.raises(AmbiguousInputError) as raised:
        read_content(content, **options)
    return raised.value.question


def capture_error(content, **options):
    with pytest.raises(InvalidInputError) as raised:
        read_content(content, **options)
    return str(raised.value)


def format_table(heading, *columns, separator=","):
    rows = [separator.join(map(str, row)) for row in zip(*columns, strict=True)]
    return "\n".join([heading, *rows]) + "\n"


def has_note(result, substring):
    return any(substring in note for note in result.notes)
