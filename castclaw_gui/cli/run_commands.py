"""The commands that call `Project`, and print what it returns."""

import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from castclaw_gui.api.outputs import OPTION_BY_FORMAT
from castclaw_gui.api.project import AnswerRequiredError, Project, RunResult
from castclaw_gui.api.query_output import build_query_rows, format_query_csv
from castclaw_gui.cli import printing
from castclaw_gui.cli.exit_status import EXIT_ANSWER_REQUIRED, EXIT_SUCCESS
from castclaw_gui.cli.routine_command import report_alerts
from castclaw_gui.cli.terminal import print_json, sanitize_text
from castclaw_gui.query.cycle.layouts import list_layouts
from castclaw_gui.session.routine.remembered_outputs import has_routine, list_outputs

COMMAND_LINE_ONLY_NAMES = {"run", "file", "files", "message", "project", "json", "events"}
"""The parsed arguments that are not keyword options of the API."""


def run_forecast(options: Namespace) -> int:
    """Run `castclaw forecast`, and return the exit status."""
    return run_request(
        lambda project: project.forecast(options.file, options.message, **_get_keywords(options)),
        options,
        has_new_data=True,
    )


def run_backtest(options: Namespace) -> int:
    """Run `castclaw backtest`, and return the exit status."""
    return run_request(
        lambda project: project.backtest(options.file, options.message, **_get_keywords(options)),
        options,
        has_new_data=True,
    )


def run_say(options: Namespace) -> int:
    """Run `castclaw say`, and return the exit status."""
    return run_request(
        lambda project: project.send(options.message, **_get_keywords(options)),
        options,
        has_new_data=bool(options.covariates or options.prior or options.add_prior),
    )


def run_update(options: Namespace) -> int:
    """Run `castclaw update`, and return the exit status."""
    return run_request(
        lambda project: project.update(*options.files, **_get_keywords(options)),
        options,
        is_update=True,
        has_new_data=True,
    )


def run_report(options: Namespace) -> int:
    """Run `castclaw report`, and return the exit status."""
    with Project(options.project, may_start_qt=True) as project:
        for path in project.export(**_get_keywords(options)):
            print(f"Wrote {path}", file=sys.stderr)
        if options.json:
            print_json(RunResult(project, start_event_id=0).to_dict())
    return EXIT_SUCCESS


def run_query(options: Namespace) -> int:
    """Run `castclaw query`, and return the exit status."""
    with Project(options.project) as project:
        table = project.query(**_get_keywords(options))
    if options.out:
        print(f"Wrote {options.out}", file=sys.stderr)
    if options.json:
        print_json({"rows": build_query_rows(table)})
    elif not options.out:
        print(sanitize_text(format_query_csv(table)), end="")
    return EXIT_SUCCESS


def run_layout(options: Namespace) -> int:
    """Run `castclaw layout`, and return the exit status."""
    keywords = _get_keywords(options)
    name = keywords.pop("name")
    with Project.open(options.project, llm="off") as project:
        if name is not None or any(value is not None for value in keywords.values()):
            project.save_layout(name or "", **keywords)
        layouts = list_layouts(project.state).values()
    if options.json:
        print_json({"layouts": [layout.model_dump(mode="json") for layout in layouts]})
    else:
        print(sanitize_text("\n".join(layout.describe() for layout in layouts)))
    return EXIT_SUCCESS


def run_request(
    send_request: Callable[[Project], RunResult],
    options: Namespace,
    *,
    has_new_data: bool = False,
    is_update: bool = False,
) -> int:
    """Call `send_request` on `options.project`, print the result, and return the exit status.

    If `has_new_data` and `options` name no output file, the forecast is printed too.
    """
    on_event = printing.print_event_json if options.events else printing.print_progress
    with Project(options.project, llm=options.llm, on_event=on_event, may_start_qt=True) as project:
        try:
            with _stop_on_interrupt(project):
                result = send_request(project)
        except AnswerRequiredError as error:
            if options.json:
                print_json(error.result.to_dict())
            else:
                printing.print_questions(error.result)
            return EXIT_ANSWER_REQUIRED
        if options.json:
            print_json(result.to_dict())
        elif not options.events:
            printing.print_result(result)
            has_outputs = any(map(vars(options).get, OPTION_BY_FORMAT.values()))
            has_outputs = has_outputs or bool(list_outputs(result.state))
            if has_new_data and not has_outputs and result.state.active:
                names = "shape", "layout", "decimals", "version"
                formats = {name: vars(options)[name] for name in names}
                print(result.to_csv(**formats), end="")
        if is_update and has_routine(result.state):
            return report_alerts(result, is_quiet=options.json or options.events)
    return EXIT_SUCCESS


def _get_keywords(options: Namespace) -> dict[str, Any]:
    return {k: v for k, v in vars(options).items() if k not in COMMAND_LINE_ONLY_NAMES}


@contextmanager
def _stop_on_interrupt(project: Project) -> Iterator[None]:
    """Make the first Ctrl+C during a run stop it. Any other raises KeyboardInterrupt."""

    def handle_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, previous_handler)
        if not project.stop():
            raise KeyboardInterrupt

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
