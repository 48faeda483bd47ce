import re
from pathlib import Path

import httpx2
import lxml.html
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.frontends.web import markup, page
from synapse.frontends.web.api import create_app
from tests.fakes.runtimes import client
from tests.frontends.web.clients import serving
from tests.needs import free_port

STATIC = Path(page.__file__).with_name("static")
PIECES = [
    *("<script>", "</code>", "<img src=x onerror=y>", '"', "'", "&#x6a;", "\\", "\n", "\n\n", " ", "x"),
    *("![", "[", "](", "]: ", ")", "<", ">", "`", "```", "```html", "*", "|", "|-:|", "# ", "- ", "> "),
    *("javascript:", "data:image/png;base64,", "//other.test/", "https://other.test/", "/login?token="),
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


def parsed(html):
    return lxml.html.fragment_fromstring(f"<div>{html}</div>")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(texts)
def test_markdown_never_loads_or_runs_anything(text):
    for element in parsed(markup.markdown(text)).iter():
        assert element.tag not in ("script", "img", "style", "iframe")
        assert set(element.attrib) <= {"href", "class", "start", "target", "rel"}
        assert element.get("href", "https:").startswith(("https:", "http:", "mailto:"))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(texts, st.sampled_from(["bash", "python", "json", "diff", "html", "no-such-language"]))
def test_colouring_changes_no_character(text, language):
    assert parsed(markup.code(text, language)).text_content() == text


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("kill <pid>", "<p>kill &lt;pid&gt;</p>"),
        ("one\ntwo", "one<br>"),
        ("![cat](https://other.test/cat.png)", ">[image: cat]</a>"),
        ("|n|\n|-:|\n|1|", '<td class="right">1</td>'),
        ("```diff\n--- a\n+++ b\n-x\n```", '<span class="t-gd">-x</span>'),
        pytest.param("*a* <b>" * 30_000, "<pre><code>*a* &lt;b&gt;", id="too long to render"),
    ],
)
def test_markdown_is_rendered(text, html):
    assert html in markup.markdown(text)


def test_the_files_name_no_other_host():
    named = {
        url for file in STATIC.rglob("*.*") for url in re.findall(r"https?://\w[^\s\"']*", file.read_text())
    }
    assert named == {"http://www.w3.org/2000/svg"}


async def test_files_are_public_and_the_rest_needs_a_login(model):
    async with client() as runtime:
        transport = httpx2.ASGITransport(create_app(runtime))
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as http:
            index = await http.get("/")
            assert "default-src 'none'" in index.headers["content-security-policy"]
            assert "unsafe" not in index.headers["content-security-policy"]
            assert (await http.get("/", headers={"If-None-Match": index.headers["etag"]})).status_code == 304
            assert (await http.get("/static/%2e%2e/page.py")).status_code == 404
            assert (await http.get("/terminal/greeting")).json() == {
                "caller": None,
                "host": "",
                "version": "",
                "model": None,
            }
            assert (await http.get("/terminal/pulse")).status_code == 401
            assert (await http.post("/terminal/render", json=[])).status_code == 401

            await http.post("/login", json={"token": await runtime.tokens.create("ann", "requester")})
            assert (await http.post("/terminal/render", json=[{"text": "*a*"}])).json() == [
                "<p><em>a</em></p>\n"
            ]
            too_much = [{"text": "a" * (page.MAX_RENDERED_CHARS + 1)}]
            assert (await http.post("/terminal/render", json=too_much)).status_code == 413


async def test_the_greeting_names_a_model_without_opening_it(monkeypatch):
    monkeypatch.setenv("OLLAMA_URL", f"http://127.0.0.1:{free_port()}")
    async with serving() as connect:
        http = await connect(None)
        await http.post("/login", json={"token": await http.runtime.tokens.create("ann", "requester")})
        assert (await http.get("/terminal/greeting")).json()["model"]
