"""Finds the effects that a sentence of a briefing states: closures, changes in size and bounds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from castclaw_gui.briefing.sentences import Sentence, compile_pattern, find_pattern

EffectKind = Literal["closure", "zero", "anomaly", "percent", "amount", "value", "min", "max"]

MAX_GUESS_WORD_COUNT = 12
"""A question this short, such as "are we expecting 2x?", states nothing."""

_ABOUT = (
    r"(?:(?:about|around|roughly|approximately|approx\.?|some|nearly|almost|only|just|exactly|an?"
    r"|the|close to|in the region of|something like|its|our|hard|strict|fixed|flat|constant|level"
    r"|value|of|good|mere|capacity) )*"
)
_WORDS = r"(?: [a-z_/'-]+)"
UP = (
    r"(?<!make )(?<!makes )up(?! front)|ris(?:e[sn]?|ing)|rose|rais\w+|increas\w+|higher|more"
    r"|above|extra"
    r"|additional|another|further(?= NUM)|uplift|lift\w*"
    r"|boost\w*|jump\w*|surg\w+|spik\w+|grow\w*|climb\w*|add(?:s|ed|ing)?|plus|on top|bump\w*"
    r"|pick up|over(?=[,.;]|$)|exceed\w*|heavier|better|busier|stronger|greater|gain\w*"
    r"|over (?:the |a "
    r"|our )?(?:usual|normal|baseline)|swell\w*|upwards?(?! of)"
)
DOWN = (
    r"down|(?:fall|drop|dip|cut|slump|shed|sink|shrink|trim|knock|shav|lose|losing)\w*|fell"
    r"|lower\w*"
    r"|(?:suffer|decreas|reduc|declin|depress|curtail|remov|subtract)\w+|less|fewer|below|loss"
    r"|quieter"
    r"|weaker|lighter|softer|slower|worse|short(?:fall)?|minus|off|under|away|takes? out"
    r"|costs? us|downwards?"
)
_ABOVE = r"exceed\w*|above|over|beyond|past|surpass\w*|top|(?:more|higher|greater)(?: [a-z]+)? than"
_BELOW = r"below|under|beneath|(?:less|lower|fewer|smaller)(?: [a-z]+)? than"
_NOT = (
    r"(?:not|never|no|nothing|none|unable|impossible|prevent\w*|keeps?(?: [a-z]+){1,3} from)"
    rf"{_WORDS}{{0,8}}?"
)
_STAY = rf"(?:stay|remain|keep|kept|held|hold|always|must be)\w*{_WORDS}{{0,4}}?(?<! no)(?<! not)"
_IS = rf"{_WORDS}{{0,6}}?:?"
_FACTOR = (
    r"(?:NUM (?:to|-|or|and) )?NUM times(?! (?:SPAN|per))"
    rf"|(?:factor of|(?:multipl|scal)\w+{_WORDS}{{0,4}}? (?:by|of)|(?:multiplier"
    rf"|factor):) {_ABOUT}NUM"
)
_RELATIVE = (
    rf"{_WORDS}{{0,4}} (?:more|extra|additional|higher|lower|fewer|less|above|below|on top|off)"
)
_UPPER_BOUND = (
    rf"(?:{_NOT} (?:{_ABOVE})|{_STAY} (?:{_BELOW})|bounded (?:from )?above (?:by|at)|at most"
    rf"|(?:(?:less|smaller|lower) than or equal to|at or below)|(?:tops?|max(?:es)?) out at"
    rf"|(?:cap|limit|curtail|restrict|throttl|derat|constrain|clip"
    rf"|ration)\w*{_WORDS}{{0,4}}? (?:at|to)"
    rf"|(?<!lower )(?<!-)(?:max|maximum|ceiling|cap|upper bound|limit){_IS}"
    rf"|only{_WORDS}{{1,2}} up to|capacity{_WORDS}{{1,3}} to"
    rf"|(?:can|will|able to) only{_WORDS}{{1,2}}?(?= {_ABOUT}NUM(?!{_RELATIVE})))"
    rf" {_ABOUT}NUM|NUM(?!{_WORDS}{{0,4}} (?:max|cap|ceil|lim)\w* (?:of|is"
    rf"|at) NUM){_WORDS}{{0,4}} (?:or (?:less|fewer|lower|below)|at (?:the )?most|max"
    rf"|maximum|cap|ceiling|limit|is the{_WORDS}? (?:most|maximum|ceiling|limit|cap))(?! NUM)"
    rf"|<=? ?NUM"
)
_LOWER_BOUND = (
    rf"(?:{_NOT} (?:{_BELOW})|{_STAY} (?:{_ABOVE})|bounded (?:from )?below (?:by|at)|at least"
    rf"|(?:greater|larger|higher) than or equal to|at or above|floored at"
    rf"|(?:min|minimum|floor|lower (?:bound|limit)){_IS}) {_ABOUT}NUM"
    rf"|NUM(?!{_WORDS}{{0,4}} (?:min|floor)\w* (?:of|is|at) NUM){_WORDS}{{0,4}} (?:or (?:more"
    rf"|higher|above)|minimum|floor|is the{_WORDS}? (?:least"
    r"|minimum|floor))|>=? ?NUM"
)
_BOTH_BOUNDS = (
    rf"(?:{_STAY}|(?:bounded|lie|confined|constrained|limited|restricted|will be|range|band)\w*"
    rf"{_WORDS}{{0,3}}?) (?:between|within|in|of|from){_WORDS}{{0,4}}? (?:\[ )?NUM{_WORDS}?"
    r"(?:,| and| to| -) NUM"
)
_AMOUNT = (
    rf"(?:extra|additional|further|another|add(?:s|ing)?|plus|remov\w+|los(?:e|es|ing)|shed\w*"
    rf"|(?:{UP}|{DOWN})(?:{_WORDS}{{0,5}} (?:by|of))?)(?<!under)(?<!below)(?<!above) {_ABOUT}NUM"
    rf"|NUM{_RELATIVE}"
)
_ADDITION = r"NUM(?=(?:,? [a-z_']+){0,9},* (?:on top of|in addition to|over and above))"
_VALUE = (
    rf"(?:(?:fixed|pinned|held|hold|set|flat|constant|steady|run){_WORDS}{{0,2}}? (?:at|to)"
    rf"|be (?:exactly|a (?:flat|constant|steady))|(?:drop|fall|rise|jump|reduced)s? to) {_ABOUT}NUM"
    rf"|expect {_ABOUT}NUM(?={_WORDS}{{0,3}},? (?:instead of|rather than))"
)
_LEVEL_PATTERNS: dict[EffectKind, str] = {"min": _LOWER_BOUND, "max": _UPPER_BOUND, "value": _VALUE}
_ACTIVITY = (
    r"open|operat|trad|produc|runn?|dispens|generat|ship|accept|serv|sell|deliver|admitt?|receiv"
    r"|process|handl|sail|work|access|reach|export|draw|pump|dispatch|bak|pick|consum|us|enter"
)
_NO_ACTIVITY = (
    r"no(?! (?:more|less|change|extra|additional|further|other|impact|effect))(?: [a-z]+)??"
    r" (?:sales|orders|withdrawals|output|production|generation|traffic|customers|visitors|trad(?:e"
    r"|ing)|consumption|demand|deliveries|shipments|transactions|services?|flow|passengers|rentals"
    r"|bookings|calls|admissions|load|power|cash|throughput|access|supply|activity|trains|buses"
    r"|ferries|flights|departures|arrivals|sailings|vehicles|ships|TARGET)"
    r"(?! (?:change|impact|effect|increase|data|forecast|limit|cap|issue|problem))"
)
_ZERO = (
    rf"{_NO_ACTIVITY}|(?:be|is|are|was|were|to|at|expect|assume|read|as|means?|show\w*|record\w*"
    r"|so|value(?: of)?|results? in|resulting in) (?:exactly |effectively |flat )?(?:ZERO|nil)"
    r"|ZERO (?:TARGET|sales|output|demand|readings?)"
    r"|(?:TARGET|sales|output|demand|impact|capacity): (?:ZERO|none|nil)|(?:to|sell|produce|ship"
    r"|draw|make"
    r"|generate|take|show|record|sold) nothing(?! (?:else|more|less|above|below|over|under))"
    r"|(?:nothing|nobody"
    r"|no one"
    rf"|no [a-z]+) (?:will|can|is going to) (?:be (?:able to )?)?(?:{_ACTIVITY}|go|leav|mov|sold"
    rf"|made|come|get)(?:e|ed|ing|ped)?|nothing (?:{_ACTIVITY}|goe|leav|mov)e?s"
)
_CLOSURE = (
    r"(?<!be\s)(?<!end\s)(?<!the\s)(?:clos(?:es?|ing)(?! (?:to|of|time|date|is)\b)|shut(?:s|ting)?)"
    r"|lock up|closed(?! at NUM)"
    r"|shut|closure"
    r"|shut-?down|off-?line|out of (?:service|action|order|operation|use|commission|stock)"
    r"|(?:last|final) (?:service|day of trad\w+|trading day)|unavailable|inaccessible|unreachable"
    r"|(?:under|undergo\w*|down for|out for|off for|in)"
    r" (?:[a-z]+ )?(?:maintenance|repairs?|overhaul|refurbishment|renovation)|(?:switched|turned"
    r"|powered|taken|cut|sealed|boarded|fenced|blocked|cordoned|go|goes) (?:off|dark|down(?! by| to"
    r"| \w*\d))"
    r"|(?:be|is|are|was|were|going) (?:completely |fully |entirely )?(?:down|dark|dead|stopped"
    r"|locked(?! in| for|,)|empty|isolated)"
    r"(?! by| to| (?:NUM|PCT)| about| around| roughly| sharply| slightly| on last)"
    r"|suspend(?:s|ed|ing)?|halt(?:s|ed|ing)?|interrupted|paused|mothballed|evacuated|standstill"
    r"|disconnected|de-?energi[sz]ed|stand(?:s|ing)? (?:[a-z]+ly )?still|idled?|(?:full|total"
    r"|complete|planned"
    r"|scheduled|maintenance) (?:[a-z]+ )?(?:outage|stoppage|stop|interruption|downtime)|blackout"
    rf"|(?:will|shall|can|do|does|are|is) not (?:be )?(?:able to )?(?:(?:{_ACTIVITY})(?:e|ed|ing"
    rf"|ional"
    r"|ible)?|available|in (?:service|use|operation))(?! (?:more|over|above|less|at(?! all)"
    r"|the (?:usual"
    r"|old)))"
    r"|not re-?open(?= until)|dry dock|we (?:will not be able|will be unable) to TARGET"
    r"|(?:stops?|ceases?|pauses?) (?:all )?(?:trading|production|operat\w+|completely|entirely"
    r"|altogether|for|from|on)"
)
_ANOMALY = (
    r"fault\w*|glitch\w*|malfunction\w*|outage|strike|one-off|anomal\w+|abnormal\w*|bug|flood\w*"
    r"|(?:un|not )(?:representative|reliable|typical|real|genuine)|atypical|distort\w+|corrupt\w*"
    r"|erroneous\w*|spurious|artificial\w*|ignored?|disregard\w*|excluded?|broken|stuck|miscalib\w+"
    r"|not (?:happen|occur|recur|repeat|be repeated)|inflated|double-?count\w*|bogus|outliers?"
)
_NEGATION = (
    rf"(?:not|never|no(?: longer)?|without|avoid\w*|instead of|rather than){_WORDS}{{0,4}} $"
)
_SUPERSEDED = (
    rf"(?:not|rather than|instead of|originally|previously|initially|earlier|(?:up|down) from"
    r"|i said)"
    rf"{_WORDS}{{0,3}} $|(?:not|no longer) (?:expect|anticipat|foresee)\w*{_WORDS}{{0,6}} $"
    rf"|would have{_WORDS}{{0,5}} $"
)


@dataclass(frozen=True)
class Effect:
    """An effect on the target, stated at `text[start:end]` of a sentence."""

    kind: EffectKind
    """`zero` says that the target is zero, `closure` only that something is shut, and `anomaly`
    that values are not representative."""
    size: float
    """Signed, for `percent` and `amount`."""
    start: int
    end: int


def find_effects(sentence: Sentence, target: str) -> list[Effect]:
    """Return the effects that `sentence` states, in order. `target` is the column's name."""
    effects: list[Effect] = []
    if sentence.text.endswith("?") and len(sentence.text.split()) <= MAX_GUESS_WORD_COUNT:
        return effects
    # Where two effects overlap, the one that is found first is right.
    finders = (_find_relative_effects, _find_absolute_effects, _find_unsized_effects)
    for effect in (effect for find in finders for effect in find(sentence, target)):
        is_overlapping = any(
            effect.start < other.end and other.start < effect.end
            for other in effects
            if (effect.start, effect.end) != (other.start, other.end)
            or {effect.kind, other.kind} != {"min", "max"}
        )
        if not is_overlapping:
            effects.append(effect)
    return sorted(effects, key=lambda effect: effect.start)


def list_word_patterns(column: str) -> set[str]:
    """Return a pattern for each word of the name `column`, which also matches its inflections."""
    words = re.findall(r"[a-z]{3,}", column.lower())
    return {re.sub(r"(?<=...)(?:ing|ed)?s?$", "(?:ing|ed)?s?", word, count=1) for word in words}


def _match_sizes(
    pattern: str, sentence: Sentence, target: str
) -> Iterator[tuple[re.Match[str], list[float]]]:
    """Yield each match of `pattern` that is still in force, with its numbers."""
    for match in compile_pattern(pattern).finditer(sentence.text):
        numbers = sentence.get_values(match[0], "NUM") + sentence.get_values(match[0], "PCT")
        sizes = [number.to_column_unit(target) for number in numbers]
        if None not in sizes and not re.search(_SUPERSEDED, sentence.text[: match.start()]):
            yield match, sizes


def _find_relative_effects(sentence: Sentence, target: str) -> Iterator[Effect]:
    """Yield the multiples and percentages. A range gives its midpoint."""
    for match, sizes in _match_sizes(_FACTOR, sentence, target):
        factor = fmean(sizes)
        is_divisor = factor > 1 and (
            _find_direction(sentence.text, match, max_distance=4 if "factor" in match[0] else 1) < 0
        )
        yield Effect("percent", 100 * ((1 / factor if is_divisor else factor) - 1), *match.span())
    for match, sizes in _match_sizes(r"(?:(?:NUM|PCT) (?:to|-|or|and) )?PCT", sentence, target):
        if len(sizes) > 1 and re.search(
            rf"\b(?:{UP}|{DOWN}) from $", sentence.text[: match.start()]
        ):
            yield Effect("percent", 100 * (sizes[1] / (sizes[0] or 100) - 1), *match.span())
        elif (percent := _read_percent(sentence.text, match, fmean(sizes))) is not None:
            yield Effect("percent", percent, *match.span())


def _find_absolute_effects(sentence: Sentence, target: str) -> Iterator[Effect]:
    """Yield the bounds, fixed values and amounts."""
    text = sentence.text
    for match, sizes in _match_sizes(_BOTH_BOUNDS, sentence, target):
        yield Effect("min", min(sizes), *match.span())
        yield Effect("max", max(sizes), *match.span())
    for kind, pattern in _LEVEL_PATTERNS.items():
        for match, sizes in _match_sizes(pattern, sentence, target):
            # Only the number is claimed, so that "no less than 5 or more than 9" gives both.
            yield Effect(kind, sizes[0], *_find_number(text, match).span())
    for match, sizes in _match_sizes(_AMOUNT, sentence, target):
        number = _find_number(text, match)
        if sizes[0] and (direction := _find_direction(text, number)):
            yield Effect("amount", direction * abs(sizes[0]), *number.span())
    for match, sizes in _match_sizes(_ADDITION, sentence, target):
        yield Effect("amount", sizes[0], *match.span())


def _find_unsized_effects(sentence: Sentence, target: str) -> Iterator[Effect]:
    """Yield the closures, the statements that the target is zero, and the first anomaly."""
    text, values = sentence.text, enumerate(sentence.values)
    zeros = ["zero", *(f"NUM{i}" for i, value in values if getattr(value, "value", None) == 0)]
    target_words = "|".join(sorted(list_word_patterns(target))) or "values"
    zero = _ZERO.replace("ZERO", f"(?:{'|'.join(zeros)})").replace("TARGET", target_words)
    for match in compile_pattern(zero).finditer(text):
        yield Effect("zero", 0, *match.span())
    for match in compile_pattern(_CLOSURE.replace("TARGET", f"(?:{target_words})")).finditer(text):
        if not re.search(_NEGATION, text[: match.start()]):
            yield Effect("closure", 0, *match.span())
    if anomaly := find_pattern(_ANOMALY, text):
        yield Effect("anomaly", 0, *anomaly.span())


def _find_number(text: str, match: re.Match[str]) -> re.Match[str]:
    return compile_pattern("NUM").search(text, match.start()) or match


def _read_percent(text: str, match: re.Match[str], size: float) -> float | None:
    """Return the signed change that the percentage at `match` states, or None if it states none."""
    before, after = text[: match.start()], text[match.end() :]
    if size < 0:
        return size
    is_deduction = re.search(rf"\b(?:take|knock|shave)s? {_ABOUT}$", before)
    if not is_deduction and re.match(
        r" (?:off|discount|chance|probab|likel|sure|certain|confiden)", after
    ):
        return None
    has_comparative = re.match(
        rf" (?:more|higher|lower|less|fewer|above|below|up|down|over|under)\b|{_WORDS}{{1,3}} than",
        after,
    )
    is_level = re.search(
        rf"\b(?<!up )(?:to|at|only(?: get| see| do| have| sell| make)?) {_ABOUT}$", before
    ) or (
        re.match(
            rf"(?: of)?{_WORDS}{{0,3}} (?:usual|normal|typical|regular|ordinar|baseline|capacity"
            r"|what|as (?:much|many|high|busy))",
            after,
        )
        and not re.search(rf"\b(?:by|los\w+|{UP}|{DOWN}) {_ABOUT}$", before)
    )
    if is_level and not has_comparative:
        return size - 100
    direction = _find_direction(text, match)
    return direction * size if direction else None


def _find_direction(text: str, match: re.Match[str], max_distance: int = 9) -> int:
    """Return the sign of the direction word nearest to `match`, or 0 if none is that near."""
    distances = []
    for sign, pattern in ((1, UP), (-1, DOWN)):
        for word in compile_pattern(pattern).finditer(text):
            is_after = word.start() >= match.end()
            gap = text[match.end() : word.start()] if is_after else text[word.end() : match.start()]
            is_other_clause = re.search(
                r"[;,]|PCT|NUM" if is_after else r";|PCT|\b(?:but|so) ", gap
            )
            if not is_other_clause and not text.startswith("up to", word.start()):
                distances.append((len(gap.split()), sign))
    distance, sign = min(distances, default=(0, 0))
    return sign if distance <= max_distance else 0
