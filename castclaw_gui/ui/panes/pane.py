"""The base class of the panes."""

from collections.abc import Callable

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.step_runner import StepRunner
from castclaw_gui.ui.view_model import ProjectViewModel


class Pane(QWidget):
    """Shows the view model's state, and does no work while it is hidden."""

    def __init__(self, view_model: ProjectViewModel) -> None:
        super().__init__()
        self.view_model = view_model
        self._runner, self._step_runner = BackgroundRunner(self), StepRunner(self)
        self._runner.failed.connect(self._report_failure)
        self._computed_key: object = None
        view_model.changed.connect(self._refresh_if_visible)
        view_model.selection_changed.connect(self._refresh_if_visible)

    def refresh(self) -> None:
        """Update the widgets from the view model."""
        raise NotImplementedError

    def compute_in_background[T](
        self, key: object, function: Callable[[], T], callback: Callable[[T], object]
    ) -> None:
        """Run `function` off the GUI thread for `callback`, unless `key` equals the last key."""
        if (key := (self.view_model.state.blobs, key)) != self._computed_key:
            self._computed_key = key
            self._runner.submit(function, callback)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _refresh_if_visible(self) -> None:
        if self.isVisible():
            self.refresh()

    def _report_failure(self, text: str) -> None:
        # Ignore the failure of a job whose project has since been closed.
        if (
            isinstance(self._computed_key, tuple)
            and self._computed_key[0] is self.view_model.state.blobs
        ):
            self.view_model.failed.emit(text)
