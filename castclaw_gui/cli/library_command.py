"""`castclaw library`: notes, calendars and skills."""

import argparse
from pathlib import Path

from castclaw_gui.cli.exit_status import EXIT_SUCCESS


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `castclaw library` and its actions to `commands`."""
    parser = commands.add_parser("library", help="keep notes, calendars and skills")
    parser.set_defaults(run=_run_action, action="list")
    actions = parser.add_subparsers(metavar="ACTION", dest="action")
    actions.add_parser("list", help="show what it holds")
    add = actions.add_parser("add", help="add notes, calendars or a colleague's skills")
    add.add_argument("files", type=Path, nargs="+", metavar="FILE")
    actions.add_parser("remove", help="remove a note or a calendar").add_argument("name")
    actions.add_parser("search", help="show the best passages").add_argument("words", nargs="+")
    for name in ("approve", "discard"):
        actions.add_parser(name, help=f"{name} a skill").add_argument("number", type=int)
    actions.add_parser("export", help="write the approved skills").add_argument("file", type=Path)


def _run_action(options: argparse.Namespace) -> int:
    from castclaw_gui.cli.terminal import sanitize_text
    from castclaw_gui.context import library_import, notes, skills
    from castclaw_gui.project.output_files import check_writable
    from castclaw_gui.system.atomic_write import write_atomically

    lines: list[str] = []
    match options.action:
        case "add":
            for path in options.files:
                print(sanitize_text(library_import.import_file(path)))
        case "remove":
            library_import.remove_entry(options.name)
        case "search":
            passages = notes.search_notes(" ".join(options.words), 5)
            lines = [f"{passage.source}: {passage.text}" for passage in passages]
        case "approve" | "discard":
            skills.update_skill(
                options.number, status="approved" if options.action == "approve" else "discarded"
            )
        case "export":
            check_writable(options.file)
            write_atomically(options.file, skills.export_skills())
        case _:
            lines = [
                f"{name}: {description}" for name, description in library_import.list_entries()
            ] + [
                f"{number} ({skill.status}): {skill.describe()}, for {skill.setting.describe()}."
                f" From {skill.source}: {skill.evidence}"
                for number, skill in skills.list_skills().items()
            ] or ["The library is empty."]
    for line in lines:
        print(sanitize_text(line))
    return EXIT_SUCCESS
