import gzip
import json
import sys

from synapse.policy.safe_fetch import MAX_BYTES
from tests.coding import site, tools_with

HTML = {"Content-Type": "text/html"}
GUIDE = (
    '<html><head><meta charset="latin-1"><title>Guide</title><script>track()</script></head><body><nav>Menu</nav>'
    '<h2>Café</h2><p>See <a href="api">the_api</a>.</p><ul><li>one</li></ul><pre>if a:\n    b()</pre></body></html>'
)


async def test_a_page_comes_as_markdown_and_text_as_it_is():
    pages = {
        "/old": (301, {"Location": "/docs/guide"}, b""),
        "/docs/guide": (200, HTML, GUIDE.encode("latin-1")),
        "/data": (200, {"Content-Type": "application/json"}, b'{"a": "<b>"}'),
    }
    with site(pages) as server:
        async with tools_with(SYNAPSE_ALLOW_PRIVATE_HOSTS="localhost") as tools:
            base = f"http://localhost:{server.server_port}"
            assert (await tools.web_fetch(url=f"{base}/old")).value == (
                f"# Guide\n\n## Café\n\nSee [the_api]({base}/docs/api).\n\n- one\n\n```\nif a:\n    b()\n```"
            )
            assert (await tools.web_fetch(url=f"{base}/data")).value == '{"a": "<b>"}'
    assert server.seen[0][1]["Host"] == f"localhost:{server.server_port}"


async def test_a_private_address_is_refused_however_it_is_written(tools):
    with site({}) as server:
        for host in (
            "127.0.0.1",
            "localhost",
            "2130706433",
            "0x7f.1",
            "[::ffff:127.0.0.1]",
            "user@127.0.0.1",
        ):
            assert (await tools.web_fetch(url=f"http://{host}:{server.server_port}/")).status == "denied", (
                host
            )
    assert server.seen == []


async def test_a_redirect_to_a_private_address_is_refused():
    with site({}) as inner, site({"/": (302, {"Location": inner.url}, b"")}) as outer:
        async with tools_with(SYNAPSE_ALLOW_PRIVATE_HOSTS=outer.host) as tools:
            assert (await tools.web_fetch(url=outer.url)).error.startswith("SCOPE_DENIED:")
    assert (len(outer.seen), inner.seen) == (1, [])


async def test_what_cannot_be_fetched_says_why(workspace):
    pages = {
        "/loop": (302, {"Location": "/loop"}, b""),
        "/image": (200, {"Content-Type": "image/png"}, b"\x89PNG"),
        "/bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"a" * (MAX_BYTES + 1))),
        "/file": (302, {"Location": f"file://{workspace}/a.txt"}, b""),
    }
    wanted = {
        "loop": "redirects more",
        "image": "not text",
        "bomb": "limit",
        "file": "not an http",
        "none": "404",
    }
    with site(pages) as server:
        async with tools_with(SYNAPSE_ALLOW_PRIVATE_HOSTS="127.0.0.0/8") as tools:
            for path, message in wanted.items():
                assert message in (await tools.web_fetch(url=f"{server.url}/{path}")).error


async def test_search_asks_searxng():
    results = {"results": [{"title": "A", "url": "https://example.com/a", "content": "About a."}]}
    with site(
        {"/searx/search": (200, {}, json.dumps(results).encode()), "/search": (403, {}, b"")}
    ) as server:
        async with tools_with(SEARXNG_URL=f"{server.url}/searx/") as tools:
            found = await tools.web_search(query="a&b c")
        async with tools_with(SEARXNG_URL=server.url) as tools:
            assert "search.formats" in (await tools.web_search(query="a")).error
    assert found.value == [{"title": "A", "url": "https://example.com/a", "snippet": "About a."}]
    assert server.seen[0][0] == "/searx/search?q=a%26b%20c&format=json"


async def test_search_is_cut_only_at_its_limit_and_says_so():
    results = {"results": [{"url": f"https://example.com/{number}"} for number in range(30)]}
    with site({"/search": (200, {}, json.dumps(results).encode())}) as server:
        async with tools_with(SEARXNG_URL=server.url) as tools:
            found = await tools.web_search(query="a", limit=25)
    assert (len(found.value), found.cut["kept"]) == (25, 25)


async def test_search_with_no_engine_names_the_extra(tools, monkeypatch):
    monkeypatch.setitem(sys.modules, "ddgs", None)
    assert "'websearch' extra" in (await tools.web_search(query="a")).error
