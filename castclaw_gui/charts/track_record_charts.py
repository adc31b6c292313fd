"""Builds the charts of the track record."""

from itertools import cycle

import numpy as np

from castclaw_gui.charts.axes import TimeAxis
from castclaw_gui.charts.chart import BandMark, Chart, ChartMark, LineMark, MarkRole, to_floats
from castclaw_gui.domain.dataset import Floats
from castclaw_gui.query.track_record.scores import ANALYST, Forecaster, TrackRecord

VENDOR_ROLES: tuple[MarkRole, ...] = "second", "fourth", "fifth", "third"
STAGE_ROLES: dict[str, MarkRole] = {
    "naive": "reference",
    "models": "superseded",
    "agent": "override",
    "analyst": "active",
}
VISIBLE_FORECAST_COUNT = 7
RUNNING_FORECAST_COUNT = 7


def _assign_roles(record: TrackRecord) -> dict[Forecaster, MarkRole]:
    vendor_roles = cycle(VENDOR_ROLES)
    return {name: STAGE_ROLES.get(name.kind) or next(vendor_roles) for name in record.errors}


def build_issued_chart(record: TrackRecord, index: int | None = None) -> Chart:
    """Return the issued forecasts over the actuals, or the one at `index` with its rivals.

    Where horizons overlap, each forecast is bold until the next one starts, and faint after that.
    """
    forecasts = record.forecasts if index is None else [record.forecasts[index]]
    rows = np.arange(forecasts[0].rows[0], max(f.rows[-1] for f in forecasts) + 1)
    x = to_floats(rows)

    def join_forecasts(arrays: list[Floats]) -> Floats:
        joined = np.full(len(rows), np.nan)
        for forecast, values in zip(forecasts, arrays, strict=True):
            joined[forecast.rows - rows[0]] = values
        return joined

    low, high = (join_forecasts([f.quantiles[:, i] for f in forecasts]) for i in (0, -1))
    marks: list[ChartMark] = [BandMark("80% band", "active", x, low, high)]
    if index is None:
        marks += _build_overlap_lines(record)
    else:
        roles, points = _assign_roles(record), forecasts[0].points
        marks += [
            LineMark(name.label, roles[name], x, point)
            for name, point in points.items()
            if name in roles and not np.array_equal(point, points[ANALYST])
        ]
    issued = join_forecasts([f.points[ANALYST] for f in forecasts])
    marks.append(LineMark("as issued", "active", x, issued))
    marks.append(LineMark("actual", "actual", x, record.dataset.get_values(record.target, rows)))
    subject = "Each issued forecast" if index is None else f"The forecast from {forecasts[0].label}"
    title = f"{subject} over its actuals" + ", for the total" * bool(record.dataset.parts)
    first_visible = forecasts[-VISIBLE_FORECAST_COUNT:][0].rows[0]
    view = (float(first_visible), x[-1]) if first_visible > rows[0] else None
    return Chart(title, TimeAxis(record.dataset.grid), tuple(marks), record.target, view)


def _build_overlap_lines(record: TrackRecord) -> list[LineMark]:
    """Return the forecasts that a later one overlaps, packed into as few lines as possible."""
    lanes: list[list[Floats]] = []
    for forecast, following in zip(record.forecasts, record.forecasts[1:], strict=False):
        if forecast.rows[-1] >= following.rows[0]:
            lane = next((lane for lane in lanes if lane[-1][0, -1] < forecast.rows[0]), None)
            if lane is None:
                lanes.append(lane := [])
            gap = [[forecast.rows[-1] + 0.5], [np.nan]]
            lane.append(np.hstack([[forecast.rows, forecast.points[ANALYST]], gap]))
    return [
        LineMark("later steps" * (index == 0), "faint", *np.hstack(lane))
        for index, lane in enumerate(lanes)
    ]


def build_running_error_chart(record: TrackRecord) -> Chart:
    """Return each forecaster's mean absolute error over the latest forecasts, at each of them."""
    x, roles = to_floats([f.rows[0] for f in record.forecasts]), _assign_roles(record)
    errors = record.compute_running_errors(RUNNING_FORECAST_COUNT)
    marks = tuple(LineMark(name.label, roles[name], x, y) for name, y in errors.items())
    title = f"Running error over the last {RUNNING_FORECAST_COUNT} forecasts, on the same steps"
    return Chart(title, TimeAxis(record.dataset.grid), marks, record.unit or record.target)
