"""The keys under which a project stores model outputs and fits.

Released projects are looked up by these keys, so every literal here is part of the file format and
must not follow a rename. `tests/project/test_keys.py` pins them.
"""

import hashlib
import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.problem import Problem
from castclaw_gui.system.value import Value

KEY_VERSION = "0.1.0"
"""Not the release: an upgrade goes on from the stored outputs."""
SCENARIO_KEY_PREFIX = "scenario:"
GRID_FIELDS = ("start", "unit", "step", "weekmask", "month_end", "zone", "zone_assumed")


def get_key_fields(value: Value, format_1_fields: Sequence[str]) -> list[str]:
    """Return `format_1_fields`, then each later field of `value` that is not at its default."""
    later_fields = value.model_dump(exclude_defaults=True).keys() - set(format_1_fields)
    return [*format_1_fields, *sorted(later_fields)]


def encode_grid(grid: Grid) -> dict[str, Any]:
    """Return the JSON values of the grid's key fields."""
    values = grid.model_dump(mode="json")
    return {name: values[name] for name in get_key_fields(grid, GRID_FIELDS)}


def encode_settings(problem: Problem) -> dict[str, object]:
    """Return a problem's settings by key name. Add a new one only where it is not the default."""
    return {
        "target": problem.target,
        "steps": problem.steps,
        "anchor": problem.anchor,
        "first_origin": problem.first_origin,
        "known": problem.known,
        "past": problem.past,
        "lookback": problem.lookback,
        "point": problem.point,
        "renewal": problem.refit_interval,
        **({"fit_lag": problem.fit_lag} if problem.fit_lag else {}),
        **({"min_refit": problem.min_refit_row_count} if problem.min_refit_row_count else {}),
        **({"transforms": problem.transforms} if problem.transforms else {}),
        **({"partly_known": problem.partly_known} if problem.partly_known else {}),
        **({"normal_weather": problem.normal_weather} if problem.normal_weather else {}),
    }


def encode_fingerprint_prefix(problem: Problem) -> bytes:
    """Return the bytes with which the fingerprint of each of the problem's forecasts starts."""
    grid = problem.dataset.grid
    fields = ", ".join(f"{name}={getattr(grid, name)!r}" for name in encode_grid(grid))
    prefix = f"({KEY_VERSION!r}, {encode_settings(problem)!r}, Grid({fields}))".encode()
    return prefix + b"".join(name.encode() + v.tobytes() for name, v in problem.scenario_values)


def compute_problem_key(problem: Problem, country: str | None) -> str:
    """Hash a problem's settings and data."""
    prefix = repr((KEY_VERSION, encode_settings(problem), country)).encode()
    if screened := problem.screened_target:
        # The masked dataset lacks the excluded values, which earlier origins may read.
        is_masked = np.isnan(problem.dataset.columns[problem.target]) & ~np.isnan(screened.values)
        prefix += screened.values[is_masked].tobytes()
        prefix += screened.screener.list_confirmed_rows(len(problem.dataset)).tobytes()
    return hashlib.sha256(prefix + _encode_dataset(problem.dataset)).hexdigest()


def compute_job_key(problem_key: str, model: str, origins: Sequence[int]) -> str:
    """Hash the forecasts that `model` makes from `origins`."""
    return hashlib.sha256(repr((problem_key, model, list(origins))).encode()).hexdigest()


def compute_scenario_key(job_key: str, values: Sequence[tuple[str, Floats]]) -> str:
    """Return the key of the last forecast of a job, with other `values` of its covariates."""
    content = b"".join(name.encode() + column.tobytes() for name, column in values)
    return SCENARIO_KEY_PREFIX + hashlib.sha256(job_key.encode() + content).hexdigest()


def _encode_dataset(dataset: Dataset) -> bytes:
    """Independent of `Dataset.to_bytes`, which may gain fields that no model reads."""
    parts = dataset.parts
    header = {
        "grid": encode_grid(dataset.grid),
        "columns": list(dataset.columns),
        "vintages": list(dataset.vintages),
        "parts": parts
        and {
            "by": parts.by,
            "keys": parts.keys,
            "columns": list(parts.columns),
            "summed": parts.summed,
            "zeroed": parts.zeroed,
        },
    }
    stream = io.BytesIO()
    stream.write(json.dumps(header).encode() + b"\n")
    for array in (
        *dataset.columns.values(),
        *(a for v in dataset.vintages.values() for a in (v.rows, v.known_from, v.values)),
        *(parts.columns.values() if parts else ()),
    ):
        np.save(stream, np.ascontiguousarray(array))
    return stream.getvalue()
