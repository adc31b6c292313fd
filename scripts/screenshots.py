"""Redraws the manual's pictures from the real window, on the synthetic sample.

xvfb-run -s "-screen 0 1920x1080x24" python -m scripts.screenshots
"""

import os
import tempfile
from pathlib import Path

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from castclaw_gui.api.project import Project
from castclaw_gui.charts.plot_choice import PlotChoice
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.ui import theme
from castclaw_gui.ui.launch import start_application
from tests.desktop import LEFT_BUTTON, NO_MODIFIER, WindowDriver
from tests.grid_driver import GridDriver
from tests.planning_data import generate_budgeted_sales

IMAGE_DIRECTORY = Path(__file__).parents[1] / "docs" / "images"


def prepare_planning_grid(driver, path):
    """Forecast synthetic sales that are written to `path`, lock a cell and override a group."""
    generate_budgeted_sales(("North", "East", "South")).to_csv(path, index=False)
    file = Attachment(path, "data", ReadOptions(by=("region", "product")))
    task = TaskCommand(horizon=12, reference="budget")
    driver.workspace.view_model.send_request(Request([file], commands=[task], source="widget"))
    driver.wait_until_idle()
    grid = GridDriver(driver)
    driver.click_button("Full width")
    grid.toggle_node("North")
    grid.toggle_node("North / Drinks")
    grid.trigger_action("North / Milk", "Jul 2024", "Lock")
    grid.type_entry("North", "Jul 2024", "+15%", "summer campaign")


def create_sample_project(path):
    """Forecast the synthetic load sample in a new project at `path`."""
    with Project(path, llm="off") as project:
        project.run_sample()


def main(directory):
    """Write the screenshots to `IMAGE_DIRECTORY`, and their projects to `directory`."""
    window = start_application("off")
    window.resize(1366, 768)
    driver = WindowDriver(window)

    def save_screenshot(name, widget=window):
        driver.wait_until_idle()
        window.status_bar.activity_label.set_full_text("")
        widget.grab().save(str(IMAGE_DIRECTORY / f"{name}.png"))

    create_sample_project(path := directory / "synthetic-load.castclaw")
    driver.drop_files(path)
    driver.wait_until_idle()
    plot, numbers = (
        driver.workspace.forecast.plot,
        driver.state.load_forecast_arrays(driver.state.active),
    )
    driver.workspace.forecast.show_covariate(driver.state.task.known[0], True)
    driver.wait_until_idle()
    viewport, shift = plot.viewport(), Qt.KeyboardModifier.ShiftModifier
    ends = [QPoint(round(plot.map_x_to_pixel(numbers.rows[step])), 100) for step in (32, 37)]
    QTest.mousePress(viewport, LEFT_BUTTON, shift, ends[0])
    QTest.mouseMove(viewport, ends[1])
    QTest.mouseRelease(viewport, LEFT_BUTTON, shift, ends[1])
    driver.wait_until_idle()
    point = QPointF(numbers.rows[34], numbers.point[34])
    start = plot.chart_item.view_box.mapViewToScene(point).toPoint()
    QTest.mousePress(viewport, LEFT_BUTTON, NO_MODIFIER, start)
    QTest.mouseMove(viewport, end := start - QPoint(0, 36))
    save_screenshot("selection", driver.workspace.forecast)
    QTest.mouseRelease(viewport, LEFT_BUTTON, NO_MODIFIER, end)
    driver.submit_form(reason="an extra shift at the factory")
    driver.workspace.forecast.show_covariate(driver.state.task.known[0], False)
    save_screenshot("window")
    driver.send_message("plot only vendor vs final")
    driver.send_message("what is the forecast for each hour?")
    save_screenshot("answer")
    driver.workspace.view_model.set_plot_choice(PlotChoice())
    driver.send_and_apply("cap it at 1,300")
    driver.workspace.dialogs.show_comparison(len(driver.state.events))
    save_screenshot("before-and-after", driver.dialog)
    driver.dialog.close()
    theme.load_window_settings().setValue("theme", "dark")
    theme.apply_theme()
    revision = next(v for v in driver.state.versions if v.forecast.verdict)
    driver.workspace.view_model.view_event(revision.event.id)
    driver.open_tab(driver.workspace.backtest)
    driver.click_button("Versions")
    save_screenshot("backtest")
    theme.load_window_settings().setValue("theme", "light")
    theme.apply_theme()
    window.close_project()
    prepare_planning_grid(driver, directory / "synthetic sales.csv")
    save_screenshot("planning-grid")
    window.close()


if __name__ == "__main__":
    IMAGE_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["CASTCLAW_HOME"] = home
        main(Path(home))
