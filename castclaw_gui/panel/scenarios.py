"""Scenarios among many series: a one-off event, or other values of a known column."""

from dataclasses import dataclass, replace

import numpy as np

from castclaw_gui.agent.checks.finding import create_question
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.steps.model_execution import evaluate_recipe
from castclaw_gui.agent.steps.publishing import publish_version
from castclaw_gui.agent.what_if import load_scenario_file
from castclaw_gui.domain.arrays import Arrays, pack_arrays
from castclaw_gui.domain.commands import Adopt, Hypothesis, Override, Scenario, Withdraw
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.evaluator import Evaluator
from castclaw_gui.panel import totals
from castclaw_gui.panel.effects import ForecastEffects
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.plan.plan import Plan, compute_plan
from castclaw_gui.panel.plan.planner import Planner, extract_point_forecast
from castclaw_gui.panel.plan.storage import add_up_plan
from castclaw_gui.panel.plan.stored_edits import list_stored_edits
from castclaw_gui.project import events as ev
from castclaw_gui.project.plan_arrays import PlanArrays, encode_plan
from castclaw_gui.project.series_arrays import load_locations
from castclaw_gui.project.series_results import SeriesResults, load_series_results
from castclaw_gui.project.state import State
from castclaw_gui.project.versions import Version
from castclaw_gui.query.change_preview import Movement
from castclaw_gui.query.selection import select_series
from castclaw_gui.system.errors import InvalidInputError

MAX_ADOPTED_OVERRIDE_COUNT = 2000


@dataclass(frozen=True, eq=False)
class ScenarioPlan:
    """The plan under `change`, beside the `active` results."""

    change: Scenario | Override
    active: SeriesResults
    plan: Plan
    arrays: PlanArrays
    """The arrays of `plan`, with event ids as their marks."""
    factors: Arrays
    """For a what-if, the `arrays` of `ScenarioPlanned`; otherwise empty."""

    @property
    def movement(self) -> Movement:
        """The difference from the active forecast."""
        after = extract_point_forecast(self.plan)
        return Movement(replace(after, values=self.active.final), after.values)

    def create_evaluator(self, panel: Panel) -> Evaluator:
        """Return the evaluator of the scenario's total. `panel` has no series of new products."""
        state = self.active.state
        locations = load_locations(state, self.active.totals)
        return add_up_plan(state, panel, self.plan.panel, locations, self.arrays)[0]


def convert_to_override(event: Hypothesis) -> Override:
    """Return the override that adopts the one-off `event`."""
    sign = 1 if event.direction == "higher" else -1
    percent, amount = (size and sign * size for size in (event.percent, event.amount))
    return Override(scope=event.scope, percent=percent, amount=amount, reason=event.text)


def compute_event_scenario(
    state: State, planner: Planner, override: Override, event_id: int
) -> ScenarioPlan:
    """Return the active plan followed by `override`, whose cells get the mark `event_id`."""
    active, statements = load_series_results(state), state.statements | {override: event_id}
    assert active
    plan = planner.compute_plan(state, statements)
    return ScenarioPlan(override, active, plan, plan.get_stored_arrays(statements), {})


def compute_what_if(state: State, effects: ForecastEffects, change: Scenario) -> ScenarioPlan:
    """Return the plan that the statements in force make of the forecast under `change`."""
    active, panel = load_series_results(state), effects.inputs.panel
    assert active
    table = load_scenario_file(state, change, panel.evaluator.unmasked_dataset)
    factors = effects.compute_horizon_factors(effects.apply_scenario(change, table))
    ratios = factors / effects.compute_horizon_factors(effects.known)
    point, quantiles = (active.stored.arrays[name].copy() for name in ("point", "quantiles"))
    for values in (point[:, -1], *np.moveaxis(quantiles[:, -1], -1, 0)):
        changed = values + (values + effects.estimate.offsets) * (ratios - 1)
        np.copyto(values, np.minimum(changed, panel.task.ceiling or np.inf), where=ratios != 1)
    plan = compute_plan(panel, point, quantiles, state)
    arrays = plan.get_stored_arrays(state.statements)
    return ScenarioPlan(change, active, plan, arrays, {"factors": factors})


def publish_event_scenarios(run: Run) -> Steps[None]:
    """Publish a scenario for each one-off event that has none yet, and ask whether to adopt it."""
    state = run.state
    published_ids = {e.cause for e in state.list_events(ev.ReplySent, state.fresh_start_id)}
    for statement, event_id in state.statements.items():
        if (
            isinstance(statement, Hypothesis)
            and statement.is_one_off
            and event_id not in published_ids
            and convert_to_override(statement) not in state.statements
        ):
            yield from _publish_event(run, statement, event_id)


def _publish_event(run: Run, event: Hypothesis, cause: int) -> Steps[None]:
    planner = Planner(Panel(run.evaluator.task, run.evaluator))
    scenario = compute_event_scenario(run.state, planner, convert_to_override(event), cause)
    if not scenario.movement.changed_mask.any():
        text = f"{event.describe()} would change no value of the present forecast."
        yield from run.record_event(ev.ReplySent(title="Note", text=text), cause)
        return
    reason = f"What {event.describe()} would mean: {scenario.movement.describe()}"
    version = yield from _publish_scenario(run, planner.panel, scenario, reason, cause)
    number = version.payload.number
    question = create_question(
        f"It stands beside the forecast as v{number}. If you adopt it, it is recorded as your own"
        " change. Do you want to?",
        {f"Adopt v{number}": (Adopt(version=number),), "Withdraw it": (Withdraw(what=event),)},
    )
    run.record.add_event(ev.ReplySent(title="Scenario", text=reason, evidence=(version.id,)), cause)
    yield from run.record_event(question, version.id)


def publish_what_if(
    run: Run, scenario: Scenario, cause: int
) -> Steps[tuple[ev.Event[ev.Forecast] | None, str]]:
    """Record the panel's forecast under `scenario`, and return its version and the reply.

    An unnamed scenario that moves nothing gets no version.
    """
    state, panel = run.state, Panel(run.evaluator.task, run.evaluator)
    if list_stored_edits(state):
        raise InvalidInputError(
            "An earlier release stored this forecast with its overrides and constraints inside each"
            " series, so a what-if cannot keep them apart. Update the project first."
        )
    effects = ForecastEffects.from_state(panel, state)
    text = f"The forecast with {scenario.describe()}: "
    if not (scenario.name or any(change.column in effects.known for change in scenario.changes)):
        descriptions = (effects.describe_column(change.column) for change in scenario.changes)
        return None, f"{text}{' '.join(descriptions)} So there is no scenario."
    plan = compute_what_if(state, effects, scenario)
    text += plan.movement.describe()
    if not (scenario.name or plan.movement.changed_mask.any()):
        return None, text
    for change in scenario.changes:
        members = select_series(panel.parts, change.scope)
        text += f" {effects.describe_column(change.column, members)}"
        if change.column in effects.known and effects.is_extrapolation(change):
            text += " No series has had such a value, so this is an extrapolation."
    version = yield from _publish_scenario(run, panel, plan, text, cause)
    return version, f"{text} It stands beside the forecast as v{version.payload.number}."


def _publish_scenario(
    run: Run, panel: Panel, scenario: ScenarioPlan, reason: str, cause: int
) -> Steps[ev.Event[ev.Forecast]]:
    run = replace(run, evaluator=scenario.create_evaluator(panel))
    # Any event that the evaluation records must precede the adjacent pair below.
    yield from evaluate_recipe(run, totals.TOTAL_RECIPE, cause)
    planned = ev.ScenarioPlanned(
        title="Applied the scenario to each series",
        change=scenario.change,
        content=run.record.store_blob(encode_plan(scenario.arrays, scenario.active.plan)),
        arrays=run.record.store_blob(pack_arrays(scenario.factors)) if scenario.factors else None,
    )
    run.record.add_event(planned, cause)
    what_if = scenario.change if isinstance(scenario.change, Scenario) else None
    kind: ev.Change = "what if" if what_if else "override"
    return (
        yield from publish_version(
            run, totals.TOTAL_RECIPE, kind, reason, cause, "scenario", scenario=what_if
        )
    )


def list_adopting_overrides(state: State, version: Version) -> list[Override]:
    """Return the overrides that give the cells that the what-if `version` moved its values.

    Each sets the total of one series over consecutive steps that moved by the same factor. Unlike a
    percentage, that does not count twice once an update brings the changed column.
    """
    results = load_series_results(state, version)
    active = load_series_results(state.get_state_at(version.event.id))
    assert results and results.scenario and active
    before, after = active.final, results.final
    rows, parts = results.rows[-1, : after.shape[1]], results.parts
    starts, ends = (results.dataset.grid.get_wall_times(rows + i).to_pydatetime() for i in (0, 1))
    is_changed = ~np.isclose(after, before, 1e-9, 0)
    ratios = after / np.where(is_changed & (before > 0), before, np.nan)
    is_joined = np.isclose(ratios[:, 1:], ratios[:, :-1], 1e-9, 0)
    series, first_steps = np.nonzero(is_changed & ~np.pad(is_joined, ((0, 0), (1, 0))))
    last_steps = np.nonzero(is_changed & ~np.pad(is_joined, ((0, 0), (0, 1))))[1]
    if len(series) > MAX_ADOPTED_OVERRIDE_COUNT:
        raise InvalidInputError(
            f"Adopting {version.id} would take {len(series):,} overrides, and the limit is"
            f" {MAX_ADOPTED_OVERRIDE_COUNT:,}. Put the new values in the file and update instead."
        )
    reason = f"{version.id}: {results.scenario.change.describe()}"
    return [
        Override(
            scope=Scope(
                keys=tuple((key, (v,)) for key, v in zip(parts.by, parts.keys[index], strict=True)),
                start=starts[first],
                end=ends[last],
            ),
            value=after[index, first : last + 1].sum(),
            total=bool(last > first),
            reason=reason,
        )
        for index, first, last in zip(series, first_steps, last_steps, strict=True)
    ]
