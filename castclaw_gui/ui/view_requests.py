"""Carries out what a message asks of the window."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from castclaw_gui.domain.operations import Export, OpenView, ShowPlot, WindowAction
from castclaw_gui.session.dialogue.front_end import GroupedAnswer, ViewRequest
from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.plots.image_export import encode_image
from castclaw_gui.ui.step_runner import StepRunner
from castclaw_gui.ui.workspace import Workspace

POLL_INTERVAL_MS = 50


class ViewRequestHandler(QObject):
    """Handles the view requests of `workspace`'s agent thread.

    `trigger_action` triggers the menu item with a code, and returns whether it is enabled.
    """

    def __init__(self, workspace: Workspace, trigger_action: Callable[[str], bool]) -> None:
        super().__init__(workspace)
        self._workspace, self._trigger_action = workspace, trigger_action
        workspace.view_model.agent_thread.view_requested.connect(self._handle_request)

    def _handle_request(self, request: ViewRequest) -> None:
        workspace = self._workspace
        match request:
            case OpenView(view=code) | WindowAction(action=code):
                if not self._trigger_action(code):
                    workspace.show_error(self.tr("That is not available for this project now."))
            case GroupedAnswer():
                workspace.series.show_answer(request)
                workspace.tabs.setCurrentWidget(workspace.series)
            case ShowPlot():
                self._show_plot(request)
            case Export():
                self._save_chart(request)

    def _show_plot(self, plot: ShowPlot) -> None:
        workspace, view_model = self._workspace, self._workspace.view_model
        view_model.set_plot_choice(view_model.plot_choice.with_request(plot))
        if plot.scope.keys:
            workspace.series.show_series(plot.scope.keys)
        is_of_series = plot.scope.keys or view_model.selected_series
        # Only the total's plot has other versions.
        has_versions = plot.versions or "issued" in plot.layers
        workspace.tabs.setCurrentWidget(
            workspace.series if is_of_series and not has_versions else workspace.forecast
        )

    def _save_chart(self, export: Export) -> None:
        """Write the visible chart, once it shows what the message's other commands changed."""
        workspace = self._workspace
        is_drawing = any(runner.is_busy for runner in workspace.findChildren(StepRunner))
        is_computing = any(
            runner.is_busy for runner in workspace.tabs.findChildren(BackgroundRunner)
        )
        if is_drawing or is_computing or not workspace.view_model.is_settled:
            QTimer.singleShot(POLL_INTERVAL_MS, self, lambda: self._save_chart(export))
            return
        plot, path = workspace.get_current_plot(), Path(export.path or "")
        if plot.chart is None:
            workspace.show_error(self.tr("There is no chart to save."))
            return
        content = encode_image(plot, replace(plot.chart, view=plot.x_range), export.format == "svg")
        workspace.view_model.agent_thread.submit_job(
            lambda controller: controller.write_output(path, lambda: content)
        )
