"""The widgets that show charts with pyqtgraph."""

import castclaw_gui.charts.items  # noqa: F401  (selects the Qt binding before pyqtgraph loads)
