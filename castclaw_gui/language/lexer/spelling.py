"""Normalizes contractions, abbreviations, typos and spelled-out numbers."""

import functools
import re
from collections.abc import Collection

from rapidfuzz.distance import OSA

from castclaw_gui.language.lexer.glossary import build_phrase_pattern, get_spelling
from castclaw_gui.language.lexer.lexicon import (
    get_tags,
    load_classes,
    load_language,
    load_spellings,
)
from castclaw_gui.language.lexer.text import MarkedText, TextMatch

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: n for n, word in enumerate(_ONES.split())} | {
    word: 20 + 10 * n for n, word in enumerate(_TENS.split())
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_NUMBER, _SCALE = "|".join(_NUMBERS), "|".join(_SCALES)
_ENDINGS = {"'ll": "will", "'re": "are", "'ve": "have", "'d": "would", "'m": "am"}
_UNIT = r"(?:hour|day|week|month|quarter|year|step|period|minute|fortnight)"
_CONTRACTIONS = (
    (r"(do|does|did|is|are|was|were|should|could|would|must|has|have|need)n'?t", r"\1 not"),
    (r"(what|that|there|how|where|who|when)'?s|(it|here)'s", r"\1\2 is"),
    (r"(?<=s)'(?= [a-z])|(?<!let)'s", " "),
    (r"let's", "lets"),
    (r"^ ?(?:the |any )?reasons? (?:for|behind)(?= the)", "explain"),
    (r"(first|second|third|fourth) fiscal (quarter|half)", r"\1 \2"),
    (r"(?:using|with|on) the (?:current|existing|same) (?:seasonality|phasing|shape)", "pro rata"),
    (r"(last|next|this) ([a-z]{3,6}day)s", r"\1 \2"),
    (r"(?:is|are)( not)? to(?= (?:exceed|go|fall|drop|stay|remain)\b)", r"must\1"),
    (r"(?:send|hand) (it|this|that|(?:the|our) \w+) (?:in|off|up)(?=[,.!]| to |$)", r"submit \1"),
    (r"(?:as )?at (?:the )?([a-z]{3,9}(?: \d{4})?) (?:close|end of the month)", r"as at \1"),
    (
        r"((?:first|last|final) (week|month)\b.* the (?:first|second|last))(?: one)?(?=\W*$)",
        r"\1 \2",
    ),
    (r"(over|under)(?:-| ?)(?:forecast|predict)(?:s|ed|ing)", r"\1estimate"),
    (r"rolling (\d+)(?=\W*$)", r"\1 steps"),
    (r"pr?\(", "probability "),
    (r"the (?:day|week|month|quarter) before(?=\W*$)", "previous period"),
    (r"over(?:-| )or under(?:-| ?)(?:forecast|predict|estimat)\w*", "biased"),
    (r"((?<!by\s)(?<![\d.])[\d.]+ ?(?:%|[a-z€]{1,5})? off) (?=peak)", r"\1 the "),
    (r"an? (?:period|span|duration|total) of(?= \w+ (?:hour|day|week|month|year)s?)", " "),
    (r"(?:electricity|power)(?: (?:will|we|be|are|is|going|to|do))+ (?:us|consum|need)\w*", "load"),
    (r"^ ?(?:morning|afternoon|evening)(?= ?[,!.])", " "),
    (r"until midnight(?: on)?(?= [a-z]+day| tomorrow)", "until"),
    (r"no ([a-z]+) may", r"no \1 must"),
    (r"^ ?y(?= (?:is|was|did|does|so))", "why"),
    (r"^ ?y(?= ?[=:])", "target"),
    (r"t ?\+(?= ?\d)", "horizon "),
    (r"zero(?: out)?(?= (?:any |all |the )?negative)", "clip"),
    (r"zero(?: out|(?= [a-z]+day| tomorrow| that| those| the| everything))", "set to 0"),
    (r"(?<=than) nothing|(?<=below) nothing", " 0"),
    (r"(?:the )?next(?= \w+ and a half)", "a"),
    (r"(?:x ?|times )(\d\.\d+)", r"multiply by \1"),
)
_FRACTIONS = (
    (rf"(?:a )?(?:couple|pair)(?: of)?(?= {_UNIT})", "2"),
    (r"half (?:an?|1) million", "500000"),
    (rf"(?:an?|1|one) (?:({_UNIT}) and a half|and a half ({_UNIT})s?)", r"1.5 \1\2"),
    (rf"(\d+) (?:({_UNIT})s? and a half|and a half ({_UNIT})s?)", r"\1.5 \2\3"),
    (rf"(?<!first\s)(?<!second\s)(?:an? )?half(?: an? |-| )(?={_UNIT}\b)", "0.5 "),
    (r"(?:minus|negative) (?=\d)", "-"),
)


def normalize_spelling(text: MarkedText, names: Collection[str]) -> None:
    """Normalize the spelling of `text` in place. The words in `names` are never corrected."""
    text.rewrite(r"'(?:ll|re|ve|d|m)", lambda match: f" {_ENDINGS[match[0]]}")
    text.rewrite(
        "[a-z]{3,}(?<!nt)(?!'t)",
        lambda match: None if match[0] in names else _correct_typo(match[0]),
    )
    text.rewrite(build_phrase_pattern("en"), functools.partial(get_spelling, "en"))
    text.rewrite(r"\s{2,}", lambda match: "\n" if "\n" in match.regex_match[0] else " ")
    for pattern, replacement in _CONTRACTIONS:
        text.rewrite(pattern, replacement)
    text.rewrite(
        r"(?:(?:between|within|from|range(?: of)?) (\d+) (?:and|to) |(?<![\w.,:])(\d+)-)(\d+) ?(k"
        r"|thousand|million)",
        _distribute_scale,
    )
    text.rewrite(
        rf"(?:(?:an?|\d+(?:\.\d+)?) (?={_SCALE})|(?={_NUMBER})|(?<=[xs]t\s)(?={_SCALE}))"
        rf"(?:{_NUMBER}"
        rf"|{_SCALE})(?:(?:-| |(?:(?<=hundred)|(?<=thousand)) and )(?:{_NUMBER}|{_SCALE}))*",
        _parse_number_words,
    )
    for pattern, replacement in _FRACTIONS:
        text.rewrite(pattern, replacement)


def is_typo(typed: str, word: str) -> bool:
    """Return whether `typed` is a plausible misspelling of `word`."""
    if len(typed) < len(word) and typed[1:] == re.sub("[aeiou]", "", word[1:]):
        return typed[0] == word[0] and len(typed) > 2
    if len(word) == 4 and any(typed == word[:index] + word[index + 1 :] for index in (1, 2)):
        return set(word) - set(typed) <= set("aeiou")
    if len(typed) < 4 or typed[0] != word[0] or abs(len(typed) - len(word)) > 2:
        return False
    distance = OSA.distance(typed, word)
    if len(word) <= 4:
        # Too many short words are one letter apart, so only swaps and doubles count.
        return distance == 1 and set(typed) == set(word)
    return distance <= (2 if len(word) >= 8 and len(typed) >= 7 else 1)


@functools.lru_cache(maxsize=20_000)
def _correct_typo(typed: str) -> str | None:
    typos = load_language("en")["typos"]
    common, real = typos["correct"].split(), {*typos["never"].split(), *_NUMBERS}
    if (
        get_tags(typed)
        or typed in common
        or typed in load_spellings("en")
        or {typed, re.sub("(?:s|e?d|ing)$", "", typed)} & real
    ):
        return None
    candidates = [word for word in common if is_typo(typed, word)] or [
        word
        for word in load_classes()
        if len(word) > 4 and word[0] == typed[0] and OSA.distance(typed, word) == 1
        if set(word) == set(typed) or len(word) > 7
    ]
    return min(candidates, key=lambda word: (OSA.distance(typed, word), word), default=None)


def _distribute_scale(match: TextMatch) -> str | None:
    """Return a range with its scale on both numbers: "between 20 and 75 thousand"."""
    low, high, scale = match[1] or match[2], match[3], match[4]
    return f"between {low} {scale} and {high} {scale}" if 0 < int(low) < int(high) else None


def _parse_number_words(match: TextMatch) -> str | None:
    before = "to|at|than|below|above|under|over|least|of|and|exceed"
    if match[0] == "one" and match.has_context(after="-? ?off"):
        return None
    if match[0] == "one" and not match.has_context(before, f"-?(?:more |full |whole )?{_UNIT}s?"):
        return None
    if millions := re.fullmatch(r"([\d.]+) +million", match[0]):
        return f"{millions[1]}m"  # The scale stays visible, since the data may be in millions.
    total = group = 0.0
    for word in re.findall(r"[\w.]+", match[0]):
        if _SCALES.get(word, 0) >= 1000:
            total, group = total + (group or 1) * _SCALES[word], 0
        elif word in _SCALES:
            group = (group or 1) * _SCALES[word]
        elif word in _NUMBERS and group % 10 == 0 and (group % 100 == 0 or _NUMBERS[word] < 10):
            group += _NUMBERS[word]
        elif word in _NUMBERS:
            return None  # "Two fifty" may be a time, or 250.
        elif word[0].isdigit():
            group = float(word)
    return f"{total + group:.12g}"
