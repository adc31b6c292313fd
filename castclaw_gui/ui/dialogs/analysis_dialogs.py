"""The forms of a search and the analyst's own analysis."""

from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from castclaw_gui.domain.commands import Search, SqlCommand
from castclaw_gui.session.request import Request
from castclaw_gui.system.settings import Settings
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues
from castclaw_gui.ui.view_model import find_view_model


def open_search_dialog(parent: QWidget) -> None:
    """Open the form that searches the library or, with a SearXNG address, the web."""
    view_model, description = (
        find_view_model(parent),
        parent.tr("What is found can at most become a hypothesis for the gate."),
    )
    form = FormDialog(
        parent,
        parent.tr("Look up"),
        description,
        parent.tr("Search"),
        lambda values: view_model.send_commands(Search(**values)),
    )
    form.add_text_field("query", parent.tr("Words"))
    search_targets = {False: parent.tr("the library")}
    if address := Settings.load().searxng:
        search_targets[True] = parent.tr("the web, through {}").format(address)
    form.add_choice_field("web", parent.tr("In"), search_targets)
    form.open()


def open_analysis_dialog(parent: QWidget) -> None:
    """Open the form that runs the analyst's Python or SQL code on the data."""

    def submit_values(values: FormValues) -> None:
        if values["language"] == "SQL":
            view_model.send_commands(SqlCommand(sql=values["code"]))
        else:
            view_model.send_request(Request(script=values["code"], source="widget"))

    view_model = find_view_model(parent)
    description = parent.tr(
        "The rows that the run may see are in “data”. In Python, what you print is recorded, and so"
        " are the tables that you name “table” and “chart”. Python runs with your own permissions."
    )
    form, code_editor = (
        FormDialog(
            parent, parent.tr("Your own analysis"), description, parent.tr("Run"), submit_values
        ),
        QPlainTextEdit(),
    )
    code_editor.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    code_editor.setPlaceholderText("table = data.describe()")
    form.add_choice_field("language", parent.tr("Language"), {"Python": "Python", "SQL": "SQL"})
    form.add_field("code", parent.tr("Code"), code_editor, code_editor.toPlainText)
    form.open()
