"""The forecast with its history, and the plots that share its time axis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, zip_longest
from typing import NamedTuple

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QMenu, QWidget

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.chart import Chart
from castclaw_gui.charts.forecast_charts import (
    build_covariate_charts,
    build_difference_chart,
    format_version_label,
)
from castclaw_gui.charts.plot_choice import PlotChoice, build_chosen_chart, build_linked_charts
from castclaw_gui.domain.commands import Override
from castclaw_gui.domain.operations import PlotLayer, ShowPlot
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import list_withdrawn_ids
from castclaw_gui.session.dialogue.plot_requests import has_last_year, list_earlier_versions
from castclaw_gui.ui.dialogs.dialog_launcher import DialogLauncher
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.panes.pane import Pane
from castclaw_gui.ui.plots.editable_plot import EditablePlot, PlotEdit
from castclaw_gui.ui.plots.overview import OverviewStrip
from castclaw_gui.ui.plots.plot import Plot
from castclaw_gui.ui.view_model import ProjectViewModel
from castclaw_gui.ui.widgets import ElidedLabel, create_button, escape_mnemonics, set_font_style

MIN_AXIS_WIDTH_POINTS = 30
MAX_LINKED_COVARIATE_COUNT = 3
MAX_LISTED_COVARIATE_COUNT = 40
MAX_LISTED_VERSION_COUNT = 20


class ForecastCharts(NamedTuple):
    """The forecast chart, the difference of two selected versions, and the covariate charts."""

    main: Chart | None
    difference: Chart | None
    covariates: list[Chart]
    chosen_columns: Sequence[Chart] = ()


def _build_charts(state: State, version_ids: tuple[str, ...], choice: PlotChoice) -> ForecastCharts:
    drawn_ids = set(version_ids) - list_withdrawn_ids(state) if version_ids else set()
    selected_versions = [version for version in state.versions if version.id in drawn_ids]
    difference = (
        build_difference_chart(state, *selected_versions) if len(selected_versions) == 2 else None
    )
    return ForecastCharts(
        build_chosen_chart(state, choice, selected_versions),
        difference,
        build_covariate_charts(state)[:MAX_LISTED_COVARIATE_COUNT],
        build_linked_charts(state, choice),
    )


class ForecastPane(Pane):
    """Shows the forecast, and offers actions on a selected time range."""

    def __init__(self, view_model: ProjectViewModel, dialogs: DialogLauncher) -> None:
        super().__init__(view_model)
        self._dialogs = dialogs
        self.plot = EditablePlot(150, MIN_AXIS_WIDTH_POINTS, has_wheel_zoom=True)
        self.plot.is_selectable = True
        self.linked_plots = [
            Plot(84, MIN_AXIS_WIDTH_POINTS, has_wheel_zoom=True)
            for _ in range(1 + MAX_LINKED_COVARIATE_COUNT)
        ]
        self.overview, self._title = OverviewStrip(self.plot), ElidedLabel()
        set_font_style(self._title, is_bold=True)
        self._hint = ElidedLabel("muted")
        self._hint.set_full_text(
            self.tr("Drag the bold line up or down to change it. Click the legend to hide a line.")
        )
        self._charts, self._covariate_names = ForecastCharts(None, None, []), list[str]()
        self.covariates_button = create_button(self.tr("Covariates"), lambda: None, "menu")
        self.covariates_button.setMenu(menu := QMenu(self))
        menu.aboutToShow.connect(self._populate_covariate_menu)
        self.lines_button = create_button(self.tr("Lines"), lambda: None, "menu")
        self.lines_button.setMenu(menu := QMenu(self))
        menu.aboutToShow.connect(self._populate_lines_menu)
        tooltip = self.tr("Drag over the plot to select a range. Shift and drag does the same.")
        self.select_button = create_button(
            self.tr("Select a range"), self._update_selection_mode, tooltip=tooltip
        )
        self.select_button.setCheckable(True)
        self._range_label, self.selection_bar = ElidedLabel(), QFrame()
        self.selection_bar.setProperty("role", "banner")
        self._horizon_buttons = [
            create_button(
                self.tr("Constrain…"),
                lambda: dialogs.add_constraint(self._take_selected_scope()),
                "link",
            ),
            create_button(
                self.tr("Override…"),
                lambda: dialogs.add_override(self._take_selected_scope()),
                "link",
            ),
        ]
        self._abnormal_button = create_button(
            self.tr("Mark abnormal…"),
            lambda: dialogs.mark_abnormal(self._take_selected_scope()),
            "link",
        )
        buttons = (
            *self._horizon_buttons,
            create_button(
                self.tr("Hypothesis…"),
                lambda: dialogs.add_hypothesis(self._take_selected_scope()),
                "link",
            ),
            self._abnormal_button,
            create_button(
                self.tr("Ask"), lambda: dialogs.ask_about_scope(self._take_selected_scope()), "link"
            ),
            create_button(self.tr("Clear"), self._clear_selection, "link"),
        )
        create_column(
            self.selection_bar,
            self._range_label,
            create_row(*buttons, None, spacing=2),
            margin=5,
            spacing=0,
        )
        toolbar = create_row(
            self._title, self.lines_button, self.covariates_button, self.select_button
        )
        toolbar.setStretch(0, 1)
        items: tuple[QWidget, ...] = (
            self.selection_bar,
            self.plot,
            *self.linked_plots,
            self.overview,
            self._hint,
        )
        layout = create_column(self, toolbar, *items, margin=6, spacing=2)
        layout.setStretchFactor(self.plot, 4)
        self.selection_bar.hide()
        for plot in self.linked_plots:
            plot.hide()
            layout.setStretchFactor(plot, 1)
            plot.x_range_changed.connect(self.plot.set_x_range)
            self.plot.x_range_changed.connect(plot.set_x_range)
        self.plot.selected.connect(self._show_selection_bar)
        self.plot.picked.connect(self._select_event)
        self.plot.edited.connect(self._confirm_edit)
        view_model.project_replaced.connect(lambda: self.plot.set_hidden_names(frozenset()))
        view_model.project_replaced.connect(self._clear_selection)
        view_model.project_replaced.connect(
            lambda: self._show_charts(ForecastCharts(None, None, []))
        )

    def refresh(self) -> None:
        """Show the selected versions, or else the lines that the analyst has chosen."""
        state, version_ids = self.view_model.viewed_state, self.view_model.selected_version_ids
        self.plot.is_editable = bool(state.active) and not self.view_model.viewed_event_id
        self._hint.setVisible(self.plot.is_editable)
        key = (
            # A rejected version is drawn only once it is selected or chosen.
            sum(version.status != "rejected" for version in state.versions),
            state.data,
            state.task_event,
            tuple(state.statements),
            version_ids,
            state.get_last_id(ev.VersionNamed),
            choice := self.view_model.plot_choice,
        )
        self.compute_in_background(
            (*key, state.settings),
            lambda: _build_charts(state, version_ids, choice),
            self._show_charts,
        )

    def _show_charts(self, content: ForecastCharts) -> None:
        self._charts = content
        self._step_runner.start_steps(self._iter_chart_steps(content))

    def _iter_chart_steps(self, content: ForecastCharts) -> Iterator[None]:
        previous_chart = self.plot.chart
        self._title.set_full_text(content.main.title if content.main else "")
        self.covariates_button.setVisible(bool(content.covariates))
        yield from self.plot.iter_chart_steps(content.main)
        if not (previous_chart and content.main and previous_chart.axis == content.main.axis):
            self._clear_selection()
        yield
        self.overview.rebuild_items()
        yield
        difference = content.difference and replace(
            content.difference, unit=content.difference.note
        )
        linked_charts = [
            c
            for c in (
                difference,
                *{
                    c.title: c
                    for c in (
                        *content.chosen_columns,
                        *(c for c in content.covariates if c.title in self._covariate_names),
                    )
                }.values(),
            )
            if c
        ][: len(self.linked_plots)]
        for plot, chart in zip_longest(self.linked_plots, linked_charts):
            plot.setVisible(chart is not None)
            yield from plot.iter_chart_steps(chart, self.plot.x_limits)
            plot.set_x_range(*self.plot.x_range)

    def _populate_covariate_menu(self) -> None:
        menu = self.covariates_button.menu()
        menu.clear()
        for name in (chart.title for chart in self._charts.covariates):
            action = menu.addAction(escape_mnemonics(name))
            action.setCheckable(True)
            action.setChecked(name in self._covariate_names)
            action.toggled.connect(
                lambda is_visible, name=name: self.show_covariate(name, is_visible)
            )

    def _populate_lines_menu(self) -> None:
        menu, state = self.lines_button.menu(), self.view_model.state
        for submenu in menu.findChildren(QMenu):
            submenu.deleteLater()
        menu.clear()
        choice = self.view_model.plot_choice
        layers: tuple[tuple[PlotLayer, str, object], ...] = (
            ("actual", self.tr("Actuals"), True),
            ("forecast", self.tr("The forecast"), state.active),
            ("prior", self.tr("Supplied forecasts"), state.task and state.task.supplied_columns),
            ("last_year", self.tr("Last year"), has_last_year(state)),
            ("issued", self.tr("Earlier forecasts"), list_earlier_versions(state)),
        )
        for layer, text, is_available in layers:
            is_shown = layer in choice.layers or (layer == "prior" and choice.has_supplied)
            action = self._add_toggle(
                menu, text, ShowPlot(layers=(layer,)), is_shown and bool(is_available)
            )
            action.setEnabled(bool(is_available))
        withdrawn_ids = list_withdrawn_ids(state)
        versions = [v for v in reversed(state.versions) if v.id not in withdrawn_ids]
        scenarios = [v for v in versions if v.status == "scenario"]
        others = [v for v in versions if v.status in ("superseded", "rejected")]
        for title, group in (
            (self.tr("Scenarios"), scenarios),
            (self.tr("Other versions"), others),
        ):
            submenu = QMenu(title, menu)
            menu.addMenu(submenu).setEnabled(bool(group))
            for version in group[:MAX_LISTED_VERSION_COUNT]:
                text = escape_mnemonics(format_version_label(state, version))
                request = ShowPlot(versions=(version.id,))
                self._add_toggle(submenu, text, request, version.id in choice.version_ids)
        menu.addSeparator()
        menu.addAction(self.tr("Back to the default"), self._reset_lines)

    def _add_toggle(self, menu: QMenu, text: str, lines: ShowPlot, is_shown: bool) -> QAction:
        request = lines.model_copy(update={"mode": "remove" if is_shown else "add"})
        action = menu.addAction(text, partial(self._choose_lines, request))
        action.setCheckable(True)
        action.setChecked(is_shown)
        return action

    def _reset_lines(self) -> None:
        self.plot.set_hidden_names(frozenset())
        self._choose_lines(ShowPlot(mode="reset"))

    def _choose_lines(self, request: ShowPlot) -> None:
        self.view_model.set_plot_choice(self.view_model.plot_choice.with_request(request))

    def show_covariate(self, name: str, is_visible: bool) -> None:
        """Show or hide the linked plot of the covariate `name`."""
        self._covariate_names = (
            [n for n in self._covariate_names if n != name] + [name] * is_visible
        )[-MAX_LINKED_COVARIATE_COUNT:]
        self._show_charts(self._charts)

    def _select_event(self, event_id: int) -> None:
        self.view_model.set_selection(
            event_id, self.view_model.viewed_event_id, self.view_model.selected_version_ids
        )

    def _update_selection_mode(self) -> None:
        self.plot.is_selecting = self.select_button.isChecked()

    def _show_selection_bar(self, first: int, last: int) -> None:
        assert self.plot.chart
        state, axis = self.view_model.state, self.plot.chart.axis
        end = state.dataset.get_end_row(state.task.target) if state.dataset and state.task else None
        self._range_label.set_full_text(
            self.tr("{} through {}").format(axis.format_label(first), axis.format_label(last))
        )
        for horizon_button in self._horizon_buttons:
            horizon_button.setVisible(end is None or last >= end)
        self._abnormal_button.setVisible(end is None or first < end)
        self.selection_bar.show()

    def _confirm_edit(self, edit: PlotEdit) -> None:
        """Prompt for the reason of `edit`. Nothing changes unless the form is accepted."""
        assert self.plot.chart
        scope = self._build_scope(int(edit.x[0]), int(edit.x[-1]))
        if len(edit.x) == 1:
            override = Override(scope=scope, value=float(edit.new_y[0]))
        else:
            override = Override(scope=scope, amount=edit.shift)
        lines = edit.describe(self.plot.chart.axis)
        if (task := self.view_model.state.task) and task.by:
            lines.append(self.tr("The change is shared among the series in proportion to size."))
        form = self._dialogs.override_cells([override], "\n".join(lines))
        form.finished.connect(self.plot.cancel_edit)
        form.accepted.connect(self._clear_selection)

    def _build_scope(self, first: int, last: int) -> Scope:
        assert self.plot.chart
        axis = self.plot.chart.axis
        assert isinstance(axis, TimeAxis)
        start = axis.get_local_time(first)
        # When the clocks go back, the next rows repeat earlier local times.
        end = next(t for row in count(last + 1) if (t := axis.get_local_time(row)) > start)
        return Scope(start=start, end=end)

    def _take_selected_scope(self) -> Scope:
        assert self.plot.selection
        scope = self._build_scope(*self.plot.selection)
        self._clear_selection()
        return scope

    def _clear_selection(self) -> None:
        self.plot.set_selection(None)
        self.selection_bar.hide()
        self.select_button.setChecked(False)
        self._update_selection_mode()
