"""Parses numbers with locale-specific separators, currency symbols and flags."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from castclaw_gui.data.cells.text_table import (
    DecimalHint,
    TextColumn,
    factorize_column,
    format_count,
    make_text_column,
    match_pattern,
    sample_cells,
    to_mask,
)
from castclaw_gui.domain.column_names import format_name_list, remove_invisible_characters
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.domain.read_options import ReadOptions

# Any symbol of a Windows code page matches, as "£" decodes to "Ł" in the wrong code page.
_CURRENCY = (
    r"(?:[A-Z]{0,2}[$¢-ӿ」€₹₽₩₺₪₫฿₱￥｣]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|AUD|CAD|SEK|NOK|DKK|PLN"
    r"|ZAR|BRL|Rs\.?|Rp\.?|RM|kr\.?|R |Fr\.)"
)
_NUMBER = (
    rf"""^(?P<before>(?:[-+−–(<>≤≥~≈▲△*="' ]|{_CURRENCY})*)"""
    r"(?P<digits>(?:\d{1,3}(?:[ '’]\d{3})+|\d+)(?:[.,]\d+)*|[.,]\d+)(?P<exponent>(?:[eE][-+]?\d+)?)"
    r"(?P<after>[^\d:]{0,14}|\s*[\[(]\d\d?[\])])$"
)
_DECIMAL_POINT_PATTERN = r"^(\d*|[1-9]\d{0,2}(,\d\d\d?)*,\d{3})(\.\d+)?$"
_DECIMAL_COMMA_PATTERN = r"^(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$"
_AMBIGUOUS_PATTERN = r"^-?[1-9]\d{0,2}([.,]\d{3})?$"
_UNAMBIGUOUS_FRACTION_PATTERN = r"^-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d+)$"
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9, "万": 1e4, "亿": 1e8}
_MISSING_MARKER_TEXT = (
    "na n/a n.a. n.a nan nat null none nil nd n.d. n/e missing x m tbd inf -inf (na) (d) [x] k.a."
)
MISSING_MARKERS = frozenset([*_MISSING_MARKER_TEXT.split(), "no data", "s/d", "nr", "\\n"])
FLAGGED_NUMBER = re.compile(r"\d+\s*[(\[]?(?![IV]+$)(?:[A-Za-z]{1,2}|[bcdefnprsuz]{3})[)\]]?")
"""A whole number with a status flag, such as "2019 p", which can also be a year."""


def is_missing(text: str) -> bool:
    """Return whether `text` is empty or a marker of a missing value."""
    return text.lower() in MISSING_MARKERS or bool(
        re.fullmatch(r"#[A-Z][A-Z/0!?]+|: ?[a-z]{1,3}|\W*", text)
    )


def is_number(text: str) -> bool:
    """Return whether `text` is a number under either decimal mark."""
    match = re.match(_NUMBER, re.sub(r"\s", " ", remove_invisible_characters(text)))
    return bool(
        match
        and (
            re.match(_DECIMAL_POINT_PATTERN, digits := re.sub("[ '’]", "", match["digits"]))
            or re.match(_DECIMAL_COMMA_PATTERN, digits)
        )
    )


def is_numeric(column: TextColumn) -> bool:
    """Return whether at least half of the sampled non-missing cells are numbers."""
    cells = [cell for cell in sample_cells(column) if not is_missing(cell)]
    if len(cells) < 5:
        cells = [c for c in sample_cells(column.unique()) if not is_missing(c)]
    return bool(cells) and sum(map(is_number, cells)) >= 0.5 * len(cells)


@dataclass(frozen=True)
class _ParsedColumn:
    """A column under each decimal mark. A cell that only one mark parses has that value in both."""

    point: Floats
    comma: Floats
    point_vote_margin: int
    """The count of cells that need a decimal point, minus those that need a decimal comma."""
    affixes: tuple[str, ...] = ()
    """The prefixes and suffixes around the digits."""


def parse_numbers(
    columns: Mapping[str, TextColumn],
    decimal_hint: DecimalHint,
    options: ReadOptions,
    notes: list[str],
) -> dict[str, Floats]:
    """Parse `columns` as floats, with NaN for missing cells, and append to `notes`.

    Raise `AmbiguousInputError` if the decimal mark is ambiguous.
    """
    parsed_columns = {
        name: _parse_plain_numbers(column) or _parse_formatted_numbers(column)
        for name, column in columns.items()
    }
    vote_signs = {int(np.sign(parsed.point_vote_margin)) for parsed in parsed_columns.values()} - {
        0
    }
    values: dict[str, Floats] = {}
    messages: dict[str, list[str]] = {}
    for name, parsed in parsed_columns.items():
        ambiguous_indices = np.flatnonzero(np.abs(parsed.point - parsed.comma) > 0)
        mark = "comma" if parsed.point_vote_margin < 0 else "point"
        if len(ambiguous_indices):
            cell = columns[name][ambiguous_indices[0]].as_py()
            if options.decimal or not parsed.point_vote_margin:
                mark = options.decimal or _choose_decimal_mark(
                    name, cell, ambiguous_indices, parsed, vote_signs, decimal_hint
                )
            if "," in cell and mark == "point":
                messages.setdefault("Commas were read as thousands marks", []).append(name)
        if mark == "comma":
            messages.setdefault("Numbers were read with a decimal comma", []).append(name)
        # -0.0 equals 0 but hashes otherwise, which would make an update redo every forecast.
        values[name] = (parsed.comma if mark == "comma" else parsed.point) + 0.0
        column_notes = _describe_conversions(columns[name], values[name], parsed.affixes)
        if options.placeholders != "keep":
            values[name] = _replace_placeholders(values[name], column_notes)
        for message in column_notes:
            messages.setdefault(message, []).append(name)
    notes += [f"{message} in {format_name_list(names, 4)}." for message, names in messages.items()]
    return values


def has_plain_fractions(column: TextColumn) -> bool:
    """Return whether a sample of `column` is machine-written, and shows a decimal point."""
    cells = sample_cells(column)
    return _are_plain(cells) and any(re.match(_UNAMBIGUOUS_FRACTION_PATTERN, c) for c in cells)


def _are_plain(cells: list[str]) -> bool:
    return all(re.fullmatch(r"[-+.\deE]+", cell) or is_missing(cell) for cell in cells)


def _parse_plain_numbers(column: TextColumn) -> _ParsedColumn | None:
    """Parse machine-written numbers on the fast path. Return None for any other column."""
    if not _are_plain(cells := sample_cells(column)):
        return None
    missing_markers = make_text_column(["", *(cell for cell in cells if is_missing(cell))])
    try:
        cast = pc.if_else(pc.is_in(column, missing_markers), None, column).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    values = cast.to_numpy(zero_copy_only=False)
    values = np.where(np.isfinite(values), values, np.nan)
    if any("." in cell and not re.match(_AMBIGUOUS_PATTERN, cell) for cell in cells):
        return _ParsedColumn(values, values, 1)
    # The sample can miss the few fractions in a column of mostly whole numbers.
    is_dotted = to_mask(pc.match_substring(column, ".")) & ~np.isnan(values)
    is_ambiguous = is_dotted & match_pattern(column, _AMBIGUOUS_PATTERN)
    fractions = column.filter(is_dotted & ~is_ambiguous)
    if not match_pattern(fractions, _UNAMBIGUOUS_FRACTION_PATTERN).all():
        return None
    comma = np.where(is_ambiguous, np.rint(1000 * values), values)
    return _ParsedColumn(values, comma, len(fractions))


def _parse_formatted_numbers(column: TextColumn) -> _ParsedColumn:
    if not pc.all(pc.string_is_ascii(column)).as_py():
        # Footnote marks and invisible characters are no part of a number.
        column = pc.replace_substring_regex(column, r"[¹²³⁰-⁹\p{Cf}]", "")
        column = pc.utf8_normalize(column, "NFKC")
    prefix, digits, exponent, suffix = (
        part.fill_null("") for part in pc.extract_regex(column, _NUMBER).flatten()
    )
    digits = pc.replace_substring_regex(digits, "[ '’]", "")
    affix_pairs, codes = factorize_column(pc.binary_join_element_wise(prefix, suffix, "\n"))
    factors = np.array([_get_multiplier(*pair.split("\n", 1)) for pair in affix_pairs])[codes]

    def parse_digits(pattern: str, thousands: str) -> Floats:
        normalized = pc.replace_substring(pc.replace_substring(digits, thousands, ""), ",", ".")
        normalized = pc.binary_join_element_wise(normalized, exponent, "")
        is_valid = match_pattern(digits, pattern) & match_pattern(digits, ".")
        values = (
            pc.if_else(is_valid, normalized, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
        )
        return np.where(np.isfinite(values), values * factors, np.nan)

    point, comma = (
        parse_digits(_DECIMAL_POINT_PATTERN, ","),
        parse_digits(_DECIMAL_COMMA_PATTERN, "."),
    )
    point_vote_margin = int(np.isnan(comma).sum() - np.isnan(point).sum())
    affixes = {part.strip(" -+−–") for pair in affix_pairs for part in pair.split("\n", 1)} - {""}
    point, comma = np.where(np.isnan(point), comma, point), np.where(np.isnan(comma), point, comma)
    return _ParsedColumn(point, comma, point_vote_margin, tuple(sorted(affixes)))


def _get_multiplier(prefix: str, suffix: str) -> float:
    is_negative = re.search("[-−–▲△]", prefix) or ("(" in prefix and ")" in suffix) or suffix == "-"
    scale = _SCALES.get(suffix.strip(" )$€£"), 1)
    return scale * (-1 if is_negative else 1) * (0.5 if "<" in prefix else 1)


def _choose_decimal_mark(
    name: str,
    cell: str,
    ambiguous_indices: np.ndarray,
    parsed: _ParsedColumn,
    vote_signs: set[int],
    decimal_hint: DecimalHint,
) -> str:
    """Return the decimal mark of a column in which every number is ambiguous, such as 1,234."""
    if decimal_hint == "point" or len(vote_signs) == 1:
        return "comma" if vote_signs == {-1} and decimal_hint != "point" else "point"
    unmarked = np.abs(np.delete(parsed.point, ambiguous_indices))
    # 987 beside 1.234 indicates a thousands separator.
    has_thousands_separator = (unmarked >= 100).sum() > (unmarked[unmarked > 0] < 100).sum()
    if "," in cell and (has_thousands_separator or decimal_hint is None):
        return "point"
    if decimal_hint is None and not has_thousands_separator:
        return "point"
    if has_thousands_separator and decimal_hint == "unsure":
        return "comma"
    choices = tuple(
        Choice(
            label=f"Decimal {mark}: "
            + ", ".join(f"{v:.10g}" for v in values[ambiguous_indices[:3]]),
            value=mark,
        )
        for mark, values in (("point", parsed.point), ("comma", parsed.comma))
    )
    text = f'The numbers in "{name}", such as "{cell}", can be read in two ways. Which is right?'
    raise AmbiguousInputError(
        Question(text=text, option="decimal", choices=choices, subject=(name, cell))
    )


def _describe_conversions(
    column: TextColumn, values: Floats, affixes: tuple[str, ...]
) -> list[str]:
    messages = []
    unparsed_cells = [c for c in column.filter(pa.array(np.isnan(values))).to_pylist() if c]
    if unparsed_cells:
        markers = format_name_list(dict.fromkeys(unparsed_cells), 3)
        messages.append(
            f"{format_count(len(unparsed_cells), 'cell')} with {markers} counted as missing"
        )
    if any("<" in affix for affix in affixes):
        messages.append('A bound such as "<1" was read as half of it')
    if scales := [affix for affix in affixes if affix.strip(" )$€£") in _SCALES]:
        messages.append(f"Numbers ending in {format_name_list(scales, 4)} were multiplied out")
    if any("(" in affix for affix in affixes[:1]) and ")" in "".join(affixes):
        messages.append("Numbers in brackets were read as negative")
    if other_affixes := [s for s in affixes if s not in scales and s not in ("<", "(", ")")]:
        messages.append(
            f"The signs {format_name_list(other_affixes, 6)} were taken off the numbers"
        )
    return messages


def _replace_placeholders(values: Floats, messages: list[str]) -> Floats:
    """Replace outlying sentinels, such as -999 or a single negative value, with NaN."""
    for _ in range(2):
        for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
            if _is_placeholder(float(extreme), values):
                is_placeholder = values == extreme
                messages.append(
                    f"{format_count(is_placeholder.sum(), 'cell')} with {extreme:.10g}"
                    " counted as missing"
                )
                values = np.where(is_placeholder, np.nan, values)
    return values


def _is_placeholder(value: float, values: Floats) -> bool:
    is_sentinel = bool(
        re.fullmatch(r"-(9{2,}(\.9+)?|9\.99+)|9{4,}(\.9+)?|999\.9|-3276[78]", f"{value:.12g}")
    )
    if not is_sentinel and not value <= -99:
        return False
    count = int((values == value).sum())
    other_values = values[(values != value) & ~np.isnan(values)]
    if value < -99:
        other_values = other_values[~np.isin(other_values, (-99, -99.9, -99.99, -999, -999.9))]
    if len(other_values) < 3:
        return False
    low, high = other_values.min(), other_values.max()
    if value > 0:
        return bool(value - high > 3 * max(high - low, abs(high)))
    if not is_sentinel:
        return bool(count >= 5 and low >= 0 and value % 100 == 0 and -value > high)
    if value > -99:
        return bool(count >= 3 and low >= 0 and high < -value)
    return bool(low - value > high - low or (low >= 0 and (count > 1 or value <= -999)))
