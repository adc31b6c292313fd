"""Rewrites the words of other languages in English, so that one grammar reads them all."""

import functools
import re

from castclaw_gui.language.lexer.lexicon import get_tags, load_spellings
from castclaw_gui.language.lexer.periods import MONTHS
from castclaw_gui.language.lexer.text import MarkedText, TextMatch

_DIGITS = dict(zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True))
_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_NUMERALS = "".join([*_DIGITS, *_POWERS])
_HAN = re.compile("[\u4e00-\u9fff]")
_NUMERAL = rf"(?:\d+(?:\.\d+)?(?=[百千万亿])|[{_NUMERALS}])[{_NUMERALS}]*"
_CHINESE_PATTERNS = (
    (r"(\d{4}) ?年 ?(\d+) ?月 ?(\d+) ?[日号]", r" \1-\2-\3 "),
    (r"(\d+) ?月 ?(\d+) ?[日号]? ?(到|至|和|-) ?(\d+) ?[日号]", r" --\1-\2 \3 --\1-\4 "),
    (r"(\d+) ?月 ?(\d+) ?[日号]", r" --\1-\2 "),
    (r"(\d{4}) ?年 ?(\d+) ?月份?", r" \2月 \1 "),
    (r"(\d{4}) ?年?(?:底|末)", r" end of \1 "),
    (r"(\d{4}|(?<!\d)\d\d) ?年?财年", r" fy\1 "),
    (r"(\d{4}) ?年", r" \1 "),
    (r"(\d+) ?[日号]", r" \1th "),
    (r"(?<!\d)([01]?\d|2[0-4]) ?[点时]钟?", r" \1:00 "),
    (r"\d+ ?点", " "),
    (r"百分之 ?([\d.]+)", r" \1% "),
    (r"负 ?(?=\d)", " -"),
)
_GERMAN_ENDING = "(?:e[mnrs]?|[mnrs])?"


@functools.cache
def build_phrase_pattern(language: str) -> str:
    """Return a pattern whose first group matches any phrase in the spellings of `language`."""
    phrases = (
        re.escape(phrase).replace(r"\ ", r"(?:\s+|-)") for phrase in load_spellings(language)
    )
    return f"({'|'.join(phrases)})"


def get_spelling(language: str, match: TextMatch) -> str:
    """Return the standard form of the phrase that `match` holds in its first group."""
    return f" {load_spellings(language)[re.sub(r'\s+|(?<=[a-z])-(?=[a-z])', ' ', match[1])]} "


def translate_text(text: MarkedText, is_name: bool = False) -> None:
    """Replace the glossary words in `text` with English, in place."""
    if _HAN.search(text.normalized):
        _translate_chinese(text)
    patterns = {
        "de": build_phrase_pattern("de") + _GERMAN_ENDING,
        "romance": build_phrase_pattern("romance"),
    }
    # A word that is also English, or a single one among many, is no sign of a language.
    counts = {
        language: sum(len(m[0]) > 2 and not get_tags(m[0]) for m in text.find_all(pattern))
        for language, pattern in patterns.items()
    }
    language = max(counts, key=counts.__getitem__)
    is_short = is_name or len(text.normalized.split()) <= 3
    if counts[language] > (not is_short):
        text.rewrite(r"(?<![\d.])([0-3]?\d)\.([01]?\d)\.(?!\d)", r" --\2-\1 ")
        text.rewrite(r"(?<![\d.])(\d\d?)\.(?= [a-z]{3}| -| ?/)", r"\1th")
        text.rewrite(r"[1-9]\d{0,2}(?:\.\d{3})+(?!\.)", lambda match: match[0].replace(".", ""))
        text.rewrite(patterns[language], functools.partial(get_spelling, language))


def _translate_chinese(text: MarkedText) -> None:
    def format_numeral(match: TextMatch) -> str:
        return f"{_parse_chinese_numeral(match[0]):.12g}"

    words = load_spellings("zh")
    text.rewrite(
        rf"(?<![周期])(?!一点){_NUMERAL}(?=[月日号点])|(?<=百分之){_NUMERAL}", format_numeral
    )
    for pattern, english in _CHINESE_PATTERNS:
        text.rewrite(pattern, english)
    text.rewrite(r"(1[0-2]|[1-9]) ?月份?", lambda match: f" {MONTHS[int(match[1]) - 1]} ")
    text.rewrite(
        f"{build_phrase_pattern('zh')}|{_NUMERAL}",
        lambda match: f" {words[match[1]]} " if match[1] else f" {format_numeral(match)} ",
    )


def _parse_chinese_numeral(numeral: str) -> float:
    total = section = digit = 0.0
    power = 10
    for part in re.findall(r"[\d.]+|.", numeral):
        if part not in _POWERS:
            digit = digit * 10 + _DIGITS[part] if part in _DIGITS else float(part)
            power = 10 if part in "零〇" else power
        elif (power := _POWERS[part]) >= 10**4:
            total, section, digit = total + (section + digit or 1) * power, 0, 0
        else:
            section, digit = section + (digit or 1) * power, 0
    # In 六万五, the last digit counts in the next power down.
    return total + section + digit * power / 10
