"""Formats and rounds columns of numbers, and limits a text to whole sentences."""

import math
import re
from dataclasses import replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.report.document import Block, ReportTable, Section


def choose_number_format(values: Floats, decimals: int | None = None) -> str:
    """Return one format for `values`: any `decimals`, or four digits at their median size."""
    if decimals is not None:
        return f",.{decimals}f"
    magnitudes = np.abs(values[np.isfinite(values) & (values != 0)])
    decimal_count = 3 - math.floor(math.log10(np.median(magnitudes))) if len(magnitudes) else 0
    is_integral = np.array_equal(magnitudes, np.round(magnitudes))
    return (
        ".4g"
        if not -12 < decimal_count < 9
        else f",.{0 if is_integral else max(0, decimal_count)}f"
    )


def round_quantities(section: Section, decimals: int) -> Section:
    """Return `section` with each column of forecasts or actuals rounded to `decimals`."""

    def round_block(block: Block) -> Block:
        if not isinstance(block, ReportTable) or not any(c.is_quantity for c in block.columns):
            return block
        columns = tuple(
            replace(c, pattern="+" * c.pattern.startswith("+") + f"z,.{decimals}f")
            if c.is_quantity
            else c
            for c in block.columns
        )
        rows = [
            [
                round(cell, decimals) + 0.0
                if column.is_quantity and isinstance(cell, float)
                else cell
                for cell, column in zip(row, columns, strict=True)
            ]
            for row in block.rows
        ]
        return replace(block, columns=columns, rows=rows)

    return replace(section, blocks=tuple(map(round_block, section.blocks)))


def split_sentences(text: str) -> list[str]:
    """Return the sentences and lines of `text`, each with its trailing whitespace."""
    return re.findall(r"(?s).+?(?:[.!?]”?\s+(?![a-z])|[。！？]\s*|\n\s*|\Z)", text)


def limit_sentences(text: str, max_length: int, omission_text: str) -> str:
    """Return `text` or, if it exceeds `max_length`, its first sentences and `omission_text`."""
    if len(text) <= max_length:
        return text
    kept_text = "".join(split_sentences(text[: max_length + 1])[:-1])
    return f"{kept_text.rstrip()} {omission_text}".lstrip()
