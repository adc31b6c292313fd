"""Executes expensive work in this process, or in a subprocess that can be killed at any time.

Native imports hold the GIL and many fits cannot be interrupted, so the window uses the child.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

from castclaw_gui.system.worker_main import request_from_parent
from castclaw_gui.system.worker_process import WorkerProcess

if TYPE_CHECKING:
    from castclaw_gui.forecasting.engine import Engine
    from castclaw_gui.forecasting.problem import Prediction, Problem

FileLoader = Callable[[str], bytes | None]
MAX_CACHED_ENGINE_COUNT = 3


class Executor(Protocol):
    """Executes functions and model predictions."""

    def call[Result](self, function: Callable[[], Result], cancel: threading.Event) -> Result:
        """Return the result of `function`, which must be picklable."""

    def predict(
        self,
        problem: Problem,
        model: str,
        origins: Sequence[int],
        load_file: FileLoader,
        cancel: threading.Event,
    ) -> Prediction:
        """Return the forecasts of `model` at `origins`. `load_file` maps a fit key to ONNX."""
        ...

    def prefetch_forecasts(
        self,
        problem: Problem,
        origins_by_model: Mapping[str, Sequence[int]],
        load_file: FileLoader,
        cancel: threading.Event,
    ) -> dict[str, float]:
        """Run several models at once, for `predict` to return. Return the seconds of each."""
        ...

    def close(self) -> None:
        """Release the cached fits and any worker process."""
        ...


class InProcessExecutor:
    """Executes in the calling thread, and caches the most recently used engines."""

    def __init__(self) -> None:
        self._engines: dict[Problem, Engine] = {}
        self._scenario: tuple[Problem, Engine] | None = None

    def call[Result](self, function: Callable[[], Result], cancel: threading.Event) -> Result:
        """Return the result of `function`. `cancel` is ignored."""
        return function()

    def predict(
        self,
        problem: Problem,
        model: str,
        origins: Sequence[int],
        load_file: FileLoader,
        cancel: threading.Event,
    ) -> Prediction:
        """Return the forecasts of `model` at `origins`, from the cached engine of `problem`."""
        return self._select_engine(problem, load_file).predict(model, origins, cancel)

    def prefetch_forecasts(
        self,
        problem: Problem,
        origins_by_model: Mapping[str, Sequence[int]],
        load_file: FileLoader,
        cancel: threading.Event,
    ) -> dict[str, float]:
        """Run several models at once, for `predict` to return. Return the seconds of each."""
        return self._select_engine(problem, load_file).prefetch_forecasts(origins_by_model, cancel)

    def _select_engine(self, problem: Problem, load_file: FileLoader) -> Engine:
        if not problem.scenario_values:
            return self._get_engine(problem, load_file)
        if not (self._scenario and self._scenario[0] is problem):
            engine = self._get_engine(self._find_unchanged_problem(problem), load_file)
            self._scenario = problem, engine.with_scenario(problem)
        return self._scenario[1]

    def _find_unchanged_problem(self, scenario: Problem) -> Problem:
        """Return `scenario` without its values: a cached problem, if one has the same content.

        A worker receives copies, so their identity says nothing.
        """
        from castclaw_gui.forecasting.fingerprints import compute_fingerprints

        unchanged = replace(scenario, scenario_values=())
        end_rows = [scenario.dataset.get_end_row(scenario.target)]
        expected = compute_fingerprints(unchanged, end_rows)
        candidates = (p for p in self._engines if len(p.dataset) == len(scenario.dataset))
        matches = (p for p in candidates if compute_fingerprints(p, end_rows) == expected)
        return next(matches, unchanged)

    def _get_engine(self, problem: Problem, load_file: FileLoader) -> Engine:
        from castclaw_gui.forecasting.engine import Engine

        is_cached = problem in self._engines
        self._engines[problem] = (
            self._engines.pop(problem) if is_cached else Engine(problem, load_file)
        )
        if len(self._engines) > MAX_CACHED_ENGINE_COUNT:
            del self._engines[next(iter(self._engines))]
        return self._engines[problem]

    def close(self) -> None:
        """Discard the cached engines."""
        self._engines.clear()
        self._scenario = None


class SubprocessExecutor:
    """Executes in a worker process, which is killed on cancellation."""

    def __init__(self) -> None:
        # Models use every core, which would otherwise stall the window.
        self._worker = WorkerProcess("castclaw_gui.forecasting.engine", low_priority=True)
        self._sent_problem: Problem | None = None

    def start(self) -> None:
        """Start the worker ahead of the first request."""
        if not self._worker.is_started:
            self._sent_problem = None
            self._worker.post(_preload_model)

    def post(self, function: Callable[[], object]) -> None:
        """Have the worker run `function` to fill a cache, without waiting for it."""
        self.start()
        self._worker.post(function)

    def call[Result](self, function: Callable[[], Result], cancel: threading.Event) -> Result:
        """Return the result of `function`, executed in the worker."""
        self.start()
        return self._worker.call(function, cancel=cancel)

    def predict(
        self,
        problem: Problem,
        model: str,
        origins: Sequence[int],
        load_file: FileLoader,
        cancel: threading.Event,
    ) -> Prediction:
        """Return the forecasts of `model` at `origins`, computed in the worker."""
        method = partial(InProcessExecutor.predict, model=model, origins=origins)
        return self._call_method(method, problem, load_file, cancel)

    def prefetch_forecasts(
        self,
        problem: Problem,
        origins_by_model: Mapping[str, Sequence[int]],
        load_file: FileLoader,
        cancel: threading.Event,
    ) -> dict[str, float]:
        """Run several models at once, for `predict` to return. Return the seconds of each."""
        method = partial(InProcessExecutor.prefetch_forecasts, origins_by_model=origins_by_model)
        return self._call_method(method, problem, load_file, cancel)

    def _call_method[Result](
        self,
        method: Callable[..., Result],
        problem: Problem,
        load_file: FileLoader,
        cancel: threading.Event,
    ) -> Result:
        """Call `method` of the worker's executor, sending `problem` only if it changed."""
        self.start()
        new_problem = None if problem is self._sent_problem else problem
        self._sent_problem = problem
        function = partial(_call_in_worker, method, new_problem)
        return self._worker.call(function, cancel=cancel, on_request=load_file)

    def close(self) -> None:
        """Terminate the worker."""
        self._worker.close()
        self._sent_problem = None


_worker_executor = InProcessExecutor()
_worker_problem: Problem | None = None


def _preload_model() -> None:
    """Load the pretrained model while the analyst chooses a file, or reads a project."""
    from castclaw_gui.forecasting.onnx.model_store import preload_default_model

    preload_default_model()


def _call_in_worker[Result](method: Callable[..., Result], new_problem: Problem | None) -> Result:
    """Call `method` on `new_problem`, or if it is None on the previous call's problem."""
    global _worker_problem
    _worker_problem = new_problem or _worker_problem
    return method(
        _worker_executor, _worker_problem, load_file=request_from_parent, cancel=threading.Event()
    )
