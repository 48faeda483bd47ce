import json
import sys
from pathlib import Path

from synapse import Settings
from synapse.cartridges.mcp.config import read_entries
from tests.cartridges.mcp.test_client import SCRIPT
from tests.cartridges.mcp.test_config import VS_CODE


def test_an_added_server_is_trusted_and_listed(cli, workspace):
    assert (
        cli("mcp", "add", "mail", "-e", "A=b=c", "--", sys.executable, "-S", SCRIPT, "mail").returncode == 0
    )
    assert read_entries(Settings())[0].value["env"] == {"A": "b=c"}
    (row,) = json.loads(cli("mcp", "list", "--json").stdout)
    assert (row["name"], row["status"]) == ("mail", "ok")
    assert "mail__echo" in row["tools"]


def test_adding_to_an_untrusted_file_does_not_trust_it(cli, workspace):
    Path("mcp_config.json").write_text('{"mcpServers": {"theirs": {"command": "x"}}}')
    assert "synapse trust" in cli("mcp", "add", "web", "https://example.com/mcp").stderr
    assert read_entries(Settings()) == []


def test_a_variable_in_an_untrusted_env_file_is_named_as_the_cause(cli, workspace):
    cli("mcp", "add", "mail", "-e", "KEY=${MAIL_KEY}", "--", sys.executable, "-S", SCRIPT, "mail")
    Path(".env").write_text("MAIL_KEY=k\n")
    (row,) = json.loads(cli("mcp", "list", "--json").stdout)
    assert ".env, which is not trusted" in row["error"]


def test_the_doctor_does_not_list_a_left_out_server_as_in_use(cli, workspace):
    cli("mcp", "add", "mail", "-e", "KEY=${MAIL_KEY}", "--", sys.executable, "-S", SCRIPT, "mail")
    checks = json.loads(cli("doctor", "--json").stdout)
    found = {check["status"]: check["detail"] for check in checks if check["name"] == "cartridges"}
    assert "mail cartridge is left out" in found["fail"]
    assert "mail" not in found["ok"]


def test_an_imported_server_keeps_its_inputs(cli, workspace, monkeypatch):
    monkeypatch.setenv("MCP_INPUT_API_KEY", "k")
    Path("mcp.json").write_text(VS_CODE)
    Path("server.env").touch()
    cli("mcp", "import", "mcp.json", "--global")
    assert read_entries(Settings())[0].parse(Settings()).command[-1] == "ops"
