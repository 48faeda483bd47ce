"""`EditorSession`: one conversation with an editor, with its turns and permission requests."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

import acp
from acp import schema

from synapse.app import Synapse
from synapse.core import LOCAL, Approval, RunRequest, Steering
from synapse.core.run import new_id
from synapse.errors import RequestError, SynapseError
from synapse.frontends import conversation_commands
from synapse.frontends.acp import updates
from synapse.frontends.acp.updates import RunUpdates

log = logging.getLogger(__name__)

StopReason = Literal["end_turn", "max_turn_requests", "cancelled"]

MODES = {
    "edit": "Edits and allowed commands run without asking.",
    "ask": "Every change asks first.",
    "plan": "Explores read-only, shows a plan, and waits.",
}
#: Each command's description, and a hint for what may follow it.
_COMMANDS = {
    "undo": ("Take back the last request's changes", "--dry-run, --force"),
    "redo": ("Bring back what /undo removed", "--dry-run, --force"),
    "diff": ("Show what this conversation has changed", ""),
    "compact": ("Summarise the conversation to make room", "what to keep"),
    "plan": ("Explore read-only, show a plan, and wait", "request"),
    "fresh": ("Ask the model, with no reuse", "request"),
    "wrong": ("Unlearn the last answer", ""),
}
_REPLAYED_RUNS = 200
#: An editor drops updates for a session until it has the response that names it.
_ANNOUNCE_SECONDS = 0.05


class EditorSession:
    """Runs an editor's prompts on an open `Synapse`, which it owns."""

    def __init__(self, session_id: str, synapse: Synapse, client: acp.Client, model: str | None) -> None:
        self.id = session_id
        self.mode = "edit"
        self._synapse, self._client, self._model = synapse, client, model
        self._steering = Steering()
        self._turn: asyncio.Task[StopReason] | None = None
        self._last_run: str | None = None
        self._warnings = list(synapse.settings.warnings)
        # Events arrive in a plain callback, so a queue keeps their updates in order.
        self._outbox: asyncio.Queue[Any] = asyncio.Queue()
        self._sender = asyncio.create_task(self._send_updates())
        synapse.approve, synapse.ask_user = synapse.approve or self._approve, self._ask_user

    @property
    def modes(self) -> schema.SessionModeState:
        """The modes, and which is in use."""
        listed = [schema.SessionMode(id=m, name=m.title(), description=about) for m, about in MODES.items()]
        return schema.SessionModeState(current_mode_id=self.mode, available_modes=listed)

    def announce_commands(self) -> None:
        """Tell the editor of the slash commands, shortly after the present response."""
        update = updates.commands(_COMMANDS)
        asyncio.get_running_loop().call_later(_ANNOUNCE_SECONDS, self._outbox.put_nowait, update)

    async def replay(self) -> bool:
        """Send the stored requests and answers. Return False if this workspace has no such session."""
        workspace = self._synapse.scope.workspace.id
        runs = await self._synapse.sessions.list_runs(
            _REPLAYED_RUNS, session_id=self.id, caller=LOCAL.id, workspace=workspace
        )
        for run in reversed(runs):
            self._outbox.put_nowait(updates.user_text(run.request))
            self._say("\n\n".join(filter(None, [run.answer, run.error])))
            self._last_run = run.id
        await self._outbox.join()
        return bool(runs)

    async def prompt(self, blocks: Sequence[Any]) -> StopReason:
        """Answer a prompt. One that arrives during a turn steers that turn, and ends with it."""
        text, attached = self._read(blocks)
        if self._turn is None or self._turn.done():
            self._turn = asyncio.create_task(self._answer(text, attached))
        else:
            self._steering.add(f"{attached}\n\n{text}")
        turn = self._turn
        try:
            await asyncio.wait([turn])
        except asyncio.CancelledError:
            self.cancel()
            raise
        await self._outbox.join()
        return "cancelled" if turn.cancelled() else turn.result()

    def cancel(self) -> None:
        """Stop the turn in progress, if any."""
        self._steering.take()
        # A second cancellation would interrupt the recording of a write that is under way.
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def close(self) -> None:
        """Stop the turn and the background processes, and close the store."""
        self.cancel()
        if self._turn:
            await asyncio.wait([self._turn])
        await self._synapse.__aexit__()
        await self._outbox.join()
        self._sender.cancel()

    def _read(self, blocks: Sequence[Any]) -> tuple[str, str]:
        """Return a prompt's text, with linked files as `@path`, and the text of what it embeds."""
        text, attached = "", []
        for block in blocks:
            if isinstance(block, schema.TextContentBlock):
                text += block.text
            elif isinstance(block, schema.ResourceContentBlock):
                path = self._path_of(block.uri)
                text += f' @"{self._synapse.scope.shown(path)}" ' if path else f" {block.uri} "
            elif isinstance(resource := getattr(block, "resource", None), schema.TextResourceContents):
                scope, path = self._synapse.scope, self._path_of(resource.uri)
                name = scope.shown(path) if path else resource.uri
                if path and (reason := scope.concealment(str(scope.absolute(path)))):
                    raise RequestError(f"{name} {reason}, so it is not sent to the model. Remove it.")
                text += f" `{name}` "
                attached.append(f'<file path="{name}">\n{resource.text}\n</file>')
            else:
                raise RequestError("Only text and files can be sent, not images, audio or other binary data.")
        return text.strip(), "\n".join(attached)

    @staticmethod
    def _path_of(uri: str) -> str:
        parts = urlsplit(uri)
        return unquote(parts.path) if parts.scheme == "file" else ""

    async def _answer(self, text: str, attached: str) -> StopReason:
        while self._warnings:
            self._say(f"{self._warnings.pop(0)}\n\n")
        while True:
            reason = await self._handle(text, attached)
            if not (text := self._steering.take()):
                return reason
            attached = ""
            self._say("\n\n")

    async def _handle(self, text: str, attached: str) -> StopReason:
        command = re.fullmatch(rf"/({'|'.join(_COMMANDS)})(?:\s+(.*))?", text, re.DOTALL)
        name, rest = (command[1], command[2] or "") if command else ("", text)
        if name not in ("", "plan", "fresh"):
            self._say(await self._command(name, rest))
            return "end_turn"
        run = RunRequest(rest, session_id=self.id, context=attached, fresh=name == "fresh", model=self._model)
        strategy = "plan" if "plan" in (name, self.mode) else "loop"
        run = replace(run, strategy=strategy, confirm_writes=self.mode == "ask")
        view = RunUpdates(self._synapse.scope.workspace.cwd, self._outbox.put_nowait)
        self._last_run = run.id
        result = await self._synapse.execute(run, listener=view.show, steering=self._steering)
        if result.status == "error":
            self._steering.take()
            raise SynapseError(result.error)
        is_out_of_turns = result.model_calls >= self._synapse.settings.agent.max_iterations
        return "max_turn_requests" if result.status == "incomplete" and is_out_of_turns else "end_turn"

    async def _command(self, name: str, rest: str) -> str:
        synapse = self._synapse
        if name == "diff":
            diff = await conversation_commands.diff(synapse, self.id)
            return updates.fenced(diff, "diff") if diff else "This conversation has changed no files."
        if name == "compact":
            result = await conversation_commands.compact(synapse, self.id, rest, self._model)
            return result.error or result.answer
        if name == "wrong":
            if self._last_run is None:
                return "This conversation has no answer yet."
            return f"{(await synapse.functions.wrong(self._last_run)).function} will not answer that again."
        verb: conversation_commands.Verb = "undo" if name == "undo" else "redo"
        return updates.fenced(await conversation_commands.reverse(synapse, verb, self.id, rest))

    async def _approve(self, approval: Approval) -> bool:
        call = updates.approval_call(approval, self._synapse.scope.workspace.cwd)
        is_allowed = await self._choose(call, ["Allow", "Reject"]) == "Allow"
        self._outbox.put_nowait(updates.decided(approval, is_allowed))
        return is_allowed

    async def _ask_user(self, question: str, options: Sequence[str]) -> str:
        """Put a question as a permission request. The protocol has no place for an answer in free text."""
        if not options:
            return ""
        call = schema.ToolCallUpdate(tool_call_id=new_id(), title=question, kind="other", status="pending")
        self._outbox.put_nowait(
            schema.ToolCallStart(session_update="tool_call", **call.model_dump(exclude_unset=True))
        )
        answer = await self._choose(call, options)
        self._outbox.put_nowait(
            updates.progress(call.tool_call_id, status="completed" if answer else "failed")
        )
        return answer

    async def _choose(self, call: schema.ToolCallUpdate, options: Sequence[str]) -> str:
        """Return the option that the user picks, or "" if the editor cancels or fails the request."""
        await self._outbox.join()
        offered = [updates.permission_option(str(number), name) for number, name in enumerate(options)]
        try:
            response = await self._client.request_permission(
                session_id=self.id, tool_call=call, options=offered
            )
        except (acp.RequestError, ConnectionError):
            log.warning("The editor did not answer a permission request.")
            return ""
        chosen = getattr(response.outcome, "option_id", None)
        return next((option.name for option in offered if option.option_id == chosen), "")

    def _say(self, text: str) -> None:
        self._outbox.put_nowait(updates.agent_text(text))

    async def _send_updates(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                with contextlib.suppress(ConnectionError):
                    await self._client.session_update(session_id=self.id, update=update)
            except Exception:
                log.exception("An update could not be sent to the editor.")
            finally:
                self._outbox.task_done()
