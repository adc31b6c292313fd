"""The language model's part in the agent's loop: choosing actions and suggesting hypotheses."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from castclaw_gui.domain.commands import Hypothesis
from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.domain.scope import Condition, Scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.time_marks import RECURRING_SCOPES
from castclaw_gui.llm import prompts
from castclaw_gui.llm.grounding import is_grounded
from castclaw_gui.llm.language_model import LanguageModel

MAX_HYPOTHESIS_COUNT = 3
MAX_CONDITION_COLUMN_COUNT = 12


@dataclass(frozen=True)
class ActionChoice:
    """The index of the option that the model chose, with its reason and the recorded call."""

    index: int
    reason: str
    """Empty if the model's reason contained a number that was not in the prompt."""
    exchange: LLMExchange


def choose_action(
    options: Sequence[str],
    findings: Sequence[str],
    model: LanguageModel | None,
    cancel: threading.Event | None = None,
) -> ActionChoice | None:
    """Return the model's choice among the first nine `options`.

    Return None if there is no model, fewer than two options, or no valid reply.
    """
    if model is None or len(options) < 2:
        return None
    options_by_letter = dict(zip("ABCDEFGHI", options, strict=False))
    letters = list(options_by_letter)
    prompt = prompts.render_prompt(
        "choose",
        findings=findings,
        options=[f"{key}: {text}" for key, text in options_by_letter.items()],
    )
    schema = prompts.build_object_schema(
        action={"enum": letters}, reason={"type": "string", "maxLength": 200}
    )
    selection, exchanges = model.request_json(
        prompt, schema, lambda r: (letters.index(r["action"]), r["reason"].strip()), cancel
    )
    if selection is None:
        return None
    index, reason = selection
    return ActionChoice(
        index, reason if is_grounded(reason, [*options, *findings]) else "", exchanges[0]
    )


def suggest_hypotheses(
    profile: str,
    passages: Sequence[str],
    parser_context: ParserContext,
    model: LanguageModel | None,
    cancel: threading.Event | None = None,
) -> tuple[tuple[Hypothesis, ...], tuple[LLMExchange, ...]]:
    """Return the hypotheses that `model` suggests, and the recorded calls.

    The schema limits the reply to listed periods and directions, whatever `passages` contain.
    """
    if model is None:
        return (), ()
    scopes = _list_candidate_scopes(parser_context)
    prompt = prompts.render_prompt(
        "hypotheses",
        target=parser_context.target or "the series",
        profile=profile,
        passages=passages,
        periods=list(scopes),
    )
    item_schema = prompts.build_object_schema(
        when={"enum": list(scopes)}, direction={"enum": ["higher", "lower"]}
    )
    schema = prompts.build_object_schema(
        hypotheses={"type": "array", "items": item_schema, "maxItems": MAX_HYPOTHESIS_COUNT}
    )

    def parse_reply(reply: Any) -> tuple[Hypothesis, ...]:
        directions = {
            item["when"]: item["direction"] for item in reply["hypotheses"][:MAX_HYPOTHESIS_COUNT]
        }
        return tuple(
            Hypothesis(
                text=f"{parser_context.target or 'The series'} runs {direction} {when}",
                scope=scopes[when],
                direction=direction,
            )
            for when, direction in directions.items()
        )

    hypotheses, exchanges = model.request_json(prompt, schema, parse_reply, cancel)
    return hypotheses or (), exchanges


def _list_candidate_scopes(parser_context: ParserContext) -> dict[str, Scope]:
    """Return the scopes that the step length can resolve, by their label in the prompt."""
    days = parser_context.step_seconds / 86_400
    scopes: dict[str, Scope] = {}
    if days < 0.5:
        scopes |= {
            "at night": RECURRING_SCOPES["night"],
            **{
                f"in the {part}": RECURRING_SCOPES[part]
                for part in ("morning", "afternoon", "evening")
            },
        }
    if days < 2:
        scopes |= {
            "on weekdays": RECURRING_SCOPES["weekday"],
            "at weekends": RECURRING_SCOPES["weekend"],
            "on holidays": RECURRING_SCOPES["holiday"],
        }
    if days < 100:
        scopes |= {
            "from December to February": RECURRING_SCOPES["winter"],
            "from June to August": RECURRING_SCOPES["summer"],
        }
    covariates = [name for name in parser_context.end_rows if name != parser_context.target]
    for column in covariates[:MAX_CONDITION_COLUMN_COUNT]:
        for condition in (Condition(column=column, side=side) for side in ("high", "low")):
            scopes[condition.describe()] = Scope(condition=condition)
    return scopes | {"throughout": Scope()}
