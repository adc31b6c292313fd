"""Splits a briefing into sentences, and replaces their dates and numbers with typed tokens."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import time
from typing import Any

from castclaw_gui.briefing.normalization import MONTH, normalize_text
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.quantities import Number
from castclaw_gui.language.spans import find_spans

MAX_SENTENCE_LENGTH = 1000
"""A longer sentence is a table or a log, and is skipped."""
FIRST_MORNING_HOUR = 7
"""A start time without "am" or "pm" that is below this is in the afternoon."""
WRAPPED_LINE_LENGTH = 55
"""A line at least this long that ends without punctuation continues on the next line."""

_TOKEN_KINDS = ("DAY", "TIME", "SPAN", "EVERY", "NUM", "PCT", "SERIES", "NODATE")
_TOKEN = re.compile(rf"({'|'.join(_TOKEN_KINDS)})(\d+)")
_HEADER = re.compile(
    r"(?i)(?:from|to|cc|bcc): *+(?!.*\d\d\b)|sent:|tel\b|phone|fax|subject: re:(?!.*\d)"
)
_THREAD_START = re.compile(r"(?i)-+ ?original message|on .{6,100} wrote:$|>")
_BULLET = re.compile(
    r"(?:[-*•–]|\d\d?[.)]|(?:[\w.]+ ){0,2}[\[(][\d/., -]*\d:\d\d(?::\d\d)?(?: ?[AP]M)?[\])]"
    r"(?: [\w.]+){0,2}:)\s+"
)
"""The start of a list item, or the time and the author of a chat line."""
_SENTENCE_END = re.compile(
    r"(?i)(?<!\bapprox)(?<!\be\.g)(?<!\bi\.e)(?<!\bincl)(?<!\b(?:mr|ms|dr|st|vs))"
    rf"(?!(?:(?<=\b(?:{MONTH}))|(?<=\bno))\. \d|(?:(?<=\.m)"
    rf"|(?<=\d\.\d\d))\. (?-i:[a-z]))[.!?]+[\"”)]?(?:\s+|(?-i:(?<=[a-zA-Z]\.)(?=[A-Z][a-z]+ )))"
    r"|[\u2600-\u27bf\U0001f300-\U0001faff]\s+"
)
_CHAT_STAMP = re.compile(r"\[?[A-Z]\w+(?: [A-Z]\w+)?,? +\[?\d\d?:\d\d(?: ?[AP]M)?\]?$")
_ANAPHOR = re.compile(
    r"((?:NUM|PCT)\d+)((?:(?!NUM|PCT).)*? )(above|exceed|beyond|below|under|than|by)"
    r" (?:that|this)(?: much| amount| level| figure)?(?=[,.;]| (?:at|in|on|for|from|until)|$)"
)
"""As in "rated at 310, and output cannot exceed this"."""
_BARE_HOUR = re.compile(
    r"(?:(?:from|between) NUM(\d+) (?:until|to|and)|TIME\d+ (?:to|-)|until) NUM(\d+)"
    r"(?=[,.;)]|$| (?:DAY|on|that|and|then|so|when|we|expect|for|with|will|is|the)(?![a-z]))"
)


class BareHour(time):
    """An end time that is stated without "am" or "pm", as in "until 11"."""


@dataclass(frozen=True, eq=False)
class Sentence:
    """One sentence or list item of a briefing."""

    quote: str
    """The sentence as it was written."""
    text: str
    """Its lowercase words, with a token such as `DAY0` for each of `values`."""
    values: tuple[Any, ...]
    vague_tokens: frozenset[str]
    """The tokens that name a part of the day, such as "evening", instead of clock times."""
    paragraph: int
    is_quoted: bool
    """Whether it belongs to an earlier mail of the thread."""

    def get_values(self, text: str, kind: str) -> list[Any]:
        """Return the value of each token of `kind` in `text`, a part of this sentence."""
        return [self.values[int(index)] for name, index in _TOKEN.findall(text) if name == kind]


@functools.cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` to match whole words. A kind, such as `DAY`, matches any of its tokens."""
    expanded = re.sub(rf"\b({'|'.join(_TOKEN_KINDS)})\b", r"(?:\1\\d+)", pattern)
    return re.compile(rf"(?<!\w)(?:{expanded})(?!\w)")


def find_pattern(pattern: str, text: str) -> re.Match[str] | None:
    """Return the first match of `pattern` in `text`; see `compile_pattern`."""
    return compile_pattern(pattern).search(text)


def split_sentences(briefing: str, parser_context: ParserContext) -> list[Sentence]:
    """Return the sentences of `briefing`, without its mail headers."""
    sentences = []
    for paragraph, is_quoted, line in _join_wrapped_lines(briefing):
        ends = [match.end() for match in _SENTENCE_END.finditer(line)]
        for start, end in zip([0, *ends], [*ends, len(line)], strict=True):
            if 0 < len(quote := line[start:end].strip()) <= MAX_SENTENCE_LENGTH:
                tokenized = _tokenize_sentence(quote, parser_context)
                sentences.append(Sentence(quote, *tokenized, paragraph, is_quoted))
    return sentences


def _join_wrapped_lines(briefing: str) -> Iterator[tuple[int, bool, str]]:
    """Yield each logical line with its paragraph's index, and whether an earlier mail holds it."""
    paragraph, is_quoted, is_in_header, pending = 0, False, False, ""
    has_body = False
    for raw_line in (*briefing.splitlines(), ""):
        line = " ".join(raw_line.lstrip("> \t").split())
        bullet = _BULLET.match(line)
        is_in_header = bool(line and (is_in_header or _HEADER.match(line)))
        is_mail_date = is_in_header and line.lower().startswith("date:")
        is_skipped = not line or _HEADER.match(line) or is_mail_date or _CHAT_STAMP.match(line)
        is_wrapped = re.match("[a-z]|(?i:until|to): ", line) or (
            len(pending) >= WRAPPED_LINE_LENGTH and not re.match(r"[\w ]{1,20}: ", line)
        )
        if pending and (is_skipped or bullet or pending.endswith(":") or not is_wrapped):
            yield paragraph, is_quoted, pending
            pending = ""
        is_second_header = has_body and is_in_header and line.lower().startswith("sent:")
        is_quoted = is_quoted or is_second_header or bool(_THREAD_START.match(raw_line.strip()))
        has_body = has_body or not (is_skipped or is_in_header)
        paragraph += bool(is_skipped or (bullet and line[0].isdigit()))
        if not is_skipped and not line.lower().endswith("wrote:"):
            pending = f"{pending} {line[bullet.end() if bullet else 0 :]}".strip()


def _tokenize_sentence(
    quote: str, parser_context: ParserContext
) -> tuple[str, tuple[Any, ...], frozenset[str]]:
    text = normalize_text(quote, parser_context.clock.now)
    parts, values, position, vague_tokens = [], list[Any](), 0, set()
    # Beside these words, the lexer would read "on Saturday" as every Saturday.
    masked = re.sub("(?i)average|typical|normal", lambda match: "z" * len(match[0]), text)
    spans = find_spans(masked, parser_context)
    day_count = sum(span.kind == "DAY" for span in spans)
    for span in spans:
        if span.kind == "SPAN" and span.value.unit == "step":
            span = span._replace(kind="NUM", value=Number(span.value.count))  # "6.3 bar"
        if span.kind not in _TOKEN_KINDS or (span.start < position and span.kind != "DAY"):
            continue
        source = text[span.start : span.end].lower()
        if source.strip() == "today" and day_count > 1:
            continue  # "We heard today that ..." dates the news, not the event.
        if span.kind == "EVERY" and not re.search(r"\d|night to|to midnight", source):
            vague_tokens.add(f"EVERY{len(values)}")
        is_signed = source.startswith("+") and not re.match(r" ?[\d(]", text[span.end :])
        sign = "plus " * is_signed
        parts += [text[position : span.start].lower(), f" {sign}{span.kind}{len(values)} "]
        values.append(span.value)
        position = span.end
    parts.append(text[position:].lower())
    text = re.sub(r" (?=[,.;:)])|(?<=\() ", "", " ".join("".join(parts).split()))
    if parser_context.step_seconds < DAY_SECONDS:
        text = _BARE_HOUR.sub(lambda match: _mark_bare_hours(match, values), text)
    return _ANAPHOR.sub(r"\1\2\3 \1", text), tuple(values), frozenset(vague_tokens)


def _mark_bare_hours(match: re.Match[str], values: list[Any]) -> str:
    """Return "from 9 until 1" with TIME tokens, and replace their numbers in `values` by times."""
    indices = [int(index) for index in match.groups() if index]
    if any(values[index].unit or values[index].value not in range(1, 13) for index in indices):
        return match[0]
    values[indices[-1]] = BareHour(int(values[indices[-1]].value) % 12)
    if match[1]:
        hour = int(values[indices[0]].value) % 12
        is_late = hour < FIRST_MORNING_HOUR or find_pattern("EVERY", match.string)
        is_morning = any(getattr(value, "hours", ())[:1] == (6,) for value in values)
        values[indices[0]] = time(hour + 12 * bool(is_late and not is_morning))
    return match[0].replace("NUM", "TIME")
