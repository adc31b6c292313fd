"""Matches an update file to its source, also among supplied forecasts with equal headings."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from castclaw_gui.domain.column_names import find_column
from castclaw_gui.domain.question import AmbiguousInputError, Choice, Question
from castclaw_gui.project import events as ev
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion.column_roles import remove_dates
from castclaw_gui.session.ingestion.source_registry import DataSource, list_sources


def format_source_answer(source: DataSource) -> str:
    """Return the entry of `FileAdded.answers` that selects `source`."""
    return f"source {source.id}"


def match_source(
    state: State, file: ev.FileAdded, list_headings: Callable[[], Collection[str]]
) -> DataSource:
    """Return the source that `file` updates: by its path, its name, or else its headings.

    Raise `AmbiguousInputError` if that leaves several, and the task has several supplied forecasts.
    """
    sources = list_sources(state)
    if answered := [source for source in sources if format_source_answer(source) in file.answers]:
        return answered[0]
    if file.path and (exact := [s for s in sources if file.path in (s.first.path, s.latest.path)]):
        return exact[0]
    for normalize in (str, remove_dates, lambda name: re.sub(r"\d+", "", name)):
        name = normalize(file.name)
        named = [s for s in sources if name in (normalize(s.first.name), normalize(s.latest.name))]
        named = _select_best(named, lambda s: Path(s.latest.path).parent == Path(file.path).parent)
        if len(named) == 1 and name:
            return named[0]
    if len(sources) == 1:
        return sources[0]
    headings = list_headings()
    candidates = _select_best(sources, lambda source: _count_headings(source, headings))
    if state.settings.other_priors and any(
        s.readings[0].payload.role == "prior" for s in candidates
    ):
        words = _list_words(remove_dates(file.name)) | _list_words(Path(file.path).parent.name)
        candidates = _select_best(candidates, lambda source: len(words & _list_labels(source)))
        if len({source.latest.content for source in candidates}) > 1:
            choices = (
                Choice(label=_describe_source(s), value=format_source_answer(s)) for s in candidates
            )
            text = f"{file.name} has the headings of several files. Which does it update?"
            raise AmbiguousInputError(Question(text=text, choices=tuple(choices)))
    return candidates[0]


def _select_best(
    sources: Sequence[DataSource], get_score: Callable[[DataSource], int]
) -> list[DataSource]:
    best_score = max(map(get_score, sources), default=0)
    return [source for source in sources if get_score(source) == best_score]


def _count_headings(source: DataSource, headings: Collection[str]) -> int:
    names = {*source.columns, *source.readings[-1].payload.renamed_columns}
    return sum(bool(find_column(name, headings)) for name in names)


def _list_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _list_labels(source: DataSource) -> set[str]:
    """Return the words of the source's file name, and of the names that its columns were given."""
    names = (name for heading, name in source.columns.items() if name != heading)
    return _list_words(" ".join((remove_dates(source.first.name), *names)))


def _describe_source(source: DataSource) -> str:
    is_prior = source.readings[0].payload.role == "prior"
    return ", ".join(source.columns.values()) if is_prior else source.first.name
