"""Asks the user to allow an unlisted command, the shell or the network, and remembers the answers.

These questions go to a person and never to `--yes`, because an approval does not lift a refusal.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from synapse.cartridges.coding import atomic_io
from synapse.core import Context, ToolResult
from synapse.core.threads import in_thread
from synapse.policy import questions
from synapse.policy.audit import entry_for
from synapse.policy.scope import Scope

#: Stored among the command patterns when the shell is allowed. No command starts with a dash.
SHELL = "--shell"
_ALWAYS = ""
_KEPT_CONVERSATIONS = 100
_ONCE, _CONVERSATION, _PROJECT = "Yes, once", "Yes, for this conversation", "Always, for this project"


@dataclass
class _Answers:
    """What the user has answered in this run."""

    network_allowed: bool = False
    shell_declined: bool = False


def permissions_file(scope: Scope) -> Path:
    """Return the workspace's file of answers. It is outside the workspace, where no command can write."""
    name = hashlib.sha256(os.fsencode(scope.workspace.root)).hexdigest()[:16]
    return scope.settings.config_home / "trusted" / f"commands-{name}.json"


def allowed(scope: Scope, session_id: str) -> list[str]:
    """Return the patterns that the user has allowed for the project or for a conversation. It blocks."""
    stored = _load(scope)
    return [*stored.get(_ALWAYS, []), *stored.get(session_id, [])]


def remember(scope: Scope, pattern: str, session_id: str = _ALWAYS) -> None:
    """Allow a pattern for a conversation, or by default for the project. It blocks."""
    stored, file = _load(scope), permissions_file(scope)
    stored[session_id] = [*stored.pop(session_id, []), pattern]
    for old in [key for key in stored if key != _ALWAYS][:-_KEPT_CONVERSATIONS]:
        del stored[old]
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    atomic_io.store(file, json.dumps(stored, indent=1).encode())


def _load(scope: Scope) -> dict[str, list[str]]:
    with contextlib.suppress(OSError, ValueError, AttributeError):
        stored = json.loads(permissions_file(scope).read_bytes())
        return {key: list(map(str, value)) for key, value in stored.items() if isinstance(value, list)}
    return {}


async def offer_command(context: Context, line: str, pattern: str) -> bool:
    """Ask whether a command that is on no list may run. The web terminal asks an admin, for this call only."""
    if context.ask_user is None:
        return await _offer_on_page(context, line)
    question = f"`{line}` is not an allowed command. Run it? A lasting yes allows `{pattern}`."
    return await _ask_to_remember(context, line, question, pattern)


async def offer_shell(context: Context, line: str) -> bool:
    """Ask whether to turn the shell on. After a no, the run does not ask again."""
    answers = context.state[_Answers]
    question = f"`{line}` needs a real shell. Let the model use bash inside the sandbox?"
    answers.shell_declined = answers.shell_declined or not await _ask_to_remember(
        context, line, question, SHELL
    )
    return not answers.shell_declined


async def offer_network(context: Context, line: str, question: str) -> bool:
    """Ask whether a command may use the network."""
    answers, for_run = context.state[_Answers], "Yes, for the rest of this run"
    if answers.network_allowed:
        return True
    answer = await _ask(context, line, "network", f"`{line}` {question}?", ("Yes", for_run))
    answers.network_allowed = answer == for_run
    return bool(answer)


async def _offer_on_page(context: Context, line: str) -> bool:
    question = f"This is not an allowed command. Run it?\n\n{line}"
    may_ask = context.run.attended and context.caller.has("admin") and questions.can_ask(context)
    if not may_ask or len(question) > questions.MAX_QUESTION_CHARS:
        return False
    # Its own key keeps the answer apart, in the audit log, from an approval that the call may also need.
    typed = await questions.ask(context.child("offer"), question, (_ONCE, "No"))
    return bool(_decide(context, line, "unlisted", typed or "", (_ONCE,)))


async def _ask_to_remember(context: Context, line: str, question: str, pattern: str) -> bool:
    subject = "shell" if pattern == SHELL else "unlisted"
    answer = await _ask(context, line, subject, question, (_ONCE, _CONVERSATION, _PROJECT))
    if answer in (_CONVERSATION, _PROJECT):
        await in_thread(
            remember, context.scope, pattern, _ALWAYS if answer == _PROJECT else context.run.session_id
        )
    return bool(answer)


async def _ask(context: Context, line: str, subject: str, question: str, options: tuple[str, ...]) -> str:
    """Return the option that was chosen, or nothing for a no. The decision is audited."""
    if context.ask_user is None:
        return ""
    typed = await context.ask_user(context.gate.secrets.mask(question), (*options, "No"))
    return _decide(context, line, subject, typed, options)


def _decide(context: Context, line: str, subject: str, typed: str, options: tuple[str, ...]) -> str:
    """Audit a reply, and return the option that it names. Anything else is a no."""
    typed = typed.strip().lower()
    answer = options[0] if typed in ("y", "yes") else next((o for o in options if o.lower() == typed), "")
    asked = ToolResult(
        "bash", context.gate.secrets.mask({"command": line, subject: True}), "ok", effect="write"
    )
    decision = "approved" if answer else "declined"
    context.gate.audit.add(entry_for(context.child(subject), "decision", asked, decision))
    return answer
