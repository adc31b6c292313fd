"""Words the brief's passages on how far to trust the forecast, and on its risks."""

import re
from contextlib import suppress

import numpy as np

from castclaw_gui.domain.column_names import qualify_column
from castclaw_gui.domain.formatting import format_number
from castclaw_gui.domain.query import Query
from castclaw_gui.project.state import State
from castclaw_gui.query.query_evaluator import evaluate_query
from castclaw_gui.query.status.key_figures import KeyFigures
from castclaw_gui.query.status.status import Status
from castclaw_gui.query.track_record.scores import ANALYST, TrackRecord
from castclaw_gui.query.track_record.wording import describe_single_step
from castclaw_gui.query.wording.group_differences import describe_reference_shortfalls
from castclaw_gui.query.wording.phrases import format_quantity, format_step
from castclaw_gui.report.brief.change import AGGREGATE_NOUNS
from castclaw_gui.report.brief.document import Passage
from castclaw_gui.report.value_format import split_sentences
from castclaw_gui.system.errors import InvalidInputError

RECENT_FORECAST_COUNT = 28
THIRD_PERSON_PHRASES = {
    "your forecast": "the supplied forecast",
    "your": "the analyst's",
    "you have": "the analyst has",
    "you decide": "the analyst decides",
    "you choose": "the analyst chooses",
    "you adopt": "the analyst adopts",
    "you": "the analyst",
}


def build_trust_passage(status: Status, record: TrackRecord | None) -> Passage:
    """Return the expected error, and that of the latest issued forecasts in `record`."""
    items = [status.trust.text, _describe_recent_errors(record) if record else ""]
    return Passage("How far to trust it", tuple(filter(None, items)))


def _describe_recent_errors(full_record: TrackRecord) -> str:
    record = full_record.get_latest(RECENT_FORECAST_COUNT)
    count = len(record.forecasts)
    subject = f"last {count} issued forecasts were" if count > 1 else "last issued forecast was"
    text = f"The {subject} off by {format_quantity(record.issued_mae, record.unit)}"
    step_text = describe_single_step(record)
    is_averaged = count > 1 or not step_text
    text += " on average" * is_averaged + _describe_miss(record, has_span=is_averaged)
    vendors = [s for s in record.scores if s.forecaster.kind == "vendor" and s.own_mae > 0]
    if not vendors:
        return f"{text}. {step_text}".rstrip()
    best = max(vendors, key=lambda score: score.issued_mae / score.own_mae)
    text += f", against {format_number(best.own_mae)} for {best.forecaster.name}"
    if best.forecast_count < count:
        text += f" (in {best.forecast_count} of them, where ours was"
        text += f" {format_number(best.issued_mae)})"
    return f"{text}. {step_text}".rstrip()


def _describe_miss(record: TrackRecord, *, has_span: bool) -> str:
    """Return the scored periods, and the size and direction of the error relative to actuals."""
    forecasts, grid = record.forecasts, record.dataset.grid
    rows = np.concatenate([f.rows[~np.isnan(f.actual)] for f in forecasts])
    actual = np.concatenate([f.actual for f in forecasts])
    errors = np.concatenate([f.points[ANALYST] for f in forecasts]) - actual
    times = grid.get_wall_times([rows.min(), rows.max()])
    span = " to ".join(dict.fromkeys(format_step(grid, time) for time in times))
    size, volume = np.nansum(np.abs(errors)), np.nansum(np.abs(actual))
    remarks = [f"{size / volume:.1%} of the actuals"] if size < volume else []
    if abs(bias := np.nansum(errors)) > size / 2:
        remarks.append(f"too {'high' if bias > 0 else 'low'}")
    return f" for {span}" * has_span + f" ({', '.join(remarks)})" * bool(remarks)


def build_risk_passage(state: State, status: Status, is_backtest: bool) -> Passage:
    """Return the chance of reaching any budget, the shortfalls, open questions and warnings."""
    prefixes = {"question": "Open question: "}
    # Single values of the history and the exception list are a matter for the analyst.
    data_questions = {
        e.payload.text for e in state.questions if e.payload.topic.startswith("suspect")
    }
    needs = [n for n in status.needs if n.kind != "exceptions" and n.text not in data_questions]
    items = [prefixes.get(need.kind, "") + reword_for_reader(need.text) for need in needs]
    if state.stop_event is None or state.stop_event.payload.stop == "user":
        items.insert(0, "The run was not finished, so this forecast is not fully checked.")
    if not is_backtest:
        chance = _describe_budget_chance(state, status.figures)
        items[:0] = chance, describe_reference_shortfalls(state)
    return Passage("Risks and open questions", tuple(filter(None, items)))


def reword_for_reader(text: str) -> str:
    """Return `text` in the third person and without a closing question. Quotations are kept."""
    *sentences, last = split_sentences(text) or [""]
    text = "".join(sentences).strip() if sentences and last.strip().endswith("?") else text

    def replace_phrase(match: re.Match[str]) -> str:
        phrase = THIRD_PERSON_PHRASES.get(match[0].lower(), match[0])
        return phrase[0].upper() + phrase[1:] if match[0][0].isupper() else phrase

    return re.sub(rf"(?i)“.*?”|\b(?:{'|'.join(THIRD_PERSON_PHRASES)})\b", replace_phrase, text)


def _describe_budget_chance(state: State, figures: KeyFigures) -> str:
    name = state.task.reference if state.task else None
    if not (name and figures.band and name in [item.name for item in figures.comparisons]):
        return ""
    query = Query(aggregates=(figures.aggregate,), chance="above", compare_to=qualify_column(name))
    with suppress(InvalidInputError):
        percent = 5 * round(20 * evaluate_query(state, query).table["value"].iloc[0])
        chance = {0: "under 5", 100: "over 95"}.get(percent, f"about {percent}")
        noun = AGGREGATE_NOUNS[figures.aggregate]
        return f"The chance that the {noun} comes in above {name} is {chance}%."
    return ""
