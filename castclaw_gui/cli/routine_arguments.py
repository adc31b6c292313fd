"""The options of `castclaw routine`, and those that run a template."""

import argparse
from pathlib import Path

from castclaw_gui.cli.argument_groups import add_output_options


def add_routine_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of `castclaw routine` to `parser`."""
    add = parser.add_argument
    add("--source", metavar="[NAME=]PATTERN", action="append", help="where newer files arrive")
    add("--forget", metavar="NAME", action="append", help="an output, or a source's pattern")
    add("--approve", action="store_true", help="allow the listed paths on this machine")
    add("--write", action="store_true", help="write the remembered outputs now")
    add("--save-template", type=Path, metavar="JSON", help="save the task, to run on other files")
    add_output_options(parser, has_events=False)


def add_template_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that run a saved template to `parser`."""
    add = parser.add_argument_group("template").add_argument
    add("--template", type=Path, metavar="JSON", help="a task saved by castclaw routine")
    add("--output-directory", type=Path, metavar="DIR", help="where the template's outputs go")
