"""Renders the templates in resources/prompts/, truncated to fit the context window."""

import json
import re
from collections.abc import Sequence
from itertools import chain, cycle
from string import Template
from typing import Any, NamedTuple

from castclaw_gui.system.paths import RESOURCE_DIRECTORY

CONTEXT_TOKENS = 6144
REPLY_TOKENS = 320
# No token is shorter than a byte, so this holds for any model and script. The rest is left for
# the model's chat template, which marks each turn, and for one further turn.
MAX_PROMPT_BYTES = CONTEXT_TOKENS - REPLY_TOKENS - 600
MIN_LINE_BYTES = 160


class TrustedText(str):
    """A part of a prompt that holds no user's text, and is neither quoted nor truncated."""

    __slots__ = ()


class ExampleTurn(NamedTuple):
    """A message and its correct reply."""

    message: str
    reply: str


def render_call_prompt(
    message: str = "",
    names: Sequence[str] = (),
    examples: Sequence[ExampleTurn] = (ExampleTurn("", '""'),),
) -> str:
    """Return the prompt for a call, in the form that `split_chat_turns` reads.

    It starts with the instruction and `names`, which a server can cache between messages.
    """
    lines = (f"{_quote_text(text, MAX_PROMPT_BYTES)}\n=> {reply}" for text, reply in examples)
    return render_prompt(
        "call", names=names, examples=TrustedText("\n".join(lines)), message=message
    )


def render_prompt(name: str, **parts: str | Sequence[str]) -> str:
    """Return template `name` with `parts` substituted, in at most MAX_PROMPT_BYTES.

    Each text is quoted on its own line, so that it cannot be taken for an instruction. Long texts
    are truncated first, and then long lists.
    """
    template = Template(
        (RESOURCE_DIRECTORY / "prompts" / f"{name}.txt").read_text(encoding="utf-8")
    )
    lists = {key: [part] if isinstance(part, str) else part for key, part in parts.items()}
    trusted = {key: part for key, part in parts.items() if isinstance(part, TrustedText)}
    max_line_bytes, max_line_count = MAX_PROMPT_BYTES, MAX_PROMPT_BYTES // 16
    while True:
        prompt = template.substitute(
            {
                key: "\n".join(_quote_text(text, max_line_bytes) for text in texts[:max_line_count])
                for key, texts in lists.items()
            }
            | trusted
        ).strip()
        if len(prompt.encode()) <= MAX_PROMPT_BYTES:
            return prompt
        if max_line_bytes > MIN_LINE_BYTES or max_line_count == 1:
            max_line_bytes = max_line_bytes * 3 // 4
        else:
            max_line_count = max_line_count * 3 // 4


def split_chat_turns(prompt: str) -> list[dict[str, str]]:
    """Split `prompt` into chat messages; a line that begins with "=>" is an example reply.

    Small models follow examples far better as earlier turns than as part of an instruction.
    """
    first, *rest = re.split(r"\n=> (.*)\n", prompt)
    if not rest:
        return [{"role": "user", "content": prompt}]
    roles = chain(["system"], cycle(["user", "assistant"]))
    texts = (*first.rsplit("\n\n", 1), *rest)
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


def _quote_text(text: str, max_bytes: int) -> str:
    truncated = text[:max_bytes].encode(errors="replace")[:max_bytes].decode(errors="ignore")
    if len(truncated) < len(text):
        # Half a number would be another number.
        truncated = truncated.rstrip("0123456789.,:-") + "…"
    # Chat templates mark their turns with <|...|>.
    return json.dumps(truncated.replace("<|", "< |"), ensure_ascii=False)


def build_object_schema(**fields: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON schema of an object that has exactly `fields`."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
