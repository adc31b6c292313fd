"""Times a whole default run on 10,000 synthetic weekly series of three years, with promotions.

python -m tests.benchmarks.large_panel [--project PATH]
"""

import tempfile
from pathlib import Path

import pandas as pd

from tests.benchmarks.runs import CASTCLAW, parse_options, print_results
from tests.benchmarks.speed import measure_command
from tests.synthetic import generate_product_sales

SERIES_COUNT, HORIZON = 10_000, 13
LIMIT_SECONDS, LIMIT_MEGABYTES = 600, 4000


def create_large_project(path):
    """Forecast 100 products in 100 stores into the project `path`, and return the run's usage."""
    table = generate_product_sales(100, SERIES_COUNT, ahead=HORIZON)
    stores, products = divmod(table.pop("sku").astype(int), 100)
    table["store"], table["product"] = "S" + stores.astype(str), "P" + products.astype(str)
    with tempfile.TemporaryDirectory() as directory:
        table.to_csv(source := Path(directory) / "sales.csv", index=False)
        task = f"--by store --by product --target units --horizon {HORIZON} --llm off".split()
        outputs = ["--project", str(path), "--out", str(source.with_name("forecast.csv"))]
        return measure_command([*CASTCLAW, "forecast", str(source), *task, *outputs])


def main():
    def add_arguments(parser):
        parser.add_argument("--project", type=Path, help="where to keep the project")

    options = parse_options(__doc__, [], add_arguments)
    with tempfile.TemporaryDirectory() as directory:
        usage = create_large_project(options.project or Path(directory) / "large.castclaw")
    print_results(
        f"{SERIES_COUNT:,} weekly series",
        pd.DataFrame({"CastClaw": usage}).T[["Whole run, s", "Peak MB"]],
        (f"within {LIMIT_SECONDS} s", usage["Whole run, s"] <= LIMIT_SECONDS),
        (f"within {LIMIT_MEGABYTES:,} MB", usage["Peak MB"] <= LIMIT_MEGABYTES),
    )


if __name__ == "__main__":
    main()
