"""A project that cannot be opened or saved gives a clear error, and is not modified."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, redirect_stderr, suppress
from io import StringIO
from pathlib import Path

import pytest

from castclaw_gui.cli import main
from tests.isolation import run_isolated

ORIGINAL = Path(__file__).parents[1] / "project" / "formats" / "1.castclaw"
MESSAGE = "never above 400"


def get_cli_error(*arguments):
    with redirect_stderr(StringIO()) as stderr:
        assert main(list(map(str, arguments))) == 2
    return stderr.getvalue()


def get_say_error(project):
    return get_cli_error("say", project, MESSAGE, "--llm", "off")


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def project(tmp_path):
    return Path(shutil.copy(ORIGINAL, tmp_path))


def test_a_truncated_foreign_or_newer_file_is_rejected(driver, project):
    original = project.read_bytes()
    for content, expected in (
        (original[: len(original) // 2], "damaged or cut short"),
        (original[:-9], "damaged or cut short"),
        (original[:80], "damaged or cut short"),
        (b"time,load\n", "is not a CastClaw project"),
        (original[:68] + b"ABCD" + original[72:], "is not a CastClaw project"),
        (original[:63] + b"\x63" + original[64:], "comes from a newer CastClaw"),
    ):
        project.write_bytes(content)
        driver.drop_files(project)
        driver.wait_until_idle()
        assert expected in driver.read_labels() and expected in get_say_error(project)
        assert read_files(project.parent) == {project.name: content}


@pytest.mark.slow
def test_a_write_after_a_concurrent_modification_is_rejected(driver, project):
    driver.drop_files(project)
    driver.wait_until_idle()
    assert main(["say", str(project), "--submit", "--llm", "off"]) == 0
    before = project.read_bytes()
    driver.send_message(MESSAGE)
    assert "was changed by another CastClaw; open it again" in driver.chat_text
    assert project.read_bytes() == before
    driver.drop_files(project)
    driver.wait_until_idle()
    assert driver.send_message(MESSAGE).stop_event and project.read_bytes() != before


def test_a_write_to_a_locked_project_is_rejected(project, monkeypatch):
    monkeypatch.setattr("castclaw_gui.project.event_store.BUSY_TIMEOUT_SECONDS", 0)
    with closing(sqlite3.connect(project)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        assert "another program is using it" in get_say_error(project)
    assert project.read_bytes() == ORIGINAL.read_bytes()


@pytest.mark.slow
def test_a_full_disk_and_a_read_only_directory_are_reported(tmp_path):
    assert run_isolated("tests.ui.test_storage_errors", tmp_path) == "both were rejected"


def run_on_small_filesystem(directory):
    from castclaw_gui.ui.launch import start_application
    from tests.desktop import WindowDriver

    def assert_writes_fail(expected, expected_export_error):
        before = read_files(directory)
        assert expected in get_say_error(project)
        assert expected_export_error in get_cli_error(
            "report", project, "--report-json", directory / "r.json"
        )
        driver.window.close_project()
        driver.drop_files(project)
        driver.wait_until_idle()
        driver.send_message(MESSAGE)
        assert expected in read_last_card()
        driver.trigger_action("report as PDF")
        driver.choose_file(directory / "r.pdf")
        driver.wait_until_idle()
        assert (
            "r.pdf cannot be written" in read_last_card()
            and expected_export_error in read_last_card()
        )
        driver.window.agent_thread.submit_job(
            lambda controller: controller.save_project_as(directory / "copy.castclaw")
        )
        driver.wait_until_idle()
        assert "copy.castclaw" in read_last_card() and expected_export_error in read_last_card()
        assert read_files(directory) == before

    def read_last_card():
        return driver.read_labels(driver.workspace.chat.cards[-1])

    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "small", directory], check=True)
    project, driver = Path(shutil.copy(ORIGINAL, directory)), WindowDriver(start_application("off"))
    sys.excepthook = sys.__excepthook__
    try:
        (directory / "r.json").write_text("an earlier export")
        with suppress(OSError):
            (directory / "filler").write_bytes(bytes(1 << 20))
        assert_writes_fail("the disk is full", "the disk is full")
        # With a little room, the failure comes later in a write or in the run.
        for _ in range(3):
            with (directory / "filler").open("r+b") as filler:
                filler.truncate(filler.seek(-4096, 2))
            assert "the disk is full" in get_say_error(project)
            assert read_files(directory).keys() == {project.name, "r.json", "filler"}
        assert main(["verify", str(project)]) == 0
        (directory / "filler").unlink()
        driver.window.close_project()
        driver.wait_until_idle()
        subprocess.run(["mount", "-o", "remount,bind,ro", directory], check=True)
        assert_writes_fail("is read-only", "read-only")
    finally:
        driver.window.close()
    print("both were rejected")


if __name__ == "__main__":
    run_on_small_filesystem(Path(sys.argv[1]))
