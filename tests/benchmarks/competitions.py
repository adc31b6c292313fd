"""Whole default runs on the competitions' panels, each forecasting its last `horizon` steps.

python -m tests.benchmarks.competitions [SET ...] [--peer-python P] [--peer-set SET]

With --peer-python, AutoGluon also forecasts --peer-set.
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import castclaw_gui as castclaw
from tests.benchmarks.runs import DATA, parse_options, print_results, run_command

PANELS = DATA / "panels"
MIN_SPEED_RATIO, MAX_PEER_ERROR_RATIO = 3, 1.02


def split_panel(entry):
    """Return the training and test rows. The test rows keep their known covariates in the first."""
    table = pd.read_csv(PANELS / f"{entry['name']}.csv.gz", parse_dates=["time"])
    is_test = table["time"] >= np.unique(table["time"])[-entry["horizon"]]
    training = table.assign(value=table["value"].mask(is_test))
    return training if "known" in entry else training[~is_test], table[is_test]


def score_forecast(entry, training, test, forecast):
    """Return the MASE and the 80% band's coverage. A series with a scale of 0 has no MASE."""
    keys = entry["by"]
    changes = training.groupby(keys)["value"].diff(entry["season"]).abs()
    scales = training.assign(change=changes).groupby(keys)["change"].mean()
    forecast = forecast.assign(time=pd.to_datetime(forecast["time"]))
    cells = test.dropna(subset="value").merge(forecast, "left", on=[*keys, "time"])
    if missing_count := cells["forecast"].isna().sum():
        raise SystemExit(f"{entry['name']}: {missing_count} test rows have no forecast")
    cells["error"] = (cells["value"] - cells["forecast"]).abs()
    mase = (cells.groupby(keys)["error"].mean() / scales[scales > 0]).mean()
    return {
        "MASE": mase,
        "Ratio to reference": mase / entry.get("reference", {}).get("mase", np.nan),
        "80% band held": cells["value"].between(cells["q10"], cells["q90"]).mean(),
    }


def forecast_with_castclaw(entry, training):
    options = {name: entry[name] for name in ("by", "horizon", "known") if name in entry}
    result = castclaw.forecast(training, target="value", country="none", llm="off", **options)
    return result.to_frame()


def forecast_with_peer(entry, training, options):
    script = options.peer_script.with_name("autogluon_panel_peer.py")
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = (str(Path(directory) / name) for name in ("in.csv", "out.csv"))
        training.to_csv(input_path, index=False)
        arguments = [input_path, "--horizon", str(entry["horizon"]), "--out", output_path]
        run_command([str(options.peer_python), str(script), *arguments])
        return pd.read_csv(output_path)


def measure_run(entry, forecast_panel, *arguments):
    training, test = split_panel(entry)
    start_time = time.perf_counter()
    forecast = forecast_panel(entry, training, *arguments)
    seconds = time.perf_counter() - start_time
    return score_forecast(entry, training, test, forecast) | {"Seconds": seconds}


def main():
    entries = {e["name"]: e for e in json.loads((PANELS / "manifest.json").read_text())}

    def add_arguments(parser):
        names = [name for name, entry in entries.items() if entry["by"] == ["series"]]
        parser.add_argument("--peer-set", choices=names, default=names[0])

    options = parse_options(__doc__, list(entries), add_arguments, needs_chronos=False)
    rows = {name: measure_run(entries[name], forecast_with_castclaw) for name in options.sections}
    table, verdicts = pd.DataFrame(rows).T, []
    if len(scored := table.dropna(subset="Ratio to reference")):
        ratios, coverage = scored["Ratio to reference"], scored["80% band held"].mean()
        mean_ratio = np.exp(np.log(ratios).mean())
        verdicts = [
            (f"the ratios' geometric mean, {mean_ratio:.3f}, is at most 1", mean_ratio <= 1),
            ("no ratio is above 1.1", ratios.max() <= 1.1),
            (f"their bands hold 77 to 83%: {coverage:.1%}", 0.77 <= coverage <= 0.83),
        ]
    print_results("Competition sets", table, *verdicts)
    if options.peer_python:
        entry = entries[options.peer_set]
        result = rows.get(options.peer_set) or measure_run(entry, forecast_with_castclaw)
        peer_result = measure_run(entry, forecast_with_peer, options)
        print_results(
            f"{options.peer_set}, beside the peer",
            pd.DataFrame({"CastClaw": result, "AutoGluon": peer_result}).T,
            (
                f"at least {MIN_SPEED_RATIO} times as fast",
                MIN_SPEED_RATIO * result["Seconds"] <= peer_result["Seconds"],
            ),
            (
                f"MASE at most {MAX_PEER_ERROR_RATIO} times the peer's",
                result["MASE"] <= MAX_PEER_ERROR_RATIO * peer_result["MASE"],
            ),
        )


if __name__ == "__main__":
    main()
