"""The hypothesis action."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from castclaw_gui.agent.actions.action import REQUESTED_GAIN
from castclaw_gui.agent.actions.statement_outcome import record_test_outcome
from castclaw_gui.agent.gate import MIN_WINDOW_COUNT
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.agent.steps.judging import (
    compare_candidate,
    judge_candidate,
    judge_on_precedents,
    publish_verdict,
)
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.agent.steps.validation import extend_validation
from castclaw_gui.domain.commands import Hypothesis, Override
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.recipe import Correction, Recipe
from castclaw_gui.domain.scope import Scope
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.evaluation.period_kinds import is_special_scope
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.forecasting.postprocess.corrections import fitting
from castclaw_gui.project import events as ev

SIGNS: dict[str | None, Literal[-1, 0, 1]] = {"higher": 1, "lower": -1, None: 0}


def create_hypothesis_correction(hypothesis: Hypothesis, evaluator: Evaluator) -> Correction:
    """Return the correction that expresses `hypothesis` at the origin of `evaluator`."""
    scope, sign = hypothesis.scope, SIGNS[hypothesis.direction]
    if scope.end and not scope.start:
        # A scope with only an end starts at the origin, so earlier periods are not evidence.
        scope = scope.model_copy(update={"start": evaluator.now})
    size = hypothesis.amount if hypothesis.percent is None else hypothesis.percent / 100
    return Correction(
        pattern="level" if hypothesis.percent is None else "scale",
        scope=scope,
        sign=sign,
        size=None if size is None or not sign else sign * size,
    )


def _is_rare(evaluator: Evaluator, scope: Scope) -> bool:
    """Return whether `scope` selects special periods, of which the recent windows hold few."""
    cells = evaluator.cells
    is_held = cells.get_scope_mask(scope)[cells.windows.first_modelled : -1].any(axis=1)
    return is_special_scope(scope) and bool(
        scope.holidays
        or scope.days
        or cells.windows.precedent_count
        or is_held.sum() < MIN_WINDOW_COUNT
    )


def _find_early_refutation(
    run: Run, candidate: Recipe, correction: Correction, cause: int
) -> Steps[Verdict | None]:
    """Return the verdict if a partial validation shows that `candidate` does harm, else None.

    A size that is learnt from so few windows, or a special period, would have no fair test.
    """
    scope = correction.scope
    if not run.evaluator.windows.is_partial or correction.size is None or is_special_scope(scope):
        return None
    where = run.evaluator.cells.get_scope_mask(scope)
    verdict = yield from compare_candidate(run, candidate, cause, False, where)
    return verdict if verdict.outcome == "worse" else None


def _fix_size(correction: Correction, run: Run, trial: Run) -> Correction:
    """Return `correction`, sized on the precedents of `trial` if those of `run` are too few."""
    cells, point = run.evaluator.cells, run.context.evaluation.correction_inputs.point
    is_informative = cells.get_scope_mask(correction.scope) & ~np.isnan(cells.actual - point)
    if correction.size is not None or is_informative.any(axis=1).sum() >= MIN_WINDOW_COUNT:
        return correction
    inputs = replace(
        trial.context.evaluation.correction_inputs, actual=trial.evaluator.cells.actual
    )
    inputs = inputs.truncate_windows(trial.evaluator.windows.precedent_count)
    regressors = fitting.build_design_matrix(correction, inputs)
    size = float(fitting.fit_coefficients(regressors, inputs.error, is_robust=True)[0])
    return (
        correction.model_copy(update={"size": size})
        if size * correction.sign >= 0 and size
        else correction
    )


def _describe_effect(run: Run, scope: Scope) -> str:
    """Return a sentence on how far the actuals in a special `scope` lay from the ordinary level."""
    if not (scope.holidays or scope.days):
        return ""
    evaluator = run.evaluator
    rows = np.flatnonzero(evaluator.get_history_mask(scope))
    periods = evaluator.periods
    _, actual, levels = periods.compute_daily_means(rows, periods.ordinary_levels)
    if not (size := np.abs(levels).sum()):
        return ""
    change = (actual - levels).sum() / size
    return (
        f" In the history, {evaluator.task.target} was {abs(change):.0%}"
        f" {'below' if change < 0 else 'above'} its ordinary level {scope.describe()}."
    )


@dataclass(frozen=True)
class HypothesisAction:
    """Tests a hypothesis of the analyst's. Only a pass of the gate changes the forecast."""

    code: ClassVar[str] = "hypothesis"
    is_repeated_on_update: ClassVar[bool] = True
    statement: Hypothesis
    statement_id: int
    """The event that stated it."""
    gain: float = REQUESTED_GAIN
    cost: float = 1

    @property
    def text(self) -> str:
        """The description that the analyst sees."""
        return f"Test {self.statement.describe()}"

    def get_evidence(self, context: RunContext) -> object:
        """Return the id of the event that stated the hypothesis."""
        return self.statement_id

    def execute(self, run: Run, cause: int) -> Steps[None]:
        """Judge the hypothesis, and record its outcome; if untestable, also a scenario."""
        hypothesis, evaluator = self.statement, run.evaluator
        correction = create_hypothesis_correction(hypothesis, evaluator)
        scope, candidate = correction.scope, run.recipe.with_adjustment(correction)
        if refutation := (yield from _find_early_refutation(run, candidate, correction, cause)):
            yield from self._publish_outcome(run, candidate, scope, refutation, cause)
            return
        yield from extend_validation(run, cause, "Your hypothesis needs them.")
        trial = replace(run, evaluator=evaluator.with_precedents(scope))
        # The extension may have left a failed model out of the active recipe.
        candidate = run.recipe.with_adjustment(correction)
        if evaluator.task.precedents and _is_rare(trial.evaluator, scope):
            verdict = yield from judge_on_precedents(trial, candidate, cause, scope)
        else:
            trial, where = run, evaluator.cells.get_scope_mask(scope)
            verdict = yield from judge_candidate(run, candidate, cause, False, where)
        if verdict.outcome == "better" and trial.evaluator is not evaluator:
            candidate = run.recipe.with_adjustment(_fix_size(correction, run, trial))
        if verdict.outcome == "too_little" and not self._is_contradicted(trial, verdict, scope):
            version = yield from self._publish_scenario(run, scope, verdict, cause)
            yield from record_test_outcome(
                run,
                hypothesis,
                "untestable",
                verdict,
                version,
                cause,
                self._describe_missing_input(run),
            )
        else:
            yield from self._publish_outcome(run, candidate, scope, verdict, cause)

    def _publish_outcome(
        self, run: Run, candidate: Recipe, scope: Scope, verdict: Verdict, cause: int
    ) -> Steps[None]:
        hypothesis = self.statement
        name = f"the hypothesis {hypothesis.describe()}"
        version = yield from publish_verdict(run, candidate, name, verdict, cause)
        outcome: ev.Outcome = "supported" if verdict.outcome == "better" else "refuted"
        note = _describe_effect(run, scope)
        yield from record_test_outcome(run, hypothesis, outcome, verdict, version, cause, note)

    def _is_contradicted(self, run: Run, verdict: Verdict, scope: Scope) -> bool:
        """Return whether the errors in `scope` are significantly in the opposite direction."""
        cells, evaluation = run.evaluator.cells, run.context.evaluation
        mask = cells.get_scope_mask(scope)
        mask &= ~run.evaluator.get_abnormal_mask(run.recipe.without, cells)
        errors = metrics.compute_mean(
            np.where(mask, cells.actual - evaluation.correction_inputs.point, np.nan), axis=1
        )
        errors = errors[~np.isnan(errors)] * SIGNS[self.statement.direction]
        return verdict.p_value is not None and bool(
            errors.mean() < -2 * errors.std(ddof=1) / np.sqrt(len(errors))
        )

    def _describe_missing_input(self, run: Run) -> str:
        scope, task = self.statement.scope, run.evaluator.task
        if scope.condition and scope.condition.column not in task.known:
            return f" {scope.condition.column} is not known ahead, so no forecast can depend on it."
        if scope.holidays and not task.country:
            return " The task names no country's holidays."
        return ""

    def _publish_scenario(
        self, run: Run, scope: Scope, verdict: Verdict, cause: int
    ) -> Steps[ev.Event[ev.Forecast] | None]:
        hypothesis, sign = self.statement, SIGNS[self.statement.direction]
        percent, amount, note = hypothesis.percent, hypothesis.amount, ""
        if percent is None and amount is None:
            amount = run.active.forecast.scores.get("mae", run.evaluator.naive_error)
            note = f" No size was given, so it shows one typical error, {format_number(amount)}."
        if (
            not sign
            or not run.evaluator.cells.get_scope_mask(scope)[-1].any()
            or not np.isfinite(amount or 0)
        ):
            return None
        override = Override(
            scope=scope,
            percent=percent and sign * percent,
            amount=amount and sign * amount,
            reason=hypothesis.text,
        )
        recipe = run.recipe.model_copy(update={"overrides": (*run.recipe.overrides, override)})
        reason = f"What {hypothesis.describe()} would mean; it could not be tested.{note}"
        return (
            yield from publish_version(run, recipe, "override", reason, cause, "scenario", verdict)
        )


ACTION = HypothesisAction
