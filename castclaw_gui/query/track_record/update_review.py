"""The review that opens an update: how the last forecast did, and what has changed."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from castclaw_gui.forecasting.evaluation.metrics import compute_mean
from castclaw_gui.project import events as ev
from castclaw_gui.project.data_versions import has_unapplied_data
from castclaw_gui.project.state import State
from castclaw_gui.query.track_record import wording
from castclaw_gui.query.track_record.change import describe_change
from castclaw_gui.query.track_record.rivals import index_stored_values
from castclaw_gui.query.track_record.scores import ANALYST, TrackRecord, compute_track_record


def build_score_events(state: State) -> Iterator[ev.AnalysisCompleted]:
    """Yield the score of the last issued forecast, then of all, on the actuals of `state`."""
    if record := compute_track_record(state):
        yield _build_last_forecast_event(record)
        yield _build_track_record_event(state, record)


def _build_last_forecast_event(record: TrackRecord) -> ev.AnalysisCompleted:
    last = record.forecasts[-1]
    text = f"{wording.describe_last_forecast(record)} {wording.describe_vendor_lead(record)}"
    return ev.AnalysisCompleted(
        title="How the last forecast did",
        text=text.strip(),
        topic="last forecast",
        figure=ev.EvidenceChart.from_arrays(
            "The last forecast against the actuals",
            "line",
            record.dataset.grid.format_labels(last.rows),
            {"forecast": last.points[ANALYST], "actual": last.actual},
        ),
    )


def _build_track_record_event(state: State, record: TrackRecord) -> ev.AnalysisCompleted:
    mae_name = "MAE" + " of the total" * bool(record.dataset.parts)
    by_lead = {name.label: compute_mean(e, 0) for name, e in record.common_errors.items()}
    leads = map(str, range(1, len(by_lead[ANALYST.label]) + 1))
    rows: list[tuple[str, float, float | None]] = []
    earlier_maes: list[float] = []
    scores = (score for score in record.scores if not np.isnan(score.mae))
    # Vendors are alternatives, so the step after them is set against the best one.
    for _, group in groupby(scores, lambda score: score.forecaster.kind):
        step = list(group)
        rows += [
            (s.forecaster.label, s.mae, min(earlier_maes) - s.mae if earlier_maes else None)
            for s in step
        ]
        earlier_maes = [score.mae for score in step]
    stored = index_stored_values(state)
    return ev.AnalysisCompleted(
        title="Track record",
        text=wording.describe_track_record(record),
        topic="track record",
        figure=ev.EvidenceChart.from_arrays(f"{mae_name} by lead time", "line", leads, by_lead),
        table=(("Step", mae_name, "Better than the step before by"), *rows),
        warnings=tuple(filter(None, [wording.describe_drift(record)])),
        issued=tuple(f.values for f in record.forecasts if f.values.number not in stored),
    )


def build_change_event(state: State) -> ev.AnalysisCompleted | None:
    """Return the change since the last issued forecast, once after the run of each update."""
    start_id = state.fresh_start_id
    is_reviewed = any(
        event.payload.topic == "change"
        for event in state.list_events(ev.AnalysisCompleted, start_id)
    )
    has_new_data = has_unapplied_data(state.get_state_at(max(0, start_id - 1)))
    is_due = has_new_data and state.stop_event and not is_reviewed
    text = describe_change(state) if is_due and state.data and not state.data.restores else ""
    return ev.AnalysisCompleted(title="What changed", text=text, topic="change") if text else None


def list_update_review(state: State, after: int = 0) -> list[str]:
    """Return the paragraphs of the latest update's review whose event id is above `after`."""
    events = state.list_events(ev.AnalysisCompleted, max(after, state.fresh_start_id))
    return [e.payload.text for e in events if e.payload.topic in ("last forecast", "change")]
