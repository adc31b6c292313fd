"""Times a morning's work in the window, on the last horizons of real series.

python -m tests.benchmarks.window_mornings [SERIES ...] [--mornings 8]

After a default run, each morning has an update from the whole file, an override and, if the series
has a covariate, a what-if. Each is timed until the agent and every pane are idle.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from castclaw_gui.forecasting.onnx import model_store
from tests.benchmarks.runs import DATA, parse_options, print_results

SERIES = {
    "nord-pool": ("epf/NP.csv", "OT", 24, "hours", "Wind power forecast"),
    "france": ("epf/FR.csv", "OT", 24, "hours", "System load forecast"),
    "vic_elec": ("suite/vic_elec.csv", "target", 24, "hours", "temperature"),
    "etth1": ("suite/etth1.csv", "target", 24, "hours", None),
    "germany_solar": ("suite/germany_solar.csv", "target", 14, "days", None),
    "us_gasoline": ("suite/us_gasoline.csv", "target", 13, "weeks", None),
}
"""The file, the target, the horizon and its unit, and the covariate of the what-if."""
SKIPPED_HORIZON_COUNT = 30
"""The files end around Christmas, when each day needs a validation on earlier holidays."""
TARGET_SECONDS = {"An update": 1, "An override": 0.2, "A what-if": 1}
PAUSE_SECONDS = 1.5
"""Between two actions, as an analyst reads the result."""


def measure_mornings(user, path, series, morning_count):
    """Return the seconds of each action, with a row for each morning."""
    from tests.desktop import wait_until

    file, target, horizon, unit, covariate = series
    table, rows = pd.read_csv(DATA / file), []

    def measure_action(action, *arguments):
        resume_time = time.perf_counter() + PAUSE_SECONDS
        wait_until(lambda: time.perf_counter() > resume_time)
        version_count, start_time = len(user.state.versions), time.perf_counter()
        action(*arguments)
        user.wait_until_idle()
        return user.idle_time - start_time, len(user.state.versions) > version_count

    def measure_change(action, *arguments):
        seconds, has_new_version = measure_action(action, *arguments)
        assert has_new_version, user.chat_text
        return seconds

    def write_file(morning):
        end = len(table) - (SKIPPED_HORIZON_COUNT + morning_count - morning) * horizon
        table[:end].assign(**{target: table[target][: end - horizon]}).to_csv(path, index=False)

    write_file(0)
    measure_action(user.window.close_project)
    measure_action(user.drop_files, path)
    measure_change(user.type_message, f"forecast {target} for the next {horizon} {unit}")
    for morning in range(1, morning_count + 1):
        write_file(morning)
        row = {"An update": measure_change(user.trigger_action, "Refresh every source")}
        override = f"raise the next {horizon} {unit} by 2%"
        row["An override"] = measure_change(user.type_message, override)
        if covariate:
            what_if = f"what if {covariate} is 5% higher?"
            row["A what-if"] = measure_change(user.type_message, what_if)
        rows.append(row)
    return pd.DataFrame(rows)


def main():
    options = parse_options(
        __doc__, SERIES, lambda parser: parser.add_argument("--mornings", type=int, default=8)
    )
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(model_store.get_model_path("chronos-2").parent, Path(directory, "models"))
        os.environ["CASTCLAW_HOME"] = directory
        from castclaw_gui.ui.launch import start_application
        from tests.desktop import WindowDriver

        user = WindowDriver(start_application("off"))
        sys.excepthook = sys.__excepthook__
        seconds = {
            name: measure_mornings(
                user, Path(directory, f"{name}.csv"), SERIES[name], options.mornings
            )
            for name in options.sections
        }
        user.window.close()
    medians, maxima = (
        pd.DataFrame({name: table.agg(function) for name, table in seconds.items()}).T
        for function in ("median", "max")
    )
    print_results("The slowest morning, in seconds", maxima)
    verdicts = [
        (f"{action}, {name}: within {TARGET_SECONDS[action]} s", value <= TARGET_SECONDS[action])
        for (name, action), value in medians.stack().dropna().items()
    ]
    print_results("The median morning, in seconds", medians, *verdicts)


if __name__ == "__main__":
    main()
