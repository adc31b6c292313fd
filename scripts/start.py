"""Installs CastClaw into `.venv` and runs it or its tests, with nothing but Python.

python scripts/start.py demo     any arguments of `castclaw`
python scripts/start.py test     any arguments of `pytest` may follow
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parents[1]
VENV_DIRECTORY = PROJECT_DIRECTORY / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PYTHON_VERSION = (PROJECT_DIRECTORY / ".python-version").read_text("ascii").strip()
CHECK_QT = """
from castclaw_gui.system import errors, qt_libraries
try:
    qt_libraries.ensure_libraries(needs_window=False)
except errors.InvalidInputError as error:
    raise SystemExit(error)
"""


def has_required_version(python):
    """Return whether the command `python` starts the Python version that CastClaw requires."""
    version_command = [*python, "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
    return (
        shutil.which(python[0])
        and subprocess.run(
            version_command, cwd=PROJECT_DIRECTORY, capture_output=True, text=True
        ).stdout.strip()
        == PYTHON_VERSION
    )


def create_environment():
    """Create `.venv` with the required Python version, or exit if none is installed."""
    for python in ([sys.executable], [f"python{PYTHON_VERSION}"], ["py", f"-{PYTHON_VERSION}"]):
        if has_required_version(python):
            if subprocess.call(
                [*python, "-m", "venv", "--clear", VENV_DIRECTORY], cwd=PROJECT_DIRECTORY
            ):
                sys.exit(f"{VENV_DIRECTORY} could not be made; the reason is above.")
            return
    sys.exit(f"CastClaw needs Python {PYTHON_VERSION}. Install it beside this one, and try again.")


def install_requirement(requirement):
    """Install `requirement` into `.venv`, unless it was installed from this `pyproject.toml`."""
    key = hashlib.sha256(
        requirement.encode() + (PROJECT_DIRECTORY / "pyproject.toml").read_bytes()
    ).hexdigest()
    stamp = VENV_DIRECTORY / f"installed-{key[:16]}"
    if not stamp.exists():
        if not has_required_version([str(VENV_PYTHON)]):
            create_environment()
        print(f"Installing into {VENV_DIRECTORY}; this takes a minute or two.", flush=True)
        if subprocess.call(
            [VENV_PYTHON, "-m", "pip", "install", "--quiet", "-e", requirement],
            cwd=PROJECT_DIRECTORY,
        ):
            sys.exit("The installation failed; pip's reason is above.")
        stamp.touch()


def main(arguments):
    """Run pytest if `arguments` start with "test", or else CastClaw. Return the exit status."""
    if arguments[:1] == ["test"]:
        install_requirement(".[test]")
        # pytest-qt would end in a traceback where one of Qt's system libraries is missing.
        if subprocess.call([VENV_PYTHON, "-c", CHECK_QT]):
            return 1
        return subprocess.call(
            [VENV_PYTHON, "-m", "pytest", "-n", "2", "--dist", "worksteal", *arguments[1:]],
            cwd=PROJECT_DIRECTORY,
        )
    install_requirement(".")
    return subprocess.call([VENV_PYTHON, "-m", "castclaw_gui", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
