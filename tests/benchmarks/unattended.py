"""Replays mornings with three vendors and weather, by `castclaw update PROJECT` alone.

python -m tests.benchmarks.unattended [--mornings 30] [--models NAME,...] [--keep DIRECTORY]

The prices are Germany's of 2017, and the vendors three published models' forecasts of them. The
weather is Berlin's observed daily temperature, which stands in for a forecast. Each morning's
files are checked against the source tables, without CastClaw's readers.
"""

import json
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pypdf import PdfReader
from python_calamine import CalamineWorkbook

from tests.benchmarks.runs import CASTCLAW, DATA, parse_options, print_results
from tests.morning_files import VENDORS, list_setup_arguments, write_morning

ZONE, FIRST_DAY = "Europe/Berlin", pd.Timestamp("2017-10-16")
VENDOR_COLUMNS = dict(zip(("DNN 1", "LEAR 56", "LEAR 1456"), VENDORS, strict=True))
OMISSIONS = {3: ["acme"], 7: ["prices"], 18: ["weather"], 21: ["borealis", "cirrus"]}
"""By morning, the files that do not arrive. Those of a vendor come with the next morning's."""
SKIPPED_MORNING = 25
"""The scheduler does not run, so the next morning finds two files of each source."""
OUTPUTS = {
    "--out": "bid_{date}.csv",
    "--brief": "brief_{date}.pdf",
    "--pdf": "report_{date}.pdf",
    "--xlsx": "report_{date}.xlsx",
    "--report-json": "report_{date}.json",
}
JUDGEMENT_CODES = {"escalation", "drift"}
"""These depend on the forecast's errors, so they are counted but not prescribed."""


def load_market():
    """Return the hourly table in local time. The source has one value for the repeated hour."""
    table = pd.read_csv(DATA / "epf_forecasts/DE.csv", index_col=0, parse_dates=True)
    weather = pd.read_csv(
        DATA / "exports/openmeteo_daily.csv", skiprows=3, index_col=0, parse_dates=True
    )
    times = pd.date_range("2017-04-01", "2017-12-31", freq="h", tz=ZONE)
    local_times, names = times.tz_localize(None), {"Real price": "price", **VENDOR_COLUMNS}
    table = table.loc[local_times, list(names)].rename(columns=names).set_axis(times)
    table["temperature"] = weather.loc[
        local_times.normalize(), "temperature_2m_mean (°F)"
    ].to_numpy()
    return table.round(2)


def run_castclaw(directory, *arguments):
    process = subprocess.run(
        [*CASTCLAW, *arguments, "--json"], cwd=directory, capture_output=True, text=True
    )
    if not process.stdout:
        raise SystemExit(process.stderr[-3000:])
    return process.returncode, json.loads(process.stdout)


def list_expected_codes(morning, actual):
    omitted = OMISSIONS.get(morning, ())
    codes = ["late_vendor" if name in VENDORS else "stale_source" for name in omitted]
    codes += ["missing_data"] * ("prices" in OMISSIONS.get(morning - 1, ()))
    return sorted(codes + ["clock_change"] * (len(actual) != 24))


def list_faults(paths, actual):
    """Return what is wrong with one morning's outputs, which should cover the times of `actual`."""
    day = f"{actual.index[0]:%Y-%m-%d}"
    if sorted(p.name for p in paths) != sorted(n.format(date=day) for n in OUTPUTS.values()):
        return [f"the outputs are {[path.name for path in paths]}"]
    csv_path, brief_path, pdf_path, xlsx_path, json_path = (
        paths[0].with_name(name.format(date=day)) for name in OUTPUTS.values()
    )
    bid = pd.read_csv(csv_path)
    workbook = CalamineWorkbook.from_path(xlsx_path)
    sheets = (
        workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in workbook.sheet_names
    )
    cells = [cell for sheet in sheets for row in sheet for cell in row if isinstance(cell, float)]
    numbers = []
    json.loads(json_path.read_bytes(), parse_float=lambda text: numbers.append(float(text)))
    brief, report = (
        "".join(p.extract_text() for p in PdfReader(path).pages) for path in (brief_path, pdf_path)
    )
    spellings = day, f"{actual.index[0].day} {actual.index[0]:%b}"

    def has_bid(values):
        return (
            np.abs(np.subtract.outer(bid["price"].to_numpy(), values)).min(axis=1) < 0.011
        ).all()

    checks = {
        "the bid's headings": list(bid) == ["time", "price"],
        "the bid's times": list(bid["time"]) == list(map(str, actual.index)),
        "the bid's precision": bid["price"].round(2).equals(bid["price"])
        and bid["price"].notna().all(),
        "the workbook's values": has_bid(cells),
        "the JSON report's values": has_bid(numbers),
        "the brief's day": any(spelling in brief for spelling in spellings),
        "the report's day": any(spelling in report for spelling in spellings),
    }
    return [name for name, is_right in checks.items() if not is_right]


def replay_mornings(directory, morning_count, model_arguments):
    market, inbox, outbox = load_market(), directory / "in", directory / "out"
    inbox.mkdir()
    outbox.mkdir()
    write_morning(inbox, market, FIRST_DAY, is_first=True)
    outputs = [part for option, name in OUTPUTS.items() for part in (option, f"out/{name}")]
    setup = [*list_setup_arguments(zone=ZONE), *model_arguments, *outputs, "--shape", "input"]
    run_castclaw(directory, *setup, "--project", "p.castclaw")
    rows, faults, delivered = [], [], {}
    for morning in range(1, morning_count + 1 + (morning_count >= SKIPPED_MORNING)):
        day = FIRST_DAY + pd.Timedelta(morning, "D")
        late_vendors = set(OMISSIONS.get(morning - 1, ())) & set(VENDORS)
        punctual_sources = {"prices", "weather", *VENDORS} - late_vendors
        write_morning(inbox, market, day - pd.Timedelta(1, "D"), omitted=punctual_sources)
        write_morning(inbox, market, day, omitted=OMISSIONS.get(morning, ()))
        if morning == SKIPPED_MORNING:
            continue
        start_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        status, result = run_castclaw(directory, "update", "p.castclaw", "--llm", "off")
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_seconds
        today, paths = market.loc[f"{day:%Y-%m-%d}"], list(map(Path, result["outputs"]))
        codes = [alert["code"] for alert in result["alerts"]]
        new_faults = list_faults(paths, today["price"])
        if sorted(c for c in codes if c not in JUDGEMENT_CODES) != list_expected_codes(
            morning, today
        ):
            new_faults.append(f"the alerts are {codes}")
        if status != (4 if set(codes) - {"clock_change"} else 0):
            new_faults.append(f"the exit status is {status}")
        faults += [f"{day:%Y-%m-%d}: {fault}" for fault in new_faults]
        delivered |= {path: path.read_bytes() for path in paths}
        bid = pd.read_csv(outbox / f"bid_{day:%Y-%m-%d}.csv")["price"].to_numpy()
        forecasts = today[list(VENDORS)].assign(mean=today[list(VENDORS)].mean(axis=1), bid=bid)
        errors = forecasts.sub(today["price"], axis=0).abs().mean()
        counts = {code: float(code in codes) for code in sorted(JUDGEMENT_CODES)}
        rows.append({**errors.add_prefix("MAE, "), **counts, "CPU seconds": seconds})
        print(day.date(), status, codes, new_faults, round(errors["bid"], 2), flush=True)
    faults += [
        f"{p.name} was changed later" for p, old in delivered.items() if p.read_bytes() != old
    ]
    if not run_castclaw(directory, "verify", "p.castclaw")[1]["verified"]:
        faults.append("the project does not verify")
    return pd.DataFrame(rows), faults


def main():
    def add_arguments(parser):
        parser.add_argument("--mornings", type=int, default=30)
        parser.add_argument("--models", help="by default, all that suit the series")
        parser.add_argument("--keep", type=Path, help="an empty directory to work in")

    options = parse_options(__doc__, [], add_arguments, needs_chronos=False)
    model_arguments = ["--models", options.models] * bool(options.models)
    with tempfile.TemporaryDirectory() as directory:
        table, faults = replay_mornings(
            options.keep or Path(directory), options.mornings, model_arguments
        )
    print_results(
        f"{len(table)} mornings",
        table.mean().to_frame("mean"),
        ("every output, alert and exit status is right", not faults),
    )
    print(*faults, sep="\n")


if __name__ == "__main__":
    main()
