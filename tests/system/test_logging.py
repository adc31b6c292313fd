"""The log holds event kinds, durations and code locations, and no user data."""

import logging
import subprocess
import sys

import pandas as pd

from castclaw_gui.system import error_log, paths
from castclaw_gui.system.error_reporting import report_error

SECRETS = ("zebrafish", "73915", "okapi", "narwhal")
COLUMN, VALUE, FILE_STEM, REASON = SECRETS


def report_exception():
    try:
        raise KeyError(*SECRETS)
    except KeyError as error:
        return report_error(error)


def test_no_column_value_path_or_message_reaches_the_log(castclaw, caplog, monkeypatch, tmp_path):
    monkeypatch.setenv("CASTCLAW_LOG", "debug")
    source, project = tmp_path / f"{FILE_STEM}.csv", tmp_path / f"{FILE_STEM}.castclaw"
    days = pd.date_range("2024-01-01", periods=70, name="date")
    table = pd.DataFrame({COLUMN: int(VALUE) + days.dayofweek / 8}, days)
    table[:60].to_csv(source)
    task = "--horizon", 7, "--models", "naive", "--budget", 0, "--project", project
    results = [castclaw("forecast", source, *task, "--llm", "off")]
    table.to_csv(source)
    message = f"set tomorrow to {VALUE} because of the {REASON}"
    for arguments in (("say", project, message, "--yes"), ("update", project)):
        results.append(castclaw(*arguments, "--llm", "off"))
    report_exception()

    assert [result.status for result in results] == [0, 0, 0]
    assert all(secret.encode() in project.read_bytes() for secret in SECRETS)
    assert "(forecast)" in results[0].err and "A request took" in results[0].err
    log = "\n".join(f"{record.getMessage()} {record.exc_info}" for record in caplog.records)
    log += (paths.get_home_directory() / "errors.log").read_text()
    assert "(statement)" in log and "KeyError" in log
    assert [secret for secret in (*SECRETS, str(tmp_path)) if secret in log] == []
    assert not logging.getLogger("castclaw_gui").handlers


def test_an_unknown_level_is_rejected(castclaw, monkeypatch):
    monkeypatch.setenv("CASTCLAW_LOG", "loud")
    result = castclaw("models", "list")
    assert result.status == 2 and "debug or info" in result.err


def test_importing_the_library_adds_no_handler():
    code = """
import logging, castclaw_gui.session.session
names = [name for name in logging.root.manager.loggerDict if name.startswith("castclaw_gui")]
assert names and not any(logging.getLogger(name).hasHandlers() for name in names)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_error_log_is_rotated_at_its_size_limit(monkeypatch):
    monkeypatch.setattr(error_log, "MAX_LOG_BYTES", 10)
    for _ in range(3):
        assert "errors.log" in report_exception()
    counts = {
        path.name: path.read_text().count("KeyError\n")
        for path in paths.get_home_directory().iterdir()
    }
    assert counts == {"errors.log": 1, "errors.old.log": 1}


def test_an_unwritable_error_log_is_not_mentioned(capsys):
    (paths.get_home_directory() / "errors.log").mkdir()
    assert report_exception().endswith("what was saved is intact.")
    assert not capsys.readouterr().err
