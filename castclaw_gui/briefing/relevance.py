"""Decides whether an effect concerns the target, and whether it is certain, open or revoked."""

import re

from castclaw_gui.briefing.effects import Effect, list_word_patterns
from castclaw_gui.briefing.periods import FUTURE_TENSE
from castclaw_gui.briefing.sentences import Sentence, compile_pattern, find_pattern
from castclaw_gui.language.lexer.interpretation import ParserContext

MAX_LEVEL_RATIO = 5
"""A bound that differs from the recent level by a larger factor is about something else."""
MIN_AMOUNT_RATIO = 0.02
"""An amount below this share of the recent level, as in "two more waiters", is not the target's."""
MAX_SUBJECT_DISTANCE = 12
"""In words, how far before an effect its subject is looked for."""

_UNCLOSABLE_TARGET = re.compile(r"(?i)price|temperature|humidity|pressure|(?<![a-z])index")
"""A closure does not make these zero."""
_ROAD_TARGET = re.compile(r"(?i)traffic|vehicle|crossing")
_TARGET_WORDS = (
    r"demand|sales|volumes?|traffic|load|consumption|usage|output|production|generation|values?"
    r"|orders?|footfall|visit\w+|withdrawals|throughput|readings?|series|forecast|numbers|figures"
    r"|flows?|calls|rentals|trade|takings|draw|attendances?|ridership|passengers|bookings|arrivals"
)
_OTHER_QUANTITIES = (
    r"prices?|pricing|costs?|fees?|fares?|tariffs?|wages?|salar\w+|pay|overtime|budgets?"
    r"|margins?|profits?|discounts?|vouchers?|spend\w*|expenses?|invoices?|bills?|tax|vat|bonus\w*"
    r"|staff\w*|headcount|crews?|agents|temps|shifts|seats?|spaces|places|attendees|participants"
    r"|temperatures?|humidity|pressure|speed|satisfaction|scores?|ratings?|complaints|inflation"
    r"|premiums?|insured|credit|weight|suppliers?"
    r"|revenue|share|subscri\w+|members\w*|stock|inventory|words|characters|slides|guests"
    r"|parking|rooms?|canteen|lifts?|attachments?|files?"
)
_SITES = (
    r"sites?|stores?|shops?|plants?|factory|facility|branch|warehouse|depot|atm|machine|station"
    r"|hotel|hospital|ward|park|pool|line|port|counter|system|service|unit|building|premises|venue"
    r"|clinic|museum|cent(?:re|er)|farm|mill|terminal|restaurant|we|everything|operations?"
    r"|library|galler(?:y|ies)|surgery|airport|tunnel|sensor|meter|array|kiln|app|website|doors"
)
_OTHER_FACILITIES = (
    r"(?:head |admin |main )?offices?|canteen|cafeteria|kitchen|parking|lifts?|elevators?"
    r"|roads?|streets?|bridge|lanes?|motorway|schools?|gym|toilets?|reception|entrance|gate|portal"
    r"|intranet|vpn|e-?mail|help ?desk|payroll|registration|survey|books|ledger|tickets?|rooms?"
    r"|projector|pc|laptops?|printers?|dashboard|wi-?fi|applications|nominations|entries|i|he|she"
    r"|banks|stairwell|suppliers?"
)
_OTHER_SITE = (
    r"sister|neighbou?ring|nearby|competitor\w*|rivals?|next door|across the (?:road|street)"
    r"|suppliers?'s?|(?:other|another|different"
    r"|separate) (?:[a-z]+ )?(?:site|store|plant|branch|depot|location"
    r"|facility|warehouse|region|machine|feeder|meter|network|town|city|country|atm|sensor)"
)
_NO_IMPACT = (
    r"(?:not|never|n't)(?: [a-z]+){0,3} (?:affect|impact|touch|concern|appl(?:y|ie)|includ|chang"
    r"|matter|feed|count)\w*|unaffected|ignore (?:it|that|this)|no (?:[a-z]+ )?(?:effect|impact"
    r"|bearing|change|difference|knock-on|adjustment|loss)|nothing (?:(?:for you )?to do|changes)"
    r"|no action|carr(?:y|ies) on|not (?:part of|ours|our|in (?:our|your|this|scope))"
    r"|(?:is|it's|be) an? (?:normal|ordinary)"
    r"|(?:trad|operat|runn?|open|continu)\w* (?:as (?:usual|normal)|normally)|business as usual"
    r"|(?:forecast|series|data) (?:is for|is only|only covers|covers only)"
    r"|(?:do not|no need to) (?:plan|adjust|factor|build|model)\w*"
    r"|(?:forecast|metered|reported|handled) separately|(?:its|their) own (?:forecast|meter)"
    r"|(?:stays?|remains?|are|is|be) (?:open|trading|running|operating) (?:as )?(?:usual|normal\w*)"
    r"|open (?:after all|throughout|as (?:they|we|it) always|as ever)"
)
_OTHER_PERIODS = r"other (?:days?|hours|times)|outside|rest of|otherwise|before|remaining"
_OTHER_PERIODS += r"|(?<!look )after\w*"
_OTHER_PERIODS += r"|again|then|back|resum\w+|re-?open\w*|from|until|else\w*|apart|except"
CANCELLATION = (
    r"cancell?(?:ed|ation)|called off|scrapped|withdrawn|shelved|abandoned|rescinded|revoked"
    r"|not [^.;]* after all"
    r"|averted|(?:strike|walkout|industrial action)(?:[^.;]{0,90}) suspended"
    r"|scrap|pulled(?! forward)|axed|fell through|fallen through|decided (?:against|not)|ruled out"
    r"|not (?:be )?proceed\w*|stood down|no longer|not (?:be )?(?:go(?:ing)? ahead"
    r"|happen(?:ing)?(?! again)|tak(?:e|ing) place"
    r"|needed)"
    r"|(?:it|this|that|sale|event|promo\w*|strike|walkout|stoppage|works?|closure|shutdown|outage"
    r"|match|game|concert|festival|test|visit|launch) (?:is|are) (?:now )?off(?! ?-?line)"
    r"|(?:been|is|was) (?:lifted|dropped|removed)"
    r"|(?:postponed|deferred|delayed) (?:indefinitely|until further)|on hold"
    r"|(?:ignore|disregard) (?:my|the|that) (?:earlier|previous|last|notice|note|message|e-?mail)"
)
RESCHEDULING = (
    r"postponed|rescheduled|moved|slipped|(?:pushed|put) (?:back|to|out)|brought forward|deferred"
    r"|shifted|extended|shortened"
    r"|new dates?|will now|is now|correction|revised|corrected|my mistake|should (?:have said"
    r"|read)|changed to|^now (?:on |from )?DAY"
)
HEDGE = (
    r"might|may|could|perhaps|possibl[ey]|if|in case|unconfirmed|not (?:yet )?(?:confirmed|certain)"
    r"|rumou?r\w*|tentative\w*|talk of|propos(?:al|e[sd]?)|would|suppose(?! that)"
)
HABIT = r"typically|usually|normally|historically|ordinarily|in the past|past [a-z]+s|used to"
"""A size that is stated for this occasion outranks one that is stated as a rule."""
DECISION = r"agreed to|go with|plan (?:on|for)|assume|in this case|this time|instead"
"""A size that the text settles on outranks the others that it mentions."""
_SUBJECT = (
    r"(?:^|(?<=[,;:] )|(?<= so )|(?<= and )|(?<= but )|(?<= that ))(?:[a-z'-]+ ){1,5}?"
    r"(?:(?:will|should|is|are|be|go|goes|going|expected|set|likely|to|also) )*"
    r"(?:up|down|(?:rise|fall|drop|increase|decrease)s?)(?: by)?(?: about| around)? PCT"
)
"""The subject of an intransitive change, as in "insurance goes up 15%"."""
_EXPECTATION = r"usual|normal|expect\w*|they"
_POLITE_CONDITION = (
    r"if (?:you|anything|there are any|possible|needed|that)[^,;]*|(?:could|would) you"
    r"|(?:i|we) would|as you may[^,;]*|(?:what|than|as)(?: [a-z]+){0,3} would|would (?:normally"
    r"|usually|typically|otherwise)"
)
_ADMINISTRATION = (
    r"meeting|stand-?up|catch-?up|minutes of|agenda|deadline|timesheets?|expense\w*|rsvp|birthday"
    r"|(?:is|are) due(?! to)|on (?:annual )?leave"
    r"|out of (?:the )?office|i(?: am|'m| will be) (?:away|off"
    r"|back)"
    r"|(?:next|weekly|monthly) (?:call|review|update|report)|leaving (?:do|drinks)"
)
_EVIDENCE = (
    rf"{FUTURE_TENSE}|{_TARGET_WORDS}|usual\w*|normal\w*|norm|typical\w*|ordinar\w+|baseline|impact"
    r"|effect|uplift|adds?|plan on|extra|additional|DAY|TIME|SPAN|EVERY|per_\w+|that (?:day"
    r"|week\w*)|those days|means|shed"
)
"""Without one of these, a size is a figure in passing, as in "reservoir at 82%"."""
_RESTRICTION = r"not|never|must|always|cap\w*|limited|restricted|held|keeps?|^m(?:ax|in)\w*"
_BOUNDED = r"(?:values|series|forecasts?)(?: [a-z]+){0,4} bounded"
_REPORTING = (
    r"growth this time|year[- ]on[- ]year|yoy|PCT since|ahead of last|year to date|(?:on|against"
    r"|versus|vs\.?|over|above|below|than|ahead of|behind) (?:the )?(?:budget|plan|target)"
    r"|(?:our|the) (?:target|goal) (?:for|is)|per (?:year|annum)|annual\w* (?:growth|rate)"
)


def is_about_target(effect: Effect, sentence: Sentence, parser_context: ParserContext) -> bool:
    """Return whether the subject of `effect` is the target, or the site that produces it."""
    if _has_other_site_name(sentence, parser_context):
        return False
    is_bound = effect.kind in ("min", "max")
    if effect.kind in ("zero", "anomaly") or (is_bound and find_pattern(_BOUNDED, sentence.text)):
        return True
    if effect.kind == "closure" and _UNCLOSABLE_TARGET.search(parser_context.target or ""):
        return False
    return (
        _is_plausible_size(effect, parser_context.recent_level)
        and not find_pattern(_REPORTING, sentence.text)
        and _has_own_subject(effect, sentence, parser_context)
    )


def _is_plausible_size(effect: Effect, level: float | None) -> bool:
    """Return whether the size of `effect` suits a target whose recent level is `level`."""
    if not (level and effect.size) or effect.kind == "percent":
        return True
    ratio = abs(effect.size) / level
    if effect.kind == "amount":
        return ratio >= MIN_AMOUNT_RATIO
    return 1 / MAX_LEVEL_RATIO < ratio < MAX_LEVEL_RATIO


def _has_own_subject(effect: Effect, sentence: Sentence, parser_context: ParserContext) -> bool:
    """Return whether the known noun nearest to `effect` is the target's, or there is none."""
    own_words = list_word_patterns(parser_context.target or "")
    has_evidence = find_pattern("|".join([_EVIDENCE, *own_words]), sentence.text)
    if effect.kind in ("min", "max"):
        has_evidence = has_evidence or find_pattern(_RESTRICTION, sentence.text)
    if not has_evidence and effect.kind != "closure":
        return False
    column_words = {word for name in parser_context.end_rows for word in list_word_patterns(name)}
    is_closure = effect.kind == "closure"
    own_pattern = "|".join([*own_words, _TARGET_WORDS, *[_SITES] * is_closure])
    if is_closure and _ROAD_TARGET.search(parser_context.target or ""):
        own_pattern += "|road|street|bridge|motorway"
    other_pattern = (
        _OTHER_FACILITIES
        if is_closure
        else "|".join([_OTHER_QUANTITIES, *column_words - own_words])
    )
    # The noun that follows the size ("20% more staff") outranks the last one before it.
    following = re.split(r"[,;.(]| (?:because|due|as|for|from|on|so|and|when|while|with|to) ",
                         sentence.text[effect.end :] + " ")[0].split()[:4]  # fmt: skip
    main_clause = re.split(r"(?:,| and) (?=(?:the \w+|we) will)", sentence.text[: effect.start])[-1]
    preceding = main_clause.split()[::-1][:MAX_SUBJECT_DISTANCE]
    following_words = sentence.text[effect.end :].split()
    if find_pattern("|".join(own_words) or "values", " ".join(following_words[:3])):
        return True
    for word in (*preceding, *following) if is_closure else (*following, *preceding):
        if compile_pattern(own_pattern).match(word):
            return True
        if compile_pattern(other_pattern).match(word):
            return False
    return True


def _has_other_site_name(sentence: Sentence, parser_context: ParserContext) -> bool:
    """Return whether the target is one site's, such as "leeds_store", and `sentence` another's."""
    target = " ".join(re.findall("[a-z]+", (parser_context.target or "").lower()))
    if own_label := find_pattern(f"({_SITES}) ([a-z])", target):  # "plant_a"
        labels = re.findall(rf"\b(?i:{own_label[1]}) ([A-Z])\b", sentence.quote)
        return bool(labels) and own_label[2].upper() not in labels
    own_site = find_pattern(f"([a-z]+) ({_SITES})", target)
    return bool(
        own_site
        and own_site[1] not in sentence.text
        and re.search(rf"\b(?:[Oo]ur|[Tt]he) [A-Z][a-z]+ {own_site[2]}\b", sentence.quote)
    )


def is_target_named(text: str, target: str) -> bool:
    """Return whether `text` has a word of the name `target`, or a general word for a target."""
    return bool(find_pattern("|".join([*sorted(list_word_patterns(target)), _TARGET_WORDS]), text))


def has_known_subject(text: str, target: str) -> bool:
    """Return whether `text` names the target or a kind of site."""
    return is_target_named(text, target) or bool(find_pattern(f"{_SITES}|SERIES|us|it", text))


def has_unknown_subject(text: str, target: str) -> bool:
    """Return whether `text` states a percentage change of something that may not be the target."""
    match = find_pattern(_SUBJECT, text)
    if not match or is_target_named(text, target):
        return False
    return not (has_known_subject(match[0], target) or find_pattern(_EXPECTATION, text))


def is_about_other_site(text: str) -> bool:
    """Return whether `text` names a site that is not the user's."""
    return bool(find_pattern(_OTHER_SITE, text))


def is_administrative(text: str) -> bool:
    """Return whether the dates in `text` are those of a meeting, a deadline or an absence."""
    return bool(find_pattern(_ADMINISTRATION, text))


def is_impact_denied(text: str) -> bool:
    """Return whether `text` says that an event leaves the target unchanged."""
    return bool(find_pattern(_NO_IMPACT, text)) and not find_pattern(_OTHER_PERIODS, text)


def is_hedged(text: str) -> bool:
    """Return whether `text` states its event as a possibility."""
    return bool(find_pattern(HEDGE, compile_pattern(_POLITE_CONDITION).sub("", text)))
