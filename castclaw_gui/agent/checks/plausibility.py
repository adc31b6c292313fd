"""Checks the forecast itself against similar periods, earlier years and the history's range."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from castclaw_gui.agent.checks.check import Check
from castclaw_gui.agent.checks.finding import Finding, create_question
from castclaw_gui.agent.run_context import RunContext, is_kept_since
from castclaw_gui.context.unnamed_holidays import find_country_with_holiday
from castclaw_gui.domain.commands import Command, Constraint, Override, TaskCommand
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_count, format_number, format_timestamp
from castclaw_gui.domain.grid import Mask, Rows
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluation.contradictions import Contradiction, find_contradictions
from castclaw_gui.forecasting.evaluation.reference_values import ReferenceValues
from castclaw_gui.project import events as ev

MAX_OVERRIDE_COUNT = 31
"""An answer that covers more periods than this sets the mean of several at a time."""
MIN_CONSTRAINED_FRACTION = 0.1
"""A step that a constraint moves by more than this is the analyst's, and is not checked."""


def check_plausibility(context: RunContext) -> Finding | None:
    """Escalate if a reference from the history contradicts the forecast."""
    task = context.evaluator.task
    if task.windows or task.split:
        return None
    references, point = context.evaluator.references, _get_checked_point(context)
    settled_texts = []
    for contradiction, country in _generate_contradictions(context, references, point):
        text = _describe_contradiction(context, references, contradiction, country)
        topic = f"plausibility {contradiction.code}"
        if context.is_settled(topic) or is_kept_since(context.state, context.active.event.id):
            settled_texts.append(f"{text} You have answered this.")
            break
        choices = _list_choices(context, references, contradiction, country)
        question = create_question(f"{text} Which do you expect?", choices, topic)
        chart = _create_chart(context, references, contradiction)
        return Finding(text, "escalate", question=question, figure=chart, is_deferrable=True)
    return Finding(
        " ".join(settled_texts)
        or "Nothing in earlier years, similar periods or the history's range contradicts"
        " the forecast."
    )


def _get_checked_point(context: RunContext) -> Floats:
    """Return the forecast by step, with NaN where the analyst's statements decide it."""
    evaluation = context.evaluation
    point, unconstrained = evaluation.point[-1], evaluation.unconstrained[-1]
    tolerance = MIN_CONSTRAINED_FRACTION * np.abs(unconstrained) + evaluation.bounds.is_integer[-1]
    is_floored = (point == 0) & (unconstrained < 0)
    is_stated = (np.abs(point - unconstrained) > tolerance) & ~is_floored
    for override in context.recipe.overrides:
        is_stated |= evaluation.cells.get_scope_mask(override.scope)[-1]
    return np.asarray(np.where(is_stated, np.nan, point)[evaluation.cells.windows.rows[-1] >= 0])


def _generate_contradictions(
    context: RunContext, references: ReferenceValues, point: Floats
) -> Iterator[tuple[Contradiction, str | None]]:
    """Yield each contradiction, with the country if it rests on holidays that the task lacks."""
    periods, task = references.periods, context.evaluator.task
    is_searched = (
        context.evaluator.has_own_windows and not task.country and "country" in task.proposed
    )
    if is_searched and (match := find_country_with_holiday(periods)):
        country, holidays = match
        with_country = replace(
            periods,
            task=task.model_copy(update={"country": country}),
            holidays=lambda _: holidays,
        )
        for contradiction in find_contradictions(ReferenceValues(with_country), point):
            if contradiction.kind and contradiction.kind.code == "holiday":
                yield contradiction, country
    for contradiction in find_contradictions(references, point):
        yield contradiction, None


def _get_period_rows(
    references: ReferenceValues, contradiction: Contradiction
) -> tuple[Rows, Rows]:
    """Return the first row, and the row after the last, of each entry of `contradiction`."""
    rows = references.periods.horizon_rows
    if contradiction.code == "range":
        return rows, rows + 1
    return rows[references.starts], rows[references.starts] + references.sizes


def _format_labels(
    context: RunContext, references: ReferenceValues, contradiction: Contradiction
) -> list[str]:
    labels = context.evaluator.dataset.grid.format_labels(
        _get_period_rows(references, contradiction)[0]
    )
    return labels if contradiction.code == "range" else [label[:10] for label in labels]


def _describe_contradiction(
    context: RunContext,
    references: ReferenceValues,
    contradiction: Contradiction,
    country: str | None,
) -> str:
    """Return sentences with the forecast and the reference in the period where they differ most."""
    index = int(np.argmax(np.where(contradiction.mask, _compute_gaps(contradiction), -1)))
    label = format_timestamp(_format_labels(context, references, contradiction)[index])
    count, kind = contradiction.precedent_count, contradiction.kind
    reference = format_number(contradiction.reference[index])
    evidence = {
        "similar": f"past {kind and kind.name} suggest {reference} ({count} in the data)",
        "year": f"the same time in {format_count(count, 'earlier year')} suggests {reference}",
        "moving": "this period and its neighbour have changed places from year to year",
        "recent": f"the history suggests {reference}, and has hardly ever been so far off",
        "range": f"{context.evaluator.task.target} has never been beyond {reference}",
    }[contradiction.code]
    is_mean = contradiction.code != "range" and references.sizes[index] > 1
    holiday = f", a public holiday in {country}" if country else ""
    text = (
        f"For {label}{holiday}, the forecast {'averages' if is_mean else 'is'}"
        f" {format_number(contradiction.forecast[index])}, but {evidence}."
    )
    if (other_count := int(contradiction.mask.sum()) - 1) and contradiction.code != "moving":
        text += f" They also disagree on {format_count(other_count, 'other period')}."
    return text


def _compute_gaps(contradiction: Contradiction) -> Floats:
    return np.abs(contradiction.forecast - contradiction.reference)


def _list_choices(
    context: RunContext,
    references: ReferenceValues,
    contradiction: Contradiction,
    country: str | None,
) -> dict[str, tuple[Command, ...]]:
    """Return the commands, by label, that would make the forecast agree with the reference."""
    if contradiction.code == "range":
        history = references.history
        return {
            "Limit it to the history's range": (
                Constraint(
                    min=float(np.nanmin(history)),
                    max=float(np.nanmax(history)),
                    scope=_create_scope(
                        context, *references.periods.horizon_rows[[0, -1]] + [0, 1]
                    ),
                ),
            )
        }
    kind = contradiction.kind
    source = {"similar": f"past {kind and kind.name}", "year": "earlier years"}.get(
        contradiction.code, "the history"
    )
    values_by_source = contradiction.alternatives or {
        source: np.where(contradiction.mask, contradiction.reference, np.nan)
    }
    starts, stops = _get_period_rows(references, contradiction)
    choices: dict[str, tuple[Command, ...]] = {
        f"Follow {source}": tuple(
            Override(
                scope=_create_scope(context, starts[group[0]], stops[group[-1]]),
                value=float(f"{values[group].mean():.6g}"),
                mean=bool(stops[group[-1]] - starts[group[0]] > 1),
                reason=f"following {source}",
            )
            for group in _group_periods(~np.isnan(values))
        )
        for source, values in values_by_source.items()
    }
    if country and not context.recipe.is_supplied:
        choices[f"Forecast again with the holidays of {country}"] = (TaskCommand(country=country),)
    return choices


def _group_periods(mask: Mask) -> list[Rows]:
    """Split the indices of `mask` into groups of consecutive ones, each alone if they are few."""
    indices = np.flatnonzero(mask)
    size = -(-len(indices) // MAX_OVERRIDE_COUNT)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
    return [run[start : start + size] for run in runs for start in range(0, len(run), size)]


def _create_scope(context: RunContext, start_row: int, stop_row: int) -> Scope:
    start, end = context.evaluator.dataset.grid.get_wall_times([start_row, stop_row])
    return Scope(start=start.to_pydatetime(), end=end.to_pydatetime())


def _create_chart(
    context: RunContext, references: ReferenceValues, contradiction: Contradiction
) -> ev.EvidenceChart:
    return ev.EvidenceChart.from_arrays(
        "The forecast and its reference",
        "bar" if len(contradiction.mask) <= MAX_OVERRIDE_COUNT else "line",
        _format_labels(context, references, contradiction),
        {"forecast": contradiction.forecast, "reference": contradiction.reference},
    )


CHECK = Check("plausibility", "plausibility", check_plausibility)
