"""The forms of the planning cycle, of product changes and of the grid's levels."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QWidget

from castclaw_gui.domain.operations import NameVersion
from castclaw_gui.domain.planning.products import Launch, PhaseOut, ProductStatement, Succession
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.dialogs.form import FormDialog, FormValues
from castclaw_gui.ui.file_dialog import prompt_for_path
from castclaw_gui.ui.view_model import find_view_model

DEFAULT_SERVICE_LEVEL = 95


def open_levels_form(
    parent: QWidget,
    dimensions: Sequence[str],
    levels: Sequence[str],
    callback: Callable[[tuple[str, ...]], object],
) -> None:
    """Open the form that orders some of `dimensions`, at first as `levels`, for `callback`."""

    def submit_values(values: FormValues) -> None:
        if not (names := tuple(dict.fromkeys(filter(None, values.values())))):
            raise InvalidInputError(parent.tr("Choose at least one level."))
        callback(names)

    description = parent.tr("The grid opens from the total through these, in this order.")
    form = FormDialog(parent, parent.tr("Levels"), description, parent.tr("Show"), submit_values)
    choices = {None: parent.tr("none")} | {name: name for name in dimensions}
    for index in range(len(dimensions)):
        title = parent.tr("Then by") if index else parent.tr("First by")
        value = levels[index] if index < len(levels) else None
        form.add_choice_field(f"level_{index + 1}", title, choices, value)
    form.open()


def open_freeze_form(parent: QWidget) -> None:
    """Open the form that names the active version and freezes it as a cycle."""
    view_model = find_view_model(parent)

    def submit_values(values: FormValues) -> None:
        if not values["name"]:
            raise InvalidInputError(parent.tr("Give the cycle a name, such as March."))
        text = parent.tr("Freeze the cycle as {}").format(values["name"])
        view_model.send_commands(NameVersion(name=values["name"], lock=True), text=text)

    description = parent.tr(
        "The forecast is kept as it stands. The next cycle is compared with it, and it is scored"
        " when the actuals arrive."
    )
    form = FormDialog(
        parent, parent.tr("Freeze the cycle"), description, parent.tr("Freeze"), submit_values
    )
    form.add_text_field("name", parent.tr("Name"))
    form.open()


def prompt_for_overrides(parent: QWidget) -> None:
    """Ask for a file of overrides, and apply it."""
    view_model = find_view_model(parent)

    def send_file(path: Path) -> None:
        view_model.send_request(Request(override_file=path, source="widget"))

    name_filters = parent.tr("Tables (*.csv *.tsv *.txt *.xlsx);;All files (*)")
    prompt_for_path(parent.window(), parent.tr("Import overrides"), name_filters, send_file)


def open_product_form(parent: QWidget, product: str = "", start: datetime | None = None) -> None:
    """Open the form of a succession, launch or phase-out of `product` from `start`."""
    view_model = find_view_model(parent)

    def submit_values(values: FormValues) -> None:
        kind, other = values["kind"], values["other"]
        if not values["product"] or (kind == "succession" and not other):
            raise InvalidInputError(parent.tr("Name the product, and any that it replaces."))
        fields = {name: values[name] for name in ("product", "reason")}
        fields["scope"] = Scope(start=values["start"])
        statement: ProductStatement = PhaseOut(**fields)
        if kind == "succession":
            statement = Succession(predecessor=other, **fields)
        elif kind == "launch":
            if (percent := values["percent"]) is not None and percent <= 0:
                raise InvalidInputError(parent.tr("The size must be above 0%."))
            statement = Launch(like=(other,) if other else (), percent=percent, **fields)
        view_model.send_commands(statement)

    def enable_fields(kind_index: int) -> None:
        kind = list(kinds)[kind_index]
        form.fields["other"].setEnabled(kind != "phase_out")
        form.fields["percent"].setEnabled(kind == "launch")

    description = parent.tr("A new product need not be in the data yet.")
    form = FormDialog(
        parent, parent.tr("Product change"), description, parent.tr("Apply"), submit_values
    )
    kinds = {
        "succession": parent.tr("replaces"),
        "launch": parent.tr("launches like"),
        "phase_out": parent.tr("is phased out"),
    }
    form.add_text_field("product", parent.tr("Product"), product)
    form.add_choice_field("kind", parent.tr("Change"), kinds)
    placeholder = parent.tr("for a launch, similar products by default")
    form.add_text_field("other", parent.tr("Other product"), "", placeholder)
    form.add_number_field("percent", parent.tr("At percent of its size"), None, "100")
    state = view_model.state
    assert state.dataset and state.task
    end_row = state.dataset.get_end_row(state.task.target)
    first_time = state.dataset.grid.get_wall_times([end_row]).to_pydatetime()[0]
    form.add_datetime_field("start", parent.tr("From"), start, first_time, "yyyy-MM-dd")
    form.add_text_field("reason", parent.tr("Reason"))
    kind_box = form.fields["kind"]
    assert isinstance(kind_box, QComboBox)
    kind_box.currentIndexChanged.connect(enable_fields)
    enable_fields(0)
    form.open()


def open_lead_time_form(parent: QWidget, scope: Scope | None = None) -> None:
    """Open the form that asks for the demand of each series in `scope` over a lead time."""
    view_model = find_view_model(parent)

    def submit_values(values: FormValues) -> None:
        if (values["lead_time"] or 0) < 1 or not 50 <= (values["service_level"] or 0) < 100:
            raise InvalidInputError(
                parent.tr("The lead time must be at least 1, and the level from 50 to below 100.")
            )
        text = parent.tr("Demand over {lead_time} steps at a {service_level:g}% service level")
        view_model.send_commands(
            Query(scope=scope or Scope(), **values), text=text.format(**values)
        )

    assert view_model.state.dataset
    description = parent.tr("The units that cover the demand. One step is {}.").format(
        view_model.state.dataset.grid.format_duration(1)
    )
    form = FormDialog(
        parent, parent.tr("Demand over a lead time"), description, parent.tr("Show"), submit_values
    )
    form.add_number_field("lead_time", parent.tr("Lead time in steps"), 1, is_integer=True)
    form.add_number_field("service_level", parent.tr("Service level in %"), DEFAULT_SERVICE_LEVEL)
    form.open()
