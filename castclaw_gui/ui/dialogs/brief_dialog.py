"""Asks for the analyst's note, then for the path of the brief."""

from collections.abc import Callable

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from castclaw_gui.project.brief_note import MAX_NOTE_LENGTH, normalize_note
from castclaw_gui.system.settings import Settings, update_settings
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues
from castclaw_gui.ui.dialogs.settings_dialog import add_brief_fields


class BriefForm(FormDialog):
    """Edits the note and the brief's settings, and passes the note to `export_brief`."""

    def __init__(self, parent: QWidget, note: str, export_brief: Callable[[str], None]) -> None:
        def submit_values(values: FormValues) -> None:
            new_note = normalize_note(values.pop("note"))
            update_settings(values)
            export_brief(new_note)

        description = self.tr(
            "A short PDF for whoever acts on the forecast. The note is saved with this forecast;"
            " the title, author and logo apply to every brief."
        )
        super().__init__(
            parent, self.tr("Export the brief"), description, self.tr("Export…"), submit_values
        )
        editor = QPlainTextEdit(note, tabChangesFocus=True)
        editor.setPlaceholderText(
            self.tr("Optional: what the reader should know, in up to {} characters").format(
                MAX_NOTE_LENGTH
            )
        )
        editor.setMaximumHeight(8 * editor.fontMetrics().lineSpacing())
        self.add_field("note", self.tr("Your note"), editor, editor.toPlainText)
        add_brief_fields(self, Settings.load())
        editor.setFocus()
