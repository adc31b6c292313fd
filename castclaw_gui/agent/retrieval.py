"""Records skills, calendar events, notes and web results as suggestions for the gate."""

from collections.abc import Iterator
from datetime import date

from castclaw_gui.agent.actions.suggestion import SKILL_SOURCE_PREFIX
from castclaw_gui.agent.checks.profile import measure_volatility
from castclaw_gui.agent.parser_state import build_parser_context
from castclaw_gui.agent.run import Run, Steps
from castclaw_gui.context import notes, skills, special_days, user_calendars, web_search
from castclaw_gui.context.notes import SearchPassage
from castclaw_gui.domain.commands import Hypothesis, Search
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.domain.rule import Rule
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.settings import Settings

MAX_PASSAGE_COUNT, MAX_EVENT_COUNT, MAX_PAST_RUN_COUNT = 3, 3, 2


def get_task_setting(run: Run) -> skills.TaskProfile:
    """Return the target, frequency, horizon and regime by which skills are matched to `run`."""
    evaluator, task = run.evaluator, run.evaluator.task
    _, regime = measure_volatility(evaluator.history[-30_000:], evaluator.season)
    frequency = evaluator.dataset.grid.frequency
    return skills.TaskProfile(
        target=task.target, frequency=frequency, horizon=task.horizon, regime=regime
    )


def _get_cutoff_date(run: Run) -> date:
    """Return the latest date of a usable note: in a backtest or split, before the origin."""
    task = run.evaluator.task
    return (
        date.fromordinal(run.evaluator.now.toordinal() - 1)
        if task.windows or task.split
        else date.max
    )


def retrieve_library_items(run: Run, cause: int) -> Steps[None]:
    """Record each relevant library item once per task. A library error is recorded, not raised."""
    state = run.state
    recorded = {
        (e.payload.text, e.payload.rule)
        for e in state.list_events(ev.LibraryItemRetrieved, state.fresh_start_id)
    }
    try:
        payloads = [*_retrieve_skills(run), *_retrieve_calendar_events(run), *_retrieve_notes(run)]
    except InvalidInputError as error:
        payloads = [
            ev.LibraryItemRetrieved(title="The library", text=str(error), source="the library")
        ]
    for recalled in payloads:
        if (recalled.text, recalled.rule) not in recorded:
            yield from run.record_event(recalled, cause)


def _retrieve_skills(run: Run) -> Iterator[ev.LibraryItemRetrieved]:
    """Yield approved rules and the decisions of similar runs, with nothing on their projects."""
    approved = [
        (n, skill) for n, skill in skills.list_skills().items() if skill.status == "approved"
    ]
    project_name = run.record.path and run.record.path.name
    runs = [
        past for past in skills.list_past_runs() if past.source != project_name and past.decision
    ]
    if not (approved or runs):
        return
    setting, origin = get_task_setting(run), run.evaluator.now
    for number, skill in approved:
        if (
            skill.setting.matches(setting)
            and skill.until <= origin
            and skill.rule not in run.state.statements
            and _has_inputs(skill.rule, run.evaluator.dataset)
        ):
            rule = _remove_wording(skill.rule, setting.target)
            description = skill.model_copy(update={"rule": rule}).describe()
            yield ev.LibraryItemRetrieved(
                title="Skill",
                text=f"Approved skill {number}: {description}.",
                source=f"{SKILL_SOURCE_PREFIX}{number}",
                rule=rule,
                helped=skill.helped,
            )
    similar_runs = sorted(
        (p for p in runs if p.setting.matches(setting) and p.until <= origin), key=lambda p: p.until
    )
    if decisions := [str(past.decision) for past in similar_runs[-MAX_PAST_RUN_COUNT:]]:
        text = f"The latest decisions on similar tasks: {', '.join(decisions)}."
        yield ev.LibraryItemRetrieved(title="Similar task", text=text, source="the library")


def _has_inputs(rule: Rule, dataset: Dataset) -> bool:
    """Return whether `dataset` has each column and series in `rule`. Others are not to be named."""
    series = None if rule.kind == "mix" else rule.scope.series
    has_series = series is None or bool(
        dataset.parts and dataset.parts.get_series_mask(series).any()
    )
    return has_series and skills.list_rule_columns(rule) <= dataset.columns.keys()


def _remove_wording(rule: Rule, target: str) -> Rule:
    """Replace what the user typed in another project with a description of the same hypothesis."""
    if not isinstance(rule, Hypothesis):
        return rule
    verb = f"runs {rule.direction}" if rule.direction else "differs"
    return rule.model_copy(update={"text": f"{target} {verb} {rule.scope.describe()}".strip()})


def _retrieve_calendar_events(run: Run) -> Iterator[ev.LibraryItemRetrieved]:
    """Yield the special days in the horizon that are not among the models' inputs."""
    task, cells = run.evaluator.task, run.evaluator.cells
    days = cells.local_times[cells.windows.rows >= 0].astype("M8[D]")
    first, last = days.min().item(), days.max().item()
    kinds = [
        (f"the calendar {source}", name, dates)
        for source, calendar in user_calendars.load_user_calendars(
            run.evaluator.dataset.grid.zone
        ).items()
        if source not in task.calendars
        for name, dates in calendar.items()
    ]
    if task.country and "country" in task.proposed:
        special = special_days.list_special_days(task.country, first, last)
        kinds += [
            (f"the holidays of {task.country}", name, tuple(special[name].tolist()))
            for name in ("bridge days", "make-up working days")
        ]
    scopes = (
        (source, Scope(event=name, days=tuple(d for d in dates if first <= d <= last)))
        for source, name, dates in kinds
    )
    horizon_scopes = [
        (source, scope)
        for source, scope in scopes
        if scope.days and cells.get_scope_mask(scope)[-1].any()
    ]
    for source, scope in (
        horizon_scopes[:MAX_EVENT_COUNT]
        if run.evaluator.dataset.grid.step_seconds < 2 * 86_400
        else ()
    ):
        rule = Hypothesis(text=f"{task.target} differs {scope.describe()}", scope=scope)
        yield ev.LibraryItemRetrieved(
            title="Calendar",
            text=f"By {source}, the horizon includes: {scope.event}.",
            source=source,
            rule=rule,
        )


def _retrieve_notes(run: Run) -> Iterator[ev.LibraryItemRetrieved]:
    """Yield the passages that match the target. Primers are included only for a language model."""
    passages = notes.search_notes(
        run.evaluator.task.target, MAX_PASSAGE_COUNT, _get_cutoff_date(run), run.has_language_model
    )
    yield from (recalled for passage in passages for recalled in _parse_passage(passage, run.state))


def _parse_passage(
    passage: SearchPassage, state: State, is_web: bool = False
) -> list[ev.LibraryItemRetrieved]:
    """Return the payloads of `passage`. Only hypotheses with a scope are extracted."""
    text = f"“{passage.text}” ({passage.source}{f', {passage.written}' * bool(passage.written)})"
    title = "From the web" if is_web else "Note"
    rules: list[Hypothesis | None] = []
    if not passage.is_primer:
        from castclaw_gui.language.interpreter import interpret_message

        parser_context = build_parser_context(state, state.settings)
        interpretations = (
            interpret_message(f"Hypothesis: {sentence}", parser_context)
            for sentence in notes.split_sentences(passage.text)
        )
        rules = [
            c
            for interpretation in interpretations
            for c in interpretation.commands
            if isinstance(c, Hypothesis) and c.direction and c.scope != Scope()
        ]
    return [
        ev.LibraryItemRetrieved(
            title=title, text=text, source=passage.source, written=passage.written, rule=rule
        )
        for rule in rules[:2] or [None]
    ]


def run_search(run: Run, command: Search) -> Steps[None]:
    """Search the notes or the web for `command.query`, and record the results or the error."""
    cause = run.state.get_last_id(ev.CommandsParsed)
    message = run.state.list_events(ev.Message)[-1].payload.text
    try:
        if not command.web:
            passages = notes.search_notes(command.query, MAX_PASSAGE_COUNT, _get_cutoff_date(run))
        elif not (address := Settings.load().searxng):
            raise InvalidInputError("Web search is off; name a SearXNG server in the settings.")
        elif command.query not in message or _get_cutoff_date(run) < date.max:
            raise InvalidInputError(
                "The web is searched only for words that you have seen, and never in a backtest."
            )
        else:
            passages = web_search.search_web(address, command.query, MAX_PASSAGE_COUNT)
        error_message = "" if passages else f"Nothing was found for “{command.query}”."
    except InvalidInputError as error:
        passages, error_message = [], str(error)
    if error_message:
        yield from run.record_event(ev.ReplySent(title="Search", text=error_message), cause)
    for passage in passages:
        for recalled in _parse_passage(passage, run.state, command.web):
            yield from run.record_event(recalled, cause)
