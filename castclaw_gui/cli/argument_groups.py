"""The options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from castclaw_gui.api import option_parsers as parsers

PERIODS = ("hour", "day", "week", "month", "quarter", "year")
METRICS = ("mae", "mse", "rmse", "mase", "wape", "smape", "mape", "pinball")


def _build_argument_type[T](parse: Callable[[str], T], name: str) -> Callable[[str], T]:
    """Return `parse` under the `name` that argparse shows for an invalid value."""

    def parse_value(text: str) -> T:
        return parse(text)

    parse_value.__name__ = name
    return parse_value


NUMBER_TYPE = _build_argument_type(parsers.parse_number, "number")
NUMBERS_TYPE = _build_argument_type(parsers.parse_numbers, "numbers")
SPLIT_TYPE = _build_argument_type(parsers.parse_split, "split")
CLOCK_TIME_TYPE = _build_argument_type(parsers.parse_clock_time, "clock_time")
NAMES_TYPE = _build_argument_type(parsers.parse_names, "names")
CHANGE_TYPE = _build_argument_type(parsers.parse_change, "change")


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how a file is read to `parser`."""
    add = parser.add_argument_group("reading").add_argument
    add("--time", metavar="COL", help="the column that holds the time")
    add("--target", metavar="COL", help="the column to forecast")
    add("--series", metavar="COL=VALUE", action="append", help="pick one series of several")
    add("--by", metavar="COL", action="append", help="forecast every series that it tells apart")
    add("--timezone", metavar="ZONE", help="the zone of the file's clock, such as Europe/Oslo")
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year")
    add("--weeks", choices=("iso", "sunday", "january"), help="how week numbers are counted")
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or the file of an archive")
    add("--encoding", metavar="NAME", help="for names that come out garbled, such as gbk")
    add("--frequency", choices=PERIODS, help="make one row of each such period")
    add("--combine", choices=("sum", "mean"), help="how rows of one period become one")
    add("--issued", metavar="COL", help="the column that says when each value was published")
    add("--placeholders", choices=("missing", "keep"), help="what a number such as -999 is")


def add_task_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that set the task to `parser`."""
    add = parser.add_argument_group("task").add_argument
    add("--horizon", type=int, metavar="STEPS", help="how far ahead")
    add("--gap", type=int, metavar="STEPS", help="between the last value and the horizon")
    add(
        "--issued-at",
        type=CLOCK_TIME_TYPE,
        metavar="HH:MM",
        help="forecast the next day from this time",
    )
    add("--lookback", type=int, metavar="STEPS", help="the most history that a model looks at")
    add("--known", metavar="COL", action="append", help="a covariate that is known ahead")
    add("--past", metavar="COL", action="append", help="a covariate that is known afterwards")
    add("--covariates", type=Path, metavar="FILE", action="append", help="more columns, by time")
    add("--country", metavar="CODE|none", help="whose public holidays apply, such as DE-BY")
    add("--calendar", metavar="NAME", action="append", help="one of the library")
    add("--metric", type=str.lower, choices=METRICS, help="what a revision must improve")
    add(
        "--quantiles",
        type=NUMBERS_TYPE,
        metavar="2.5,97.5",
        help="percent levels besides the deciles",
    )
    add("--split", type=SPLIT_TYPE, metavar="7:1:2", help="training, validation and test shares")
    add("--min", type=NUMBER_TYPE, metavar="X", help="a hard lower bound")
    add("--max", type=NUMBER_TYPE, metavar="X", help="a hard upper bound")
    add("--floor", action=argparse.BooleanOptionalAction, help="never below zero")
    add("--ceiling", action=argparse.BooleanOptionalAction, help="a percentage: never above 100")
    add("--cumulative", action=argparse.BooleanOptionalAction, help="a running total never falls")
    add("--closed", action=argparse.BooleanOptionalAction, help="keep to regular closing times")
    add("--budget", type=int, metavar="ACTIONS", help="the most actions in a run")
    add("--validation-windows", type=int, metavar="N", help="past windows to test on")
    add("--models", type=NAMES_TYPE, metavar="NAME,...", help="models or families to use")
    add("--prior", type=Path, metavar="FILE", action="append", help="a supplied forecast")
    add("--prior-column", metavar="COL", action="append", help="its column, there or in the data")
    add("--add-prior", type=Path, metavar="FILE", action="append", help="one more for a project")
    add("--remove-prior", metavar="NAME", action="append", help="stop using a supplied forecast")
    add("--reference", metavar="COL", help="a budget or plan to compare with")
    add("--yes", action="store_true", help="apply changes that would be pending")


def add_action_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of `castclaw say` that request an action besides the message."""
    add = parser.add_argument_group("besides the message").add_argument
    add(
        "--what-if",
        type=CHANGE_TYPE,
        metavar="COL-5",
        action="append",
        help="a change of a scenario; also COL+10%% or COL=20, then from DATE to DATE",
    )
    add("--scenario", metavar="NAME", help="name the scenario, which keeps it up to date")
    add("--scenario-file", type=Path, metavar="FILE", help="take the scenario's covariates from it")
    add("--remove-scenario", metavar="NAME", help="remove a named scenario")
    add("--compare-scenarios", action="store_true", help="list them beside the forecast")
    add("--replay-weather", action="store_true", help="next year's normal and 1-in-10 peak")
    add("--search", metavar="WORDS", help="look these up in the library")
    add("--search-web", metavar="WORDS", help="send these to your SearXNG server")
    add("--sql", metavar="QUERY", help="read the table `data`, and record the result")
    add("--overrides", type=Path, metavar="FILE", help="apply a CSV file or workbook of overrides")
    add("--script", type=Path, metavar="FILE", help="run your own Python on a copy of the rows")
    add("--submit", action="store_true", help="freeze the forecast, to be scored later")
    add("--freeze", metavar="NAME", help="name the forecast, and freeze it as a cycle")
    add("--reviewed", action=argparse.BooleanOptionalAction, help="mark off the exceptions")


def add_output_options(parser: argparse.ArgumentParser, has_events: bool = True) -> None:
    """Add the output options to `parser`: with `--events` if `has_events`, else with `--around`."""
    add = parser.add_argument_group("output").add_argument
    add("--out", type=Path, metavar="CSV", help="write the forecast")
    add("--brief", type=Path, metavar="PDF", help="write the brief, for whoever acts on it")
    add("--note", metavar="TEXT", help="record your note for this forecast's brief")
    add("--pdf", type=Path, metavar="PDF", help="write the execution report")
    add("--xlsx", type=Path, metavar="XLSX", help="write the report as a workbook")
    add("--report-json", type=Path, metavar="JSON", help="write the report as JSON")
    shapes = "long", "day", "series", "input"
    add("--shape", choices=shapes, help="of --out, in the input's spelling")
    add("--layout", metavar="NAME", help="of --out, as saved with castclaw layout")
    add("--decimals", type=int, metavar="N", help="round every output, keeping totals")
    add("--version", metavar="NAME", help="write this scenario or version, not the forecast")
    add("--paper", type=str.capitalize, choices=("A4", "Letter"), help="the PDF's page size")
    if has_events:
        add("--events", action="store_true", help="print each event as a JSON line")
        add("--remember", action="store_true", help="write these outputs at every update too")
    else:
        add("--around", type=int, metavar="EVENT", help="report before and after this message")
