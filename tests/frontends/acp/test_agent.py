"""`synapse acp`, driven by the protocol's own client."""

import asyncio
import contextlib
import os
import socket
import sys
from pathlib import Path

import acp
import pytest
from acp import schema

from synapse import Settings, Synapse
from synapse.frontends.acp.agent import EditorAgent
from tests.coding import PAUSE, need_sandbox, python, write
from tests.fakes.model import call

FIX = call("edit_file", path="calc.py", old_string="-", new_string="+")
SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("game")

@server.tool()
def ping() -> str:
    return "pong"

server.run()
"""


class Editor:
    """Keeps every update, and answers permission requests with the option of kind `choice`."""

    def __init__(self):
        self.updates, self.asked, self.choice = [], [], "allow_once"

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        if self.choice is None:
            await asyncio.Event().wait()
        chosen = next(option.option_id for option in options if option.kind == self.choice)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen)
        )

    async def start(self, agent, **options):
        self.agent = agent
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        self.session = (
            await agent.new_session(**{"cwd": os.getcwd(), "mcp_servers": [], **options})
        ).session_id

    async def say(self, text, *blocks):
        self.updates.clear()
        prompt = [schema.TextContentBlock(type="text", text=text), *blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=prompt)).stop_reason

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    @property
    def text(self):
        return "".join(update.content.text for update in self.of("agent_message_chunk"))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


@pytest.fixture
async def editor(model):
    write({"calc.py": "a - b\n"})
    ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    agent, client = EditorAgent(lambda cwd: Synapse(settings=Settings(cwd=cwd)), None), Editor()
    serving = asyncio.create_task(acp.run_agent(agent, theirs[1], theirs[0]))
    connection = acp.connect_to_agent(client, ours[1], ours[0])
    await client.start(connection)
    yield client
    await connection.close()
    serving.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await serving
    await agent.close()
    for _, writer in (ours, theirs):
        writer.close()


async def test_the_command_edits_in_the_sessions_folder_and_exits_with_the_editor(model, workspace):
    write(
        {
            "project/calc.py": "a - b\n",
            "loud.py": "from synapse import Cartridge\nprint('{')\nc = Cartridge('c')",
        }
    )
    model.script(FIX, "Fixed.")
    client, command = (
        Editor(),
        [sys.executable, "-m", "synapse", "acp", "--cartridge", str(workspace / "loud.py")],
    )
    async with acp.spawn_agent_process(client, *command, env=os.environ) as (agent, process):
        await client.start(agent, cwd=str(workspace / "project"))
        assert await client.say("fix calc.py") == "end_turn"
        process.stdin.close()
        assert await process.wait() == 0
    assert (client.text, Path("project/calc.py").read_text()) == ("Fixed.", "a + b\n")


async def test_a_reply_streams_once_and_the_conversation_goes_on(editor, model):
    reply = "The operator in that file is a minus sign, where a plus was meant."
    model.script(reply, "Yes.")
    await editor.say("explain the bug")
    assert len(editor.of("agent_message_chunk")) > 1
    assert editor.text == reply
    await editor.say("is that all?")
    assert reply in str(model.requests[-1]["messages"])


async def test_an_edit_is_a_tool_call_with_a_diff(editor, model, workspace):
    model.script(FIX, "Fixed.")
    await editor.say("fix calc.py")
    [started], [ended] = editor.of("tool_call"), editor.of("tool_call_update")
    assert (started.kind, started.tool_call_id, ended.status) == ("edit", ended.tool_call_id, "completed")
    assert [(d.path, d.old_text, d.new_text) for d in ended.content] == [
        (f"{workspace}/calc.py", "a - b\n", "a + b\n")
    ]


@pytest.mark.parametrize(("choice", "text"), [("allow_once", "a + b\n"), ("reject_once", "a - b\n")])
async def test_ask_mode_requests_permission_with_the_diff(editor, model, choice, text):
    editor.choice = choice
    await editor.agent.set_session_mode(session_id=editor.session, mode_id="ask")
    model.script(FIX, "Over.")
    await editor.say("fix calc.py")
    [asked] = editor.asked
    assert asked.tool_call_id == editor.of("tool_call")[0].tool_call_id
    assert asked.content[0].new_text == "a + b\n"
    assert Path("calc.py").read_text() == text


async def test_a_plan_is_shown_and_waits(editor, model):
    editor.choice = "reject_once"
    model.script("Plan:\n1. Edit calc.py")
    await editor.say("/plan fix calc.py")
    assert [entry.content for entry in editor.of("plan")[0].entries] == ["Edit calc.py"]
    assert "not approved" in editor.text


async def test_the_shell_is_offered_as_a_permission(editor, model):
    await need_sandbox()
    model.script(call("bash", command="echo hi | tr h H"), "Done.")
    await editor.say("run it")
    assert "needs a real shell" in editor.asked[0].title
    assert model.last_message == "Hi"


async def test_cancel_stops_a_command_whose_output_was_streaming(editor, model):
    await need_sandbox()
    model.script(call("bash", command=python(PAUSE)), "Still here.")
    turn = asyncio.create_task(editor.say("run it"))
    await until(lambda: "paused" in str(editor.of("tool_call_update")))
    await editor.agent.cancel(session_id=editor.session)
    assert await turn == "cancelled"
    assert editor.of("tool_call_update")[-1].status == "failed"
    assert await editor.say("hello again") == "end_turn"


async def test_cancel_ends_a_turn_that_waits_for_permission(editor, model):
    editor.choice = None
    await editor.agent.set_session_mode(session_id=editor.session, mode_id="ask")
    model.script(FIX)
    turn = asyncio.create_task(editor.say("fix calc.py"))
    await until(lambda: editor.asked)
    await editor.agent.cancel(session_id=editor.session)
    assert (await turn, Path("calc.py").read_text()) == ("cancelled", "a - b\n")


async def test_a_session_is_listed_and_replayed(editor, model):
    model.script("Hello.")
    await editor.say("greet me")
    [listed] = (await editor.agent.list_sessions(cwd=os.getcwd())).sessions
    editor.updates.clear()
    await editor.agent.load_session(cwd=os.getcwd(), session_id=listed.session_id, mcp_servers=[])
    assert (editor.of("user_message_chunk")[0].content.text, editor.text) == ("greet me", "Hello.")


async def test_undo_is_a_command(editor, model):
    model.script(FIX, "Fixed.")
    await until(lambda: editor.of("available_commands_update"))
    await editor.say("fix calc.py")
    await editor.say("/undo")
    assert "restored calc.py" in editor.text
    assert Path("calc.py").read_text() == "a - b\n"


def embedded(path, text):
    resource = schema.TextResourceContents(uri=path.as_uri(), text=text)
    return schema.EmbeddedResourceContentBlock(type="resource", resource=resource)


async def test_linked_and_embedded_files_reach_the_model(editor, model, workspace):
    write({"my notes.md": "Linked text"})
    link = schema.ResourceContentBlock(
        type="resource_link", name="notes", uri=(workspace / "my notes.md").as_uri()
    )
    model.script("Read.")
    await editor.say("compare", link, embedded(workspace / "calc.py", "Unsaved text"))
    assert "Linked text" in model.last_message
    assert "Unsaved text" in model.last_message


async def test_an_embedded_secret_file_is_refused(editor, model, workspace):
    with pytest.raises(acp.RequestError, match="secret file"):
        await editor.say("read", embedded(workspace / ".env", "PIN=1234"))


async def test_the_editors_mcp_server_is_used(editor, model):
    write({"server.py": SERVER})
    server = schema.McpServerStdio(name="game", command=sys.executable, args=["server.py"], env=[])
    await editor.start(editor.agent, mcp_servers=[server])
    model.script(call("game__ping"), "Played.")
    await editor.say("play")
    assert "pong" in model.last_message


async def test_faults_are_protocol_errors_that_name_the_cause(editor, model):
    with pytest.raises(acp.RequestError, match="no more replies"):
        await editor.say("hello")
    with pytest.raises(acp.RequestError, match="absolute path"):
        await editor.agent.new_session(cwd="nowhere", mcp_servers=[])
    with pytest.raises(acp.RequestError, match="not found"):
        await editor.agent.load_session(cwd=os.getcwd(), session_id="unknown", mcp_servers=[])
