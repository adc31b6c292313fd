from PySide6.QtWidgets import QPushButton, QWidget

from castclaw_gui.forecasting.zoo.pretrained import hub_store
from castclaw_gui.ui.dialogs.models_dialog import ModelsDialog
from tests.loopback import serve_requests


def test_fetching_a_repository_without_the_extra_shows_the_remedy(qtbot, monkeypatch):
    monkeypatch.setattr(hub_store, "has_library", lambda: False)
    qtbot.addWidget(parent := QWidget())
    dialog = ModelsDialog(parent)
    (button,) = [b for b in dialog.findChildren(QPushButton) if b.text() == "Fetch"]
    with serve_requests(lambda _: (404, b"")) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        dialog.repository.setText("owner/tiny")
        with qtbot.waitSignal(dialog.download.finished, timeout=60_000):
            button.click()
    assert '"chronos" extra' in dialog.download.note.text()
    assert not server.requests
    dialog.reject()
