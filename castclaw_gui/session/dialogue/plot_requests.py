"""Validates and describes a choice of what is plotted."""

from castclaw_gui.domain.column_names import require_column
from castclaw_gui.domain.grid import DAY_SECONDS, YEAR_SECONDS, Grid
from castclaw_gui.domain.operations import PlotLayer, ShowPlot
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.project.version_naming import list_withdrawn_ids
from castclaw_gui.project.versions import Version
from castclaw_gui.query.track_record.issued import list_issued_versions
from castclaw_gui.session.dialogue.version_names import require_version
from castclaw_gui.system.errors import InvalidInputError

LAYER_DESCRIPTIONS: dict[PlotLayer, str] = {
    "forecast": "the forecast",
    "prior": "the supplied forecast",
    "actual": "the actuals",
    "last_year": "last year's actuals",
    "issued": "earlier forecasts",
}


def list_earlier_versions(state: State) -> list[Version]:
    """Return, for each earlier origin, the version that was issued or else the last active one."""
    if state.task_event is None:
        return []
    task, origin = state.task_event.payload.task, state.task_event.payload.origin
    candidates = [
        version
        for version in state.versions
        if version.event.id > state.data_start_id
        and version.forecast.standing == "active"
        and version.task.payload.task.target == task.target
        and version.task.payload.task.granularity == task.granularity
    ]
    by_origin = {v.task.payload.origin: v for v in (*candidates, *list_issued_versions(state))}
    return [by_origin[earlier] for earlier in sorted(by_origin) if earlier < origin]


def get_year_shift(grid: Grid) -> int:
    """Return the rows in a year: 52 weeks up to weekly steps, which keeps the weekdays aligned."""
    seconds = 364 * DAY_SECONDS if grid.step_seconds <= 7 * DAY_SECONDS else YEAR_SECONDS
    return round(seconds / grid.step_seconds)


def has_last_year(state: State) -> bool:
    """Return whether the data reaches a year back from its end, or from the forecast's."""
    if state.dataset is None:
        return False
    rows = state.load_forecast_arrays(state.active).rows if state.active else [len(state.dataset)]
    return bool(rows[-1] >= get_year_shift(state.dataset.grid))


def resolve_plot(plot: ShowPlot, state: State) -> ShowPlot:
    """Return `plot` with version ids and exact column names. Raise an error for a missing line."""
    if "prior" in plot.layers and not (state.task and state.task.prior_column):
        raise InvalidInputError("The project has no supplied forecast to plot.")
    if "issued" in plot.layers and not list_earlier_versions(state):
        raise InvalidInputError("There is no earlier forecast to plot until the data is updated.")
    if "last_year" in plot.layers and not has_last_year(state):
        raise InvalidInputError("The data covers less than a year, so last year cannot be plotted.")
    for version in (require_version(state, name) for name in plot.versions):
        if plot.mode != "remove" and version.id in list_withdrawn_ids(state):
            raise InvalidInputError(
                f"{version.label} is a change that you withdrew, so it is not plotted."
            )
    assert state.dataset
    return plot.model_copy(
        update={
            "versions": tuple(require_version(state, name).id for name in plot.versions),
            "columns": tuple(require_column(name, state.dataset.columns) for name in plot.columns),
        }
    )


def describe_plot(plot: ShowPlot, state: State) -> str:
    """Return the reply that says what `plot` did."""
    names = [
        *(LAYER_DESCRIPTIONS[layer] for layer in plot.layers),
        *(require_version(state, name).label for name in plot.versions),
        *plot.columns,
    ]
    if plot.mode == "reset":
        return "The plot is back to its default."
    scope = Scope(keys=plot.scope.keys, start=plot.scope.start, end=plot.scope.end).describe()
    verb = {"only": "shows", "add": "also shows", "remove": "no longer shows"}[plot.mode]
    return f"The plot {verb} {' and '.join(names) or 'the values'} {scope}".strip() + "."
