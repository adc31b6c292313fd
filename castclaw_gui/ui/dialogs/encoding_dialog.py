"""The dialog that changes the encoding of a text file, with a preview for each encoding."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QListWidget, QListWidgetItem, QWidget

from castclaw_gui.data.encoding_preview import EncodingPreview, list_encoding_previews
from castclaw_gui.domain.commands import SetEncoding
from castclaw_gui.project import events as ev
from castclaw_gui.session.ingestion.encoding_change import list_text_files
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues
from castclaw_gui.ui.view_model import ProjectViewModel


class EncodingDialog(FormDialog):
    """Lists a file's headings in each encoding, and sends the choice as `SetEncoding`."""

    def __init__(self, parent: QWidget, view_model: ProjectViewModel) -> None:
        super().__init__(
            parent,
            self.tr("Text encoding"),
            self.tr("Choose the line that reads correctly. The file is then read again."),
            self.tr("Read again"),
            self._send_command,
        )
        self._view_model, self._state = view_model, view_model.state
        self._files: dict[str, ev.FileAdded] = {}
        self.file_box, self.preview_list = QComboBox(), QListWidget()
        self.add_field("file", self.tr("File"), self.file_box, self.file_box.currentText)
        self.add_field(
            "encoding", self.tr("Encoding"), self.preview_list, self._get_selected_encoding
        )
        self.file_box.currentTextChanged.connect(self._load_previews)
        self._runner = BackgroundRunner(self)
        self._runner.failed.connect(self.error_label.setText)
        self.finished.connect(self._runner.close)
        state = self._state
        self._runner.submit(lambda: list_text_files(state), self._show_files)

    def _show_files(self, files: list[ev.FileAdded]) -> None:
        self._files = {file.name: file for file in files}
        self.file_box.addItems(list(reversed(self._files)))
        if not files:
            self.error_label.setText(
                self.tr("Only a text file has an encoding, and there is none.")
            )

    def _load_previews(self, name: str) -> None:
        file = self._files[name]
        content = self._state.blobs.read_blob(file.content)
        self.preview_list.clear()
        self._runner.submit(
            lambda: (name, list_encoding_previews(content, name, file.options)), self._show_previews
        )

    def _show_previews(self, result: tuple[str, list[EncodingPreview]]) -> None:
        name, previews = result
        if name != self.file_box.currentText():
            return
        self.preview_list.clear()
        for preview in previews:
            item = QListWidgetItem(preview.label, self.preview_list)
            item.setData(Qt.ItemDataRole.UserRole, preview.encoding)

    def _get_selected_encoding(self) -> str | None:
        items = self.preview_list.selectedItems()
        return items[0].data(Qt.ItemDataRole.UserRole) if items else None

    def _send_command(self, values: FormValues) -> None:
        if not values["encoding"]:
            raise InvalidInputError(self.tr("Choose an encoding."))
        self._view_model.send_commands(
            SetEncoding(encoding=values["encoding"], file=values["file"])
        )
