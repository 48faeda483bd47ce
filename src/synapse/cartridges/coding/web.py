"""The tools that read the web."""

from __future__ import annotations

import importlib.util
import re

from typing_extensions import TypedDict

from synapse.cartridges.coding.settings import CodingSettings
from synapse.cartridges.http_client import HttpClient, RemoteService
from synapse.core import Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, MissingExtra, Unavailable
from synapse.policy import safe_fetch


class WebResult(TypedDict):
    title: str
    url: str
    snippet: str


async def web_fetch(context: Context, url: str) -> str:
    """Fetch a web page as Markdown. Text and JSON come as they are."""
    if context.gate.secrets.has_known(url):
        raise BadArguments("The URL holds one of the user's secrets.")
    address = url if re.match(r"\s*[A-Za-z][\w+.-]*:(?!\d)", url) else f"https://{url.strip()}"
    page = await safe_fetch.fetch(address, allow=safe_fetch.private_hosts(context.scope.settings))
    if "html" in page.media_type:
        return await in_thread(_markdown, page)
    if b"\0" in page.body[:8000] or re.match(
        r"(image/(?!svg)|audio/|video/|application/pdf)", page.media_type
    ):
        raise BadArguments(f"{url} is {page.media_type or 'binary'}, not text.")
    return page.text


def _markdown(page: safe_fetch.FetchedPage) -> str:
    from synapse.knowledge.html import html_markdown

    # "utf-8" is also reported when the headers name no charset, so the page's `<meta>` takes precedence.
    content_type = "" if page.encoding == "utf-8" else f"text/html; charset={page.encoding}"
    return html_markdown(page.body, content_type, page.url) or "The page has no text. It may need JavaScript."


async def web_search(context: Context, query: str, limit: int = 8) -> list[WebResult]:
    """Search the web. Read a result with web_fetch."""
    if not query.strip():
        raise BadArguments("The query is empty.")
    query, limit = context.gate.secrets.mask(query), max(limit, 1)
    if server := context.scope.settings.section(CodingSettings).searxng_url:
        return (await _searxng(server, query))[:limit]
    return await in_thread(_ddgs, query, limit)


async def can_search(context: Context) -> bool:
    """Return whether `web_search` has a SearXNG server or the `ddgs` package to use."""
    return bool(
        context.scope.settings.section(CodingSettings).searxng_url or importlib.util.find_spec("ddgs")
    )


async def _searxng(server: str, query: str) -> list[WebResult]:
    client = HttpClient(RemoteService("SearXNG", "SEARXNG_URL", "the password in SEARXNG_URL"))
    url = f"{server.rstrip('/').removesuffix('/search')}/search"
    try:
        response = await client.fetch("GET", url, query={"q": query, "format": "json"})
    finally:
        await client.close()
    if response.status == 403:
        raise Unavailable(
            "SearXNG refused to answer in JSON (403). Add json to search.formats in its settings.yml."
        )
    try:
        return [
            WebResult(title=r.get("title") or "", url=r["url"], snippet=r.get("content") or "")
            for r in client.json(client.check(response))["results"]
        ]
    except (KeyError, TypeError, AttributeError):
        raise client.service.misplaced("gave no list of results") from None


def _ddgs(query: str, limit: int) -> list[WebResult]:
    try:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException
    except ImportError:
        raise MissingExtra("web_search without SEARXNG_URL", "websearch") from None
    try:
        results = DDGS(timeout=15).text(query, max_results=limit)
    except DDGSException as error:
        if str(error).startswith("No results"):
            return []
        raise Unavailable(f"The web search failed: {error}. Try later, or set SEARXNG_URL.") from None
    return [WebResult(title=r.get("title", ""), url=r["href"], snippet=r.get("body", "")) for r in results]
