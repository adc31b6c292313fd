"""Computes the plans of one task, each from the longest earlier plan that it continues."""

from collections import deque
from collections.abc import Collection, Hashable

from castclaw_gui.domain.commands import Statement
from castclaw_gui.domain.grid import Rows
from castclaw_gui.domain.planning.products import ProductStatement
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.panel.plan.locked_values import LockedValueLoader
from castclaw_gui.panel.plan.plan import Plan, create_base_plan, list_edits
from castclaw_gui.panel.plan.stored_edits import list_stored_edits, load_stored_edits
from castclaw_gui.panel.products.product_plan import create_planned_panel
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_arrays import load_locations, load_statistical_forecast
from castclaw_gui.project.state import State
from castclaw_gui.query.change_preview import PointForecast

MAX_CACHED_PLAN_COUNT = 4


class Planner:
    """Serves the preview of a change, the change itself and its verification."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self._base: tuple[Hashable, Plan] | None = None
        self._lock_loader = LockedValueLoader(panel)
        self._plans = deque[Plan](maxlen=MAX_CACHED_PLAN_COUNT)

    def compute_plan(
        self, state: State, statements: Collection[Statement], locations: Rows | None = None
    ) -> Plan:
        """Return the plan of `statements` on the statistical forecast at `locations`.

        By default, that is the forecast of the last totals in `state`.
        """
        if locations is None:
            locations = load_locations(state, state.list_events(ev.TotalsComputed)[-1])
        base, edits = self._get_base_plan(state, statements, locations), list_edits(statements)
        locked_values = self._lock_loader.load_values(state, edits)
        start = max(
            (plan for plan in (base, *self._plans) if plan.is_prefix_of(edits, locked_values)),
            key=lambda plan: len(plan.edits),
        )
        if (plan := start.apply_edits(edits[len(start.edits) :], locked_values)) is not start:
            self._plans.append(plan)
        return plan

    def _get_base_plan(
        self, state: State, statements: Collection[Statement], locations: Rows
    ) -> Plan:
        products = tuple(s for s in statements if isinstance(s, ProductStatement))
        stored = tuple((s, s in statements) for s in list_stored_edits(state))
        key = locations.tobytes(), products, stored
        if self._base is None or self._base[0] != key:
            arrays = load_statistical_forecast(state, locations).arrays
            planned_panel = create_planned_panel(self.panel, products)
            stored_edits = load_stored_edits(state, planned_panel, locations, statements)
            plan = create_base_plan(
                self.panel, arrays["point"], arrays["quantiles"], products, stored_edits
            )
            self._base, self._lock_loader = (key, plan), LockedValueLoader(plan.panel)
            self._plans.clear()
        return self._base[1]


def extract_point_forecast(plan: Plan) -> PointForecast:
    """Return the last window of `plan`."""
    evaluator = plan.panel.evaluator
    rows = evaluator.windows.rows[-1]
    values = plan.arrays.point[:, -1, rows >= 0]
    return PointForecast(
        evaluator.unmasked_dataset, plan.panel.task.target, rows[rows >= 0], values
    )
