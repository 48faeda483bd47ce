from pathlib import Path

import pytest

from synapse.agent.frontmatter import read_document
from synapse.errors import ConfigError

TEXT = "---\nname: release\ndescription: Use when: shipping the café\n---\nTag\n"


def read(data):
    Path("SKILL.md").write_bytes(data)
    return read_document(Path("SKILL.md"))


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{TEXT}",
        f"\n{TEXT}",
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", " \n"),
        TEXT.replace(" ", "\xa0"),
        TEXT.replace("name", "Name"),
    ],
)
def test_a_document_reads_the_same_however_it_was_saved(text):
    document = read(text.encode())
    assert (document.text("name"), document.text("description"), document.body) == (
        "release",
        "Use when: shipping the café",
        "Tag",
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TEXT.encode("cp1252"), "not UTF-8"),
        (TEXT.encode("utf-16"), "not UTF-8"),
        (b"---\nname: \x1b[32ma\n---\n", "special characters are not allowed.$"),
        (b"a" * 300_000, "limit"),
    ],
    ids=range(4),
)
def test_one_that_cannot_be_read_names_the_cause(data, cause):
    with pytest.raises(ConfigError, match=cause):
        read(data)
