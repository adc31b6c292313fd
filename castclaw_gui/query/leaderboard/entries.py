"""The leaderboard of a run: every forecaster's scores on the recent validation windows."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from castclaw_gui.domain.commands import Metric
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.problem import DECILES
from castclaw_gui.project.series_record import find_active_ensemble
from castclaw_gui.project.state import State
from castclaw_gui.query.leaderboard.forecasters import (
    Basis,
    ForecasterKind,
    PastForecasts,
    load_past_forecasts,
)
from castclaw_gui.query.leaderboard.scoring import compute_standings, select_shared_cells


@dataclass(frozen=True)
class LeaderboardEntry:
    """The scores of a model, a supplied forecast or the delivered forecast."""

    name: str
    kind: ForecasterKind
    scores: dict[str, float]
    error: float
    """In the task's metric, per series for a panel; NaN where no window could score it."""
    is_used: bool
    """Whether it is part of the active version."""
    seconds: float
    event: int
    versus: str = ""
    """The best of the other forecasters."""
    difference: float = np.nan
    """Its error minus that of `versus`, on the cells that both have."""
    margin: float = np.nan
    """Half the width of the 95% interval around `difference`."""
    window_count: int = 0
    is_partial: bool = False
    """Whether it has too few of the shared cells, so that its scores are of its own."""
    held_out_scores: dict[str, float] = field(default_factory=dict)


def compute_leaderboard(state: State) -> list[LeaderboardEntry]:
    """Return each forecaster's entry, lowest error first, from stored forecasts. No model runs."""
    if state.task and state.active and (built := find_active_ensemble(state)):
        entries = (
            LeaderboardEntry(
                member.name,
                "model",
                member.scores,
                member.scores.get(state.task.metric, np.nan),
                member.weight > 0,
                member.seconds,
                built.id,
            )
            for member in built.payload.leaderboard
        )
        return sorted(entries, key=lambda entry: np.nan_to_num(entry.error, nan=np.inf))
    if (past := load_past_forecasts(state)) is None:
        return []
    metric, mask = get_default_metric(past), past.get_basis_mask("validation")
    standings = {s.forecaster: s for s in compute_standings(past, past.forecasters, mask, metric)}
    scores, held_out_scores = (
        dict(zip(past.forecasters, _compute_scores(past, basis), strict=True))
        for basis in ("validation", "held_out")
    )
    leaderboard = []
    for item in dict.fromkeys((*standings, *past.forecasters)):
        standing = standings.get(item)
        leaderboard.append(
            LeaderboardEntry(
                item.name,
                item.kind,
                scores[item],
                scores[item].get(metric, np.nan),
                item.is_used,
                item.seconds,
                item.event,
                standing.versus if standing else "",
                standing.difference if standing else np.nan,
                standing.margin if standing else np.nan,
                standing.window_count if standing else 0,
                standing.is_partial if standing else True,
                held_out_scores[item],
            )
        )
    return leaderboard


def list_leaderboard_records(state: State) -> list[dict[str, Any]] | None:
    """Return the leaderboard as JSON values, or None if there is no forecast yet."""
    if built := find_active_ensemble(state):
        return [member.model_dump() for member in built.payload.leaderboard]
    return [
        {
            name: None if isinstance(value, float) and not np.isfinite(value) else value
            for name, value in asdict(entry).items()
            if name != "event"
        }
        for entry in compute_leaderboard(state)
    ] or None


def get_default_metric(past: PastForecasts) -> Metric:
    """Return the task's metric, or MAE if it is the pinball loss and there are no deciles."""
    metric = past.cells.task.metric
    return "mae" if metric == "pinball" and past.forecasters[0].quantiles is None else metric


def _compute_scores(past: PastForecasts, basis: Basis) -> list[dict[str, float]]:
    selections = select_shared_cells(past, past.forecasters, past.get_basis_mask(basis))
    return [
        metrics.compute_scores(
            past.actual[cells],
            item.point[cells],
            np.full((1, len(DECILES)), np.nan) if item.quantiles is None else item.quantiles[cells],
            past.naive_error,
        )
        for item, (cells, _) in zip(past.forecasters, selections, strict=True)
    ]
