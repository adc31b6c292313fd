"""Projects a project's state onto what the message parser needs."""

from collections.abc import Sequence

import numpy as np

from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.planning.assortment import add_planned_series
from castclaw_gui.domain.query import Query
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.query.selection import list_key_values
from castclaw_gui.query.track_record.issued import list_issues

RECENT_ROW_COUNT = 30


def build_parser_context(
    state: State, settings: cmd.TaskCommand, commands: Sequence[cmd.Command] = ()
) -> ParserContext:
    """Return the parser's context for `state`. `commands` are those sent with the message."""
    assert state.data
    dataset = state.blobs.load_dataset(state.data.dataset)
    task, target = state.task, settings.target or state.data.target
    # A question between an order and its correction does not separate them.
    parsed = (e.payload.commands for e in state.list_events(ev.CommandsParsed, state.data_start_id))
    changes = [
        cs for cs in parsed if not all(isinstance(c, Query | cmd.QuestionCommand) for c in cs)
    ]
    applied = state.active.forecast.recipe.constraints if state.active else ()
    bounds = task.natural_bounds.values() if task else ()
    proposed_bounds = [b for b in bounds if b in applied and b not in state.statements]
    issued_origins = [issue.version.task.payload.origin for issue in list_issues(state)]
    task_origin = state.active.task.payload.origin if state.active else 0
    return ParserContext(
        grid=dataset.grid,
        end_rows={name: dataset.get_end_row(name) for name in dataset.columns},
        target=target,
        horizon=task.horizon
        if task and task.granularity == settings.granularity
        else settings.horizon,
        statements=(*proposed_bounds, *state.statements),
        previous_commands=changes[-1] if changes else (),
        open_question=state.questions[0].payload.question if state.questions else None,
        models=tuple(model_registry.get_available_specs(state.embedded_models)),
        option_settings=next(
            (c for c in reversed(commands) if isinstance(c, cmd.TaskCommand)), None
        ),
        granularity=settings.granularity,
        has_prior=settings.prior_column is not None,
        key_values=list_key_values(add_planned_series(dataset, state.statements).parts),
        attribute_names=tuple(dataset.parts.attributes) if dataset.parts else (),
        gap=task.gap if task else 0,
        block_names=tuple(block.name for block in state.blocks.values()),
        version_names=tuple((v.alias, v.forecast.number) for v in state.versions if v.alias),
        fiscal_year_end=state.fiscal_year_end_month,
        prior_column=settings.prior_column,
        other_priors=settings.other_priors or (),
        scenario_names=tuple(
            v.alias for v in state.versions if v.alias and v.forecast.standing == "scenario"
        ),
        has_earlier_forecast=bool(issued_origins),
        has_track_record=any(origin < task_origin for origin in issued_origins),
        flag_columns=tuple(
            name for name in (task.known if task else ()) if _is_flag(dataset, name)
        ),
        recent_level=_compute_recent_level(dataset, target)
        if target and target in dataset.columns
        else None,
    )


def _is_flag(dataset: Dataset, column: str) -> bool:
    tables = {**dataset.columns, **(dataset.parts.columns if dataset.parts else {})}
    values = tables[column]
    # The first row rules out most columns of a panel without a scan of the rest.
    return all(np.all((part == 0) | (part == 1) | np.isnan(part)) for part in (values[:1], values))


def _compute_recent_level(dataset: Dataset, column: str) -> float | None:
    values = dataset.columns[column]
    recent = values[~np.isnan(values)][-RECENT_ROW_COUNT:]
    return float(np.abs(recent).mean()) if len(recent) else None
