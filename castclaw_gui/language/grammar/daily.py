"""Rules of daily operations: supplied forecasts, the track record and scenarios."""

from castclaw_gui.domain.commands import CompareScenarios, RemoveScenario
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, ask_question, create_reading
from castclaw_gui.language.grammar.scope import get_block_name, take_scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import get_patterns


def _take_supplied_columns(clause: Phrase, context: ParserContext) -> list[str] | None:
    """Take the columns that `clause` names. Return None if one is not a supplied forecast."""
    # "Vendor" alone means every supplied forecast, even if it is part of one's name.
    names = clause.take_all("COL&!TARGET&!SUPPLIED").list_items()
    return names if set(names) <= set(context.supplied_columns) else None


def build_removal_query(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "what would we lose without A?" or "which vendor could we drop?"."""
    names = _take_supplied_columns(clause, context)
    if names is None or not (context.horizon and context.has_prior):
        return None
    measures = {"measures": names} if names else {}
    return create_reading(Query.model_validate({"review": "removal", **measures}))


def build_leaderboard_query(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "which vendor is best in the evening?" or "show the leaderboard by hour"."""
    is_named = "leaderboard | which/what model/FORECAST&!THE BE" in clause
    names = _take_supplied_columns(clause, context)
    if names is None or not (context.horizon and (is_named or context.supplied_columns[1:])):
        return None
    if len(names) == 1 and "OURS" in clause:
        names.insert(0, "forecast")
    groups = get_patterns("leaderboard_groups").items()
    slots = {
        "measures": names or ["supplied" if "SUPPLIED" in clause and not is_named else "forecast"],
        "group_by": [name for name, pattern in groups if clause.take(pattern)],
        "metrics": [m for m in clause.take_all("METRIC").get_values() if m in ("mae", "rmse")],
        "blocks": [get_block_name(block) for block in clause.take_all("BLOCK").find_all(".")],
        "scope": take_scope(clause, context, "past"),
    }
    return create_reading(Query.model_validate({"review": "leaderboard", **slots}))


def build_track_record_query(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a question about the issued forecasts. Without any, the query rule scores the past."""
    # The forecast that was made yesterday is the last one, whichever day it was for.
    is_latest = clause.take("RECENT FORECAST/one | DAY&_yesterday&!_before")
    scope = take_scope(clause, context, "past")
    if not context.has_track_record or scope != Scope(start=scope.start, end=scope.end):
        return None
    review = "overrides" if "<MY_CHANGES>" in clause else "track_record"
    slots = {"review": review, "scope": scope, "limit": 1 if is_latest else None}
    return create_reading(Query.model_validate(slots))


def build_what_if_question(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "what would less wind do?", and ask for the size of that change."""
    columns = clause.take_all("COL&!TARGET").list_items()
    if len(columns) != 1 or columns[0] in context.flag_columns or not context.horizon:
        return None
    side = "lower" if "LOWER" in clause.take("<MORE_OR_LESS>") else "higher"
    period = clause.find("SCOPE (.* SCOPE)?").text
    choices = {
        f"{percent}% {side}": f"What if {columns[0]} is {percent}% {side} {period}".strip() + "?"
        for percent in (5, 10, 20)
    }
    return ask_question(f"How much {side} should {columns[0]} be?", **choices)


def build_scenario_request(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "compare the scenarios" or "delete the scenario Cold snap"."""
    numbers = clause.take_all("VER").get_values()
    names = [name for name, number in context.version_names if number in numbers]
    if len(names) < len(numbers) or not set(names) <= set(context.scenario_names):
        return None
    if clause.take("WITHDRAW&!undo&!reset&!revert"):
        return create_reading(*(RemoveScenario(name=name) for name in names)) if names else None
    return create_reading(CompareScenarios())
