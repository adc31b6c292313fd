"""The functions that run a forecast or a backtest in one call."""

from typing import Unpack

from castclaw_gui.api.options import BacktestKeywords, FilePath, ForecastKeywords, TableInput
from castclaw_gui.api.project import Project, RunResult


def forecast(
    data: TableInput,
    request: str | None = None,
    *,
    project: FilePath | None = None,
    **options: Unpack[ForecastKeywords],
) -> RunResult:
    """Forecast `data`, as `castclaw forecast` does.

    Args:
        data: A path, a pandas DataFrame or Series, or a darts TimeSeries.
        request: The task in plain words. `options` take precedence over it.
        project: The file to save the record in. An existing project is added to.
        options: The command line's options, with underscores for hyphens.

    Raises:
        InvalidInputError: The data or an option cannot be used.
        AnswerRequiredError: A question or a pending change blocks the run.
    """
    with Project(project) as opened_project:
        return opened_project.forecast(data, request, **options)


def backtest(
    data: TableInput,
    request: str | None = None,
    *,
    project: FilePath | None = None,
    **options: Unpack[BacktestKeywords],
) -> RunResult:
    """Forecast the last `windows` windows of `data` from the rows before each.

    It takes the arguments of `forecast`, and the options `windows` and `stride`.
    """
    with Project(project) as opened_project:
        return opened_project.backtest(data, request, **options)
