"""The requirements of Windows and of the packaged application that can be tested on Linux."""

import os
import re
import subprocess
import sys
from pathlib import Path
from shutil import which
from types import SimpleNamespace

import PySide6
import pytest

from castclaw_gui.system import qt_libraries
from tests.synthetic import generate_series, write_csv

BASE_LIBRARY_PATTERN = re.compile(r"ld-linux|lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.|libxcb\.")
FAST_RUN_OPTIONS = ("--horizon", "3", "--models", "seasonal-naive", "--budget", "0", "--llm", "off")


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """A directory whose name has characters special to URIs, shells and legacy code pages."""
    (path := tmp_path / "负荷 100% #1 & é").mkdir()
    monkeypatch.setenv("CASTCLAW_HOME", str(path / "设置"))
    table = generate_series(frequency="D", rows=90, horizon=1)[["load"]].rename(
        columns={"load": "负荷"}
    )
    write_csv(table, path / "表.csv")
    return path


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True)


@pytest.mark.slow
@pytest.mark.parametrize("code_page", ["cp936", "cp1252"])
def test_chinese_names_pass_through_a_pipe_in_a_legacy_code_page(directory, code_page):
    outputs = ("--project", directory / "项目.castclaw", "--pdf", directory / "报告.pdf")
    for arguments in (
        ("forecast", directory / "表.csv", *FAST_RUN_OPTIONS, *outputs),
        ("verify", outputs[1]),
    ):
        result = run_python("-m", "castclaw_gui", *arguments, PYTHONIOENCODING=code_page)
        assert result.returncode == 0, result.stderr
        if arguments[0] == "forecast":
            assert "负荷".encode(code_page, "backslashreplace") in result.stderr
    assert outputs[3].read_bytes().startswith(b"%PDF-")


@pytest.mark.slow
def test_a_run_needs_no_standard_streams(directory):
    """pythonw.exe has none."""
    code = "import runpy, sys; sys.stdin = sys.stdout = sys.stderr = None; runpy.run_module"
    code += "('castclaw_gui', run_name='__main__')"
    result = run_python(
        "-c",
        code,
        "forecast",
        directory / "表.csv",
        *FAST_RUN_OPTIONS,
        "--out",
        directory / "预测.csv",
    )
    assert result.returncode == 0 and len((directory / "预测.csv").read_bytes().splitlines()) == 4


@pytest.mark.slow
def test_isolated_mode_hides_pythonpath_from_analysis_script(directory, castclaw):
    castclaw(
        "forecast",
        directory / "表.csv",
        *FAST_RUN_OPTIONS,
        "--project",
        project := directory / "p.castclaw",
    )
    (directory / "pandas.py").write_text("raise ImportError('for another Python')")
    (script := directory / "分析.py").write_bytes(
        "print('行数', \\\r\n len(data) > 0)\r\n".encode()
    )
    say = ("say", project, "--script", script, "--llm", "off")
    result = run_python("-I", "-X", "utf8", "-m", "castclaw_gui", *say, PYTHONPATH=str(directory))
    assert "行数 True" in result.stderr.decode()


@pytest.mark.skipif(sys.platform != "linux" or not which("objdump"), reason="it needs GNU objdump")
@pytest.mark.parametrize(
    ("files", "listed"),
    [
        ("Core Gui DBus Widgets Svg", qt_libraries.DRAWING_LIBRARIES),
        ("XcbQpa", qt_libraries.DRAWING_LIBRARIES | qt_libraries.X11_LIBRARIES),
        ("WaylandClient", qt_libraries.DRAWING_LIBRARIES | qt_libraries.WAYLAND_LIBRARIES),
    ],
)
def test_every_library_that_qt_links_is_listed(files, listed):
    qt_directory = Path(PySide6.__file__).parent / "Qt/lib"
    paths = [qt_directory / f"libQt6{name}.so.6" for name in files.split()]
    needed = re.findall(
        r"NEEDED +(\S+)", subprocess.check_output(["objdump", "-p", *paths], text=True)
    )
    system_libraries = {
        name
        for name in needed
        if not (qt_directory / name).exists() and not BASE_LIBRARY_PATTERN.match(name)
    }
    assert system_libraries and system_libraries <= listed.keys()


def test_locked_export_path_is_refused_before_run(directory, castclaw, monkeypatch):
    (locked_path := directory / "预测.csv").write_text("old")
    original_open = Path.open

    def open_unless_locked(path, mode="r", **options):
        if path == locked_path and mode not in ("r", "rb"):
            raise PermissionError(13, "Permission denied")
        return original_open(path, mode, **options)

    monkeypatch.setattr(Path, "open", open_unless_locked)
    monkeypatch.setattr("castclaw_gui.system.atomic_write.sys", SimpleNamespace(platform="win32"))
    result = castclaw("forecast", directory / "表.csv", *FAST_RUN_OPTIONS, "--out", locked_path)
    assert result.status == 2 and "Excel" in result.err and "Forecast" not in result.err
    assert locked_path.read_text() == "old"
