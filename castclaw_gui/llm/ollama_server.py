"""Calls to an Ollama server, each cancellable and with a timeout."""

import asyncio
import contextlib
import ipaddress
import re
import ssl
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import httpx
import ollama

from castclaw_gui.llm.llm_errors import LLMUnavailableError
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.tls import create_ssl_context

CANCEL_POLL_SECONDS = 0.02

_capability_cache: dict[tuple[str, str], tuple[str, ...] | None] = {}
"""What /api/show gave for each host and model digest."""


class EmptyReplyError(LLMUnavailableError):
    """The model reached `num_predict` before any content, as a thinking model can."""

    def __init__(self, model: str) -> None:
        super().__init__(
            f"{model} used all its tokens on thinking",
            "Upgrade Ollama, or choose a model that does not think.",
        )


@dataclass(frozen=True)
class InstalledModel:
    """A model that the server lists, with its size in bytes."""

    name: str
    digest: str
    size: int
    capabilities: tuple[str, ...] | None = None
    """None if the server does not report them."""


def is_cloud_model(name: str) -> bool:
    """Return whether the tag in `name` marks a model that Ollama forwards to its cloud."""
    return name.strip().lower().endswith((":cloud", "-cloud"))


def normalize_host(host: str) -> str:
    """Convert a spelling of OLLAMA_HOST that the server accepts to one that the client accepts."""
    scheme, separator, address = host.strip().strip("\"'").strip().rpartition("://")
    with contextlib.suppress(ValueError):
        address = f"[{ipaddress.IPv6Address(address)}]"
    # The same variable tells a server where to listen, and "everywhere" includes loopback.
    address = re.sub(r"^(0\.0\.0\.0|\[::\]|)(?=[:/]|$)", "127.0.0.1", address)
    return scheme + separator + address


def is_loopback(host: str) -> bool:
    """Return whether `host` is localhost or a loopback address."""
    try:
        name = urlsplit(host if "://" in host else f"//{host}").hostname or "localhost"
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _fetch_json(
    host: str,
    path: str,
    timeout: float,
    cancel: threading.Event | None,
    body: dict[str, str] | None = None,
) -> dict[str, Any]:
    """Return an endpoint's JSON object, or {} if cancelled. With a `body`, the method is POST.

    The client's own types drop `remote_host` and `capabilities`, and it lacks /api/version.
    """

    async def send_request(client: ollama.AsyncClient) -> AsyncGenerator[dict[str, Any]]:
        response = await client._request_raw("POST" if body else "GET", path, json=body)  # type: ignore[no-untyped-call]
        yield dict(response.json())

    return next(iter(list(_iterate_call(host, send_request, timeout, cancel))), {})


def fetch_version(host: str, timeout: float, cancel: threading.Event | None) -> tuple[int, ...]:
    """Return the server's version, such as (0, 24, 0), or () if it does not give one."""
    try:
        version = str(_fetch_json(host, "/api/version", timeout, cancel).get("version"))
    except LLMUnavailableError:
        return ()
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def list_chat_models(
    host: str, timeout: float, cancel: threading.Event | None
) -> list[InstalledModel]:
    """Return the chat models that run on the server itself, excluding cloud models."""
    reply, chat_models = _fetch_json(host, "/api/tags", timeout, cancel), []
    if cancel and cancel.is_set():
        return []
    with _translate_errors(host):
        for entry in reply["models"] or ():
            name = entry.get("model") or entry.get("name")
            if not name or entry.get("remote_host") or is_cloud_model(name):
                continue
            model = InstalledModel(name, entry.get("digest") or "", int(entry.get("size") or 0))
            capabilities = entry.get("capabilities")
            if capabilities is None:
                capabilities = _fetch_capabilities(host, model, timeout, cancel)
            if capabilities is None:
                family = (entry.get("details") or {}).get("family") or ""
                if "embed" not in name and "bert" not in family:
                    chat_models.append(model)
            elif "completion" in capabilities:
                chat_models.append(replace(model, capabilities=tuple(capabilities)))
    return chat_models


def _fetch_capabilities(
    host: str, model: InstalledModel, timeout: float, cancel: threading.Event | None
) -> tuple[str, ...] | None:
    """Ask /api/show, because /api/tags lists capabilities only from Ollama 0.30."""
    key = host, model.digest or model.name
    if key not in _capability_cache and fetch_version(host, timeout, cancel):
        with contextlib.suppress(LLMUnavailableError):
            if reply := _fetch_json(host, "/api/show", timeout, cancel, {"model": model.name}):
                _capability_cache[key] = tuple(reply.get("capabilities") or ()) or None
    return _capability_cache.get(key)


def stream_chat(
    host: str, timeout: float, cancel: threading.Event | None, **request: Any
) -> Generator[str]:
    """Yield the chunks of a reply."""

    async def send_request(client: ollama.AsyncClient) -> AsyncGenerator[str]:
        done, has_content, done_reason = False, False, None
        async for part in await client.chat(stream=True, **request):
            done, done_reason = bool(part.done), part.done_reason
            if part.message.content:
                has_content = True
                yield part.message.content
        if not done:
            raise httpx.ReadError("the reply broke off")
        if done_reason == "length" and not has_content:
            raise EmptyReplyError(request["model"])

    return _iterate_call(host, send_request, timeout, cancel)


def pull_model(host: str, name: str, cancel: threading.Event | None) -> Generator[tuple[int, int]]:
    """Download model `name`, yielding the completed and total bytes of the layers known so far."""

    async def send_request(client: ollama.AsyncClient) -> AsyncGenerator[tuple[int, int]]:
        layers = {}
        async for part in await client.pull(name, stream=True):
            if part.total:
                layers[part.digest] = (part.completed or 0, part.total)
                yield sum(d for d, _ in layers.values()), sum(t for _, t in layers.values())

    return _iterate_call(host, send_request, float("inf"), cancel)


def _iterate_call[T](
    host: str,
    send_request: Callable[[ollama.AsyncClient], AsyncGenerator[T]],
    timeout: float,
    cancel: threading.Event | None,
) -> Generator[T]:
    """Yield the items of a request until it ends or is cancelled, or raise `LLMUnavailableError`.

    The asynchronous client is used because a blocking read cannot be interrupted.
    """
    deadline = time.monotonic() + timeout

    async def stream_items() -> AsyncGenerator[T]:
        client = ollama.AsyncClient(
            host,
            timeout=httpx.Timeout(300, connect=3),
            follow_redirects=False,
            trust_env=False,
            # Trusted certificates take 20 ms or more to load, and plain HTTP has no use for them.
            verify=host.lower().startswith("https:") and create_ssl_context(),
        )
        async with contextlib.aclosing(send_request(client)) as items:
            try:
                async for item in items:
                    yield item
            finally:
                await client.close()  # type: ignore[no-untyped-call]

    async def await_next_item(items: AsyncGenerator[T]) -> T | None:
        future = asyncio.ensure_future(anext(items, None))
        while not (cancel and cancel.is_set()):
            if time.monotonic() > deadline:
                raise TimeoutError
            if (await asyncio.wait([future], timeout=CANCEL_POLL_SECONDS))[0]:
                return future.result()
        return None

    with _translate_errors(host), asyncio.Runner() as runner:
        items = stream_items()
        while (item := runner.run(await_next_item(items))) is not None:
            yield item


def _is_certificate_error(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, ssl.SSLCertVerificationError)
        or _is_certificate_error(error.__cause__ or error.__context__)
    )


@contextlib.contextmanager
def _translate_errors(host: str) -> Generator[None]:
    try:
        yield
    except (TimeoutError, httpx.TimeoutException) as error:
        raise LLMUnavailableError(
            "Ollama is too slow to answer", "Choose a smaller model."
        ) from error
    except InvalidInputError as error:
        raise LLMUnavailableError(str(error).rstrip("."), "Correct the variable.") from error
    except (ConnectionError, httpx.ConnectError) as error:
        if _is_certificate_error(error):
            raise LLMUnavailableError(
                f"the certificate of {host} is not trusted",
                "Add its authority to the system's store, or name it in SSL_CERT_FILE.",
            ) from error
        raise LLMUnavailableError(
            "Ollama is not running", "Install Ollama from ollama.com, and start it."
        ) from error
    except httpx.TransportError as error:
        raise LLMUnavailableError("Ollama broke off its reply", "Restart Ollama.") from error
    except ollama.ResponseError as error:
        is_missing = error.status_code == httpx.codes.NOT_FOUND
        remedy = "Check the address and “ollama list”." if is_missing else "See Ollama's log."
        raise LLMUnavailableError(f"Ollama reported “{str(error.error)[:200]}”", remedy) from error
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        httpx.HTTPError,
        httpx.InvalidURL,
    ) as error:
        raise LLMUnavailableError(
            f"what answers at {host} does not speak like Ollama", "Check the server's address."
        ) from error
