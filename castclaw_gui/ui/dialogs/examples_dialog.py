"""Examples of what can be typed."""

from PySide6.QtWidgets import QFormLayout, QWidget

from castclaw_gui.ui.dialogs.form import TransientDialog
from castclaw_gui.ui.layouts import create_column, create_row
from castclaw_gui.ui.widgets import create_button, create_label


class ExamplesDialog(TransientDialog):
    """Lists example messages by purpose."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, self.tr("What can I say?"))
        rows = QFormLayout(horizontalSpacing=16)
        for purpose, example in (
            (
                self.tr("Forecast"),
                "load for the next 48 hours\ndaily totals for the rest of the month",
            ),
            (self.tr("Limit"), "never below 0\ncap at 65k on weekends"),
            (self.tr("Suggest"), "I think evenings run 10% higher until Friday"),
            (self.tr("Override"), "set Monday to 900, the plant is shut"),
            (self.tr("Mark history"), "ignore 3-5 June, the meter was broken"),
            (self.tr("Check"), "check the residuals\ncompare with last Easter"),
            (self.tr("Ask"), "why was v3 rejected?\nhow wrong were you last week?"),
            (self.tr("Correct"), "no, 24\ndrop that cap"),
        ):
            rows.addRow(
                create_label(purpose, is_bold=True, is_wrapped=False), create_label(example)
            )
        create_column(
            self, rows, create_row(None, create_button(self.tr("Close"), self.close)), margin=14
        )
