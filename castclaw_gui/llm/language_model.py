"""The language model client. A failure never propagates to a run; it produces one notice."""

import json
import os
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.llm.llm_errors import LLMUnavailableError
from castclaw_gui.llm.prompts import (
    CONTEXT_TOKENS,
    REPLY_TOKENS,
    render_call_prompt,
    split_chat_turns,
)
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.settings import Settings

if TYPE_CHECKING:
    from castclaw_gui.llm.ollama_server import InstalledModel


RECOMMENDED_MODEL = "qwen3.5:4b"
MAX_CPU_MODEL_BYTES = 6e9
"""In bytes: about 8 billion parameters at four bits."""
LIST_TIMEOUT_SECONDS = 2.0
REPLY_TIMEOUT_SECONDS = 90.0
BACKOFF_SECONDS = 60.0
"""How long a model is not called after a failure, so that it cannot delay every step of a run."""
THINKING_TOKENS = 2048
"""Added to `num_predict` and `num_ctx` for a model whose thinking cannot be turned off."""
MIN_VERSION_WITHOUT_THINKING = (0, 31, 2)
"""On older servers, `think=False` can drop the reply's schema."""


@dataclass(frozen=True)
class LLMStatus:
    """Whether a model is available, with a status line and a remedy for the user."""

    is_ready: bool
    text: str
    remedy: str = ""
    model: str = ""
    """The model's name and, if it is remote, its host."""


class LanguageModel:
    """A client for one Ollama chat model.

    `choice` is a model name, "off", or None for the setting or else the best installed model.
    """

    def __init__(self, choice: str | None) -> None:
        self._choice = choice
        self._backoff_deadline = 0.0
        self.last_error: LLMUnavailableError | None = None
        """Why the latest chat call failed, or None if it succeeded."""
        self._reported_errors: set[tuple[str, str]] = set()
        """The cause and remedy of each error reported since the last successful call."""
        self._reported_notices: set[str] = set()
        self._notices: list[str] = []
        self._thinking_models: set[str] = set()
        """The models that spent `num_predict` on thinking, whatever the request said."""

    @property
    def is_off(self) -> bool:
        """Whether the user has turned the language model off."""
        return self._get_requested_name() == "off"

    def get_status(self) -> LLMStatus:
        """Return whether a model is available, and end the backoff if it is."""
        try:
            host, model = self._find_model(None)
        except LLMUnavailableError as error:
            return LLMStatus(False, f"Rules only: {error.cause}", error.remedy)
        self._backoff_deadline = 0.0
        description = model.name + _describe_remote_host(host)
        return LLMStatus(True, f"Language model: {description}", model=description)

    def list_installed_models(self) -> tuple[str, ...]:
        """Return the names of the local chat models, the most suitable first."""
        try:
            return tuple(model.name for model in _list_ranked_models(_resolve_host(), None))
        except LLMUnavailableError:
            return ()

    def warm_up(self, cancel: threading.Event | None = None) -> None:
        """Load the model, and cache the start of the prompt on the server.

        This blocks for seconds, so call it from a background thread.
        """
        if self.is_off:
            return
        from castclaw_gui.llm import ollama_server

        try:
            host, model = self._find_model(cancel)
            request = self._build_request(host, model, render_call_prompt(), cancel)
            request["options"]["num_predict"] = 1
            list(ollama_server.stream_chat(host, REPLY_TIMEOUT_SECONDS, cancel, **request))
        except LLMUnavailableError:
            return  # The first real call gives the notice.

    def pull_model(
        self, name: str, progress: Callable[[int, int], None], cancel: threading.Event | None
    ) -> None:
        """Have the server download model `name`, calling `progress(done_bytes, total_bytes)`.

        Raises `InvalidInputError` for a cloud model or a failed download.
        """
        from castclaw_gui.llm import ollama_server

        if ollama_server.is_cloud_model(name):
            raise InvalidInputError(
                f"{name} runs in the cloud; choose a model that runs on this machine."
            )
        try:
            for done, total in ollama_server.pull_model(_resolve_host(), name, cancel):
                progress(done, total)
        except LLMUnavailableError as error:
            raise InvalidInputError(f"{name} could not be fetched: {error.cause}.") from error
        self._backoff_deadline = 0.0

    def take_notices(self) -> tuple[str, ...]:
        """Return and clear the pending notices. An error is reported once while it persists."""
        notices, self._notices = self._notices, []
        return tuple(notices)

    def stream_reply(
        self, prompt: str, cancel: threading.Event | None, schema: dict[str, Any] | None = None
    ) -> Generator[str, None, LLMExchange | None]:
        """Yield the reply's chunks, then return the call; None if failed, cancelled or skipped."""
        if self.is_off or time.monotonic() < self._backoff_deadline:
            return None
        reply = ""
        try:
            host, model = self._find_model(cancel)
            if remote_host := _describe_remote_host(host):
                self._add_notice(f"The language model runs{remote_host}.")
            for chunk in self._stream_chat(host, model, prompt, schema, cancel):
                reply += chunk
                yield chunk
        except LLMUnavailableError as error:
            if not (cancel and cancel.is_set()):
                self._start_backoff(error)
            return None
        if cancel and cancel.is_set():
            return None
        self.last_error = None
        self._reported_errors.clear()
        return LLMExchange(model=model.name, digest=model.digest, prompt=prompt, reply=reply)

    def request_json[T](
        self,
        prompt: str,
        schema: dict[str, Any],
        parse: Callable[[Any], T],
        cancel: threading.Event | None,
    ) -> tuple[T | None, tuple[LLMExchange, ...]]:
        """Request a reply that follows `schema`, and return `parse` of it with the calls.

        The value is None if the call fails or `parse` raises.
        """
        chunks = self.stream_reply(prompt, cancel, schema)
        try:
            while True:
                next(chunks)
        except StopIteration as end:
            exchange: LLMExchange | None = end.value
        if exchange is None:
            return None, ()
        try:
            return parse(json.loads(exchange.reply)), (exchange,)
        except ValueError, TypeError, LookupError, AttributeError, RecursionError:
            self._add_notice(f"A reply of {exchange.model} made no sense, so the rules were used.")
            return None, (exchange,)

    def _stream_chat(
        self,
        host: str,
        model: InstalledModel,
        prompt: str,
        schema: dict[str, Any] | None,
        cancel: threading.Event | None,
    ) -> Generator[str]:
        """Yield a reply's chunks. After a model's first empty reply, retry with THINKING_TOKENS."""
        from castclaw_gui.llm import ollama_server

        request = self._build_request(host, model, prompt, cancel)
        try:
            yield from ollama_server.stream_chat(
                host, REPLY_TIMEOUT_SECONDS, cancel, format=schema, **request
            )
        except ollama_server.EmptyReplyError:
            if request["options"]["num_predict"] > REPLY_TOKENS:
                raise
            self._thinking_models.add(model.name)
            yield from self._stream_chat(host, model, prompt, schema, cancel)

    def _build_request(
        self, host: str, model: InstalledModel, prompt: str, cancel: threading.Event | None
    ) -> dict[str, Any]:
        """Return the arguments of a chat call: thinking is turned off, or else given tokens."""
        from castclaw_gui.llm import ollama_server

        request: dict[str, Any] = {"model": model.name, "messages": split_chat_turns(prompt)}
        needs_thinking_tokens = model.name in self._thinking_models
        if needs_thinking_tokens or "thinking" in (model.capabilities or ()):
            if (
                ollama_server.fetch_version(host, LIST_TIMEOUT_SECONDS, cancel)
                >= MIN_VERSION_WITHOUT_THINKING
            ):
                request["think"] = False
            else:
                needs_thinking_tokens = True
        extra_tokens = THINKING_TOKENS if needs_thinking_tokens else 0
        options = {
            "temperature": 0,
            "seed": 0,
            "num_ctx": CONTEXT_TOKENS + extra_tokens,
            "num_predict": REPLY_TOKENS + extra_tokens,
        }
        return request | {"options": options, "keep_alive": "30m"}

    def _get_requested_name(self) -> str | None:
        return self._choice or Settings.load().llm

    def _find_model(self, cancel: threading.Event | None) -> tuple[str, InstalledModel]:
        requested_name = self._get_requested_name()
        if requested_name == "off":
            raise LLMUnavailableError(
                "the language model is off", "Choose a model in the settings."
            )
        from castclaw_gui.llm import ollama_server

        host = _resolve_host()
        for model in _list_ranked_models(host, cancel):
            if not requested_name or model.name.lower() in (
                requested_name.lower(),
                f"{requested_name.lower()}:latest",
            ):
                return host, model
        if requested_name and ollama_server.is_cloud_model(requested_name):
            raise LLMUnavailableError(
                f"{requested_name} runs in the cloud", "Choose a local model."
            )
        raise LLMUnavailableError(
            f"Ollama has no local chat model {requested_name or ''}".strip(),
            f"Run “ollama pull {requested_name or RECOMMENDED_MODEL}”.",
        )

    def _start_backoff(self, error: LLMUnavailableError) -> None:
        self._backoff_deadline = time.monotonic() + BACKOFF_SECONDS
        self.last_error = error
        if (key := (error.cause, error.remedy)) not in self._reported_errors:
            self._reported_errors.add(key)
            self._notices.append(f"Going on by the rules: {error.cause}. {error.remedy}")

    def _add_notice(self, notice: str) -> None:
        if notice not in self._reported_notices:
            self._reported_notices.add(notice)
            self._notices.append(notice)


def _resolve_host() -> str:
    from castclaw_gui.llm import ollama_server

    if configured_host := Settings.load().ollama_host:
        return ollama_server.normalize_host(configured_host)
    host = ollama_server.normalize_host(os.environ.get("OLLAMA_HOST", ""))
    if not ollama_server.is_loopback(host):
        raise LLMUnavailableError(
            f"OLLAMA_HOST names another machine ({host})",
            "To send your messages there, name that host in the settings.",
        )
    return host


def _describe_remote_host(host: str) -> str:
    from castclaw_gui.llm import ollama_server

    if ollama_server.is_loopback(host):
        return ""
    return f" on {host}, which is sent your messages, names, notes, findings and query results"


def _list_ranked_models(host: str, cancel: threading.Event | None) -> list[InstalledModel]:
    from castclaw_gui.llm import ollama_server

    return sorted(
        ollama_server.list_chat_models(host, LIST_TIMEOUT_SECONDS, cancel),
        key=lambda model: (
            model.name != RECOMMENDED_MODEL,
            model.size if model.size > MAX_CPU_MODEL_BYTES else -model.size,
        ),
    )
