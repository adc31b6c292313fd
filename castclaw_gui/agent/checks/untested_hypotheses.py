"""Checks that every hypothesis and abnormal period of the analyst's has been tested."""

from castclaw_gui.agent.actions.abnormal_period import AbnormalPeriodAction
from castclaw_gui.agent.actions.action import Action
from castclaw_gui.agent.actions.hypothesis_trial import HypothesisAction
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding, create_question
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.commands import Abnormal, Adopt, Hypothesis, Override, Withdraw
from castclaw_gui.project import events as ev


def check_untested_hypotheses(context: RunContext) -> Finding | None:
    """Propose a test of each untested statement, and ask whether to adopt an untestable one."""
    state, actions, outcomes, question = context.state, list[Action](), [], None
    adopted = {s.reason for s in state.statements if isinstance(s, Override)}
    for statement, statement_id in state.statements.items():
        if not isinstance(statement, Hypothesis | Abnormal):
            continue
        tests = state.list_events(ev.HypothesisTested, max(statement_id, state.fresh_start_id))
        test = next((e.payload for e in tests if e.payload.statement == statement), None)
        outcomes.append(f"{statement.describe()}: {test.outcome if test else 'not yet tested'}.")
        if isinstance(statement, Hypothesis):
            action: Action = HypothesisAction(statement, statement_id)
            is_adopted = statement.text in adopted
        else:
            action, is_adopted = (
                AbnormalPeriodAction(statement, statement_id),
                statement in context.recipe.without,
            )
        if test is None:
            actions.append(action)
        elif test.outcome == "untestable" and test.version and not is_adopted:
            question = create_question(
                f"{statement.describe()} could not be tested, so it stands beside the forecast as"
                f" v{test.version}. If you adopt it, it is recorded as your own change. Do you"
                " want to?",
                {
                    f"Adopt v{test.version}": (Adopt(version=test.version),),
                    "Withdraw it": (Withdraw(what=statement),),
                },
            )
    if not outcomes:
        return None
    return Finding(
        " ".join(outcomes), "doubt" if actions or question else "ok", tuple(actions), question
    )


CHECK = Check(
    "hypotheses",
    "hypotheses",
    check_untested_hypotheses,
    event_types=(ev.StatementAdded, ev.StatementWithdrawn, ev.HypothesisTested),
)
