"""The PDF writer. Qt is imported only after its system libraries have been checked."""

from castclaw_gui.report.brief.document import Brief
from castclaw_gui.report.document import Paper, Report
from castclaw_gui.system.qt_libraries import ensure_libraries


def write_pdf(report: Report, paper: Paper) -> bytes:
    """Return `report` as a PDF. Any thread may call this once a QApplication exists."""
    ensure_libraries(needs_window=False)
    from castclaw_gui.report.writers.pdf.pages import render_pdf

    return render_pdf(report, paper)


def write_brief_pdf(brief: Brief, paper: Paper) -> bytes:
    """Return `brief` as a PDF. Any thread may call this once a QApplication exists."""
    ensure_libraries(needs_window=False)
    from castclaw_gui.report.writers.pdf.brief_pages import render_brief_pdf

    return render_brief_pdf(brief, paper)


def check_fonts() -> str | None:
    """Return a message that names a missing font and how to install it, or None."""
    ensure_libraries(needs_window=False)
    from castclaw_gui.report.writers.pdf import fonts

    fonts.ensure_application()
    return fonts.describe_missing_font()
