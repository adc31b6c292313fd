"""Reads exported files with libraries other than those that wrote them."""

import io
import json

from pypdf import PdfReader
from python_calamine import CalamineWorkbook

from castclaw_gui.report.exports import render_report


def read_pdf_pages(state, kind="pdf", **options):
    return PdfReader(io.BytesIO(render_report(kind, state, **options))).pages


def read_page_texts(state, **options):
    return [" ".join(page.extract_text().split()) for page in read_pdf_pages(state, **options)]


def read_json_items(state, **options):
    """Return the JSON report's items by title. For a duplicate title, the last item wins."""
    sections = json.loads(render_report("json", state, **options))["sections"]
    return {item["title"]: item for section in sections for item in section["items"]}


def read_sheets(content):
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in workbook.sheet_names
    }
