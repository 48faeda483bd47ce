"""Translates a run's events into the Agent Client Protocol's session updates."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp import schema

from synapse.core import Approval, Event, Result, events
from synapse.core.approvals import PLAN, show_call

_KINDS: dict[str, Any] = {
    **dict.fromkeys(("read_file", "read_output", "load_skill"), "read"),
    **dict.fromkeys(("search", "glob", "list_files", "find_tools"), "search"),
    **dict.fromkeys(("write_file", "edit_file", "multi_edit", "mkdir"), "edit"),
    **dict.fromkeys(("bash", "git", "process"), "execute"),
    **dict.fromkeys(("web_fetch", "web_search"), "fetch"),
    **dict.fromkeys(("think", "todo"), "think"),
    "delete_file": "delete",
    "move_file": "move",
}
_STATUSES: dict[str, Any] = {"active": "in_progress", "done": "completed"}
#: The calls behind a function's `open()`, of which there may be thousands.
_UNSHOWN = ("os_read", "os_stat", "os_scan")
_MAX_TITLE_CHARS = 160
_MAX_OUTPUT_CHARS = 8000


@dataclass
class _OpenCall:
    tool: str
    output: str = ""
    diffs: list[Any] = field(default_factory=list)


class RunUpdates:
    """Sends the updates for one run's events."""

    def __init__(self, cwd: Path, send: Callable[[Any], None]) -> None:
        self._cwd = cwd
        self._send = send
        self._open: dict[str, _OpenCall] = {}
        #: The text of the reply that is streaming, and of the last one that ended.
        self._streamed = self._said = ""

    def show(self, event: Event) -> None:
        """Send whatever updates an event calls for."""
        if isinstance(event, events.Text):
            self._send(agent_text("\n\n" * bool(self._said and not self._streamed) + event.text))
            self._streamed += event.text
        elif isinstance(event, events.ModelReplied):
            self._said, self._streamed = self._streamed or self._said, ""
        elif isinstance(event, events.ToolStarted) and event.tool not in _UNSHOWN:
            call_id = f"{event.run_id}/{event.call_id}"
            self._open[call_id] = _OpenCall(event.tool)
            about = _about(event.tool, event.arguments, self._cwd)
            self._send(
                schema.ToolCallStart(
                    session_update="tool_call", tool_call_id=call_id, status="in_progress", **about
                )
            )
        elif isinstance(event, events.CommandOutput | events.ToolFinished):
            self._progress(f"{event.run_id}/{event.call_id}", event)
        elif isinstance(event, events.ApprovalAsked) and event.tool == PLAN:
            about = _about(event.tool, event.arguments, self._cwd)
            self._send(
                schema.ToolCallStart(
                    session_update="tool_call", tool_call_id=event.id, status="pending", **about
                )
            )
        elif isinstance(event, events.FileChanged) and self._open:
            # Writes run one at a time, so a change belongs to the latest call that can write.
            calls = list(self._open.values())
            writers = [c for c in calls if _KINDS.get(c.tool) in ("edit", "execute", "delete", "move")]
            (writers or calls)[-1].diffs += diff_content(event.diff, self._cwd, event.path)
        elif isinstance(event, events.Plan):
            entries = [
                schema.PlanEntry(
                    content=s["text"], priority="medium", status=_STATUSES.get(s["status"], "pending")
                )
                for s in event.steps
            ]
            self._send(schema.AgentPlanUpdate(session_update="plan", entries=entries))
        elif isinstance(event, events.Note):
            self._think(event.text)
        elif isinstance(event, events.FunctionMatched):
            self._think(f"{show_call(event.function, event.arguments)} answers this with no model call.")
        elif isinstance(event, Result):
            self._finish(event)

    def _progress(self, call_id: str, event: events.CommandOutput | events.ToolFinished) -> None:
        if (call := self._open.get(call_id)) is None:
            return
        if isinstance(event, events.CommandOutput):
            call.output = (call.output + event.text)[-_MAX_OUTPUT_CHARS:]
            self._send(progress(call_id, content=[_text_content(fenced(call.output))]))
            return
        del self._open[call_id]
        value = event.output
        is_command = isinstance(value, dict) and "exit_code" in value
        if is_command:
            text = f"{value.get('stdout', '')}{value.get('stderr', '')}{value.get('note', '')}"[
                -_MAX_OUTPUT_CHARS:
            ]
        else:
            text = call.output or (value if isinstance(value, str) else json.dumps(value))[:_MAX_OUTPUT_CHARS]
        shows_text = text.strip() and (is_command or event.status != "ok" or not call.diffs)
        failed = event.status != "ok" or (is_command and value["exit_code"])
        content = [*[_text_content(fenced(text))] * bool(shows_text), *call.diffs]
        self._send(progress(call_id, status="failed" if failed else "completed", content=content))

    def _finish(self, result: Result) -> None:
        for call_id, call in self._open.items():
            self._send(progress(call_id, status="failed", content=call.diffs))
        shown = self._streamed or self._said
        parts = [result.answer] if result.answer.strip() != shown.strip() else []
        parts += [result.error or ""] * (result.status == "incomplete")
        if text := "\n\n".join(filter(None, parts)):
            self._send(agent_text("\n\n" * bool(shown) + text))

    def _think(self, text: str) -> None:
        self._send(
            schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=_block(f"{text}\n\n"))
        )


def agent_text(text: str) -> schema.AgentMessageChunk:
    """Return a piece of the agent's message."""
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=_block(text))


def user_text(text: str) -> schema.UserMessageChunk:
    """Return a piece of the user's message, for a replayed session."""
    return schema.UserMessageChunk(session_update="user_message_chunk", content=_block(text))


def progress(call_id: str, **changes: Any) -> schema.ToolCallProgress:
    """Return an update to a tool call."""
    return schema.ToolCallProgress(session_update="tool_call_update", tool_call_id=call_id, **changes)


def commands(described: Mapping[str, tuple[str, str]]) -> schema.AvailableCommandsUpdate:
    """Return the list of slash commands, given each one's description and input hint."""
    listed = [
        schema.AvailableCommand.model_validate(
            {"name": name, "description": about, "input": {"hint": hint} if hint else None}
        )
        for name, (about, hint) in described.items()
    ]
    return schema.AvailableCommandsUpdate(
        session_update="available_commands_update", available_commands=listed
    )


def approval_call(approval: Approval, cwd: Path) -> schema.ToolCallUpdate:
    """Describe the call that an approval is for, with its diff or else all of its arguments."""
    arguments = approval.arguments
    if approval.tool == PLAN:
        texts = [arguments["plan"], arguments.get("code") and fenced(arguments["code"], "python")]
    elif approval.preview:
        texts = []
    else:
        texts = [fenced(json.dumps(arguments, indent=2, ensure_ascii=False), "json")]
    content = [_text_content(text) for text in (approval.reason, *texts) if text]
    return schema.ToolCallUpdate(
        tool_call_id=_call_id(approval),
        status="pending",
        content=[*content, *diff_content(approval.preview, cwd)],
        **_about(approval.tool, arguments, cwd),
    )


def decided(approval: Approval, is_allowed: bool) -> schema.ToolCallProgress:
    """Return the update that follows the user's decision."""
    allowed = "completed" if approval.tool == PLAN else "in_progress"
    return progress(_call_id(approval), status=allowed if is_allowed else "failed")


def permission_option(option_id: str, name: str) -> schema.PermissionOption:
    """Return an option, with the kind that its wording implies."""
    kind: Any = "allow_always" if name.startswith(("Always", "Yes, for")) else "allow_once"
    return schema.PermissionOption(
        option_id=option_id, name=name, kind="reject_once" if name in ("No", "Reject") else kind
    )


def diff_content(diff: str, cwd: Path, path: str = "") -> list[Any]:
    """Turn a unified diff into the old and new text of each hunk. A diff with no hunk is shown as text."""
    hunks: list[Any] = []
    is_new, sign = False, ""
    lines = diff.removesuffix("\n").split("\n")
    old_left = new_left = 0
    for line in lines:
        in_hunk = old_left > 0 or new_left > 0
        if line.startswith("\\") and hunks:  # The line before it has no newline.
            hunk = hunks[-1]
            hunk.old_text = hunk.old_text[:-1] if sign != "+" and hunk.old_text else hunk.old_text
            hunk.new_text = hunk.new_text[:-1] if sign != "-" else hunk.new_text
        elif in_hunk and (sign := line[:1]) in (" ", "-", "+"):
            if sign != "+":
                hunks[-1].old_text, old_left = f"{hunks[-1].old_text}{line[1:]}\n", old_left - 1
            if sign != "-":
                hunks[-1].new_text, new_left = f"{hunks[-1].new_text}{line[1:]}\n", new_left - 1
        elif header := re.fullmatch(r"@@ -\d+,(\d+) \+\d+,(\d+) @@", line):
            old_left, new_left = int(header[1]), int(header[2])
            hunks.append(
                schema.FileEditToolCallContent(
                    type="diff", path=str(cwd / path), old_text=None if is_new else "", new_text=""
                )
            )
        else:
            old_left = new_left = 0
            is_new = line == "--- /dev/null" if line.startswith("--- ") else is_new
            path = line[6:] if line.startswith(("--- a/", "+++ b/")) else path
    is_cut = lines[-1] == "[The diff goes on.]"
    return (
        [*hunks, *[_text_content(lines[-1])] * is_cut]
        if hunks or not diff
        else [_text_content(fenced(diff, "diff"))]
    )


def fenced(text: str, language: str = "") -> str:
    """Put text in a Markdown code block that it cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _call_id(approval: Approval) -> str:
    return approval.id if approval.tool == PLAN else f"{approval.run_id}/{approval.key}"


def _about(tool: str, arguments: dict[str, Any], cwd: Path) -> dict[str, Any]:
    """Return a call's title, kind, input and location."""
    path, kind = arguments.get("path"), _KINDS.get(tool, "other")
    has_file = isinstance(path, str) and kind in ("read", "edit", "delete")
    if tool == PLAN:
        title = "Carry out this plan?"
    elif tool == "bash":
        title = str(arguments.get("command"))
    else:
        title = f"{tool} {path}" if has_file else show_call(tool, arguments)
    return {
        "title": title if len(title) <= _MAX_TITLE_CHARS else f"{title[: _MAX_TITLE_CHARS - 1]}…",
        "kind": kind,
        "raw_input": arguments,
        "locations": [schema.ToolCallLocation(path=str(cwd / str(path)))] if has_file else [],
    }


def _block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def _text_content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(type="content", content=_block(text))
