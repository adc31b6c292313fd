"""The real installer, on an archive whose Python is a stub that logs its arguments."""

import os
import shlex
import subprocess
import sys
from types import SimpleNamespace

import pytest

import build
import checksums
from targets import LINUX, WINDOWS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="archives are built on Linux")
PYTHON_STUB = f"""#!/bin/sh
[ "$1" = -E ] && exec {shlex.quote(sys.executable)} "$@"
echo "$@" >>"$HOME/asked"
[ "$3" != pip ] || [ ! -e "$HOME/fail" ]
"""


@pytest.fixture
def user(tmp_path):
    home, archive = tmp_path / "分析 员 100%", tmp_path / "下载"
    home.mkdir()
    build.add_installer(LINUX, archive)
    for name, text in {
        "runtime/bin/python": PYTHON_STUB,
        "wheels/a.whl": "a",
        "models/m.onnx": "m",
    }.items():
        (archive / name).parent.mkdir(parents=True)
        (archive / name).write_text(text)
    (archive / "runtime/bin/python").chmod(0o755)
    checksums.write_manifest(archive)

    def run_command(*command):
        environment = {"HOME": str(home), "PATH": os.defpath}
        return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")

    return SimpleNamespace(
        home=home,
        archive=archive,
        prefix=home / ".local/opt/castclaw",
        command=home / ".local/bin/castclaw",
        entry=home / ".local/share/applications/castclaw.desktop",
        run=run_command,
        install=lambda *options: run_command(archive / "install.sh", *options),
    )


def test_install_and_uninstall_register_and_remove_desktop_files(user):
    (user.archive / "wheels/unlisted.whl").touch()
    assert user.install().returncode == 0
    user.run(user.command, "a b.csv")
    python_calls = (user.home / "asked").read_text()
    assert (
        "a.whl" in python_calls and "unlisted" not in python_calls and "--no-index" in python_calls
    )
    assert f"models add {user.archive}/models/m.onnx" in python_calls
    assert python_calls.endswith("-I -m castclaw_gui a b.csv\n")
    assert (
        f'Exec="{user.prefix}/bin/castclaw" %f'.replace("100%", "100%%") in user.entry.read_text()
    )
    installed_names = [path.name for path in (user.home / ".local/share").rglob("castclaw.*")]
    assert sorted(installed_names) == ["castclaw.desktop", "castclaw.svg", "castclaw.xml"]
    assert user.run(user.prefix / "setup/uninstall.sh").returncode == 0
    assert not list(user.home.rglob("castclaw*"))


def test_the_checksums_are_those_that_sha256sum_reads(user):
    subprocess.run(
        ["sha256sum", "--quiet", "-c", checksums.MANIFEST_NAME], cwd=user.archive, check=True
    )
    assert "setup/install.py" in checksums.read_manifest(user.archive)


@pytest.mark.parametrize("damage", [lambda path: path.write_text("b"), lambda path: path.unlink()])
def test_a_damaged_archive_installs_nothing(user, damage):
    damage(user.archive / "wheels/a.whl")
    result = user.install()
    assert result.returncode == 1 and "wheels/a.whl is missing or damaged" in result.stderr
    assert not list(user.home.iterdir())


def test_an_upgrade_replaces_the_installation_only_if_it_succeeds(user):
    user.install()
    (user.prefix / "old").touch()
    (user.home / "fail").touch()
    assert user.install().returncode == 1 and (user.prefix / "old").exists()
    (user.home / "fail").unlink()
    assert user.install().returncode == 0 and not (user.prefix / "old").exists()
    assert list(user.prefix.parent.iterdir()) == [user.prefix]


def test_unrelated_files_are_never_replaced_or_removed(user):
    user.command.parent.mkdir(parents=True)
    user.command.write_text("from pip")
    assert "holds other files" in user.install("--prefix", user.home).stderr
    assert "overlaps" in user.install("--prefix", user.archive / "here").stderr
    assert "not installed" in user.install("--uninstall", "--prefix", user.home).stderr
    assert "not installed" in user.run(user.archive / "setup/uninstall.sh").stderr
    assert f"run {user.prefix}/bin/castclaw" in user.install().stdout
    user.install("--prefix", user.home / "second")
    assert user.install("--uninstall").returncode == 0
    assert user.command.read_text() == "from pip" and "second" in user.entry.read_text()


def test_windows_installer_has_icon_and_crlf_scripts(tmp_path):
    build.add_installer(WINDOWS, directory := tmp_path / "archive")
    assert (directory / "setup/castclaw.ico").read_bytes().startswith(b"\0\0\1\0")
    scripts = [path.read_bytes() for path in directory.rglob("*.cmd")]
    assert len(scripts) == 3 and all(s.count(b"\n") == s.count(b"\r\n") > 0 for s in scripts)
