import json
import random
from pathlib import Path

import pytest

from synapse import Settings, Synapse
from synapse.cartridges.mcp.config import add_servers, read_config, read_servers
from synapse.errors import ConfigError

FILE = Path("mcp_config.json")
VS_CODE = """// Servers for this project
{
\t"inputs": [{"type": "promptString", "id": "api-key", "password": true}, {"id": "team", "default": "ops"},],
\t"servers": { /* keep this */
\t\t"files": {
\t\t\t"type": "stdio",
\t\t\t"command": "sh",
\t\t\t"args": ["${workspaceFolder}${/}src", "${userHome}", "http://a/*b*/,]", "${input:team}",], // why
\t\t\t"env": {"KEY": "${input:api-key}"},
\t\t\t"envFile": "${workspaceFolder}/server.env",
\t\t},
\t},
}
"""


def only_server():
    settings = Settings(trust=True)
    (entry,), faults = read_config(settings)
    assert faults == []
    return entry.parse(settings)


def test_a_vs_code_file_loads_with_its_comments_commas_and_variables(workspace, monkeypatch):
    monkeypatch.setenv("MCP_INPUT_API_KEY", "k")
    FILE.write_bytes(VS_CODE.replace("\n", "\r\n").encode("utf-8-sig"))
    Path("server.env").write_text("port=25\nKEY=old\n")
    server = only_server()
    assert server.command[1:] == (f"{workspace}/src", str(Path.home()), "http://a/*b*/,]", "ops")
    assert server.env == {"port": "25", "KEY": "k"}


def test_a_cursor_file_gives_its_oauth_client(workspace, monkeypatch):
    monkeypatch.setenv("ID", "me")
    auth = {"CLIENT_ID": "${env:ID}", "scopes": ["a", "b"]}
    FILE.write_text(json.dumps({"mcpServers": {"x": {"url": "https://example.com/mcp", "auth": auth}}}))
    assert (only_server().oauth.client_id, only_server().oauth.scopes) == ("me", ("a", "b"))


def test_a_claude_desktop_file_may_have_no_servers(workspace):
    FILE.write_text('{"globalShortcut": "", "preferences": {"menuBarEnabled": false}}')
    assert read_config(Settings(trust=True)) == ([], [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"mcpServers":\n {"a": {} "b": {}}}', "line 2, column 11"),
        ('{"mcpServers": []}', "must look like"),
        ("[]", "must look like"),
        ('{"git": {"command": "git"}}', "must look like"),
        ('{"mcpServer": {"git": {"command": "git"}}}', "must look like"),
        ('{"mcpServers": {"a-b": {}, "a.b": {}}}', "Rename one"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_file_is_named(workspace, text, words):
    FILE.write_text(text)
    (fault,) = read_config(Settings(trust=True))[1]
    assert "mcp_config.json" in fault
    assert words in fault


async def test_a_malformed_file_disables_only_mcp(workspace, model):
    FILE.write_text('{"mcpServers": {')
    model.script("Hello.")
    async with Synapse(["mcp"], builtins=False, settings=Settings(trust=True)) as synapse:
        events = [event async for event in synapse.stream("hello")]
    assert events[-1].answer == "Hello."
    assert any("mcp_config.json, line 1" in event.text for event in events if event.type == "note")


def test_text_that_looks_like_a_comment_or_a_comma_is_kept(workspace):
    chance = random.Random(1)
    for _ in range(200):
        text = "".join(chance.choices(['"', "\\", "//", "/*", "*/", ",", "]", "}", "\n", " "], k=8))
        FILE.write_text(f'{{"servers": {{"a": /* " */ [{json.dumps(text)}, // "\n],}}}}')
        assert read_servers(FILE)[0] == {"a": [text]}


@pytest.mark.parametrize("text", ["", "// none yet\n", "{}", '{"mcpServers": {}}', '{"theme": 1}', VS_CODE])
def test_adding_a_server_keeps_the_rest_of_the_file(workspace, text):
    FILE.write_text(text)
    before = read_servers(FILE)[0]
    add_servers(FILE, {"new": {"command": "x"}})
    assert read_servers(FILE)[0] == {**before, "new": {"command": "x"}}
    remaining = iter(FILE.read_text())
    assert all(character in remaining for character in text)


def test_adding_a_name_that_is_taken_is_refused(workspace):
    FILE.write_text(VS_CODE)
    with pytest.raises(ConfigError, match="already has"):
        add_servers(FILE, {"files": {"command": "x"}})
    assert FILE.read_text() == VS_CODE
