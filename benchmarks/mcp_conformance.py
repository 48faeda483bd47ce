"""Run the MCP project's conformance suite against Synapse's client and server. It needs Node 22.

    npm install @modelcontextprotocol/conformance@0.1.16
    python benchmarks/mcp_conformance.py node_modules/.bin/conformance [SCENARIO...]

The suite's own servers listen on every interface, so run it under `bwrap --dev-bind / / --unshare-net`.
It reaches servers only over HTTP, so the server of `synapse mcp serve functions` is put behind the SDK's HTTP
transport here.
"""

import asyncio
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

#: The suite asks for tools by these names.
FUNCTIONS = (
    'def test_simple_text() -> str:\n    """Gives text."""\n    return "Some text."\n',
    'def test_error_handling() -> str:\n    """Fails."""\n    raise ValueError("An error, for testing")\n',
)


async def client(url):
    """Act as a user would: configure the server, log in when told to, and call each tool."""
    import httpx2

    from synapse import Synapse
    from synapse.cartridges.mcp import oauth
    from synapse.core import RunRequest

    async def browse(address):
        async with httpx2.AsyncClient(trust_env=False, follow_redirects=True) as browser:
            await browser.get(address)

    async def accept_default(question, options):
        return ""

    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    entry = {"url": url, "oauth": {key: given[key] for key in ("client_id", "client_secret") if key in given}}
    if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/client-credentials-basic":
        async with httpx2.AsyncClient(trust_env=False) as web:
            metadata = await web.get(url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp"))
        entry["oauth"] |= {
            "grant": "client_credentials",
            "issuer": metadata.json()["authorization_servers"][0],
        }
    Path("mcp_config.json").write_text(json.dumps({"mcpServers": {"s": entry}}))
    for last_try in (False, False, True):
        async with Synapse(
            ["mcp"], builtins=False, approve=lambda _: True, ask_user=accept_default
        ) as synapse:
            errors = await synapse.registry.discover()
            for tool in [tool for tool in synapse.registry.available if tool.cartridge == "s"]:
                arguments = dict.fromkeys(tool.schema.get("required", ()), 2)
                errors.append(
                    (await synapse.runner.root_context(RunRequest("test")).call(tool.name, arguments)).error
                )
            print(*errors, file=sys.stderr)
            if last_try or "synapse mcp login" not in (said := " ".join(errors)):
                return
            server = await synapse.registry.cartridges[-1].server()
            await oauth.login(
                server.connection.config, re.findall(r"--scope ([^\s`]+)", said), open_url=browse
            )


async def check_server(suite, scenarios):
    import uvicorn

    from synapse import Caller, Synapse
    from synapse.frontends.mcp.functions import FunctionToolset
    from synapse.frontends.mcp.server import build_server

    for number, code in enumerate(FUNCTIONS):
        Path(f"f{number}.py").write_text(code)
    subprocess.run([sys.executable, "-m", "synapse", "functions", "import", "."], check=True)
    async with Synapse(builtins=False) as synapse:
        toolset = FunctionToolset(synapse, Caller("mcp", "admin"), writes=False, ready_made=False)
        web = uvicorn.Server(
            uvicorn.Config(build_server(toolset).streamable_http_app(), log_level="critical")
        )
        with socket.create_server(("127.0.0.1", 0)) as listener:
            serving = asyncio.create_task(web.serve([listener]))
            url = f"http://localhost:{listener.getsockname()[1]}/mcp"
            chosen = ["--scenario", scenarios[0]] if len(scenarios) == 1 else ["--suite", "all"]
            await (await asyncio.create_subprocess_exec(suite, "server", "--url", url, *chosen)).wait()
            web.should_exit = True
            await serving


def check_client(suite, scenario):
    command = shlex.join([sys.executable, __file__, "--client"])
    options = ["--command", command, "--scenario", scenario, "--timeout", "120000"]
    ran = subprocess.run([suite, "client", *options], capture_output=True, text=True)
    output = re.sub(r"\x1b\[\d+m", "", ran.stdout + ran.stderr)
    counts = re.search(r"Passed: .*", output)
    print(f"{scenario}: {'FAILED' if ran.returncode else 'passed'} ({counts and counts[0]})", flush=True)
    for line in re.findall(r".*(?:FAILURE|WARNING|errors\.\w+:).*", output):
        print(f"    {line[:300]}")


def main(folder):
    is_client = sys.argv[1] == "--client"
    suite = os.path.abspath(sys.argv[1])
    os.environ.update(SYNAPSE_HOME=f"{folder}/home", SYNAPSE_TRUST="true")
    os.chdir(folder)
    if is_client:
        asyncio.run(client(sys.argv[2]))
        return
    listing = subprocess.run([suite, "list"], capture_output=True, text=True, check=True).stdout
    of_server, of_client = (
        [name for name in re.findall(r"- (\S+)", part) if name in (sys.argv[2:] or [name])]
        for part in listing.split("Client scenarios")
    )
    for scenario in of_client:
        check_client(suite, scenario)
    if of_server:
        asyncio.run(check_server(suite, of_server))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(temporary)
