import io
import json
import re
from pathlib import Path

import pytest
from prompt_toolkit.document import Document

from synapse import Settings, Synapse
from synapse.frontends.cli import build
from synapse.frontends.cli.chat import Chat
from synapse.frontends.cli.completion import ChatCompleter
from synapse.frontends.cli.submission import RunOptions
from synapse.policy.scope import Scope
from tests.coding import write
from tests.fakes.model import call

FIX = call("edit_file", path="calc.py", old_string="-", new_string="+")


@pytest.fixture
def chat(synapse, monkeypatch, capsys):
    """Types lines into a chat, and gives its standard output and error."""
    write({"calc.py": "a - b\n"})

    async def converse(*lines, **options):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
        converse.code = await Chat(synapse, "talk", RunOptions(**options)).loop()
        return capsys.readouterr()

    return converse


async def test_diff_shows_the_conversations_net_change(chat, model):
    model.script(FIX, "Done.", call("edit_file", path="calc.py", old_string="b", new_string="c"), "Done.")
    assert "-a - b\n+a + c\n" in (await chat("fix it", "rename it", "/diff")).out


async def test_undo_restores_the_file_and_the_model_is_told(chat, model):
    model.script(FIX, "Done.", "I see.")
    await chat("fix it", "/undo", "what now?")
    assert Path("calc.py").read_text() == "a - b\n"
    assert "restored calc.py" in str(model.requests[-1]["messages"])


async def test_redo_brings_the_change_back(chat, model):
    model.script(FIX, "Done.")
    await chat("fix it", "/undo", "/redo")
    assert Path("calc.py").read_text() == "a + b\n"


async def test_undo_leaves_another_conversations_later_run(chat, model, synapse):
    model.script(FIX, "Done.", call("write_file", path="other", content="x"), "Done.")
    await chat("fix it")
    await synapse.ask("write another")
    assert "Nothing to undo" in (await chat("/undo", "/undo")).out
    assert (Path("calc.py").read_text(), Path("other").exists()) == ("a - b\n", True)


async def test_compact_replaces_the_history_and_keeps_the_users_rule(chat, model):
    model.script(call("read_file", path="calc.py"), "Noted.", "They looked at a file.", "Fine.")
    await chat("Read it. Never touch func.py.", "/compact the bug", "go on")
    assert "the bug" in model.requests[2]["messages"][0]["content"]
    sent = str(model.requests[-1]["messages"])
    assert "They looked at a file." in sent
    assert "Never touch func.py." in sent
    assert "a - b" not in sent
    assert model.requests[-1]["tools"] == model.requests[0]["tools"]


async def test_sessions_lists_this_workspaces_with_dates(chat, model, tmp_path):
    model.otherwise = "Hello."
    (tmp_path / "other").mkdir()
    async with Synapse(settings=Settings(cwd=tmp_path / "other")) as elsewhere:
        await elsewhere.ask("greet them")
    listed = (await chat("greet me", "/sessions")).out
    assert re.search(r"talk \* +\d{4}-\d\d-\d\d \d\d:\d\d +1 +greet me", listed)
    assert "greet them" not in listed


async def test_json_gives_one_result_for_each_request(chat, model):
    model.script("One.", "Two.")
    lines = (await chat("first", "second", as_json=True)).out.splitlines()
    assert [json.loads(line)["answer"] for line in lines] == ["One.", "Two."]


async def test_done_ends_the_chat_with_its_exit_code(chat, model):
    model.script(call("done", message="Finished."))
    await chat("finish", "never read", done_exit_code=True)
    assert (chat.code, len(model.requests)) == (100, 1)


def test_chat_takes_every_flag_of_ask():
    ask, chat = (
        [each.opts for each in command.params] for command in build(["ask", "chat"]).commands.values()
    )
    assert ["--plan"] in chat
    assert chat == ask


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("see @", ["@my\\ notes.md", "@src/"]),
        ("see @src/", ["@src/app.py"]),
        ("see @APP", ["@src/app.py"]),
        ("see @my\\ n", ["@my\\ notes.md"]),
        ("see @.env", []),
        ("see @dist", []),
        ("ann@s", []),
        ("/un", ["/undo"]),
    ],
)
def test_completion_offers_commands_and_the_files_that_can_be_included(typed, offered):
    write({"src/app.py": "", "my notes.md": "", ".env": "A=1", "dist/a": "", ".gitignore": "dist\n"})
    completer = ChatCompleter({"/undo": "", "/diff": ""}, Scope(Settings()))
    assert [each.text for each in completer.get_completions(Document(typed), None)] == offered
