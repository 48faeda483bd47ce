"""The admins' commands: `!whitelist` and `!flagged`."""

from __future__ import annotations

import re
import time

import discord
import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core import Caller
from synapse.core.approvals import show_call
from synapse.frontends.discord import text
from synapse.frontends.discord.access import Access
from synapse.frontends.discord.client import PREFIX, mention
from synapse.store.tables.media import whitelist
from synapse.store.tables.runs import audit

COMMAND = re.compile(r"!(whitelist|flagged)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)

_USER = re.compile(r"<@!?([0-9]{1,20})>|([0-9]{15,20})")
_USAGE = "Use `!whitelist add @user`, `!whitelist remove @user` or `!whitelist list`. A user's id works too."
_MOST_FLAGGED = 50


async def run_command(
    synapse: Synapse, access: Access, message: discord.Message, command: re.Match[str]
) -> str:
    """The reply to one of them."""
    name, words = command[1].lower(), (command[2] or "").replace(",", " ").replace("><", "> <").split()
    caller = await access.admit(message.author, "admin", f"!{name}", text=" ".join(words)[:200])
    if name == "flagged":
        count = int(words[0]) if words and re.fullmatch(r"[0-9]{1,9}", words[0]) else 10
        return await _flagged(synapse, min(max(count, 1), _MOST_FLAGGED))
    action = words[0].lower() if words else "list"
    if action == "list":
        rows = await synapse.db.rows(sa.select(whitelist).order_by(whitelist.c.at))
        lines = [f"- <@{row.user_id}>, added by {mention(row.added_by)}" for row in rows]
        return "\n".join(lines) or "The whitelist is empty."
    users = [match[1] or match[2] for word in words[1:] if (match := _USER.fullmatch(word))]
    if action not in ("add", "remove") or not users or len(users) < len(words) - 1:
        return _USAGE
    return "\n".join([await _change(synapse, access, caller, action, user) for user in users])


async def _change(synapse: Synapse, access: Access, caller: Caller, action: str, user: str) -> str:
    db = synapse.db
    if action == "add":
        row = {"user_id": user, "added_by": caller.id, "at": time.time()}
        changed = await db.execute(db.insert(whitelist).on_conflict_do_nothing(), row)
        outcome = "may now use the bot as a requester" if changed else "is already on the whitelist"
    else:
        changed = await db.execute(whitelist.delete().where(whitelist.c.user_id == user))
        outcome = "is off the whitelist" if changed else "was not on the whitelist"
    if changed:
        access.record(caller, "outcome", "!whitelist", {action: user}, "ok")
    return f"<@{user}> {outcome}."


async def _flagged(synapse: Synapse, count: int) -> str:
    await synapse.audit.flush()
    query = sa.select(audit).where(audit.c.phase == "refusal", audit.c.caller.startswith(PREFIX))
    lines = [
        f"- <t:{row.at:.0f}:f> {mention(row.caller)} ({row.role}): "
        + text.escape(text.cut(show_call(row.tool, row.arguments), 250))
        for row in await synapse.db.rows(query.order_by(audit.c.id.desc()).limit(count))
    ]
    return "\n".join(lines) or "Nothing has been flagged."
