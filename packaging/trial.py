"""Installs archives from build.py on a minimal offline machine, and tests the main workflows.

Run it as root on Debian, with debootstrap, Xvfb and xdotool, where CastClaw is installed.
"""

import argparse
import csv
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from pypdf import PdfReader

from machines import USER_ID, LinuxMachine, WineMachine

PROJECT_DIRECTORY = Path(__file__).resolve().parents[1]
SAMPLE_PATH = PROJECT_DIRECTORY / "resources/synthetic-load.csv"
TIMEOUT_SECONDS = 900
"""The limit for one command or one wait."""
SINGLE_MODEL_ARGUMENTS = (
    "负荷 表.csv",
    "--target",
    "负荷",
    "--horizon",
    "3",
    "--budget",
    "0",
    "--models",
)
PLUGIN_FILES = {
    "level.py": "from castclaw_gui.forecasting.zoo.protocol import Fitted, Outlook\n"
    "import numpy as np\n"
    "def fit(job): return Fitted(lambda seen: Outlook(np.full(seen.steps, 777.0)), 'a level')\n",
    "level-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: level\nVersion: 1\n",
    "level-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "level-1.dist-info/entry_points.txt": "[castclaw.forecasters]\nlevel = level:fit\n",
    "level-1.dist-info/RECORD": "",
}


class Trial:
    """The checks of one archive on one machine. Each depends on those before it in `STEPS`."""

    def __init__(self, machine: LinuxMachine, archive: Path) -> None:
        self.machine, self.archive, self.home = machine, archive, machine.home
        self.has_model = False

    def run_command(self, *command: str | Path, status: int = 0) -> str:
        """Run `command` and assert its exit `status`. Return stdout if 0, or else stderr."""
        # Not a pipe, which the services that Wine starts would keep open.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            actual_status = self.machine.start_process(*command, stdout=stdout, stderr=stderr).wait(
                TIMEOUT_SECONDS
            )
            stdout.seek(0), stderr.seek(0)
            outputs = [
                file.read().decode(self.machine.encoding, "replace") for file in (stdout, stderr)
            ]
        assert actual_status == status, f"{command} gave {actual_status}:\n{''.join(outputs)}"
        return outputs[bool(status)]

    def check_installation(self) -> None:
        """Check that a damaged archive is refused and that an intact one installs."""
        shutil.unpack_archive(self.archive, download := self.home / "下载")
        (archive_directory,) = download.iterdir()
        self.has_model = (archive_directory / "models").exists()
        (self.home / "设置").mkdir()
        (self.home / "设置/settings.json").write_text('{"llm": "off"}', "ascii")
        subprocess.run(
            ["chown", "-hR", f"{USER_ID}:{USER_ID}", download, self.home / "设置"], check=True
        )
        largest = max(archive_directory.rglob("*"), key=lambda path: path.lstat().st_size)
        size = largest.stat().st_size
        os.truncate(largest, size + 1)
        assert largest.name in self.run_command(
            archive_directory / self.machine.installer, status=1
        )
        assert not self.machine.prefix.exists()
        os.truncate(largest, size)
        self.run_command(archive_directory / self.machine.installer)
        shutil.rmtree(download)
        assert self.machine.menu_entry.exists()
        assert list(self.machine.prefix.glob("licences/wheels/[Pp]y[Ss]ide6*/LGPL-3.txt"))

    def check_doctor(self) -> None:
        """Check that `doctor` reports only the parts that the archive omits."""
        parts = json.loads(self.run_command("castclaw", "doctor", "--json"))["parts"]
        missing = {part["name"] for part in parts if not part["ready"]}
        assert missing == {"Language model", *["Chronos-2"] * (not self.has_model)}, parts

    def check_forecast_and_report(self) -> None:
        """Check a forecast's CSV, PDF and models, and that its project verifies."""
        rows = SAMPLE_PATH.read_text("utf-8").replace("load_mw", "负荷")
        (self.home / "负荷 表.csv").write_text(rows, "utf-8")
        outputs = ("--project", "项目.castclaw", "--out", "预测.csv", "--pdf", "报告.pdf")
        self.run_command(
            "castclaw", "forecast", "负荷 表.csv", "forecast 负荷 for 24 hours", *outputs
        )
        assert len(self._read_forecast("预测.csv")) == 24
        assert "负荷" in PdfReader(self.home / "报告.pdf").pages[0].extract_text()
        models = {event["model"] for event in self._read_events("项目", "model")}
        assert {"ridge", "chronos-2" if self.has_model else "arima"} <= models, models
        assert not self._read_events("项目", "failure")
        assert "Every hash matches" in self.run_command("castclaw", "verify", "项目.castclaw")

    def check_analysis_script(self) -> None:
        """Check that an analysis script runs on the project's data."""
        (self.home / "分析.py").write_text("print('行数', data['负荷'].count() > 0)", "utf-8")
        self.run_command("castclaw", "say", "项目.castclaw", "--script", "分析.py")
        assert self._read_events("项目", "analysis")[-1]["text"] == "行数 True"

    def check_lightgbm(self) -> None:
        """Check that LightGBM runs. It alone needs OpenMP, and no default run uses it."""
        self.run_command(
            "castclaw", "forecast", *SINGLE_MODEL_ARGUMENTS, "lightgbm", "--project", "树.castclaw"
        )
        assert "lightgbm" in {event["model"] for event in self._read_events("树", "model")}

    def check_darts_model(self) -> None:
        """Check that a darts model runs. No default run imports darts."""
        self.run_command(
            "castclaw",
            "forecast",
            *SINGLE_MODEL_ARGUMENTS,
            "darts-extra-trees",
            "--project",
            "darts.castclaw",
        )
        assert "darts-extra-trees" in {
            event["model"] for event in self._read_events("darts", "model")
        }

    def check_plugin(self) -> None:
        """Check that a plugin installs with pip and forecasts."""
        with zipfile.ZipFile(wheel := self.home / "level-1-py3-none-any.whl", "w") as packed:
            for name, text in PLUGIN_FILES.items():
                packed.writestr(name, text)
        self.run_command(self.machine.prefix / self.machine.python, "-m", "pip", "install", wheel)
        self.run_command(
            "castclaw", "forecast", *SINGLE_MODEL_ARGUMENTS, "level", "--out", "插件.csv"
        )
        assert self._read_forecast("插件.csv") == [777] * 3

    def check_window_forecast(self) -> None:
        """Check that a message typed into the window runs the models again."""
        initial_count = len(self._read_events("项目", "model"))
        self._send_message_in_window("项目", "make it 12 hours")
        assert len(self._read_events("项目", "model")) > initial_count
        assert not self._read_events("项目", "failure")

    def check_window_panel_forecast(self) -> None:
        """Check that the window forecasts a project of several series."""
        rows = list(csv.reader(SAMPLE_PATH.read_text("utf-8").splitlines()))[1:700]
        lines = [
            f"{row[0]},{site},{row[column_index]}"
            for site, column_index in (("a", 1), ("b", 3))
            for row in rows
        ]
        (self.home / "多.csv").write_text("\n".join(["time,site,load", *lines]), "utf-8")
        task = ("--by", "site", "--horizon", "6", "--models", "ridge")
        self.run_command("castclaw", "forecast", "多.csv", *task, "--project", "多.castclaw")
        initial_count = len(self._read_events("多", "series"))
        self._send_message_in_window("多", "make it 12 hours")
        assert len(self._read_events("多", "series")) > initial_count

    def check_uninstallation(self) -> None:
        """Check that uninstalling keeps the settings, and that no error was logged."""
        self.run_command(self.machine.prefix / self.machine.uninstaller)
        assert not self.machine.prefix.exists() and not self.machine.menu_entry.exists()
        assert (self.home / "设置/settings.json").exists()
        assert not (self.home / "设置/errors.log").exists()

    def _send_message_in_window(self, project: str, message: str) -> None:
        """Open `project` as a double click does, type `message`, and wait for the run to stop."""
        stop_count = len(self._read_events(project, "stop"))
        window = self.machine.start_process(
            *self.machine.get_open_command(self.home / f"{project}.castclaw")
        )

        def wait_until(predicate: Callable[[], object], description: str) -> None:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not predicate():
                assert window.poll() is None and time.monotonic() < deadline, f"No {description}."
                time.sleep(1)

        def list_visible_windows() -> list[str]:
            return _run_xdotool("search", "--onlyvisible", "--class", "CastClaw|pythonw").split()

        def try_send_message() -> bool:
            # The panes are built after the window is shown; until then, keys are lost.
            # They are sent with no delay, so that either all or none arrive.
            _run_xdotool("windowfocus", *list_visible_windows()[-1:])
            _run_xdotool("key", "ctrl+l", "ctrl+a")
            _run_xdotool("type", "--delay", "0", f"{message}\r")
            time.sleep(5)
            return any(event["text"] == message for event in self._read_events(project, "message"))

        wait_until(list_visible_windows, "window")
        wait_until(try_send_message, "message")
        wait_until(lambda: len(self._read_events(project, "stop")) > stop_count, "end to the run")
        _run_xdotool("key", "ctrl+q")
        assert window.wait(TIMEOUT_SECONDS) == 0

    def _read_forecast(self, name: str) -> list[float]:
        lines = (self.home / name).read_text("utf-8-sig").splitlines()
        return [float(row["forecast"]) for row in csv.DictReader(lines)]

    def _read_events(self, project: str, kind: str) -> list[dict[str, str]]:
        """Return the payloads of `kind` in `project`, or an empty list during a write.

        The file is read without a lock, which would block the window.
        """
        address = f"{(self.home / f'{project}.castclaw').as_uri()}?immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as db, suppress(sqlite3.DatabaseError):
            rows = db.execute("SELECT payload FROM events WHERE kind = ? ORDER BY id", [kind])
            return [json.loads(payload) for (payload,) in rows]
        return []


STEPS = (
    Trial.check_installation,
    Trial.check_doctor,
    Trial.check_forecast_and_report,
    Trial.check_analysis_script,
    Trial.check_lightgbm,
    Trial.check_darts_model,
    Trial.check_plugin,
    Trial.check_window_forecast,
    Trial.check_window_panel_forecast,
    Trial.check_uninstallation,
)


def _run_xdotool(*arguments: str) -> str:
    return subprocess.run(
        ["xdotool", *arguments], capture_output=True, text=True, check=False
    ).stdout


def _run_isolated_trial(machine: LinuxMachine, archive: Path) -> None:
    """Run every step. This is PID 1 of its namespaces, so its child processes end with it."""
    # With no socket file, the screen is reached through this network namespace alone.
    options = ["-displayfd", "1", "-noreset", "-nolisten", "unix", "-screen", "0", "1600x1000x24"]
    screen = subprocess.Popen(["Xvfb", *options], stdout=subprocess.PIPE, text=True)
    assert screen.stdout
    os.environ["DISPLAY"] = machine.environment["DISPLAY"] = f":{int(screen.stdout.readline())}"
    os.environ["LC_ALL"] = "C.UTF-8"
    machine.prepare_root()
    trial = Trial(machine, archive)
    for step in STEPS:
        started = time.monotonic()
        step(trial)
        print(
            f"  {step.__name__.replace('_', ' ')} ({time.monotonic() - started:.0f} s)", flush=True
        )


def main() -> None:
    """Run the trial of each archive in new network, mount and PID namespaces."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="+", type=Path, metavar="ARCHIVE")
    parser.add_argument(
        "--roots",
        type=Path,
        default=PROJECT_DIRECTORY / "build/roots",
        help="where the machines are kept",
    )
    options = parser.parse_args()
    roots = options.roots.resolve()
    for archive in options.archives:
        machine = (WineMachine if archive.suffix == ".zip" else LinuxMachine)(roots)
        if os.getpid() == 1 and os.environ.get("CASTCLAW_TRIAL"):
            _run_isolated_trial(machine, archive)
            return
        print(archive.name, flush=True)
        machine.create_root()
        unshare_command = ["unshare", "--net", "--mount-proc", "--pid", "--kill-child"]
        trial_command = [sys.executable, __file__, "--roots", roots, archive]
        if subprocess.call(
            [*unshare_command, *trial_command], env=os.environ | {"CASTCLAW_TRIAL": "1"}
        ):
            sys.exit(f"{archive.name} failed; its user's files are in {machine.home}.")


if __name__ == "__main__":
    main()
