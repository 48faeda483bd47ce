import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from mcp import Client
from mcp.client.stdio import StdioServerParameters
from mcp.shared.exceptions import MCPError

from synapse import Caller, Synapse
from synapse.frontends.mcp.functions import FunctionToolset
from synapse.frontends.mcp.server import build_server
from synapse.frontends.mcp.services import ServiceToolset
from tests.fakes.media import media, plex, radarr, sonarr  # noqa: F401

COMMAND = [sys.executable, "-m", "synapse", "mcp", "serve"]
FUNCTIONS = {
    "line_of": '''from typing import Literal

def line_of(path: str, which: Literal["first", "last"] = "first", skip: list[int] | None = None) -> dict:
    """One line of a file."""
    return {"line": read_file(path).splitlines()[0 if which == "first" else -1]}
''',
    "note": '''def note(text: str) -> str:
    """Saves a note."""
    write_file("note.txt", text)
    return "Saved."
''',
}


def client(*arguments):
    return Client(
        StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *arguments], env=dict(os.environ))
    )


async def listed(session):
    tools = (await session.list_tools()).tools
    for tool in tools:
        Draft202012Validator.check_schema(tool.input_schema)
        Draft202012Validator.check_schema(tool.output_schema)
    return {tool.name: tool for tool in tools}


async def test_a_service_offers_the_tools_that_run_in_process(radarr, sonarr, media):  # noqa: F811
    async with client("radarr") as session:
        tools = await listed(session)
        own = {name: tool.schema for name, tool in media.registry.tools.items() if name.startswith("radarr_")}
        assert {name: tool.input_schema for name, tool in tools.items()} == own
        assert [name for name, tool in tools.items() if not tool.annotations.read_only_hint] == [
            "radarr_add_movie"
        ]


def in_process(toolset):
    return Client(build_server(toolset))


@pytest.fixture
def radarr_tools(radarr, sonarr, media):  # noqa: F811
    return ServiceToolset(media, "radarr", Caller("mcp", "admin"), writes=True)


async def test_a_list_is_wrapped_in_an_object(radarr_tools, media):  # noqa: F811
    async with in_process(radarr_tools) as session:
        found = await session.call_tool("radarr_lookup", {"title": "Amelie"})
        assert found.structured_content == {"result": await media.value("radarr_lookup", title="Amelie")}


async def test_a_write_is_made_without_asking(radarr_tools, radarr):  # noqa: F811
    async with in_process(radarr_tools) as session:
        added = await session.call_tool("radarr_add_movie", {"title": "Arrival"})
        assert json.loads(added.content[0].text) == {"status": "added", "title": "Arrival (2016)"}
    assert len(radarr.writes) == 1


async def test_wrong_arguments_and_other_services_tools_are_refused(radarr_tools):
    async with in_process(radarr_tools) as session:
        assert (await session.call_tool("radarr_queue", {"limit": "many"})).is_error
        with pytest.raises(MCPError, match="no tool named sonarr_queue"):
            await session.call_tool("sonarr_queue", {})


async def test_a_service_that_is_down_is_an_error_result(radarr_tools, radarr):  # noqa: F811
    radarr.stop()
    async with in_process(radarr_tools) as session:
        down = await session.call_tool("radarr_queue")
    assert down.is_error
    assert "RADARR_BASE_URL" in down.content[0].text


@pytest.mark.parametrize(
    ("service", "destructive"),
    [("radarr", []), ("sonarr", []), ("plex", ["plex_control", "plex_end_stream", "plex_play"])],
)
async def test_only_a_read_or_an_addition_is_marked_harmless(
    radarr,  # noqa: F811
    sonarr,  # noqa: F811
    plex,  # noqa: F811
    media,  # noqa: F811
    service,
    destructive,
):
    tools = await ServiceToolset(media, service, Caller("mcp", "admin"), writes=True).tools()
    assert [tool.name for tool in tools if tool.annotations.destructive_hint] == destructive


@pytest.mark.parametrize("service", ["radarr", "sonarr", "plex"])
async def test_results_fit_their_output_schemas(radarr, sonarr, plex, media, service):  # noqa: F811
    toolset = ServiceToolset(media, service, Caller("mcp", "admin"), writes=False)
    async with Client(build_server(toolset)) as session:
        tools = (await listed(session)).values()
        assert len(tools) >= 4
        for tool in tools:
            title = {
                "plex_details": "Groundhog Day",
                "radarr_lookup": "Amelie",
                "sonarr_lookup": "Severance",
            }.get(tool.name)
            result = await session.call_tool(tool.name, {"title": title} if title else {})
            assert not result.is_error, result.content
            Draft202012Validator(tool.output_schema).validate(result.structured_content)


async def test_a_function_that_deletes_is_marked_destructive_and_has_an_output_schema(workspace):
    code = 'def drop(path: str) -> str:\n    """Deletes a file."""\n    delete_file(path=path)\n    return "Gone."\n'
    async with Synapse() as synapse:
        await synapse.functions.import_files({"drop.py": code})
        [tool] = await FunctionToolset(synapse, Caller("mcp", "admin"), writes=True, ready_made=False).tools()
    assert (tool.annotations.read_only_hint, tool.annotations.destructive_hint) == (False, True)
    assert tool.output_schema["properties"] == {"result": {"type": "string"}}


def test_an_older_client_gets_only_json_and_only_what_the_flags_allow(plex):  # noqa: F811
    hello = {
        "protocolVersion": "2024-11-05",
        "capabilities": {},
        "clientInfo": {"name": "old", "version": "1"},
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "plex", "--read-only", "--verbose"], **pipes) as server:

        def send(method, params, **number):
            print(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **number}),
                file=server.stdin,
            )
            server.stdin.flush()
            return json.loads(server.stdout.readline()) if number else None

        assert send("initialize", hello, id=1)["result"]["protocolVersion"] == "2024-11-05"
        send("notifications/initialized", {})
        names = [tool["name"] for tool in send("tools/list", {}, id=2)["result"]["tools"]]
        assert "plex_sessions" in names and "plex_control" not in names
        assert "error" in send("tools/call", {"name": "plex_control", "arguments": {"action": "stop"}}, id=3)
        found = send("tools/call", {"name": "plex_search", "arguments": {"year": 1993}}, id=4)
        assert "Groundhog Day" in found["result"]["content"][0]["text"]
        assert server.communicate()[0] == "" and server.returncode == 0


def test_a_service_that_is_not_set_up_names_its_settings(cli):
    ran = cli("mcp", "serve", "sonarr")
    assert (ran.returncode, ran.stdout) == (1, "") and "SONARR_BASE_URL and SONARR_API_KEY" in ran.stderr


@pytest.fixture
async def learned(workspace):
    Path("list.txt").write_text("milk\neggs\n")
    async with Synapse() as synapse:
        await synapse.functions.import_files({f"{name}.py": code for name, code in FUNCTIONS.items()})
        yield synapse


def reading(synapse):
    return in_process(FunctionToolset(synapse, Caller("mcp", "admin"), writes=False, ready_made=False))


async def test_a_function_that_only_reads_is_a_tool(learned):
    async with client("functions") as session:
        [tool] = (await listed(session)).values()
        last = await session.call_tool("line_of", {"path": "list.txt", "which": "last"})
    assert (tool.name, tool.description) == ("line_of", "One line of a file.")
    assert tool.input_schema["properties"]["which"]["enum"] == ["first", "last"]
    assert last.structured_content == {"line": "eggs"}
    assert (await learned.functions.get("line_of")).versions[0].successes == 1


async def test_a_denied_or_incomplete_call_is_an_error_result(learned, workspace):
    async with reading(learned) as session:
        outside = await session.call_tool("line_of", {"path": str(workspace.parent / "other.txt")})
        assert outside.is_error
        assert "SCOPE_DENIED" in outside.content[0].text
        assert "needs path" in (await session.call_tool("line_of", {})).content[0].text


async def test_a_forgotten_function_is_withdrawn_at_once(learned):
    async with reading(learned) as session:
        await learned.functions.forget("line_of")
        with pytest.raises(MCPError, match="No function named line_of"):
            await session.call_tool("line_of", {"path": "list.txt"})


async def test_a_function_that_writes_needs_yes(learned):
    async with reading(learned) as session:
        with pytest.raises(MCPError, match="--yes"):
            await session.call_tool("note", {"text": "hello"})
    async with client("functions", "--yes", "--ready-made") as session:
        assert len(await listed(session)) > 5
        assert (await session.call_tool("note", {"text": "hello"})).content[0].text == "Saved."
    assert Path("note.txt").read_text() == "hello"
