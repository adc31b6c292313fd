"""Completes the user's task settings into a task."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from castclaw_gui.context import special_days
from castclaw_gui.context.holiday_flags import get_coverage_warnings, suggest_country
from castclaw_gui.context.holiday_rules import normalize_calendar_code
from castclaw_gui.data.panel_builder import aggregate_panel
from castclaw_gui.data.period_under_way import add_period_columns
from castclaw_gui.data.resample import resample_dataset
from castclaw_gui.data.traits.closures import detect_closed_periods
from castclaw_gui.domain.calendars.closed_periods import ClosedPeriods
from castclaw_gui.domain.column_names import require_column
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.dataset import Dataset, PanelSeries
from castclaw_gui.domain.grid import DAY_SECONDS, Grid
from castclaw_gui.domain.recipe import PRIOR
from castclaw_gui.domain.task import Task
from castclaw_gui.domain.task_limits import (
    MAX_TASK_STEP_COUNT,
    MIN_FIELD_VALUES,
)
from castclaw_gui.forecasting.blend import is_intermittent
from castclaw_gui.forecasting.evaluation import metrics
from castclaw_gui.forecasting.evaluation.windows import Windows, plan_windows
from castclaw_gui.forecasting.pooled import POOLED
from castclaw_gui.forecasting.weather.climatology import is_weather
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.session.covariate_proposal import select_covariates
from castclaw_gui.session.ingestion.supplied_settings import merge_supplied_columns
from castclaw_gui.session.task_validation import check_magnitude, check_prior, check_size
from castclaw_gui.session.trait_proposal import (
    TRAIT_FIELDS,
    fill_closed_periods,
    propose_traits,
    restore_omitted_weekdays,
)
from castclaw_gui.system.errors import InvalidInputError

BUDGET_WORDS = frozenset({"budget", "budgeted", "预算"})
MAX_SERIES_RUN_COUNT = 20
"""Up to this many series of days or finer each get a run of their own."""
SMALL_PANEL_CELL_COUNT, SMALL_PANEL_WINDOW_COUNT, LARGE_PANEL_WINDOW_COUNT = 10_000, 24, 12
"""The validation windows of an ensemble, by whether its series times its horizon are so few."""
COVARIATE_ROLES = {"known", "past", "unused"}


def merge_settings(
    earlier: TaskCommand, command: TaskCommand, columns: list[str], embedded: Collection[str]
) -> TaskCommand:
    """Return the settings `earlier` updated by `command`, validated without the data's values."""
    new = command.model_dump(exclude_none=True, exclude={"unset", "added_priors"})
    for field, minimum in MIN_FIELD_VALUES.items():
        if (
            not minimum
            <= new.get(field, minimum)
            <= (10**9 if field == "lookback" else MAX_TASK_STEP_COUNT)
        ):
            name = field.replace("_", " ")
            raise InvalidInputError(
                f"The {name} must be from {minimum} to {MAX_TASK_STEP_COUNT:,}, not {new[field]:,}."
            )
    if command.split and min(command.split) <= 0:
        raise InvalidInputError("Each part of a split must be above zero, as in 7:1:2.")
    if command.quantiles:
        if len(command.quantiles) > 99 or not all(0 < level < 100 for level in command.quantiles):
            raise InvalidInputError(
                "Give up to 99 quantiles, each a percentage above 0 and below 100."
            )
        new["quantiles"] = tuple(sorted({level for level in command.quantiles if level % 10}))
    model_registry.resolve_model_names(
        tuple(name for name in command.models or () if name not in (PRIOR, POOLED)), embedded
    )
    for field in {"target", "prior_column", "reference"} & new.keys():
        new[field] = require_column(new[field], columns)
    for field in COVARIATE_ROLES & new.keys():
        new[field] = tuple(dict.fromkeys(require_column(name, columns) for name in new[field]))
    if conflicting := set(new.get("known", ())) & set(new.get("past", ())):
        raise InvalidInputError(
            f"{conflicting.pop()} cannot be both known ahead and known only afterwards."
        )
    old = earlier.model_dump(exclude_none=True, exclude=set(command.unset or ()))
    _release_columns(old, new)
    new["unused"] = (*old.get("unused", ()), *new.get("unused", ())) or None
    if "horizon" in new:
        old.pop("issued_at", None)
    if new.get("target", old.get("target")) != old.get("target", new.get("target")):
        old = {k: v for k, v in old.items() if k not in ("prior_column", *TRAIT_FIELDS)}
        old["models"] = tuple(name for name in old.get("models", ()) if name != PRIOR) or None
    return merge_supplied_columns(earlier, command, TaskCommand.model_validate(old | new), columns)


def _release_columns(old: dict[str, Any], new: dict[str, Any]) -> None:
    """Remove from the settings `old` each column to which `new` gives a role: it has only one."""
    reassigned = {
        new.get("target"),
        new.get("prior_column"),
        new.get("reference"),
        *(name for field in COVARIATE_ROLES for name in new.get(field, ())),
    }
    if old.get("reference") in reassigned - {None}:
        del old["reference"]
    for field in COVARIATE_ROLES & old.keys():
        old[field] = tuple(name for name in old[field] if name not in reassigned)


def propose_task(
    settings: TaskCommand,
    target: str,
    data: Dataset,
    lags: Mapping[str, int],
    percent_columns: Collection[str] = (),
) -> tuple[Task, Dataset, tuple[str, ...]]:
    """Return the task for `settings` and `target`, the dataset that it runs on, and warnings.

    A setting that is inferred from values uses only those before the run's origin.
    """
    fields = settings.model_dump(exclude_none=True, exclude={"kind", "unused", *TRAIT_FIELDS})
    fields["target"] = target
    proposed = tuple(name for name in Task.model_fields if getattr(settings, name, 0) is None)
    step = data.grid.step_seconds
    covariates = (*(settings.known or ()), *(settings.past or ()))
    model_inputs = (target, *settings.supplied_columns, *covariates)
    if settings.reference is None:
        named = (*model_inputs, *(settings.unused or ()))
        fields["reference"] = _propose_reference(
            target, [c for c in data.columns if c not in named]
        )
        settings = settings.model_copy(update={"reference": fields["reference"]})
    if settings.reference and settings.reference in model_inputs:
        raise InvalidInputError(
            f"{settings.reference} is the reference, so it cannot also be the target, your own"
            " forecast or a covariate."
        )
    if data.parts:
        like_target = (settings.reference, *settings.supplied_columns)
        data = aggregate_panel(data, data.parts, target, *like_target)
    elif POOLED in (settings.models or ()):
        raise InvalidInputError("The pooled model needs many series; read the file with --by.")
    source_data = data
    data, closed = _change_grid(settings, target, data)
    if settings.issued_at is not None:
        fields |= _compute_day_ahead_fields(settings, data.grid)
        proposed = tuple(name for name in proposed if name not in ("horizon", "gap"))
    if data.parts:
        fields |= _propose_panel_fields(settings, data.parts, data.grid, fields["horizon"])
    task = Task.model_validate(fields | {"proposed": proposed})
    check_size(task, data)
    check_magnitude(task, data)
    windows = plan_windows(task, data)
    history = data.columns[target][: windows.origins[windows.anchor]]
    history = history[~np.isnan(history)]
    if task.metric == "mape" and metrics.has_values_near_zero(history):
        raise InvalidInputError(
            f"MAPE divides by the actuals, and {target} has some near zero; use WAPE or MASE."
        )
    check_prior(task, data)
    known, past, partly_known, warnings = select_covariates(settings, task, data, windows)
    # A day's mean, spread over its hours, is not yet known at noon.
    lagged_columns = {
        name: data.get_values(
            name, np.arange(len(data)) - math.ceil(lags[name] * step / data.grid.step_seconds)
        )
        for name in past
        if name in lags
    }
    data = replace(data, columns={**data.columns, **lagged_columns})
    origin = int(windows.origins[windows.anchor])
    traits = propose_traits(settings, task, data, origin, percent_columns)
    inferred: dict[str, Any] = {
        **traits,
        "known": known,
        "partly_known": tuple(partly_known.items()),
        "normal_weather": tuple(
            name
            for name in partly_known
            if is_weather(name, data.columns[name][:origin], data.grid)
        ),
        "past": past,
        "country": _resolve_country(task, data, windows, traits.get("closed")),
    }
    if inferred["country"]:
        row_count = int(windows.rows.max()) + 1
        warnings = (*warnings, *get_coverage_warnings(inferred["country"], data.grid, row_count))
    explicit_country = inferred["country"] if settings.country else None
    if explicit_country or task.calendars:
        length = max(len(data), int(windows.rows.max()) + 1)
        calendar_columns, calendar_warnings = special_days.build_calendar_columns(
            data.grid, length, explicit_country, task.calendars
        )
        calendar_columns = {
            f"{name} (calendar)": values for name, values in calendar_columns.items()
        }
        extended_columns = {name: data.get_values(name, np.arange(length)) for name in data.columns}
        data, warnings = (
            replace(data, columns=extended_columns | calendar_columns)
            if calendar_columns
            else data,
            (*warnings, *calendar_warnings),
        )
        inferred["calendar_columns"] = tuple(calendar_columns)
    if settings.metric is None and _is_mostly_intermittent(
        data, target, origin, inferred.get("closed")
    ):
        inferred["metric"] = "rmse"
    task = task.model_copy(update=inferred)
    if task.granularity and not (task.windows or task.split):
        data = add_period_columns(source_data, data, target, task.aggregate, closed)
    return task, fill_closed_periods(task, data), warnings


def _propose_reference(target: str, columns: list[str]) -> str | None:
    """Return the first of `columns` that is named as a budget of `target`, or None.

    A name with any other word, such as "marketing budget", may be a driver.
    """

    def list_words(name: str) -> set[str]:
        return set(re.findall(r"[^\W\d_]+", name.casefold()))

    return next(
        (c for c in columns if (w := list_words(c) - list_words(target)) and w <= BUDGET_WORDS),
        None,
    )


def _change_grid(
    settings: TaskCommand, target: str, data: Dataset
) -> tuple[Dataset, ClosedPeriods | None]:
    """Return `data` on the grid that `settings` ask for, and the closures that totals skipped."""
    closed = None
    if settings.granularity:
        if settings.closed is not False:
            values = data.columns[target][: data.get_end_row(target)]
            closed = detect_closed_periods(values, data.grid)
        data = resample_dataset(
            data,
            settings.granularity,
            target,
            settings.aggregate or "sum",
            closed,
            settings.reference,
            *settings.supplied_columns,
        )
    elif settings.closed is False:
        data = restore_omitted_weekdays(data)
    if not data.get_end_row(target):
        raise InvalidInputError(
            f"{target} has no values"
            + f" for a whole {settings.granularity}" * bool(settings.granularity)
            + "."
        )
    return data, closed


def _is_mostly_intermittent(
    data: Dataset, target: str, origin: int, closed: ClosedPeriods | None
) -> bool:
    """Return whether over 30% of the series are intermittent in the open rows before `origin`."""
    is_open = ~(closed or ClosedPeriods()).get_mask(data.grid, np.arange(origin))
    history = data.columns[target][:origin][is_open]
    histories = (
        data.get_series_values(target)[:200, :origin][:, is_open]
        if data.parts
        else [history[~np.isnan(history)]]
    )
    return bool(np.mean([is_intermittent(np.trim_zeros(h, "f")) for h in histories]) > 0.3)


def _propose_panel_fields(
    settings: TaskCommand, parts: PanelSeries, grid: Grid, horizon: int
) -> dict[str, Any]:
    models, series_count = settings.models or (), len(parts.keys)
    if settings.prior_column:
        # Each series' run judges the supplied forecast, and the models only stand in for it.
        if POOLED in models and models != (POOLED,):
            raise InvalidInputError(
                "Beside your own forecast the pooled model runs alone; name it, or the others."
            )
        if models == (POOLED,) or (not models and series_count > MAX_SERIES_RUN_COUNT):
            window_count = settings.validation_windows or SMALL_PANEL_WINDOW_COUNT
            return {"by": parts.by, "models": (POOLED,), "validation_windows": window_count}
        return {"by": parts.by}
    is_fine = grid.step_seconds < 2 * DAY_SECONDS
    if is_fine and series_count <= MAX_SERIES_RUN_COUNT and POOLED not in models:
        return {"by": parts.by}
    is_small = series_count * horizon <= SMALL_PANEL_CELL_COUNT
    window_count = SMALL_PANEL_WINDOW_COUNT if is_small else LARGE_PANEL_WINDOW_COUNT
    window_count = settings.validation_windows or window_count
    return {"by": parts.by, "ensemble": True, "validation_windows": window_count}


def keep_series_runs(stored: Task, task: Task) -> Task:
    """Return `task` without the ensemble if it then has the forecast of `stored`, else `task`.

    A project from before the ensemble so keeps its numbers until its settings or data change.
    """
    if stored.ensemble or not task.ensemble:
        return task
    fields = {"models", "validation_windows", "past", "country"}.intersection(
        stored.proposed, task.proposed
    )
    kept = task.model_copy(update={"ensemble": False} | {f: getattr(stored, f) for f in fields})
    return kept if stored.has_same_forecast(kept) else task


def _compute_day_ahead_fields(settings: TaskCommand, grid: Grid) -> dict[str, int]:
    assert settings.issued_at is not None
    if grid.unit != "second" or DAY_SECONDS % grid.step:
        raise InvalidInputError("An issue time needs data that has several values a day.")
    seconds_to_midnight = (
        -(settings.issued_at.hour * 3600 + settings.issued_at.minute * 60) % DAY_SECONDS
    )
    return {"horizon": DAY_SECONDS // grid.step, "gap": seconds_to_midnight // grid.step}


def _resolve_country(
    task: Task, data: Dataset, windows: Windows, closed: ClosedPeriods | None
) -> str | None:
    if task.country is None:
        if closed:
            is_closed = closed.get_mask(data.grid, np.arange(len(data)))
            values = np.where(is_closed, np.nan, data.columns[task.target])
            data = Dataset(data.grid, {task.target: values})
        return suggest_country(data, task.target, int(windows.origins[windows.first_modelled]))
    if task.country.lower() == "none":
        return None
    return normalize_calendar_code(task.country)
