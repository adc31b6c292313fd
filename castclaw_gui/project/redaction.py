"""Removes what projects of format 1 recorded about the user's other projects.

The stored rows and their hashes stay as they are. Only the events that are read from them change.
"""

import json
from dataclasses import replace

from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_rule
from castclaw_gui.project import events as ev
from castclaw_gui.project.events import Event, Payload

# Format 1 marked these two kinds of `Recalled` by title alone. No current event has either title.
FORMAT_1_RUN_TITLE, FORMAT_1_SKILL_TITLE = "Past run", "Approved skill"
PREFIX_LENGTH = 40
"""A prompt may truncate a passage, but never to fewer characters."""


def redact_other_projects(events: tuple[Event[Payload], ...]) -> tuple[Event[Payload], ...]:
    """Return `events` without the names, dates and evidence that came from other projects."""
    replacements: dict[str, str] = {}
    redacted = []
    for event in events:
        payload = event.payload
        if isinstance(payload, ev.LibraryItemRetrieved) and (
            fields := _get_redacted_fields(payload)
        ):
            prefix = json.dumps(payload.text[:PREFIX_LENGTH], ensure_ascii=False)[:-1]
            replacements[prefix] = json.dumps(fields["text"], ensure_ascii=False)
            payload = payload.model_copy(update=fields)
        elif replacements and isinstance(payload, ev.AdviceReceived):
            exchanges = tuple(_redact_prompt(item, replacements) for item in payload.exchanges)
            payload = payload.model_copy(update={"exchanges": exchanges})
        redacted.append(event if payload is event.payload else replace(event, payload=payload))
    return tuple(redacted)


def _get_redacted_fields(recalled: ev.LibraryItemRetrieved) -> dict[str, str]:
    if recalled.title == FORMAT_1_RUN_TITLE:
        text = "A similar task was run before; its details are withheld."
        return {"title": "Similar task", "text": text, "source": "the library"}
    if recalled.title == FORMAT_1_SKILL_TITLE and recalled.rule:
        return {"text": f"{recalled.source.capitalize()}: {describe_rule(recalled.rule)}."}
    return {}


def _redact_prompt(exchange: LLMExchange, replacements: dict[str, str]) -> LLMExchange:
    """Replace each line that quotes a redacted passage. `replacements` is keyed by its prefix."""
    lines = (
        next((new for prefix, new in replacements.items() if line.startswith(prefix)), line)
        for line in exchange.prompt.split("\n")
    )
    return exchange.model_copy(update={"prompt": "\n".join(lines)})
