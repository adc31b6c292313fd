"""States how a query was read: its measure, selection, aggregate and comparison."""

import numpy as np

from castclaw_gui.domain.formatting import format_count, format_number
from castclaw_gui.domain.operations import describe_block
from castclaw_gui.domain.query import Query
from castclaw_gui.query.query_evaluator import QueryEvaluation
from castclaw_gui.query.query_plan import DEFAULT_PEAK, MAX_PERIOD_DAYS
from castclaw_gui.query.slices import shifts
from castclaw_gui.query.slices.slice import Slice
from castclaw_gui.query.wording import phrases


def describe_interpretation(evaluation: QueryEvaluation) -> str:
    """Return one sentence that names what the table holds."""
    plan, figures = evaluation.plan, evaluation.figures[0]
    query, cells = plan.query, figures.cells
    labels = " and ".join(dict.fromkeys(item.cells.source.label for item in evaluation.figures))
    selection = phrases.describe_selection(query.scope)
    parts = [
        f"{_describe_figure(query)} {labels} {selection}".strip(),
        _describe_series(cells),
        " and ".join(map(describe_block, plan.blocks)),
        phrases.format_span(cells) + _describe_actuals(cells),
        query.per in MAX_PERIOD_DAYS and f"per {str(query.per).replace('_', ' ')}",
        query.average_periods and "averaged over the complete periods",
        query.weight_by and f"weighted by {query.weight_by}",
        (plan.key_names or plan.time_groups)
        and f"by {' and '.join([*plan.key_names, *plan.time_groups])}",
        figures.other and f"against {_describe_other(evaluation)}",
        query.rank
        and f"{query.rank} {query.rank_by.replace('other', str(query.compare_to))} first",
    ]
    sentence = ", ".join(part for part in parts if part and isinstance(part, str))
    return f"{sentence[0].upper()}{sentence[1:]}."


def list_notes(evaluation: QueryEvaluation) -> list[str]:
    """Return a sentence for each caveat or assumption of the result."""
    plan, query = evaluation.plan, evaluation.plan.query
    notes = list(plan.notes)
    blocks = [*plan.blocks, *(s.block for s in (query.scope, query.compare_scope) if s and s.block)]
    if DEFAULT_PEAK.key not in plan.state.blocks and any(
        block.key in ("peak", "offpeak") for block in blocks
    ):
        notes.append('Peak is not defined yet; say, for example, "peak is 7-23 on weekdays".')
    return notes


def _describe_figure(query: Query) -> str:
    """Return the words before the measure, such as "the total of"."""
    names = " and ".join(phrases.AGGREGATE_NAMES[name] for name in query.aggregates)
    figure = f"the {names} of" if names else "each step of"
    if query.metrics:
        return "the errors of"
    if side := query.chance or query.count:
        limit = "the other figure" if query.threshold is None else format_number(query.threshold)
        if query.chance:
            return f"the chance of a value {side} {limit} in {figure.replace('each', 'any')}"
        return f"the number of values {side} {limit} in {figure}"
    if query.service_level:
        return f"the whole units that cover, with a chance of {query.service_level:g}%, {figure}"
    if query.quantile:
        return f"the P{query.quantile:g} of {figure}"
    prefix = "the causes of the difference in " * query.explain + "the share in " * query.share
    return prefix + figure


def _describe_series(cells: Slice) -> str:
    partition = cells.groups.partition
    if partition.sizes.max() == 1:
        return ""
    verb = "summed" if cells.source.is_additive else "averaged"
    return f"{verb} over {partition.sizes.sum():,} series"


def _describe_actuals(cells: Slice) -> str:
    if cells.source.version is None:
        return ""
    actual_count = np.count_nonzero(cells.indices < cells.source.history_count)
    if actual_count == len(cells.rows):
        return " (actuals only)"
    if not actual_count:
        return ""
    steps = format_count(actual_count, "step")
    return f" ({steps} of actuals and {len(cells.rows) - actual_count:,} forecast)"


def _describe_other(evaluation: QueryEvaluation) -> str:
    figures = evaluation.figures[0]
    if evaluation.plan.query.compare_to != "usual":
        return phrases.describe_other(figures)
    if shifts.is_coarse(figures.cells):
        return f"the same period in up to {shifts.USUAL_YEAR_COUNT} earlier years"
    return f"the same weekdays and times in {shifts.USUAL_WEEK_COUNT} earlier weeks"
