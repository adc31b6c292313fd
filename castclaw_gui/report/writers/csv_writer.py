"""Writes the forecast and the backtest as CSV."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.project.series_results import SeriesResults, load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import ForecastArrays, HeldOutArrays
from castclaw_gui.query.cycle.layouts import round_forecast
from castclaw_gui.system.errors import InvalidInputError

DECILE_NAMES = tuple(f"q{level}" for level in range(10, 100, 10))


def render_forecast_csv(state: State, decimals: int | None = None) -> bytes:
    """Return the active version's point forecast and quantiles as CSV, with any `decimals`."""
    if state.active is None:
        raise InvalidInputError("There is no forecast to write yet.")
    if results := load_series_results(state):
        return _render_panel_csv(state, results, slice(-1, None), decimals)
    numbers, grid = (
        round_arrays(state, state.load_forecast_arrays(state.active), decimals),
        state.load_version_dataset(state.active).grid,
    )
    values = np.column_stack([numbers.point, numbers.quantiles, numbers.asked])
    return _encode_csv(
        {"time": grid.format_labels(numbers.rows)}, _list_value_headers(state), values
    )


def round_arrays(state: State, numbers: ForecastArrays, decimals: int | None) -> ForecastArrays:
    """Return `numbers` with the point forecast and the quantiles rounded to any `decimals`."""
    quantiles = np.hstack([numbers.quantiles, numbers.asked])
    [point], [quantiles] = round_forecast(state, numbers.point[None], quantiles[None], decimals)
    deciles, asked = np.hsplit(quantiles, [len(DECILE_NAMES)])
    return replace(numbers, point=point, quantiles=deciles, asked=asked)


def render_backtest_csv(state: State, decimals: int | None = None) -> bytes:
    """Return the actuals and forecasts of the held-out windows as CSV."""
    held_out = state.held_out
    if held_out is None or state.dataset is None:
        raise InvalidInputError("There is no backtest to write.")
    if results := load_series_results(state):
        return _render_panel_csv(
            state, results, slice(-len(held_out.origins), None), decimals, is_backtest=True
        )
    grid, step_mask = state.dataset.grid, held_out.rows >= 0
    origins = np.broadcast_to(held_out.origins[:, None], step_mask.shape)[step_mask]
    times = {
        "origin": grid.format_labels(origins),
        "time": grid.format_labels(held_out.rows[step_mask]),
    }
    values = np.column_stack(
        [
            held_out.actual[step_mask],
            held_out.point[step_mask],
            held_out.quantiles[step_mask],
            held_out.asked[step_mask],
        ]
    )
    return _encode_csv(times, ("actual", *_list_value_headers(state)), values, decimals)


def _render_panel_csv(
    state: State,
    results: SeriesResults,
    windows: slice,
    decimals: int | None,
    is_backtest: bool = False,
) -> bytes:
    rows, parts, grid = results.rows[windows], results.parts, results.dataset.grid
    step_mask, series_count = rows >= 0, len(parts.keys)
    keys = zip(*parts.keys, strict=True)
    labels = {
        escape_formula(name if name not in ("origin", "time") else f"{name} (key)"): [
            escape_formula(key) for key in column for _ in range(step_mask.sum())
        ]
        for name, column in zip(parts.by, keys, strict=True)
    }
    point, quantiles = (a[:, windows][:, step_mask] for a in (results.point, results.quantiles))
    point, quantiles = round_forecast(state, point, quantiles, None if is_backtest else decimals)
    values = [point[..., None], quantiles]
    if is_backtest:
        origins = np.broadcast_to(results.origins[windows, None], step_mask.shape)[step_mask]
        labels["origin"] = grid.format_labels(origins) * series_count
        values.insert(
            0, results.dataset.get_series_values(results.target)[:, rows[step_mask], None]
        )
    labels["time"] = grid.format_labels(rows[step_mask]) * series_count
    table = np.concatenate(values, axis=-1)
    return _encode_csv(
        labels,
        ("actual",) * is_backtest + _list_value_headers(state),
        table.reshape(-1, table.shape[-1]),
        decimals,
    )


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula = re.match(r"\s*[=+\-@＝＋－＠]", text) and not re.fullmatch(r"[-+][\d.,]+%?", text)
    return "'" * bool(is_formula) + text.replace("\r", " ")


def get_quantile_columns(
    state: State, forecast: ForecastArrays | HeldOutArrays
) -> dict[str, Floats]:
    """Return the deciles and the task's extra quantiles by name; empty if there is no band."""
    values = np.concatenate([forecast.quantiles, forecast.asked], axis=-1)
    values_by_name = dict(
        zip(_list_value_headers(state)[1:], np.moveaxis(values, -1, 0), strict=True)
    )
    return {} if np.isnan(values).all() else values_by_name


def _list_value_headers(state: State) -> tuple[str, ...]:
    assert state.task
    return ("forecast", *DECILE_NAMES, *(f"q{level:g}" for level in state.task.quantiles))


def _encode_csv(
    label_columns: dict[str, list[str]],
    value_headers: Sequence[str],
    values: Floats,
    decimals: int | None = None,
) -> bytes:
    values = values if decimals is None else np.round(values, decimals) + 0.0
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow([*label_columns, *value_headers])
    for *labels, numbers in zip(*label_columns.values(), values.tolist(), strict=True):
        writer.writerow([*labels, *("" if math.isnan(v) else f"{v:.15g}" for v in numbers)])
    return stream.getvalue().encode()
