"""The commands that operate the application: what the menus do, and the project's own terms."""

from typing import Annotated, Literal

from pydantic import Field

from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.planning.export_layout import Decimals, SaveLayout
from castclaw_gui.domain.scope import Scope
from castclaw_gui.system.value import Value

ExportFormat = Literal["csv", "xlsx", "pdf", "brief", "json", "png", "svg", "plan"]
PlotLayer = Literal["forecast", "prior", "actual", "last_year", "issued"]
ViewName = Literal[
    # Tabs and docks.
    "forecast", "series", "numbers", "backtest", "diagnostics", "data", "timeline", "chat",
    "scenarios", "drivers", "track_record",
    # Dialogs.
    "task", "constraint", "hypothesis", "override", "abnormal", "check", "what_if", "look_up",
    "analysis", "encoding", "models", "library", "settings", "help",
]  # fmt: skip
WindowActionName = Literal[
    "new_project", "open_file", "open_recent", "paste_table", "sample", "save_as", "quit",
    "copy_table", "copy_chart", "reset_zoom", "reset_layout",
]  # fmt: skip


class Export(Value):
    """Writes the forecast (csv, plan), the brief, the report (xlsx, pdf, json) or a chart."""

    kind: Literal["export"] = "export"
    format: ExportFormat | None = None
    """None means the suffix of `path`, or else csv."""
    path: str | None = None
    """The file name as the user wrote it. None means an unused name beside the project."""
    shape: Literal["long", "day", "series"] | None = None
    """For csv: a row for each period, day or series, in the input file's dialect."""
    layout: str | None = Field(default=None, exclude_if=lambda layout: layout is None)
    """For csv: the name of a saved layout."""
    version: str | None = Field(default=None, exclude_if=lambda version: version is None)
    """The id or name of a version or scenario. None means the active version."""
    decimals: Decimals | None = Field(default=None, exclude_if=lambda decimals: decimals is None)


class NameVersion(Value):
    """Gives a version a name, and with `lock` also submits it."""

    kind: Literal["name_version"] = "name_version"
    name: str = ""
    version: str | None = None
    """An id such as "v3", or a name. None means the active version."""
    lock: bool = False


class ShowPlot(Value):
    """Chooses what the forecast plot shows. With only `scope`, it selects those series or times."""

    kind: Literal["plot"] = "plot"
    layers: tuple[PlotLayer, ...] = ()
    """`forecast` is the active version, `prior` the vendor's, `issued` earlier issued forecasts."""
    versions: tuple[str, ...] = ()
    """Ids such as "v3", or names."""
    columns: tuple[str, ...] = ()
    mode: Literal["only", "add", "remove", "reset"] = "only"
    """Whether these replace, join or leave the plotted lines. `reset` restores the default."""
    scope: Scope = Scope()
    """The series to select, and the time range to zoom to."""


class OpenView(Value):
    """Opens a tab, a dock or a dialog of the window."""

    kind: Literal["open_view"] = "open_view"
    view: ViewName


class WindowAction(Value):
    """Triggers a menu item of the window that has no command of its own."""

    kind: Literal["window_action"] = "window_action"
    action: WindowActionName


class Verify(Value):
    """Checks the project's hashes, and recomputes every version."""

    kind: Literal["verify"] = "verify"


class Backtest(Value):
    """Scores the active forecast on past windows."""

    kind: Literal["backtest"] = "backtest"
    windows: Annotated[int, Field(ge=1)] | None = None
    """How many to hold out, which changes the task. None means those that are already stored."""


class Update(Value):
    """Reads every source file again, and forecasts from the newer data."""

    kind: Literal["update"] = "update"


class Resume(Value):
    """Continues an unfinished run, or else runs the checks again."""

    kind: Literal["resume"] = "resume"


class DefineBlock(Value):
    """Names a recurring pattern of periods, such as peak, for queries, overrides and limits."""

    kind: Literal["define_block"] = "define_block"
    block: Block


class SetFiscalYear(Value):
    """Sets the month with which the fiscal year ends."""

    kind: Literal["fiscal_year"] = "fiscal_year"
    end_month: Annotated[int, Field(ge=1, le=12)]


class Blend(Value):
    """Makes the forecast a weighted mean of models or columns, without a test."""

    kind: Literal["blend"] = "blend"
    members: tuple[str, ...]
    """Models or columns, "prior" for the supplied forecast, or "forecast" for the active one."""
    weights: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """One for each member, as fractions or percentages. Empty means equal weights."""


def describe_block(block: Block) -> str:
    """Return the name of `block` with its definition."""
    hours = block.hours if len(set(block.hours)) < 24 else ()
    pattern = Scope(hours=hours, weekdays=block.weekdays, months=block.months).describe()
    if not pattern:
        return f"{block.name} (all hours)"
    return f"{block.name} ({'not ' * block.is_complement}{pattern})"


Operation = (
    Export
    | NameVersion
    | ShowPlot
    | OpenView
    | WindowAction
    | Verify
    | Backtest
    | Update
    | Resume
    | DefineBlock
    | SetFiscalYear
    | ReviewExceptions
    | SaveLayout
    | Blend
)
