"""Spreads work on the GUI thread over iterations of the event loop."""

import time
from collections.abc import Iterator
from typing import ClassVar

from PySide6.QtCore import QObject, Qt, QTimer

STEP_INTERVAL_MS = 2
MIN_STEP_GAP_SECONDS = 0.001
"""Between the steps of any two runners, so that input and painting are handled in between."""


class StepRunner(QObject):
    """Advances an iterator by one step per iteration of the event loop.

    The steps of different runners do not share an iteration, so their durations do not add up.
    """

    _last_step_end_time: ClassVar[float] = 0.0

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._steps: Iterator[object] = iter(())
        self._timer = QTimer(self, interval=STEP_INTERVAL_MS, singleShot=True)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._run_next_step)

    @property
    def is_busy(self) -> bool:
        """Whether a step is scheduled."""
        return self._timer.isActive()

    def start_steps(self, steps: Iterator[object]) -> None:
        """Schedule `steps` in place of any that remain."""
        self._steps = steps
        self._timer.start()

    def cancel_steps(self) -> None:
        """Discard the remaining steps."""
        self._steps = iter(())
        self._timer.stop()

    def _run_next_step(self) -> None:
        if time.perf_counter() - StepRunner._last_step_end_time < MIN_STEP_GAP_SECONDS:
            self._timer.start()
            return
        steps = self._steps
        try:
            next(steps)
        except StopIteration:
            if steps is self._steps:
                self.cancel_steps()
        else:
            self._timer.start()
        finally:
            StepRunner._last_step_end_time = time.perf_counter()
