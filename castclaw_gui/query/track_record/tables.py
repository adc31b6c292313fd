"""The track record as tables, for queries, the window and the JSON of a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.query.query_result import QueryResult, build_query_rows
from castclaw_gui.query.track_record import wording
from castclaw_gui.query.track_record.overrides import OverrideOutcome, list_override_outcomes
from castclaw_gui.query.track_record.scores import ANALYST, TrackRecord, compute_track_record
from castclaw_gui.system.errors import InvalidInputError

NO_RECORD_TEXT = (
    "No issued forecast has an actual yet. The track record starts with the first update that"
    " brings some."
)
OVERRIDE_COLUMNS = (
    "version", "override", "reason", "time", "value", "value_count", "error_before", "error_after",
)  # fmt: skip
FORECAST_HEADINGS = {"value": "error as issued", "coverage": "in band %", "step_count": "steps"}
OVERRIDE_HEADINGS = {
    "value": "gained",
    "value_count": "values",
    "error_before": "error without",
    "error_after": "error with",
}


def build_forecast_table(record: TrackRecord) -> pd.DataFrame:
    """Return a row for each forecast: its MAE as `value`, and each rival's as `NAME error`."""
    forecasts = record.forecasts
    columns: dict[str, Any] = {
        "time": record.dataset.grid.get_times([f.rows[0] for f in forecasts]),
        "value": [f.mae[ANALYST] for f in forecasts],
    }
    for name in (name for name in record.errors if name != ANALYST):
        is_reserved = name.kind == "vendor" and name.name in ("naive", "models", "agent")
        heading = f"{name.name}{' (vendor)' * is_reserved} error"
        columns[heading] = [f.mae.get(name, np.nan) for f in forecasts]
    columns |= {
        "bias": [f.bias for f in forecasts],
        "coverage": [100 * f.coverage for f in forecasts],
        "step_count": [f.step_count for f in forecasts],
        "version": [f.version.label for f in forecasts],
        "delivery": [f.delivery for f in forecasts],
    }
    return pd.DataFrame(columns)


def build_override_table(record: TrackRecord, outcomes: Sequence[OverrideOutcome]) -> pd.DataFrame:
    """Return a row for each of `outcomes`, with its gain as `value`."""
    times = record.dataset.grid.get_times([outcome.forecast.rows[0] for outcome in outcomes])
    rows = [
        (
            outcome.forecast.version.label,
            outcome.override.model_copy(update={"reason": ""}).describe(),
            outcome.override.reason,
            time,
            outcome.gain,
            outcome.value_count,
            outcome.error_before if outcome.value_count else np.nan,
            outcome.error_after if outcome.value_count else np.nan,
        )
        for outcome, time in zip(outcomes, times, strict=True)
    ]
    table = pd.DataFrame(rows, columns=OVERRIDE_COLUMNS)
    return table.assign(level=[o.level for o in outcomes]) if record.dataset.parts else table


def _select_forecasts(state: State, query: Query) -> TrackRecord:
    """Return the forecasts with an actual in the time range of `query`, or the last `limit`."""
    if (record := compute_track_record(state)) is None:
        raise InvalidInputError(NO_RECORD_TEXT)
    scope, grid = query.scope, record.dataset.grid
    if scope != Scope(start=scope.start, end=scope.end):
        raise InvalidInputError(
            "The track record is selected only by a range of time. For some series or hours, ask"
            " for the error of the issued forecasts."
        )
    start = grid.find_row(scope.start) if scope.start else -np.inf
    end = grid.find_row(scope.end) if scope.end else np.inf
    forecasts = [f for f in record.forecasts if f.rows[0] < end and f.rows[-1] >= start]
    if not forecasts:
        raise InvalidInputError(f"No issued forecast has an actual {scope.describe()}.")
    return TrackRecord(record.dataset, record.target, forecasts[-(query.limit or 0) :])


def answer_track_record(state: State, query: Query) -> QueryResult:
    """Return the errors of each issued forecast and of its rivals, latest first."""
    record = _select_forecasts(state, query)
    sentences = (
        wording.describe_last_forecast(record, "forecast" if query.scope.end else "last forecast"),
        wording.describe_track_record(record) * (len(record.forecasts) > 1),
        wording.describe_vendor_lead(record),
    )
    return QueryResult(
        query,
        build_forecast_table(record)[::-1].reset_index(drop=True),
        "The mean absolute error of each issued forecast, and of the others on the same steps.",
        " ".join(filter(None, sentences)),
        {},
        FORECAST_HEADINGS,
    )


def answer_overrides(state: State, query: Query) -> QueryResult:
    """Return what each override of the issued forecasts gained, latest first."""
    record = _select_forecasts(state, query)
    outcomes = list_override_outcomes(state, record)[::-1]
    return QueryResult(
        query,
        build_override_table(record, outcomes),
        "The absolute error that each override removed from an issued forecast.",
        wording.describe_overrides(record, outcomes),
        {},
        OVERRIDE_HEADINGS,
    )


def summarize_track_record(state: State) -> dict[str, Any] | None:
    """Return the track record as JSON values, or None if no issued forecast has an actual."""
    if (record := compute_track_record(state)) is None:
        return None
    scores = pd.DataFrame(s.forecaster._asdict() | s._asdict() for s in record.scores)
    overrides = build_override_table(record, list_override_outcomes(state, record))
    return {
        "text": wording.describe_track_record(record),
        "vendor_lead": wording.describe_vendor_lead(record) or None,
        "forecasters": build_query_rows(scores.drop(columns="forecaster")),
        "forecasts": build_query_rows(build_forecast_table(record)),
        "overrides": build_query_rows(overrides),
    }
