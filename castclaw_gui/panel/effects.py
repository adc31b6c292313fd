"""The effects of a panel's known columns on its forecast, as they are and under a what-if."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.agent.what_if import change_values
from castclaw_gui.domain.arrays import Arrays, pack_arrays
from castclaw_gui.domain.commands import Scenario, WhatIf
from castclaw_gui.domain.dataset import Dataset, Floats, take_rows
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.grid import Mask
from castclaw_gui.forecasting.panel_effects.estimation import PanelEffects
from castclaw_gui.forecasting.panel_effects.known_columns import ColumnTerm, PanelColumn
from castclaw_gui.panel.ensemble.inputs import EnsembleInputs, create_ensemble_inputs
from castclaw_gui.panel.panel_task import Panel
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError

EXTRAPOLATION_MARGIN = 0.2
"""As a share of the range of a column's past values."""


@dataclass(frozen=True, eq=False)
class ForecastEffects:
    """The effects at the origin of a panel's forecast."""

    inputs: EnsembleInputs

    @classmethod
    def from_state(cls, panel: Panel, state: State) -> ForecastEffects:
        """Return the effects on `panel`, given the statements in force in `state`."""
        return cls(create_ensemble_inputs(panel, state))

    @property
    def origin(self) -> int:
        """The origin of the last window."""
        return int(self.inputs.windows.origins[-1])

    @cached_property
    def estimate(self) -> PanelEffects:
        """The estimate that the ensemble uses at `origin`."""
        table = replace(self.inputs.table, origins=self.inputs.windows.origins[-1:])
        return table.effects[self.origin]

    @cached_property
    def known(self) -> dict[str, PanelColumn]:
        """The columns with an effect, with the values to which the forecast responds."""
        known = self.estimate.get_known(self.origin)
        if self.inputs.panel.task.ensemble:
            return known
        # A series that is run on its own cannot respond to a column that it never saw vary.
        is_varying = {n: np.ptp(c.values[:, : self.origin], axis=1) > 0 for n, c in known.items()}
        return {
            name: replace(c, values=np.where(is_varying[name][:, None], c.values, c.reference))
            for name, c in known.items()
        }

    def compute_arrays(self) -> Arrays:
        """Return the arrays of `EffectsEstimated`."""
        past_factors = self._compute_factors(self.known, slice(0, self.origin))
        return {
            "factors": self.compute_horizon_factors(self.known),
            "past_factors": past_factors.astype(np.float32),
            "offsets": self.estimate.offsets[:, 0],
        }

    def compute_horizon_factors(self, known: dict[str, PanelColumn]) -> Floats:
        """Return the factor that the columns `known` give, as series by the forecast's steps."""
        rows = np.maximum(self.inputs.windows.rows[-1], self.origin)
        factors = self._compute_factors(known, slice(self.origin, int(rows.max()) + 1))
        return factors[:, rows - self.origin]

    def _compute_factors(self, known: dict[str, PanelColumn], rows: slice) -> Floats:
        # The factors of a running total apply to its increments, not to its values.
        factors = self.estimate.compute_column_factors(known, rows)
        return np.where(self.inputs.is_cumulative[:, None], 1.0, factors)

    def apply_scenario(self, scenario: Scenario, table: Dataset | None) -> dict[str, PanelColumn]:
        """Return `known` under `scenario`, whose file has the values `table`."""
        known, rows = dict(self.known), self.inputs.windows.rows[-1]
        rows = rows[rows >= 0]
        for name in known.keys() & table.columns if table else ():
            assert table
            new = take_rows(table.get_series_values(name), rows)
            values = np.broadcast_to(known[name].values, (len(new), known[name].values.shape[1]))
            values = values.copy()
            values[:, rows] = np.where(np.isnan(new), values[:, rows], new)
            known[name] = replace(known[name], values=values)
        for change in scenario.changes:
            if change.column in known:
                known = self.change_column(change, known)
        return known

    def change_column(
        self, change: WhatIf, known: dict[str, PanelColumn]
    ) -> dict[str, PanelColumn]:
        """Return `known` under `change`. Raise `InvalidInputError` for a price of 0 or less."""
        name, rows = change.column, self.inputs.windows.rows[-1]
        column = known[name]
        series, steps = np.nonzero(self.inputs.get_scope_mask(change.scope)[:, -1] & (rows >= 0))
        shape = len(self.estimate.offsets), column.values.shape[1]
        cells, values = (series, rows[steps]), np.broadcast_to(column.values, shape).copy()
        is_unchanged = column is self.known[name]
        source = self.estimate.get_known(self.origin)[name] if is_unchanged else column
        old = np.broadcast_to(source.values, shape)[cells]
        values[cells] = new = change_values(change, old)
        if column.kind == "elastic" and np.any((new <= 0) & (old > 0)):
            raise InvalidInputError(
                f"{name} would fall to {format_number(np.nanmin(new))}, but its effect is an"
                " elasticity, which needs values above 0."
            )
        return known | {name: replace(column, values=values)}

    def is_extrapolation(self, change: WhatIf) -> bool:
        """Return whether `change` gives a value well beyond the past values of all series."""
        column = self.change_column(change, self.known)[change.column]
        term, original = ColumnTerm(column.name), self.known[column.name]
        values, original_values = term.evaluate(column), term.evaluate(original)
        new, history = values[values != original_values], original_values[:, : self.origin]
        margin = EXTRAPOLATION_MARGIN * np.ptp(history)
        return bool(np.any((new < history.min() - margin) | (new > history.max() + margin)))

    def describe_column(self, name: str, members: Mask | slice = slice(None)) -> str:
        """Return a sentence with the effect of the column `name` on the median of `members`."""
        if (column := self.estimate.known.get(name)) is None:
            return f"{name} has no measurable effect."
        coefficients = self.estimate.coefficients
        if column.kind == "elastic":
            elasticity = np.median(coefficients[ColumnTerm(name)][members])
            return f"{name} has an elasticity of {elasticity:.2f} in the median series."
        values, phrase = column.reference + 1, "1 above its usual value"
        if column.kind == "event":
            size = np.quantile(column.values[column.values != 0], 0.5, method="lower")
            values, phrase = column.reference + size, f"at {format_number(size)}"
        terms = [term for term in coefficients if term.column == name]
        effects = sum(coefficients[t] * t.evaluate(replace(column, values=values)) for t in terms)
        change = np.expm1(np.median(np.asarray(effects)[members]))
        return f"{name} {phrase} changes the median series by {change:+.1%}."


def ensure_effects(run: Run, panel: Panel, cause: int) -> Steps[None]:
    """Record the known columns' factors, unless the statistical forecast already has them."""
    state, names = run.state, (*panel.task.known, *panel.task.calendar_columns)
    if names and state.get_last_id(ev.EffectsEstimated) < state.get_last_id(ev.SeriesChecked):
        effects = ForecastEffects.from_state(panel, state)
        event = ev.EffectsEstimated(
            title="Baseline and uplift",
            text=" ".join(map(effects.describe_column, names)),
            arrays=run.record.store_blob(pack_arrays(effects.compute_arrays())),
        )
        yield from run.record_event(event, cause)
