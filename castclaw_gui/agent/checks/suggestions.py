"""Checks that every retrieved rule has been tested or offered to the analyst."""

import numpy as np

from castclaw_gui.agent.actions.suggestion import SuggestionAction
from castclaw_gui.agent.active_constraints import partition_constraints
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding, create_question
from castclaw_gui.agent.model_selection import list_usable_models
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.context import web_search
from castclaw_gui.context.skills import list_rule_columns
from castclaw_gui.domain.commands import Command, Constraint, Hypothesis, Search
from castclaw_gui.domain.formatting import format_count
from castclaw_gui.domain.recipe import Correction, Mix
from castclaw_gui.forecasting.postprocess.constraint_solver import (
    is_feasible,
    list_violated_constraints,
)
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_rule
from castclaw_gui.project import events as ev
from castclaw_gui.system.settings import Settings


def _get_rejection_reason(
    context: RunContext, rule: Correction | Mix | Hypothesis | Constraint
) -> str:
    task, cells = context.evaluator.task, context.evaluator.cells
    if isinstance(rule, Mix):
        usable = list_usable_models(context)
        return next(
            (f"{name} cannot run on this series" for name, _ in rule.members if name not in usable),
            "",
        )
    if missing_columns := sorted(list_rule_columns(rule) - set(task.known)):
        return f"{missing_columns[0]} is not known ahead here"
    if not isinstance(rule, Constraint):
        return ""
    if not is_feasible([*partition_constraints(context)[0], rule], cells):
        return "it conflicts with a constraint in force"
    past_windows = (np.flatnonzero(~np.isnan(cells.actual).all(axis=1))).tolist()
    violation_count = sum(
        bool(list_violated_constraints(cells.actual[window], (rule,), cells, window))
        for window in past_windows
    )
    return (
        f"the actuals break it in {format_count(violation_count, 'past window')}"
        if violation_count
        else ""
    )


def check_suggestions(context: RunContext) -> Finding | None:
    """Propose a test of each applicable rule, and ask about constraints and web search."""
    state, sentences, actions, question = context.state, [], list[SuggestionAction](), None
    for recalled in (
        event.payload for event in state.list_events(ev.LibraryItemRetrieved, state.fresh_start_id)
    ):
        rule = recalled.rule
        if (
            rule is None
            or not recalled.helped
            or rule in (*state.statements, *context.recipe.adjustments)
        ):
            continue
        if rejection_reason := _get_rejection_reason(context, rule):
            sentences.append(
                f"{recalled.source.capitalize()}, {describe_rule(rule)}, is rejected:"
                f" {rejection_reason}."
            )
        elif isinstance(rule, Constraint):
            text = f"Your {recalled.source} says: {describe_rule(rule)}. The data agrees with it."
            sentences.append(text)
            question = question or create_question(
                f"{text} Should it bind this forecast?",
                {"Apply it": (rule,)},
                keep_label="Do not apply it",
            )
        else:
            sentences.append(f"From {recalled.source}, {describe_rule(rule)} goes to the gate.")
            actions.append(SuggestionAction(rule, recalled.source))
    task = context.evaluator.task
    if not (question or task.windows or task.split) and Settings.load().searxng:
        query = web_search.build_search_query(task.target, task.country, context.evaluator.now)
        sentences.append("The web could be searched for context.")
        choice: dict[str, tuple[Command, ...]] = {
            f"Search for “{query}”": (Search(query=query, web=True),)
        }
        question = create_question(
            f"Should I search the web? Only “{query}” would be sent.",
            choice,
            "web",
            "Do not search",
        )
    return Finding(" ".join(sentences), "ok", tuple(actions), question) if sentences else None


CHECK = Check("experience", "suggestions", check_suggestions)
