"""The payloads of the agent's run: model outputs, versions, evidence and decisions."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from castclaw_gui.domain.commands import (
    Abnormal,
    Command,
    Hypothesis,
    QuestionCommand,
    Scenario,
    WhatIf,
)
from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.planning.weather_replay import WeatherReplay
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.question import Question
from castclaw_gui.domain.recipe import Recipe, Weights
from castclaw_gui.domain.rule import Rule
from castclaw_gui.domain.verdict import Verdict
from castclaw_gui.forecasting.environment import Environment
from castclaw_gui.forecasting.problem import Fit
from castclaw_gui.project.events.base import (
    Change,
    Decision,
    Outcome,
    Payload,
    QuestionCategory,
    Severity,
    Standing,
    StopReason,
)
from castclaw_gui.project.events.inputs import FileAdded
from castclaw_gui.system.value import Value


class ModelRun(Payload):
    """Records a model's outputs and fits for one job."""

    kind, stage, usual_label = "model", "Forecast", "model output"
    model: str
    key: str
    arrays: str
    fits: tuple[Fit, ...]
    files: tuple[str, ...]
    """The ONNX files that were trained for it."""
    seconds: float
    environment: Environment | None = None
    """None in format 1."""
    pending_count: int = 0
    """For a member of a panel's ensemble, the number of jobs that were still to run."""


class WindowCountSet(Payload):
    """Records on how many validation windows the models run, until the task's next such event."""

    kind = "windows"
    count: Annotated[int, Field(ge=0, le=10_000)]
    is_partial: bool = False
    """Whether `count` is below the task's default."""


class ModelEmbedded(Payload):
    """A copy of a pretrained model, which the project then runs wherever it is opened."""

    kind, stage, usual_label = "embedding", "Forecast", "user input"
    model: str
    content: str


class ModelFailed(Payload):
    """Records that a model raised an error."""

    kind, stage, usual_label = "failure", "Forecast", "model output"
    model: str


class Forecast(Payload):
    """A version. `text` is the reason for it, or for its rejection."""

    kind, stage, usual_label = "forecast", "Forecast", "model output"
    number: int
    name: str
    recipe: Recipe
    change: Change
    standing: Standing
    """As it was when the version was made."""
    arrays: str
    scores: dict[str, float]
    """On the recent validation windows, which are the same for every version of a task."""
    horizon_error: float | None = None
    """If the horizon holds special periods, the task's metric as it is expected there."""
    verdict: Verdict | None = None
    breaks: tuple[str, ...] = ()
    what_if: WhatIf | None = None
    """The change of a what-if that ran the models at every origin. Later ones have `scenario`."""
    scenario: Scenario | None = Field(default=None, exclude_if=lambda scenario: scenario is None)
    response: Weights = ()
    """In a what-if, the models whose change the whole forecast follows."""
    includes_excluded_rows: bool = False
    """Whether this scenario reads the values of the task's `excluded_rows`."""


class CheckCompleted(Payload):
    """Records a check's finding."""

    kind = "check"
    check: str
    severity: Severity
    facts: dict[str, float]
    actions: tuple[str, ...]
    """What could supply the missing support, with expected gain and cost."""
    key: str = ""
    """The hash of the finding's codes and values; empty in format 1."""


class ActionStarted(Payload):
    """The start of an action. Its cause is the finding, and its results have it as theirs."""

    kind = "action"
    key: str
    gain: float
    cost: float


class AdviceReceived(Payload):
    """Records the language model's advice, and the exchanges that produced it."""

    kind, usual_label = "advice", "model output"
    hypotheses: tuple[Hypothesis, ...] = ()
    exchanges: tuple[LLMExchange, ...]


class ContextRetrieved(Payload):
    """Records retrieved context, such as a country's holidays."""

    kind, usual_label = "context", "retrieved context"
    source: str
    country: str | None = None


class IssuedValues(Value):
    """What the other forecasters gave for the steps of the version `number`, when it was made."""

    number: int
    grid: Grid
    """The grid of the version's rows."""
    naive: tuple[float | None, ...]
    models: tuple[float | None, ...]
    vendors: dict[str, tuple[float | None, ...]]


class AnalysisCompleted(Payload):
    """Records the result of a query, a script or a built-in analysis."""

    kind = "analysis"
    code: str = ""
    """The SQL or Python that gave it. It is kept to be read, and is never run from here."""
    table: tuple[tuple[str | float | None, ...], ...] = ()
    """The first row is the heading."""
    weather_replay: WeatherReplay | None = Field(default=None, exclude_if=lambda v: v is None)
    warnings: tuple[str, ...] = ()
    topic: Literal["", "last forecast", "track record", "change"] = Field(
        default="", exclude_if=lambda topic: not topic
    )
    """The part of an update's review that it is."""
    issued: tuple[IssuedValues, ...] = Field(default=(), exclude_if=lambda issued: not issued)
    """Those of each forecast that is scored for the first time, to save loading its dataset."""


class LibraryItemRetrieved(Payload):
    """Records a retrieved passage, skill or past run."""

    kind, usual_label = "recall", "retrieved context"
    source: str
    written: date | None = None
    rule: Rule | None = None
    """What it suggests."""
    helped: bool = True


class HypothesisTested(Payload):
    """Records the outcome of testing a hypothesis or an abnormal period."""

    kind = "hypothesis"
    statement: Annotated[Hypothesis | Abnormal, Field(discriminator="kind")]
    outcome: Outcome
    version: int | None


class PendingChange(Value):
    """The preview of one change that awaits confirmation."""

    text: str
    step_count: int
    series_count: int
    total_change: float | None
    """In the target's units; None where only a run can tell."""
    source: str = ""
    """The passage of a briefing from which it was read."""


class QuestionAsked(Payload):
    """Records a question to the analyst, and the commands that depend on the answer."""

    kind, stage = "question", "Decision"
    about: QuestionCategory
    question: Question
    commands: tuple[tuple[Command, ...], ...] = ()
    """What each choice does, for a question about the run."""
    waiting: tuple[str, tuple[Command, ...]] = ("", ())
    """The message and commands that came with a file, and wait until it can be read."""
    topic: str = ""
    """A question about the run is asked once for each topic, however its figures change."""
    remaining_files: tuple[FileAdded, ...] = ()
    """The request's later files, which are read after the answer."""
    pending: tuple[PendingChange, ...] = ()
    """The previews of the commands that the first choice applies."""
    doubts: tuple[str, ...] = ()
    """Why the commands that wait for a definition need confirmation once it is given."""


class ReplySent(Payload):
    """Records an answer or a notice to the analyst."""

    kind, stage = "reply", "Decision"
    evidence: tuple[int, ...] = ()
    exchanges: tuple[LLMExchange, ...] = ()
    question: QuestionCommand | None = None
    """The question that it answers."""


class QueryAnswered(Payload):
    """Records a query and its result. `text` gives the main figures."""

    kind, stage = "answer", "Evidence"
    query: Query
    interpretation: str
    """How the query was read."""
    content: str
    """The result's table, as JSON."""
    is_intermediate: bool = False
    """Whether the language model ran it, as a step towards a reply."""


class RunStopped(Payload):
    """Records a run's decision and why it ended."""

    kind, stage = "stop", "Decision"
    decision: Decision
    stop: StopReason
    summary: str = ""
    """The critic's view of how far to trust the forecast."""
    expected_error: float | None = None
    warnings: tuple[str, ...] = ()
    questions: tuple[int, ...] = ()


class HeldOutScored(Payload):
    """The final recipe on windows that the run never saw."""

    kind, stage = "score", "Decision"
    recipe: Recipe
    arrays: str
    scores: dict[str, float]
