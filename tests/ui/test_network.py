"""Traces every network call of a process and its descendants, inside a fresh network namespace."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.isolation import run_isolated

MODULE = "tests.ui.test_network"


@pytest.mark.slow
def test_a_full_run_in_the_window_connects_only_to_the_local_ollama(tmp_path):
    trace = json.loads(run_isolated(MODULE, "trace_scenario", "run_forecast", tmp_path))
    assert trace["ollama"] and trace["prompts"] and (tmp_path / "r.pdf").exists()
    assert trace["other_calls"] == []


@pytest.mark.slow
def test_the_trace_shows_a_connection_and_a_datagram_from_native_code_in_a_child(tmp_path):
    trace = json.loads(run_isolated(MODULE, "trace_scenario", "leak_from_child", tmp_path))
    assert {call.split("(")[0] for call in trace["other_calls"]} >= {"connect", "sendmsg"}


def trace_scenario(scenario, directory):
    from tests.llm.conftest import serve_scripted_ollama

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    log = Path(directory) / "trace"
    with serve_scripted_ollama() as ollama, socket.create_server(("127.0.0.1", 0)) as other_server:
        os.environ["OLLAMA_HOST"] = f"127.0.0.1:{ollama.server_port}"
        os.environ["OTHER_PORT"] = str(other_server.getsockname()[1])
        strace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=%network", "-o", log]
        subprocess.run([*strace, sys.executable, "-m", MODULE, scenario, directory], check=True)
    # Any call that gives an address to reach or to listen on, of any family.
    calls = re.findall(r"\b(?:connect|bind|send\w+)\(.*sa_family.*", log.read_text())
    address = f'sin_port=htons({ollama.server_port}), sin_addr=inet_addr("127.0.0.1")'
    other_calls = [call for call in calls if address not in call]
    counts = {"ollama": len(calls) - len(other_calls), "prompts": len(ollama.requests)}
    print(json.dumps(counts | {"other_calls": other_calls}))


def run_forecast(directory):
    from castclaw_gui.ui.launch import start_application
    from tests.desktop import WindowDriver
    from tests.synthetic import generate_series, write_csv

    driver, file = WindowDriver(start_application(None)), Path(directory) / "load.csv"
    sys.excepthook = sys.__excepthook__
    table = generate_series(0, "D", rows=150, horizon=3)[["load", "temperature"]]
    try:
        driver.drop_files(write_csv(table[:-1].assign(load=table["load"][:-4]), file))
        driver.wait_until_idle()
        assert driver.send_message("forecast load for 3 days").stop_event
        assert {"lightgbm", "arima"} <= set(driver.state.active.forecast.recipe.models)
        driver.send_message("why is the forecast so high?")
        driver.send_message("use ridge")
        write_csv(table, file)
        driver.trigger_action("Refresh every source")
        assert driver.wait_until_idle().stop_event and len(driver.state.input_paths) == 2
        driver.trigger_action("report as PDF")
        driver.choose_file(Path(directory) / "r.pdf")
        driver.wait_until_idle()
    finally:
        driver.window.close()


def leak_from_child(directory):
    subprocess.run([sys.executable, "-m", MODULE, "leak_through_qt", directory], check=True)


def leak_through_qt(_):
    from PySide6.QtNetwork import QHostAddress, QTcpSocket, QUdpSocket

    loopback, stream, datagrams = QHostAddress("127.0.0.1"), QTcpSocket(), QUdpSocket()
    stream.connectToHost(loopback, int(os.environ["OTHER_PORT"]))
    assert stream.waitForConnected()
    assert datagrams.bind(loopback) and datagrams.writeDatagram(
        b"1", loopback, datagrams.localPort()
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
