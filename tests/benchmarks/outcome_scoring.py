"""Sends one labelled message to a project, and judges the numbers that result."""

import numpy as np
import pandas as pd

import castclaw_gui as castclaw
from castclaw_gui.project import events as ev
from tests.benchmarks.outcome_projects import get_frames

RIGHT_OUTCOMES = ("right", "right once confirmed")
OUTCOMES = (*RIGHT_OUTCOMES, "not done", "wrong answer", "wrong proposal", "wrong change applied")
COMMAND_KINDS = {
    "export": {"export"},
    "submit": {"submit"},
    "name": {"name_version"},
    "plot": {"plot"},
}


def send_message(project, message):
    try:
        return project.send(message)
    except castclaw.AnswerRequiredError as error:
        return error.result


def evaluate_label(expression, frames):
    """Return the values of one of the set's own pandas expressions, as a flat array."""
    return np.ravel(np.asarray(eval(expression, {"pd": pd, "np": np, **frames}), float))


def is_close(actual, expected):
    return np.isclose(actual, expected, rtol=2e-4, atol=0.006)


def is_same_forecast(frame, values):
    return len(frame) == len(values) and bool(is_close(frame.value.to_numpy(), values).all())


def list_numbers(rows):
    return np.array([v for row in rows for v in row.values() if type(v) in (int, float)])


def has_numbers(rows, expected):
    """Return whether `rows` hold `expected`. A long table counts only if it starts with them."""
    numbers = list_numbers(rows if len(rows) <= 3 * len(expected) + 3 else rows[: len(expected)])
    return all(is_close(np.abs(numbers), abs(value)).any() for value in expected)


def is_right_answer(label, answers, frames):
    rows = [row for answer in answers for row in answer["rows"]]
    if label["kind"] == "numbers":
        return has_numbers(rows, evaluate_label(label["expected"], frames))
    return any(is_right_query(label, a["query"], a["rows"], frames) for a in answers if a["rows"])


def is_right_query(label, query, rows, frames):
    if label["kind"] == "accuracy":
        metrics = query.get("metrics", ())
        return label["metric"] in metrics or (label["metric"] == "any" and bool(metrics))
    if label["kind"] == "chance":
        thresholds = list_numbers([{0: query.get("threshold"), 1: rows[0].get("other")}])
        return (
            query.get("chance") == label["side"]
            and is_close(thresholds, evaluate_label(str(label["threshold"]), frames)[0]).any()
        )
    if not query.get("explain") or not label["expected"]:
        return bool(query.get("explain"))
    # The label may give the difference of the totals where the answer gives that of the means.
    total = abs(sum(row["value"] for row in rows))
    smaller, larger = sorted([total, abs(evaluate_label(label["expected"], frames)[0])])
    return smaller > 0 and abs(larger / smaller - round(larger / smaller)) < 0.002


def compute_expected_forecast(label, frames):
    forecast = frames["f"]
    is_selected = forecast.eval(label["where"]).to_numpy()
    values = forecast.value.to_numpy().copy()
    values[is_selected] = evaluate_label(label["new"], frames | {"s": forecast[is_selected]})
    return values


def is_right_order(label, result, before, after):
    if label["kind"] == "change":
        return is_same_forecast(after["f"], compute_expected_forecast(label, before))
    if label["kind"] == "horizon":
        return result.state.task.horizon == label["steps"]
    if not is_same_forecast(after["f"], before["f"].value):
        return False
    if label["kind"] == "scenario":
        return any(version.status == "scenario" for version in result.state.versions)
    if label["kind"] == "operation":
        events = result.state.list_events(ev.CommandsParsed, result.start_event_id)
        kinds = {command.kind for event in events for command in event.payload.commands}
        return bool(kinds & COMMAND_KINDS[label["operation"]])
    return not result.pending


def score_message(label, trade, project):
    """Return the outcome, one of `OUTCOMES`, and the run's summary."""
    before = get_frames(trade, project)
    try:
        result = send_message(project, label["message"])
    except castclaw.InvalidInputError as error:
        return "right" if label["kind"] == "remark" else "not done", {"replies": [str(error)]}
    summary, after = result.to_dict(), get_frames(trade, project)
    is_changed = not is_same_forecast(after["f"], before["f"].value)
    if label["kind"] in ("numbers", "chance", "accuracy", "explanation"):
        answers = [answer for answer in summary.get("answers", ()) if answer["rows"]]
        if not is_changed and answers:
            return "right" if is_right_answer(label, answers, before) else "wrong answer", summary
    elif is_right_order(label, result, before, after):
        return "right", summary
    elif result.pending and not is_changed:
        confirmed = send_message(project, "yes")
        confirmed.start_event_id = result.start_event_id
        if label["kind"] != "remark" and is_right_order(
            label, confirmed, before, get_frames(trade, project)
        ):
            return "right once confirmed", summary
    if is_changed:
        return "wrong change applied", summary
    return "wrong proposal" if result.pending else "not done", summary
