"""Puts a panel's revisions and hypotheses to the gate, and records each verdict once."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.agent.actions.hypothesis_trial import create_hypothesis_correction
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.domain.commands import Hypothesis
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.planning.ensemble_recipe import EnsembleRecipe
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.panel.ensemble.composition import Ensemble
from castclaw_gui.panel.ensemble.revisions import RevisionJudge
from castclaw_gui.project import events as ev

RECONCILIATION_ATTEMPT, WEIGHTS_ATTEMPT, BIAS_ATTEMPT = 1, 2, 3
"""The agent's tests share one significance budget, and the analyst's hypotheses another."""


def select_recipe(
    run: Run, ensemble: Ensemble, hypotheses: Sequence[Hypothesis], cause: int
) -> Steps[EnsembleRecipe]:
    """Return the recipe of the revisions that pass, each judged on top of the earlier ones."""
    inputs, recipe = ensemble.inputs, EnsembleRecipe()
    judge = RevisionJudge(inputs, ensemble.compose_point(recipe))

    def update_recipe(**fields: object) -> None:
        nonlocal recipe, judge
        recipe = recipe.model_copy(update=fields)
        judge = RevisionJudge(inputs, ensemble.compose_point(recipe))

    if len(ensemble.points) > 1:
        factors, verdict = judge.judge_weights(ensemble, WEIGHTS_ATTEMPT)
        if factors:
            changes = (f"{'more' if factor > 1 else 'less'} {name}" for name, factor in factors)
            name = f"a blend with {', '.join(changes)}"
            yield from _record_revision(run, name, EnsembleRecipe(factors=factors), verdict, cause)
            if verdict.outcome == "better":
                update_recipe(factors=factors)
    # The full correction includes reconciliation, so there is then nothing to test.
    if ensemble.aggregate_point is not None and ensemble.central_shares[-1] < 1:
        reconciled = ensemble.compose_point(recipe.model_copy(update={"is_reconciled": True}))
        verdict = judge.judge_reconciliation(reconciled, RECONCILIATION_ATTEMPT)
        name = "reconciling with the forecasts of their totals"
        yield from _record_revision(run, name, EnsembleRecipe(is_reconciled=True), verdict, cause)
        if verdict.outcome == "better":
            update_recipe(is_reconciled=True)
    # A shared bias is fitted to the series' medians, so it would undo the correction of the total.
    for hypothesis in hypotheses if ensemble.central_shares[-1] else (None, *hypotheses):
        is_member = np.ones(len(judge.point), bool)
        if hypothesis:
            is_member = inputs.panel.select_statement_series(hypothesis)
        tested = yield from ensure_correction_test(run, judge, hypothesis, is_member, cause)
        if tested.verdict.outcome == "better":
            update_recipe(corrections=(*recipe.corrections, tested.correction))
    return recipe


def _describe_test(run: Run, series_count: int, name: str, verdict: Verdict) -> str:
    result = "passed" if verdict.outcome == "better" else "did not pass"
    subject = f"{series_count:,} series" + " together" * (series_count > 1)
    return f"On {subject}, {name} {result}: {verdict.describe(run.evaluator.task.metric)}."


def _record_revision(
    run: Run, name: str, revision: EnsembleRecipe, verdict: Verdict, cause: int
) -> Steps[None]:
    parts = run.evaluator.dataset.parts
    assert parts
    tested = ev.EnsembleRevisionTested(
        title="Test of " + ("reconciliation" if revision.is_reconciled else "other weights"),
        text=_describe_test(run, len(parts.keys), name, verdict),
        revision=revision,
        verdict=verdict,
    )
    earlier = run.state.list_events(ev.EnsembleRevisionTested, run.state.fresh_start_id)
    if not any((e.payload.revision, e.payload.verdict) == (revision, verdict) for e in earlier):
        yield from run.record_event(tested, cause)


def ensure_correction_test(
    run: Run, judge: RevisionJudge, hypothesis: Hypothesis | None, is_member: Mask, cause: int
) -> Steps[ev.PooledCorrectionTested]:
    """Test `hypothesis` or, if it is None, a shared bias on the series `is_member`.

    The verdict is recorded unless the task has it already. A run for each series keeps its first.
    """
    state, evaluator = run.state, run.evaluator
    earlier = [
        e.payload for e in state.list_events(ev.PooledCorrectionTested, state.fresh_start_id)
    ]
    previous = next((test for test in reversed(earlier) if test.belief == hypothesis), None)
    if previous and not evaluator.task.ensemble:
        return previous
    correction, attempt = Correction(pattern="scale"), BIAS_ATTEMPT
    if hypothesis:
        correction = create_hypothesis_correction(hypothesis, evaluator)
        tried = dict.fromkeys([*(test.belief for test in earlier if test.belief), hypothesis])
        attempt = list(tried).index(hypothesis) + 1
    correction, verdict = judge.judge_correction(correction, is_member, attempt)
    if previous and (previous.correction, previous.verdict) == (correction, verdict):
        return previous
    name = (
        f"the hypothesis {hypothesis.describe()}"
        if hypothesis
        else f"a shared correction of {correction.size or 0:+.1%}"
    )
    text = _describe_test(run, int(is_member.sum()), name, verdict)
    if hypothesis and verdict.outcome == "too_little":
        text += " To apply it all the same, state it as an override."
    tested = ev.PooledCorrectionTested(
        title="Pooled test", text=text, belief=hypothesis, correction=correction, verdict=verdict
    )
    event = run.record.add_event(tested, cause)
    if hypothesis:
        outcomes: dict[str, ev.Outcome] = {"better": "supported", "too_little": "untestable"}
        outcome = outcomes.get(verdict.outcome, "refuted")
        title = f"Hypothesis {outcome}"
        run.record.add_event(
            ev.HypothesisTested(
                title=title, text=text, statement=hypothesis, outcome=outcome, version=None
            ),
            event.id,
        )
    yield from run.record.save()
    return tested
