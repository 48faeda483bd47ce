"""Runbooks as Confluence exports them and as Word saves them."""

import io
import quopri
import zipfile
from html import escape

import pytest

COMMAND = 'psql -c "select 1 where a <> b" \\\n    && cat <dump >out'
STORAGE = (
    "<h2>Failover</h2><p>Promote the standby:</p>"
    '<ac:structured-macro ac:name="code"><ac:parameter ac:name="language">powershell</ac:parameter>'
    f"<ac:plain-text-body><![CDATA[{COMMAND}]]></ac:plain-text-body></ac:structured-macro>"
)
PAGE = f"<html><h2>Failover</h2><p>Promote the standby:</p><pre>{escape(COMMAND)}</pre></html>"
W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def space(*pages):
    """A space export's entities.xml, from (title, status, body)."""
    objects = [
        f'<object class="Page"><id name="id">{number}</id><property name="title"><![CDATA[{title}]]></property>'
        f'<property name="contentStatus"><![CDATA[{status}]]></property></object>'
        f'<object class="BodyContent"><property name="body"><![CDATA[{body.replace("]]>", "]] >")}]]></property>'
        f'<property name="content" class="Page"><id name="id">{number}</id></property></object>'
        for number, (title, status, body) in enumerate(pages)
    ]
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<hibernate-generic>{"".join(objects)}</hibernate-generic>'
    )


def exported_to_word(html):
    return (
        b'Subject: Exported From Confluence\nMIME-Version: 1.0\nContent-Type: multipart/related; \n\tboundary="B"\n\n'
        b"--B\nContent-Type: text/html; charset=UTF-8\nContent-Transfer-Encoding: quoted-printable\n\n"
        + quopri.encodestring(html.encode())
        + b"\n--B--\n"
    )


def paragraph(text, style=None, font=None):
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    font = f'<w:rPr><w:rFonts w:ascii="{font}"/></w:rPr>' if font else ""
    lines = "<w:br/>".join(f'<w:t xml:space="preserve">{escape(line)}</w:t>' for line in text.split("\n"))
    return f"<w:p>{properties}<w:r>{font}{lines}</w:r></w:p>"


def docx(*paragraphs):
    names = {"Heading2": "heading 2", "HTMLPreformatted": "HTML Preformatted"}
    styles = [
        f'<w:style w:type="paragraph" w:styleId="{i}"><w:name w:val="{n}"/></w:style>'
        for i, n in names.items()
    ]
    body = [paragraph("Failover", "Heading2"), paragraph("Promote the standby:"), *paragraphs]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/styles.xml", f"<w:styles {W}>{''.join(styles)}</w:styles>")
        archive.writestr(
            "word/document.xml", f"<w:document {W}><w:body>{''.join(body)}</w:body></w:document>"
        )
    return buffer.getvalue()


FORMS = {
    "storage.html": STORAGE,
    "storage.xml": STORAGE,
    "export.html": PAGE,
    "old-export.html": "<h2>Failover</h2><p>Promote the standby:</p>"
    f'<script type="syntaxhighlighter" class="brush: bash"><![CDATA[{escape(COMMAND)}]]></script>',
    "entities.xml": space(("Database", "current", STORAGE)),
    "page.doc": exported_to_word(PAGE),
    "styled.docx": docx(*(paragraph(line, "HTMLPreformatted") for line in COMMAND.split("\n"))),
    "monospace.docx": docx(paragraph(COMMAND.replace("  ", "\xa0 "), font="Consolas")),
}


@pytest.mark.parametrize("name", FORMS)
async def test_a_command_is_found_whole_under_its_heading(base, write, name):
    await base.ingest(write({name: FORMS[name]}))
    (hit,) = (await base.search("psql dump")).hits
    assert hit.text == f"Failover\n\nPromote the standby:\n\n{COMMAND}"
    assert hit.heading.endswith("Failover")


@pytest.mark.parametrize(
    "lines", [["systemctl stop db\nsystemctl start db"], ["systemctl stop db", "systemctl start db"]]
)
async def test_commands_in_one_table_cell_keep_their_own_lines(base, write, lines):
    cells = f"<w:tc>{paragraph('Bounce')}</w:tc><w:tc>{''.join(map(paragraph, lines))}</w:tc>"
    await base.ingest(write({"a.docx": docx(f"<w:tbl><w:tr>{cells}</w:tr></w:tbl>")}))
    (hit,) = (await base.search("systemctl")).hits
    assert hit.text.endswith("Bounce | systemctl stop db\nsystemctl start db")


async def test_a_space_export_leaves_out_drafts_and_deleted_pages(base, write):
    pages = [
        (f"Pump {status}", status, "<p>Prime the pump.</p>") for status in ("current", "draft", "deleted")
    ]
    await base.ingest(write({"entities.xml": space(*pages)}))
    assert [hit.heading for hit in (await base.search("prime")).hits] == ["Pump current"]


async def test_a_word_document_has_its_tracked_changes_accepted(base, write):
    changed = (
        "<w:p><w:del><w:r><w:delText>Use port 5433.</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>Use port 6432.</w:t></w:r></w:ins></w:p>"
    )
    await base.ingest(write({"a.docx": docx(changed)}))
    (hit,) = (await base.search("port")).hits
    assert hit.text.endswith("standby:\n\nUse port 6432.")
    assert hit.citation.endswith("a.docx (Failover)")


async def test_a_word_document_that_unpacks_past_the_limit_is_skipped(base, write):
    report = await base.ingest(write({"a.docx": docx(paragraph("x" * 30_000_000))}))
    assert "limit of 30,000,000 bytes" in report.skipped[0].reason
