"""What a model is shown of a repository and of its tools' results."""

import os

import pytest

from synapse.cartridges.coding.overview import MAX_MAP_CHARS, repository_map
from synapse.policy.scope import Scope
from synapse.settings import Settings
from tests.coding import python, repository, write
from tests.fakes.model import call


def sent(model, role):
    return "\n".join(m["content"] for m in model.requests[-1]["messages"] if m["role"] == role)


async def test_a_long_file_is_numbered_and_stops_at_a_line_with_the_way_on(synapse, model):
    write({"long.py": "".join(f"value_{n} = 'line {n} of a long file'\r\n" for n in range(1, 912))})
    model.script(call("read_file", path="long.py", start_line=3), "Read.")
    await synapse.ask("read the file long.py")
    first, *_, last, notice = model.last_message.split("\n")
    number = int(last.split("\t")[0])
    assert first == "3\tvalue_3 = 'line 3 of a long file'"
    assert last.endswith(f"'line {number} of a long file'")
    assert notice == f"[Lines 3-{number} of 911. Read on with start_line={number + 1}.]"


async def test_a_commands_output_is_plain_text(synapse, model):
    synapse.approve = lambda _: True
    model.script(call("bash", command=python("print('a \"b\"'); print('c'); exit(1)")), "Ran.")
    await synapse.ask("run the tests")
    assert model.last_message.startswith('a "b"\nc\n[Exit code 1.]')


async def test_a_conversation_starts_with_the_branch_status_and_map(synapse, model):
    repository({"src/shop/cart.py": "", "README.md": "", "tls.key": "secret"})
    write({"README.md": "changed", "tls.key": "changed"})
    model.script("Hello.")
    await synapse.ask("edit the file cart.py to fix the bug")
    assert "Git branch: main. Uncommitted: M README.md.\nFiles: src/(shop/(cart.py)) README.md\n" in sent(
        model, "user"
    )


def test_the_map_of_a_large_repository_stays_short():
    write({f"package_{a}/module_{b}.py": "" for a in range(60) for b in range(3)})
    assert len(repository_map(Scope(Settings()))) < MAX_MAP_CHARS + 20


async def test_a_destructive_call_with_nobody_to_ask_is_reported_and_the_run_goes_on(synapse, model):
    repository({})
    model.script(
        call("bash", command="git reset --hard"), call("write_file", path="a", content=""), "Partly."
    )
    result = await synapse.ask("reset the repository and write a file")
    assert (result.status, result.answer) == ("incomplete", "Partly.")
    assert os.path.exists("a")


@pytest.mark.parametrize("mention", ["@server.js", "(@server.js),", "@server.js:3?", '@"server.js"'])
async def test_a_file_that_a_request_mentions_is_included(synapse, model, mention):
    write({"server.js": "\ufefflisten()\r\n"})
    model.script("It listens.")
    await synapse.ask(f"explain {mention}")
    assert '<file path="server.js">\n1\tlisten()\n</file>' in sent(model, "user")


async def test_secret_files_addresses_and_code_are_not_included(synapse, model):
    write({".env": "hidden-value", "a.js": "hidden-value", "../outside": "hidden-value"})
    model.script("No.")
    await synapse.ask("explain @.env, @../outside, me@a.js, `@a.js` and @nobody")
    assert "hidden-value" not in sent(model, "user")
    assert "@.env is not included" in sent(model, "user")


async def test_agents_md_includes_files_once_and_no_secret(synapse, model):
    files = {
        "AGENTS.md": "Follow @docs/STYLE.md. Not @.env",
        "docs/STYLE.md": "Use tabs. @more.md @../AGENTS.md",
    }
    repository({**files, "docs/more.md": "No emoji. @STYLE.md", ".env": "hidden-value"})
    model.script("Hello.")
    await synapse.ask("edit the file")
    system = sent(model, "system")
    assert [system.count(text) for text in ("Follow @", "Use tabs.", "No emoji.", "hidden-value")] == [
        1,
        1,
        1,
        0,
    ]
