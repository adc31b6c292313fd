"""The registry of tools, and the shortlist of their calls that a message is offered."""

from typing import NamedTuple

from castclaw_gui.domain.commands import Command
from castclaw_gui.domain.query import Query
from castclaw_gui.llm.examples import Example, is_familiar, rank_examples
from castclaw_gui.llm.tools.accounting import is_accounted_for
from castclaw_gui.llm.tools.action_tools import ACTION_TOOLS
from castclaw_gui.llm.tools.change_tools import CHANGE_TOOLS
from castclaw_gui.llm.tools.message_values import MessageValues
from castclaw_gui.llm.tools.query_tools import QUERY_TOOLS, find_tool_name
from castclaw_gui.llm.tools.tool import Tool

SMALLTALK = Tool("smalltalk", lambda _: None)
TOOLS = {tool.name: tool for tool in (*QUERY_TOOLS, *CHANGE_TOOLS, *ACTION_TOOLS, SMALLTALK)}
MAX_TOOL_COUNT = 2
MIN_SIMILARITY = 0.25
MIN_RELATIVE_SIMILARITY = 0.7
"""A tool's example must have this fraction of the nearest example's similarity."""
_OPPOSITES = (
    ("highest", "lowest"),
    ("chance_above", "chance_below"),
    ("count_above", "count_below"),
    ("increase", "decrease"),
    ("cap", "floor"),
    ("what_if_higher", "what_if_lower"),
    ("tends_higher", "tends_lower"),
)
_OPPOSITE_NAMES = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}


class Shortlist(NamedTuple):
    """The commands that the model may choose, by the text of their calls, and its examples."""

    calls: dict[str, Command]
    examples: list[Example]
    """The nearest example of each of the likeliest tools, the likeliest first."""


def list_valid_calls(name: str, values: MessageValues) -> dict[str, Command]:
    """Return the calls of the tool `name` that account for the message."""
    calls = TOOLS[name].list_calls(values)
    return {text: c for text, c in calls.items() if c and is_accounted_for(c, values)}


def build_shortlist(values: MessageValues) -> Shortlist:
    """Return the valid calls of the tools whose examples are like the message.

    A small model does far better among a few tools than among forty. A message that retrieval
    cannot read, as in another language, is offered every tool.
    """
    tokens, query = values.tokens, values.partial_query
    ranked = rank_examples(tokens)
    examples = {example.tool_name: example for _, example in ranked}
    calls: dict[str, Command] = {}
    names: list[str] = []
    if query and (name := find_tool_name(query)) != "show" and is_accounted_for(query, values):
        # The grammar has read the kind of query, so only the unread words can suggest another.
        calls, names = {name: query}, [name]
        query_names = {tool.name for tool in QUERY_TOOLS}
        ranked = rank_examples(tokens.without("!UNREAD"))
        ranked = [pair for pair in ranked if pair[1].tool_name in query_names]
    is_unrestricted = not (names or is_familiar(tokens))
    # Few tools take a percentage, and all of them wait for confirmation.
    has_percent = "PCT&UNREAD" in tokens
    min_similarity = 0 if has_percent else MIN_SIMILARITY * (1 + len(names))
    for similarity, example in ranked:
        if not is_unrestricted and (similarity < min_similarity or len(names) == MAX_TOOL_COUNT):
            break
        name = example.tool_name
        tool_calls = _list_likely_calls(example, values, is_unrestricted)
        if name == SMALLTALK.name and not (has_percent or is_unrestricted):
            break
        if tool_calls:
            min_similarity = max(min_similarity, MIN_RELATIVE_SIMILARITY * similarity)
        if name not in names and any(c not in calls.values() for c in tool_calls.values()):
            # Opposite tools are worded alike, so retrieval cannot tell them apart.
            if opposite := _OPPOSITE_NAMES.get(name):
                tool_calls |= _list_likely_calls(Example("", opposite), values, is_unrestricted)
            calls = tool_calls | calls
            names.append(name)
    shown = [*names[:MAX_TOOL_COUNT]]
    if names and (opposite := _OPPOSITE_NAMES.get(names[0])) in calls:
        # With one direction's example alone, a small model copies that direction.
        shown[1:] = [opposite]
    return Shortlist(calls, [examples[name] for name in shown])


def _list_likely_calls(
    example: Example, values: MessageValues, is_unrestricted: bool
) -> dict[str, Command]:
    """Return the valid calls of the tool of `example`; of a query, only its own call if valid."""
    calls = list_valid_calls(example.tool_name, values)
    if isinstance(calls.get(example.call), Query) and not is_unrestricted:
        return {example.call: calls[example.call]}
    return calls
