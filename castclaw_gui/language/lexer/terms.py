"""Marks forecasting terms: metrics (METRIC), models (MODEL) and quantiles (LEVELS)."""

import re
from collections.abc import Sequence
from decimal import Decimal

from castclaw_gui.language.lexer.lexicon import build_term_pattern, get_tags, load_terms
from castclaw_gui.language.lexer.text import WORD, Mark, MarkedText, TextMatch

_LEVEL = r"\d\d?(?:\.\d+)?"


def mark_terms(text: MarkedText, models: Sequence[str]) -> None:
    """Mark the quantile levels, metrics and model names in `text`, including `models`."""
    _mark_levels(text)
    for metric, names in load_terms("metrics").items():
        text.rewrite(f"(?:{build_term_pattern(names)})s?", Mark("METRIC", metric))
    text.rewrite(r"METRIC ?\( ?METRIC ?\)", lambda match: Mark("METRIC", match.values[0]))
    for name in sorted(models, key=len, reverse=True):
        # The version can be left out of a name, and an ordinary word needs "model" after it.
        pattern = r"[\s_-]*".join(WORD.findall(name.lower()))
        pattern += "|" + re.sub(r"[-_]\d+$", "", re.escape(name.lower()).replace(r"\-", "-"))
        suffix = "(?= (?:model|only|as well))" * bool(get_tags(name))
        text.rewrite(f"(?:{pattern}){suffix}", Mark("MODEL", name))
    for model, names in load_terms("models").items():
        text.rewrite(f"(?:{build_term_pattern(names)})s?", Mark("MODEL", model))


def _mark_levels(text: MarkedText) -> None:
    """Mark quantiles, in percent, as LEVELS."""

    def create_mark(match: TextMatch, is_band: bool = False) -> Mark:
        numbers = [Decimal(n) for n in re.findall(_LEVEL, match[0])]
        levels = [n * 100 if n < 1 and "%" not in match[0] else n for n in numbers]
        if is_band:
            levels = [50 + side * level / 2 for level in levels for side in (-1, 1)]
        return Mark("LEVELS", tuple(map(float, levels)))

    level_list = (
        rf"{_LEVEL}(?:st|nd|rd|th| ?%)?(?: ?(?:,|and|/|&|to|-) ?(?:the )?{_LEVEL}(?:st|nd|rd|th"
        r"| ?%)?)*"
    )
    text.rewrite(
        rf"{level_list} (?:percentiles?|quantiles?)"
        rf"|(?:percentiles?|quantiles?) (?:at |of )?{level_list}",
        create_mark,
    )
    text.rewrite(rf"p{_LEVEL}(?: ?[/-] ?p?{_LEVEL})*|q\d\d(?:\.\d)?", create_mark)
    kind = r"(?:(?:prediction|confidence|uncertainty|forecast|error) )?"
    kind += "(?:intervals?|bands?|ci|bounds|range)"
    text.rewrite(
        rf"{level_list}(?<=%) (?:{kind}|confidence(?: level)?)"
        rf"|{kind} (?:at|of|to) {level_list}(?<=%)",
        lambda match: create_mark(match, is_band=True),
    )
