"""Reading time against `pandas.read_csv` with date parsing, in CPU seconds (best of three)."""

import io
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.domain.read_options import ReadOptions

ROW_COUNT = 1_000_000
TIME_FORMATS = {
    "ISO 8601": "%Y-%m-%d %H:%M:%S",
    "ISO 8601 with offset": "%Y-%m-%dT%H:%M:%S+00:00",
    "month first": "%m/%d/%Y %H:%M",
}


def generate_files():
    numbers = np.random.default_rng(0).normal(500, 100, (ROW_COUNT, 3)).round(2)
    table = pd.DataFrame(numbers, columns=["load", "price", "wind"])
    times = pd.date_range("2000-01-01", periods=ROW_COUNT, freq="15min")
    for name, time_format in TIME_FORMATS.items():
        content = table.set_index(times.strftime(time_format).rename("time")).to_csv().encode()
        yield f"{ROW_COUNT:,} rows, {name}", content
    prices = Path(os.environ.get("CASTCLAW_TEST_DATA", "../shared/data")) / "epf" / "NP.csv"
    if prices.exists():
        yield prices.name, prices.read_bytes()


def read_with_pandas(content):
    return pd.read_csv(io.BytesIO(content), parse_dates=[0])


def measure_cpu_seconds(function):
    durations = []
    for _ in range(3):
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return min(durations)


def main():
    for name, content in generate_files():
        castclaw_seconds = measure_cpu_seconds(partial(read_dataset, content, name, ReadOptions()))
        pandas_seconds = measure_cpu_seconds(partial(read_with_pandas, content))
        print(
            f"{name}: {castclaw_seconds:.2f} s, pandas {pandas_seconds:.2f} s,"
            f" ratio {castclaw_seconds / pandas_seconds:.2f}"
        )


if __name__ == "__main__":
    main()
