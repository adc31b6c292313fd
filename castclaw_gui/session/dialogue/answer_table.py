"""The table of an answer, as the record stores it."""

from itertools import takewhile
from typing import Annotated, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from castclaw_gui.domain.formatting import format_timestamp
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.query_result import Contribution, QueryResult
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.value import Value

type Cell = str | bool | int | float | None

TIME_COLUMNS = "origin", "time", "extreme_time"
FIRST_UNLABELLED_COLUMNS = "origin", "time", "actual", "value", "naive_wape", "error_at_stake"


class AnswerTable(Value):
    """The rows of a query's result, with ISO 8601 times and None for a missing value."""

    # JSON has no infinity, so one is stored as None.
    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="null")

    columns: Annotated[tuple[str, ...], Field(min_length=1)]
    rows: tuple[tuple[Cell, ...], ...]
    period_labels: dict[str, str] = Field(default_factory=dict)
    """The name of the period that starts at a time, such as "Q2 2018"."""
    headings: dict[str, str] = Field(default_factory=dict)
    """As `QueryResult.headings`."""
    contributions: tuple[Contribution, ...] = Field(default=(), exclude_if=lambda rows: not rows)
    """As `QueryResult.contributions`."""

    @model_validator(mode="after")
    def _check_row_lengths(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"a row does not have {len(self.columns)} cells")
        return self

    @classmethod
    def from_result(cls, result: QueryResult) -> Self:
        """Return the table of `result`."""
        columns = tuple(result.table.columns)
        rows = tuple(tuple(record[name] for name in columns) for record in result.to_rows())
        return cls(
            columns=columns,
            rows=rows,
            period_labels=result.period_labels,
            headings=result.headings,
            contributions=result.contributions,
        )

    def to_records(self) -> list[dict[str, Cell]]:
        """Return each row as a dictionary by column name."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    @property
    def label_columns(self) -> tuple[str, ...]:
        """The leading columns, which say what each row is of: keys, blocks, metrics or causes."""
        return tuple(takewhile(lambda name: name not in FIRST_UNLABELLED_COLUMNS, self.columns))

    @property
    def is_explanation(self) -> bool:
        """Whether `value` is one cause's effect, and the columns after it are of all causes."""
        return "explained" in self.columns[len(self.label_columns) :]

    @property
    def is_comparison(self) -> bool:
        """Whether `difference` is `value` minus `other`, so that all three have one unit."""
        return "difference" in self.columns[len(self.label_columns) :] and not self.is_explanation

    @property
    def has_unique_rows(self) -> bool:
        """Whether no two rows have the same labels and time, as overlapping windows have."""
        return sum(map(len, self.group_values(self.columns[-1]).values())) == len(self.rows)

    def is_constant(self, name: str) -> bool:
        """Return whether the column `name` is absent, or the same in every row."""
        return name not in self.columns or len(set(self.get_column(name))) < 2

    def list_periods(self) -> list[str]:
        """Return the distinct times in order, or an empty list unless there are several."""
        times = () if self.is_constant("time") else self.get_column("time")
        # The sort is stable, so the two steps of a repeated local time keep their order.
        return sorted(dict.fromkeys(map(str, times)), key=lambda time: time[:19])

    def label_periods(self) -> dict[str, str]:
        """Return a short name for each of `list_periods`, without a date that all of them share."""
        periods = self.list_periods()
        if len({period[:10] for period in periods}) == 1:
            return {period: period[11:16] for period in periods}
        if all(period[7:] == "-01" for period in periods):
            return {period: self.period_labels.get(period, period[:7]) for period in periods}
        return {period: format_timestamp(period) for period in periods}

    def group_values(self, name: str) -> dict[tuple[Cell, ...], dict[str, Cell]]:
        """Return the cells of the column `name` by their row's labels, and then by its time."""
        times = self.get_column("time") if "time" in self.columns else [None] * len(self.rows)
        groups: dict[tuple[Cell, ...], dict[str, Cell]] = {}
        label_count = len(self.label_columns)
        for row, time, cell in zip(self.rows, times, self.get_column(name), strict=True):
            groups.setdefault(row[:label_count], {})[str(time)] = cell
        return groups

    def get_column(self, name: str) -> list[Cell]:
        """Return the cells of the column `name`."""
        index = self.columns.index(name)
        return [row[index] for row in self.rows]


def load_answer_table(state: State, answer: ev.QueryAnswered) -> AnswerTable:
    """Return the stored table of `answer`. Raise `InvalidInputError` if it is malformed."""
    try:
        return AnswerTable.model_validate_json(state.blobs.read_blob(answer.content))
    except ValidationError:
        raise InvalidInputError(
            f"The project is damaged: the blob {answer.content[:12]} is not an answer's table."
        ) from None


def format_answer(answer: ev.QueryAnswered) -> str:
    """Return the main figures of `answer`, then how its query was read."""
    return f"{answer.text} Read as: {answer.interpretation}"
