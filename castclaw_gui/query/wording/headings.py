"""Names the generic columns of a result, such as `value` and `other`, by their contents."""

from castclaw_gui.query.figures import Figures
from castclaw_gui.query.query_evaluator import QueryEvaluation
from castclaw_gui.query.wording import phrases


def build_headings(evaluation: QueryEvaluation) -> dict[str, str]:
    """Return a heading for each column whose own name does not say what it holds."""
    query, figures = evaluation.plan.query, evaluation.figures[0]
    if query.service_level:
        return {"value": "units"}
    headings = {"other": phrases.describe_other(figures) if figures.other else "threshold"}
    if query.chance or query.count:
        return headings | {"value": "chance" if query.chance else "count"}
    if figures.other is None:
        return {}
    if len(query.measures) == 1:
        headings["explained" if query.explain else "value"] = _describe_primary(figures)
    return headings | ({"value": "effect"} if query.explain else {})


def _describe_primary(figures: Figures) -> str:
    """Return what distinguishes the query's own side from the side that it is compared with."""
    cells = figures.cells
    assert figures.other
    scope, label = cells.plan.query.compare_scope, cells.source.label
    if cells.source.version and (cells.indices < cells.source.history_count).all():
        label = label if label == figures.other.source.label else "actual"
    if scope is None or label != figures.other.source.label:
        return label
    if scope.start or scope.end or scope.days or scope.months:
        return phrases.format_span(cells)
    if len(cells.plan.blocks) > 1:
        return label
    return phrases.format_selection_name(cells.scope) or label
