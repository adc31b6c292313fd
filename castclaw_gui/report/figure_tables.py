"""Builds tables of the forecast by period, block or group, with bands and comparisons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from castclaw_gui.domain.calendars.block import OFF_PEAK, PEAK
from castclaw_gui.domain.column_names import qualify_column
from castclaw_gui.domain.grid import DAY_SECONDS, Grid, Rows
from castclaw_gui.domain.query import SERIES_GROUP, Query, QueryPeriod
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.rounding import round_quantiles, round_table
from castclaw_gui.query.query_evaluator import evaluate_query
from castclaw_gui.query.status.key_figures import KeyFigures, format_step_in_horizon
from castclaw_gui.query.wording.phrases import format_period
from castclaw_gui.report.document import Cell, Column, ReportTable
from castclaw_gui.report.value_format import choose_number_format
from castclaw_gui.system.errors import InvalidInputError

MAX_PERIOD_COUNT, MAX_COMPARISON_COUNT = 26, 5
PERIOD_CODES: dict[QueryPeriod, str] = {
    "hour": "h", "day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y",
}  # fmt: skip
"""The pandas period code of each query period, finest first."""
TOTAL_NAMES = {"sum": "Total", "mean": "Average", "max": "At the end"}
LAST_YEAR = "last year"


def _capitalize_first_letter(text: str) -> str:
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class FigureTables:
    """Builds the tables of the active forecast of `state`, rounded to any `decimals`."""

    state: State
    figures: KeyFigures
    decimals: int | None = None

    @cached_property
    def grid(self) -> Grid:
        """The grid of the forecast."""
        assert self.state.active
        return self.state.load_version_dataset(self.state.active).grid

    @cached_property
    def rows(self) -> Rows:
        """The rows of the forecast."""
        assert self.state.active
        return self.state.load_forecast_arrays(self.state.active).rows

    @cached_property
    def query(self) -> Query:
        """The aggregate of the whole horizon, without the actuals of a period under way."""
        start, end = self.grid.get_wall_times([self.rows[0], self.rows[-1] + 1]).to_pydatetime()
        return Query(aggregates=(self.figures.aggregate,), scope=Scope(start=start, end=end))

    @cached_property
    def comparison_names(self) -> list[str]:
        """The budget, the supplied forecasts and last year, where they cover the horizon."""
        return [comparison.name for comparison in self.figures.comparisons]

    @cached_property
    def _total(self) -> pd.DataFrame:
        return self._read_frame(self.query, self.comparison_names)

    def build_period_table(self) -> ReportTable:
        """Return the forecast by step or else by the finest period that gives few enough rows."""
        times, task = self.grid.get_wall_times(self.rows), self.state.task
        assert task
        if len(times) <= MAX_PERIOD_COUNT:
            # A step can also be compared with a column that ends within the horizon.
            names = [
                *filter(None, (task.reference, *task.supplied_columns)),
                *self.comparison_names,
            ]
            frame = self._read_frame(Query(), list(dict.fromkeys(names)))
            labels = [format_step_in_horizon(self.grid, self.rows, time) for time in frame["time"]]
            return self._build_table("The numbers", "Period", labels, frame, len(frame) > 1)
        per: QueryPeriod = next(
            (
                p
                for p, c in PERIOD_CODES.items()
                if times.to_period(c).nunique() <= MAX_PERIOD_COUNT
            ),
            "year",
        )
        query = self.query.model_copy(update={"per": per})
        frame = self._read_frame(query, self.comparison_names)
        if per == "hour":
            labels = [format_step_in_horizon(self.grid, self.rows, time) for time in frame["time"]]
        else:
            plan = evaluate_query(self.state, query).plan
            labels = [format_period(plan, self.grid, time) for time in frame["time"]]
        for index in {0, len(frame) - 1}:
            labels[index] += " (part)" * self._is_partial(per, index == 0, index == len(frame) - 1)
        if self.figures.aggregate == "mean" and self.grid.step_seconds < DAY_SECONDS:
            peak_query = query.model_copy(update={"aggregates": ("max",)})
            frame["peak"] = evaluate_query(self.state, peak_query).table["value"]
        return self._build_table(f"The numbers by {per}", per.capitalize(), labels, frame, True)

    def build_block_table(self) -> ReportTable | None:
        """Return the mean of each block that is defined and in the horizon, or None."""
        names = [block.name for block in self.state.blocks.values()]
        if PEAK.key in self.state.blocks and OFF_PEAK.key not in self.state.blocks:
            names.append(OFF_PEAK.name)
        frames = {
            name: frame
            for name in names
            if (frame := self._try_read_frame(self.query.model_copy(update={"blocks": (name,)})))
            is not None
        }
        if not frames:
            return None
        labels = list(map(_capitalize_first_letter, frames))
        frame = pd.concat(frames.values(), ignore_index=True)
        return self._build_table("By block", "Block", labels, frame, False)

    def build_group_table(self, key: str) -> ReportTable:
        """Return the forecast of each value of the key column `key`, largest first."""
        assert self.state.task
        keys = self.state.task.by if key == SERIES_GROUP else (key,)
        frame = self._read_frame(
            self.query.model_copy(update={"group_by": (key,)}), self.comparison_names
        ).sort_values("value", ascending=False, kind="stable", ignore_index=True)
        # The key columns come first, and may have the name of a figure's column.
        labels = [" / ".join(map(str, row)) for row in frame.iloc[:, : len(keys)].to_numpy()]
        return self._build_table(f"By {key}", " / ".join(keys), labels, frame, True)

    def choose_format(self, values: ArrayLike) -> str:
        """Return the format specification of a column of `values`."""
        return "z" + choose_number_format(np.asarray(values, float), self.decimals)

    def _is_partial(self, per: QueryPeriod, is_first: bool, is_last: bool) -> bool:
        edges = [self.rows[0] - 1, self.rows[0], self.rows[-1], self.rows[-1] + 1]
        before, first, last, after = self.grid.get_wall_times(edges).to_period(PERIOD_CODES[per])
        return bool((is_first and before == first) or (is_last and last == after))

    def _try_read_frame(self, query: Query) -> pd.DataFrame | None:
        try:
            return self._read_frame(query, self.comparison_names)
        except InvalidInputError:
            return None

    def _read_frame(self, query: Query, names: Sequence[str]) -> pd.DataFrame:
        """Return the table of `query`, with the column `("other", name)` for each of `names`."""
        frame = evaluate_query(self.state, query).table.copy()
        key_names = list(frame.columns[: frame.columns.get_loc("time") + 1])
        for name in names:
            update = {"compare_to": "last_year" if name == LAST_YEAR else qualify_column(name)}
            try:
                table = evaluate_query(self.state, query.model_copy(update=update)).table
            except InvalidInputError:
                continue
            other = frame[key_names].merge(table, "left", key_names)["other"]
            if other.notna().any():
                frame["other", name] = other.to_numpy()
        return frame

    def _build_table(
        self, title: str, header: str, labels: list[str], frame: pd.DataFrame, has_total: bool
    ) -> ReportTable:
        aggregate, row_count = self.figures.aggregate, len(frame)
        pattern = self.choose_format(frame["value"])
        if has_total:
            labels = [*labels, TOTAL_NAMES[aggregate]]
            frame = pd.concat([frame, self._total], ignore_index=True)
            if "peak" in frame:
                frame.loc[row_count, "peak"] = self.figures.peak
        exact = frame["value"].to_numpy(float)
        point, band = exact, frame.reindex(columns=["q10", "q90"]).to_numpy(float)
        if self.decimals is not None:
            point = np.round(exact, self.decimals)
            if aggregate == "sum" and has_total:
                point[:row_count] = round_table(exact[None, :row_count], self.decimals)[0]
            band = round_quantiles(band, exact, point, self.decimals)

        def create_column(name: str, sign: str = "") -> Column:
            return Column(name, "number", sign + pattern, is_quantity=True)

        cells = {
            Column(_capitalize_first_letter(header), "name"): labels,
            create_column("Forecast"): point.tolist(),
        }
        if np.isfinite(band).any():
            cells[create_column("Low")], cells[create_column("High")] = band.T.tolist()
        if "peak" in frame:
            cells[create_column("Peak")] = frame["peak"].tolist()
        keys = [key for key in frame.columns if isinstance(key, tuple)][:MAX_COMPARISON_COUNT]
        for key in keys:
            name, other = key[1], frame[key].to_numpy(float)
            if len(keys) <= 2:
                heading = _capitalize_first_letter(name)
                heading += " (supplied)" * (create_column(heading) in cells)
                cells[create_column(heading)] = other.tolist()
            if aggregate == "mean":
                cells[create_column(f"Against {name}", "+")] = (exact - other).tolist()
            else:
                ratio = exact / np.where(other > 0, other, math.nan) - 1
                cells[Column(f"Against {name}", "number", "+z.1%")] = ratio.tolist()
        note = self._build_note(np.isfinite(band).any(axis=1).tolist(), has_total)
        rows: list[tuple[Cell, ...]] = list(zip(*cells.values(), strict=True))
        return ReportTable(
            title, tuple(cells), rows, "derived analysis", note, has_total_row=has_total
        )

    def _build_note(self, has_band_by_row: list[bool], has_total: bool) -> str:
        note = f"In {self.figures.unit}. " * bool(self.figures.unit)
        if any(has_band_by_row):
            note += "The outcome should lie between Low and High 8 times in 10."
        if has_total and has_band_by_row[-1] and self.figures.aggregate != "max":
            name = TOTAL_NAMES[self.figures.aggregate]
            note += f" The {name} row gives the range of the {name.lower()} itself."
        return note.strip()
