"""`castclaw settings`: the brief's title, author and logo, and the paper size."""

import argparse

from castclaw_gui.cli.exit_status import EXIT_SUCCESS

SETTING_NAMES = ("title", "author", "logo", "paper")


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `castclaw settings` to `commands`."""
    description = "show or set the brief's title, author and logo; an empty value removes one"
    parser = commands.add_parser("settings", help=description, description=description)
    parser.set_defaults(run=_run_settings)
    parser.add_argument("--title", metavar="TEXT", help="the heading of every brief")
    parser.add_argument("--author", metavar="NAME", help="who prepares the briefs")
    parser.add_argument("--logo", metavar="IMAGE", help="a PNG or JPEG file, which is copied")
    parser.add_argument("--paper", type=str.capitalize, choices=("A4", "Letter"), help="page size")


def _run_settings(options: argparse.Namespace) -> int:
    from castclaw_gui.cli.terminal import sanitize_text
    from castclaw_gui.system.settings import Settings, update_settings

    values = {name: value for name in SETTING_NAMES if (value := vars(options)[name]) is not None}
    settings = update_settings(values) if values else Settings.load()
    for name in SETTING_NAMES:
        print(sanitize_text(f"{name}: {getattr(settings, name) or 'none'}"))
    return EXIT_SUCCESS
