"""Checks the errors in past periods of each kind that the horizon holds."""

import numpy as np

from castclaw_gui.agent.actions.revision import RevisionAction
from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding, create_question
from castclaw_gui.agent.gate import MIN_WINDOW_COUNT
from castclaw_gui.agent.run_context import RunContext
from castclaw_gui.domain.commands import Command, Override
from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.forecasting.evaluation.horizon_error import select_precedent_cells
from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.forecasting.evaluation.ordinary_levels import is_daily_or_finer
from castclaw_gui.forecasting.evaluation.period_kinds import PeriodKind
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_rule
from castclaw_gui.project import events as ev

MIN_BIAS, MIN_BIAS_T_SCORE = 0.05, 3.0
"""A correction is proposed for a relative bias of this size, and this many standard errors."""


def check_precedents(context: RunContext) -> Finding | None:
    """Report each kind's past errors, propose correcting a bias, and ask about a first event."""
    evaluator, evaluation = context.evaluator, context.evaluation
    if not (evaluator.task.precedents and evaluator.periods.horizon_kinds):
        return None
    cells, sentences, actions = evaluation.cells, [], list[RevisionAction]()
    error, unseen_kinds = cells.actual - evaluation.point, []
    for kind in evaluator.periods.horizon_kinds:
        mask = select_precedent_cells(kind, cells, evaluation.point)
        _, day_indices = np.unique(cells.days[mask], return_inverse=True)
        if not mask.any():
            is_unseen = np.isnan(evaluator.history[kind.mask[: evaluator.anchor]]).all()
            unseen_kinds += [kind] * bool(is_unseen and kind.code != "season")
            absent = "the history has none" if is_unseen else "no past one could be validated"
            sentences.append(f"The horizon holds {kind.name}, and {absent}.")
            continue
        sentences.append(
            f"The horizon holds {kind.name}. On {format_count(day_indices.max() + 1, 'past one')},"
            f" the forecast was off by {format_number(np.abs(error[mask]).mean())} on"
            f" average, with a bias of {format_number(-error[mask].mean())}."
        )
        correction = Correction(pattern="scale", scope=kind.scope)
        sums = np.bincount(day_indices, error[mask])
        if (
            kind.code != "season"
            and len(sums) >= MIN_WINDOW_COUNT
            and abs(sums.sum()) > MIN_BIAS * np.abs(evaluation.point[mask]).sum()
            and abs(sums.mean()) > MIN_BIAS_T_SCORE * sums.std(ddof=1) / np.sqrt(len(sums))
            and correction not in context.recipe.adjustments
        ):
            actions.append(
                RevisionAction(
                    context.recipe.with_adjustment(correction),
                    f"a {describe_rule(correction)}",
                    gain=float(abs(error[mask].mean()) / compute_mean(np.abs(error[mask]))),
                    is_suggested=False,
                    scope=kind.scope,
                )
            )
    text = " ".join(sentences)
    if actions and evaluator.windows.is_partial:
        return Finding(text, "doubt", needs_more_windows=True)
    if question := _create_first_time_question(context, unseen_kinds):
        return Finding(text, "escalate", tuple(actions), question)
    is_unanswered = any(not context.is_settled(_get_topic(kind)) for kind in unseen_kinds)
    return Finding(
        text, "warning" if is_unanswered else "doubt" if actions else "ok", tuple(actions)
    )


def _get_topic(kind: PeriodKind) -> str:
    return f"first {kind.name}"


def _create_first_time_question(
    context: RunContext, unseen_kinds: list[PeriodKind]
) -> ev.QuestionAsked | None:
    """Ask about an event or a driver that the models forecast as ordinary, never having seen it."""
    evaluator, cells = context.evaluator, context.evaluation.cells
    if context.recipe.is_supplied or evaluator.task.windows or evaluator.task.split:
        return None
    for kind in unseen_kinds:
        mask = cells.get_scope_mask(kind.scope)[-1]
        for override in context.recipe.overrides:
            mask &= ~cells.get_scope_mask(override.scope)[-1]
        is_own = kind.code == "driver" or (kind.code == "event" and evaluator.task.calendars)
        if not (is_own and mask.any()) or context.is_settled(_get_topic(kind)):
            continue
        choices: dict[str, tuple[Command, ...]] = {}
        history, days = evaluator.history, evaluator.periods.days[: evaluator.anchor]
        for name, row in (("highest", np.nanargmax(history)), ("lowest", np.nanargmin(history))):
            unit = "day" if is_daily_or_finer(evaluator.dataset.grid) else "period"
            choices[f"Like the {unit} of the {name} value so far, {days[row]}"] = (
                Override(scope=kind.scope, reference_day=days[row].item(), reason=kind.name),
            )
        first_day = cells.local_times[-1][mask][0].astype("M8[D]")
        return create_question(
            f"The horizon holds {kind.name}, from {first_day}, and the history has none. Their"
            " effect cannot be learnt, so the forecast has none. What do you expect?",
            choices,
            _get_topic(kind),
            "No effect: keep the forecast",
        )
    return None


CHECK = Check("precedents", "past periods like the horizon's", check_precedents)
