"""The flags that commands share, and helpers to open Synapse and print results."""

from __future__ import annotations

import dataclasses
import difflib
import json
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from synapse.errors import RequestError
from synapse.frontends.cli.terminal import can_ask, confirm, note, printable
from synapse.settings import Settings
from synapse.settings.trust import trust_folder

if TYPE_CHECKING:
    from synapse.app import Synapse

Config = Annotated[
    Path | None, typer.Option("--config", help="A config file to use, and trust, for .synapserc.")
]
Cartridges = Annotated[
    list[str] | None, typer.Option("--cartridge", help="Load a cartridge by name or file. Repeatable.")
]
Continue = Annotated[
    bool, typer.Option("--continue", "-c", help="Go on with the last session in this workspace.")
]
Session = Annotated[str | None, typer.Option("--session", metavar="ID", help="Use this session, new or old.")]
ModelName = Annotated[str | None, typer.Option("--model", "-m", help="The model to use. Turns routing off.")]
Events = Annotated[bool, typer.Option("--events", help="Print every event as JSON Lines.")]
PromptFile = Annotated[Path | None, typer.Option("--prompt-file", help="Read the request from a file.")]
NoStdin = Annotated[bool, typer.Option("--no-stdin", help="Leave standard input alone.")]
Trust = Annotated[bool, typer.Option("--trust", help="Trust this folder's config files, this once.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show tool output and tracebacks.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Approve what would ask. Never what is denied.")]
Mode = Annotated[
    str | None, typer.Option("--mode", metavar="auto|native|proxy", help="How tools are called.")
]
NoRoute = Annotated[bool, typer.Option("--no-route", help="Use the default model for every task.")]
ScopePaths = Annotated[
    str | None, typer.Option("--scope", help="Folders that tools may touch, comma-separated.")
]
DenyPaths = Annotated[str | None, typer.Option("--deny-paths", help="Path patterns to refuse.")]
AllowCommands = Annotated[
    str | None, typer.Option("--allow-commands", help="Further command patterns to allow.")
]
DenyCommands = Annotated[str | None, typer.Option("--deny-commands", help="Command patterns to refuse.")]
AllowNetwork = Annotated[bool, typer.Option("--allow-network", help="Let commands use the network.")]
RealShell = Annotated[bool, typer.Option("--shell", help="Give the model a real bash, inside the sandbox.")]


def run_flags(
    mode: str | None,
    no_route: bool,
    scope: str | None,
    deny_paths: str | None,
    allow_commands: str | None,
    deny_commands: str | None,
    allow_network: bool,
    shell: bool,
) -> dict[str, Any]:
    """Return the settings that these options stand for."""
    if mode is not None and mode.lower() not in ("auto", "native", "proxy"):
        raise RequestError(f"--mode is {mode!r}. Use auto, native or proxy.")
    return {
        "SYNAPSE_MODE": mode,
        "SYNAPSE_AUTO_ROUTE": False if no_route else None,
        "SYNAPSE_SCOPE_PATHS": scope,
        "SYNAPSE_DENY_PATHS": deny_paths,
        "SYNAPSE_ALLOW_COMMANDS": allow_commands,
        "SYNAPSE_DENY_COMMANDS": deny_commands,
        "SYNAPSE_ALLOW_NETWORK": allow_network or None,
        "SYNAPSE_SHELL": shell or None,
    }


def load_settings(
    config: Path | None = None,
    trust: bool = False,
    verbose: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """Load the settings and print their warnings. At a terminal, first ask whether to trust this folder."""
    flags = {"SYNAPSE_VERBOSE": verbose or None, **(overrides or {})}
    settings = Settings(flags, config=config, trust=trust)
    if settings.ignored and can_ask():
        wanted = "\n".join(f"  {file.name}: {', '.join(names)}" for file, names in settings.ignored.items())
        if confirm(f"Files in {settings.cwd} want to set:\n{wanted}\nTrust them?"):
            trust_folder(settings.config_home, settings.cwd)
            settings = Settings(flags, config=config, trust=trust)
    for warning in settings.warnings:
        note(warning)
    if settings.agent.verbose:
        log_verbosely()
    return settings


def log_verbosely() -> None:
    """Send Synapse's debug log to standard error."""
    logging.basicConfig(format="%(name)s: %(message)s")
    logging.getLogger("synapse").setLevel(logging.DEBUG)


def open_synapse(
    config: Path | None = None,
    cartridges: Sequence[str] | None = None,
    trust: bool = False,
    verbose: bool = False,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> Synapse:
    """Build Synapse from the flags, for `async with`. `options` go to its constructor."""
    from synapse.app import Synapse

    synapse = Synapse(cartridges or (), settings=load_settings(config, trust, verbose, overrides), **options)
    for warning in missed_switches(synapse):
        note(warning)
    return synapse


def missed_switches(synapse: Synapse) -> Iterator[str]:
    """Yield a warning for each cartridge that the config switches off under a misspelt name."""
    from synapse.cartridges.loading import BUILTINS

    table = synapse.settings.table("cartridges")
    names = (*BUILTINS, *(cartridge.name for cartridge in synapse.registry.cartridges[1:]))
    on = {name.lower(): name for name in names if name not in table}
    for name, entry in table.items():
        if entry.value is False and (near := difflib.get_close_matches(name.strip().lower(), on, 1, 0.8)):
            yield f'{entry.file}: "{name}" switches no cartridge off. Did you mean "{on[near[0]]}"?'


async def session_to_use(synapse: Synapse, resume: bool, session: str | None) -> str | None:
    """Return the session that `--continue` or `--session` names."""
    if resume and session:
        raise RequestError("Give --continue or --session, not both.")
    if not resume:
        return session
    latest = await synapse.sessions.latest()
    if latest is None:
        note("There is no earlier session in this workspace; starting one.")
    return latest


def print_json(data: Any) -> None:
    """Print data, dataclasses included, as one line of JSON."""

    def plain(value: Any) -> Any:
        is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
        return dataclasses.asdict(value) if is_record else str(value)

    print(json.dumps(data, default=plain), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], empty: str = "None.") -> None:
    """Print rows in columns. Cells are text, never markup."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    if not table.row_count:
        note(empty)
        return
    console = Console(width=None if sys.stdout.isatty() else 400)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
