"""The tools that read the web."""

from __future__ import annotations

import contextlib
import re
from typing import Any
from urllib.parse import urljoin

from typing_extensions import TypedDict

from synapse.cartridges.coding.settings import CodingSettings
from synapse.core import Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, MissingExtra, Unavailable
from synapse.policy import safe_fetch

MAX_RESULTS = 20


class Hit(TypedDict):
    title: str
    url: str
    snippet: str


async def web_fetch(context: Context, url: str) -> str:
    """Fetch a web page as Markdown. Text and JSON come as they are."""
    if context.gate.secrets.mask(url) != url:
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


def _markdown(page: safe_fetch.Page) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    # Given bytes, the library honours the page's own `<meta charset>`.
    soup = BeautifulSoup(page.body if page.encoding == "utf-8" else page.text, "html.parser")
    title = soup.title.get_text(strip=True) if soup.title else ""
    for unwanted in soup.select("title, script, style, noscript, template, svg, nav, body > footer"):
        unwanted.extract()
    for link in soup.select("a[href]"):
        with contextlib.suppress(ValueError):
            link["href"] = urljoin(page.url, str(link["href"]))
    converter = MarkdownConverter(heading_style="ATX", bullets="-", strip=["img"], escape_underscores=False)
    try:
        text = converter.convert_soup(soup.select_one("main, [role=main]") or soup)
    except RecursionError:  # Thousands of tags that were never closed.
        text = soup.get_text("\n")
    text = re.sub(r"\n{3,}", "\n\n", text).strip() or "The page has no text. It may need JavaScript."
    return f"# {title}\n\n{text}" if title and not text.startswith("# ") else text


async def web_search(context: Context, query: str, limit: int = 8) -> list[Hit]:
    """Search the web. Read a result with web_fetch."""
    if not query.strip():
        raise BadArguments("The query is empty.")
    query, limit = context.gate.secrets.mask(query), min(max(limit, 1), MAX_RESULTS)
    if server := context.scope.settings.section(CodingSettings).searxng_url:
        return (await _searxng(server, query))[:limit]
    return await in_thread(_ddgs, query, limit)


async def _searxng(server: str, query: str) -> list[Hit]:
    import httpx2

    url = f"{server.rstrip('/').removesuffix('/search')}/search"
    try:
        async with httpx2.AsyncClient(timeout=30) as client:
            response = await client.get(url, params={"q": query, "format": "json"})
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Unavailable(
            f"Cannot reach SearXNG: {str(error) or type(error).__name__}. Check SEARXNG_URL."
        ) from None
    if response.status_code == 403:
        raise Unavailable(
            "SearXNG refused to answer in JSON (403). Add json to search.formats in its settings.yml."
        )
    try:
        results: list[dict[str, Any]] = response.raise_for_status().json()["results"]
        return [
            Hit(title=r.get("title") or "", url=r["url"], snippet=r.get("content") or "") for r in results
        ]
    except (httpx2.HTTPError, ValueError, KeyError, TypeError):
        raise Unavailable(
            f"SearXNG gave no results list ({response.status_code}). Check SEARXNG_URL."
        ) from None


def _ddgs(query: str, limit: int) -> list[Hit]:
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
    return [Hit(title=r.get("title", ""), url=r["href"], snippet=r.get("body", "")) for r in results]
