"""Renders every file that a project can export. Each report writer is imported on first use."""

import operator
from collections.abc import Callable
from contextlib import suppress

from castclaw_gui.project.data_versions import get_file, list_data_versions
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.layouts import get_layout
from castclaw_gui.report.document import Paper
from castclaw_gui.report.writers.csv_writer import render_backtest_csv, render_forecast_csv
from castclaw_gui.report.writers.input_form import detect_encoding
from castclaw_gui.report.writers.input_form_writer import load_input_form, render_in_input_form
from castclaw_gui.report.writers.layout_writer import render_layout_csv
from castclaw_gui.report.writers.shaped_writer import Shape, detect_input_dialect, render_shaped_csv
from castclaw_gui.system.errors import InvalidInputError

REPORT_FORMATS = ("pdf", "xlsx", "json")


def render_report(
    kind: str,
    state: State,
    around: int | None = None,
    paper: Paper | None = None,
    call: Callable[[Callable[[], bytes]], bytes] = operator.call,
    decimals: int | None = None,
) -> bytes:
    """Return the brief if `kind` is "brief", or else the execution report in the format `kind`.

    If `around` is an event id, return the before-and-after report of the intervention that the
    event belongs to. `paper` defaults to the user's setting. `call` runs the picklable function
    that draws a PDF, in this process by default.
    """
    from castclaw_gui.report.rendering import render_document

    return render_document(kind, state, around, paper, call, decimals)


def decode_export(content: bytes, state: State) -> str:
    """Return the text of the exported table `content`, which may be in the input's encoding."""
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig")
    file = get_file(state, list_data_versions(state)[0])
    _, encoding = detect_encoding(state.blobs.read_blob(file.content), file.options.encoding)
    return content.decode(encoding)


def render_rounded_csv(record: Record, shape: Shape | None) -> bytes:
    """Return the "csv" forecast table, with as many decimals as the target has in the input."""
    form = load_input_form(record)
    is_input_form = shape == "input" or (shape == "day" and form.has_row_per_day)
    decimals = None if is_input_form else form.text_format.decimals
    # Whole-number actuals can have a forecast below 1, which must not be rounded to zero.
    return render_export("csv", record, shape, decimals=2 if decimals == 0 else decimals)


def render_export(
    kind: str,
    record: Record,
    shape: Shape | None = None,
    around: int | None = None,
    paper: Paper | None = None,
    call: Callable[[Callable[[], bytes]], bytes] = operator.call,
    *,
    layout: str | None = None,
    decimals: int | None = None,
) -> bytes:
    """Return a report in the format `kind`, the "plan" workbook, or the "csv" forecast table.

    The table uses ISO 8601 and commas, the saved `layout` or, if `shape` is set, the input file's
    dialect. `decimals` rounds it. The other parameters are those of `render_report`.
    """
    state = record.state
    is_backtest = state.task and state.task.windows
    if kind == "plan":
        from castclaw_gui.report.writers.plan_workbook import write_plan_workbook

        if is_backtest:
            raise InvalidInputError("A backtest has no plan; export its table as .csv.")
        return write_plan_workbook(state, decimals)
    if kind != "csv":
        return render_report(kind, state, around, paper, call, decimals)
    if shape is None and layout is None:
        return (render_backtest_csv if is_backtest else render_forecast_csv)(state, decimals)
    if is_backtest:
        raise InvalidInputError("A backtest's table has one shape; leave out --shape and --layout.")
    if shape and layout is not None:
        raise InvalidInputError("A layout has its own shape; leave out --shape.")
    if shape in ("input", "day"):
        form = load_input_form(record)
        if shape == "input" or form.has_row_per_day:
            return render_in_input_form(record, form, decimals)
    if shape:
        return render_shaped_csv(state, shape, detect_input_dialect(record), decimals)
    saved = get_layout(state, layout or "")
    return render_layout_csv(
        state, saved if decimals is None else saved.model_copy(update={"decimals": decimals})
    )
