"""Summarizes the outcomes of a panel's series as findings and questions."""

from collections import Counter, defaultdict

import numpy as np

from castclaw_gui.agent.checks.finding import Finding, create_question
from castclaw_gui.agent.checks.registry import CHECKS
from castclaw_gui.agent.run import Run
from castclaw_gui.agent.run_context import is_question_settled
from castclaw_gui.domain.commands import Command, Keep, TaskCommand, Withdraw
from castclaw_gui.domain.question import Choice
from castclaw_gui.project import events as ev
from castclaw_gui.project.series_results import SeriesResults, SeriesStatus, load_series_results
from castclaw_gui.query.cycle.exceptions import ENDED_TOPIC

type Choices = dict[str, tuple[Command, ...]]
SETTLED_FINDING = Finding("You have answered this for every series that it applies to.")


def collect_findings(run: Run, results: SeriesResults) -> dict[str, Finding]:
    """Return the panel's findings by title.

    A question that several series share appears once, and omits those that an answer has covered.
    """
    decisions = Counter(outcome.decision for outcome in results.outcomes)
    text = (
        f"Of {len(results.outcomes):,} series, {decisions['keep']:,} were kept,"
        f" {decisions['revise']:,} revised and {decisions['escalate']:,} left to your judgement."
    )
    findings = {"series": Finding(text, "warning" if decisions["escalate"] else "ok")}
    by_volume = np.argsort(-results.volume, kind="stable").tolist()
    ended = [index for index in by_volume if results.statuses[index] == SeriesStatus.ENDED]
    if ended and not run.evaluator.task.returning:
        findings["ended series"] = _create_ended_finding(results, ended)
    series_by_check: dict[str, list[int]] = defaultdict(list)
    for index in by_volume:
        for check in results.outcomes[index].questions:
            series_by_check[check].append(index)
    for check, members in series_by_check.items():
        title = CHECKS[check].title if check in CHECKS else check
        findings[title] = _create_check_finding(results, members, check, title)
    return findings


def _create_ended_finding(results: SeriesResults, ended: list[int]) -> Finding:
    choices: Choices = {
        "They will come back: forecast their demand": (TaskCommand(returning=True),)
    }
    if not (members := _list_unsettled_series(results, ended, ENDED_TOPIC, choices)):
        return SETTLED_FINDING
    text = (
        f"{_format_series_names(results, members)} stopped selling long ago, and such series are"
        " forecast as zero."
    )
    asked = create_question(f"{text} Have they ended?", choices, ENDED_TOPIC)
    offered = Choice(label="They have ended", value="yes"), *asked.question.choices[1:]
    question = asked.question.model_copy(update={"choices": offered})
    asked = asked.model_copy(update={"question": question})
    return Finding(text, "doubt", question=_set_subject(asked, results, members))


def _create_check_finding(
    results: SeriesResults, members: list[int], check: str, title: str
) -> Finding:
    first, *other_questions = (results.outcomes[index].questions[check] for index in members)
    common = {
        choice.label: commands
        for choice, commands in zip(first.question.choices, first.commands, strict=True)
        if all(isinstance(c, TaskCommand | Withdraw) for c in commands)
        and all(commands in other.commands for other in other_questions)
    }
    if not (members := _list_unsettled_series(results, members, check, common)):
        return SETTLED_FINDING
    text = f"The check of {title} has a question on {_format_series_names(results, members)}."
    first = results.outcomes[members[0]].questions[check]
    question = create_question(f"{text} For the first: {first.text}", common, check)
    is_escalated = any(results.outcomes[index].decision == "escalate" for index in members)
    return Finding(
        text,
        "escalate" if is_escalated else "doubt",
        question=_set_subject(question, results, members),
    )


def _list_unsettled_series(
    results: SeriesResults, members: list[int], topic: str, choices: Choices
) -> list[int]:
    """Return the `members` that no answered question with this `topic` and `choices` covered."""
    state, settled_names = results.state, set[str]()
    commands = {(Keep(),), *choices.values()}
    for event in state.list_events(ev.QuestionAsked, state.data_start_id):
        asked = event.payload
        is_same = asked.topic == topic and commands <= set(asked.commands)
        if is_same and is_question_settled(state, event.id):
            settled_names.update(asked.question.subject or _list_flagged_names(results, event))
    return [i for i in members if results.parts.get_series_name(i) not in settled_names]


def _list_flagged_names(results: SeriesResults, event: ev.Event[ev.QuestionAsked]) -> list[str]:
    """Return the series that a question without a subject was about, from its own run."""
    if not (earlier := load_series_results(results.state.get_state_at(event.id))):
        return []
    return [
        earlier.parts.get_series_name(index)
        for index, outcome in enumerate(earlier.outcomes)
        if event.payload.topic in outcome.questions
        or (event.payload.topic, earlier.statuses[index]) == (ENDED_TOPIC, SeriesStatus.ENDED)
    ]


def _set_subject(
    asked: ev.QuestionAsked, results: SeriesResults, members: list[int]
) -> ev.QuestionAsked:
    subject = tuple(map(results.parts.get_series_name, members))
    return asked.model_copy(
        update={"question": asked.question.model_copy(update={"subject": subject})}
    )


def _format_series_names(results: SeriesResults, members: list[int]) -> str:
    names = ", ".join(results.parts.get_series_name(index) for index in members[:3])
    return names + f" and {len(members) - 3:,} more series" * (len(members) > 3)
