"""Recomputes the numbers of a project's events from its stored model outputs."""

from collections.abc import Iterator
from dataclasses import replace
from math import isclose
from typing import Literal, cast

import numpy as np

from castclaw_gui.agent import what_if
from castclaw_gui.agent.holdout import compute_held_out_scores, extract_held_out_windows
from castclaw_gui.agent.steps.suspect_scenario import create_unmasked_evaluator
from castclaw_gui.context.stored_calendars import (
    TaskCalendars,
    list_holiday_countries,
    read_stored_holidays,
)
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.forecasting import fingerprints
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.evaluator import Evaluator, PredictionJob
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.postprocess.constraint_solver import InfeasibleConstraintsError
from castclaw_gui.panel.batches import create_pooled_predictor
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.plan.planner import Planner
from castclaw_gui.panel.plan.storage import replay_totals
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import ForecastArrays, HeldOutArrays
from castclaw_gui.session.verification.ensemble_replay import EnsembleReplay
from castclaw_gui.session.verification.model_reruns import ModelReruns
from castclaw_gui.session.verification.reproduction import (
    TOLERANCE,
    compute_margin,
    is_within_margin,
)
from castclaw_gui.session.verification.rerun_sample import StoredRun
from castclaw_gui.session.verification.scenario_replay import is_effects_equal, replay_scenario
from castclaw_gui.session.verification.series_replay import replay_batch

ReplayResult = Literal["equal", "different", "no_output", "calendar"]
"""`calendar`: it differs, and uses holidays that format 1 did not store."""


class MissingOutputError(LookupError):
    """The project holds no output for a job."""


class TaskReplay:
    """Recomputes the events that follow `state`, until its task or its calendars change."""

    def __init__(self, record: Record, state: State, reruns: ModelReruns) -> None:
        assert state.task and state.dataset
        self._record, self._reruns, self._start_id = record, reruns, state.fresh_start_id
        # A calendar is stored before its first use, so only format 1 has to look one up.
        self._calendars = TaskCalendars(read_stored_holidays(state), nationwide_only=True)
        self._evaluator = Evaluator(state.task, state.dataset, self._calendars)
        self._panel = Panel(state.task, self._evaluator)
        self._planner = Planner(self._panel)
        self._ensemble: EnsembleReplay | None = None
        self._scenario_evaluators: dict[int, Evaluator | None] = {}
        """By the id of a scenario version of many series, the evaluator of its total."""
        self._runs = {e.payload.key: e for e in reversed(record.state.list_events(ev.ModelRun))}

    def check_event(self, event: ev.Event[ev.Payload]) -> ReplayResult:
        """Recompute a version, a held-out score, a batch of series or their totals."""
        try:
            match payload := event.payload:
                case ev.EnsembleBuilt():
                    return self._check_ensemble(cast(ev.Event[ev.EnsembleBuilt], event))
                case ev.SeriesChecked() if self._panel.task.ensemble:
                    if not (self._ensemble and self._ensemble.event_id == event.cause):
                        return "no_output"
                    return "equal" if self._ensemble.is_batch_equal(payload) else "different"
                case ev.SeriesChecked():
                    return self._check_series(event.id, payload)
                case ev.TotalsComputed():
                    return self._check_totals(cast(ev.Event[ev.TotalsComputed], event))
                case ev.EffectsEstimated():
                    state = self._record.state.get_state_at(event.id)
                    return "equal" if is_effects_equal(state, self._panel, payload) else "different"
                case ev.ScenarioPlanned():
                    state = self._record.state.get_state_at(event.id)
                    evaluator = replay_scenario(state, self._planner, payload)
                    self._scenario_evaluators = {event.id + 1: evaluator}
                    return "equal" if evaluator else "different"
                case ev.Forecast() | ev.HeldOutScored():
                    return self._check_recipe(event.id, payload)
        except InfeasibleConstraintsError:
            return "different"
        except MissingOutputError:
            return "no_output"
        return "equal"

    def _check_ensemble(self, event: ev.Event[ev.EnsembleBuilt]) -> ReplayResult:
        try:
            self._ensemble = EnsembleReplay(self._record, self._panel, event)
        except LookupError as error:
            raise MissingOutputError from error
        self._ensemble.rerun_members(
            self._reruns, self._is_calendar_known(self._panel.task.country)
        )
        return "equal" if self._ensemble.is_leaderboard_equal() else "different"

    def _check_series(self, event_id: int, payload: ev.SeriesChecked) -> ReplayResult:
        # Reading the arrays checks that each outcome is of a series in the data.
        self._record.load_arrays(payload.arrays)
        panel, pooled_point = self._panel, None
        is_same_calendar = self._is_calendar_known(panel.task.country)
        if panel.task.models == (POOLED,):
            runs = self._record.state.list_events(ev.ModelRun, self._start_id)
            run = next((e for e in runs if e.payload.model == POOLED and e.id < event_id), None)
            if run is None:
                raise MissingOutputError(POOLED)
            pooled_point = self._record.load_arrays(run.payload.arrays)["point"]
            windows = panel.evaluator.windows
            shape = len(panel.parts.keys), len(windows.origins) - windows.first_modelled
            if pooled_point.shape != (*shape, panel.evaluator.get_problem()[0].steps):
                raise MissingOutputError(POOLED)
            if not self._reruns.has_comparison(run):
                self._reruns.check_panel_run(
                    run,
                    pooled_point,
                    lambda files: create_pooled_predictor(panel, files)(),
                    panel.lifecycles.demand,
                    is_same_calendar,
                )
        calendars = TaskCalendars(self._calendars.stored, nationwide_only=True)
        cases = panel.create_series_inputs(
            [o.orders for o in payload.outcomes], pooled_point, calendars
        )
        results = set(
            replay_batch(self._record, event_id, payload, cases, self._reruns, is_same_calendar)
        )
        return (
            "different"
            if "different" in results
            else "calendar"
            if "calendar" in results
            else "equal"
        )

    def _check_totals(self, event: ev.Event[ev.TotalsComputed]) -> ReplayResult:
        self._evaluator, stored, computed = replay_totals(self._record.state, self._planner, event)
        margin = compute_margin(computed["point" if computed["point"].size else "plan.point"])
        return "equal" if is_within_margin(stored, computed, margin) else "different"

    def _check_recipe(self, event_id: int, payload: ev.Forecast | ev.HeldOutScored) -> ReplayResult:
        self._evaluator.set_window_count(self._record.state.get_state_at(event_id).window_count)
        evaluator = self._scenario_evaluators.get(event_id) or self._evaluator
        recipe = payload.recipe
        is_held_out = isinstance(payload, ev.HeldOutScored) or payload.change == "final"
        stored, countries = self._record.load_arrays(payload.arrays), set[str | None]()
        if isinstance(payload, ev.Forecast) and payload.what_if:
            evaluator = what_if.create_scenario_evaluator(evaluator, payload.what_if)
            if payload.what_if.scope.holidays:
                countries.add(evaluator.task.country)
        if isinstance(payload, ev.Forecast) and payload.includes_excluded_rows:
            edits = self._record.state.get_state_at(event_id).settings.value_edits
            evaluator = create_unmasked_evaluator(evaluator, edits)
        countries |= {
            country or evaluator.task.country for country in list_holiday_countries(recipe)
        }
        try:
            evaluator = self._replay_scenario(evaluator, payload, event_id)
            self._supply_outputs(evaluator, recipe, is_held_out, event_id)
            if isinstance(payload, ev.Forecast) and payload.response:
                for required_recipe in (recipe, recipe.with_base(payload.response)):
                    self._supply_outputs(self._evaluator, required_recipe, False, event_id)
                    self._supply_outputs(evaluator, required_recipe, False, event_id)
                what_if.apply_response(self._evaluator, evaluator, recipe, payload.response)
        except MissingOutputError:
            # The job's key covers the what-if's values, which depend on its holidays.
            if evaluator is self._evaluator or all(map(self._is_calendar_known, countries)):
                raise
            return "calendar"
        evaluation = evaluator.evaluate(recipe, is_held_out)
        computed = (
            extract_held_out_windows(evaluator.task, evaluation)
            if isinstance(payload, ev.HeldOutScored)
            else ForecastArrays.from_evaluation(evaluation)
        ).to_arrays()
        if not is_within_margin(stored, computed, compute_margin(computed["point"])):
            return "different" if all(map(self._is_calendar_known, countries)) else "calendar"
        # From the stored arrays, since a last bit can move an actual across the edge of a band.
        if isinstance(payload, ev.HeldOutScored):
            scores = compute_held_out_scores(evaluator, HeldOutArrays.from_arrays(stored))
        else:
            actual = evaluation.cells.actual[evaluator.windows.scored]
            first = len(stored["past_point"]) - len(actual)
            past = stored["past_point"][first:], stored["past_quantiles"][first:]
            scores = metrics.compute_scores(actual, *past, evaluator.naive_error)
            if payload.horizon_error is not None and not isclose(
                payload.horizon_error,
                evaluator.estimate_horizon_error(evaluation, scores) or np.nan,
                rel_tol=TOLERANCE,
            ):
                return "different"
        is_equal = all(
            name in scores and isclose(value, scores[name], rel_tol=TOLERANCE, abs_tol=1e-12)
            for name, value in payload.scores.items()
        )
        return "equal" if is_equal else "different"

    def _supply_outputs(
        self, evaluator: Evaluator, recipe: Recipe, is_held_out: bool, event_id: int
    ) -> None:
        for job in evaluator.list_pending_jobs(recipe, is_held_out):
            run = self._find_run(job, event_id)
            evaluator.set_output(job, self._record.load_arrays(run.payload.arrays))
            # A run of an earlier task, which this one reuses, had that task's calendar.
            is_stored = evaluator.task.country in (None, *self._calendars.stored)
            is_same_calendar = (
                evaluator.task.country is None
                or (is_stored and run.id > self._start_id and run.payload.environment is not None)
                or self._has_same_inputs(job)
            )
            self._reruns.add_run(
                StoredRun(run, job, is_same_calendar), self._find_delivered_origin(job)
            )

    def _find_delivered_origin(self, job: PredictionJob) -> int | None:
        """Return the origin of the project's active version, if that uses the model of `job`."""
        state = self._record.state
        is_current = self._start_id == state.fresh_start_id
        if is_current and state.active and job.model in state.active.forecast.recipe.models:
            return self._evaluator.anchor
        return None

    def _replay_scenario(
        self, evaluator: Evaluator, payload: ev.Forecast | ev.HeldOutScored, event_id: int
    ) -> Evaluator:
        """Return the evaluator of the scenario of one series in `payload`, or else `evaluator`."""
        if not (isinstance(payload, ev.Forecast) and payload.scenario) or evaluator.task.by:
            return evaluator
        state = self._record.state.get_state_at(event_id)
        inputs = what_if.ScenarioInputs(state, evaluator, payload.scenario)
        for recipe in what_if.list_required_recipes(payload.recipe, payload.response):
            self._supply_outputs(evaluator, recipe, False, event_id)
            jobs = inputs.list_jobs(recipe)
            runs = {key: self._find_run(job, event_id) for key, job in jobs.items()}
            outputs = {k: self._record.load_arrays(run.payload.arrays) for k, run in runs.items()}
            inputs.set_outputs(recipe, outputs)
            for key, run in runs.items():
                is_same_calendar = self._is_calendar_known(evaluator.task.country)
                self._reruns.add_run(StoredRun(run, jobs[key], is_same_calendar))
        return inputs.evaluator

    def _find_run(self, job: PredictionJob, event_id: int) -> ev.Event[ev.ModelRun]:
        """Return the run of `job` before the event `event_id`, or raise `MissingOutputError`."""
        run = self._runs.get(job.key)
        if run is None or run.id > event_id or run.payload.model != job.model:
            raise MissingOutputError(job.model)
        return run

    def _has_same_inputs(self, job: PredictionJob) -> bool:
        """Compare with the stored fingerprints, which cover the holiday flags."""
        run = self._runs.get(job.key)
        stored = self._record.load_arrays(run.payload.arrays).get("seen", ()) if run else ()
        return np.array_equal(stored, fingerprints.compute_fingerprints(job.problem, job.origins))

    def _is_calendar_known(self, country: str | None) -> bool:
        """Return whether the holidays of `country` here are those that the run used."""
        if country is None or country in self._calendars.stored:
            return True
        return country == self._panel.task.country and any(
            map(self._has_same_inputs, self._list_last_jobs())
        )

    def _list_last_jobs(self) -> Iterator[PredictionJob]:
        """Yield, for each model of the project, its job that reaches the task's last row."""
        whole = self._panel.evaluator
        dataset = replace(whole.dataset, parts=None)
        evaluator = Evaluator(whole.task, dataset, self._calendars, whole.windows)
        for model in dict.fromkeys(run.payload.model for run in self._runs.values()):
            yield evaluator.list_jobs(Recipe(base=((model, 1.0),)), held_out=True)[-1]
