"""Files as people save them."""

import io

import pypdf
import pytest
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from synapse.errors import RequestError

PAGE = "# Café\n\n## Crème brûlée\n\nThe “torch” costs 5 €.\n"


def pdf(*pages, bookmarks=(), password=None):
    writer = pypdf.PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for text in pages:
        page = writer.add_blank_page(600, 800)
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content = StreamObject()
        shown = "".join(f"({line}) Tj T* " for line in text.splitlines())
        content.set_data(f"BT /F 12 Tf 20 TL 50 700 Td {shown}ET".encode())
        page.replace_contents(content)
    for title, number in bookmarks:
        writer.add_outline_item(title=title, page_number=number)
    if password:
        writer.encrypt(password)
    writer.write(output := io.BytesIO())
    return output.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        PAGE.encode("utf-8-sig"),
        PAGE.replace("\n", "\r\n").encode(),
        PAGE.replace("\n", "\r").encode(),
        PAGE.replace("\n", "\r\n").encode("utf-16"),
        f"\ufeff{PAGE}".encode("utf-16-be"),
        PAGE.replace("The", "\x1b[1;32mThe\x1b[0m\0").encode(),
    ],
    ids=["bom", "crlf", "cr", "utf-16", "utf-16-be", "from-a-terminal"],
)
async def test_a_saved_file_gives_the_same_passage_as_a_clean_one(base, write, saved):
    await base.ingest(write({"Menú.MD": saved}))
    for query in ("creme brulee", "CRÈME", "cre\u0300me", "menu"):
        (hit,) = (await base.search(query)).hits
        assert (hit.heading, hit.first_line, hit.last_line) == ("Café > Crème brûlée", 3, 5)
        assert hit.text == "## Crème brûlée\n\nThe “torch” costs 5 €."


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16le"])
async def test_an_unmarked_encoding_is_reported_with_the_flag_that_reads_it(base, write, names, encoding):
    folder = write({"old.md": PAGE.encode(encoding)})
    (problem,) = (await base.ingest(folder)).failed
    assert problem.source == str(folder / "old.md")
    assert "is not UTF-8" in problem.reason and f"--encoding {encoding}" in problem.reason
    await base.ingest(folder, encoding=encoding)
    assert await names(base, "brûlée") == ["old.md"]


async def test_an_encoding_is_remembered_and_does_not_garble_utf8(base, write):
    folder = write({"new.md": PAGE, "old.md": PAGE.encode("cp1252")})
    await base.ingest(folder)
    await base.ingest(folder, encoding="windows-1252")
    again = await base.ingest(folder)
    assert (again.unchanged, again.failed) == (2, [])
    assert len({hit.text for hit in (await base.search("torch")).hits}) == 1


async def test_an_unknown_encoding_is_refused(base, write):
    with pytest.raises(RequestError, match="klingon is not an encoding"):
        await base.ingest(write({"a.md": PAGE}), encoding="klingon")


async def test_a_name_that_is_not_utf8_is_stored_and_then_recognised(base, write, names):
    folder = write({"caf\udce9.txt": "espresso"})
    await base.ingest(folder)
    assert await names(base, "espresso") == ["caf\\xe9.txt"]
    assert (await base.ingest(folder)).unchanged == 1


async def test_text_without_spaces_is_found(base, write, names):
    await base.ingest(write({"ja.md": "ディスクの空き容量を確認します", "ru.md": "Перезапустите сервер"}))
    assert await names(base, "容量") == ["ja.md"]
    assert await names(base, "СЕРВЕР") == ["ru.md"]


HTML = """<html><head><meta charset="windows-1252"><title>Ops</title><script>var tracker</script></head>
<body><nav>Home, pricing</nav>
<h1>Café<a class="headerlink">¶</a></h1>
<h2>Rest<b>art</b></h2>
<p>Drain it
 <em>first</em>.</p>
<pre>kubectl drain
  --force</pre>
<table><tr><th>Port</th><td><p>8080</p></td></tr></table><footer>Cookies</footer>
"""


async def test_html_keeps_headings_code_and_tables_and_drops_navigation_and_scripts(base, write, names):
    await base.ingest(write({"page.html": HTML.encode("cp1252"), "bare.htm": "<title>Naïve</title>plain é"}))
    (hit,) = (await base.search("drain")).hits
    assert (hit.heading, hit.first_line, hit.last_line) == ("Café > Restart", 4, 9)
    assert hit.text == "Restart\n\nDrain it first.\n\nkubectl drain\n  --force\n\nPort | 8080"
    assert await names(base, "tracker pricing cookies") == []
    assert [(hit.heading, hit.text) for hit in (await base.search("plain")).hits] == [("Naïve", "plain é")]


async def test_a_pdf_is_cited_by_bookmark_and_page(base, write):
    book = pdf(
        "Setup\nPlug it in.",
        "Still plugged.\n2. Repairs\nSwap the fan.",
        bookmarks=[("Setup", 0), ("Repairs", 1)],
    )
    folder = write({"book.pdf": book})
    await base.ingest(folder)
    assert (await base.search("fan")).hits[0].citation == f"{folder}/book.pdf (Repairs > page 2)"
    assert (await base.search("still")).hits[0].heading == "Setup > page 2"


async def test_each_bad_file_is_named_with_its_cause_and_the_rest_go_on(base, write, names):
    files = {
        "locked.pdf": (pdf("Hidden.", password="sesame"), "needs a password"),
        "scan.pdf": (pdf(""), "no text"),
        "cut.pdf": (pdf("Short.")[:200], "not a whole PDF"),
        "photo.png": (b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        "notes.odt": (b"PK\x03\x04", "Export it as PDF"),
        "notes.docx": (b"PK\x03\x04", "is damaged"),
        "empty.md": (" \n", "no text"),
        "empty.html": ("", "no text"),
        "huge.log": (b"x" * 20_000_001, "over the limit of 20,000,000 bytes"),
    }
    report = await base.ingest(
        write({"good.md": "fine", **{name: data for name, (data, _) in files.items()}})
    )
    reasons = {
        problem.source.rpartition("/")[2]: problem.reason for problem in report.skipped + report.failed
    }
    assert reasons.keys() == files.keys()
    for name, (_, cause) in files.items():
        assert cause in reasons[name]
    assert await names(base, "fine") == ["good.md"]
