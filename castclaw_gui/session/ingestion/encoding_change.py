"""Reads a stored file again in another text encoding."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from castclaw_gui.data.encoding_preview import build_encoding_question, extract_text_content
from castclaw_gui.data.formats.decoding import DecodedText, decode_text, normalize_encoding
from castclaw_gui.domain.column_names import format_name_list, normalize_name
from castclaw_gui.domain.commands import Command, SetEncoding
from castclaw_gui.domain.question import AmbiguousInputError
from castclaw_gui.domain.read_options import FileColumn
from castclaw_gui.project import events as ev
from castclaw_gui.project.data_versions import get_file, list_data_versions
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.value import Value

MAX_RENAMED_LINE_COUNT = 100_000


@dataclass(frozen=True)
class RereadPlan:
    """The files and commands that rebuild the data and task after a change of encoding."""

    files: tuple[ev.FileAdded, ...]
    """To be read in order. The data's own file comes first, so no garbled column remains."""
    commands: tuple[Command, ...] = ()
    """The task settings and statements that were in force, with the new names."""


def reread_with_encoding(state: State, command: SetEncoding) -> RereadPlan:
    """Return the stored files to read again, with `command.encoding` set on the one it names.

    Raise `NeedsAnswer`, with a preview for each encoding, if `command.encoding` is None.
    """
    selected = _select_file(state, command.file)
    if command.encoding is None:
        content = state.blobs.read_blob(selected.content)
        raise AmbiguousInputError(build_encoding_question(content, selected.name, selected.options))
    encoding = normalize_encoding(command.encoding)
    question = _get_open_file_question(state)
    if question and selected is state.list_events(ev.FileAdded)[-1].payload:
        file, _ = _set_encoding(state, selected, encoding)
        return RereadPlan((file, *question.remaining_files), question.waiting[1])

    current_files = _list_current_files(state)
    source_id = next(source_id for source_id, file in current_files if file == selected)
    files, renames = [], dict[str, str]()
    for file_source_id, file in current_files:
        if file_source_id == source_id:
            # A source's other files change too, unless they are plainly Unicode.
            detected_encoding = _detect_unicode_encoding(state, file) if file != selected else None
            file, file_renames = _set_encoding(state, file, detected_encoding or encoding)
            renames |= file_renames
        files.append(file)
    if not renames:
        raise InvalidInputError(
            f"{selected.name} already reads as it does in {encoding}; nothing changed."
        )
    settings = [state.settings] if state.settings.model_dump(exclude_defaults=True) else []
    commands = (_rename_fields(value, renames) for value in (*settings, *state.statements))
    return RereadPlan(tuple(files), tuple(commands))


def list_text_files(state: State) -> list[ev.FileAdded]:
    """Return the project's text files, oldest first, including one that awaits an answer."""
    files = [file for _, file in _list_current_files(state)]
    if _get_open_file_question(state):
        files.append(state.list_events(ev.FileAdded)[-1].payload)
    return [file for file in files if _get_text_content(state, file) is not None]


def _get_open_file_question(state: State) -> ev.QuestionAsked | None:
    return next((e.payload for e in state.questions if e.payload.about == "file"), None)


def _get_text_content(state: State, file: ev.FileAdded) -> bytes | None:
    return extract_text_content(state.blobs.read_blob(file.content), file.name, file.options)


def _list_current_files(state: State) -> list[tuple[int, ev.FileAdded]]:
    """Return the files that make up the data, in order, each with the id of its source."""
    files = []
    for event in list_data_versions(state):
        read, file = event.payload, get_file(state, event)
        if not read.unchanged:
            # The options that an update records are its source's, and must not be forced on it.
            options = file.options if read.role == "update" else read.options or file.options
            resolved = file.model_copy(update={"role": read.role, "options": options})
            if read.role == "prior":
                columns = tuple(
                    FileColumn(
                        heading=heading,
                        name=name,
                        role="forecast" if name in state.settings.supplied_columns else "driver",
                    )
                    for heading, name in read.columns.items()
                )
                resolved = resolved.model_copy(update={"columns": columns})
            files.append((read.source or event.id, resolved))
    return files


def _select_file(state: State, name_query: str | None) -> ev.FileAdded:
    """Return the text file that matches `name_query`, or the only one that can be garbled."""
    files = list_text_files(state)
    if not files:
        raise InvalidInputError("The project has no text file, so there is no encoding to change.")
    names = format_name_list(dict.fromkeys(file.name for file in files))
    if name_query:
        files = [file for file in files if file.name == name_query] or [
            file
            for file in files
            if all(normalize_name(word) in normalize_name(file.name) for word in name_query.split())
        ]
        if not files:
            raise InvalidInputError(
                f'No text file is named like "{name_query}"; the project has {names}.'
            )
    elif (
        _get_open_file_question(state) and files[-1] is state.list_events(ev.FileAdded)[-1].payload
    ):
        return files[-1]
    files = [file for file in files if not _detect_unicode_encoding(state, file)] or files
    if len({file.name for file in files if file.role != "update"}) > 1:
        raise InvalidInputError(
            f"Name the file whose encoding is to change; the project has {names}."
        )
    return files[-1]


def _decode_file(state: State, file: ev.FileAdded, encoding: str | None) -> DecodedText | None:
    content = _get_text_content(state, file)
    return decode_text(content, file.name, encoding) if content else None


def _detect_unicode_encoding(state: State, file: ev.FileAdded) -> str | None:
    try:
        decoded = _decode_file(state, file, None)
    except InvalidInputError:
        return None
    return decoded.encoding.replace("ascii", "utf-8") if decoded and decoded.is_unicode else None


def _set_encoding(
    state: State, file: ev.FileAdded, encoding: str
) -> tuple[ev.FileAdded, dict[str, str]]:
    """Return the file with `encoding` in its options, and the new text of each changed cell."""
    new = _decode_file(state, file, encoding)
    try:
        old = _decode_file(state, file, file.options.encoding)
    except InvalidInputError:
        old = None
    renames = _map_changed_cells(old.text, new.text) if old and new else {}
    options = _rename_fields(file.options, renames).model_copy(update={"encoding": encoding})
    renamed = _rename_fields(file, renames)
    fields = {"options": options, "answers": renamed.answers, "columns": renamed.columns}
    return file.model_copy(update=fields), renames


def _map_changed_cells(old_text: str, new_text: str) -> dict[str, str]:
    """Map cells, and the words in them, from one decoding of a file to another."""
    line_pairs = zip(re.split("[\r\n]", old_text), re.split("[\r\n]", new_text), strict=False)
    changed_lines = list(dict.fromkeys(pair for pair in line_pairs if pair[0] != pair[1]))
    renames: dict[str, str] = {}
    for old_line, new_line in changed_lines[:MAX_RENAMED_LINE_COUNT]:
        # In a double-byte encoding, "|" can be the second byte of a character.
        for separators in ('[,;\t"]', '[,;\t"|<> ]'):
            old_cells, new_cells = (re.split(separators, line) for line in (old_line, new_line))
            if len(old_cells) == len(new_cells):
                for old, new in zip(old_cells, new_cells, strict=True):
                    renames.setdefault(" ".join(old.split()), " ".join(new.split()))
    return {old: new for old, new in renames.items() if old and old != new}


def _rename_fields[V: Value](value: V, renames: Mapping[str, str]) -> V:
    """Return `value` with each whole occurrence of a key of `renames` replaced, at any depth."""

    def rename_item(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: rename_item(entry) for key, entry in item.items()}
        if isinstance(item, tuple | list):
            return tuple(map(rename_item, item))
        if not isinstance(item, str) or item.isascii():
            return item
        present = sorted((old for old in renames if old in item), key=len, reverse=True)
        pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, present))})(?!\w)"
        return re.sub(pattern, lambda match: renames[match[0]], item) if present else item

    return value.model_validate(rename_item(value.model_dump()))
