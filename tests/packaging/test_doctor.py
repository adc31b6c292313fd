import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from castclaw_gui.cli import doctor
from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.forecasting.zoo.spec import ModelSpec
from castclaw_gui.system import paths, qt_libraries
from tests.llm.conftest import server  # noqa: F401


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


def get_missing_parts(llm="off"):
    return {part.name: part.text for part in doctor.check_components(llm) if not part.ready}


def run_doctor_subprocess(**environment):
    result = subprocess.run(
        [sys.executable, "-m", "castclaw_gui", "doctor", "--json"],
        env=os.environ | environment,
        capture_output=True,
        check=True,
    )
    return {p["name"]: p["text"] for p in json.loads(result.stdout)["parts"] if not p["ready"]}


def test_new_machine_lacks_only_downloads_and_is_unmodified():
    missing_parts = get_missing_parts(None)
    assert missing_parts.keys() == {"Window", "Chronos-2", "Language model"}
    assert "Install Ollama" in missing_parts["Language model"]
    assert not list(paths.get_home_directory().iterdir())


def test_missing_ollama_model_gets_pull_command(server):  # noqa: F811
    assert "Language model" not in get_missing_parts(None)
    assert "ollama pull large" in get_missing_parts("large")["Language model"]


def test_a_missing_library_is_named_by_its_package(monkeypatch):
    monkeypatch.setitem(qt_libraries.DRAWING_LIBRARIES, "libabsent.so.1", ("libabsent1", "absent"))
    remedy = get_missing_parts()["PDF reports"]
    assert "apt install libabsent1`" in remedy and "dnf install absent`" in remedy


def test_a_display_on_which_qt_would_abort_is_reported(monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")
    assert "Window" not in get_missing_parts()
    monkeypatch.setenv("QT_QPA_PLATFORM", "nonsense")
    assert (
        "correct or unset DISPLAY=unused, QT_QPA_PLATFORM=nonsense" in get_missing_parts()["Window"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "error", "part", "remedy"),
    [
        ("pandas", "ValueError", "Packages", "installer again"),
        ("PySide6", "ImportError", "PDF reports", "installer again"),
        ("lightgbm", "OSError", "LightGBM", "libgomp1"),
    ],
)
def test_a_package_that_does_not_load_gets_a_remedy(tmp_path, package, error, part, remedy):
    (tmp_path / f"{package}.py").write_text(f"raise {error}('broken')")
    path = os.pathsep.join([str(tmp_path), str(paths.RESOURCE_DIRECTORY.parents[1])])
    assert remedy in run_doctor_subprocess(PYTHONPATH=path)[part]


def test_each_damaged_file_is_reported_with_remedy():
    home = paths.get_home_directory()
    (home / "models").mkdir()
    for name in ("projects", "settings.json", "library.sqlite", "models/chronos-2.onnx"):
        (home / name).write_bytes(b"rubbish" * 100)
    missing_parts = get_missing_parts()
    assert f"{home / 'projects'} cannot be written" in missing_parts["Folder"]
    assert "correct or delete it" in missing_parts["Settings"]
    assert str(home / "library.sqlite") in missing_parts["Library"]
    assert (
        f"{model_store.get_model_path('chronos-2')} does not run"
        in missing_parts["Forecaster chronos-2"]
    )


def test_a_full_disk_and_a_broken_plugin_are_reported(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5 * 10**6))
    plugin = ModelSpec("mine", "plugin", "", "absent_module:fit", 1)
    monkeypatch.setattr(model_registry, "discover_plugins", lambda: (plugin,))
    missing_parts = get_missing_parts()
    assert "5 MB left" in missing_parts["Folder"]
    assert "No module named 'absent_module'" in missing_parts["Forecaster mine"]


def test_a_model_that_misreads_most_test_messages_is_reported(server):  # noqa: F811
    server.reply = '"smalltalk"'
    assert "1 of 6" in get_missing_parts(None)["Language model score"]
