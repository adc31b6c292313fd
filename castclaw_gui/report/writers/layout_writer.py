"""Writes the forecast as CSV in a saved layout."""

from castclaw_gui.domain.planning.export_layout import ExportLayout
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.layouts import compute_layout_table, resolve_layout
from castclaw_gui.report.writers.shaped_writer import TableRow, encode_csv_text, format_delimited


def render_layout_csv(state: State, layout: ExportLayout) -> bytes:
    """Return the active forecast in `layout`."""
    layout = resolve_layout(state, layout)
    table = compute_layout_table(state, layout)
    times, period_count = table.times, len(table.times)
    is_wide = all(column.field != "time" for column in layout.columns)
    repeat_count = 1 if is_wide else period_count
    columns: list[TableRow] = []
    for column in layout.columns:
        if column.field in table.labels:
            labels = table.labels[column.field]
            columns.append([column.heading, *(t for t in labels for _ in range(repeat_count))])
        elif column.field == "time":
            columns.append([column.heading, *times * table.group_count])
        elif is_wide:
            by_period = zip(times, table.values[column.field].T.tolist(), strict=True)
            columns += [[time, *values] for time, values in by_period]
        else:
            columns.append([column.heading, *table.values[column.field].ravel().tolist()])
    mark = "," if layout.decimal == "comma" else "."
    pattern = "z.12g" if layout.decimals is None else f"z.{layout.decimals}f"
    rows = zip(*columns, strict=True)
    return encode_csv_text(format_delimited(rows, layout.separator, mark, pattern))
