"""Compares the current scenarios with the forecast."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import get_version_name
from castclaw_gui.project.versions import Version
from castclaw_gui.query.sources.measures import read_measure
from castclaw_gui.query.units import is_amount

MAX_UNNAMED_COUNT = 3


@dataclass(frozen=True)
class ScenarioFigures:
    """The key figures of the forecast or of one scenario."""

    name: str
    version: str
    changes: str
    """Empty for the forecast itself."""
    aggregate: str
    """"total" for an amount, or "mean": what `value` is over the horizon."""
    value: float
    difference: float
    """`value` minus that of the forecast."""
    percent: float | None
    """None if the forecast's value is 0."""
    peak: float
    peak_time: datetime
    peak_difference: float
    low: float

    def describe(self) -> str:
        """Return the figures as one line."""
        value, peak = format_number(self.value), format_number(self.peak)
        if not self.changes:
            return f"{self.name}: {self.aggregate} {value}, peak {peak}."
        percent = "" if self.percent is None else f", {self.percent:+.1f}%"
        return (
            f"{self.name}: {self.aggregate} {value}"
            f" ({format_difference(self.difference)}{percent}),"
            f" peak {peak} ({format_difference(self.peak_difference)})."
            + f" It has {self.changes}."
            * (self.changes != self.name)
        )


def is_target_amount(state: State) -> bool:
    """Return whether the task's target is summed over time, and not averaged."""
    return is_amount(state, read_measure(state, "actual"))


def format_difference(value: float) -> str:
    """Return `value` as `format_number` does, with a sign unless it is 0."""
    return "+" * (value > 0) + format_number(value)


def get_scenario_title(state: State) -> str:
    """Return the title of a scenario that is exported as the active version, or else ""."""
    if not (state.active and state.active.forecast.standing == "scenario"):
        return ""
    return f"Scenario, not the forecast: {get_version_name(state, state.active)}"


def list_compared_versions(state: State) -> list[Version]:
    """Return the active version, its named scenarios, and the latest unnamed ones."""
    if not (active := state.active):
        return []
    scenarios = [v for v in state.versions[active.forecast.number :] if v.status == "scenario"]
    unnamed = [version for version in scenarios if not version.alias]
    return [active, *(v for v in scenarios if v.alias), *unnamed[-MAX_UNNAMED_COUNT:]]


def compare_scenarios(state: State) -> list[ScenarioFigures]:
    """Return the figures of the forecast, then those of each of its scenarios."""
    versions = list_compared_versions(state)
    if not (versions and state.task and state.dataset):
        return []
    arrays = [state.load_forecast_arrays(version) for version in versions]
    if np.isnan(arrays[0].point).all():
        return []
    is_summed = is_target_amount(state)
    times = state.dataset.grid.get_wall_times(arrays[0].rows).to_pydatetime()

    def aggregate_steps(point: Floats) -> float:
        return float(np.nansum(point) if is_summed else np.nanmean(point))

    base_value, base_peak = aggregate_steps(arrays[0].point), float(np.nanmax(arrays[0].point))
    figures = []
    for version, point in zip(versions, (a.point for a in arrays), strict=True):
        change = version.forecast.scenario or version.forecast.what_if
        is_forecast = version is versions[0]
        changes = (
            "" if is_forecast else change.describe() if change else get_version_name(state, version)
        )
        value, peak = aggregate_steps(point), float(np.nanmax(point))
        figures.append(
            ScenarioFigures(
                name="Forecast" if is_forecast else version.alias or changes,
                version=version.id,
                changes=changes,
                aggregate="total" if is_summed else "mean",
                value=value,
                difference=value - base_value,
                percent=100 * (value - base_value) / abs(base_value) if base_value else None,
                peak=peak,
                peak_time=times[np.nanargmax(point)],
                peak_difference=peak - base_peak,
                low=float(np.nanmin(point)),
            )
        )
    return figures


def describe_comparison(figures: list[ScenarioFigures]) -> str:
    """Return a line for each of `figures`, or a hint if there is no scenario among them."""
    if len(figures) < 2:
        return "There is no scenario yet. Ask, for example: what if it is 5 degrees colder?"
    return "\n".join(row.describe() for row in figures)
