import pytest

from synapse.knowledge.html import html_lines, html_markdown


def numbered(html):
    return [(line.number, line.text) for line in html_lines(html.encode(), "") if line.text]


def test_a_confluence_code_block_in_cdata_is_kept_whole():
    html = "<p>Run:</p>\n<ac:plain-text-body><![CDATA[a > b\n  && c <d>]]></ac:plain-text-body>"
    assert numbered(html) == [(1, "Run:"), (2, "a > b"), (3, "  && c <d>")]
    assert "c <d>" in html_markdown(html.encode(), "", "")


def test_omitted_end_tags_lose_nothing():
    html = "<table><tr><td>a<td>b<tr><td>c<td>d</table><ul><li hidden>x<li>e</ul><p>f<p>g"
    assert [text for _, text in numbered(html) if text != "x"] == ["a | b", "c | d", "e", "f", "g"]


def test_deep_nesting_is_read_to_its_end():
    html = "<div>" * 3000 + "bottom"
    assert numbered(html) == [(1, "bottom")]
    assert html_markdown(html.encode(), "", "") == "bottom"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_are_numbered_as_in_an_editor(ending):
    assert numbered("<h1>A</h1>\n\n<!-- x\n -->\n<p>\n\n<b>b</b></p>".replace("\n", ending)) == [
        (1, "A"),
        (7, "b"),
    ]
