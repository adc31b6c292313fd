"""Runs a project's models again, and collects how each compares with its stored outputs."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting import fingerprints as reuse
from castclaw_gui.forecasting.environment import Environment
from castclaw_gui.forecasting.evaluator import PredictionJob
from castclaw_gui.forecasting.executors import InProcessExecutor
from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.problem import Prediction
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.session.verification import reproduction
from castclaw_gui.session.verification.reproduction import DifferenceReason, OutputComparison
from castclaw_gui.session.verification.rerun_sample import RerunSample, StoredRun


class ModelReruns:
    """Reruns models, and collects the results in `comparisons` by (event id, model).

    Unless `is_full`, only a sample is rerun. A run whose sample differs is then rerun in full,
    since its other origins decide what the difference means.
    """

    def __init__(self, record: Record, is_full: bool) -> None:
        self.comparisons: dict[tuple[int, str], list[OutputComparison]] = defaultdict(list)
        self.is_full = is_full
        self.skipped_count = 0
        """The stored forecasts, each of one series from one origin, that were not rerun."""
        self._record, self._compute = record, InProcessExecutor()
        self._fits = [
            fit for run in record.state.list_events(ev.ModelRun) for fit in run.payload.fits
        ]
        self._forecasts: dict[str, dict[int, Arrays]] = defaultdict(dict)
        """By model and fingerprint: an origin that saw the same as an earlier one is not rerun."""
        self._files: dict[str, set[str | None]] = defaultdict(set)
        """By model, the hashes of the ONNX files that were run here."""
        self._sample, self._added_ids = RerunSample(), set[int]()

    def add_run(self, run: StoredRun, delivered_origin: int | None = None) -> None:
        """Check `run` once for each event: now if `is_full`, or else in `check_sample`."""
        if run.event.id in self._added_ids:
            return
        self._added_ids.add(run.event.id)
        if self.is_full:
            self._check_run(run)
        else:
            self._sample.add_run(run, delivered_origin)
            self.skipped_count += len(run.job.origins)

    def check_sample(self) -> None:
        """Rerun the sample of the runs that were added."""
        for problem, selections in self._sample.group_by_problem().items():
            origins: dict[str, list[int]] = defaultdict(list)
            for run, indices in selections.items():
                origins[run.job.model] += [run.job.origins[index] for index in indices]
            self._compute.prefetch_forecasts(
                problem, origins, self._load_model_file, threading.Event()
            )
            for run, indices in selections.items():
                self._check_selection(run, indices)

    def _check_selection(self, run: StoredRun, indices: list[int]) -> None:
        if self._is_sample_reproduced(run, indices):
            self.comparisons[run.event.id, run.job.model].append(OutputComparison("reproduced"))
            self.skipped_count -= len(indices)
        else:
            self._check_run(run)
            self.skipped_count -= len(run.job.origins)

    def _is_sample_reproduced(self, run: StoredRun, indices: list[int]) -> bool:
        try:
            computed = self._predict(run.job, [run.job.origins[index] for index in indices])
        except Exception:
            return False
        arrays = self._record.load_arrays(run.event.payload.arrays)
        stored = {name: arrays[name][indices] for name in arrays.keys() & computed.keys()}
        margin = reproduction.compute_margin(computed["point"])
        return reproduction.is_within_margin(stored, computed, margin)

    def _check_run(self, run: StoredRun) -> None:
        job, model, payload = run.job, run.job.model, run.event.payload
        try:
            computed = self._predict(job, job.origins)
        except Exception as error:
            comparison = describe_failure(model, error)
        else:
            recorded_files = {fit.onnx for fit in self._fits if fit.model == model}
            files = self._files[model] | recorded_files
            comparison = reproduction.compare_outputs(
                job,
                self._record.load_arrays(payload.arrays),
                computed,
                find_reason(model, payload.environment, files, run.is_same_calendar),
                is_retrained=not self._files[model] <= recorded_files,
            )
        self.add_comparison(run.event.id, model, payload.environment, comparison)

    def _predict(self, job: PredictionJob, origins: Sequence[int]) -> Arrays:
        cached = self._forecasts[job.model]
        fingerprints = reuse.compute_fingerprints(job.problem, origins).tolist()
        new_origins = [o for o, f in zip(origins, fingerprints, strict=True) if f not in cached]
        prediction = self._compute.predict(
            job.problem, job.model, new_origins, self._load_model_file, threading.Event()
        )
        self._files[job.model] |= {fit.onnx for fit in prediction.fits}
        arrays = reuse.merge_forecasts(cached, fingerprints, prediction.to_arrays())
        return {name: values for name, values in arrays.items() if name != "seen"}

    def has_comparison(self, event: ev.Event[ev.ModelRun]) -> bool:
        """Return whether the run of `event` has been compared already."""
        return (event.id, event.payload.model) in self.comparisons

    def check_panel_sample(
        self,
        event: ev.Event[ev.ModelRun],
        stored: Floats,
        predict: Callable[[dict[int, bytes]], Prediction],
    ) -> bool:
        """Return whether `predict` reproduces `stored`, a part of the run, and if so record it."""
        try:
            point = predict(self._load_panel_files(event.payload)).point
        except Exception:
            return False
        computed = np.where(np.isfinite(point), point, np.nan)
        margins = reproduction.compute_series_margins(computed)
        if not reproduction.is_within_margin({"point": stored}, {"point": computed}, margins):
            return False
        self.comparisons[event.id, event.payload.model].append(OutputComparison("reproduced"))
        return True

    def check_panel_run(
        self,
        event: ev.Event[ev.ModelRun],
        stored: Floats,
        predict: Callable[[dict[int, bytes]], Prediction],
        history: Floats,
        is_same_calendar: bool,
    ) -> None:
        """Compare the `stored` forecasts of many series with those that `predict` returns.

        It receives the run's ONNX files by cutoff. `history` is those series by rows.
        """
        run, model = event.payload, event.payload.model
        files = self._load_panel_files(run)
        try:
            prediction = predict(files)
        except Exception as error:
            comparison = OutputComparison("unconfirmed", "failed", str(error))
            if model != POOLED:
                comparison = describe_failure(model, error)
        else:
            reason = reproduction.find_environment_difference(model, run.environment)
            if reason != "revision" and not is_same_calendar:
                reason = "calendar"
            if not run.files and {f.onnx for f in prediction.fits} != {f.onnx for f in run.fits}:
                reason = "other_file"
            computed = np.where(np.isfinite(prediction.point), prediction.point, np.nan)
            comparison = reproduction.compare_panel_outputs(
                model, stored, computed, history, reason
            )
        self.add_comparison(event.id, model, run.environment, comparison)

    def add_comparison(
        self,
        event_id: int,
        model: str,
        environment: Environment | None,
        comparison: OutputComparison,
    ) -> None:
        """Store `comparison`. With an impossible `environment`, any difference is a fault."""
        if comparison.status != "reproduced" and reproduction.is_impossible_environment(
            model, environment
        ):
            comparison = OutputComparison("different")
        self.comparisons[event_id, model].append(comparison)

    def _load_panel_files(self, run: ev.ModelRun) -> dict[int, bytes]:
        return {
            fit.cutoff: content
            for fit in run.fits
            if (
                content := self._record.read_blob(fit.onnx)
                if fit.onnx in run.files
                else self._load_model_file(fit.key)
            )
        }

    def _load_model_file(self, key: str) -> bytes | None:
        sha256 = next((fit.onnx for fit in self._fits if fit.key == key), None)
        return self._record.find_model_file(key) or model_store.read_replaced_model(sha256)


def find_reason(
    model: str, environment: Environment | None, files: set[str | None], is_same_calendar: bool
) -> DifferenceReason | None:
    """Return why an honest output of `model` may differ from a new run, if it may. `files` are the
    hashes of its ONNX files, as recorded and as run here."""
    spec = model_registry.get_spec(model)
    if spec.fitting == "pretrained" and len(files) > 1:
        return "other_file"
    if not is_same_calendar and (spec.supports_holidays or spec.family == "plugin"):
        return "calendar"
    return reproduction.find_environment_difference(model, environment)


def describe_failure(model: str, error: Exception) -> OutputComparison:
    """Return the comparison of a model that raised `error` when it was run again."""
    reason: DifferenceReason = (
        "not_installed"
        if model_registry.describe_missing_requirement(model_registry.get_spec(model))
        else "failed"
    )
    return OutputComparison("unconfirmed", reason, str(error))
