"""The library: skills to approve, notes and calendars."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from castclaw_gui.context import library_import, skills
from castclaw_gui.domain.commands import Constraint, Hypothesis
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.project.output_files import check_writable
from castclaw_gui.system.atomic_write import write_atomically
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.background import BackgroundRunner
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues, TransientDialog
from castclaw_gui.ui.file_dialog import prompt_for_path
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.table_view import TableContent, TableView
from castclaw_gui.ui.widgets import create_button, create_label

LibraryListing = tuple[str, dict[int, skills.Skill], list[tuple[str, str]]]


class LibraryDialog(TransientDialog):
    """Lists and edits the library's skills, notes and calendars."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, self.tr("Library"))
        self.resize(900, 600)
        self.skills, self.files = (
            TableView(self.tr("Skills"), True),
            TableView(self.tr("Notes and calendars"), True),
        )
        self.note, self._runner = create_label(), BackgroundRunner(self)
        self._runner.failed.connect(self.note.setText)
        self.finished.connect(self._runner.close)
        self._skills: dict[int, skills.Skill] = {}
        self._file_names: list[str] = []
        description = self.tr(
            "An approved skill is suggested to like tasks, and still has to pass the gate."
        )
        skill_buttons = create_row(
            create_button(self.tr("Approve"), partial(self._set_status, "approved")),
            create_button(self.tr("Edit…"), self._edit_skill),
            create_button(self.tr("Discard"), partial(self._set_status, "discarded")),
            None,
            create_button(self.tr("Export the approved…"), self._export_skills),
        )
        file_buttons = create_row(
            create_button(self.tr("Add a file…"), self._add_file),
            create_button(self.tr("Remove"), self._remove_files),
            None,
            create_button(self.tr("Close"), self.close),
        )
        heading = create_label(self.tr("Notes and calendars"), is_bold=True)
        skill_items = (
            create_label(self.tr("Skills"), is_bold=True),
            create_label(description, "muted"),
            self.skills,
            skill_buttons,
        )
        create_column(self, *skill_items, heading, self.files, self.note, file_buttons, margin=12)
        self._run_and_reload(lambda: None)

    def _run_and_reload(self, function: Callable[[], object]) -> None:
        def load_listing() -> LibraryListing:
            message = function()
            return (
                message if isinstance(message, str) else "",
                skills.list_skills(),
                library_import.list_entries(),
            )

        self._runner.submit(load_listing, self._show_listing)

    def _show_listing(self, listing: LibraryListing) -> None:
        message, self._skills, files = listing
        self.note.setText(message)
        self._file_names = [name for name, _ in files]
        headers = (
            self.tr("Status"),
            self.tr("Rule"),
            self.tr("For"),
            self.tr("From"),
            self.tr("Evidence"),
        )
        rows = [
            (s.status, s.describe(), s.setting.describe(), s.source, s.evidence)
            for s in self._skills.values()
        ]
        self.skills.show_content(TableContent.from_rows(headers, rows, str))
        self.files.show_content(
            TableContent.from_rows((self.tr("Name"), self.tr("Kind")), files, str)
        )

    def _get_selected_skill_ids(self) -> list[int]:
        return [list(self._skills)[index] for index in self.skills.get_selected_rows()]

    def _set_status(self, status: skills.SkillStatus) -> None:
        skill_ids = self._get_selected_skill_ids()
        self._run_and_reload(
            lambda: list(map(partial(skills.update_skill, status=status), skill_ids))
        )

    def _edit_skill(self) -> None:
        if not (skill_ids := self._get_selected_skill_ids()):
            return
        skill = self._skills[skill_ids[0]]
        rule, setting = skill.rule, skill.setting

        def save_skill(values: FormValues) -> None:
            setting_fields = {name: values.pop(name) for name in ("target", "horizon", "regime")}
            if rule.kind != "mix":
                scope_fields = {name: values.pop(name) for name in ("hours", "weekdays")}
                values["scope"] = rule.scope.model_copy(update=scope_fields)
            elif not 0 < (values["share"] or 0) <= 1:
                raise InvalidInputError(self.tr("The share is above 0, and at most 1."))
            changes = {
                "setting": setting.model_copy(update=setting_fields),
                "rule": rule.model_copy(update=values),
            }
            self._run_and_reload(partial(skills.update_skill, skill_ids[0], **changes))

        form = FormDialog(self, self.tr("Skill"), skill.describe(), self.tr("Save"), save_skill)
        form.add_text_field("target", self.tr("For the target"), setting.target, self.tr("any"))
        form.add_number_field(
            "horizon", self.tr("And a horizon near"), setting.horizon, self.tr("any"), True
        )
        regimes = {
            None: self.tr("any"),
            "calm": self.tr("calm"),
            "usual": self.tr("usual"),
            "volatile": self.tr("volatile"),
        }
        form.add_choice_field("regime", self.tr("In the regime"), regimes, setting.regime)
        if isinstance(rule, Correction | Hypothesis | Constraint):
            form.add_hours_field(rule.scope.hours)
            form.add_weekdays_field(rule.scope.weekdays)
        number_fields = {
            "constraint": {"min": self.tr("At least"), "max": self.tr("At most")},
            "hypothesis": {"percent": self.tr("By percent"), "amount": self.tr("By amount")},
            "mix": {"share": self.tr("Share")},
        }
        for name, title in number_fields.get(rule.kind, {}).items():
            form.add_number_field(name, title, getattr(rule, name))
        form.open()

    def _export_skills(self) -> None:
        def write_skills(path: Path) -> str:
            check_writable(path)
            write_atomically(path, skills.export_skills())
            return self.tr("Wrote {}.").format(path.name)

        prompt_for_path(
            self,
            self.tr("Export skills"),
            "JSON (*.json)",
            lambda path: self._run_and_reload(partial(write_skills, path)),
            "skills.json",
        )

    def _add_file(self) -> None:
        name_filters = self.tr(
            "Notes, calendars and skills (*.txt *.md *.pdf *.ics *.csv *.xlsx *.json)"
        )
        prompt_for_path(
            self,
            self.tr("Add to the library"),
            name_filters,
            lambda path: self._run_and_reload(partial(library_import.import_file, path)),
        )

    def _remove_files(self) -> None:
        names = [self._file_names[index] for index in self.files.get_selected_rows()]
        self._run_and_reload(lambda: list(map(library_import.remove_entry, names)))
