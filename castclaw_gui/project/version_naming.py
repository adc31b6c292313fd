"""Derives a version's display name from how it differs from the version that preceded it."""

from collections.abc import Sequence
from datetime import timedelta

from castclaw_gui.domain.column_names import COLUMN_PREFIX
from castclaw_gui.domain.commands import Constraint, Override, Statement, WhatIf
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.recipe import PRIOR, Correction, Mix, Recipe, Weights
from castclaw_gui.domain.scope import Scope
from castclaw_gui.domain.task import Task
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_rule
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version

DAY_PART_HOURS = {
    "Night": {22, 23, *range(7)},
    "Morning": set(range(5, 12)),
    "Midday": set(range(10, 16)),
    "Afternoon": set(range(12, 18)),
    "Evening": set(range(16, 24)),
}
MODELS_NAME = "our models"


def get_version_name(state: State, version: Version) -> str:
    """Return the analyst's name for `version`, or else a short phrase that says what it is.

    Examples: "Vendor A", "Our models", "Evening correction", "+8 from 17:00 to 20:00". The name
    does not change as events are added, and need not be unique.
    """
    if version.alias:
        return version.alias
    forecast, task = version.forecast, version.task.payload.task
    parent = find_parent_version(state, version)
    if forecast.what_if:
        return f"What if {_describe_statement(state, version, forecast.what_if)}"
    if scenario := forecast.scenario:
        changes = " and ".join(_describe_statement(state, version, c) for c in scenario.changes)
        return scenario.name or f"What if {scenario.describe() if scenario.file_name else changes}"
    if forecast.includes_excluded_rows:
        return "With the suspect values"
    if forecast.change == "first" and not (task.supplied_columns or task.by):
        return "First estimate"
    if parent is None or forecast.change in ("first", "carried", "final"):
        return _describe_recipe(forecast.recipe, task)
    return (
        _describe_model_change(parent.forecast.recipe, forecast.recipe, task)
        or _describe_statement_change(state, parent, version)
        or _describe_recipe(forecast.recipe, task)
    )


def quote_version_name(state: State, version: Version) -> str:
    """Return the name of `version` in quotation marks, for a sentence."""
    return f"“{get_version_name(state, version)}”"


def find_parent_version(state: State, version: Version) -> Version | None:
    """Return the version that was active when `version` was created, or None if it was stale."""
    earlier = (state.versions[index] for index in range(version.forecast.number - 2, -1, -1))
    parent = next((v for v in earlier if v.forecast.standing == "active"), None)
    if parent is None:
        return None
    tasks = state.list_events(ev.TaskSet, parent.event.id)
    return None if any(e.payload.fresh and e.id < version.event.id for e in tasks) else parent


def list_withdrawn_ids(state: State) -> set[str]:
    """Return the ids of the current task's versions whose own change was withdrawn or undone.

    A version that the analyst named is kept, and so is a later one that only inherited the change.
    """
    start_id = state.fresh_start_id
    withdrawals = state.list_events(ev.StatementWithdrawn, start_id)
    withdrawn = {
        e.payload.statement for e in withdrawals if e.payload.statement not in state.statements
    }
    adoptions = state.list_events(ev.RecipeAdopted, start_id)
    if not withdrawn and len(adoptions) < 2:
        return set()
    tests = state.list_events(ev.HypothesisTested, start_id)
    tested = {e.payload.version: e.payload.statement for e in tests}

    def is_withdrawn(version: Version) -> bool:
        parent, cause = find_parent_version(state, version), version.event.cause
        if parent is None:
            return False
        if version.forecast.number in tested:
            return tested[version.forecast.number] in withdrawn
        if any(adoption.id == cause for adoption in adoptions):
            restored = (e.payload.recipe for e in adoptions if e.id > version.event.id)
            return parent.forecast.recipe in restored
        if version.forecast.standing != "active":
            payload = state.events[cause - 1].payload if cause else None
            return isinstance(payload, ev.StatementAdded) and payload.statement in withdrawn
        added = _list_statement_changes(state, parent, version)[0]
        return bool(added) and withdrawn.issuperset(added)

    return {
        version.id
        for version in state.versions
        if version.status not in ("active", "stale") and not version.alias and is_withdrawn(version)
    }


def _list_statement_changes(
    state: State, parent: Version, version: Version
) -> tuple[list[Statement], list[Statement]]:
    """Return the statements that `version` adds to `parent`, and those that it removes."""
    old: Sequence[Statement] = parent.forecast.recipe.statements
    new: Sequence[Statement] = version.forecast.recipe.statements
    if version.task.payload.task.by:
        # The recipe of a panel's total holds no statements.
        payloads = [event.payload for event in state.events[parent.event.id : version.event.id]]
        old = [p.statement for p in payloads if isinstance(p, ev.StatementWithdrawn)]
        new = [p.statement for p in payloads if isinstance(p, ev.StatementAdded)]
    common = set(old).intersection(new)
    return [s for s in new if s not in common], [s for s in old if s not in common]


def describe_short_scope(scope: Scope, grid: Grid, horizon: range) -> str:
    """Return `scope` as a phrase that is no finer than `grid`. `horizon` has the forecast's rows.

    A time range that covers `horizon` is omitted, and so is the date if `horizon` is one day.
    """
    hours, hour_text = sorted(scope.hours), ""
    if hours and hours[-1] - hours[0] == len(hours) - 1:
        hour_text = f"from {hours[0]:02}:00 to {hours[-1] + 1:02}:00"
        hour_text = f"at {hours[0]:02}:00" if len(hours) == 1 else hour_text
    cleared = {"start": None, "end": None, "hours": () if hour_text else scope.hours}
    first = max(horizon[0], grid.find_row(scope.start)) if scope.start else horizon[0]
    stop = min(horizon.stop, grid.find_row(scope.end)) if scope.end else horizon.stop
    is_partial = first < stop and stop - first < len(horizon)
    period = _describe_rows(grid, first, stop, horizon) if is_partial else ""
    return " ".join(filter(None, (scope.model_copy(update=cleared).describe(), hour_text, period)))


def _describe_rows(grid: Grid, first: int, stop: int, horizon: range) -> str:
    start, last, end, *limits = grid.get_wall_times(
        [first, stop - 1, stop, horizon[0], horizon[-1]]
    )
    if grid.unit == "month":
        pattern = "%b %Y" if grid.step % 12 else "%Y"
        return (
            f"in {start:{pattern}}"
            if start == last
            else f"from {start:{pattern}} to {last:{pattern}}"
        )
    first_day, last_day = (f"{moment.day} {moment:%b}" for moment in (start, last))
    if grid.unit == "day" or (start == start.normalize() and end == end.normalize()):
        return f"on {first_day}" if first_day == last_day else f"from {first_day} to {last_day}"
    if end > start.normalize() + timedelta(days=1):
        return f"from {first_day} {start:%H:%M} to {end.day} {end:%b %H:%M}"
    end_time = "24:00" if end == end.normalize() else f"{end:%H:%M}"
    times = f"at {start:%H:%M}" if start == last else f"from {start:%H:%M} to {end_time}"
    return times + f" on {first_day}" * bool(limits[0].date() != limits[1].date())


def _describe_members(members: Weights, task: Task) -> str:
    """Return the supplied forecasts among `members` by name, and the models as `MODELS_NAME`."""
    names = [
        (task.prior_column or "your forecast")
        if name == PRIOR
        else name.removeprefix(COLUMN_PREFIX)
        for name, _ in members
        if name == PRIOR or name.startswith(COLUMN_PREFIX)
    ]
    names += [MODELS_NAME] * (len(names) < len(members))
    return names[0] if len(names) == 1 else f"blend of {', '.join(names[:-1])} and {names[-1]}"


def _format_title(text: str, task: Task) -> str:
    """Return `text` with a capital, unless it begins with a column's name."""
    is_column = text.startswith((*task.supplied_columns, *task.known))
    return text if is_column else text[:1].upper() + text[1:]


def _describe_recipe(recipe: Recipe, task: Task) -> str:
    mixed = (m for a in recipe.adjustments if isinstance(a, Mix) for m in a.members)
    name = _describe_members(tuple(dict((*recipe.base, *mixed)).items()), task)
    if combination := recipe.combination:
        name = "combined forecasts" if combination.is_learnt else "mean of the supplied forecasts"
        name = "your weights" if combination.weights else name
        name += f" and {MODELS_NAME}" * bool(recipe.without_statements().models)
    is_corrected = any(isinstance(a, Correction) for a in recipe.adjustments)
    suffix = ", corrected" * is_corrected + ", with your edits" * bool(recipe.overrides)
    return _format_title(name, task) + suffix


def _describe_model_change(old: Recipe, new: Recipe, task: Task) -> str:
    """Return the name of the difference of two recipes outside their statements, or ""."""
    added = [adjustment for adjustment in new.adjustments if adjustment not in old.adjustments]
    if new.combination != old.combination:
        return _describe_recipe(new.without_statements(), task)
    if new.base != old.base:
        name = _describe_recipe(new.without_statements(), task)
        if len(new.base) == 1 and new.models == (new.base[0][0],):
            return f"{new.models[0]} alone"
        is_reweighted = (
            name == _describe_recipe(old.without_statements(), task) and len(old.base) > 1
        )
        return name + ", reweighted" * is_reweighted
    if added:
        return _format_title(describe_adjustment(added[-1], task), task)
    if new.without_outliers > old.without_outliers:
        return "Without outliers"
    if len(new.without) > len(old.without):
        return f"Without {new.without[-1].reason or 'the abnormal period'}"
    if transforms := [code for code in new.transforms if code not in old.transforms]:
        return f"Adjusted for {transforms[-1].replace('_', ' ')}"
    is_same = new.without_statements() == old.without_statements()
    return "" if is_same else _describe_recipe(new, task)


def describe_adjustment(adjustment: Correction | Mix, task: Task) -> str:
    """Return a short name for `adjustment`, without its models' weights."""
    if isinstance(adjustment, Mix):
        is_single_model = len(adjustment.members) == 1 and adjustment.members[0][0] != PRIOR
        name = adjustment.members[0][0].removeprefix(COLUMN_PREFIX)
        name = name if is_single_model else _describe_members(adjustment.members, task)
        if adjustment.is_learnt:
            return f"Mixed with {name}"
        return f"{adjustment.share:.0%} from {name}"
    scope = adjustment.scope
    if scope.hours and scope == Scope(hours=scope.hours):
        for day_part, hours in DAY_PART_HOURS.items():
            if hours.issuperset(scope.hours):
                return f"{day_part} correction"
    if scope == Scope(weekdays=(5, 6)):
        return "Weekend correction"
    return "Holiday correction" if scope == Scope(holidays=True) else describe_rule(adjustment)


def _describe_statement_change(state: State, parent: Version, version: Version) -> str:
    """Return the name of the statements by which `version` differs from `parent`, or ""."""
    previous = state.events[version.event.id - 2].payload
    if isinstance(previous, ev.ScenarioPlanned) and isinstance(previous.change, Override):
        return f"What if {_describe_statement(state, version, previous.change)}"
    added, removed = _list_statement_changes(state, parent, version)
    if not (statements := added or removed):
        return ""
    text = _describe_statement(state, version, statements[0])
    text += f" and {len(statements) - 1:,} more" * (len(statements) > 1)
    if not added:
        return f"Without “{text}”"
    if version.forecast.standing == "scenario":
        return f"What if {text}"
    return _format_title(text, version.task.payload.task)


def _describe_statement(state: State, version: Version, statement: Statement | WhatIf) -> str:
    if not isinstance(statement, Override | Constraint | Lock | WhatIf):
        return statement.describe()
    task = version.task.payload
    rows = state.load_forecast_arrays(version).rows
    grid = state.blobs.load_dataset(task.dataset).grid
    scope = describe_short_scope(statement.scope, grid, range(rows[0], rows[-1] + 1))
    change = statement.model_copy(update={"scope": Scope(), "reason": ""}).describe()
    if isinstance(statement, Override | WhatIf) and statement.value is None:
        if statement.percent is not None:
            change = f"{statement.percent:+.4g}%"
        elif statement.amount is not None:
            change = "+" * (statement.amount > 0) + format_number(statement.amount)
            change += " in total" * (isinstance(statement, Override) and statement.total)
        if isinstance(statement, WhatIf):
            change = f"{statement.column} {change}"
    return f"{change} {scope}".strip()
