"""The candidate terms of a column that is known ahead."""

from dataclasses import dataclass

import numpy as np

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.transforms.effects.regression import Term

MIN_SPARSE_SHARE = 0.75
"""A column marks events, such as promotions, if one value has this share or it has only two."""
MAX_LEVEL_COUNT = 8
"""A column with at most this many distinct values may be the codes of categories."""
KNOT_QUANTILES = (0.2, 0.4, 0.6, 0.8)
MAIN_PENALTY, SHAPE_PENALTY = 10.0, 16.0


@dataclass(frozen=True, eq=False)
class KnownColumn:
    """A known column that varies in the history."""

    index: int
    values: Floats
    """Through the horizon, without gaps."""
    reference: float
    """The value whose effect is 0: the median, which for a sparse column is the mode."""
    is_sparse: bool


def read_column(index: int, values: Floats, history_count: int) -> KnownColumn | None:
    """Describe `values`, or return None if its first `history_count` items do not vary."""
    is_missing = np.isnan(values)
    history = values[:history_count][~is_missing[:history_count]]
    if not len(history) or not np.ptp(history):
        return None
    reference = float(np.quantile(history, 0.5, method="lower"))
    departures = history[history != reference]
    is_sparse = len(departures) <= (1 - MIN_SPARSE_SHARE) * len(history) or not np.ptp(departures)
    if is_missing.any():
        rows = np.arange(len(values))
        filler = reference if is_sparse else np.interp(rows, rows[~is_missing], values[~is_missing])
        values = np.where(is_missing, filler, values)
    return KnownColumn(index, values, reference, is_sparse)


def build_column_terms(column: KnownColumn, fitted_rows: slice, has_lags: bool) -> list[Term]:
    """Return the linear, logarithmic and piecewise linear terms of `column`, and its lag."""
    values, history = np.append(column.values, column.reference), column.values[fitted_rows]
    levels = np.unique(history)
    anchors = [values]
    if len(levels) > 2 and values.min() > 0:
        anchors.append(np.log(values))
    if len(levels) <= MAX_LEVEL_COUNT:
        # These are 0 outside the known range, so a new extreme follows the overall slope.
        shapes = [np.interp(values, levels, unit) for unit in np.eye(len(levels))[1:-1]]
    else:
        knots = np.quantile(history[history != column.reference], KNOT_QUANTILES)
        shapes = [np.maximum(values - knot, 0) for knot in knots[2:]]
        shapes += [np.maximum(knot - values, 0) for knot in knots[:2]]
    terms = [Term(column.index, v[:-1] - v[-1], MAIN_PENALTY, is_anchor=True) for v in anchors]
    terms += [Term(column.index, v[:-1] - v[-1], SHAPE_PENALTY) for v in shapes]
    if has_lags:
        lagged = np.append(0, terms[0].values[:-1])
        terms.append(Term(column.index, lagged, SHAPE_PENALTY, is_refinement=True))
    return terms
