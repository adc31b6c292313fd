"""The pyqtgraph items that draw a chart in the window, a PNG, an SVG and a PDF."""

import os

# pyqtgraph prefers PyQt6 where both bindings are installed.
os.environ["PYQTGRAPH_QT_LIB"] = "PySide6"
