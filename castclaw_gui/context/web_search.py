"""Web search, through the SearXNG server that the user has named."""

import re
from datetime import datetime

from pydantic import BaseModel, ValidationError

from castclaw_gui import __version__
from castclaw_gui.context.notes import MAX_PASSAGE_LENGTH, SearchPassage
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.tls import create_ssl_context

TIMEOUT_SECONDS = 15
MAX_RESPONSE_BYTES = 5_000_000
HEADERS = {"Accept-Language": "en, *;q=0.5", "User-Agent": f"CastClaw/{__version__}"}
"""SearXNG's limiter refuses a request with no Accept-Language."""


class _Result(BaseModel):
    url: str | None = None
    title: str = ""
    content: str | None = None
    publishedDate: datetime | None = None


class _Reply(BaseModel):
    results: list[_Result]
    unresponsive_engines: list[list[str]] = []


def build_search_query(target: str, country: str | None, timestamp: datetime) -> str:
    """Return a query of the letters of `target`, `country` and the month; never a data value."""
    return " ".join(
        [*re.findall(r"[^\W\d_]+", target)[:6], *filter(None, [country]), f"{timestamp:%B %Y}"]
    )


def search_web(address: str, query: str, max_count: int) -> list[SearchPassage]:
    """Return up to `max_count` results for `query` from the SearXNG server at `address`.

    Raises `InvalidInputError` if the server is unreachable or its response is invalid.
    """
    import httpx

    body = b""
    try:
        url, parameters = (
            f"{address.rstrip('/').removesuffix('/search')}/search",
            {"q": query, "format": "json"},
        )
        with httpx.stream(
            "GET",
            url,
            params=parameters,
            headers=HEADERS,
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
            verify=create_ssl_context() if url.lower().startswith("https:") else True,
        ) as response:
            if response.status_code == 429:
                raise InvalidInputError(
                    f"{address} answered 429: its limiter allows four JSON searches an hour. Try"
                    " later, or add this machine to pass_ip in its limiter.toml."
                )
            if response.status_code == 403:
                raise InvalidInputError(
                    f"{address} refuses JSON; add json to search.formats in its settings."
                )
            if response.status_code != 200:
                raise InvalidInputError(
                    f"{address} answered {response.status_code} {response.reason_phrase}."
                )
            for chunk in response.iter_bytes():
                if len(body := body + chunk) > MAX_RESPONSE_BYTES:
                    break
        reply = _Reply.model_validate_json(body)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InvalidInputError(
            f"{address} cannot be reached: {str(error).rstrip('.')}."
        ) from error
    except ValidationError:
        raise InvalidInputError(f"{address} did not answer as a SearXNG server does.") from None
    if not reply.results and reply.unresponsive_engines:
        raise InvalidInputError(
            f"The engines of {address} failed:"
            f" {', '.join(map(': '.join, reply.unresponsive_engines))}."
        )
    return [
        SearchPassage(
            text=f"{r.title}. {r.content or ''}"[:MAX_PASSAGE_LENGTH].strip(),
            source=r.url,
            written=r.publishedDate and r.publishedDate.date(),
        )
        for r in reply.results
        if r.url
    ][:max_count]
