"""The options of `castclaw query`."""

import argparse
from pathlib import Path

from castclaw_gui.cli.argument_groups import NUMBER_TYPE, PERIODS

AGGREGATES = ("sum", "mean", "min", "max", "range", "energy")
QUERY_PERIODS = (*PERIODS, "fiscal_quarter", "fiscal_year", "horizon")
SCORES = ("mae", "rmse", "mse", "mape", "smape", "wape", "bias", "coverage")
SIDES = ("above", "below")
REVIEWS = (
    "leaderboard", "removal", "track_record", "overrides", "changes", "accuracy", "exceptions",
)  # fmt: skip


def add_query_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of `castclaw query` to `parser`."""
    add = parser.add_argument
    add("--measure", metavar="NAME", action="append", help="forecast (default), actual, a column…")
    add("--version", metavar="v2", help="the id or name of a version other than the active one")
    add("--out", type=Path, metavar="CSV", help="write the table")
    add("--decimals", type=int, metavar="N", help="round each figure")

    add = parser.add_argument_group("selection").add_argument
    add("--from", dest="from_", metavar="TIME", help="the first time, day or month")
    add("--to", metavar="TIME", help="the last time, day or month, which is included")
    add("--hours", metavar="8-20", help="local hours, up to but not including the second")
    add("--weekdays", metavar="mon-fri", help="a range or list of weekdays")
    add("--block", metavar="NAME", action="append", help="base, peak, off-peak or your own")
    add("--fiscal-year", type=int, metavar="YEAR", help="the fiscal year that ends in this year")
    add("--fiscal-quarter", type=int, metavar="1-4", help="a quarter of that fiscal year")
    add("--fiscal-year-end", type=int, metavar="1-12", help="its last month, if not remembered")
    add("--where", metavar="KEY=VALUE", action="append", help="select some of many series")

    add = parser.add_argument_group("aggregation").add_argument
    add("--aggregate", choices=AGGREGATES, action="append", help="how steps become one value")
    add("--weight-by", metavar="COL", help="the column that weights a mean")
    add("--per", choices=QUERY_PERIODS, help="one row for each such period")
    add("--average-periods", action="store_true", help="the mean over the complete periods")
    add("--group-by", metavar="KEY", action="append", help="a key, series, hour, weekday or lead")
    add("--rank", choices=("highest", "lowest"), help="sort the rows")
    add("--rank-by", choices=("value", "other", "difference", "percent"), help="by this column")
    add("--limit", type=int, metavar="N", help="keep the first rows")

    add = parser.add_argument_group("comparison").add_argument
    add("--compare-to", metavar="NAME", help="last_year, previous_period, usual or a measure")
    add("--compare-version", metavar="v2", help="another version")
    add("--compare-from", metavar="TIME", help="the start of another period")
    add("--compare-until", metavar="TIME", help="its last time, day or month, which is included")
    add("--compare-hours", metavar="8-20", help="other hours")
    add("--compare-weekdays", metavar="sat-sun", help="other weekdays")
    add("--compare-where", metavar="KEY=VALUE", action="append", help="other series")
    add("--compare-block", metavar="NAME", help="another block")

    add = parser.add_argument_group("in place of the value").add_argument
    add("--quantile", type=NUMBER_TYPE, metavar="PERCENT", help="this quantile")
    add("--service-level", type=NUMBER_TYPE, metavar="PERCENT", help="the units that cover demand")
    add("--lead-time", type=int, metavar="STEPS", help="the steps that --service-level covers")
    add("--chance", choices=SIDES, help="the probability of passing the threshold or comparison")
    add("--count", choices=SIDES, help="the number of steps or periods that pass it")
    add("--threshold", type=NUMBER_TYPE, metavar="X", help="the value for --chance and --count")
    add("--share", action="store_true", help="the percentage of all series")
    add("--score", choices=SCORES, action="append", help="the error against the actuals")
    add("--explain", action="store_true", help="the causes of the difference")
    add("--review", choices=REVIEWS, help="a ready-made table, such as the leaderboard")


def add_layout_options(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `castclaw layout` to `parser`."""
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="without it, the saved layouts are listed")
    add("--column", metavar="[HEADING=]FIELD", action="append", help="a key, time, forecast…")
    add("--per", choices=QUERY_PERIODS, help="one row for each such period")
    add("--date-format", metavar="FORMAT", help="as for strftime, such as %%Y%%m")
    add("--decimals", type=int, metavar="N", help="round, keeping the totals of amounts")
    add("--separator", choices=(",", ";", "tab", "|"), metavar="MARK", help=", ; | or tab")
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
