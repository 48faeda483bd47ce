"""The `bash` tool: a command that is checked by the gate and run in the sandbox."""

from __future__ import annotations

import asyncio
import contextlib
import re
import shlex
from dataclasses import dataclass, field, replace
from typing import Any

from synapse.cartridges.coding import invocation as invocations
from synapse.cartridges.coding import permissions
from synapse.cartridges.coding.background import BackgroundProcesses
from synapse.cartridges.coding.execution import ChangeRecorder, CommandRun
from synapse.cartridges.coding.hidden_paths import hidden_note
from synapse.cartridges.coding.invocation import Invocation
from synapse.cartridges.coding.output import (
    MAX_OUTPUT_BYTES,
    CommandResult,
    LineFilter,
    LiveOutput,
    without_escapes,
)
from synapse.cartridges.coding.read_log import ReadLog, version_of
from synapse.cartridges.coding.redaction import redact
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.cartridges.coding.settings import CodingSettings
from synapse.core import Assessment, Context
from synapse.core.events import Note
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, Denied, ToolError
from synapse.policy import command_effects
from synapse.policy.command_policy import Unlisted
from synapse.policy.processes import ProcessResult
from synapse.policy.shell_lexer import NeedsShell

MAX_SECONDS = 3600
_START_SECONDS = 30
_MAX_NAMED = 8
_OFFLINE = re.compile(
    r"EAI_AGAIN|ENOTFOUND|ENETUNREACH|Network is unreachable|Temporary failure in name resolution"
    r"|Could not resolve (host|proxy)|Name or service not known|dns error|no such host|UnknownHostException",
    re.IGNORECASE,
)
_NO_NETWORK = "Commands have no network. The user can allow it with --allow-network."


@dataclass
class _ShellState:
    """What a run has told the user, and the commands that it has checked and not yet run."""

    warned_of_no_sandbox: bool = False
    checked: dict[str, Invocation] = field(default_factory=dict)


class Shell:
    """The `bash` tool and its assessment."""

    def __init__(
        self, sandbox: Sandbox, recorder: ChangeRecorder, reads: ReadLog, background: BackgroundProcesses
    ) -> None:
        self._sandbox = sandbox
        self._recorder = recorder
        self._reads = reads
        self._background = background
        # Commands that write run one at a time, so that their changes are logged in the order they were made.
        self._lock = asyncio.Lock()

    async def is_on(self, context: Context) -> bool:
        """Return whether `bash` is a real shell in this conversation."""
        granted = await in_thread(permissions.allowed, context.scope, context.run.session_id)
        settings, session_id = context.scope.settings, context.run.session_id
        wanted, kept = settings.section(CodingSettings).shell, permissions.SHELL in granted
        # A model that has used the shell goes on using it, so the flag lasts as long as the conversation.
        if wanted and session_id and not kept and settings.source("SYNAPSE_SHELL") == "a flag":
            with contextlib.suppress(OSError):
                await in_thread(permissions.remember, context.scope, permissions.SHELL, session_id)
        return (wanted or kept) and not await self._sandbox.obstacle()

    async def assess(self, context: Context, arguments: dict[str, Any]) -> Assessment:
        invocation = await self._check(context, arguments["command"], arguments["cwd"])
        context.state[_ShellState].checked[context.key] = invocation
        effect = invocation.effect
        if effect == "read":
            return Assessment("read")
        await self._reads.require_current(context, await in_thread(invocation.replaced_files))
        if foreign := await self._recorder.foreign_files(context, invocation):
            reason = (
                f"It would commit changes that this conversation did not make: {', '.join(foreign[:20])}."
            )
            return Assessment("destructive", reason=f"{reason} The git tool's commit leaves them out.")
        may_overwrite = invocation.runs_code or any(
            c.program not in ("mkdir", "touch") for c in invocation.commands
        )
        if may_overwrite and (obstacle := await self._sandbox.obstacle()):
            state = context.state[_ShellState]
            if not state.warned_of_no_sandbox:
                state.warned_of_no_sandbox = True
                context.emit(
                    Note(text=f"There is no sandbox: {obstacle}. Commands that can run code ask first.")
                )
            reason = f"There is no sandbox: {obstacle}. The command can do anything that you can."
            return Assessment(effect, reason=reason)
        if may_overwrite and not await self._sandbox.can_monitor():
            return Assessment(effect, reason="Seccomp is not available, so undo may miss what it overwrites.")
        if effect == "destructive" and await self._recorder.reverts_own_changes(context, invocation):
            effect = "write"
        return Assessment(
            effect, asks=False, reason=_why_it_asks(invocation) if effect == "destructive" else ""
        )

    async def _check(self, context: Context, line: str, cwd: str) -> Invocation:
        """Check a line. Where the user could lift its refusal, ask them."""
        scope, obstacle = context.scope, await self._sandbox.obstacle()
        granted = await in_thread(permissions.allowed, scope, context.run.session_id)

        async def check(in_shell: bool) -> Invocation:
            return await in_thread(
                invocations.check,
                scope,
                line,
                cwd,
                confined=not obstacle,
                in_shell=in_shell,
                also_allowed=granted,
            )

        while True:
            try:
                return await check(await self.is_on(context))
            except Unlisted as refusal:
                if refusal.pattern in granted or not await permissions.offer_command(
                    context, line, refusal.pattern
                ):
                    raise
                granted.append(refusal.pattern)
            except NeedsShell as refusal:
                if obstacle:
                    wanted = scope.settings.section(CodingSettings).shell
                    raise Denied(
                        refusal.reason + f" The shell needs the sandbox: {obstacle}." * wanted
                    ) from None
                # The user is not asked about a line that the shell would refuse as well.
                with contextlib.suppress(Denied, BadArguments):
                    invocation = await check(True)
                    if await permissions.offer_shell(context, line):
                        return invocation
                raise Denied(f"{refusal.reason} The user can turn on a real shell with --shell.") from None

    async def bash(
        self,
        context: Context,
        command: str,
        timeout: float | None = None,
        cwd: str = ".",
        tail: int | None = None,
        match: str | None = None,
        background: bool = False,
    ) -> CommandResult:
        """Run a command. tail: keep the last N lines. match: keep lines by regex. background: for servers."""
        if timeout is not None and not timeout > 0:
            raise BadArguments("timeout must be a number of seconds above 0.")
        scope, lines = context.scope, LineFilter(tail, match)
        invocation = context.state[_ShellState].checked.pop(context.key)
        session = await self._sandbox.session(invocation.access)
        invocations.refuse_staging_secrets(scope, invocation, session.changed_secrets)
        execution = CommandRun(context, session, invocation)
        expected = any(command_effects.needs_network(each.words) for each in invocation.commands)
        online = scope.settings.scope.allow_network or not session.prefix
        online = online or (
            expected and await permissions.offer_network(context, command, "needs the network. Allow it")
        )
        default = _START_SECONDS if background else scope.settings.section(CodingSettings).command_timeout
        seconds = min(timeout, MAX_SECONDS) if timeout else default
        if background:
            done = await self._start(execution, online, seconds)
        else:
            done = await self._run(execution, online, seconds)
            if not (online or expected) and done.code and _OFFLINE.search(done.stdout + done.stderr):
                expected = True
                if online := await permissions.offer_network(
                    context, command, "found no network. Run it again with it"
                ):
                    done = await self._run(execution, online, seconds)
        execution.notes += [_NO_NETWORK] * bool(expected and not online and done.code)
        execution.changed |= background or online or bool(self._background.namespace(context))
        for note in execution.notes:
            context.emit(Note(text=context.gate.secrets.mask(note)))
        return await _result(execution, done, lines, seconds)

    async def _run(self, execution: CommandRun, online: bool, seconds: float) -> ProcessResult:
        context, invocation = execution.context, execution.invocation
        # Git's output is shown only once refused files have been cut from it.
        live = None if invocation.git_commands else LiveOutput(context)
        printed = await in_thread(lambda: {path: version_of(path) for path in invocation.printed_files()})
        for path in printed:
            await in_thread(context.gate.secrets.learn_keys, path)
        await in_thread(context.gate.secrets.learn_named_files, invocation.line, context.scope.absolute("."))
        lock = contextlib.nullcontext() if invocation.effect == "read" else self._lock
        async with lock, self._recorder.recording(execution):
            await self._reads.note(context, printed)
            try:
                return await execution.run(
                    network=online,
                    namespace=self._background.namespace(context),
                    timeout=seconds,
                    limit=MAX_OUTPUT_BYTES,
                    on_output=live.add if live else None,
                )
            finally:
                if live:
                    live.close()

    async def _start(self, execution: CommandRun, online: bool, seconds: float) -> ProcessResult:
        if execution.invocation.git_commands:
            raise BadArguments("git cannot run in the background. Run it in a call of its own.")
        process = await self._background.start(execution, network=online, seconds=seconds)
        execution.notes.append(await process.status())
        execution.process_id = None if process.task.done() else process.id
        return ProcessResult(process.exit_code or 0, process.take_output(), "")


def _why_it_asks(invocation: Invocation) -> str:
    """Name the destructive commands of a script, which may be a small part of it."""
    found = [shlex.join(each.words) for each in invocation.commands if each.effect == "destructive"]
    if invocation.script.doubt or len(invocation.commands) == 1:
        return invocation.script.doubt
    named = ", ".join(f"`{line[:200]}`" for line in list(dict.fromkeys(found))[:_MAX_NAMED])
    return f"Only this part needs approval: {named}."


async def _result(
    execution: CommandRun, done: ProcessResult, lines: LineFilter, seconds: float
) -> CommandResult:
    context, invocation, notes = execution.context, execution.invocation, list(execution.notes)
    scope, hidden = context.scope, execution.session.hidden
    if git := invocation.git_commands:
        grep = any(command_effects.git_parts(each.words)[1] == "grep" for each in git)
        out, err = [
            await in_thread(redact, scope, text, hidden, grep=grep) for text in (done.stdout, done.stderr)
        ]
        done = replace(done, stdout=out, stderr=err)

    def shown(text: str) -> tuple[str, int]:
        context.gate.secrets.learn_named_files(text := without_escapes(text), scope.absolute("."))
        return lines.apply(context.gate.secrets.mask(text))

    (stdout, dropped), (stderr, more) = await in_thread(lambda: (shown(done.stdout), shown(done.stderr)))
    if done.timed_out:
        raise ToolError(
            f"The command timed out after {seconds:g} s, and was killed. Give a longer timeout, or start a server "
            f"with background=true. Its output so far:\n{stdout[-8000:]}{stderr[-4000:]}"
        )
    if execution.process_id:
        notes.append(
            f'Reach it with curl. Follow it with process(action="output" or "stop", id={execution.process_id}).'
        )
    if files := execution.files:
        more_files = f" and {len(files) - _MAX_NAMED:,} more" * (len(files) > _MAX_NAMED)
        notes.append(f"Changed: {', '.join(files[:_MAX_NAMED])}{more_files}.")
    if dropped + more:
        notes.append(f"tail or match left out {dropped + more:,} lines.")
    if invocation.in_shell and re.search(r"[^&]&\s*\Z", invocation.line):
        notes.append("What & starts ends with the command. Use background=true to keep it running.")
    if done.code and re.search(r"\.git/\S+ Read-only file system", done.stdout + done.stderr):
        notes.append("A script cannot write in .git. Run the git command itself, or use the git tool.")
    if done.code and invocation.runs_code and execution.session.prefix:
        notes.append(hidden_note(scope, hidden, done.stdout + done.stderr))
    return CommandResult(
        exit_code=done.code,
        stdout=stdout,
        stderr=stderr,
        note=" ".join(filter(None, notes)),
        changed=execution.changed and invocation.effect != "read",
    )
