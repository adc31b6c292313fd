"""The files that a project was made from, and their newer versions."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from castclaw_gui.project import events as ev
from castclaw_gui.project.data_versions import get_file, list_data_versions
from castclaw_gui.project.events import Event
from castclaw_gui.project.state import State
from castclaw_gui.session.ingestion.file_patterns import matches_pattern

DATE_IN_NAME = re.compile(r"\d{6,}|\d{4}([-._]\d\d?){1,5}|\d\d?[-._]\d\d?[-._]\d{4}")


@dataclass(frozen=True)
class DataSource:
    """A file that the data was read from, with its updates."""

    first: ev.FileAdded
    """The first file, whose options determine how the source is read."""
    latest: ev.FileAdded
    readings: tuple[Event[ev.DataRead], ...]
    """The first reading, then each update that changed the source's rows."""
    pattern: str = ""
    """The absolute pattern by which newer files are found, if any."""

    @property
    def id(self) -> int:
        """Return the id of the event that first read the source."""
        return self.readings[0].id

    @property
    def columns(self) -> dict[str, str]:
        """Return the dataset's name for each of the source's columns."""
        return self.readings[-1].payload.columns


def list_sources(state: State) -> list[DataSource]:
    """Return the sources of the current data, the primary one first."""
    sources_by_id: dict[int, DataSource] = {}
    pattern_events = {e.payload.source_hash: e for e in state.list_events(ev.SourcePatternSet)}
    patterns_by_id: dict[int, tuple[int, str]] = {}
    for event in list_data_versions(state):
        file, read = get_file(state, event), event.payload
        if read.source in sources_by_id:
            source = sources_by_id[read.source]
            readings = source.readings if read.unchanged else (*source.readings, event)
            sources_by_id[read.source] = replace(source, latest=file, readings=readings)
        else:
            source = sources_by_id[event.id] = DataSource(file, file, (event,))
            if pattern_event := pattern_events.get(file.content):
                patterns_by_id[source.id] = pattern_event.id, pattern_event.payload.pattern
        if file.pattern and event.id > patterns_by_id.get(source.id, (0, ""))[0]:
            patterns_by_id[source.id] = event.id, file.pattern
    return [
        replace(source, pattern=patterns_by_id.get(source.id, (0, ""))[1])
        for source in sources_by_id.values()
    ]


def find_source_by_pattern(state: State, file: ev.FileAdded) -> DataSource | None:
    """Return the source whose pattern found `file`, or else the only one that matches its path."""
    sources, path = [s for s in list_sources(state) if s.pattern], Path(file.path)
    matches = [s for s in sources if s.pattern == file.pattern][-1:] or [
        s
        for s in sources
        if Path(s.pattern).parent == path.parent and matches_pattern(path.name, s.pattern)
    ]
    return matches[0] if len(matches) == 1 else None


def find_source_by_dated_name(state: State, name: str) -> DataSource | None:
    """Return the only source whose pattern matches `name`, or whose files differ in their date."""
    matches = [
        source
        for source in list_sources(state)
        if matches_pattern(name, source.pattern)
        or (
            DATE_IN_NAME.search(name)
            and DATE_IN_NAME.sub("*", name) == DATE_IN_NAME.sub("*", source.latest.name)
        )
    ]
    return matches[0] if len(matches) == 1 else None


def list_source_paths(state: State) -> list[Path]:
    """Return each source's pattern or else its latest file. An in-memory table has neither."""
    paths = (source.pattern or source.latest.path for source in list_sources(state))
    return [Path(path) for path in paths if path]
