"""Accuracy, coherence and bands at every level of a hierarchy, after one default run.

python -m tests.benchmarks.hierarchy [tourism] [pasta] [--earlier N] [--projects DIRECTORY]

The last horizon of each set is the test. `--earlier N` tests N horizons before it, for tuning.
Bottom-up is the same run's recipe without reconciliation.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import castclaw_gui as castclaw
from castclaw_gui.context.stored_calendars import load_calendars
from castclaw_gui.domain.planning.hierarchy import get_hierarchy
from castclaw_gui.forecasting.evaluation.metrics import compute_pinball_loss
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.panel.ensemble.composition import load_ensemble
from castclaw_gui.panel.ensemble.inputs import create_ensemble_inputs
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results
from tests.benchmarks.runs import DATA, parse_options, print_results

SETS = {"tourism": "hierarchy_tourismlarge", "pasta": "pasta_items"}
DECILE_NAMES = [f"q{level}" for level in range(10, 100, 10)]


def run_forecast(entry, earlier_count, path):
    """Forecast the set `entry` into `path` unless it exists. Return the actuals, by series."""
    table = pd.read_csv(DATA / "panels" / f"{entry['name']}.csv.gz")
    times, horizon = np.unique(table["time"]), entry["horizon"]
    test_times = times[len(times) - (earlier_count + 1) * horizon :][:horizon]
    table, known = table[table["time"] <= test_times[-1]], entry.get("known", [])
    is_test = table["time"] >= test_times[0]
    if not path.exists():
        visible = table.assign(value=table["value"].mask(is_test)) if known else table[~is_test]
        task = {"target": "value", "by": entry["by"], "horizon": horizon, "known": known or None}
        castclaw.forecast(visible, project=path, llm="off", **task).project.close()
    return table[is_test].pivot(index=entry["by"], columns="time", values="value")


def compute_bottom_up(state):
    """Return the forecast of each series by step, without reconciliation."""
    built = state.find_last_event(ev.EnsembleBuilt).payload
    calendars = load_calendars(state)
    panel = Panel(state.task, Evaluator(state.task, state.dataset, calendars))
    ensemble = load_ensemble(state, create_ensemble_inputs(panel, state), built.runs, ())
    return ensemble.compose_point(built.recipe)[:, -1]


def score_level(project, results, level, series_actual, series_bottom_up):
    """Return the scores of `level`, whose forecasts are read through a query."""
    table = project.query(group_by=list(level.dimensions))
    actual = level.sum_series(series_actual)
    point = table["value"].to_numpy().reshape(actual.shape)
    bands = table[DECILE_NAMES].to_numpy().reshape(*actual.shape, -1)
    bottom_up = level.sum_series(series_bottom_up)
    volume, is_observed = np.nansum(np.abs(actual)), ~np.isnan(actual)
    error, bottom_up_error = (np.nansum(np.abs(actual - p)) / volume for p in (point, bottom_up))
    return {
        "Nodes": level.node_count,
        "WAPE": error,
        "Bottom-up": bottom_up_error,
        "Ratio": error / bottom_up_error,
        "80% band held": ((bands[..., 0] <= actual) & (actual <= bands[..., -1]))[
            is_observed
        ].mean(),
        "Scaled quantile loss": 2 * np.nansum(compute_pinball_loss(actual, bands)) / volume,
        "Incoherence": np.abs(point - level.sum_series(results.final)).max() / point.max(),
    }


def main():
    def add_arguments(parser):
        parser.add_argument("--earlier", type=int, default=0)
        parser.add_argument("--projects", type=Path, help="a directory that caches the projects")

    options = parse_options(__doc__, list(SETS), add_arguments)
    entries = {e["name"]: e for e in json.loads((DATA / "panels" / "manifest.json").read_text())}
    for section in options.sections:
        with tempfile.TemporaryDirectory() as scratch_directory:
            directory = Path(options.projects or scratch_directory)
            path = directory / f"{section}-{options.earlier}.castclaw"
            actuals = run_forecast(entries[SETS[section]], options.earlier, path)
            with castclaw.Project.open(path) as project:
                results = load_series_results(project.state)
                actual = actuals.loc[list(results.parts.keys)].to_numpy()
                levels = get_hierarchy(results.parts).levels
                arrays = actual, compute_bottom_up(project.state)
                scores = {n.name: score_level(project, results, n, *arrays) for n in levels}
                tests = project.state.list_events(ev.EnsembleRevisionTested)
                print(*(event.payload.text for event in tests), sep="\n")
        table = pd.DataFrame(scores).T
        is_coherent, node_count = table.pop("Incoherence").max() < 1e-9, int(table["Nodes"].sum())
        table.loc["Mean of the levels"] = means = table.drop(columns="Nodes").mean()
        print_results(
            f"{section}, {node_count} nodes",
            table,
            ("every node is the sum of its series", is_coherent),
            ("within 1% of bottom-up, or better, at every level", table["Ratio"].max() <= 1.01),
            ("the bands hold 75 to 85%", 0.75 <= means["80% band held"] <= 0.85),
        )


if __name__ == "__main__":
    main()
