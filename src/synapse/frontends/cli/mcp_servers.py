"""`synapse mcp add`, `import`, `list`, `login` and `logout`."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from synapse.core.threads import in_thread
from synapse.errors import ConfigError, SynapseError
from synapse.frontends.cli.options import Json, Trust, Verbose, load_settings, print_json, print_table
from synapse.frontends.cli.terminal import note
from synapse.policy.secrets import Secrets
from synapse.settings import Settings
from synapse.settings.trust import is_trusted, trust_file

if TYPE_CHECKING:
    from synapse.cartridges.mcp.entry import ServerConfig, ServerEntry

Name = Annotated[str, Argument(metavar="NAME", help="The server's name in mcp_config.json.")]
Global = Annotated[bool, Option("--global", help="Write to your config folder, for every directory.")]


def add(
    name: Name,
    target: Annotated[
        list[str], Argument(metavar="URL | -- COMMAND...", help="A URL, or a program and its arguments.")
    ],
    env: Annotated[
        list[str] | None, Option("--env", "-e", help="NAME=value, for a program. Repeatable.")
    ] = None,
    header: Annotated[
        list[str] | None, Option("--header", "-H", help="'Name: value', for a URL. Repeatable.")
    ] = None,
    sse: Annotated[bool, Option("--sse", help="The URL speaks the older SSE transport.")] = False,
    everywhere: Global = False,
) -> None:
    """Add a server to mcp_config.json."""
    is_url = bool(re.match(r"https?://", target[0], re.IGNORECASE))
    if not name.strip() or name.startswith("//"):
        raise ConfigError("The server needs a name, such as git.")
    if is_url and (target[1:] or env):
        raise ConfigError("A server at a URL takes no arguments and no --env. Use --header.")
    if not is_url and (header or sse or "://" in target[0]):
        raise ConfigError(
            "A server's URL must start with http:// or https://, and a program takes only --env."
        )
    entry: dict[str, Any]
    if is_url:
        entry = {"type": "sse" * sse, "url": target[0], "headers": _pairs(header, ":", "--header")}
    else:
        # A relative path would otherwise start from the config file's folder.
        program = (
            str(Path(target[0]).expanduser().absolute()) if everywhere and "/" in target[0] else target[0]
        )
        entry = {"command": program, "args": target[1:], "env": _pairs(env, "=", "--env")}
    _save({name.strip(): {key: value for key, value in entry.items() if value}}, everywhere)


def import_servers(
    file: Annotated[Path, Argument(help="Such as .vscode/mcp.json or claude_desktop_config.json.")],
    everywhere: Global = False,
) -> None:
    """Copy the servers of VS Code, Cursor or Claude Desktop into mcp_config.json."""
    from synapse.cartridges.mcp.config import read_servers

    servers, inputs = read_servers(file)
    if not servers:
        raise ConfigError(f"{file} has no servers.")
    # Each server keeps the definitions of the `${input:…}` variables that it uses.
    for entry in servers.values():
        used = [
            each for each in inputs if isinstance(each, dict) and f"input:{each.get('id')}}}" in str(entry)
        ]
        if used and isinstance(entry, dict):
            entry["inputs"] = used
    _save(servers, everywhere)


def list_servers(as_json: Json = False, trust: Trust = False, verbose: Verbose = False) -> int:
    """Start each server, and list its tools or its fault. Exits 1 if any has a fault."""
    from synapse.cartridges.mcp.config import read_config

    settings = load_settings(None, trust, verbose)
    entries, faults = read_config(settings)

    async def probe_all() -> list[dict[str, Any]]:
        return await asyncio.gather(*(_probe(entry, settings) for entry in entries))

    rows = asyncio.run(probe_all())
    for fault in faults:
        note(fault)
    if as_json:
        print_json(rows)
    else:
        cells = [(row["name"], row["status"], row["error"] or f"{len(row['tools'])} tools") for row in rows]
        print_table(("Server", "Status", ""), cells, "No MCP servers. Add one with `synapse mcp add`.")
    return int(bool(faults) or any(row["error"] for row in rows))


def login(
    name: Name,
    scope: Annotated[list[str] | None, Option(help="Ask for this scope too. Repeatable.")] = None,
    no_browser: Annotated[
        bool,
        Option("--no-browser", help="Sign in on another machine, and paste the address that it ends at."),
    ] = False,
    trust: Trust = False,
    verbose: Verbose = False,
) -> None:
    """Sign in to a server at a URL with OAuth."""
    from synapse.cartridges.mcp import oauth

    async def paste(url: str) -> str:
        note(f"Open this in a browser:\n{url}\nIts last page will not load. Paste that page's address here:")
        try:
            return await in_thread(input)
        except EOFError:
            raise ConfigError("No address was pasted.") from None

    config = _config(name, load_settings(None, trust, verbose))
    asyncio.run(oauth.login(config, scope or (), paste=paste if no_browser else None))
    note(f"Signed in to {config.name}.")


def logout(name: Name, trust: Trust = False, verbose: Verbose = False) -> None:
    """Revoke and delete a server's OAuth tokens."""
    from synapse.cartridges.mcp import oauth

    config = _config(name, load_settings(None, trust, verbose))
    had_tokens = asyncio.run(oauth.logout(config))
    note(f"Signed out of {config.name}." if had_tokens else f"You were not signed in to {config.name}.")


def _pairs(given: list[str] | None, separator: str, flag: str) -> dict[str, str]:
    pairs = [item.partition(separator) for item in given or ()]
    if not all(name.strip() and found for name, found, _ in pairs):
        raise ConfigError(f"{flag} takes NAME{separator}value.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _save(servers: Mapping[str, Any], everywhere: bool) -> None:
    from synapse.cartridges.mcp.config import add_servers

    settings = Settings()
    file = (settings.config_home if everywhere else settings.cwd) / "mcp_config.json"
    # Adding one server must not trust others that a stranger put in the file.
    trusted = not file.exists() or is_trusted(settings.config_home, file)
    add_servers(file, servers)
    note(f"Added {', '.join(servers)} to {file}. `synapse mcp list` checks the servers.")
    if file.parent != settings.config_home and trusted:
        trust_file(settings.config_home, file)
    elif file.parent != settings.config_home and file not in settings.mcp_files:
        note("The file was not trusted before. Read it, then run `synapse trust`.")


def _config(name: str, settings: Settings) -> ServerConfig:
    from synapse.cartridges.mcp.config import read_config

    entries, faults = read_config(settings)
    for entry in entries:
        if name in (entry.name, entry.prefix):
            return entry.parse(settings)
    known = ", ".join(entry.name for entry in entries) or "none"
    raise ConfigError(" ".join([f"There is no MCP server named {name}. Configured: {known}.", *faults]))


async def _probe(entry: ServerEntry, settings: Settings) -> dict[str, Any]:
    from synapse.cartridges.mcp.cartridge import McpCartridge

    secrets = Secrets(settings.variables())
    row: dict[str, Any] = {"name": entry.name, "file": entry.file, "status": "ok", "tools": [], "error": None}
    cartridge = McpCartridge(entry, settings, secrets)
    try:
        row["tools"] = list(await (await cartridge.server()).current())
    except SynapseError as error:
        row |= {"status": "failed", "error": secrets.mask(str(error))}
    finally:
        await cartridge.stop()
    return row
