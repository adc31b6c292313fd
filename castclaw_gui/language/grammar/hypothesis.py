"""The rule of beliefs: a recurring hypothesis to test, or a one-off event to show as a scenario."""

from typing import Any, Literal

from castclaw_gui.domain.commands import Hypothesis, Override
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, ask_question, create_reading, list_doubts
from castclaw_gui.language.grammar.scope import take_scope
from castclaw_gui.language.lexer.interpretation import ParserContext


def build_hypothesis(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a belief. It applies at once only if it predicts a direction for the target."""
    text, clock = clause.original, context.clock
    is_labelled = "BELIEF_LABEL" in text
    is_hedged = "HEDGE&!ED | SUPPOSED | SUBJECT/BE .? HEDGE" in text
    dates = [date.future for date in text.get_values("DAY")]
    is_over = (dates and all(date.end <= clock.now for date in dates)) or "was/were" in text
    is_news = (
        "EVENT/<WEATHER>/HOLIDAY | will not? stop | BE out" in text
        and "SCOPE/SPAN/coming/way/there/will/just/should/heading" in text
        and "now | DAY&_today" not in text
    )
    is_level = "NUM" in text and ("NOT" in text or "<AMOUNT> | will/IF" not in text)
    is_about_series = (
        "VALUE/BLOCK/<WEATHER>/EVENT/peak/than/pattern/trend/UNIT/BELIEVE&!think | <MISFIT>" in text
    )
    if not is_labelled and (
        ((is_over or is_level) and not (is_hedged or "will/should" in text))
        or not (is_about_series or "will" in text)
        or not (is_hedged or "<DIRECTION> | AFFECT" in text or is_news)
        or "^ !i&!we&!you .? think/say .* (<MISFIT>) | ^ it is fine | ^ do_not/DESIRE" in text
    ):
        return None
    scope, quote = take_scope(clause, context), text.without("LABEL").text
    # In "a storm on Friday", the date says when, and the weather only why.
    unmeasured = clause.find("<WEATHER>&!SUPPOSED")[
        : not (scope.condition or scope.start or scope.end)
    ]
    is_condition = "<WEATHER> SCOPE/UNIT | IF" in text or (
        scope == Scope() and "be .? <WEATHER>" not in text
    )
    if unmeasured and is_condition and not is_labelled:
        return ask_question(
            f"No one column tells me when it is “{unmeasured.text}”. Add a file that does, or name"
            " the column, as in “when temperature is low”.",
            **({"Test_it_regardless": f"Hypothesis: {quote}"} if scope != Scope() else {}),
        )
    lost = unmeasured or clause.find("IF&!SUPPOSED .* | DAY/NODATE")
    notices = list_doubts((lost, f"The test of “{quote}” cannot take “{lost.text}” into account."))
    direction = _read_direction(clause, context)
    size = _read_size(clause, context) if direction else {}
    if "ENDED&SUPPOSED" in text and "SIZE" not in text:
        direction, size = "lower", {"percent": 100}
    is_belief = "BELIEVE/SUPPOSED" in text and "^ WH would | will not believe" not in text
    if context.horizon and not (direction or is_labelled or is_belief):
        return None
    is_recurring = (
        "HABIT&!any | EVERY&_mornings/_afternoons/_evenings/_nights/_weekends" in text
        or scope.condition
    )
    is_one_off = "SUPPOSED" in text or (
        "EVENT/will/going_to/come_in" in text and not scope.weekdays
    )
    if "SCENARIO_LABEL" in text or (
        context.horizon and direction and is_one_off and not is_recurring
    ):
        start = scope.start or clock.now
        scope = scope.model_copy(update={"start": start, "end": scope.end or max(clock.end, start)})
    hypothesis = Hypothesis(text=quote, scope=scope, direction=direction, **size)
    is_plain = _is_plain_belief(text, direction, scope, context)
    doubts = notices + list_doubts((not is_plain, f"“{quote}” may not be a belief to test."))
    return create_reading(hypothesis, notices=notices, doubts=() if is_labelled else doubts)


def convert_belief(reading: Reading) -> Reading | None:
    """Return the pending override that applies the belief in `reading`, if that has a size."""
    belief = next((c for c in reading.commands if isinstance(c, Hypothesis)), None)
    if belief is None or not (
        sizes := belief.model_dump(include={"amount", "percent"}, exclude_none=True)
    ):
        return None
    sizes = {name: -size if belief.direction == "lower" else size for name, size in sizes.items()}
    override = Override(scope=belief.scope, reason=belief.text, **sizes)
    return Reading((override,), rule="override", doubts=(f"I took “{belief.text}” as the change.",))


def _is_plain_belief(
    text: Phrase, direction: str | None, scope: Scope, context: ParserContext
) -> bool:
    if "<REPORT> | (^ | so/SUBJECT) <CHANGE_VERB>&!up .* SIZE" in text or (
        context.key_values and "PROPER&UNKNOWN" in text and not scope.keys
    ):
        return False
    if "i/we .? BELIEVE | ^ BELIEVE" in text or (direction and "SUPPOSED" in text):
        return True
    if not direction or "HEDGE | <PREDICTION>" not in text:
        return False
    return "TARGET" in text or not text.without("<BELIEF_FILLER>/FINITE")


def _read_direction(clause: Phrase, context: ParserContext) -> Literal["higher", "lower"] | None:
    # A level, as in "under 100", says nothing of which side of it the forecast is on.
    effect = clause.without("CAUSE .* | ABOVE/BELOW NUM | than .* | HIGHER/LOWER&ABOVE/BELOW [.*]")
    if "NOT/doubt/unlikely/rarely" in effect.without("not_sure | SUPPOSED&!SIZE"):
        return None
    if misfit := effect.find("<MISFIT>"):
        return "higher" if "TOO_LOW/low" in misfit else "lower"
    # The effect comes last: "low wind pushes prices up".
    words = effect.find_all("PLUS/MINUS") or effect.find_all(
        "HIGHER/LOWER/cost/off/haircut&!set | [take] PCT of"
    )
    if not words:
        return "higher" if "get/win/receive/land .* SIZE | put SIZE on" in effect else None
    return "higher" if "PLUS/HIGHER" in words[-1] else "lower"


def _read_size(clause: Phrase, context: ParserContext) -> dict[str, Any]:
    if len(shares := clause.get_values("PCT")) == 1 and "NUM to PCT" not in clause:
        return {"percent": abs(shares[0].value)}
    amounts = [context.convert_number(n)[0] for n in clause.find("<AMOUNT>").get_values("NUM")]
    return {"amount": abs(amounts[0])} if amounts and amounts[0] else {}
