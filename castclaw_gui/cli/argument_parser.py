"""Defines the commands, and parses the arguments."""

import argparse
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from castclaw_gui import __version__
from castclaw_gui.cli import library_command, models_command, settings_command
from castclaw_gui.cli.argument_groups import (
    add_action_options,
    add_output_options,
    add_reading_options,
    add_task_options,
)
from castclaw_gui.cli.query_arguments import add_layout_options, add_query_options
from castclaw_gui.cli.routine_arguments import add_routine_options, add_template_options
from castclaw_gui.system.errors import InvalidInputError

MODEL_COMMANDS = "run_forecast", "run_backtest", "run_update", "run_verify"


class RaisingArgumentParser(argparse.ArgumentParser):
    """An argument parser that raises `InvalidInputError` instead of exiting."""

    def error(self, message: str) -> NoReturn:
        """Raise `InvalidInputError` with `message` and a pointer to `--help`."""
        raise InvalidInputError(f"{self.prog}: {message}; see {self.prog} --help.")


def _may_be_what_if(options: argparse.Namespace) -> bool:
    """Guess, before the grammar is imported, whether the command reruns models on a scenario."""
    has_condition = "if" in (options.message or "").lower().split()
    return has_condition or bool(options.what_if or options.scenario_file)


def _load_lazily(module: str, function: str) -> Callable[[argparse.Namespace], int]:
    """Return a handler that imports the command module `module` and calls its `function`."""

    def run_command(options: argparse.Namespace) -> int:
        if function in MODEL_COMMANDS or (function == "run_say" and _may_be_what_if(options)):
            from castclaw_gui.forecasting.onnx.model_store import preload_default_model

            # It loads on another core, while the command imports its modules.
            preload_default_model(getattr(options, "models", None) or ())
        command_module = importlib.import_module(f"castclaw_gui.cli.{module}")
        return int(getattr(command_module, function)(options))

    return run_command


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Return the parsed `arguments`, whose `run` is the handler. `window` is the default."""
    parser: argparse.ArgumentParser = RaisingArgumentParser(
        prog="castclaw",
        description="An offline forecasting workstation. `castclaw [FILE]` opens the window.",
        epilog="Exit status: 0 done, 2 bad input, 3 an answer is needed, 4 a person must look.",
    )
    parser.add_argument("--version", action="version", version=f"castclaw {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add_command(
        name: str, module: str, description: str, positional: str = "", has_llm: bool = True
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            name, help=description, description=description, allow_abbrev=False
        )
        subparser.set_defaults(run=_load_lazily(module, f"run_{name}"))
        if positional:
            subparser.add_argument(positional, type=Path, metavar=positional.upper())
            subparser.add_argument(
                "--json", action="store_true", help="print the result as one object"
            )
        if has_llm:
            subparser.add_argument(
                "--llm", metavar="NAME|off", help="the local language model to use"
            )
        return subparser

    add_command("window", "window_commands", "open the window (the default)").add_argument(
        "file", type=Path, nargs="?", metavar="FILE"
    )
    add_command("demo", "window_commands", "run a synthetic sample").add_argument(
        "--sample",
        choices=("load", "sales"),
        default="load",
        help="hourly load (the default), or monthly sales by product with a budget",
    )
    add_reading_options(
        add_command("inspect", "inspect_commands", "say how a file is read", "file", has_llm=False)
    )
    for name, description in (
        ("forecast", "check a forecast, and keep, revise or escalate it"),
        ("backtest", "run on earlier rows, then forecast held-out windows"),
    ):
        subparser = add_command(name, "run_commands", description, "file")
        subparser.add_argument(
            "message", nargs="?", default="", metavar="REQUEST", help="in plain words"
        )
        subparser.add_argument(
            "--project", type=Path, help="save the record here; an existing project is added to"
        )
        add_template_options(subparser)
        if name == "backtest":
            subparser.add_argument(
                "--windows", type=int, required=True, metavar="N", help="how many to hold out"
            )
            subparser.add_argument(
                "--stride", type=int, metavar="STEPS", help="between origins (default: the horizon)"
            )
        add_output_options(subparser)
        add_reading_options(subparser)
        add_task_options(subparser)
    subparser = add_command("say", "run_commands", "send one chat message to a project", "project")
    subparser.add_argument("message", nargs="?", default="", metavar="MESSAGE")
    add_action_options(subparser)
    subparser.add_argument(
        "--for", dest="for_", metavar="SERIES", help="the one of many that it is about"
    )
    add_output_options(subparser)
    add_task_options(subparser)
    subparser = add_command(
        "update", "run_commands", "take newer data, and forecast again", "project"
    )
    subparser.add_argument(
        "files", type=Path, nargs="*", metavar="FILE", help="by default, every source"
    )
    add_output_options(subparser)
    add_reading_options(subparser)
    subparser = add_command(
        "interpret", "inspect_commands", "print the commands that a message means", "file"
    )
    subparser.add_argument("message", metavar="MESSAGE")
    add_reading_options(subparser)
    add_output_options(
        add_command(
            "report",
            "run_commands",
            "write a project's report or forecast",
            "project",
            has_llm=False,
        ),
        has_events=False,
    )
    add_routine_options(
        add_command(
            "routine",
            "routine_command",
            "list or change what an update reads and writes",
            "project",
            has_llm=False,
        )
    )
    add_layout_options(
        add_command("layout", "run_commands", "save a layout for --out", "project", has_llm=False)
    )
    add_query_options(
        add_command(
            "query", "run_commands", "print figures from a project", "project", has_llm=False
        )
    )
    add_command(
        "verify",
        "verify_command",
        "check every hash, and recompute every version",
        "project",
        has_llm=False,
    ).add_argument(
        "--full", action="store_true", help="run the models again at every origin, not at a sample"
    )
    models_command.add_parser(commands)
    library_command.add_parser(commands)
    settings_command.add_parser(commands)
    subparser = add_command(
        "doctor", "doctor", "say what is installed, what is missing, and how to get it"
    )
    subparser.add_argument("--json", action="store_true", help="print the result as one object")
    if not arguments or arguments[0] not in (*commands.choices, "-h", "--help", "--version"):
        arguments = ["window", *arguments]
    options, unparsed = parser.parse_known_args(arguments)
    # argparse settles an optional positional before it reads the options that precede it.
    if (
        len(unparsed) == 1
        and getattr(options, "message", None) == ""
        and not unparsed[0].startswith("-")
    ):
        options.message = unparsed.pop()
    if getattr(options, "files", None) == [] and not any(
        argument.startswith("-") for argument in unparsed
    ):
        options.files, unparsed = list(map(Path, unparsed)), []
    if unparsed:
        parser.error(f"unknown argument {unparsed[0]}")
    return options
