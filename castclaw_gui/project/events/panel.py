"""The payloads of a run on many series."""

from typing import Annotated

from pydantic import Field

from castclaw_gui.domain.commands import (
    Hypothesis,
    Override,
    Scenario,
    WhatIf,
)
from castclaw_gui.domain.planning.ensemble_recipe import EnsembleRecipe, MemberScore
from castclaw_gui.domain.planning.series_causes import ExceptionCause, SeriesCause
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.forecasting.environment import Environment
from castclaw_gui.project.events.base import AnyStatement, Decision, Payload
from castclaw_gui.project.events.run import QuestionAsked
from castclaw_gui.system.value import Value


class SeriesInstructions(Value):
    """The statements and shared corrections that apply to one series of a panel."""

    series: int
    statements: tuple[AnyStatement, ...] = ()
    shared: tuple[tuple[Correction, Verdict], ...] = ()
    """Corrections that passed the gate on all short series together."""


class SeriesOutcome(Value):
    """The result of the run of one series of a panel."""

    key: str
    """The hash of the task and the orders."""
    orders: SeriesInstructions
    decision: Decision = "keep"
    name: str = ""
    expected_error: float | None = None
    warnings: tuple[str, ...] = ()
    questions: dict[str, QuestionAsked] = Field(default_factory=dict)
    """By the check that raised each."""
    cause: SeriesCause | None = None
    """In an ensemble, why the series deserves a review."""
    cause_size: float | None = None
    """The signed ratio that goes with `cause`: 0.4 means 40% above."""
    absolute_error: float | None = None
    """In an ensemble, the expected sum of absolute errors over the horizon."""


class SeriesChecked(Payload):
    """Records the runs of a batch of series."""

    kind, stage, usual_label = "series", "Forecast", "model output"
    outcomes: tuple[SeriesOutcome, ...]
    arrays: str
    content: str
    """The events of each series' own run, as JSON compressed with zlib."""
    left: int
    outputs: str | None = None
    """The blob of the model outputs that each series' recipe uses; None in format 1."""
    environment: Environment | None = None


class PooledCorrectionTested(Payload):
    """Records the gate's verdict on a correction that was tested across series."""

    kind = "pooling"
    belief: Hypothesis | None
    correction: Correction
    verdict: Verdict


class PlanComputed(Payload):
    """Records what the statements did to a panel's statistical forecast. It causes the totals."""

    kind, stage = "plan", "Forecast"
    content: str
    """The cells that differ from `base`, as `project.plan_arrays` encodes them."""
    base: int | None = None
    """The id of an earlier plan of the same statistical forecast; None for that forecast itself."""


class EnsembleRevisionTested(Payload):
    """Records the gate's verdict on other weights, or on a reconciliation, across series."""

    kind = "ensemble test"
    revision: EnsembleRecipe
    verdict: Verdict


class EnsembleBuilt(Payload):
    """Records how a panel's statistical forecast was made. Its `SeriesChecked` events cite it."""

    kind, stage = "ensemble", "Forecast"
    key: str
    """The hash of the task, its abnormal periods and its hypotheses."""
    runs: tuple[int, ...]
    """The ids of the members' `ModelRun` events."""
    aggregate_runs: tuple[int, ...] = ()
    """Like `runs`, for the aggregates of a hierarchy."""
    recipe: EnsembleRecipe
    leaderboard: tuple[MemberScore, ...]


class EffectsEstimated(Payload):
    """Records the factors by which known columns move a panel's statistical forecast."""

    kind, stage = "effects", "Forecast"
    arrays: str


class ScenarioPlanned(Payload):
    """Records each series' numbers in the scenario version that the next event publishes."""

    kind, stage = "scenario plan", "Forecast"
    change: Annotated[WhatIf | Scenario | Override, Field(discriminator="kind")]
    content: str
    """The cells that differ from the active plan, as `project.plan_arrays` encodes them."""
    arrays: str | None = None
    """For a what-if, the arrays that replace those of `EffectsEstimated`."""


class TotalsComputed(Payload):
    """Records a panel's group totals, and the location of each series' outcome."""

    kind, stage = "total", "Forecast"
    arrays: str


class ExceptionsReviewed(Payload):
    """Records that exceptions were marked as reviewed, or are open again."""

    kind, stage, usual_label = "review", "Decision", "user input"
    causes: tuple[tuple[tuple[str, ...], ExceptionCause], ...]
    """The key of each series, with the cause of its exception."""
    is_reviewed: bool = True
