"""The menus and their shortcuts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QWidget

from castclaw_gui import __version__
from castclaw_gui.ui.agent_thread import AgentThread
from castclaw_gui.ui.widgets import escape_mnemonics

if TYPE_CHECKING:
    from castclaw_gui.ui.workspace import Workspace

Key = QKeySequence.StandardKey


@dataclass(frozen=True)
class WindowActions:
    """The methods of the main window that menu items call."""

    close_project: Callable[[], None]
    browse_files: Callable[[], None]
    open_files: Callable[[Sequence[Path]], None]
    list_recent_projects: Callable[[], list[Path]]
    paste_table: Callable[[], None]
    run_sample: Callable[[], None]
    run_sales_sample: Callable[[], None]
    save_project_as: Callable[[], None]
    show_models: Callable[[], None]
    show_library: Callable[[], None]
    show_settings: Callable[[], None]


class MenuController(QObject):
    """The menus. Starts with the actions that need no project."""

    def __init__(
        self, window: QMainWindow, agent_thread: AgentThread, actions: WindowActions
    ) -> None:
        super().__init__(window)
        self._window, self._actions, menu_bar = window, actions, window.menuBar()
        self._conditions: list[tuple[QAction, Callable[[], object]]] = []
        self._actions_by_code: dict[str, QAction] = {}
        """The items that a message can trigger, by `ViewName` or `WindowActionName`."""
        self._file_menu, self._edit_menu = (
            menu_bar.addMenu(self.tr("&File")),
            menu_bar.addMenu(self.tr("&Edit")),
        )
        self._forecast_menu, self._view_menu = (
            menu_bar.addMenu(self.tr("Fore&cast")),
            menu_bar.addMenu(self.tr("&View")),
        )
        tools_menu, help_menu = (
            menu_bar.addMenu(self.tr("&Tools")),
            menu_bar.addMenu(self.tr("&Help")),
        )
        self._add_action(
            self._file_menu,
            self.tr("&New project"),
            actions.close_project,
            Key.New,
            code="new_project",
        )
        self._add_action(
            self._file_menu,
            self.tr("&Open or add files…"),
            actions.browse_files,
            Key.Open,
            code="open_file",
        )
        self._recent_menu = self._file_menu.addMenu(self.tr("Open &recent"))
        self._recent_menu.aboutToShow.connect(self._populate_recent_menu)
        self._add_action(
            self._file_menu,
            self.tr("Paste a &table"),
            actions.paste_table,
            "Ctrl+Shift+V",
            code="paste_table",
        )
        self._add_action(
            self._file_menu, self.tr("Try the synthetic samp&le"), actions.run_sample, code="sample"
        )
        self._add_action(self._file_menu, self.tr("Try the sales sample"), actions.run_sales_sample)
        self._file_menu.addSeparator()
        self._quit_action = self._add_action(
            self._file_menu, self.tr("&Quit"), window.close, "Ctrl+Q", code="quit"
        )
        self._quit_action.setMenuRole(QAction.MenuRole.QuitRole)
        self._add_action(
            self._forecast_menu,
            self.tr("&Stop"),
            agent_thread.stop_run,
            "Esc",
            lambda: agent_thread.is_busy,
        )
        self._add_action(tools_menu, self.tr("&Forecasters…"), actions.show_models, code="models")
        self._add_action(tools_menu, self.tr("&Library…"), actions.show_library, code="library")
        self._add_action(
            tools_menu, self.tr("&Settings…"), actions.show_settings, "Ctrl+,", code="settings"
        )
        self._add_action(
            help_menu,
            self.tr("&What can I say?"),
            self._show_examples,
            Key.HelpContents,
            code="help",
        )
        help_menu.addAction(f"CastClaw {__version__}").setEnabled(False)
        agent_thread.busy_changed.connect(self._update_enabled_states)
        self._update_enabled_states()

    def add_project_actions(self, workspace: Workspace) -> None:
        """Add the actions that operate on `workspace`."""
        from castclaw_gui.domain.commands import Submit
        from castclaw_gui.domain.operations import Verify
        from castclaw_gui.ui.dialogs import analysis_dialogs, routine_dialogs, scenario_dialog
        from castclaw_gui.ui.dialogs.encoding_dialog import EncodingDialog
        from castclaw_gui.ui.view_requests import ViewRequestHandler

        window, view_model, dialogs = self._window, workspace.view_model, workspace.dialogs

        def has_project() -> object:
            return view_model.path

        def has_data() -> object:
            return view_model.state.data

        def has_forecast() -> object:
            return view_model.state.active

        self._file_menu.removeAction(self._quit_action)
        add_action = partial(self._add_action, self._file_menu)
        add_action(
            self.tr("Save &as…"),
            self._actions.save_project_as,
            "Ctrl+Shift+S",
            has_project,
            code="save_as",
        )
        add_action(
            self.tr("New fro&m a pattern or template…"),
            partial(routine_dialogs.open_new_forecast_form, workspace),
        )
        add_action(
            self.tr("Save the tas&k as a template…"),
            partial(routine_dialogs.prompt_for_template_path, workspace),
            "",
            has_forecast,
        )
        add_action(
            self.tr("Text enco&ding…"),
            lambda: EncodingDialog(window, view_model).open(),
            "",
            has_project,
            code="encoding",
        )
        add_action(self.tr("&Export the forecast…"), dialogs.export_table, "Ctrl+E", has_forecast)
        add_action(self.tr("Export the &brief…"), dialogs.export_brief, Key.Print, has_forecast)
        add_action(
            self.tr("Export the re&port as PDF…"),
            dialogs.export_report,
            "Ctrl+Shift+P",
            has_forecast,
        )
        add_action(
            self.tr("Save the &chart as PNG or SVG…"),
            lambda: workspace.get_current_plot().save_image(),
            "",
            has_data,
        )
        self._file_menu.addSeparator()
        self._file_menu.addAction(self._quit_action)
        add_action = partial(self._add_action, self._edit_menu)
        add_action(
            self.tr("&Undo the last intervention"),
            dialogs.undo_intervention,
            Key.Undo,
            dialogs.can_undo,
        )
        self._edit_menu.addSeparator()
        add_action(
            self.tr("Copy &table"),
            dialogs.copy_table,
            "Ctrl+Shift+T",
            has_forecast,
            code="copy_table",
        )
        add_action(
            self.tr("Copy &chart"),
            lambda: workspace.get_current_plot().copy_image(),
            "Ctrl+Shift+C",
            has_data,
            code="copy_chart",
        )
        self._edit_menu.addSeparator()
        add_action(
            self.tr("&Write a message"), workspace.focus_message, "Ctrl+L", has_project, code="chat"
        )
        add_action(
            self.tr("&Search the timeline"),
            workspace.focus_search,
            Key.Find,
            has_project,
            code="timeline",
        )
        add_action = partial(self._add_action, self._forecast_menu)
        add_action(
            self.tr("&Resume, and check again"),
            dialogs.resume_run,
            "F5",
            lambda: view_model.state.task,
        )
        add_action(self.tr("Re&fresh every source"), dialogs.refresh_sources, "Shift+F5", has_data)
        add_action(
            self.tr("Sources and out&puts…"),
            partial(routine_dialogs.open_routine_form, workspace),
            "",
            has_data,
        )
        add_action(
            self.tr("Mark as su&bmitted"),
            partial(view_model.send_commands, Submit()),
            "",
            has_forecast,
        )
        add_action(self.tr("&Name the version…"), dialogs.name_version, "", has_forecast)
        add_action(
            self.tr("&Verify the project"),
            partial(view_model.send_commands, Verify()),
            "",
            has_data,
        )
        self._forecast_menu.addSeparator()
        add_action(self.tr("Edit the &task…"), dialogs.edit_task, "Ctrl+T", has_data, code="task")
        add_action(
            self.tr("&Constrain…"), dialogs.add_constraint, "Ctrl+K", has_data, code="constraint"
        )
        add_action(
            self.tr("State a &hypothesis…"),
            dialogs.add_hypothesis,
            "Ctrl+Shift+H",
            has_forecast,
            code="hypothesis",
        )
        add_action(
            self.tr("&Override…"),
            dialogs.add_override,
            "Ctrl+Shift+O",
            has_forecast,
            code="override",
        )
        add_action(
            self.tr("Mark a period as &abnormal…"),
            dialogs.mark_abnormal,
            "",
            has_forecast,
            code="abnormal",
        )
        add_action(
            self.tr("Run a chec&k…"), dialogs.run_check, "Ctrl+R", has_forecast, code="check"
        )
        self._forecast_menu.addSeparator()
        add_action(
            self.tr("&What if…"),
            partial(scenario_dialog.open_scenario_dialog, workspace),
            "",
            lambda: (
                view_model.state.active and view_model.state.task and view_model.state.task.known
            ),
            code="what_if",
        )
        add_action(
            self.tr("&Look up…"),
            partial(analysis_dialogs.open_search_dialog, workspace),
            "",
            has_forecast,
            code="look_up",
        )
        add_action(
            self.tr("Your own anal&ysis…"),
            partial(analysis_dialogs.open_analysis_dialog, workspace),
            "",
            has_forecast,
            code="analysis",
        )
        self._add_plan_menu(workspace)
        add_action = partial(self._add_action, self._view_menu)
        for index in range(workspace.tabs.count()):
            pane = workspace.tabs.widget(index)
            show_tab, is_tab_visible = (
                partial(method, index)
                for method in (workspace.tabs.setCurrentIndex, workspace.tabs.isTabVisible)
            )
            add_action(
                workspace.tabs.tabText(index),
                show_tab,
                f"Ctrl+{index + 1}",
                is_tab_visible,
                code=pane.objectName() if pane else "",
            )
        self._view_menu.addSeparator()
        add_action(
            self.tr("&Reset the zoom"),
            lambda: workspace.get_current_plot().reset_zoom(),
            "Ctrl+0",
            has_data,
            code="reset_zoom",
        )
        self._view_menu.addSeparator()
        self._view_menu.addActions([dock.toggleViewAction() for dock in workspace.docks])
        add_action(
            self.tr("Reset the &layout"),
            workspace.reset_layout,
            "",
            has_project,
            code="reset_layout",
        )
        view_model.changed.connect(self._update_enabled_states)
        self._update_enabled_states()
        ViewRequestHandler(workspace, self._trigger_action)

    def _add_plan_menu(self, workspace: Workspace) -> None:
        """Add the menu of the planning cycle, which the Series tab shows too."""
        from castclaw_gui.domain.query import Query
        from castclaw_gui.ui.dialogs import layout_dialog, planning_dialogs

        view_model, menu = workspace.view_model, QMenu(self.tr("&Plan"), self._window.menuBar())
        self._window.menuBar().insertMenu(self._view_menu.menuAction(), menu)
        workspace.series.plan_button.setMenu(menu)

        def has_forecast() -> object:
            return view_model.state.active

        def has_series() -> object:
            return has_forecast() and view_model.state.task and view_model.state.task.by

        def add_form(
            text: str, open_form: Callable[[QWidget], None], condition: Callable[[], object]
        ) -> None:
            self._add_action(menu, text, partial(open_form, workspace), "", condition)

        def ask_for_changes(text: str) -> None:
            group_by = workspace.series.grid.levels[:1] if has_series() else ()
            send_query(Query(review="changes", group_by=group_by), text)

        def send_query(query: Query, text: str) -> None:
            workspace.focus_message()
            view_model.send_commands(query, text=text.replace("&", ""))

        add_form(self.tr("&Import overrides…"), planning_dialogs.prompt_for_overrides, has_series)
        add_form(self.tr("&Product change…"), planning_dialogs.open_product_form, has_series)
        text = self.tr("&Demand over a lead time…")
        add_form(text, planning_dialogs.open_lead_time_form, has_forecast)
        menu.addSeparator()
        add_form(self.tr("&Freeze the cycle…"), planning_dialogs.open_freeze_form, has_forecast)
        text = self.tr("&What changed since the last cycle")
        self._add_action(menu, text, partial(ask_for_changes, text), "", has_forecast)
        for text, group_by in (
            (self.tr("&Accuracy by level"), ()),
            (self.tr("Accuracy by &lag"), ("lead",)),
        ):
            query = Query(review="accuracy", group_by=group_by)
            self._add_action(menu, text, partial(send_query, query, text), "", has_forecast)
        menu.addSeparator()
        add_form(self.tr("Export la&youts…"), layout_dialog.open_layout_form, has_forecast)
        self._add_action(
            menu, self.tr("&Export…"), workspace.dialogs.export_table, "", has_forecast
        )

    def _trigger_action(self, code: str) -> bool:
        """Trigger the item `code`, and return whether it is enabled."""
        if code == "open_recent":
            self._recent_menu.popup(self._window.geometry().center())
            return True
        self._update_enabled_states()
        action = self._actions_by_code[code]
        if is_enabled := action.isEnabled():
            action.trigger()
        return is_enabled

    def _add_action(
        self,
        menu: QMenu,
        text: str,
        callback: Callable[[], object],
        shortcut: str | QKeySequence.StandardKey = "",
        is_enabled: Callable[[], object] | None = None,
        code: str = "",
    ) -> QAction:
        action = menu.addAction(text)
        action.setShortcut(QKeySequence(shortcut))
        action.triggered.connect(lambda: callback())
        if code:
            self._actions_by_code[code] = action
        if is_enabled:
            self._conditions.append((action, is_enabled))
        return action

    def _update_enabled_states(self) -> None:
        for action, is_enabled in self._conditions:
            action.setEnabled(bool(is_enabled()))

    def _populate_recent_menu(self) -> None:
        self._recent_menu.clear()
        for path in self._actions.list_recent_projects():
            self._add_action(
                self._recent_menu,
                escape_mnemonics(str(path)),
                partial(self._actions.open_files, [path]),
            )

    def _show_examples(self) -> None:
        from castclaw_gui.ui.dialogs.examples_dialog import ExamplesDialog

        ExamplesDialog(self._window).open()
