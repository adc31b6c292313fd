"""The forms of source patterns, remembered outputs and templates."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit, QPushButton, QWidget

from castclaw_gui.api import routine
from castclaw_gui.api.option_validation import Options
from castclaw_gui.api.project_session import ProjectSession
from castclaw_gui.api.request_builder import build_forecast_request
from castclaw_gui.domain.planning.routine import RememberedOutput
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.layouts import list_layouts
from castclaw_gui.report.writers.shaped_writer import SHAPE_DESCRIPTIONS, list_shapes
from castclaw_gui.session.ingestion import file_patterns, source_registry, trusted_paths
from castclaw_gui.session.routine import remembered_outputs
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues
from castclaw_gui.ui.file_dialog import prompt_for_path
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.view_model import find_view_model
from castclaw_gui.ui.widgets import create_check_box, escape_mnemonics

PATH_SEPARATOR, FORM_WIDTH_CHARACTERS = ";", 110


def open_routine_form(parent: QWidget) -> None:
    """Open the form that lists and edits what each update reads and writes."""
    view_model = find_view_model(parent)
    state, project_path = view_model.state, view_model.path
    assert project_path
    sources, outputs = source_registry.list_sources(state), remembered_outputs.list_outputs(state)

    def resolve_path(text: str) -> Path:
        return project_path.parent / Path(text).expanduser()

    def submit_values(values: FormValues) -> None:
        patterns = [
            (source, file_patterns.resolve_pattern(resolve_path(text)) if text else None)
            for index, source in enumerate(sources)
            if (text := values[f"source {index}"]) != source.pattern
        ]
        kept = [output for index, output in enumerate(outputs) if values[f"output {index}"]]
        added = [_build_output(values, resolve_path(values["path"]))] if values["path"] else []

        def apply_changes(session: ProjectSession) -> None:
            for source, pattern in patterns:
                routine.set_source_pattern(session, source, pattern)
            if len(kept) < len(outputs):
                session.record_payload(remembered_outputs.build_outputs_event(session.state, kept))
            routine.remember_outputs(session, added)
            if values.get("approve"):
                routine.approve_paths(session.state)
            if values["write"]:
                routine.write_remembered_outputs(session)

        _submit_job(parent, apply_changes)

    description = parent.tr(
        "Each update reads the new files that match a source's pattern, and writes the ticked"
        " outputs. In a file name, {date} is the forecast's first day. Paths start beside the"
        " project."
    )
    title = parent.tr("Sources and outputs")
    form = FormDialog(parent, title, description, parent.tr("Save"), submit_values)
    form.setMinimumWidth(form.fontMetrics().averageCharWidth() * FORM_WIDTH_CHARACTERS)
    for index, source in enumerate(sources):
        label = parent.tr("Read {} from").format(routine.get_source_name(source)[:30])
        placeholder = parent.tr("{}; or a pattern such as in/prices_*.csv")
        placeholder = placeholder.format(source.latest.path or source.latest.name)
        form.add_text_field(f"source {index}", label, source.pattern, placeholder)
    for index, output in enumerate(outputs):
        box = create_check_box(escape_mnemonics(output.path), True)
        label = remembered_outputs.describe_output(output)
        form.add_field(f"output {index}", label, box, box.isChecked)
    form.add_text_field("path", parent.tr("Also write"), "", "forecast_{date}.csv")
    contents = _list_contents(parent, state)
    form.add_choice_field("content", parent.tr("With"), contents, ("csv", "input", None))
    form.add_number_field("decimals", parent.tr("Decimals"), None, is_integer=True)
    form.add_boolean_field("write", parent.tr("Write the outputs now"), False)
    is_approved = all(remembered_outputs.is_approved(state, output) for output in outputs)
    if trusted_paths.list_untrusted_paths(state) or not is_approved:
        form.add_boolean_field("approve", parent.tr("Approve these paths on this machine"), False)
    form.open()


def _list_contents(parent: QWidget, state: State) -> dict[tuple[str, str | None, str | None], str]:
    """Return the caption of each format, shape and layout that an output can have."""
    formats = remembered_outputs.FORMAT_DESCRIPTIONS
    contents: dict[tuple[str, str | None, str | None], str] = {}
    for shape in list_shapes(state):
        contents["csv", shape, None] = f"{formats['csv']}: {SHAPE_DESCRIPTIONS[shape].lower()}"
    for name in list_layouts(state):
        contents["csv", None, name] = parent.tr("Layout: {}").format(name)
    for name, description in formats.items():
        contents[name, None, None] = description
    return contents


def _build_output(values: FormValues, path: Path) -> RememberedOutput:
    file_format, shape, layout = values["content"]
    if not 0 <= (values["decimals"] or 0) <= 12:
        raise InvalidInputError(f"Decimals must be from 0 to 12, not {values['decimals']}.")
    if path.suffix.lower() == ".pdf" and file_format not in ("brief", "pdf"):
        raise InvalidInputError(f"{path.name} needs the brief or the execution report.")
    if (name := path.suffix.lower()[1:]) in ("xlsx", "json"):
        file_format, shape, layout = name, None, None
    return RememberedOutput(
        format=file_format, path=str(path), shape=shape, layout=layout, decimals=values["decimals"]
    )


def prompt_for_template_path(parent: QWidget) -> None:
    """Prompt for a path, and save the task there as a template."""
    project_path = find_view_model(parent).path
    assert project_path
    prompt_for_path(
        parent.window(),
        parent.tr("Save the task as a template"),
        parent.tr("Templates (*.json)"),
        lambda path: _submit_job(parent, lambda session: routine.save_template(session, path)),
        f"{project_path.stem} template.json",
    )


def open_new_forecast_form(parent: QWidget) -> None:
    """Open the form that starts a new project from patterns, a template, or both."""

    def submit_values(values: FormValues) -> None:
        paths = {
            name: [Path(p.strip()).expanduser() for p in text.split(PATH_SEPARATOR) if p.strip()]
            for name, text in values.items()
        }
        if len(paths["data"]) != 1:
            raise InvalidInputError(parent.tr("Name one data file, or one pattern."))
        options: Options = {n: tuple(paths[n]) for n in ("prior", "covariates") if paths[n]}
        options |= {n: paths[n][0] for n in ("template", "output_directory") if paths[n]}
        template = routine.TemplateRun.from_options(options)
        request = build_forecast_request(paths["data"][0], None, options)
        request = template.extend_request(request, options) if template else request
        agent_thread = find_view_model(parent).agent_thread
        agent_thread.stop_run()
        agent_thread.submit_job(lambda controller: controller.start_forecast(request, template))

    description = parent.tr(
        "Starts a new project. Put * where a file name has its date, as in prices_*.csv, and each"
        " update finds the newer files. Separate several paths by semicolons."
    )
    title = parent.tr("New from a pattern or template")
    form = FormDialog(parent, title, description, parent.tr("Forecast"), submit_values)
    form.setMinimumWidth(form.fontMetrics().averageCharWidth() * FORM_WIDTH_CHARACTERS)
    _add_path_field(form, "data", parent.tr("Data"))
    _add_path_field(form, "prior", parent.tr("Supplied forecasts"), is_list=True)
    _add_path_field(form, "covariates", parent.tr("Drivers, such as weather"), is_list=True)
    _add_path_field(form, "template", parent.tr("Template"))
    _add_path_field(form, "output_directory", parent.tr("Write its outputs in"))
    form.open()


def _add_path_field(form: FormDialog, name: str, title: str, is_list: bool = False) -> None:
    editor, button = QLineEdit(), QPushButton(form.tr("Browse…"))
    editor.setAccessibleName(title)
    button.setAutoDefault(False)

    def set_path(path: Path) -> None:
        earlier = [editor.text()] * bool(is_list and editor.text())
        editor.setText(f"{PATH_SEPARATOR} ".join([*earlier, str(path)]))

    def browse_paths() -> None:
        dialog = prompt_for_path(form, title, form.tr("All files (*)"), set_path)
        if name == "output_directory":
            dialog.setFileMode(QFileDialog.FileMode.Directory)

    button.clicked.connect(browse_paths)
    create_column(field := QWidget(), create_row(editor, button))
    form.add_field(name, title, field, editor.text)


def _submit_job(parent: QWidget, job: Callable[[ProjectSession], object]) -> None:
    find_view_model(parent).agent_thread.submit_job(
        lambda controller: controller.call_session(job), is_pausing=False
    )
