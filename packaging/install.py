"""Installs the unpacked archive that contains this file, for one user.

It runs on the archive's Python, before any wheel is installed.
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import checksums

if sys.platform == "win32":
    import desktop_windows as desktop
else:
    import desktop_linux as desktop

ARCHIVE_DIRECTORY = Path(__file__).resolve().parents[1]
MARKER_FILE = "setup/installed"
"""Only a directory that contains this file is ever replaced or removed."""
EXCLUDED_ENTRIES = ("wheels", "models", "install.sh", "install.cmd")


def install_application(prefix: Path) -> None:
    """Verify the archive, install it into `prefix`, register it and add its models."""
    _validate_prefix(prefix)
    print("Checking every file...", flush=True)
    if damaged := checksums.find_damaged_files(ARCHIVE_DIRECTORY):
        sys.exit(
            f"Nothing was installed: {damaged[0]} is missing or damaged"
            f"{f', as are {len(damaged) - 1} more files' * (len(damaged) > 1)}."
            " Copy and unpack the archive again."
        )
    names = list(checksums.read_manifest(ARCHIVE_DIRECTORY))
    print(f"Installing into {prefix}...", flush=True)
    _replace_installation(prefix, names)
    python: list[str | Path] = [prefix / desktop.PYTHON_PATH, "-I", "-m"]
    # Packages carry test files that are not meant to compile, so the exit status is ignored.
    compile_command = [*python, "compileall", "-qq", "-j0", "-x", r"site-packages.*\btests\b"]
    subprocess.run([*compile_command, prefix / "runtime"], check=False, capture_output=True)
    desktop.register_installation(prefix)
    for model in _list_archive_files("models", names):
        subprocess.run([*python, "castclaw_gui", "models", "add", model], check=True)
    print(f"CastClaw is installed. {desktop.format_start_message(prefix)}")


def uninstall_application(prefix: Path) -> None:
    """Unregister and remove the installation in `prefix`, keeping the user's data."""
    if not (prefix / MARKER_FILE).exists():
        sys.exit(f"CastClaw is not installed in {prefix}, so nothing was removed.")
    desktop.unregister_installation(prefix)
    # Windows cannot delete a running Python, so uninstall.cmd does that afterwards.
    if sys.platform != "win32":
        shutil.rmtree(prefix)
    print("CastClaw is uninstalled. Your projects, settings and models were kept.")


def add_wheels(prefix: Path, wheels: list[Path]) -> None:
    """Install `wheels` into the runtime in `prefix`.

    The user's pip settings are ignored, since they may name an index or another directory.
    """
    options = ["--no-index", "--no-deps", "--no-compile", "--no-warn-script-location", "--quiet"]
    environment = {name: value for name, value in os.environ.items() if name[:4] != "PIP_"}
    subprocess.run(
        [prefix / desktop.PYTHON_PATH, "-I", "-m", "pip", "install", *options, *wheels],
        env=environment | {"PIP_CONFIG_FILE": os.devnull, "PIP_ROOT_USER_ACTION": "ignore"},
        check=True,
    )
    for qt in prefix.glob("runtime/lib/python*/site-packages/PySide6/Qt"):
        _link_libraries(prefix / "runtime/lib", qt)


def _link_libraries(libraries: Path, qt: Path) -> None:
    """Link the runtime's `libraries` into the directory that Qt searches on Linux.

    LD_LIBRARY_PATH would also affect child processes.
    """
    for library in libraries.glob("*.so.[0-9]"):
        (qt / "lib" / library.name).symlink_to(os.path.relpath(library, qt / "lib"))
    # This theme would load the machine's GTK against the runtime's GLib.
    (qt / "plugins/platformthemes/libqgtk3.so").unlink(missing_ok=True)


def _validate_prefix(prefix: Path) -> None:
    if prefix.is_relative_to(ARCHIVE_DIRECTORY) or ARCHIVE_DIRECTORY.is_relative_to(prefix):
        sys.exit(f"{prefix} overlaps the unpacked archive; name another folder with --prefix.")
    if prefix.exists() and any(prefix.iterdir()) and not (prefix / MARKER_FILE).exists():
        sys.exit(f"{prefix} holds other files; name a new or empty folder with --prefix.")


def _replace_installation(prefix: Path, names: list[str]) -> None:
    """Copy the files `names` to `prefix`. An earlier installation is kept until that succeeds."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile: on Windows it retries names indefinitely in an unwritable directory.
    staging_directory = prefix.with_name(f".{prefix.name}.partial")
    shutil.rmtree(staging_directory, ignore_errors=True)
    new_prefix = staging_directory / "new"
    try:
        for name in names:
            if name.partition("/")[0] not in EXCLUDED_ENTRIES:
                (new_prefix / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(ARCHIVE_DIRECTORY / name, new_prefix / name, follow_symlinks=False)
        if wheels := _list_archive_files("wheels", names):
            add_wheels(new_prefix, wheels)
        (new_prefix / MARKER_FILE).touch()
        if prefix.exists():
            prefix.rename(staging_directory / "old")
        new_prefix.rename(prefix)
    finally:
        if (staging_directory / "old").exists() and not prefix.exists():
            (staging_directory / "old").rename(prefix)
        shutil.rmtree(staging_directory, ignore_errors=True)


def _list_archive_files(subdirectory: str, names: list[str]) -> list[Path]:
    return [ARCHIVE_DIRECTORY / name for name in names if name.startswith(f"{subdirectory}/")]


def main() -> None:
    """Install or uninstall as the command line says, and report errors without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="install", description="Installs CastClaw for this user.")
    parser.add_argument(
        "--prefix", type=Path, default=desktop.get_default_prefix(), help="by default, %(default)s"
    )
    parser.add_argument("--uninstall", action="store_true", help="remove it from that folder")
    options = parser.parse_args()
    try:
        (uninstall_application if options.uninstall else install_application)(
            options.prefix.resolve()
        )
    except OSError as error:
        sys.exit(
            f"{error.filename} cannot be used: {error.strerror}. Close CastClaw if it is running,"
            " check that the disk has room, or name another folder with --prefix."
        )
    except subprocess.CalledProcessError:
        sys.exit("The installation did not finish; the reason is above.")


if __name__ == "__main__":
    main()
