"""The advice action."""

from dataclasses import dataclass
from typing import ClassVar

from castclaw_gui.agent.parser_state import build_parser_context
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.llm.advice import suggest_hypotheses
from castclaw_gui.project import events as ev


@dataclass(frozen=True)
class AdviceAction:
    """Asks the language model for hypotheses. The residual check then scores each."""

    code: ClassVar[str] = "advice"
    is_repeated_on_update: ClassVar[bool] = False
    text: str = "Ask the language model for hypotheses"
    gain: float = 0.0025
    cost: float = 1

    def get_evidence(self, context: RunContext) -> object:
        """Return None: the outcome depends only on the task."""
        return None

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Record the hypotheses that the language model proposes."""
        state = run.state
        checks = [e.payload for e in state.list_events(ev.CheckCompleted, state.fresh_start_id)]
        profile = next(check.text for check in checks if check.check == "profile")
        passages = [
            e.payload.text
            for e in state.list_events_of_types(
                (ev.ContextRetrieved, ev.LibraryItemRetrieved), state.fresh_start_id
            )
        ]
        hypotheses, exchanges = suggest_hypotheses(
            profile,
            passages,
            build_parser_context(state, state.settings),
            run.language_model,
            run.cancel,
        )
        text = (
            " ".join([*(h.describe() for h in hypotheses), *run.language_model.take_notices()])
            or "None."
        )
        yield from run.record_event(
            ev.AdviceReceived(
                title="Proposed hypotheses", text=text, hypotheses=hypotheses, exchanges=exchanges
            ),
            cause,
        )


ACTION = AdviceAction
