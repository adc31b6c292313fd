"""Recomputes the numbers of each series in a batch, and runs its models again."""

import json
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from castclaw_gui.context.stored_calendars import (
    TaskCalendars,
    list_holiday_countries,
    read_calendar,
)
from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.forecasting.environment import Environment
from castclaw_gui.forecasting.evaluator import Evaluator, PredictionJob
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.problem import Fit, HolidayCalendar
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.panel import series_run
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.session.verification import reproduction
from castclaw_gui.session.verification.model_reruns import (
    ModelReruns,
    describe_failure,
    find_reason,
)
from castclaw_gui.session.verification.reproduction import (
    DifferenceReason,
    OutputComparison,
    compute_margin,
    is_within_margin,
)

SeriesReplayResult = Literal["equal", "different", "calendar"]


def replay_batch(
    record: Record,
    event_id: int,
    batch: ev.SeriesChecked,
    cases: Sequence[series_run.SeriesInputs],
    reruns: ModelReruns,
    is_same_calendar: bool,
) -> Iterator[SeriesReplayResult]:
    """Yield a result for each of `cases`.

    `is_same_calendar` says whether the holidays of the task's country are known to be the run's.
    """
    arrays = record.load_arrays(batch.arrays)
    outputs = record.load_arrays(batch.outputs) if batch.outputs else None
    records = json.loads(zlib.decompress(record.read_blob(batch.content)))
    for index, (case, events) in enumerate(zip(cases, records, strict=True)):
        stored = {name: values[index] for name, values in arrays.items()}
        recipe = series_run.read_final_recipe(events)
        is_escalated = batch.outcomes[index].decision == "escalate"
        if is_escalated and _is_equal(stored, series_run.compute_fallback_numbers(case)):
            yield "equal"
        elif recipe is None:
            yield "different"
        else:
            holidays, fits = _read_holidays_and_fits(events)
            calendars = TaskCalendars(case.calendars.stored | holidays, nationwide_only=True)
            case = replace(case, calendars=calendars)
            series = _SeriesReplay(
                case, series_run.create_evaluator(case), recipe, fits, is_same_calendar
            )
            if outputs is None and case.pooled is None:
                result, comparisons = _replay_without_outputs(series, stored)
            else:
                jobs = series.evaluator.list_jobs(recipe, True)
                series_outputs = [
                    _select_output(outputs or {}, index, number) for number in range(len(jobs))
                ]
                result, comparisons = _replay_outputs(
                    series, stored, series_outputs, batch.environment
                )
            for model, comparison in comparisons:
                reruns.add_comparison(event_id, model, batch.environment, comparison)
            yield result


@dataclass(frozen=True, eq=False)
class _SeriesReplay:
    case: series_run.SeriesInputs
    evaluator: Evaluator
    recipe: Recipe
    fits: list[Fit]
    is_same_calendar: bool

    def run_job(
        self, job: PredictionJob, environment: Environment | None
    ) -> tuple[Arrays, DifferenceReason | None]:
        """Return the job's output here, and why the stored one may differ."""
        prediction = series_run.SeriesExecutor(self.case).predict(
            job.problem, job.model, job.origins, lambda _: None, threading.Event()
        )
        files = {fit.onnx for fit in (*self.fits, *prediction.fits) if fit.model == job.model}
        return prediction.to_arrays(), find_reason(
            job.model, environment, files, self.is_same_calendar
        )

    def has_unknown_calendar(self) -> bool:
        """Return whether the recipe selects holidays that may differ from the run's."""
        task_country, stored = self.case.task.country, self.case.calendars.stored
        return any(
            not self.is_same_calendar if country in (None, task_country) else country not in stored
            for country in list_holiday_countries(self.recipe)
        )

    def compute_numbers(self) -> Arrays:
        """Return the series' arrays from the supplied outputs."""
        return series_run.compute_numbers(self.case, self.evaluator, self.recipe)


def _replay_outputs(
    series: _SeriesReplay, stored: Arrays, outputs: list[Arrays], environment: Environment | None
) -> tuple[SeriesReplayResult, list[tuple[str, OutputComparison]]]:
    comparisons = []
    for job, output in zip(series.evaluator.list_jobs(series.recipe, True), outputs, strict=True):
        if job.model == POOLED and series.case.pooled is not None:
            series.evaluator.set_output(job, series.run_job(job, environment)[0])
            continue
        if not output:
            return "different", []
        series.evaluator.set_output(job, output)
        try:
            computed, reason = series.run_job(job, environment)
        except Exception as error:
            comparisons.append((job.model, describe_failure(job.model, error)))
        else:
            is_retrained = model_registry.get_spec(job.model).is_trained
            comparison = reproduction.compare_outputs(job, output, computed, reason, is_retrained)
            comparisons.append((job.model, comparison))
    if _is_equal(stored, series.compute_numbers()):
        return "equal", comparisons
    return "calendar" if series.has_unknown_calendar() else "different", comparisons


def _replay_without_outputs(
    series: _SeriesReplay, stored: Arrays
) -> tuple[SeriesReplayResult, list[tuple[str, OutputComparison]]]:
    """Format 1 stored only a series' final numbers, so they stand for its models' outputs."""
    reasons: dict[str, DifferenceReason | None] = {}
    for job in series.evaluator.list_jobs(series.recipe, True):
        try:
            output, reasons[job.model] = series.run_job(job, None)
        except Exception as error:
            return "equal", [(job.model, describe_failure(job.model, error))]
        series.evaluator.set_output(job, output)
    computed = {n: values for n, values in series.compute_numbers().items() if n in stored}
    if _is_equal(stored, computed):
        return "equal", [(model, OutputComparison("reproduced")) for model in reasons]
    if series.has_unknown_calendar():
        return "calendar", []
    if set(reasons.values()) <= {"unrecorded"} and _is_inexplicable(series, stored, computed):
        return "different", []
    return "equal", [
        (model, OutputComparison("unconfirmed", reason)) for model, reason in reasons.items()
    ]


def _is_inexplicable(series: _SeriesReplay, stored: Arrays, computed: Arrays) -> bool:
    """Return whether no other library or processor could have given the `stored` numbers."""
    if all(
        model in reproduction.CONTINUOUS_MODELS and not model_registry.get_spec(model).is_trained
        for model in series.recipe.models
    ):
        return True
    # Another output moves the points and their band together. Rounding can hide a change of up to
    # 1 in each point, and so in each error that calibrates the band.
    margin = compute_margin(computed["point"], reproduction.MIN_ISOLATED_DIFFERENCE)
    margin += 2 * any(constraint.whole for constraint in series.recipe.constraints)
    for equal, other in (("point", "quantiles"), ("quantiles", "point")):
        if (
            np.ptp(computed[equal]) > 0
            # The order of a sum can change the last bits of a band.
            and np.allclose(stored[equal], computed[equal], rtol=1e-12, atol=0)
            and not is_within_margin(
                {other: stored[other][-1]}, {other: computed[other][-1]}, margin
            )
        ):
            return True
    windows = series.case.windows
    stored, computed = (
        a | {"point": a["point"][windows.first_modelled :]} for a in (stored, computed)
    )
    return reproduction.is_isolated_difference(
        stored, computed, windows.anchor - windows.first_modelled
    )


def _is_equal(stored: Arrays, computed: Arrays) -> bool:
    return is_within_margin(
        stored, {name: computed[name] for name in stored}, compute_margin(computed["point"])
    )


def _select_output(outputs: Arrays, series_index: int, job_index: int) -> Arrays:
    names = {
        n: series_run.format_output_name(series_index, job_index, n) for n in ("point", "quantiles")
    }
    return {name: outputs[key] for name, key in names.items() if key in outputs}


def _read_holidays_and_fits(
    events: list[dict[str, Any]],
) -> tuple[dict[str, HolidayCalendar], list[Fit]]:
    """Read a series' own events. An unreadable one is skipped."""
    holidays, fits = {}, list[Fit]()
    for event in events:
        with suppress(LookupError, TypeError, ValueError):
            if event["kind"] == ev.CalendarStored.kind:
                fields = {
                    name: event[name] for name in ev.CalendarStored.model_fields if name in event
                }
                calendar = ev.CalendarStored.model_validate(fields)
                holidays[calendar.country] = read_calendar(calendar)
            elif event["kind"] == ev.ModelRun.kind:
                fits += map(Fit.model_validate, event["fits"])
    return holidays, fits
