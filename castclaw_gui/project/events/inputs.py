"""The payloads of what the analyst supplies: files, messages, tasks and statements."""

from datetime import date
from typing import Annotated

from pydantic import Field

from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.domain.commands import (
    CheckCommand,
    Command,
    Scenario,
    TaskCommand,
)
from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.domain.read_options import FileColumn, ReadOptions
from castclaw_gui.domain.recipe import Recipe
from castclaw_gui.domain.task import Task
from castclaw_gui.project.events.base import AnyStatement, FileRole, MessageSource, Payload


class FileAdded(Payload):
    """Records a user's file and its read options."""

    kind, stage, usual_label = "file", "Data", "user input"
    name: str
    path: str
    content: str
    """Like every field that names a blob, a SHA-256."""
    role: FileRole | None
    """None until the user has said what the file is."""
    options: ReadOptions
    answers: tuple[str, ...] = ()
    """Answers to the questions about the file that set no read option."""
    columns: tuple[FileColumn, ...] = Field(default=(), exclude_if=lambda columns: not columns)
    """The columns to which the user gave a role."""
    pattern: str = Field(default="", exclude_if=lambda pattern: not pattern)
    """The absolute pattern that `path` was found by, if any."""


class DataRead(Payload):
    """Records a data version: the dataset after a file was read or an update undone."""

    kind, stage = "data", "Data"
    role: FileRole
    dataset: str
    """All the data so far, this file included."""
    target: str | None
    candidates: tuple[str, ...]
    notes: tuple[str, ...]
    columns: dict[str, str]
    """The data's name for each column that the file gave."""
    source: int | None = None
    """For an update, the event that first read the source."""
    warnings: tuple[str, ...] = ()
    lags: dict[str, int]
    """For a column from a file of longer periods, the rows that pass before one is over."""
    options: ReadOptions | None = None
    """The source's read options, with remembered answers resolved."""
    source_rows: str | None = None
    """Checkpoint blob: the merged rows of this source's earlier files."""
    renamed_columns: dict[str, str] = Field(default_factory=dict)
    """The source's name for each column that its later files name differently."""
    unchanged: bool = False
    """Whether the update file added or corrected no row."""
    is_unreadable: bool = Field(default=False, exclude_if=lambda is_unreadable: not is_unreadable)
    """Whether a pattern found the file, and it was skipped because it could not be parsed."""
    grid_changed: bool = False
    """Whether row indices denote other times than in the previous data version."""
    absent_series: tuple[str, ...] = ()
    """The series for which the update has no rows."""
    restores: int | None = None
    """For an undo, the id of the data version that is current again."""
    percent_columns: tuple[str, ...] = ()
    """The file's columns whose cells have a percent sign."""


class Message(Payload):
    """Records the analyst's message."""

    kind, stage, usual_label = "message", "Intent", "user input"
    source: MessageSource
    answers: int | None = None
    """The id of the question that it answers."""
    keeps_open: tuple[int, ...] = ()
    """The ids of the questions about earlier messages that still apply."""


class CommandsParsed(Payload):
    """Records the commands that a message was parsed into."""

    kind, stage = "understood", "Intent"
    commands: tuple[Command, ...]
    settings: TaskCommand
    """Every task setting that the user has given so far."""
    exchanges: tuple[LLMExchange, ...] = ()


class TaskSet(Payload):
    """Records a version of the task, and the dataset that it runs on."""

    kind, stage = "task", "Intent"
    number: int
    task: Task
    dataset: str
    origin: int
    """The row after the last that the run may see."""
    fresh: bool
    """Whether it makes every earlier version stale."""
    warnings: tuple[str, ...] = ()


class CalendarStored(Payload):
    """A country's holidays on the rows of the current task, as the run used them."""

    kind, stage, usual_label = "calendar", "Data", "retrieved context"
    country: str
    holidays: dict[date, str]
    weekend: tuple[Annotated[int, Field(ge=0, le=6)], ...] = (5, 6)
    """Days of the week; Monday is 0."""
    workdays: tuple[date, ...] = ()
    """Make-up working days, which fall on a weekend."""
    major_days: tuple[date, ...] = ()
    minor_days: tuple[date, ...] = ()
    """As in `HolidayCalendar`."""


class StatementAdded(Payload):
    """Records a constraint, hypothesis, override or abnormal period."""

    kind, stage, usual_label = "statement", "Intent", "user input"
    statement: AnyStatement
    original_id: int = Field(default=0, exclude_if=lambda original_id: not original_id)
    """If an undo restores `statement`, the id of the event that first recorded it."""


class StatementWithdrawn(Payload):
    """Records that a statement was withdrawn or has expired."""

    kind, stage, usual_label = "withdrawal", "Intent", "user input"
    statement: AnyStatement


class RecipeAdopted(Payload):
    """Records that the analyst made a recipe active without a test."""

    kind, stage, usual_label = "adoption", "Intent", "user input"
    recipe: Recipe
    is_pinned: bool = False
    """Whether it is the analyst's own blend, which the agent does not revise unasked."""
    is_candidate: bool = False
    """Whether the gate judges it first. Unless it is pinned, it must pass to become active."""


class CheckRequested(Payload):
    """Records the analyst's request for a check."""

    kind, stage, usual_label = "request", "Intent", "user input"
    command: CheckCommand


class BlockDefined(Payload):
    """Records the analyst's definition of a named block."""

    kind, stage, usual_label = "block", "Intent", "user input"
    block: Block


class FiscalYearSet(Payload):
    """Records the month with which the fiscal year ends."""

    kind, stage, usual_label = "fiscal year", "Intent", "user input"
    end_month: Annotated[int, Field(ge=1, le=12)]


class ScenarioDefined(Payload):
    """Records the definition of the scenario `name` or, without `scenario`, its removal."""

    kind, stage, usual_label = "scenario", "Intent", "user input"
    name: str
    scenario: Scenario | None
    dataset: str | None = None
    """The scenario's blob, repeated here so that it is checked like any other."""


class VersionNamed(Payload):
    """Records the analyst's name for the version `number`. With 0, no version has the name."""

    kind, stage, usual_label = "version name", "Decision", "user input"
    number: int
    name: str
