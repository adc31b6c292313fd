"""Writes a report as JSON, with every row and column of its tables."""

import json
import math
from datetime import datetime

from castclaw_gui import __version__
from castclaw_gui.report.document import (
    Block,
    Cell,
    ChartBlock,
    KeyFigures,
    Report,
    ReportTable,
    TextBlock,
)


def write_json(report: Report) -> bytes:
    """Return `report` as UTF-8 JSON."""
    content = {
        "castclaw": __version__,
        "kind": report.kind,
        "title": report.title,
        "subtitle": report.subtitle,
        "record": {"event": report.event, "time": report.time.isoformat(), "hash": report.hash},
        "sections": [
            {"title": section.title, "items": [_serialize_block(block) for block in section.blocks]}
            for section in report.sections
        ],
    }
    return json.dumps(content, ensure_ascii=False, allow_nan=False, indent=1).encode() + b"\n"


def _serialize_block(block: Block) -> dict[str, object]:
    match block:
        case TextBlock():
            return {
                "type": "passage",
                "title": block.title,
                "text": block.text,
                "label": block.label,
                "tone": block.tone,
            }
        case KeyFigures():
            figures = [
                {
                    "name": item.name,
                    "value": _serialize_cell(item.value),
                    "detail": item.detail,
                    "unit": item.unit,
                }
                for item in block.figures
            ]
            return {
                "type": "figures",
                "title": block.title,
                "label": block.label,
                "figures": figures,
            }
        case ChartBlock(chart=chart):
            return {"type": "chart", "title": chart.title, "label": block.label, "note": chart.note}
        case ReportTable():
            names = [column.name for column in block.columns]
            label = {"Label": block.label} if block.label else {}
            rows = [
                dict(zip(names, map(_serialize_cell, row), strict=True)) | label
                for row in block.rows
            ]
            return {"type": "table", "title": block.title, "note": block.note, "rows": rows}


def _serialize_cell(cell: Cell) -> str | float | None:
    if isinstance(cell, datetime):
        return cell.isoformat()
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
