"""The commands that read a file or a message, and run nothing."""

import sys
from argparse import Namespace
from typing import Any

import numpy as np

from castclaw_gui.cli.exit_status import EXIT_ANSWER_REQUIRED, EXIT_SUCCESS
from castclaw_gui.cli.terminal import print_json, sanitize_text
from castclaw_gui.data.encoding_preview import require_unambiguous_encoding
from castclaw_gui.data.file_reader import load_file, read_dataset
from castclaw_gui.data.read_result import ReadResult
from castclaw_gui.domain import commands
from castclaw_gui.domain.question import AmbiguousInputError, create_target_question
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import describe_reading

INSPECT_KEYS = ("time", "target", "frequency", "observations", "sum", "first", "last")


def _read_file(options: Namespace) -> ReadResult:
    fields = {name: getattr(options, name) for name in ReadOptions.model_fields}
    file_options = ReadOptions(**{name: v for name, v in fields.items() if v is not None})
    content = load_file(options.file)
    require_unambiguous_encoding(content, options.file.name, file_options)
    return read_dataset(content, options.file.name, file_options)


def _print_question(
    error: AmbiguousInputError, options: Namespace, json_fields: dict[str, Any]
) -> int:
    if options.json:
        print_json(json_fields | {"questions": [error.question.format_for_command_line()]})
    else:
        print(sanitize_text(error.question.format_for_command_line()), file=sys.stderr)
    return EXIT_ANSWER_REQUIRED


def run_inspect(options: Namespace) -> int:
    """Print how `options.file` is read, and return the exit status."""
    summary: dict[str, Any] = dict.fromkeys(INSPECT_KEYS) | {"notes": [], "questions": []}
    try:
        reading = _read_file(options)
    except AmbiguousInputError as error:
        return _print_question(error, options, summary)
    dataset, target = reading.dataset, reading.target
    rows = np.flatnonzero(~np.isnan(dataset.columns[target])) if target else np.arange(len(dataset))
    summary |= {"time": reading.time, "target": target, "frequency": dataset.grid.frequency}
    summary |= dict(zip(("first", "last"), dataset.grid.format_labels(rows[[0, -1]]), strict=True))
    summary |= {"notes": list(reading.notes), "columns": list(dataset.columns)}
    if target:
        summary |= vars(reading.column_statistics[target])
        value_count, total = summary["observations"], summary["sum"]
        last_line = f"{target} has {value_count:,} values, which add up to {total:,.12g}."
    else:
        last_line = create_target_question(reading.candidates).format_for_command_line()
        summary["questions"] = [last_line]
    if options.json:
        print_json(summary)
    else:
        print(
            sanitize_text(
                "\n".join([describe_reading(reading, options.file.name), *reading.notes, last_line])
            )
        )
    return EXIT_SUCCESS


def run_interpret(options: Namespace) -> int:
    """Print the commands that `options.message` means, and return the exit status."""
    from castclaw_gui.forecasting.zoo import model_registry
    from castclaw_gui.language.lexer.interpretation import ParserContext
    from castclaw_gui.llm import model_interpreter as language
    from castclaw_gui.llm.language_model import LanguageModel
    from castclaw_gui.query.selection import list_key_values

    try:
        reading = _read_file(options)
    except AmbiguousInputError as error:
        return _print_question(error, options, {"commands": []})
    dataset = reading.dataset
    ends = {name: dataset.get_end_row(name) for name in dataset.columns}
    parser_context = ParserContext(
        dataset.grid,
        ends,
        reading.target,
        models=tuple(model_registry.get_available_specs()),
        key_values=list_key_values(dataset.parts),
        attribute_names=tuple(dataset.parts.attributes) if dataset.parts else (),
    )
    interpretation = language.interpret_with_model(
        options.message, parser_context, LanguageModel(options.llm)
    )
    questions = [question.format_for_command_line() for question in interpretation.questions]
    if options.json:
        command_fields = [command.model_dump(mode="json") for command in interpretation.commands]
        print_json(
            {
                "commands": command_fields,
                "questions": questions,
                "notices": interpretation.notices,
                "doubts": interpretation.doubts,
            }
        )
    else:
        print(
            sanitize_text(
                "\n".join(
                    [
                        *map(commands.describe_command, interpretation.commands),
                        *interpretation.notices,
                        *dict.fromkeys((*interpretation.doubts, *questions)),
                    ]
                )
            )
        )
    return EXIT_SUCCESS
