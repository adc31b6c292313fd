"""The language model, the brief's heading, the paper and the theme."""

import threading

from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from castclaw_gui.llm.language_model import RECOMMENDED_MODEL, LanguageModel
from castclaw_gui.system.settings import Settings, update_settings
from castclaw_gui.ui import theme
from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.dialogs.download_dialog import DownloadWidget, ProgressCallback
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues
from castclaw_gui.ui.file_dialog import prompt_for_path
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.widgets import create_button, create_label


class SettingsForm(FormDialog):
    """Edits the language model, the server addresses, the brief, the paper size and the theme."""

    def __init__(self, parent: QWidget, llm: str | None) -> None:
        description = self.tr(
            "A language model reads unusual wording and words answers. It needs Ollama, from"
            " ollama.com. Everything also works without one."
        )
        super().__init__(parent, self.tr("Settings"), description, self.tr("Save"), _save_settings)
        settings, self.models = Settings.load(), QComboBox()
        self.models.addItem(self.tr("The best installed one"), None)
        self.models.addItem(self.tr("None: rules only"), "off")
        if model_name := llm or settings.llm:
            self._add_model_names((model_name,))
            self.models.setCurrentIndex(self.models.findData(model_name))
        self.add_field("llm", self.tr("Language model"), self.models, self.models.currentData)
        self.download = DownloadWidget(self)
        pull_button = create_button(
            self.tr("Download {}").format(RECOMMENDED_MODEL),
            lambda: self.download.start_download(self._pull_model),
        )
        self.form_layout.addRow("", create_row(pull_button, None))
        self.form_layout.addRow(self.download)
        self.add_text_field(
            "ollama_host",
            self.tr("Ollama on another host"),
            settings.ollama_host or "",
            self.tr("none"),
        )
        warning = self.tr("That host is sent your messages, names, notes, findings and results.")
        self.form_layout.addRow(create_label(warning, "muted"))
        self.add_text_field(
            "searxng",
            self.tr("SearXNG address"),
            settings.searxng or "",
            self.tr("none: no web search"),
        )
        add_brief_fields(self, settings)
        self.add_choice_field(
            "paper", self.tr("Paper"), {"A4": "A4", "Letter": "Letter"}, settings.paper
        )
        themes = {
            "system": self.tr("As the system"),
            "light": self.tr("Light"),
            "dark": self.tr("Dark"),
        }
        self.add_choice_field(
            "theme", self.tr("Theme"), themes, theme.load_window_settings().value("theme")
        )
        self._runner = BackgroundRunner(self)
        self.finished.connect(self._runner.close)
        self.download.finished.connect(self._list_installed_models)
        self._list_installed_models()

    def _list_installed_models(self) -> None:
        self._runner.submit(LanguageModel(None).list_installed_models, self._add_model_names)

    def _add_model_names(self, names: tuple[str, ...]) -> None:
        for name in names:
            if self.models.findData(name) < 0:
                self.models.addItem(name, name)

    def _pull_model(self, progress: ProgressCallback, cancel: threading.Event) -> str:
        LanguageModel(None).pull_model(RECOMMENDED_MODEL, progress, cancel)
        return self.tr("{} is ready.").format(RECOMMENDED_MODEL)


def add_brief_fields(form: FormDialog, settings: Settings) -> None:
    """Add the fields "title", "author" and "logo" to `form`."""
    form.add_text_field(
        "title", form.tr("Title of the brief"), settings.title, form.tr("names what is forecast")
    )
    form.add_text_field("author", form.tr("Author"), settings.author, form.tr("none"))
    editor = QLineEdit(settings.logo, placeholderText=form.tr("none"))
    editor.setAccessibleName(form.tr("Logo"))

    def choose_logo() -> None:
        name_filter = form.tr("Images (*.png *.jpg *.jpeg)")
        prompt_for_path(form, form.tr("Logo"), name_filter, lambda path: editor.setText(str(path)))

    button = create_button(form.tr("Choose…"), choose_logo)
    create_column(field := QWidget(), create_row(editor, button))
    form.add_field("logo", form.tr("Logo"), field, lambda: editor.text().strip())


def _save_settings(values: FormValues) -> None:
    theme.load_window_settings().setValue("theme", values.pop("theme"))
    values |= {name: values[name] or None for name in ("ollama_host", "searxng")}
    update_settings(values)
