"""Rules that stop, accept, take back or correct what was said before."""

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.planning.products import Launch, PhaseOut, Succession
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.constraint import withdraw_bounds
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, ask_question, create_reading, list_doubts
from castclaw_gui.language.grammar.scope import take_scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.quantities import Duration
from castclaw_gui.language.lexer.text import WORD

MAX_BARE_STEP_COUNT = 20_000
_BARE_NUMBER_DOUBT = "A number on its own may mean several things."
_KINDS = {
    "CAP/FLOOR/LIMIT": cmd.Constraint,
    "BELIEF_NOUN": cmd.Hypothesis,
    "OVERRIDE_NOUN": cmd.Override,
    "ABNORMAL_NOUN": cmd.Abnormal,
    "lock": Lock,
    "launch": Launch,
    "phase_out/phaseout": PhaseOut,
    "succession/replacement": Succession,
}
_FIELD_WORDS = {
    "max_step": "step steps ramp",
    "total_min": "total",
    "total_max": "total",
    "whole": "whole",
}
_NAMES = {"product", "predecessor"}
_SIZE_FIELDS = ("min", "max", "max_step", "total_min", "total_max", "value", "amount", "percent")


def build_withdrawal(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read the withdrawal of statements, which it selects by kind, size, period or reason."""
    verb, is_all = clause.take("<WITHDRAWAL>"), bool(clause.take("all/every/everything/both"))
    sides = [side for side, word in (("max", "CAP"), ("min", "FLOOR")) if word in clause]
    is_all = is_all or f"{'/'.join(_KINDS)}&PLURAL" in clause
    if kinds := tuple(kind for words, kind in _KINDS.items() if clause.take_all(words)):
        candidates = [s for s in context.statements if isinstance(s, kinds) and _has_side(s, sides)]
        statements = _filter_statements(candidates, clause, context)
    elif clause.without("<FILLER>/RECENT/message") or ("cancel" in verb and is_all):
        return None
    else:
        statements = [s for s in context.statements if is_all or s in context.previous_commands]
        if not statements and "cancel/do_not_need/no_more" in verb:
            return None
        if not statements and any(c.kind == "task" for c in context.previous_commands):
            return create_reading(cmd.Undo())
        statements, is_all = statements or list(context.statements[-1:]), True
    if not statements:
        return ask_question(
            f"Nothing that is in force matches “{clause.original.text}”. What should be withdrawn?",
            **{
                f"The_last_{statement.kind}": f"Withdraw the last {statement.kind}"
                for statement in context.statements
                if isinstance(statement, cmd.Override | cmd.Constraint | cmd.Hypothesis)
            },
        )
    commands: list[cmd.Command] = []
    for old in statements if is_all else statements[-1:]:
        if isinstance(old, cmd.Constraint) and _get_sizes(old).keys() & sides:
            commands += withdraw_bounds(old, sides)
        else:
            commands.append(cmd.Withdraw(what=old))
    is_ambiguous = statements[1:] and not is_all and "that/this/RECENT" not in clause
    doubt = f"“{clause.original.text}” matches {len(statements)} statements; this is the latest."
    return create_reading(*commands, doubts=list_doubts((is_ambiguous, doubt)))


def _has_side(statement: cmd.Statement, sides: list[str]) -> bool:
    names = [name for side in sides for name in (side, f"{side}_column", f"total_{side}")]
    return not sides or any(getattr(statement, name, None) is not None for name in names)


def _filter_statements(
    statements: list[cmd.Statement], clause: Phrase, context: ParserContext
) -> list[cmd.Statement]:
    """Return those that fit the size, the period and the words that `clause` gives."""
    for number in clause.take_all("SIZE").get_values():
        size = abs(context.convert_number(number)[0] or 0)
        statements = [s for s in statements if size in map(abs, _get_sizes(s).values())]
    for word in clause.find_all("SERIES"):
        names = {name for _, names in word.list_items() for name in names}
        if named := [s for s in statements if names & set(s.model_dump(include=_NAMES).values())]:
            statements = named
            clause.take_tokens(word)
    requested = take_scope(clause, context)

    def matches_scope(scope: Scope) -> bool:
        if not set(requested.keys) <= set(scope.keys):
            return False
        if requested.start and requested.end and scope.start:
            return requested.start <= scope.start < requested.end
        fields = requested.model_dump(exclude_defaults=True, exclude={"keys"})
        return fields.items() <= scope.model_dump().items()

    def list_words(statement: cmd.Statement) -> list[str]:
        fields = statement.model_dump(exclude_defaults=True)
        texts = [_FIELD_WORDS.get(name, str(fields[name])) for name in fields.keys() - {"scope"}]
        return WORD.findall(" ".join(texts).lower())

    if requested != Scope():
        statements = [s for s in statements if s.kind != "abnormal" and matches_scope(s.scope)]
    for word in clause.find_all("!NEUTRAL"):
        typed = word.text.lower().split()[-1]
        if named := [s for s in statements if typed in list_words(s)]:
            statements = named
            clause.take_tokens(word)
    return statements


def _get_sizes(statement: cmd.Statement) -> dict[str, float]:
    return {n: size for n in _SIZE_FIELDS if (size := getattr(statement, n, None)) is not None}


def build_correction(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read a bare size or period, which answers the open question or amends the last command."""
    clause.take_all("not/instead_of/rather_than SIZE/DAY")
    last = next((c for c in reversed(context.previous_commands) if c.kind != "withdraw"), None)
    is_asked = context.open_question is not None and context.open_question.option == "horizon"
    if isinstance(last, cmd.Constraint | cmd.Override | cmd.Hypothesis) and not is_asked:
        return _correct_statement(last, clause, context)
    numbers = clause.take("NUM").get_values()
    if not numbers or numbers[0].unit or numbers[0].value not in range(MAX_BARE_STEP_COUNT):
        return None
    count, task = numbers[0].value, last if isinstance(last, cmd.TaskCommand) else cmd.TaskCommand()
    lengths = [n for n in ("horizon", "lookback", "gap", "budget", "windows") if getattr(task, n)]
    before = 0 if is_asked else task.horizon or context.horizon
    if not is_asked and lengths[:1] not in ([], ["horizon"]):
        return Reading(task_settings={lengths[0]: Duration(count, "step")})
    if before is None:
        return None
    unit = context.grid.get_duration(before)[1] if before and not context.granularity else "step"
    day_count = before * context.step_seconds / 86_400
    if unit in ("hour", "minute") and day_count % 1 == 0 and count <= min(day_count + 2, 7):
        # After "2 days" on hourly data, "no, 3" hardly means three hours.
        lengths = [f"{count:g} {name}s" for name in (unit, "day")]
        return ask_question(" or ".join(lengths) + "?", **{text: text for text in lengths})
    doubts = list_doubts(
        (context.horizon and not is_asked and last is not task, _BARE_NUMBER_DOUBT)
    )
    return Reading(task_settings={"horizon": Duration(count, unit)}, doubts=doubts)


def _correct_statement(
    old: cmd.Constraint | cmd.Override | cmd.Hypothesis, clause: Phrase, context: ParserContext
) -> Reading | None:
    """Return `old` with another size or scope: in its place or, with "same for", as well."""
    scope, sizes, is_bare = take_scope(clause, context), _get_sizes(old), len(clause.original) == 1
    update: dict[str, object] = {}
    if scope != Scope():
        if (
            old.kind == "hypothesis"
            or "CORRECTION/CORRECTED/only/too/also/as_well/i_meant" not in clause
        ):
            return None
        # What the correction does not name stays as it was.
        named = scope.model_dump(exclude_defaults=True).keys()
        groups = ({"hours", "block"}, {"start", "end", "weekdays", "months", "holidays", "days"})
        fields = {n: getattr(scope, n) for group in groups if group & named for n in group}
        keys = tuple((dict(old.scope.keys) | dict(scope.keys)).items())
        update["scope"] = old.scope.model_copy(update=fields | {"keys": keys})
    if size := clause.take("SIZE"):
        value, name = context.convert_number(size.get_values()[0])[0], next(iter(sizes), "")
        if len(sizes) != 1 or value is None or ("PCT" in size and name != "percent"):
            return None
        if (name in ("amount", "percent")) != ("by" in clause) and "by/to/set" in clause:
            return None
        is_negative = name in ("amount", "percent") and sizes[name] < 0 and "PLUS" not in size
        update[name] = -abs(value) if is_negative else value
        if old.kind == "hypothesis":
            update = {name: abs(value), "text": f"{old.text} (corrected to {size.text})"}
    withdrawals = [cmd.Withdraw(what=old)] * ("same/also/too/as_well" not in clause)
    doubts = list_doubts((is_bare, _BARE_NUMBER_DOUBT))
    return create_reading(*withdrawals, old.model_copy(update=update), doubts=doubts)


def build_adoption(clause: Phrase, context: ParserContext) -> Reading:
    """Read "adopt the scenario" or "use v2"."""
    return create_reading(cmd.Adopt(version=clause.take("VER").get_value()))
