from hypothesis import given, settings
from hypothesis import strategies as st

from synapse.knowledge.chunks import CODE_ALLOWANCE, cut, plain_lines
from synapse.knowledge.ingest import headings


def outline(mark, text):
    return [(chunk.heading, chunk.first_line, chunk.last_line) for chunk in cut(mark(plain_lines(text)))]


def test_markdown_is_cut_at_headings_but_not_at_comments_in_code():
    text = "# Backups\n\n## [Making](x) `one`\n\n```sh\n# not a heading\n```\n\nRestoring\n---\nStop it.\n"
    assert outline(headings.markdown, text) == [
        ("Backups > Making one", 3, 7),
        ("Backups > Restoring", 9, 11),
    ]


def test_front_matter_gives_a_title_and_keeps_what_is_not_layout():
    text = '---\ntitle: "Disks"\nweight: 20\nowner: storage\n---\nIntro.\n## Growing\nUse lvextend.'
    chunks = cut(headings.markdown(plain_lines(text)))
    assert [(chunk.heading, chunk.text) for chunk in chunks] == [
        ("Disks", "owner: storage\nIntro."),
        ("Disks > Growing", "## Growing\nUse lvextend."),
    ]


def test_restructured_text_and_asciidoc_have_headings():
    rst = "=====\nGuide\n=====\n\nHello.\n\nSetup\n-----\n\nInstall it.\n"
    assert outline(headings.underlined, rst) == [("Guide", 1, 5), ("Guide > Setup", 7, 10)]
    assert outline(headings.asciidoc, "= Guide\n\n== Setup\nInstall it.") == [("Guide > Setup", 3, 4)]


def test_code_is_cut_at_definitions_with_their_comments():
    python = (
        "import os\n\nclass Pool:\n    size = 1\n\n    @property\n    def free(self):\n        return 1\n"
    )
    assert outline(headings.code, python) == [("", 1, 1), ("Pool", 3, 4), ("Pool > free", 6, 8)]
    go = "// Close ends it.\nfunc (p *Pool) Close() {\n}\n\ntype Pool struct {\n}\n"
    assert outline(headings.code, go) == [("Close", 1, 3), ("Pool", 5, 6)]


def test_a_long_section_is_cut_between_paragraphs():
    paragraph = "word " * 60 + "\n" + "more " * 60
    assert outline(list, "\n\n".join([paragraph] * 3)) == [("", 1, 2), ("", 4, 5), ("", 7, 8)]


def test_a_block_of_code_stays_whole_with_its_introduction():
    block = "```sh\n" + "\n\n".join(["kubectl get pods " * 20] * 5) + "\n```"
    (chunk,) = cut(headings.markdown(plain_lines(f"Run:\n\n{block}")))
    assert chunk.text == f"Run:\n\n{block}"


def test_a_longer_block_is_cut_only_between_commands():
    command = "helm upgrade \\\n" + "  --set a=b \\\n" * 20 + "  --wait"
    chunks = cut(headings.markdown(plain_lines("```\n" + "\n".join([command] * 30) + "\n```")))
    assert len(chunks) > 1
    assert sum(chunk.text.count(command) for chunk in chunks) == 30


PIECES = [
    "# A",
    "## B",
    "---",
    "===",
    "```",
    "def f():",
    "@x",
    "== C",
    "",
    " ",
    "some words",
    "y" * 90,
    "z " * 70,
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=10), max_size=25),
    st.sampled_from([list, headings.markdown, headings.underlined, headings.asciidoc, headings.code]),
)
def test_chunks_fit_keep_every_word_and_come_from_the_lines_that_they_name(pieces, mark):
    lines = plain_lines("\n".join(pieces))
    marked = mark(lines)
    chunks = cut(marked, 60)
    for chunk in chunks:
        has_code = any(line.code for line in marked if chunk.first_line <= line.number <= chunk.last_line)
        assert chunk.text.strip()
        assert len(chunk.text) <= (60 * CODE_ALLOWANCE + 15 if has_code else 60)
        named = "".join(line.text for line in lines[chunk.first_line - 1 : chunk.last_line])
        assert chunk.text.replace("\n", "") in named
    for letter in "yz":
        written = sum(line.text.count(letter) for line in marked if not line.level)
        assert sum((chunk.text + chunk.heading * 9).count(letter) for chunk in chunks) >= written
