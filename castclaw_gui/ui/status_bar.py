"""The status bar: the run's progress, the project's path and the models in use."""

import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar, QWidget

from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.widgets import ElidedLabel, create_button, escape_mnemonics, format_tooltip

REFRESH_INTERVAL_MS = 250


class StatusBar(QStatusBar):
    """Shows the run's progress with a Stop button, or the project's path while idle."""

    def __init__(
        self,
        stop_run: Callable[[], None],
        show_settings: Callable[[], None],
        show_models: Callable[[], None],
    ) -> None:
        super().__init__(sizeGripEnabled=False)
        self.stop_button = create_button(
            self.tr("Stop"), stop_run, tooltip=self.tr("Stop the run (Esc)")
        )
        self.progress_bar = QProgressBar(textVisible=False, maximum=1000)
        self.progress_bar.setFixedWidth(110)
        self.progress_bar.setAccessibleName(self.tr("Progress"))
        self.activity_label = ElidedLabel("muted", Qt.TextElideMode.ElideMiddle)
        self.llm_button = create_button("", show_settings, "link")
        self.forecasters_button = create_button("", show_models, "link")
        container = QWidget()
        container.setMinimumSize(1, self.stop_button.sizeHint().height() + 2)
        layout = create_row(
            self.stop_button,
            self.progress_bar,
            self.activity_label,
            self.llm_button,
            self.forecasters_button,
        )
        layout.setStretchFactor(self.activity_label, 1)
        create_column(container, layout).setContentsMargins(6, 0, 4, 0)
        self.addPermanentWidget(container, 1)
        self._path: Path | None = None
        self._step, self._start_time, self._expected_end_time = "", 0.0, 0.0
        self._timer = QTimer(self, interval=REFRESH_INTERVAL_MS)
        self._timer.timeout.connect(self._refresh_progress)
        self._status_runner, self._warm_up_runner = BackgroundRunner(self), BackgroundRunner(self)
        self.set_busy(False)

    def set_busy(self, is_busy: bool) -> None:
        """Show or hide the progress bar and the Stop button."""
        self.stop_button.setVisible(is_busy)
        self.progress_bar.setVisible(is_busy)
        if is_busy:
            self._step, self._start_time, self._expected_end_time = (
                self.tr("Working"),
                time.monotonic(),
                0.0,
            )
            self.progress_bar.setValue(0)
            self._timer.start()
        else:
            self._timer.stop()
        self._refresh_progress()

    def set_path(self, path: Path | None) -> None:
        """Set the project path that is shown while idle."""
        self._path = path
        self._refresh_progress()

    def set_step(self, step: str) -> None:
        """Set the description of the step that is running."""
        self._step = step
        self._refresh_progress()

    def set_estimate(self, remaining_seconds: float) -> None:
        """Expect the run to end in `remaining_seconds`."""
        self._expected_end_time = time.monotonic() + remaining_seconds

    def _refresh_progress(self) -> None:
        if not self._timer.isActive():
            self.activity_label.set_full_text(
                self.tr("Saved in {}").format(self._path) if self._path else ""
            )
            return
        now = time.monotonic()
        elapsed_seconds, remaining_seconds = now - self._start_time, self._expected_end_time - now
        if remaining_seconds >= 0.5:
            self.activity_label.set_full_text(
                self.tr("{} · about {:.0f} s left").format(self._step, remaining_seconds)
            )
        else:
            self.activity_label.set_full_text(
                self.tr("{} · {:.0f} s so far").format(self._step, elapsed_seconds)
            )
        self.progress_bar.setValue(
            max(
                self.progress_bar.value(),
                int(1000 * elapsed_seconds / (elapsed_seconds + max(remaining_seconds, 3))),
            )
        )

    def check_models(self, llm: str | None) -> None:
        """Show the status of the language model `llm` and the forecasters, and warm `llm` up."""
        from castclaw_gui.forecasting.onnx import model_store
        from castclaw_gui.llm.language_model import LanguageModel

        def show_captions(captions: tuple[tuple[str, str], tuple[str, str]]) -> None:
            for link_button, (text, tooltip) in zip(
                (self.llm_button, self.forecasters_button), captions, strict=True
            ):
                link_button.setText(escape_mnemonics(text))
                link_button.setAccessibleName(text)
                link_button.setToolTip(format_tooltip(tooltip))

        missing_cards = [
            card
            for card in model_store.load_cards().values()
            if card.name not in model_store.list_model_names()
        ]
        forecasters_caption = (
            self.tr("Forecasters"),
            self.tr("See the forecasters, or add your own."),
        )
        if missing_cards:
            forecasters_caption = (
                self.tr("Add {} for lower error").format(missing_cards[0].title),
                self.tr("{} is not installed. It is {}.").format(
                    missing_cards[0].title, missing_cards[0].adds
                ),
            )

        def get_captions() -> tuple[tuple[str, str], tuple[str, str]]:
            status = model.get_status()
            text = f"{status.text}. {status.remedy}" if status.remedy else status.text
            return (text, text), forecasters_caption

        def warm_up_model() -> None:
            from castclaw_gui.language.interpreter import compile_patterns

            compile_patterns()
            model.warm_up(self._warm_up_runner.cancel_event)

        model = LanguageModel(llm)
        self._status_runner.submit(get_captions, show_captions)
        self._warm_up_runner.submit(warm_up_model, lambda _: None)
