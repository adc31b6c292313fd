"""Registers the command, menu entry, icon and file type in the user's XDG directories."""

import os
import re
import shutil
import subprocess
from pathlib import Path

PYTHON_PATH = "runtime/bin/python"
MENU_ENTRY_PATH = "applications/castclaw.desktop"
DESTINATION_BY_FILE = {
    "castclaw.xml": "mime/packages/castclaw.xml",
    "castclaw.svg": "icons/hicolor/scalable/apps/castclaw.svg",
}


def get_default_prefix() -> Path:
    """Return the default installation directory."""
    return Path.home() / ".local/opt/castclaw"


def register_installation(prefix: Path) -> None:
    """Add the command, menu entry, icon and file type of the installation in `prefix`."""
    launcher, command = prefix / "bin/castclaw", _get_command_path()
    template = (prefix / "setup/castclaw.desktop").read_text("utf-8")
    files = {MENU_ENTRY_PATH: template.replace("@COMMAND@", _quote_exec_argument(launcher))}
    files |= {
        destination: (prefix / "setup" / name).read_text("utf-8")
        for name, destination in DESTINATION_BY_FILE.items()
    }
    for name, text in files.items():
        (_get_data_directory() / name).parent.mkdir(parents=True, exist_ok=True)
        (_get_data_directory() / name).write_text(text, "utf-8")
    _update_desktop_databases()
    # Keep a `castclaw` command that pip or pipx installed.
    if command.is_symlink() and (not command.exists() or _is_installed_launcher(command.resolve())):
        command.unlink()
    if not command.exists():
        command.parent.mkdir(parents=True, exist_ok=True)
        command.symlink_to(launcher)


def unregister_installation(prefix: Path) -> None:
    """Remove the entries of `prefix`, except those that another installation has replaced."""
    launcher, entry = prefix / "bin/castclaw", _get_data_directory() / MENU_ENTRY_PATH
    if _get_command_path().resolve() == launcher:
        _get_command_path().unlink()
    if entry.exists() and _quote_exec_argument(launcher) in entry.read_text("utf-8"):
        for name in (MENU_ENTRY_PATH, *DESTINATION_BY_FILE.values()):
            (_get_data_directory() / name).unlink(missing_ok=True)
        _update_desktop_databases()


def format_start_message(prefix: Path) -> str:
    """Return the message that tells the user how to start the installation in `prefix`."""
    launcher, command_on_path = prefix / "bin/castclaw", shutil.which("castclaw")
    command = (
        "castclaw" if command_on_path and Path(command_on_path).resolve() == launcher else launcher
    )
    return f"Open it from the applications menu, or run {command}"


def _is_installed_launcher(launcher: Path) -> bool:
    return (launcher.parent.parent / "setup/castclaw.desktop").exists()


def _get_data_directory() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")


def _get_command_path() -> Path:
    return Path.home() / ".local/bin/castclaw"


def _quote_exec_argument(path: Path) -> str:
    """Quote `path` for an Exec key, which is unescaped as a string and then as a command line."""
    argument = re.sub(r'(["`$\\])', r"\\\1", str(path))
    return '"' + argument.replace("\\", "\\\\").replace("%", "%%") + '"'


def _update_desktop_databases() -> None:
    """Update the MIME and menu databases. A machine without these programs has no desktop."""
    for program, subdirectory in (
        ("update-mime-database", "mime"),
        ("update-desktop-database", "applications"),
    ):
        if shutil.which(program):
            subprocess.run(
                [program, _get_data_directory() / subdirectory], check=False, capture_output=True
            )
