"""A dialog of named fields, which closes only when their values are valid."""

import calendar
import math
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from PySide6.QtCore import QDateTime, QLocale, Qt, QTimeZone
from PySide6.QtWidgets import (
    QComboBox,
    QDateTimeEdit,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QWidget,
)

from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.widgets import create_check_box, create_label

FormValues = dict[str, Any]


class TransientDialog(QDialog):
    """A titled dialog that is deleted when it closes."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 70)


class FormDialog(TransientDialog):
    """Passes its fields' values to `callback`, and stays open if that rejects the input."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        description: str,
        accept_text: str,
        callback: Callable[[FormValues], object],
    ) -> None:
        super().__init__(parent, title)
        self.fields: dict[str, QWidget] = {}
        self.error_label = create_label(role="bad")
        self._readers: dict[str, Callable[[], object]] = {}
        self._callback, self.form_layout = callback, QFormLayout()
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        buttons.button(standard.Ok).setText(accept_text)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        create_column(
            self,
            create_label(description, "muted"),
            self.form_layout,
            self.error_label,
            buttons,
            margin=14,
            spacing=10,
        )

    def get_values(self) -> FormValues:
        """Return the value of each field by its name."""
        return {name: read_value() for name, read_value in self._readers.items()}

    def accept(self) -> None:
        """Call the callback and close, or show the message of its input error."""
        try:
            self._callback(self.get_values())
        except InvalidInputError as error:
            self.error_label.setText(str(error))
        else:
            super().accept()

    def add_field(
        self, name: str, title: str, field: QWidget, read_value: Callable[[], object]
    ) -> None:
        """Add the widget `field` as `name`, whose value `read_value` returns."""
        self.fields[name], self._readers[name] = field, read_value
        field.setAccessibleName(title)
        self.form_layout.addRow(create_label(title, is_wrapped=False), field)

    def add_text_field(self, name: str, title: str, value: str = "", placeholder: str = "") -> None:
        """Add a single-line text field, whose value is stripped of surrounding whitespace."""
        field = QLineEdit(value, placeholderText=placeholder)
        self.add_field(name, title, field, lambda: field.text().strip())

    def add_number_field(
        self,
        name: str,
        title: str,
        value: float | None,
        placeholder: str = "",
        is_integer: bool = False,
    ) -> None:
        """Add a number field in the user's locale, whose value is None while it is empty."""
        locale = QLocale(self.locale())
        # "1,5" is then refused where the comma marks thousands, and not read as 15.
        locale.setNumberOptions(QLocale.NumberOption.OmitGroupSeparator)
        initial_text = "" if value is None else locale.toString(float(value), "g", 15)
        field = QLineEdit(initial_text, placeholderText=placeholder)

        def read_value() -> float | None:
            if not (text := field.text().strip()):
                return None
            number, is_valid = locale.toDouble(text)
            if not (is_valid and math.isfinite(number)) or (is_integer and number % 1):
                kind = self.tr("a whole number") if is_integer else self.tr("a number")
                raise InvalidInputError(self.tr("{}: “{}” is not {}.").format(title, text, kind))
            return int(number) if is_integer else float(number)

        self.add_field(name, title, field, read_value)

    def add_choice_field(
        self, name: str, title: str, choices: Mapping[Any, str], value: object = None
    ) -> None:
        """Add a combo box of the captions in `choices`, whose value is the selected key."""
        field, keys = QComboBox(), list(choices)
        field.addItems([caption[:60] for caption in choices.values()])
        field.setCurrentIndex(keys.index(value) if value in keys else 0)
        self.add_field(name, title, field, lambda: keys[field.currentIndex()])

    def add_boolean_field(self, name: str, title: str, value: bool) -> None:
        """Add a check box."""
        field = create_check_box("", value)
        self.add_field(name, title, field, field.isChecked)

    def add_weekdays_field(self, selected: tuple[int, ...]) -> None:
        """Add the field "weekdays": a check box for each day, with Monday as 0."""
        boxes = [
            create_check_box(day_name, index in selected)
            for index, day_name in enumerate(calendar.day_abbr)
        ]
        create_column(field := QWidget(), create_row(*boxes, None, spacing=4))
        self.add_field(
            "weekdays",
            self.tr("Only on"),
            field,
            lambda: tuple(index for index, box in enumerate(boxes) if box.isChecked()),
        )

    def add_hours_field(self, selected: tuple[int, ...]) -> None:
        """Add the field "hours". A range includes both bounds, and may wrap past midnight."""
        field = QLineEdit(
            ", ".join(map(str, selected)), placeholderText=self.tr("all; or such as 6, 17-20")
        )

        def read_value() -> tuple[int, ...]:
            hours: set[int] = set()
            for part in filter(None, map(str.strip, field.text().split(","))):
                match = re.fullmatch(r"(2[0-3]|[01]?[0-9])(?:\s*[-–]\s*(2[0-3]|[01]?[0-9]))?", part)
                if not match:
                    raise InvalidInputError(self.tr("Hours run from 0 to 23, as in 6, 17-20."))
                first, last = int(match[1]), int(match[2] or match[1])
                hours |= {(first + n) % 24 for n in range((last - first) % 24 + 1)}
            return tuple(sorted(hours))

        self.add_field("hours", self.tr("Hours"), field, read_value)

    def add_datetime_field(
        self,
        name: str,
        title: str,
        value: datetime | None,
        default: datetime,
        display_format: str = "yyyy-MM-dd HH:mm",
    ) -> None:
        """Add an optional date and time, which starts at `default` if `value` is None.

        It is a local time of the data, which need not exist in this machine's time zone.
        """
        enabled_box, editor = (
            create_check_box("", value is not None),
            QDateTimeEdit(calendarPopup=True),
        )
        editor.setTimeZone(QTimeZone.utc())
        editor.setDisplayFormat(display_format)
        editor.setMinimumDateTime(QDateTime.fromString("0100-01-01T00:00Z", Qt.DateFormat.ISODate))
        editor.setDateTime(
            QDateTime.fromString(f"{(value or default).isoformat()}Z", Qt.DateFormat.ISODate)
        )
        editor.setEnabled(enabled_box.isChecked())
        enabled_box.toggled.connect(editor.setEnabled)
        for part in (enabled_box, editor):
            part.setAccessibleName(title)
        create_column(field := QWidget(), create_row(enabled_box, editor, None))

        def read_value() -> datetime | None:
            timestamp = editor.dateTime().toString("yyyy-MM-dd HH:mm:ss")
            return datetime.fromisoformat(timestamp) if enabled_box.isChecked() else None

        self.add_field(name, title, field, read_value)
