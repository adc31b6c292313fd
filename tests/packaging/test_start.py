"""`scripts/start.py`, in a temporary copy of the repository."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from castclaw_gui.system import qt_libraries

ROOT = Path(__file__).parents[2]


def test_missing_python_is_reported_and_existing_venv_is_kept(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")
    (tmp_path / ".venv").mkdir()
    (old := tmp_path / ".venv/pyvenv.cfg").touch()
    result = subprocess.run(
        [sys.executable, tmp_path / "scripts/start.py", "demo"], capture_output=True, text=True
    )
    assert (result.returncode, old.exists()) == (1, True)
    assert result.stderr.startswith("CastClaw needs Python 3.99.")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs system libraries")
def test_qt_check_passes_and_exits_with_remedy_for_missing_library(monkeypatch):
    code = runpy.run_path(str(ROOT / "scripts/start.py"))["CHECK_QT"]
    exec(code, {})
    monkeypatch.setitem(qt_libraries.DRAWING_LIBRARIES, "libabsent.so.1", ("libabsent1", "absent"))
    with pytest.raises(SystemExit, match="apt install libabsent1"):
        exec(code, {})
