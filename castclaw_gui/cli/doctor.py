"""`castclaw doctor`. A package may be broken, so each check imports what it needs."""

import importlib
import os
import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from castclaw_gui import __version__
from castclaw_gui.cli.exit_status import EXIT_SUCCESS
from castclaw_gui.cli.terminal import print_json, sanitize_text
from castclaw_gui.cli.window_commands import has_display
from castclaw_gui.system import paths, qt_libraries
from castclaw_gui.system.errors import InvalidInputError

COMPILED_MODULES = (
    *("numpy", "pandas", "pyarrow", "scipy.linalg", "pydantic_core", "python_calamine"),
    *("rapidfuzz", "psutil", "onnx", "onnxruntime", "statsforecast"),
)
"""Modules that a version mismatch or a missing system library breaks, except Qt and LightGBM."""
MIN_FREE_BYTES = 200 * 10**6
QT_TIMEOUT_SECONDS = 30
REINSTALL_HINT = "run CastClaw's installer again, or install it into a new environment"


class ComponentStatus(NamedTuple):
    """The result of one check. Its fields are the JSON keys of `castclaw doctor`."""

    name: str
    ready: bool
    text: str


def run_doctor(options: Namespace) -> int:
    """Print the status of each component, and return the exit status."""
    if options.json:
        print_json({"parts": [component._asdict() for component in check_components(options.llm)]})
        return EXIT_SUCCESS
    print(f"CastClaw {__version__} on Python {sys.version.split()[0]}")
    for component in check_components(options.llm):
        print(
            sanitize_text(
                f"{'ok' if component.ready else 'missing':8}{component.name}: {component.text}"
            ),
            flush=True,
        )
    return EXIT_SUCCESS


def check_components(llm: str | None) -> Iterator[ComponentStatus]:
    """Yield the status of each component. `llm` is the value of `--llm`."""
    yield (packages := _check_packages())
    yield from _check_qt(packages.ready)
    if packages.ready:
        yield _check_lightgbm()
        yield _check_home_directory()
        yield from _check_user_files()
        yield from _check_forecasters()
        yield from _check_language_model(llm)


def _check_packages() -> ComponentStatus:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for name in COMPILED_MODULES:
        try:
            importlib.import_module(name)
        except Exception as error:  # a mismatch between packages raises anything
            return ComponentStatus(
                "Packages",
                False,
                f"{name} does not load ({_summarize_error(error)}); {REINSTALL_HINT}.",
            )
    return ComponentStatus("Packages", True, "Every compiled library loads.")


def _check_qt(should_check_fonts: bool) -> Iterator[ComponentStatus]:
    headless_error = _find_qt_error(needs_display=False)
    yield ComponentStatus("PDF reports", not headless_error, headless_error or "Qt starts.")
    if has_display():
        display_error = _find_qt_error(needs_display=True)
    else:
        display_error = (
            "There is no display; start CastClaw from a desktop. Other commands need none."
        )
    yield ComponentStatus("Window", not display_error, display_error or "Qt reaches the display.")
    if should_check_fonts and not headless_error:
        from castclaw_gui.report.writers.pdf import check_fonts

        font_error = check_fonts()
        yield ComponentStatus(
            "Fonts", not font_error, font_error or "Latin and Chinese text can be drawn."
        )


def _find_qt_error(needs_display: bool) -> str | None:
    """Return why Qt cannot start, or None. Use a child process, since a failure aborts it."""
    try:
        qt_libraries.ensure_libraries(needs_display)
    except InvalidInputError as error:
        return str(error)
    arguments = ["castclaw", *(() if needs_display else qt_libraries.HEADLESS_ARGUMENTS)]
    code = f"from PySide6 import QtSvg, QtWidgets; QtWidgets.QApplication({arguments})"
    try:
        process = subprocess.run(
            [*paths.PYTHON_COMMAND, "-c", code], capture_output=True, timeout=QT_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return (
            f"Qt did not start in {QT_TIMEOUT_SECONDS} seconds; check the connection to the"
            " display."
        )
    lines = process.stderr.decode(errors="replace").strip().splitlines() or ["it gave no reason"]
    if process.returncode == 0:
        return None
    if "Traceback (most recent call last):" in lines:
        return f"Qt does not load ({lines[-1]}); {REINSTALL_HINT}."
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "QT_PLUGIN_PATH")
    variables = ", ".join(f"{name}={os.environ[name]}" for name in names if os.environ.get(name))
    remedy = f"correct or unset {variables}" if variables else REINSTALL_HINT
    return f"Qt cannot start ({lines[0].strip()}); {remedy}."


def _check_lightgbm() -> ComponentStatus:
    try:
        import lightgbm
    except ImportError as error:
        return ComponentStatus(
            "LightGBM", False, f"It does not load ({_summarize_error(error)}); {REINSTALL_HINT}."
        )
    except OSError:
        return ComponentStatus(
            "LightGBM",
            False,
            "It needs OpenMP: install libgomp1 (Debian, Ubuntu), libgomp (Fedora), libomp"
            " (Homebrew) or the Visual C++ Redistributable (Windows).",
        )
    return ComponentStatus("LightGBM", True, f"Version {lightgbm.__version__}.")


def _check_home_directory() -> ComponentStatus:
    from castclaw_gui.project.output_files import check_writable

    home, remedy = paths.get_home_directory().absolute(), "or set CASTCLAW_HOME to another folder"
    for directory in (home, home / "models", home / "projects"):
        try:
            check_writable(_find_existing_ancestor(directory) / "trial")
        except InvalidInputError:
            text = f"{directory} cannot be written; make it a folder that you may write, {remedy}."
            return ComponentStatus("Folder", False, text)
    free_bytes = shutil.disk_usage(_find_existing_ancestor(home)).free
    if free_bytes < MIN_FREE_BYTES:
        text = f"The disk of {home} has {free_bytes / 1e6:.0f} MB left; free some space, {remedy}."
        return ComponentStatus("Folder", False, text)
    return ComponentStatus(
        "Folder", True, f"Settings, models and unnamed projects are kept in {home}."
    )


def _find_existing_ancestor(directory: Path) -> Path:
    return next(
        (path for path in (directory, *directory.parents) if os.path.lexists(path)), directory
    )


def _check_user_files() -> Iterator[ComponentStatus]:
    from castclaw_gui.context import library
    from castclaw_gui.system import settings

    path = paths.get_home_directory() / settings.SETTINGS_FILE_NAME
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            settings.Settings.model_validate_json(path.read_bytes())
    except OSError, ValueError:
        text = f"{path} cannot be read, so the defaults apply; correct or delete it."
        yield ComponentStatus("Settings", False, text)
    try:
        with library.open_library():
            pass
    except InvalidInputError as error:
        yield ComponentStatus(
            "Library", False, f"{error} Move that file away to start an empty one."
        )


def _check_forecasters() -> Iterator[ComponentStatus]:
    from castclaw_gui.forecasting.onnx import model_store, runtime
    from castclaw_gui.forecasting.zoo import model_registry
    from castclaw_gui.forecasting.zoo.pretrained import chronos, custom

    errors = {}
    for name in model_store.list_model_names():
        path = model_store.get_model_path(name)
        try:
            validate = chronos.validate_session if name == "chronos-2" else custom.validate_session
            validate(runtime.open_session(path))
        except InvalidInputError, OSError:
            errors[name] = (
                f"{path} does not run; delete it, and {model_store.describe_installation(name)}."
            )
    for spec in model_registry.discover_plugins():
        try:
            spec.load_forecaster()
        except Exception as error:  # the user's own code raises anything
            errors[spec.name] = (
                f"{spec.entry} does not load ({_summarize_error(error)}); repair or uninstall"
                " its package."
            )
    usable_names = [name for name in model_registry.get_available_specs() if name not in errors]
    yield ComponentStatus("Forecasters", True, f"{', '.join(usable_names)}.")
    yield from (ComponentStatus(f"Forecaster {name}", False, text) for name, text in errors.items())
    if "chronos-2" not in model_store.list_model_names():
        yield ComponentStatus(
            "Chronos-2",
            False,
            "It makes most forecasts more accurate; run castclaw models fetch chronos-2, or with no"
            " network castclaw models add on a file that was fetched elsewhere.",
        )


def _check_language_model(llm: str | None) -> Iterator[ComponentStatus]:
    from castclaw_gui.llm.language_model import RECOMMENDED_MODEL, LanguageModel

    model = LanguageModel(llm)
    status = model.get_status()
    text = f"{status.model or status.text}. {status.remedy}"
    yield ComponentStatus("Language model", status.is_ready, text.strip())
    if not status.is_ready:
        return
    from castclaw_gui.llm.model_score import score_model

    if score := score_model(model):
        is_good = 2 * score.correct_count > score.message_count
        text = (
            f"It read {score.correct_count} of {score.message_count} test messages correctly, in"
            f" {score.mean_seconds:.1f} s each."
        )
        if not is_good:
            text += f" Try a larger model, such as {RECOMMENDED_MODEL} (untested)."
    else:
        is_good, text = False, " ".join(model.take_notices())
    yield ComponentStatus("Language model score", is_good, text)


def _summarize_error(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
