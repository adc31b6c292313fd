"""The codes of the causes for which a series needs review."""

from typing import Literal

SeriesCause = Literal[
    "model_failure",
    "level_break",
    "outside_range",
    "unlike_last_year",
    "persistent_bias",
    "loses_to_naive",
    "members_disagree",
]
"""The causes that checks store, by priority. A series stores only the first that applies."""

ExceptionCause = Literal[
    SeriesCause,
    "absent", "ended", "out_of_stock", "latest_missing", "new", "missed", "changed",
    "suspect_values", "warning",
]  # fmt: skip
"""Every cause, with those derived from a series' status, its data and the last frozen cycle.
`warning` is a warning that was stored without a code."""

CAUSE_REMARKS: dict[SeriesCause, str] = {
    "model_failure": "No model could forecast it, so its last value is carried forward.",
    "level_break": "Its latest actuals are {size} what was forecast for them.",
    "outside_range": "Its forecast leaves the range of its history.",
    "unlike_last_year": "Its forecast is {size} the same period last year.",
    "persistent_bias": "Its past forecasts were persistently {size} the actuals.",
    "loses_to_naive": "Its past errors were {size} those of the seasonal naive forecast.",
    "members_disagree": "The models disagree about it by far more than its usual error.",
}


def describe_cause(cause: SeriesCause, size: float | None) -> str:
    """Return the sentence for `cause`. `size` is a signed ratio: 0.4 means 40% above."""
    phrase = "far from"
    if size is not None:
        phrase = f"{abs(size):.0%} {'above' if size > 0 else 'below'}"
    return CAUSE_REMARKS[cause].format(size=phrase)
