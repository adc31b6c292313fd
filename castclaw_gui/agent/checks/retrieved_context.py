"""Checks for holidays and covariates that the forecast may not account for."""

from castclaw_gui.agent.actions.context_retrieval import ContextRetrievalAction
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev


def check_retrieved_context(context: RunContext) -> Finding:
    """Propose retrieving context for a supplied forecast, or for a horizon with a holiday."""
    if context.state.find_last_event(ev.ContextRetrieved, context.state.fresh_start_id):
        return Finding("Holidays and covariates have been looked up.")
    if context.recipe.is_supplied and context.suggestion_mask.any():
        text = (
            "Context is missing: nothing says whether your forecast allows for holidays and"
            " covariates."
        )
        # Gain 1 ranks it before any test, so that a pattern is attributed to its cause.
        return Finding(text, "doubt", (ContextRetrievalAction(gain=1),))
    if context.evaluator.cells.get_scope_mask(Scope(holidays=True))[-1].any():
        return Finding(
            "The horizon includes a public holiday.", "doubt", (ContextRetrievalAction(gain=0.05),)
        )
    return Finding("No known public holiday falls in the horizon.")


CHECK = Check("context", "context", check_retrieved_context, event_types=(ev.ContextRetrieved,))
