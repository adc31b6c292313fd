"""Pairs the tables of the option `prior` with the columns of `prior_column`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from castclaw_gui.api.option_validation import Options
from castclaw_gui.api.table_inputs import build_attachment
from castclaw_gui.domain.read_options import FileColumn, ReadOptions
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.system.errors import InvalidInputError


def build_prior_inputs(options: Options) -> tuple[list[Attachment], Options]:
    """Return the files of the supplied forecasts in `options`, and the task settings for them."""
    tables = [*_list_tables(options.get("prior")), *_list_tables(options.get("add_prior"))]
    headings: tuple[str, ...] = options.get("prior_column", ())
    settings: Options = {"prior_column": None, "unused": options.get("remove_prior")}
    if not tables:
        if len(headings) == 1:
            return [], settings | {"prior_column": headings[0]}
        return [], settings | {"added_priors": headings or None}
    if len(tables) == 1 and len(headings) <= 1 and not (tables[0][0] or "add_prior" in options):
        read_options = ReadOptions(target=headings[0] if headings else None)
        return [build_attachment(tables[0][1], "prior", read_options)], settings
    if len(tables) > 1 and len(headings) not in (0, 1, len(tables)):
        raise InvalidInputError(
            f"{len(tables)} prior files cannot be paired with {len(headings)} prior columns. Give"
            " one column for all files or one for each; repeat a file for a further column."
        )
    files: dict[object, Attachment] = {}
    for index, (name, table) in enumerate(tables):
        label = name or (f"prior {index + 1}" if len(tables) > 1 else None)
        file = _label_table(build_attachment(table, "prior", ReadOptions()), label)
        selected = headings[index : index + 1] if len(headings) == len(tables) else headings
        columns = tuple(FileColumn(heading=heading, name=name) for heading in selected or [None])
        key = file.path.resolve() if file.content is None else id(table)
        file = files.get(key, file)
        files[key] = replace(file, columns=tuple(dict.fromkeys((*file.columns, *columns))))
    return list(files.values()), settings


def build_update_files(tables: Sequence[Any], read_options: ReadOptions) -> list[Attachment]:
    """Return `tables` as updates. A mapping gives tables by the name of their supplied forecast."""
    return [
        _label_table(build_attachment(table, "update", read_options), name)
        for value in tables
        for name, table in (_list_tables(value) if isinstance(value, Mapping) else [(None, value)])
    ]


def _label_table(file: Attachment, label: str | None) -> Attachment:
    """Return `file` with the name `label` if it is an in-memory table, so that updates find it."""
    is_renamed = label and file.content is not None
    return replace(file, path=Path(re.sub(r"[/\\.:]", " ", label or ""))) if is_renamed else file


def _list_tables(value: Any) -> list[tuple[str | None, Any]]:
    """Return each table of a table, a list or a mapping, with its key in the mapping."""
    if isinstance(value, Mapping):
        return [(str(name), table) for name, table in value.items()]
    tables = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [(None, table) for table in tables]
