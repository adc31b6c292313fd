"""The charts of the scenarios and of the weather replay."""

from itertools import cycle

from castclaw_gui.charts.axes import CategoryAxis, TimeAxis
from castclaw_gui.charts.chart import SERIES_ROLES, Chart, ChartMark, LevelMark, LineMark, to_floats
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.planning.weather_replay import WeatherReplay
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import get_version_name
from castclaw_gui.query.scenarios.comparison import list_compared_versions
from castclaw_gui.query.scenarios.weather_report import get_monthly_peaks

OTHER_ROLES = (*SERIES_ROLES[1:], "scenario")
"""The first series has the colour of the forecast."""


def build_scenario_chart(state: State) -> Chart | None:
    """Return the forecast with a line for each scenario, or None if there is no scenario."""
    versions = list_compared_versions(state)
    if len(versions) < 2 or not (state.task and state.dataset):
        return None
    forecast = state.load_forecast_arrays(versions[0])
    x = to_floats(forecast.rows)
    lines = (
        LineMark(get_version_name(state, v), role, x, state.load_forecast_arrays(v).point)
        for v, role in zip(versions[1:], cycle(OTHER_ROLES))
    )
    marks = (LineMark("Forecast", "active", x, forecast.point), *lines)
    return Chart("Scenarios", TimeAxis(state.dataset.grid), marks, state.task.target)


def build_replay_chart(replay: WeatherReplay, target: str) -> Chart:
    """Return each weather year's monthly peaks, under the normal and the 1-in-10 peak."""
    x = to_floats(range(len(replay.months)))
    lines = zip(get_monthly_peaks(replay).items(), cycle(SERIES_ROLES))
    marks: tuple[ChartMark, ...] = (
        *(LineMark(name, role, x, values) for (name, values), role in lines),
        LevelMark(f"Normal: {format_number(replay.normal_peak)}", "reference", replay.normal_peak),
        LevelMark(f"1 in 10: {format_number(replay.high_peak)}", "override", replay.high_peak),
    )
    return Chart("Peak of each month in the year ahead", CategoryAxis(replay.months), marks, target)
