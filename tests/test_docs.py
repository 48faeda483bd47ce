"""The docs' examples run, their commands exist, and their links lead somewhere."""

import json
import re
import shlex
import subprocess
import sys
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from synapse.frontends import cli
from synapse.settings.reference import groups
from tests.needs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(*languages):
    return [
        pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
        for page in PAGES
        for token in MarkdownIt().parse(page.read_text())
        if token.type == "fence" and token.info in languages
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_example_runs(code, model, workspace):
    model.otherwise = "A reply."
    (workspace / "examples").symlink_to(ROOT / "examples")
    (workspace / "example.py").write_text(code)
    ran = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True, timeout=200)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("text", blocks("json"))
def test_a_json_example_is_json(text):
    assert isinstance(json.loads(text), dict | list)


@pytest.mark.parametrize("script", blocks("sh", "bash"))
def test_a_shell_example_uses_commands_and_flags_that_exist(script):
    for line in re.findall(
        r"(?m)(?:^|[|;&] )(?:\w+=\S+ )*(?:\./)?synapse(?:\.sh)? (.*)", script.replace("\\\n", " ")
    ):
        words = shlex.split(line, comments=True)
        words = words[: next((n for n, word in enumerate(words) if word in ("|", ">", "<", "&", "&&")), None)]
        words = words if words[0] in cli.COMMANDS else ["ask", *words]
        command = cli.build(words[:1])
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            if words[0] not in command.commands and command.invoke_without_command:
                break
            command = command.commands[words.pop(0)]
        flags = {"--help", *(flag for item in command.params for flag in [*item.opts, *item.secondary_opts])}
        assert {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= flags, line


def anchors(page):
    tokens = MarkdownIt().parse(page.read_text())
    headings = [title.content for tag, title in pairwise(tokens) if tag.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_link_to_a_section_finds_its_heading(page):
    links = re.findall(r"\]\(([\w./-]+\.md)?#([^)\s]+)\)", page.read_text())
    assert [link for link in links if link[1] not in anchors(page.parent / (link[0] or page.name))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_settings_named_in_a_page_exist(page):
    text = page.read_text()
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"(?s)```.*?```|`[^`\n]*`", "", text))
    assert [link for link in links if not (page.parent / link).exists()] == []
    declared = {name for group in groups().values() for setting in group for name in setting.names}
    named = set(re.findall(r"\b(?:SYNAPSE|LLM|DISCORD)_(?!TEST_)[A-Z_]*[A-Z]\b", text))
    assert named - declared == set()
