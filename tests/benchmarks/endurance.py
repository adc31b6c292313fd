"""Memory and threads over many runs in one window, with its child processes. Exits 1 if they grow.

python -m tests.benchmarks.endurance [--runs 200]

Each run has new data and its own project. Of every ten, one uses every default model and writes a
PDF, one has many series, one is updated, one is stopped, and one is opened again.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import psutil

MAX_MEMORY_GROWTH = 0.03


def measure_usage():
    """Return the MB of this process and of its descendants, and their thread and file counts."""
    process = psutil.Process()
    processes = [process, *process.children(recursive=True)]
    sizes = [member.memory_info().rss / 1e6 for member in processes]
    thread_count = sum(member.num_threads() for member in processes)
    return (
        sizes[0],
        sum(sizes[1:]),
        thread_count,
        sum(len(member.open_files()) for member in processes),
    )


def run_scenario(driver, directory, run_index):
    from castclaw_gui.domain.commands import TaskCommand
    from tests.synthetic import generate_product_sales, generate_series, write_csv

    scenario, file, workspace = run_index % 10, directory / f"{run_index}.csv", driver.workspace
    table = generate_series(run_index, "D", rows=330, horizon=7)[["load", "temperature"]]
    driver.window.close_project()
    if scenario == 1:
        generate_product_sales(run_index, 4, 60).to_csv(file, index=False)
        driver.drop_files(file)
        driver.wait_until_idle()
        driver.click_button("Every sku")
        driver.wait_until_idle()
        workspace.view_model.send_commands(
            TaskCommand(target="units", horizon=2, models=("naive",))
        )
    else:
        driver.drop_files(write_csv(table[:-3] if scenario == 2 else table, file))
        driver.wait_until_idle()
        driver.type_message("forecast load for 3 days" + " with ridge" * (scenario != 5))
    if scenario == 3:
        driver.window.agent_thread.stop_run()
        driver.wait_until_idle()
        driver.type_message("forecast load for 4 days with ridge")
    assert driver.wait_until_idle().stop_event and driver.state.active, driver.chat_text
    if scenario == 2:
        write_csv(table, file)
        driver.trigger_action("Refresh every source")
    elif scenario == 4:
        driver.drop_files(driver.window.path)
    elif scenario == 5:
        driver.trigger_action("report as PDF")
        driver.choose_file(directory / f"{run_index}.pdf")
    driver.wait_until_idle()
    for pane in (
        workspace.numbers,
        workspace.backtest,
        workspace.diagnostics,
        workspace.data,
        workspace.forecast,
    ):
        driver.open_tab(pane)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    run_count = parser.parse_args().runs
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as name:
        os.environ["CASTCLAW_HOME"] = name
        from castclaw_gui.ui.launch import start_application
        from tests.desktop import WindowDriver

        driver, samples = WindowDriver(start_application("off")), []
        sys.excepthook = sys.__excepthook__  # So that a failure here is printed.
        print("| Runs | Window, MB | Children, MB | Threads | Open files |\n|---|---|---|---|---|")
        for run_index in range(run_count):
            run_scenario(driver, Path(name), run_index)
            if run_index % 10 == 9:
                samples.append(measure_usage())
                print(f"| {run_index + 1} |", *(f"{n:.0f} |" for n in samples[-1]), flush=True)
        driver.window.close()
    # The first quarter loads the libraries and fills the caches.
    quarter = max(1, len(samples) // 4)
    early, late = (
        [statistics.median(column) for column in zip(*part, strict=True)]
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    growth = sum(late[:2]) / sum(early[:2]) - 1
    print(
        f"From the second quarter to the last: {sum(early[:2]):.0f} to {sum(late[:2]):.0f} MB"
        f" ({growth:+.1%}), and {early[2]:.0f} to {late[2]:.0f} threads."
    )
    return growth > MAX_MEMORY_GROWTH or late[2] > early[2] or late[3] > early[3]


if __name__ == "__main__":
    sys.exit(main())
