"""Exports a chart to the clipboard, a PNG or an SVG, at the size of its widget."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice, QRectF, QSize
from PySide6.QtGui import QColor, QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication

from castclaw_gui.charts.chart import Chart
from castclaw_gui.charts.items.appearance import Appearance
from castclaw_gui.charts.items.chart_item import paint_chart
from castclaw_gui.report.file_formats import resolve_format
from castclaw_gui.ui import theme
from castclaw_gui.ui.file_dialog import prompt_for_path
from castclaw_gui.ui.plots.themed_view import ThemedView
from castclaw_gui.ui.view_model import find_view_model

PADDING_POINTS = 5, 2
IMAGE_SCALE = 2
"""Pixels of a saved or copied image per pixel of the widget."""


def get_chart_area(size: QSize, appearance: Appearance) -> QRectF:
    """Return the area of a chart in a widget or an image of `size`."""
    x, y = (round(padding * appearance.scale) for padding in PADDING_POINTS)
    return QRectF(x, y, size.width() - 2 * x, size.height() - 2 * y)


def copy_image(view: ThemedView, chart: Chart) -> None:
    """Put an image of `chart` on the clipboard."""
    QApplication.clipboard().setImage(_render_image(view, chart))


def save_image(view: ThemedView, chart: Chart) -> None:
    """Ask for a path, and write `chart` there in the format of its suffix."""

    def write_file(path: Path) -> None:
        is_vector = path.suffix.lower() == ".svg"
        content = encode_image(view, chart, is_vector)

        def get_content() -> bytes:
            resolve_format("svg" if is_vector else "png", path)
            return content

        find_view_model(view).agent_thread.submit_job(
            lambda controller: controller.write_output(path, get_content)
        )

    filters = view.tr("PNG picture (*.png);;SVG drawing (*.svg)")
    prompt_for_path(view.window(), view.tr("Save the chart"), filters, write_file, "chart.png")


def encode_image(view: ThemedView, chart: Chart, is_vector: bool) -> bytes:
    """Return `chart` as an SVG if `is_vector` is set, and otherwise as a PNG."""
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    if is_vector:
        generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The default cannot clip.
        generator.setOutputDevice(buffer)
        generator.setSize(view.size())
        generator.setViewBox(view.rect())
        appearance = replace(view.get_appearance(), is_vector=True, pixel_ratio=1)
        _paint_device(generator, view.size(), chart, appearance)
    else:
        _render_image(view, chart).save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def _render_image(view: ThemedView, chart: Chart) -> QImage:
    image = QImage(view.size() * IMAGE_SCALE, QImage.Format.Format_RGB32)
    appearance = view.get_appearance()
    appearance = Appearance(appearance.scale * IMAGE_SCALE, appearance.is_dark)
    _paint_device(image, image.size(), chart, appearance)
    return image


def _paint_device(device: QPaintDevice, size: QSize, chart: Chart, appearance: Appearance) -> None:
    with QPainter(device) as painter:
        painter.fillRect(0, 0, size.width(), size.height(), QColor(theme.get_colours().base))
        paint_chart(painter, chart, appearance, get_chart_area(size, appearance))
