"""Builds the session's requests from validated options."""

from collections.abc import Sequence
from dataclasses import replace

from castclaw_gui.api.option_validation import Options, build_value
from castclaw_gui.api.options import TableInput
from castclaw_gui.api.prior_inputs import build_prior_inputs, build_update_files
from castclaw_gui.api.scenario_options import build_scenario_commands
from castclaw_gui.api.table_inputs import build_attachment
from castclaw_gui.data.file_reader import load_file
from castclaw_gui.data.formats.decoding import decode_text
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.operations import NameVersion
from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.planning.export_layout import ExportLayout, SaveLayout
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError


def build_forecast_request(data: TableInput, message: str | None, options: Options) -> Request:
    """Return the request that reads `data` and forecasts it."""
    attachment = build_attachment(data, "data", build_value(ReadOptions, options))
    return _build_task_request([attachment], message, options)


def build_message_request(message: str | None, options: Options) -> Request:
    """Return the request that sends `message`, with the commands that `options` add to it."""
    request = _build_task_request([], message, options)
    extra_commands, scenario_file = build_scenario_commands(options)
    request = replace(request, scenario_file=scenario_file)
    if search := options.get("search"):
        extra_commands.append(cmd.Search(query=search))
    if web_search := options.get("search_web"):
        extra_commands.append(cmd.Search(query=web_search, web=True))
    if sql := options.get("sql"):
        extra_commands.append(cmd.SqlCommand(sql=sql))
    if "reviewed" in options:
        extra_commands.append(ReviewExceptions(is_reviewed=options["reviewed"]))
    if "freeze" in options:
        extra_commands.append(NameVersion(name=options["freeze"], lock=True))
    if options.get("submit"):
        extra_commands.append(cmd.Submit())
    path = options.get("script")
    script = decode_text(load_file(path), path.name).text if path else ""
    commands = [*request.commands, *extra_commands]
    request = replace(request, override_file=options.get("overrides"))
    if extra_commands or script or request.override_file:
        commands = [command for command in commands if command != cmd.TaskCommand()]
    return replace(request, commands=commands, series=options.get("for_"), script=script)


def build_layout_request(name: str, options: Options) -> Request:
    """Return the request that saves the layout `name`."""
    if not options.get("column"):
        raise InvalidInputError("A layout needs the option column, once for each of its columns.")
    layout = build_value(ExportLayout, options | {"name": name, "columns": options["column"]})
    text = f"Save the layout “{name}”"
    return Request(commands=[SaveLayout(layout=layout)], source="command line", display_text=text)


def build_update_request(tables: Sequence[object], options: Options) -> Request:
    """Return the request that merges `tables` or, with none, reads every source file again."""
    read_options = build_value(ReadOptions, options)
    files = build_update_files(tables, read_options)
    return Request(files, source="command line", is_refresh=not files)


def _build_task_request(files: list[Attachment], message: str | None, options: Options) -> Request:
    if not isinstance(message, str | None):
        raise InvalidInputError(f"The request must be text, not {type(message).__name__}.")
    settings = options | {"calendars": options.get("calendar")}
    for table in options.get("covariates", ()):
        files.append(build_attachment(table, "covariates", ReadOptions()))
    prior_files, prior_settings = build_prior_inputs(options)
    files, settings = files + prior_files, settings | prior_settings
    task, constraint = build_value(cmd.TaskCommand, settings), build_value(cmd.Constraint, options)
    is_confirmed = options.get("yes", False)
    commands: list[cmd.Command] = []
    if task != cmd.TaskCommand() or not (message or is_confirmed):
        commands.append(task)
    if constraint != cmd.Constraint():
        commands.append(constraint)
    return Request(files, message or "", commands, source="command line", is_confirmed=is_confirmed)
