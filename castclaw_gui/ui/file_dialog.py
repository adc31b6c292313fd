"""The dialog that asks for the path of a file."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QFileDialog,
    QWidget,
)

from castclaw_gui.ui.theme import load_window_settings


def prompt_for_path(
    parent: QWidget,
    title: str,
    name_filters: str,
    callback: Callable[[Path], object],
    save_name: str = "",
) -> QFileDialog:
    """Open a file dialog, and pass the selected path to `callback`.

    With `save_name`, the suggested file name, it asks for a file to write instead of one to read.
    """
    dialog = _create_dialog(parent, title, name_filters, lambda paths: callback(paths[0]))
    if save_name:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(save_name).suffix[1:])
        dialog.selectFile(save_name)
        dialog.filterSelected.connect(
            lambda name_filter: dialog.setDefaultSuffix(name_filter.rpartition(".")[2][:-1])
        )
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.open()
    return dialog


def prompt_for_paths(
    parent: QWidget, title: str, name_filters: str, callback: Callable[[list[Path]], object]
) -> None:
    """Open a dialog for one or more existing files, and pass their paths to `callback`."""
    dialog = _create_dialog(parent, title, name_filters, callback)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.open()


def _create_dialog(
    parent: QWidget, title: str, name_filters: str, callback: Callable[[list[Path]], object]
) -> QFileDialog:
    dialog = QFileDialog(
        parent, title, str(load_window_settings().value("folder", Path.home())), name_filters
    )
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def handle_accepted() -> None:
        paths = list(map(Path, dialog.selectedFiles()))
        load_window_settings().setValue("folder", str(paths[0].parent))
        callback(paths)

    dialog.accepted.connect(handle_accepted)
    return dialog
