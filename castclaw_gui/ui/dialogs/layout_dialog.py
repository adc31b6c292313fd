"""The form of an export layout."""

from pydantic import ValidationError
from PySide6.QtWidgets import QComboBox, QWidget

from castclaw_gui.domain.planning.export_layout import ExportLayout, LayoutColumn, SaveLayout
from castclaw_gui.query.cycle.layouts import list_layout_fields, list_layouts
from castclaw_gui.query.pivot.pivot_table import list_periods
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues
from castclaw_gui.ui.view_model import find_view_model


def open_layout_form(parent: QWidget, name: str | None = None) -> None:
    """Open the form that saves a layout. It starts from the layout `name`, or else the latest."""
    view_model = find_view_model(parent)
    state, layouts = view_model.state, list_layouts(view_model.state)
    assert state.task and state.dataset
    columns = tuple(LayoutColumn(field=field) for field in (*state.task.by, "time", "forecast"))
    layout = layouts.get(
        name or next(reversed(layouts), ""), ExportLayout(name="", columns=columns)
    )

    def submit_values(values: FormValues) -> None:
        values.pop("saved", None)
        parts = (part.partition("=") for part in values["columns"].split(",") if part.strip())
        values["columns"] = [{"field": f.strip(), "heading": h.strip()} for f, _, h in parts]
        if not values["name"]:
            raise InvalidInputError(parent.tr("Give the layout a name."))
        try:
            command = SaveLayout(layout=ExportLayout.model_validate(values))
        except ValidationError as error:
            detail = error.errors()[0]
            title = form.fields[str(detail["loc"][0])].accessibleName()
            raise InvalidInputError(f"{title}: {detail['msg']}.") from None
        view_model.send_commands(
            command, text=parent.tr("Save the layout {}").format(values["name"])
        )

    def switch_layout(other_name: str) -> None:
        form.reject()
        open_layout_form(parent, other_name)

    description = parent.tr(
        "List the columns in order, each with any heading after “=”, as in forecast=QTY. Series"
        " that share the listed keys are added up. The fields are {}."
    ).format(", ".join(list_layout_fields(state)))
    form = FormDialog(
        parent, parent.tr("Export layout"), description, parent.tr("Save"), submit_values
    )
    if len(layouts) > 1:
        saved = QComboBox()
        saved.addItems(list(layouts))
        saved.setCurrentText(layout.name)
        saved.textActivated.connect(switch_layout)
        form.add_field("saved", parent.tr("Start from"), saved, saved.currentText)
    form.add_text_field("name", parent.tr("Name"), layout.name)
    text = ", ".join(c.field + f"={c.heading}" * bool(c.heading) for c in layout.columns)
    form.add_text_field("columns", parent.tr("Columns"), text)
    periods = {period: period.replace("_", " ") for period in list_periods(state.dataset.grid)}
    step = {None: state.dataset.grid.format_period()}
    form.add_choice_field("per", parent.tr("A row for each"), step | periods, layout.per)
    placeholder = parent.tr("ISO 8601; or such as %Y%m")
    form.add_text_field("date_format", parent.tr("Dates"), layout.date_format, placeholder)
    placeholder = parent.tr("unrounded; rounding keeps the totals")
    form.add_number_field("decimals", parent.tr("Decimals"), layout.decimals, placeholder, True)
    separators = {",": ",", ";": ";", "\t": parent.tr("tab"), "|": "|"}
    form.add_choice_field("separator", parent.tr("Separator"), separators, layout.separator)
    marks = {"point": parent.tr("point"), "comma": parent.tr("comma")}
    form.add_choice_field("decimal", parent.tr("Decimal mark"), marks, layout.decimal)
    form.open()
