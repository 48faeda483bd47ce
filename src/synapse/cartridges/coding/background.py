"""Commands that keep running between calls, such as a dev server. None outlives its conversation."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from synapse.cartridges.coding.execution import ChangeRecorder, CommandRun
from synapse.cartridges.coding.interrupts import to_completion
from synapse.cartridges.coding.output import MAX_OUTPUT_BYTES, without_escapes
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.core import Context
from synapse.core.threads import in_thread
from synapse.errors import BadArguments

if TYPE_CHECKING:
    import psutil

log = logging.getLogger(__name__)

MAX_RUNNING = 8
#: A conversation that has run no command for this long is taken to be over.
IDLE_SECONDS = 3600
_QUIET_SECONDS = 3
_BUSY_CPU_SECONDS = 0.1
_MAX_WAIT_SECONDS = 600


@dataclass
class BackgroundProcess:
    """A started command, and the output that the model has not yet read."""

    id: int
    line: str
    task: asyncio.Task[None] = field(init=False)
    pid: int = 0
    exit_code: int | None = None
    unread: bytearray = field(default_factory=bytearray)
    dropped: int = 0
    last_output: float = field(default_factory=time.monotonic)

    def add_output(self, data: bytes) -> None:
        self.unread += data
        self.last_output = time.monotonic()
        if (extra := len(self.unread) - MAX_OUTPUT_BYTES) > 0:
            end = self.unread.find(b"\n", extra) + 1 or extra
            del self.unread[:end]
            self.dropped += end

    def take_output(self) -> str:
        skipped = f"[{self.dropped:,} earlier bytes left out]\n" * bool(self.dropped)
        text, self.unread, self.dropped = self.unread.decode(errors="replace"), bytearray(), 0
        return skipped + without_escapes(text)

    async def status(self) -> str:
        if self.task.done():
            ending = "was stopped" if self.exit_code is None else f"exited with code {self.exit_code}"
            return f"Process {self.id} {ending}."
        ports = ", ".join(map(str, await in_thread(_listening_ports, self.pid)))
        return f"Process {self.id} is running{f', listening on port {ports}' if ports else ''}."


@dataclass
class _Conversation:
    processes: dict[int, BackgroundProcess] = field(default_factory=dict)
    #: Descriptors of the namespaces whose loopback its commands share.
    namespace: tuple[int, ...] = ()
    last_used: float = field(default_factory=time.monotonic)


class BackgroundProcesses:
    """Each conversation's background processes, and the `process` tool."""

    def __init__(self, sandbox: Sandbox, recorder: ChangeRecorder) -> None:
        self._sandbox = sandbox
        self._recorder = recorder
        self._conversations: dict[str, _Conversation] = {}
        self._ids = itertools.count(1)

    def namespace(self, context: Context) -> tuple[int, ...]:
        """Return the namespaces that a command must join to reach the conversation's processes."""
        conversation = self._conversations.get(context.run.session_id, _Conversation())
        conversation.last_used = time.monotonic()
        return conversation.namespace

    async def start(self, execution: CommandRun, *, network: bool, seconds: float) -> BackgroundProcess:
        """Start a command, and wait until it listens on a port, goes idle or ends, for at most `seconds`."""
        await self._forget_idle()
        conversation = self._conversations.setdefault(execution.context.run.session_id, _Conversation())
        if sum(not each.task.done() for each in conversation.processes.values()) >= MAX_RUNNING:
            raise BadArguments(
                f"{MAX_RUNNING} background processes are running. Stop one with the process tool."
            )
        if not (network or conversation.namespace):
            conversation.namespace = await self._sandbox.new_network()
        process = BackgroundProcess(next(self._ids), execution.invocation.line)
        process.task = asyncio.create_task(self._run(execution, process, conversation, network))
        conversation.processes[process.id], conversation.last_used = process, time.monotonic()
        began = last_work = time.monotonic()
        cpu_seen = 0.0
        while not (await asyncio.wait([process.task], timeout=0.1))[0]:
            # A server that is still compiling prints nothing, but it uses the CPU.
            if abs((cpu := await in_thread(_cpu_seconds, process.pid)) - cpu_seen) > _BUSY_CPU_SECONDS:
                cpu_seen, last_work = cpu, time.monotonic()
            is_idle = time.monotonic() - max(process.last_output, last_work) > _QUIET_SECONDS
            ports = await in_thread(_listening_ports, process.pid)
            if ports or (process.unread and is_idle) or time.monotonic() > began + seconds:
                return process
        process.task.result()
        return process

    async def _run(
        self, execution: CommandRun, process: BackgroundProcess, conversation: _Conversation, network: bool
    ) -> None:
        async with self._recorder.recording(execution, quiet=True):
            running = asyncio.create_task(
                execution.run(
                    network=network,
                    namespace=conversation.namespace,
                    on_start=lambda pid: setattr(process, "pid", pid),
                    on_output=process.add_output,
                    limit=10_000,
                )
            )
            try:
                while not (await asyncio.wait([running], timeout=1))[0]:
                    if execution.monitor:
                        changes = await in_thread(execution.monitor.take)
                        await to_completion(self._recorder.store(execution.context, changes, quiet=True))
                    if time.monotonic() - conversation.last_used > IDLE_SECONDS:
                        return
                process.exit_code = running.result().code
            finally:
                running.cancel()
                await asyncio.wait([running])

    async def process(
        self,
        context: Context,
        action: Literal["output", "stop", "list"],
        id: int | None = None,
        wait: float = 0,
    ) -> str:
        """Read a background process's new output, stop it, or list them. wait: seconds to wait for output."""
        self.namespace(context)
        processes = self._conversations.get(context.run.session_id, _Conversation()).processes
        if action == "list":
            lines = [f"{await each.status()} {each.line}" for each in processes.values()]
            return "\n".join(lines) or "There are no background processes."
        if (process := processes.get(id or max(processes, default=0))) is None:
            known = f"There are: {', '.join(map(str, processes))}." if processes else "Start one with bash."
            raise BadArguments(f"This conversation has no such background process. {known}")
        deadline = time.monotonic() + min(wait, _MAX_WAIT_SECONDS)
        if action == "stop":
            process.task.cancel()
            await asyncio.wait([process.task])
        while not (process.unread or process.task.done()) and time.monotonic() < deadline:
            await asyncio.wait([process.task], timeout=0.1)
        output = process.take_output().rstrip("\n")
        return f"{output}\n[{await process.status()}]".lstrip("\n")

    async def end_conversation(self, session_id: str) -> None:
        """Stop a conversation's processes."""
        conversation = self._conversations.pop(session_id, _Conversation())
        tasks = [each.task for each in conversation.processes.values()]
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                log.debug("A background process failed", exc_info=outcome)
        for descriptor in conversation.namespace:
            os.close(descriptor)

    async def close(self) -> None:
        """Stop every process."""
        for session_id in list(self._conversations):
            await self.end_conversation(session_id)

    async def _forget_idle(self) -> None:
        for session_id, conversation in list(self._conversations.items()):
            if time.monotonic() - conversation.last_used > IDLE_SECONDS:
                await self.end_conversation(session_id)


def _process_tree(pid: int) -> list[psutil.Process]:
    """Return a process and its descendants, or nothing if it is not running."""
    import psutil

    with contextlib.suppress(psutil.Error):
        if pid:
            root = psutil.Process(pid)
            return [root, *root.children(recursive=True)]
    return []


def _cpu_seconds(pid: int) -> float:
    """Return the CPU time that a process and its descendants have used."""
    import psutil

    seconds = 0.0
    for process in _process_tree(pid):
        with contextlib.suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def _listening_ports(pid: int) -> list[int]:
    """Return the TCP ports on which a process or its descendants listen, in whichever network namespace."""
    ports: set[int] = set()
    for folder in (Path(f"/proc/{each.pid}") for each in _process_tree(pid)):
        with contextlib.suppress(OSError):
            sockets = {os.readlink(link) for link in (folder / "fd").iterdir()}
            for table in ("tcp", "tcp6"):
                rows = map(str.split, (folder / "net" / table).read_text().splitlines()[1:])
                listening = (row for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets)
                ports.update(int(row[1].rpartition(":")[2], 16) for row in listening)
    return sorted(ports)
