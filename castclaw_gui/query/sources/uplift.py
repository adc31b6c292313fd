"""Splits a panel's statistical forecast into its baseline and the uplift of the known columns."""

from dataclasses import replace

import numpy as np

from castclaw_gui.domain.arrays import Arrays
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.sources.source import Source
from castclaw_gui.system.errors import InvalidInputError

UPLIFT_MEASURES = ("baseline", "uplift")


def has_uplift(state: State) -> bool:
    """Return whether a known column moves any value of the active version."""
    arrays = state.active and _load_factors(state, state.active)
    return bool(arrays and any(np.any(arrays[name] != 1) for name in ("factors", "past_factors")))


def read_uplift_part(state: State, version: Version, statistical: Source, name: str) -> Source:
    """Return the part `name` of `statistical`, which is `version` without overrides.

    `name` is one of `UPLIFT_MEASURES`. The actuals before the forecast are split too.
    """
    task, values = version.task.payload.task, statistical.values
    uplift = values * 0
    if arrays := _load_factors(state, version):
        factors, count = np.ones(values.shape), statistical.history_count
        # The series of new products come last, and have no factors.
        series_count, past = len(arrays["factors"]), arrays["past_factors"][:, :count]
        factors[:series_count, : past.shape[1]] = past
        factors[:series_count, count:] = arrays["factors"][:, : len(statistical.rows) - count]
        offsets = np.pad(arrays["offsets"], (0, len(values) - series_count))[:, None]
        uplift = (values + offsets) * (1 - 1 / factors) + 0.0
    elif not task.by:
        raise InvalidInputError("Baseline and uplift are shown apart only for many series.")
    elif task.known or task.calendar_columns:
        raise InvalidInputError(f"{version.id} was stored without its baseline and uplift.")
    return replace(
        statistical,
        label=f"the {name} of {version.label}",
        values=uplift if name == "uplift" else values - uplift,
        bands=None,
    )


def _load_factors(state: State, version: Version) -> Arrays | None:
    results, before = load_series_results(state, version), state.get_state_at(version.event.id)
    estimate = results and before.find_last_event(ev.EffectsEstimated, before.fresh_start_id)
    if not (results and estimate):
        return None
    arrays = state.blobs.load_arrays(estimate.payload.arrays)
    if results.scenario and results.scenario.arrays:
        return arrays | state.blobs.load_arrays(results.scenario.arrays)
    return arrays
