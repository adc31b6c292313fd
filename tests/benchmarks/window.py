"""Drives the real window and times it. It needs a display.

python -m tests.benchmarks.window [SECTION ...]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

EXIT_WHEN_EXPOSED = """
from PySide6.QtTest import QTest
assert QTest.qWaitForWindowExposed(window)
window.repaint()
print(flush=True)
import os; os._exit(0)
"""
STARTUP_SCRIPTS = {
    "CastClaw": (
        "from castclaw_gui.ui.launch import start_application; window = start_application('off')"
    ),
    "An empty window with one pyqtgraph plot": (
        "import PySide6, pyqtgraph as pg; app = pg.mkQApp(); window = pg.PlotWidget();"
        " window.plot([1, 2]); window.show()"
    ),
}
REQUEST = "forecast load for the next 24 hours"


def print_result(name, value, unit, is_on_target=None):
    verdict = {True: "holds", False: "MISSED", None: ""}[is_on_target]
    print(f"| {name} | {value:,.{2 if value < 10 else 0}f} {unit} | {verdict} |", flush=True)


def measure_startup(*_):
    def time_startup(code):
        start_time = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-c", code + EXIT_WHEN_EXPOSED], stdout=subprocess.PIPE
        ) as child:
            assert child.stdout.readline()
            return time.perf_counter() - start_time

    runs = [[time_startup(code) for code in STARTUP_SCRIPTS.values()] for _ in range(7)]
    castclaw_seconds, baseline_seconds = map(statistics.median, zip(*runs, strict=True))
    print_result(
        "Start to a window that takes a drop",
        castclaw_seconds,
        "s",
        castclaw_seconds <= 2 * baseline_seconds,
    )
    print_result(list(STARTUP_SCRIPTS)[1], baseline_seconds, "s")


@contextmanager
def measure_stalls(name):
    from PySide6.QtCore import Qt, QTimer

    tick_times, timer = (
        [time.perf_counter()],
        QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer),
    )
    cpu_times = [time.thread_time()]
    timer.timeout.connect(lambda: tick_times.append(time.perf_counter()))
    timer.timeout.connect(lambda: cpu_times.append(time.thread_time()))
    timer.start()
    yield
    timer.stop()
    longest_ms = 1000 * max(
        b - a for a, b in zip(tick_times, [*tick_times[1:], time.perf_counter()], strict=True)
    )
    print_result(
        f"Longest stall, {name} ({tick_times[-1] - tick_times[0]:.1f} s)",
        longest_ms,
        "ms",
        longest_ms < 50,
    )
    cpu_intervals = (b - a for a, b in pairwise([*cpu_times, time.thread_time()]))
    print_result(
        "The most CPU time of the GUI thread between two ticks", 1000 * max(cpu_intervals), "ms"
    )


def write_table(directory, rows, frequency="h"):
    """Write a CSV in a child process, so that this one imports nothing before the window."""
    path = directory / f"{rows}.csv"
    code = (
        "import sys; from tests.synthetic import *;"
        f" write_csv(generate_series(7, {frequency!r}, {rows}).drop(columns='plan'), sys.argv[1])"
    )
    if not path.exists():
        subprocess.run([sys.executable, "-c", code, path], check=True)
    return path


def open_in_new_project(driver, file):
    driver.window.close_project()
    driver.drop_files(file)
    return driver.wait_until_idle()


def measure_run_stalls(driver, directory):
    for rows, frequency in ((50_000, "h"), (1_000_000, "5min")):
        file = write_table(directory, rows, frequency)
        with measure_stalls(f"loading {rows:,} rows"):
            open_in_new_project(driver, file)
        with measure_stalls("running on them"):
            driver.send_message(
                REQUEST if frequency == "h" else "forecast load for the next 2 hours"
            )
        driver.trigger_action("report as PDF")
        driver.wait_until_idle()
        with measure_stalls("exporting the PDF"):
            driver.choose_file(directory / f"{rows}.pdf")
            driver.wait_until_idle()
        if frequency == "h":
            driver.trigger_action("report as PDF")
            second_pdf = directory / "again.pdf"
            driver.wait_until_idle()
            start_time = time.perf_counter()
            driver.choose_file(second_pdf)
            driver.wait_until_idle()
            seconds = time.perf_counter() - start_time
            print_result("Writing the PDF of a usual run again", seconds, "s", seconds < 2)


def measure_frame_rate(driver, directory):
    from castclaw_gui.charts.plot_choice import PlotChoice
    from castclaw_gui.domain.commands import Constraint, TaskCommand

    open_in_new_project(driver, write_table(directory, 1_000_000, "5min"))
    driver.workspace.view_model.send_commands(
        TaskCommand(target="load", horizon=288, models=("naive",), budget=0)
    )
    while len(driver.wait_until_idle().versions) < 10:
        driver.workspace.view_model.send_commands(
            Constraint(max=600 - 5 * len(driver.state.versions))
        )
    version_ids = tuple(version.id for version in driver.state.versions)
    driver.workspace.view_model.set_plot_choice(PlotChoice(version_ids=version_ids))
    driver.wait_until_idle()
    plot = driver.workspace.forecast.plot
    assert plot.isVisible() and plot.chart
    low, high = plot.x_limits
    range_sequences = {
        "zooming from all of them to the horizon": [
            (high - (high - low) * 0.96**n, high) for n in range(200)
        ],
        "panning over nine tenths of them": [(500 * n, 900_000 + 500 * n) for n in range(200)],
    }
    for name, views in range_sequences.items():
        start_time, cpu_start = time.perf_counter(), time.thread_time()
        for view in views:
            plot.set_x_range(*view)
            driver.workspace.forecast.repaint()
        rate = len(views) / (time.perf_counter() - start_time)
        print_result(f"A million points and ten versions, {name}", rate, "frames/s", rate >= 60)
        print_result(
            "CPU time per frame", 1000 * (time.thread_time() - cpu_start) / len(views), "ms"
        )


def measure_stop_latency(driver, directory):
    from tests.desktop import wait_until

    latencies = []
    for delay in (0.05, 0.2, 0.4, 0.7, 1, 1.5, 2, 3):
        open_in_new_project(driver, write_table(directory, 50_000))
        driver.type_message(REQUEST)
        deadline = time.perf_counter() + delay
        wait_until(lambda deadline=deadline: time.perf_counter() > deadline)
        if driver.window.agent_thread.is_busy:
            start_time = time.perf_counter()
            driver.click_button("Stop", driver.window.status_bar)
            wait_until(lambda: not driver.window.agent_thread.is_busy)
            latencies.append(time.perf_counter() - start_time)
    print_result(
        f"Stop pressed to run stopped, worst of {len(latencies)}",
        max(latencies),
        "s",
        max(latencies) < 0.5,
    )


def measure_project_opening(driver, directory):
    from itertools import cycle, islice

    from castclaw_gui.project import events as ev
    from castclaw_gui.project.record import Record

    open_in_new_project(driver, write_table(directory, 50_000))
    state, project = driver.send_message(REQUEST), driver.window.path
    driver.window.close_project()
    driver.wait_until_idle()
    record = Record(project)
    run = [e for e in state.events if not isinstance(e.payload, ev.FileAdded | ev.DataRead)]
    for event in islice(cycle(run), 10_000 // len(run) * len(run)):
        updates = (
            {"number": len(record.state.list_events(ev.Forecast)) + 1}
            if isinstance(event.payload, ev.Forecast)
            else {}
        )
        record.add_event(event.payload.model_copy(update=updates), event.cause, event.label)
    record.save()
    record.close()
    del record
    with measure_stalls("opening it"):
        start_time = time.perf_counter()
        driver.drop_files(project)
        event_count = len(driver.wait_until_idle().events)
        seconds = time.perf_counter() - start_time
    print_result(f"Opening a project of {event_count:,} events", seconds, "s", seconds < 1)


def measure_tabs(driver, directory):
    from tests.desktop import wait_until

    open_in_new_project(driver, write_table(directory, 50_000))
    driver.send_message(REQUEST)
    for name in ("backtest", "diagnostics", "forecast"):
        with measure_stalls(f"opening the {name} tab"):
            driver.open_tab(getattr(driver.workspace, name))
            deadline = time.perf_counter() + 1
            wait_until(lambda deadline=deadline: time.perf_counter() > deadline)


def write_large_plan(path):
    """Save a forecast of 10,000 weekly series: 100 products in 100 stores."""
    import castclaw_gui
    from tests.synthetic import generate_product_sales

    table = generate_product_sales(count=10_000, weeks=120).drop(columns="promotion")
    table = table.assign(store="S" + table["sku"].str[:2], sku="P" + table["sku"].str[2:])
    options = {"by": ["store", "sku"], "horizon": 13, "models": "seasonal-naive", "llm": "off"}
    castclaw_gui.forecast(table, project=path, **options)


def measure_grid_edits(driver, directory):
    from tests.desktop import wait_until
    from tests.grid_driver import GridDriver

    if not (path := directory / "plan.castclaw").exists():
        code = f"from tests.benchmarks.window import *; write_large_plan({str(path)!r})"
        subprocess.run([sys.executable, "-c", code], check=True)
    open_in_new_project(driver, path)
    grid = GridDriver(driver)
    grid.toggle_node("S00")
    for name in ("", "S00", "S00 / P01"):
        runs = []
        for column in grid.model.content.table.columns[-5:]:
            grid.type_entry(name, column.label, "+50%")
            table, start_times = (
                grid.model.content.table,
                (time.perf_counter(), time.process_time()),
            )
            driver.submit_form(reason="benchmark")
            wait_until(lambda table=table: grid.model.content.table is not table)
            grid.view.repaint()
            runs.append(
                (time.perf_counter() - start_times[0], time.process_time() - start_times[1])
            )
            assert "benchmark" in grid.get_tooltip(name, column.label)
            driver.wait_until_idle()
        seconds, cpu_seconds = map(statistics.median, zip(*runs, strict=True))
        print_result(f"An edit of {name or 'the total'} to the grid", seconds, "s", seconds < 0.5)
        print_result("Its CPU time", cpu_seconds, "s")


SECTIONS = {
    "grid": measure_grid_edits,
    "start": measure_startup,
    "stalls": measure_run_stalls,
    "frames": measure_frame_rate,
    "tabs": measure_tabs,
    "stop": measure_stop_latency,
    "open": measure_project_opening,
}


def main():
    with tempfile.TemporaryDirectory() as directory:
        os.environ["CASTCLAW_HOME"] = directory
        from castclaw_gui.ui.launch import start_application
        from tests.desktop import WindowDriver

        start_time = time.perf_counter()
        window = start_application("off")
        window.resize(1366, 768)
        with measure_stalls("loading the agent behind the first screen"):
            driver = WindowDriver(window)
        print_result("Start to everything loaded", time.perf_counter() - start_time, "s")
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name](driver, Path(directory))
        window.close()


if __name__ == "__main__":
    main()
