"""Drives the planning grid of the real window, for tests and screenshots."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from tests.desktop import LEFT_BUTTON


class GridDriver:
    """Addresses a cell of the final forecast by its node's name and its column's label."""

    def __init__(self, driver):
        self.driver, self.pane = driver, driver.open_tab(driver.workspace.series)
        self.view = self.pane.grid.view
        self.model = self.view.grid_model

    def list_names(self):
        return [node.name for node in self.model.content.nodes]

    def find_row(self, name):
        measures = self.model.content.measures
        return self.list_names().index(name) * len(measures) + measures.index("final")

    def find_index(self, name, label):
        column = [column.label for column in self.model.content.table.columns].index(label)
        return self.model.index(self.find_row(name), column)

    def get_value(self, name, label):
        index = self.find_index(name, label)
        return self.model.get_value(self.model.get_cell(index.row(), index.column()))

    def get_tooltip(self, name, label):
        return self.find_index(name, label).data(Qt.ItemDataRole.ToolTipRole)

    def read_details(self, label):
        model, column = self.pane.details.grid_model, self.find_index("", label).column()
        cells = (model.get_cell(row, column) for row in range(model.rowCount()))
        return {cell.measure: model.get_value(cell) for cell in cells}

    def click_cell(self, name, label):
        self.view.scrollTo(index := self.find_index(name, label))
        position = self.view.visualRect(index).center()
        QTest.mouseClick(self.view.viewport(), LEFT_BUTTON, pos=position)

    def toggle_node(self, name):
        self.view.selectRow(self.find_row(name))
        QTest.keyClick(self.view, Qt.Key.Key_Space)
        self.driver.wait_until_idle()

    def trigger_action(self, name, label, text):
        """Click a cell, and trigger the item `text` of its context menu."""
        self.click_cell(name, label)
        next(action for action in self.view.actions() if action.text() == text).trigger()
        self.driver.wait_until_idle()

    def type_entry(self, name, label, text, reason=None, key=Qt.Key.Key_Return):
        """Type `text` into a cell and, if `reason` is set, submit the form that asks for it."""
        self.click_cell(name, label)
        QTest.keyClicks(self.view, text[0])
        editor = self.view.findChild(QLineEdit)
        editor.setText(text)
        QTest.keyClick(editor, key)
        self.driver.wait_until_idle()
        if reason:
            self.driver.submit_form(reason=reason)
            self.driver.wait_until_idle()

    def paste_text(self, text):
        QApplication.clipboard().setText(text)
        QTest.keyClick(self.view, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
        self.driver.wait_until_idle()
