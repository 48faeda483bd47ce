"""The admins' commands: `!whitelist` and `!flagged`."""

from __future__ import annotations

import re

import discord

from synapse.app import Synapse
from synapse.apps.media import whitelist
from synapse.core import Caller
from synapse.core.approvals import show_call
from synapse.frontends.discord import text
from synapse.frontends.discord.access import DiscordAccess
from synapse.frontends.discord.client import PREFIX, mention

COMMAND = re.compile(r"!(whitelist|flagged)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)

_USER = re.compile(r"<@!?([0-9]{1,20})>|([0-9]{15,20})")
_USAGE = "Use `!whitelist add @user`, `!whitelist remove @user` or `!whitelist list`. A user's id works too."
_MAX_FLAGGED = 50


async def run_command(
    synapse: Synapse, access: DiscordAccess, message: discord.Message, command: re.Match[str]
) -> str:
    """Run a command and return its reply."""
    name, words = command[1].lower(), (command[2] or "").replace(",", " ").replace("><", "> <").split()
    caller = await access.admit(message.author, "admin", f"!{name}", text=" ".join(words)[:200])
    if name == "flagged":
        count = int(words[0]) if words and re.fullmatch(r"[0-9]{1,9}", words[0]) else 10
        return await _flagged(synapse, min(max(count, 1), _MAX_FLAGGED))
    action = words[0].lower() if words else "list"
    if action == "list":
        members = await whitelist.members(synapse.db)
        lines = [f"- <@{user}>, added by {mention(added_by)}" for user, added_by in members.items()]
        return "\n".join(lines) or "The whitelist is empty."
    users = [match[1] or match[2] for word in words[1:] if (match := _USER.fullmatch(word))]
    if action not in ("add", "remove") or not users or len(users) < len(words) - 1:
        return _USAGE
    return "\n".join([await _change(synapse, access, caller, action, user) for user in users])


async def _change(synapse: Synapse, access: DiscordAccess, caller: Caller, action: str, user: str) -> str:
    db = synapse.db
    if action == "add":
        changed = await whitelist.add(db, user, caller.id)
        outcome = "may now use the bot as a requester" if changed else "is already on the whitelist"
    else:
        changed = await whitelist.remove(db, user)
        outcome = "is off the whitelist" if changed else "was not on the whitelist"
    if changed:
        access.record(caller, "outcome", "!whitelist", {action: user}, "ok")
    return f"<@{user}> {outcome}."


async def _flagged(synapse: Synapse, count: int) -> str:
    lines = [
        f"- <t:{row.at:.0f}:f> {mention(row.caller)} ({row.role}): "
        + text.escape(text.cut(show_call(row.tool, row.arguments), 250))
        for row in await synapse.audit.entries(limit=count, phase="refusal", caller_prefix=PREFIX)
    ]
    return "\n".join(lines) or "Nothing has been flagged."
