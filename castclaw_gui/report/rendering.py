"""Builds a brief or a report, and passes it to the writer of its format."""

from collections.abc import Callable
from functools import partial

from castclaw_gui.project.state import State
from castclaw_gui.report.brief.builder import build_brief
from castclaw_gui.report.comparison import compare_intervention
from castclaw_gui.report.document import Paper
from castclaw_gui.report.reports import build_comparison_report, build_execution_report
from castclaw_gui.report.writers.json_writer import write_json
from castclaw_gui.report.writers.pdf import write_brief_pdf, write_pdf
from castclaw_gui.system.settings import Settings


def render_document(
    kind: str,
    state: State,
    around: int | None,
    paper: Paper | None,
    call: Callable[[Callable[[], bytes]], bytes],
    decimals: int | None,
) -> bytes:
    """Return the file's content. The parameters are those of `exports.render_report`."""
    settings = Settings.load()
    paper = paper or settings.paper
    if kind == "brief":
        return call(partial(write_brief_pdf, build_brief(state, settings, decimals), paper))
    report = (
        build_execution_report(state, decimals)
        if around is None
        else build_comparison_report(compare_intervention(state, around))
    )
    if kind == "xlsx":
        from castclaw_gui.report.writers.xlsx_writer import write_workbook

        return write_workbook(report)
    if kind == "json":
        return write_json(report)
    return call(partial(write_pdf, report, paper))
