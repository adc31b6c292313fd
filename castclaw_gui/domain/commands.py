"""The commands that chat messages, widgets and command-line options are converted to."""

from datetime import date, datetime, time
from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import Field, NaiveDatetime, PositiveInt

from castclaw_gui.domain.operations import (
    Blend,
    DefineBlock,
    Export,
    NameVersion,
    Operation,
    describe_block,
)
from castclaw_gui.domain.planning.cycle import ReviewExceptions
from castclaw_gui.domain.planning.export_layout import SaveLayout
from castclaw_gui.domain.planning.lock import Lock
from castclaw_gui.domain.planning.products import ProductStatement
from castclaw_gui.domain.query import Query
from castclaw_gui.domain.scope import Scope
from castclaw_gui.domain.value_edit import ValueEdit
from castclaw_gui.system.value import Value

Metric = Literal["mae", "mse", "rmse", "mase", "wape", "smape", "mape", "pinball"]
Granularity = Literal["hour", "day", "week", "month", "quarter", "year"]
CheckName = Literal[
    "data",
    "profile",
    "recent",
    "residuals",
    "constraints",
    "context",
    "disagreement",
    "coverage",
    "similar",
    "models",
]


class TaskCommand(Value):
    """Sets or corrects the task. A field that is None is unchanged. Lengths are in steps."""

    kind: Literal["task"] = "task"
    target: str | None = None
    horizon: int | None = None
    gap: int | None = None
    lookback: int | None = None
    issued_at: time | None = None
    """Forecasts are made at this local time for the next local day; sets horizon and gap."""
    granularity: Granularity | None = None
    """Forecast coarser periods than the file has. Lengths are then in steps of these."""
    aggregate: Literal["sum", "mean"] | None = None
    known: tuple[str, ...] | None = None
    past: tuple[str, ...] | None = None
    unused: tuple[str, ...] | None = None
    """Columns that are not to be proposed as covariates."""
    metric: Metric | None = None
    quantiles: tuple[float, ...] | None = None
    """Levels in percent to give besides the deciles."""
    split: tuple[float, float, float] | None = None
    budget: int | None = None
    validation_windows: int | None = None
    models: tuple[str, ...] | None = None
    """Models, or the families `statistical`, `ml`, `foundation`, `neural` and `prior`."""
    prior_column: str | None = None
    """The column of the first supplied forecast."""
    other_priors: tuple[str, ...] | None = None
    """The columns of further supplied forecasts."""
    added_priors: tuple[str, ...] | None = None
    """Columns that join the supplied forecasts. `unused` removes one."""
    reference: str | None = None
    """The column of a budget or plan. It is compared with, and never enters a model."""
    country: str | None = None
    """The ISO code of the public holidays to use, or "none"."""
    calendars: tuple[str, ...] | None = None
    """Calendars of the library whose events the models are told of."""
    floor: bool | None = None
    """Whether the forecast is kept from going below zero."""
    ceiling: bool | None = None
    """Whether the target is a percentage or a share, which is kept from exceeding 100 or 1."""
    cumulative: bool | None = None
    """Whether the target is a running total, which is kept from ever falling."""
    closed: bool | None = None
    """Whether regularly closed hours, weekdays and seasons are forecast as closed."""
    returning: bool | None = None
    """Among many series, whether those that stopped selling are forecast as if they came back."""
    windows: int | None = None
    """How many windows at the end of the data are held out for a backtest."""
    stride: int | None = None
    outputs: tuple[Literal["csv", "pdf", "xlsx"], ...] | None = None
    local_days: bool | None = None
    """Whether `horizon` was given in days or weeks, which a clock change lengthens or shortens."""
    value_edits: tuple[ValueEdit, ...] | None = None
    """Decisions on historical values. They are appended to the earlier ones."""
    unset: tuple[str, ...] | None = None
    """Fields that go back to being proposed."""

    @property
    def supplied_columns(self) -> tuple[str, ...]:
        """The columns of the supplied forecasts that it sets, in order."""
        return tuple(filter(None, (self.prior_column, *(self.other_priors or ()))))


class Constraint(Value):
    """A hard requirement on the periods in its scope."""

    kind: Literal["constraint"] = "constraint"
    min: float | None = None
    max: float | None = None
    min_column: str | None = None
    max_column: str | None = None
    whole: bool = False
    nondecreasing: bool = False
    """Whether no step may be below the step before it, or below the last actual."""
    max_step: float | None = None
    total_min: float | None = None
    total_max: float | None = None
    per: Literal["horizon", "day", "week", "month"] = "horizon"
    """The period over which a total is taken."""
    scope: Scope = Scope()

    def describe(self) -> str:
        """Return the limits and the scope as a phrase."""
        per = "over the horizon" if self.per == "horizon" else f"per {self.per}"
        limits = (
            ("at least {:,.10g}", self.min),
            ("at most {:,.10g}", self.max),
            ("at least {}", self.min_column),
            ("at most {}", self.max_column),
            ("whole numbers", self.whole or None),
            ("never falling", self.nondecreasing or None),
            ("steps of at most {:,.10g}", self.max_step),
            ("a total of at least {:,.10g} " + per, self.total_min),
            ("a total of at most {:,.10g} " + per, self.total_max),
        )
        description = " and ".join(
            text.format(value) for text, value in limits if value is not None
        )
        return f"{description} {self.scope.describe()}".strip()


class Hypothesis(Value):
    """A claim that actuals differ from the forecast in `scope`. It is tested, not applied."""

    kind: Literal["hypothesis"] = "hypothesis"
    text: str
    scope: Scope = Scope()
    """With an end, the hypothesis is time-limited and expires then."""
    direction: Literal["higher", "lower"] | None = None
    percent: float | None = None
    amount: float | None = None
    """Like `percent`, a size without a sign."""

    @property
    def is_one_off(self) -> bool:
        """Whether it states an event: a change of a given size that ends."""
        return bool(self.scope.end and self.direction and (self.percent or self.amount))

    def describe(self) -> str:
        """Return `text` in quotation marks."""
        return f"“{self.text}”"


class Override(Value):
    """A manual change of the forecast: to `value`, or by a signed `percent` or `amount`."""

    kind: Literal["override"] = "override"
    scope: Scope
    value: float | None = None
    percent: float | None = None
    amount: float | None = None
    reason: str = ""
    total: bool = False
    """Whether `value` or `amount` refers to the sum over the scope instead of to each step."""
    reference_day: date | None = None
    """Instead of a size, the past local day whose curve, scaled to the recent level, is used."""
    mean: bool = False
    """Whether `value` refers to the mean over the scope."""
    column: str | None = None
    """Instead of a size, the column whose values are used."""
    weight: Annotated[float, Field(gt=0, le=1)] = 1
    """The share of `column`; the forecast has the rest."""
    multiple: Annotated[float, Field(gt=0)] | None = None
    """Instead of a size, the number to whose nearest multiple each value is rounded."""
    occurrence: int = Field(default=0, exclude_if=lambda occurrence: not occurrence)
    """Among many series, the number of equal statements that were in force when it was made."""

    def describe(self) -> str:
        """Return the change, the scope and the reason as a phrase."""
        if self.reference_day is not None:
            change = f"modelled on {self.reference_day:%a %Y-%m-%d}"
        elif self.column is not None:
            share = f"{self.weight:.0%} " * (self.weight < 1)
            change = f"taken {share}from {self.column}"
        elif self.multiple is not None:
            change = f"rounded to the nearest {self.multiple:,.10g}"
        elif self.value is not None:
            change = f"set to {self.value:,.10g}"
        elif self.percent is not None:
            change = f"changed by {self.percent:+.4g}%"
        else:
            change = f"changed by {self.amount or 0:+,.6g}"
        change += " in total" * self.total + " on average" * self.mean
        return f"{change} {self.scope.describe()}".strip() + _format_reason(self.reason)


class Abnormal(Value):
    """Marks past periods as unrepresentative. Excluding them is a revision, and is tested."""

    kind: Literal["abnormal"] = "abnormal"
    start: NaiveDatetime
    end: NaiveDatetime
    reason: str = ""
    recurrence: tuple[PositiveInt, PositiveInt] | None = None
    """In hours, the length of each occurrence and the interval from one start to the next."""

    def describe(self) -> str:
        """Return the time range, any recurrence and the reason as a phrase."""
        text = Scope(start=self.start, end=self.end).describe()
        if self.recurrence:
            text += ", for {} hours in every {}".format(*self.recurrence)
        return text + _format_reason(self.reason)


def _format_reason(reason: str) -> str:
    return f" ({reason})" if reason else ""


class CheckCommand(Value):
    """Requests one check, or all checks, of the active forecast."""

    kind: Literal["check"] = "check"
    check: CheckName | None = None
    """None runs every check. `models` tries models that have not run yet."""
    period: datetime | None = None
    """For `similar`: the start of the past period to compare with."""
    models: tuple[str, ...] = ()


class QuestionCommand(Value):
    """A read-only question about the project, classified by `topic`."""

    kind: Literal["question"] = "question"
    text: str
    topic: Literal["version", "accuracy", "drivers", "decision", "data", "chance", "other"] = (
        "other"
    )
    version: int | None = None
    scope: Scope = Scope()
    above: float | None = None
    below: float | None = None
    """Like `above`, the threshold of a `chance` question."""


class Withdraw(Value):
    """Removes a constraint, hypothesis, override or abnormal period that is in force."""

    kind: Literal["withdraw"] = "withdraw"
    what: Annotated[
        Lock | ProductStatement | Constraint | Hypothesis | Override | Abnormal,
        Field(discriminator="kind"),
    ]


class Adopt(Value):
    """Converts a scenario to an override."""

    kind: Literal["adopt"] = "adopt"
    version: int | None = None
    """None means the latest scenario."""


class WhatIf(Value):
    """Varies a known covariate: to `value`, or by a signed `percent` or `amount`."""

    kind: Literal["what_if"] = "what_if"
    column: str
    value: float | None = None
    percent: float | None = None
    amount: float | None = None
    scope: Scope = Scope()

    def describe(self) -> str:
        """Return the column, the change and the scope as a phrase."""
        change = Override(
            scope=self.scope, value=self.value, percent=self.percent, amount=self.amount
        )
        return f"{self.column} {change.describe()}"


class Scenario(Value):
    """Varies several known covariates at once: a file's values first, then `changes` in order."""

    kind: Literal["scenario"] = "scenario"
    name: str = ""
    """A named scenario is evaluated again whenever the forecast changes."""
    changes: tuple[WhatIf, ...] = ()
    file_name: str = ""
    dataset: str | None = None
    """The blob of the file's covariates, under the data's column names."""

    def describe(self) -> str:
        """Return the file and the changes as a phrase."""
        parts = [f"the values of {self.file_name}"] * bool(self.file_name)
        return " and ".join([*parts, *(change.describe() for change in self.changes)])


class RemoveScenario(Value):
    """Removes the named scenario."""

    kind: Literal["remove_scenario"] = "remove_scenario"
    name: str


class CompareScenarios(Value):
    """Lists the scenarios, each with its difference from the forecast."""

    kind: Literal["compare_scenarios"] = "compare_scenarios"


class ReplayWeather(Value):
    """Replays each past year's weather for the year ahead, for its peak and its energy."""

    kind: Literal["replay_weather"] = "replay_weather"


class Search(Value):
    """Searches the library for `query` or, if `web` is set, the user's search server."""

    kind: Literal["search"] = "search"
    query: str
    web: bool = False


class SqlCommand(Value):
    """Runs the read-only statement `sql` against the project."""

    kind: Literal["query"] = "query"
    sql: str


class SetEncoding(Value):
    """Reads a stored file again in another text encoding. With none, offers previews."""

    kind: Literal["encoding"] = "encoding"
    encoding: str | None = None
    file: str | None = None
    """Words from the file's name."""


class Submit(Value):
    """Marks the active version as the one that was used, so that it is scored later."""

    kind: Literal["submit"] = "submit"


class Undo(Value):
    """Reverts the analyst's latest change to the task or the statements."""

    kind: Literal["undo"] = "undo"


class Keep(Value):
    """Resolves an escalation: the analyst accepts the active forecast."""

    kind: Literal["keep"] = "keep"


class Stop(Value):
    """Stops the agent's run."""

    kind: Literal["stop"] = "stop"


Statement = ProductStatement | Constraint | Hypothesis | Override | Lock | Abnormal
"""The commands that stay in force until they are withdrawn."""

MutatingCommand = TaskCommand | Statement | Withdraw | Adopt | Undo | SetEncoding | Blend
"""The commands that can change the task or the numbers."""

Command = Annotated[
    TaskCommand
    | Statement
    | CheckCommand
    | QuestionCommand
    | Query
    | Withdraw
    | Adopt
    | WhatIf
    | Scenario
    | RemoveScenario
    | CompareScenarios
    | ReplayWeather
    | Search
    | SqlCommand
    | SetEncoding
    | Submit
    | Undo
    | Keep
    | Stop
    | Operation,
    Field(discriminator="kind"),
]


def describe_command(command: Command) -> str:
    """Return `command` as the text that is echoed to the analyst."""
    if isinstance(command, Statement | WhatIf):
        return f"{command.kind.replace('_', ' ')}: {command.describe()}"
    if isinstance(command, Scenario):
        return f"scenario{f' “{command.name}”' * bool(command.name)}: {command.describe()}"
    if isinstance(command, CompareScenarios | ReplayWeather):
        return command.kind.replace("_", " ")
    if isinstance(command, DefineBlock):
        return f"block: {describe_block(command.block)}"
    if isinstance(command, SaveLayout):
        return f"save the layout {command.layout.describe()}"
    if isinstance(command, ReviewExceptions):
        action = "mark as reviewed" if command.is_reviewed else "open again"
        return f"{action}: the exceptions {command.scope.describe()}".strip()
    if isinstance(command, NameVersion) and command.lock and command.name:
        return f"freeze {command.version or 'the forecast'} as “{command.name}”"
    if isinstance(command, Withdraw):
        return f"withdraw: {command.what.describe()}"
    added = getattr(command, "added_priors", None)
    if added and command == TaskCommand(added_priors=added):
        return f"add the forecast {', '.join(added)}"
    fields = command.model_dump(exclude_defaults=True, exclude={"scope", "text", "local_days"})
    if isinstance(command, Export) and command.path:
        fields["path"] = PurePath(command.path).name
    if isinstance(command, TaskCommand) and command.value_edits:
        fields["value_edits"] = tuple(edit.describe() for edit in command.value_edits)
    parts = (
        f"{name.replace('_', ' ')}"
        f" {', '.join(map(str, value)) if isinstance(value, tuple) else value}"
        for name, value in fields.items()
    )
    return f"{command.kind}: {', '.join(parts)}".removesuffix(": ")
