"""The keys under which format 1 stored actions and remembered answers, so that none repeats.

Format 1 hashed Python's `repr`. Every literal here is part of that format and must not follow a
rename.
"""

import re

from castclaw_gui.domain.commands import Abnormal, Hypothesis
from castclaw_gui.domain.question import Question
from castclaw_gui.domain.recipe import Correction, Mix, Recipe
from castclaw_gui.domain.scope import Condition, Scope
from castclaw_gui.forecasting.model_keys import get_key_fields
from castclaw_gui.system.hashing import compute_sha256
from castclaw_gui.system.value import Value

ACTION_TAGS = {
    "revision": "TestRevision",
    "model": "TryModel",
    "challenge": "Challenge",
    "reference": "Reference",
    "context": "RetrieveContext",
    "advice": "AskModel",
    "similar": "InspectSimilar",
    "hypothesis": "TestHypothesis",
    "abnormal": "TestLeavingOut",
    "suggestion": "TestSuggestion",
}
REVISION_TAGS: dict[object, str] = {
    "without_outliers": "leaving outliers out of the history",
    "shares": "a reweighted blend",
}
VALUE_TAGS: dict[type[Value], str] = {
    Recipe: "Recipe without_outliers without base adjustments fallback overrides constraints",
    Correction: "Correction kind pattern scope country column sign size",
    Mix: "Mix kind members share",
    Abnormal: "Abnormal kind start end reason",
    Hypothesis: "Hypothesis kind text scope direction percent amount",
    Scope: "Scope hours weekdays months holidays event days condition start end series",
    Condition: "Condition column side threshold",
}
"""The tag, then the fields."""
ANSWER_TEMPLATES = {
    "date_order": ('Dates in "{}" such as "{}" are ambiguous Which reading is right?',),
    "decimal": ('The numbers in "{}" such as "{}" can be read in two ways Which is right?',),
    "combine": (
        '"{}" has several values for one {} Should they be added up or averaged?',
        'A series has several values of "{}" for one {} Should they be added up or averaged?',
    ),
    "sheet": (" has several sheets with dates and numbers Which is meant?",),
}
"""By read option, the text that was hashed. It is key material, and is never shown."""
PERIOD_TAGS = {
    "PTS": ("second",),
    "PTM": ("minute",),
    "PTH": ("hour",),
    "PD": ("day", "working day"),
    "PW": ("week",),
    "PM": ("month",),
    "PY": ("year",),
}
"""By ISO 8601 duration without its number."""


def compute_action_key(code: str, evidence: object) -> str:
    """Return the key that format 1 gave the action with this `code` and `evidence`."""
    if code == "revision":
        evidence = REVISION_TAGS.get(evidence, evidence)
    return compute_sha256(_encode_evidence((ACTION_TAGS.get(code), evidence)).encode())


def list_answer_keys(header: bytes, question: Question) -> list[str]:
    """Return the keys that format 1 may have given an answer to `question` for this `header`."""
    subjects = [question.subject]
    if question.option == "combine" and question.subject:
        column, period = question.subject
        subjects = [(column, tag) for tag in _list_period_tags(period)]
    texts = (
        re.sub(r"[\d,.]+", "", template.format(*subject))
        for template in ANSWER_TEMPLATES.get(question.option or "", ())
        for subject in subjects
        if len(subject) == template.count("{}")
    )
    return [compute_sha256(header + repr((question.option, text)).encode()) for text in texts]


def _list_period_tags(period: str) -> list[str]:
    if period == "P3M":
        return ["quarter"]
    is_singular = re.findall(r"\d+", period) == ["1"]
    return [tag if is_singular else f" {tag}s" for tag in PERIOD_TAGS[re.sub(r"\d+", "", period)]]


def _encode_evidence(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_encode_evidence, value))}{',' * (len(value) == 1)})"
    if isinstance(value, Value) and type(value) in VALUE_TAGS:
        tag, *fields = VALUE_TAGS[type(value)].split()
        pairs = (
            f"{name}={_encode_evidence(getattr(value, name))}"
            for name in get_key_fields(value, fields)
        )
        return f"{tag}({', '.join(pairs)})"
    return repr(value)
