"""The `bash` tool: one command, checked by the gate and run in the sandbox."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NotRequired

from typing_extensions import TypedDict

from synapse.cartridges.coding import toolchains
from synapse.cartridges.coding.change_detection import Snapshot
from synapse.cartridges.coding.changes import Changes
from synapse.cartridges.coding.file_walker import host_program
from synapse.cartridges.coding.mounts import Access
from synapse.cartridges.coding.redaction import redact
from synapse.cartridges.coding.sandbox import Cell, Sandbox
from synapse.cartridges.coding.settings import CodingSettings
from synapse.core import Assessment, Context, ToolResult
from synapse.core.events import Note
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, Denied, ToolError
from synapse.policy import command_effects
from synapse.policy.audit import entry_for
from synapse.policy.command_policy import Command, CommandRules
from synapse.policy.processes import ProcessResult
from synapse.policy.scope import Scope, inside

MAX_SECONDS = 3600
MAX_OUTPUT_BYTES = 1_000_000

_OFFLINE = re.compile(
    r"EAI_AGAIN|ENOTFOUND|ENETUNREACH|Network is unreachable|Temporary failure in name resolution"
    r"|Could not resolve (host|proxy)|Name or service not known|dns error|no such host|UnknownHostException",
    re.IGNORECASE,
)
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass
class _ShellState:
    """What the user has been told, and has allowed, in this run."""

    warned_of_no_sandbox: bool = False
    network_allowed: bool = False


class Ran(TypedDict):
    exit_code: int
    stdout: str
    stderr: str
    note: NotRequired[str]


class Shell:
    """The tool, and its assessment."""

    def __init__(self, sandbox: Sandbox, changes: Changes) -> None:
        self._sandbox = sandbox
        self._changes = changes
        # What a command changed is told by looking before and after, so those that write take turns.
        self._turn = asyncio.Lock()

    async def assess(self, context: Context, arguments: dict[str, Any]) -> Assessment:
        obstacle = await self._sandbox.obstacle()
        command, _ = await in_thread(
            _checked, context.scope, arguments["command"], arguments["cwd"], not obstacle
        )
        if command.effect == "read":
            return Assessment("read")
        if obstacle and (command.runs_code or command.program in ("cp", "mv")):
            reason = f"There is no sandbox: {obstacle}. The command can do anything that you can."
            if not context.state[_ShellState].warned_of_no_sandbox:
                context.state[_ShellState].warned_of_no_sandbox = True
                context.emit(
                    Note(text=f"There is no sandbox: {obstacle}. Commands that can run code ask first.")
                )
            return Assessment(command.effect, reason=reason)
        return Assessment(command.effect, asks=False)

    async def bash(self, context: Context, command: str, timeout: float | None = None, cwd: str = ".") -> Ran:
        """Run one command, such as tests or a build. There is no shell: no pipes, chains, redirection or $variables.

        Quotes and wildcards work. timeout is in seconds. cwd is the folder to run in.
        """
        scope, sandbox = context.scope, self._sandbox
        if timeout is not None and not timeout > 0:
            raise BadArguments("timeout must be a number of seconds above 0.")
        seconds = (
            min(timeout, MAX_SECONDS) if timeout else scope.settings.section(CodingSettings).command_timeout
        )
        checked, folder = await in_thread(_checked, scope, command, cwd, not await sandbox.obstacle())
        notes: list[str] = []
        if checked.effect == "read":
            done = await self._run(context, checked, folder, seconds, notes)
        else:
            async with self._turn:
                watch, vacancies = await Snapshot.begin(sandbox), await in_thread(sandbox.vacancies)
                try:
                    done = await self._run(context, checked, folder, seconds, notes)
                finally:
                    notes += await in_thread(sandbox.evict, vacancies)
                    await self._changes.record(context, await watch.end(), brief=True)
                if watch.missed:
                    notes.append(f"{watch.missed} changed files are too large to keep for undo.")
        for note in notes:
            context.emit(Note(text=context.gate.redacted_json(note)))
        stdout, stderr = _COLOURS.sub("", done.stdout), _COLOURS.sub("", done.stderr)
        if done.timed_out:
            raise ToolError(
                f"The command timed out after {seconds:g} s, and was killed with all that it had started. "
                f"Its output so far:\n{stdout[-8000:]}{stderr[-4000:]}"
            )
        ran = Ran(exit_code=done.code, stdout=stdout, stderr=stderr)
        return {**ran, "note": " ".join(notes)} if notes else ran

    async def _run(
        self, context: Context, command: Command, folder: Path, seconds: float, notes: list[str]
    ) -> ProcessResult:
        scope, is_git = context.scope, command.program == "git"
        cell = await self._sandbox.cell(Access(command.effect != "read", is_git, command.runs_code or is_git))
        if is_git:
            _refuse_staging_secrets(scope, command, cell)
        words, env = await in_thread(_located, scope, command, folder)

        async def run(network: bool) -> ProcessResult:
            return await cell.run(
                words, cwd=folder, env=env, network=network, timeout=seconds, limit=MAX_OUTPUT_BYTES
            )

        online = scope.settings.scope.allow_network or not cell.prefix
        expected = command_effects.needs_network(command.words)
        online = online or (
            expected and await _offer_network(context, command, "needs the network. Allow it")
        )
        done = await run(online)
        if not online and done.code and (expected or _OFFLINE.search(done.stdout + done.stderr)):
            if not expected and await _offer_network(
                context, command, "found no network. Run it again with it"
            ):
                done = await run(True)
            else:
                notes.append("Commands have no network. The user can allow it with --allow-network.")
        if cell.prefix and done.code and done.stderr.startswith("bwrap: "):
            fault = done.stderr.removeprefix("bwrap: ").strip()
            hint = (
                ". If it links to a toolchain elsewhere, the user can add that to SYNAPSE_SANDBOX_READ_PATHS."
            )
            raise ToolError(
                f"The sandbox could not start the command: {fault}" + hint * ("No such file" in fault)
            )
        if is_git:
            grep = command_effects.git_parts(command.words)[1] == "grep"
            return replace(done, stdout=await in_thread(redact, scope, done.stdout, cell.hidden, grep=grep))
        return done


def _checked(scope: Scope, line: str, cwd: str, confined: bool) -> tuple[Command, Path]:
    """The command and its folder, or `Denied`. It blocks."""
    folder = scope.absolute(cwd)
    folder = folder if folder == scope.workspace.cwd else scope.resolve(cwd)
    if not folder.is_dir():
        raise BadArguments(f"{cwd} is not a folder.")
    command = CommandRules.of(scope.settings).check(line, folder)
    name, mentions = command.program, command.mentions
    written = mentions[-1:] if name == "cp" else mentions if name in ("mv", "touch", "mkdir") else []
    for mention in mentions:
        path = os.path.join(folder, mention)
        if mention in written and not (confined and _is_scratch(scope, path)):
            scope.resolve(path, write=True)
        elif os.path.exists(path) and mention != os.devnull:
            real = str(scope.absolute(path))
            # Code may name a toolchain's files, or the tests beside a narrow scope; its cell decides.
            free = command.runs_code and name != "git" and confined
            if reason := scope.concealment(real) if free else scope.refusal(real):
                raise Denied(f"{mention} {reason}.")
    if not confined and _reads_whole_folders(command, folder):
        raise Denied(f"With no sandbox to hide secret files, {name} may not read whole folders. Use search.")
    return command, folder


def _is_scratch(scope: Scope, path: str) -> bool:
    return os.path.dirname(os.path.normpath(path)) == "/tmp" and not os.path.lexists(path)


def _reads_whole_folders(command: Command, folder: Path) -> bool:
    if command.program in ("grep", "egrep", "fgrep"):
        return any(re.fullmatch(r"-[^-]*[rRd].*|--(rec|der|di).*", word) for word in command.words)
    compares = command.program == "diff" or "--no-index" in command.words
    return command.program == "rg" or (
        compares and any((folder / each).is_dir() for each in command.mentions)
    )


def _located(scope: Scope, command: Command, folder: Path) -> tuple[list[str], dict[str, str]]:
    """The words with the program's full path, and their variables. It blocks."""
    name, *arguments = command.words
    env = toolchains.project_variables(scope, folder) if command.runs_code else {}
    if "/" in name:
        found = os.path.join(folder, name) if (folder / name).is_file() else None
    elif command.runs_code and command.program != "git":
        found = shutil.which(name, path=env["PATH"])
    else:  # It is trusted for its name, so it must be the real one.
        found = host_program(scope, name)
    if found is None:
        raise BadArguments(f"{name} is not installed, or not on PATH.")
    return [found, *arguments], {**env, **command.variables}


def _refuse_staging_secrets(scope: Scope, command: Command, cell: Cell) -> None:
    _, action, arguments = command_effects.git_parts(command.words)
    sweeps = (
        any(re.fullmatch(r"-[^-]*[aAu].*|--(all|up).*|:.*", word) for word in arguments) or action == "stash"
    )
    named = [scope.absolute(mention) for mention in command.mentions]
    for secret in cell.changed_secrets if command.effect != "read" else ():
        if action in ("add", "stage", "commit", "stash") and (sweeps or inside(secret, named)):
            raise Denied(f"That would take in {scope.shown(secret)}, which is refused. Use the git tool.")


async def _offer_network(context: Context, command: Command, question: str) -> bool:
    """Asks a person, and never `--yes`: an approval does not widen the sandbox."""
    if context.ask_user is None:
        return False
    if not context.state[_ShellState].network_allowed:
        options = ("Yes", "Yes, for the rest of this run", "No")
        answer = await context.ask_user(f"`{context.gate.redacted_json(str(command))}` {question}?", options)
        allowed = answer.lower() in ("y", "yes", options[1].lower())
        context.state[_ShellState].network_allowed = answer == options[1]
        asked = ToolResult(
            "bash",
            context.gate.redacted_json({"command": str(command), "network": True}),
            "ok",
            effect="write",
        )
        decision = "approved" if allowed else "declined"
        context.gate.audit.add(entry_for(context.child("network"), "decision", asked, decision))
        return allowed
    return True
