"""The `synapse` command. Each subcommand's module is imported only when it is used."""

from __future__ import annotations

import atexit
import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any

import typer

from synapse.errors import SynapseError
from synapse.frontends.cli.dispatch import with_command
from synapse.frontends.cli.terminal import printable

#: Each command's module in this package, which holds a function or a `typer.Typer` of the command's name.
COMMANDS = {
    "ask": "ask",
    "chat": "ask",
    "wrong": "functions",
    "undo": "undo",
    "redo": "undo",
    "functions": "functions",
    "ingest": "knowledge",
    "search": "knowledge",
    "knowledge": "knowledge",
    "synth": "synth",
    "dev": "dev",
    "acp": "acp",
    "serve": "serve",
    "worker": "serve",
    "runs": "runs",
    "approvals": "approvals",
    "investigations": "investigations",
    "audit": "audit",
    "schedule": "schedule",
    "token": "token",
    "discord": "discord",
    "mcp": "mcp",
    "backup": "backup",
    "init": "init",
    "trust": "init",
    "doctor": "doctor",
}

_ABOUT = (
    'Synapse answers a request once with a model, and its repeats without one.\n\nsynapse "REQUEST" asks.'
)


def build(names: Sequence[str] = tuple(COMMANDS)) -> Any:
    """Build the command group with the named commands."""
    app = typer.Typer(
        help=_ABOUT, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(lambda: None)
    for name in names:
        command = getattr(importlib.import_module(f"{__name__}.{COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    group = typer.main.get_command(app)
    group.context_settings["help_option_names"] = ["-h", "--help"]
    return group


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command line and exits: 0 answered, 1 error, 2 incomplete, 130 interrupted."""
    # The collector's defaults scan every imported object over and over, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    words = list(sys.argv[1:] if arguments is None else arguments)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed, as by `2>&-`.
            setattr(sys, name, io.StringIO())
    if isinstance(sys.stdout, io.TextIOWrapper):  # Printing the answer must not fail in an ASCII locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    if words in (["--version"], ["version"]):
        from importlib.metadata import version

        print(f"synapse {version('synapse-agent')}")
        return
    overview = words in (["-h"], ["--help"], ["help"])
    try:
        words = ["--help"] if overview else with_command(words, COMMANDS, _subcommands)
        code = build(tuple(COMMANDS) if overview else words[:1]).main(words, "synapse", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    except Exception as error:
        code = _report(error, words)
    sys.exit(code if isinstance(code, int) else 0)


def _subcommands(name: str) -> list[str]:
    return list(getattr(build([name]).commands[name], "commands", ()))


def _usage_fault(error: Any, words: list[str]) -> str:
    fault = error.format_message().strip()
    command = error.ctx.command_path if getattr(error, "ctx", None) else f"synapse {words[0]}"
    message = f"{fault}{'' if fault.endswith(('.', '?')) else '.'} See `{command} --help`."
    unquoted = command.count(" ") == 1 and sum(word.isalpha() for word in words) > 2
    return f"{message} If this is a request, put it in quotes." if unquoted else message


def _report(error: Exception, words: list[str]) -> int:
    if logging.getLogger("synapse").isEnabledFor(logging.DEBUG) or "--verbose" in words:
        logging.getLogger("synapse").error("Traceback", exc_info=error)
    if type(error).__name__ == "NoArgsIsHelpError":  # Typer does not export its usage errors.
        print(error, file=sys.stderr)
        return 1
    if hasattr(error, "format_message"):
        message = _usage_fault(error, words)
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    elif isinstance(error, SynapseError | OSError):
        message = str(error)
    else:
        message = f"Unexpected {type(error).__name__}: {error}. Run with --verbose for the traceback."
    if "--json" in words or "--events" in words:
        from synapse.core import Result
        from synapse.frontends.cli.options import print_json

        print_json(Result(status="error", error=message).to_json())
    print(f"synapse: {printable(message)}", file=sys.stderr)
    return 1
