"""The interpreter's input, `ParserContext`, and its output, `Interpretation`."""

import functools
import math
from dataclasses import dataclass

from castclaw_gui.data.cells.headings import classify_heading
from castclaw_gui.data.resample import get_period_seconds
from castclaw_gui.domain.commands import Command, Granularity, Statement, TaskCommand
from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.domain.grid import Grid
from castclaw_gui.domain.question import Question
from castclaw_gui.domain.scope import KeyFilter
from castclaw_gui.language.lexer.periods import UNIT_SECONDS, Clock, get_calendar_period
from castclaw_gui.language.lexer.quantities import Number

_GENERIC_NAMES = {"value", "values", "y", "ot", "target", "data", "series", "amount", "count"}


@dataclass(frozen=True)
class ParserContext:
    """The dataset's schema and the project state against which a message is parsed."""

    grid: Grid
    end_rows: dict[str, int]
    """Each numeric column, and the row after its last value."""
    target: str | None = None
    """The task's target, or the only column that could be one."""
    horizon: int | None = None
    statements: tuple[Statement, ...] = ()
    """What is in force, oldest first, for "drop that cap"."""
    previous_commands: tuple[Command, ...] = ()
    """The commands of the previous message, for "no, 48"."""
    open_question: Question | None = None
    """The open question, which a bare "24" or "price" may answer."""
    models: tuple[str, ...] = ()
    option_settings: TaskCommand | None = None
    """Task settings passed as options with the message, which need not be asked for."""
    granularity: Granularity | None = None
    """The task's. Where set, `horizon` counts these periods; `grid` is always the file's own."""
    has_prior: bool = False
    """Whether the analyst has supplied a forecast of their own."""
    key_values: KeyFilter = ()
    """With many series, every value of each key column, then of each attribute."""
    attribute_names: tuple[str, ...] = ()
    """The columns of `key_values` that are not part of a series' name."""
    gap: int = 0
    block_names: tuple[str, ...] = ()
    version_names: tuple[tuple[str, int], ...] = ()
    """The analyst's name for each version that has one, with its number."""
    fiscal_year_end: int | None = None
    prior_column: str | None = None
    other_priors: tuple[str, ...] = ()
    scenario_names: tuple[str, ...] = ()
    has_earlier_forecast: bool = False
    """Whether a forecast was issued before the active one."""
    has_track_record: bool = False
    """Whether an issued forecast has an actual."""
    flag_columns: tuple[str, ...] = ()
    """The known covariates that are 0 or 1."""
    recent_level: float | None = None
    """The mean absolute value of the target's latest rows."""

    @functools.cached_property
    def end_row(self) -> int:
        """The row after the target's last value or, with no target, the earliest column end."""
        return self.end_rows.get(self.target or "", min(self.end_rows.values(), default=0))

    @property
    def previous_task(self) -> TaskCommand:
        """The task command of the previous message, or an empty one."""
        tasks = (command for command in self.previous_commands if isinstance(command, TaskCommand))
        return next(tasks, TaskCommand())

    @property
    def supplied_columns(self) -> tuple[str, ...]:
        """The columns of all supplied forecasts."""
        return (self.prior_column, *self.other_priors) if self.prior_column else ()

    def get_measure_name(self, column: str) -> str:
        """Return the name of `column` in a query: "supplied" for the only supplied forecast."""
        return "supplied" if (column,) == self.supplied_columns else column

    @property
    def target_kinds(self) -> frozenset[str]:
        """What the target's name says that it is, such as an "amount" or a "level"."""
        return classify_heading(self.target or "")

    @property
    def is_amount(self) -> bool:
        """Whether the target's steps add up to a total, as sales do and prices do not."""
        return "level" not in self.target_kinds and (
            "amount" in self.target_kinds or self.step_seconds >= 86_400
        )

    @property
    def has_generic_target(self) -> bool:
        """Whether the target, or the first column, has a name that does not say what it is."""
        return (self.target or next(iter(self.end_rows), "")).lower() in _GENERIC_NAMES

    def is_coarser(self, unit: str) -> bool:
        """Return whether one `unit` holds several steps of the forecast."""
        return UNIT_SECONDS[unit] > 1.5 * self.step_seconds

    def is_forecast_column(self, name: str) -> bool:
        """Return whether column `name` is a forecast or a budget of the target."""
        is_named = "forecast" in classify_heading(name) or "vendor" in name.lower()
        return is_named or name in self.supplied_columns

    def convert_number(self, number: Number) -> tuple[float | None, str]:
        """Return `number` in the target's unit, or None, and any doubt about that unit."""
        value = number.to_column_unit(self.target)
        if value and number.unit == "m" and abs(value) > 100 * (self.recent_level or math.inf):
            return value / 1e6, "I took the data to be in millions."
        return value, ""

    @functools.cached_property
    def clock(self) -> Clock:
        """The local times against which dates are resolved."""
        step_count = (self.horizon or 0) + self.gap
        rows = [self.end_row - 1, self.end_row, self.end_row + step_count]
        last, now, end = self.grid.get_wall_times(rows).to_pydatetime()
        if self.granularity:
            end = get_calendar_period(now, self.granularity, step_count).start
        return Clock(last, now, end, self.grid.step_seconds, self.fiscal_year_end)

    @property
    def step_seconds(self) -> float:
        """The length of one forecast step, in seconds."""
        return get_period_seconds(self.granularity) if self.granularity else self.grid.step_seconds


@dataclass(frozen=True)
class Interpretation:
    """The result of parsing a message: commands, and questions and notices for the user."""

    commands: tuple[Command, ...] = ()
    questions: tuple[Question, ...] = ()
    """Missing essentials, and each part of the message that was not understood."""
    notices: tuple[str, ...] = ()
    """Such as the dates that "tomorrow" was taken to mean, or a server that did not answer."""
    exchanges: tuple[LLMExchange, ...] = ()
    doubts: tuple[str, ...] = ()
    """Why the commands may not be what was meant. With any, no change applies unconfirmed."""
    unread: tuple[str, ...] = ()
    """The parts of the message that are no command, reason or filler, as they were typed."""
    partial: tuple[Command, ...] = ()
    """The best reading of each question that has `unread` words, and so is not in `commands`."""
    sources: tuple[tuple[Command, str], ...] = ()
    """Each command that was read from a briefing, with the passage that it quotes."""
