"""Times each feature through the command line, the API and the window, on inputs of three sizes.

python -m tests.benchmarks.features [command-line] [api] [window] [--sizes SIZE...]
    [--features TEXT...] [--targets] [--seed N] [--peer-python P]

The inputs are new for each seed. Chronos-2 takes part if it is installed. The peer forecasts the
same files. A step that later ones depend on, such as the first run, is timed in any selection.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd

from castclaw_gui.forecasting.onnx import model_store
from tests.benchmarks.runs import CASTCLAW, get_peer_command, parse_options, print_results
from tests.benchmarks.speed import measure_command
from tests.synthetic import generate_product_sales, generate_series, write_csv

SIZES = {"small": (1_000, 25), "usual": (30_000, 100), "ten-times": (300_000, 1_000)}
"""Hourly rows of one series, and the number of weekly series."""
REQUEST = "forecast load for the next 24 hours"
MESSAGES = {
    "A constraint": "never above 640",
    "A hypothesis, refuted early": "I think evenings run 5% higher",
    "A hypothesis, on all windows": "I think mornings run high",
    "An override": "cut tomorrow by 5%",
    "A question": "why the peak?",
    "The drivers": "what drives the forecast?",
    "The leaderboard": "show the leaderboard",
    "A what-if": "what if it is 5 degrees colder?",
}
TRACK_RECORD_MESSAGE = "how wrong were you yesterday?"
EXPORTS = {"The brief": "brief.pdf", "The PDF": "pdf.pdf", "The workbook": "xlsx.xlsx"}
"""Each file's stem is its option."""
TARGET_SECONDS = {
    "command-line": {"`verify`": 3, "A backtest of 14 days": 5, "An override": 1},
    "window": {"A constraint": 0.2, "An override": 0.2, "A what-if": 1, "An update": 1},
}
SMALL_ONLY_TARGETS = ("A backtest of 14 days",)


class Step(NamedTuple):
    """A feature to time. `run` may return a dict of figures, which replace its duration."""

    name: str
    run: Callable[[], object]
    is_required: bool = False


def write_inputs(directory, seed, row_count, series_count):
    directory.mkdir()
    table = generate_series(seed, "h", row_count + 48, noise="both")
    noise = np.random.default_rng(seed).normal(0, 5, (2, len(table)))
    plan = table.pop("plan")
    vendors = pd.DataFrame({"Vendor A": plan + noise[0], "Vendor B": plan + 2 * noise[1]})
    today, tomorrow = (table[:-n].assign(load=table["load"][: -n - 24]) for n in (48, 24))
    generate_product_sales(seed, series_count).to_csv(directory / "shops.csv", index=False)
    return SimpleNamespace(
        directory=directory,
        row_count=row_count,
        today=write_csv(today, directory / "load-1.csv"),
        tomorrow=write_csv(tomorrow, directory / "load-2.csv"),
        third_day=write_csv(table, directory / "load-3.csv"),
        vendors=write_csv(vendors[:-48], directory / "vendors.csv"),
        shops=directory / "shops.csv",
    )


def iter_command_line_steps(files, options):
    project, output_path = files.directory / "p.castclaw", files.directory / "out.csv"

    def build_command(*arguments):
        has_llm_option = arguments[0] in ("interpret", "forecast", "backtest", "say", "update")
        return [*CASTCLAW, *map(str, arguments), *(["--llm", "off"] * has_llm_option)]

    def run_process(command):
        process = subprocess.run(command, capture_output=True, text=True)
        # With 4, an unattended update has finished and raised an alert.
        assert process.returncode in (0, 4), (command, process.stdout, process.stderr)

    def create_step(name, *arguments):
        return Step(name, partial(run_process, build_command(*arguments)))

    def measure_first_run():
        arguments = "forecast", files.today, REQUEST, "--project", project, "--events"
        usage = measure_command(build_command(*arguments))
        return {
            "The first forecast": usage["First forecast, s"],
            "A whole run": usage["Whole run, s"],
            "Its peak MB": usage["Peak MB"],
        }

    def measure_unattended_update():
        brief_pattern = files.directory / "brief_{date}.pdf"
        run_process(build_command("routine", project, "--brief", brief_pattern))
        command = build_command("update", project, files.third_day)
        return measure_step(Step("An unattended update", partial(run_process, command)))

    yield create_step("`--help`", "--help")
    yield create_step("Reading the file", "inspect", files.today)
    yield create_step("`interpret`", "interpret", files.today, REQUEST)
    yield Step("A whole run", measure_first_run, is_required=True)
    if options.peer_python:
        task = [files.today, "--target", "load", "--horizon", 24, "--known", "temperature"]
        command = [*get_peer_command(options), *map(str, task), "--out", str(output_path)]
        yield Step("AutoGluon's run, on one window", partial(run_process, command))
    for name, message in MESSAGES.items():
        yield create_step(name, "say", project, message)
    scenario_arguments = "--scenario", "Cold", "--what-if", "temperature-8"
    yield create_step("A named scenario", "say", project, *scenario_arguments)
    yield create_step("An SQL query", "say", project, "--sql", "SELECT avg(load) FROM data")
    yield create_step("An update", "update", project, files.tomorrow)._replace(is_required=True)
    yield create_step("The track record", "say", project, TRACK_RECORD_MESSAGE)
    for name, file_name in EXPORTS.items():
        path = files.directory / file_name
        yield create_step(name, "report", project, f"--{path.stem}", path)
    yield create_step("`verify`", "verify", project)
    yield create_step("`verify --full`", "verify", project, "--full")
    yield Step("An unattended update", measure_unattended_update)
    if files.row_count > 2 * 365 * 24:
        yield create_step("A weather replay", "say", project, "--replay-weather")
    vendor_arguments = "--prior", files.vendors, *(f"--prior-column=Vendor {n}" for n in "AB")
    yield create_step("Two vendors", "forecast", files.today, REQUEST, *vendor_arguments)
    yield create_step("A backtest of 14 days", "backtest", files.today, REQUEST, "--windows", 14)
    panel_arguments = "--by", "sku", "--target", "units", "--horizon", 13, "--out", output_path
    yield create_step("Many series", "forecast", files.shops, *panel_arguments)
    if options.peer_python:
        names = {"sku": "series", "week": "time", "units": "value"}
        table = pd.read_csv(files.shops, usecols=list(names)).rename(columns=names)
        table.to_csv(peer_path := files.directory / "peer-shops.csv", index=False)
        script = options.peer_script.with_name("autogluon_panel_peer.py")
        command = [options.peer_python, script, peer_path, "--horizon", "13", "--out", output_path]
        yield Step("AutoGluon on many series", partial(run_process, command))


def iter_api_steps(files, _):
    from castclaw_gui import Project

    with Project(files.directory / "api.castclaw", llm="off") as project:
        yield Step("A whole run", partial(project.forecast, files.today, REQUEST), is_required=True)
        for name, message in MESSAGES.items():
            yield Step(name, partial(project.send, message))
        yield Step("An update", partial(project.update, files.tomorrow), is_required=True)
        yield Step("The track record", partial(project.send, TRACK_RECORD_MESSAGE))
        for name, file_name in EXPORTS.items():
            path = files.directory / file_name
            yield Step(name, partial(project.export, **{path.stem: path}))
        yield Step("`verify`", project.verify)


def iter_window_steps(files, options):
    user, panes = options.user, options.user.workspace

    def run_action(action, *arguments):
        start_time = time.perf_counter()
        action(*arguments)
        user.wait_until_idle()
        return user.idle_time - start_time

    def create_step(name, action, *arguments, is_required=False):
        return Step(name, lambda: {name: run_action(action, *arguments)}, is_required)

    def measure_export(name, menu_text, file_name):
        user.trigger_action(menu_text)
        if name == "The brief":
            user.submit_form()
        figures = measure_step(create_step(name, user.choose_file, files.directory / file_name))
        assert (files.directory / file_name).exists(), user.chat_text
        return figures

    def visit_tabs():
        for index in [*range(panes.tabs.count()), panes.tabs.indexOf(panes.forecast)]:
            if panes.tabs.isTabVisible(index):
                user.open_tab(panes.tabs.widget(index))

    def measure_opening():
        project = user.window.path
        run_action(user.window.close_project)
        return measure_step(create_step("Opening the project", user.drop_files, project))

    def measure_many_series():
        run_action(user.window.close_project)
        run_action(user.drop_files, files.shops)
        run_action(user.click_button, "Every sku")
        message = "forecast units for the next 13 weeks"
        figures = measure_step(create_step("Many series", user.type_message, message))
        assert user.state.stop_event, user.chat_text
        return figures

    run_action(user.window.close_project)
    source = shutil.copy(files.today, files.directory / "load.csv")
    yield create_step("Reading the file", user.drop_files, source, is_required=True)
    yield create_step("A whole run", user.type_message, REQUEST, is_required=True)
    assert user.state.stop_event, user.chat_text
    yield create_step("Every tab", visit_tabs)
    for name, message in MESSAGES.items():
        yield create_step(name, user.type_message, message)
        assert not user.state.pending, user.chat_text
    shutil.copy(files.tomorrow, source)
    yield create_step("An update", user.trigger_action, "Refresh every source", is_required=True)
    yield create_step("The track record", user.open_tab, panes.track_record)
    for name, menu_text, file_name in (
        ("The brief", "Export the brief", "window-brief.pdf"),
        ("The PDF", "report as PDF", "window.pdf"),
        ("The workbook", "report as PDF", "window.xlsx"),
    ):
        yield Step(name, partial(measure_export, name, menu_text, file_name))
    yield create_step("`verify`", user.trigger_action, "Verify the project")
    yield Step("Opening the project", measure_opening)
    yield Step("Many series", measure_many_series)


SECTIONS = {
    "command-line": iter_command_line_steps,
    "api": iter_api_steps,
    "window": iter_window_steps,
}


def measure_step(step):
    start_time = time.perf_counter()
    result = step.run()
    return result if isinstance(result, dict) else {step.name: time.perf_counter() - start_time}


def measure_section(section, size, files, options):
    def is_selected(name):
        if options.targets:
            return name in TARGET_SECONDS.get(section, {}) and has_target(name, size)
        return any(text.casefold() in name.casefold() for text in options.features)

    figures = {}
    for step in SECTIONS[section](files, options):
        if step.is_required or is_selected(step.name):
            figures |= measure_step(step)
    return figures


def has_target(name, size):
    return size == "small" or (size == "usual" and name not in SMALL_ONLY_TARGETS)


def check_targets(section, table):
    for name, limit in TARGET_SECONDS.get(section, {}).items():
        for size in table:
            if name in table.index and has_target(name, size):
                yield f"{name}, {size}: within {limit} s", table.loc[name, size] <= limit
    if {"usual", "ten-times"} <= set(table):
        growth = table["ten-times"] / table["usual"]
        yield "ten times the rows take at most three times as long", growth["A whole run"] <= 3
        if "Its peak MB" in table.index:
            yield "and at most twice the memory", growth["Its peak MB"] <= 2
    if "`--help`" in table.index:
        yield "`--help` answers within 0.3 s", table.loc["`--help`"].median() <= 0.3
    if section == "command-line" and "Reading the file" in table.index and "small" in table:
        yield "`inspect` answers within 1 s", table.loc["Reading the file", "small"] <= 1


def add_arguments(parser):
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument(
        "--features", nargs="+", default=[""], metavar="TEXT", help="those whose name contains one"
    )
    selection.add_argument("--targets", action="store_true", help="those that have a time limit")


def main():
    options = parse_options(__doc__, SECTIONS, add_arguments, needs_chronos=False)
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as name:
        models, directory = model_store.get_model_path("chronos-2").parent, Path(name)
        if models.exists():
            shutil.copytree(models, directory / "models")
        os.environ["CASTCLAW_HOME"] = name
        print(
            f"Seed {options.seed}; installed models:"
            f" {', '.join(model_store.list_model_names()) or 'none'}."
        )
        files = {s: write_inputs(directory / s, options.seed, *SIZES[s]) for s in options.sizes}
        subprocess.run([*CASTCLAW, "inspect", files[options.sizes[0]].today], capture_output=True)
        for section in options.sections:
            if section == "window":
                from castclaw_gui.ui.launch import start_application
                from tests.desktop import WindowDriver

                options.user = WindowDriver(start_application("off"))
                sys.excepthook = sys.__excepthook__
            table = pd.DataFrame(
                {size: measure_section(section, size, files[size], options) for size in files}
            )
            title = f"Seconds through the {section.replace('-', ' ')}"
            print_results(title, table, *check_targets(section, table))
        if "window" in options.sections:
            options.user.window.close()


if __name__ == "__main__":
    main()
