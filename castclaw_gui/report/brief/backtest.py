"""The brief of a backtest, which reports errors instead of a forecast."""

from dataclasses import replace

from castclaw_gui.charts.backtest_charts import ScoredWindows
from castclaw_gui.domain.formatting import format_count, use_decimals
from castclaw_gui.project.state import State
from castclaw_gui.query.status.status import Status, StatusTile
from castclaw_gui.query.wording.phrases import format_quantity, format_step
from castclaw_gui.report.brief.document import Brief, Passage
from castclaw_gui.report.brief.tables import build_vendor_table, limit_table
from castclaw_gui.report.value_tables import build_window_table


def convert_to_backtest(
    brief: Brief, state: State, windows: ScoredWindows, status: Status, decimals: int | None
) -> Brief:
    """Return `brief` with the errors on the held-out `windows` as its figures."""
    assert state.score_event
    scores, grid, unit = state.score_event.payload.scores, windows.dataset.grid, status.figures.unit
    rows = windows.rows[windows.rows >= 0]
    first, last = (format_step(grid, t) for t in grid.get_wall_times([rows.min(), rows.max()]))
    subject = "the total" if windows.dataset.parts else "it"
    with use_decimals(decimals):
        error = format_quantity(status.trust.error or 0, unit)
        bias = format_quantity(scores.get("bias", float("nan")), unit, is_signed=True)
    tiles = [
        StatusTile("Average miss", error, f"per {grid.format_period()}"),
        StatusTile("Bias", bias, "above zero is too high"),
    ]
    if (coverage := scores.get("coverage")) is not None:
        tiles.append(StatusTile("Within the range", f"{coverage:.0f}%", "the aim is 80%"))
    count = format_count(len(windows.origins), "past forecast")
    method = (
        f"Each of the {count} saw only the data before it, and none was used to choose the method.",
        "This is a test on the past, and no forecast of the future.",
    )
    table = build_window_table(windows, decimals)
    names = "Forecast from", "Average actual", "Average forecast", "Average miss", "Bias"
    columns = tuple(replace(c, name=name) for c, name in zip(table.columns, names, strict=True))
    table = replace(table, title="The latest tests", columns=columns, rows=table.rows[::-1])
    return replace(
        brief,
        headline=f"Over {count}, {first} to {last}, {subject} was off by {error} on average.",
        tiles=tuple(tiles),
        change=Passage("How it was tested", method),
        tables=tuple(filter(None, [build_vendor_table(state, unit), limit_table(table)])),
    )
