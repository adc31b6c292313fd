"""The dialog of the forecasters."""

import threading
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.ui.dialogs.download_dialog import DownloadWidget, ProgressCallback
from castclaw_gui.ui.dialogs.form import TransientDialog
from castclaw_gui.ui.file_dialog import prompt_for_path
from castclaw_gui.ui.layouts import clear_layout, create_column, create_row
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.widgets import create_button, create_label, with_accessible_name


class ModelsDialog(TransientDialog):
    """Lists the forecasters, downloads pretrained ones, and adds ONNX files and checkpoints."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, self.tr("Forecasters"))
        self.resize(720, 560)
        self.table, self.download = (
            TableView(self.tr("Forecasters"), is_stretched=True),
            DownloadWidget(self),
        )
        self.download.finished.connect(self._list_models)
        self._download_layout = QVBoxLayout()
        self.repository = with_accessible_name(
            QLineEdit(placeholderText="amazon/chronos-3-small"), self.tr("Repository")
        )
        repository_row = create_row(
            create_label(self.tr("Another Chronos model, from huggingface.co")),
            self.repository,
            create_button(self.tr("Fetch"), self._fetch_repository),
        )
        repository_row.setStretch(0, 1)
        repository_row.setStretch(1, 1)
        buttons = create_row(
            create_button(self.tr("Add a model file…"), self._browse_models),
            None,
            create_button(self.tr("Close"), self.close),
        )
        create_column(
            self,
            self.table,
            self._download_layout,
            repository_row,
            self.download,
            buttons,
            margin=12,
        )
        self._list_models()

    def _list_models(self) -> None:
        rows = [
            (
                spec.name,
                spec.family,
                self.tr("no") if install_hint else self.tr("yes"),
                f"{spec.description}{f'; {install_hint}' * bool(install_hint)}",
            )
            for spec in model_registry.list_specs()
            for install_hint in [model_registry.describe_missing_requirement(spec)]
        ]
        headers = self.tr("Model"), self.tr("Family"), self.tr("Installed"), self.tr("What it is")
        self.table.show_content(TableContent.from_rows(headers, rows, str))
        clear_layout(self._download_layout)
        for card in model_store.load_cards().values():
            if card.name not in model_store.list_model_names():
                template = self.tr(
                    "{} is {}. This downloads {:,.0f} MB from huggingface.co, and sends no data."
                )
                start_download = partial(
                    self.download.start_download, partial(self._fetch_model, card)
                )
                download_row = create_row(
                    create_label(template.format(card.title, card.adds, card.size / 1e6)),
                    create_button(
                        self.tr("Download {}").format(card.title), start_download, "primary"
                    ),
                )
                download_row.setStretch(0, 1)
                self._download_layout.addLayout(download_row)

    def _fetch_model(
        self, card: model_store.ModelCard, progress: ProgressCallback, cancel: threading.Event
    ) -> str:
        from castclaw_gui.forecasting import model_installer

        model_installer.fetch_model(card.name, progress, cancel)
        return self.tr("{} is ready, and the next task will use it.").format(card.title)

    def _fetch_repository(self) -> None:
        repository = self.repository.text().strip()

        def fetch_checkpoint(progress: ProgressCallback, cancel: threading.Event) -> str:
            from castclaw_gui.forecasting import model_installer

            name = model_installer.fetch_checkpoint(repository, progress, cancel)
            return self.tr("{} is ready, and the next task will test it.").format(name)

        self.download.start_download(fetch_checkpoint)

    def _browse_models(self) -> None:
        def add_model(path: Path, progress: ProgressCallback, cancel: threading.Event) -> str:
            from castclaw_gui.forecasting import model_installer

            source = path.parent if path.suffix == ".safetensors" else path
            return self.tr("Added {}.").format(model_installer.add_model(source, cancel=cancel))

        name_filters = self.tr("ONNX and Chronos models (*.onnx *.safetensors)")
        prompt_for_path(
            self,
            self.tr("Add a model"),
            name_filters,
            lambda path: self.download.start_download(partial(add_model, path)),
        )
