"""The registry of actions."""

from importlib import import_module

from castclaw_gui.agent.actions.action import Action
from castclaw_gui.agent.run_context import RunContext

MODULE_NAMES = (
    "revision",
    "model_trial",
    "replacement",
    "challenge",
    "reference",
    "context_retrieval",
    "llm_advice",
    "similar_period",
    "hypothesis_trial",
    "abnormal_period",
    "suggestion",
)
"""The modules of this package that define an `ACTION` class."""

ACTIONS: dict[str, type[Action]] = {
    action.code: action
    for action in (import_module(f".{name}", __package__).ACTION for name in MODULE_NAMES)
}


def get_action_identity(action: Action, context: RunContext) -> tuple[str, object]:
    """Return the code and the evidence of `action`, from which its stored keys are computed.

    Raise `LookupError` unless its class is registered under its code: two classes that shared a
    code would suppress each other as repeats.
    """
    if ACTIONS.get(action.code) is not type(action):
        raise LookupError(f"{type(action).__name__} is not registered with code {action.code!r}")
    return action.code, action.get_evidence(context)
