"""Maps a Discord user to a caller, anew for each message and press, and audits refusals."""

from __future__ import annotations

import time
from collections import deque
from typing import Any

import discord

from synapse.app import Synapse
from synapse.apps.media import whitelist
from synapse.cartridges.mcp.config import read_entries
from synapse.cartridges.media import SERVICES, people
from synapse.core import Caller, Role, RunRequest
from synapse.errors import ConfigError, Denied, RequestError
from synapse.frontends.discord.client import PREFIX, DiscordClient
from synapse.frontends.discord.settings import same_role
from synapse.policy.audit import AuditEntry

User = discord.User | discord.Member

_MINUTE = 60


class RateLimited(RequestError):
    """A user has sent too many messages. `again` is true if they have already been told."""

    def __init__(self, *, again: bool) -> None:
        super().__init__("That is too many at once. Try again in a minute.")
        self.again = again


class DiscordAccess:
    def __init__(self, client: DiscordClient, synapse: Synapse) -> None:
        self._client = client
        self._options = client.options
        self._synapse = synapse
        self._recent: dict[int, deque[float]] = {}
        self._warned: set[int] = set()
        # An MCP server may well offer files or a shell, so it too is left out until its entry gives a role.
        given = [glob for entry in read_entries(synapse.settings) for glob in entry.given_roles()]
        self._saved_roles: dict[int, list[str]] = {}
        #: For `RunRequest.tools`.
        self.tools = (*SERVICES, "radarr_*", "sonarr_*", "media", "ask_user", *given, *self._options.tools)

    def home(self) -> discord.Guild:
        """Return the one server whose roles count. Anyone can make a "synapse admin" role in their own."""
        client, options = self._client, self._options
        if options.guild:
            guilds = [client.get_guild(options.guild)]
        elif configured := list(filter(None, options.channels.values())):
            guilds = [getattr(client.get_channel(channel), "guild", None) for channel in configured]
        else:
            guilds = list(client.guilds) if len(client.guilds) == 1 else []
        for guild in guilds:
            if guild and not guild.unavailable:
                return guild
        raise ConfigError("The bot cannot see its server. Its owner can run `synapse doctor` to see why.")

    async def identify(self, user: User) -> Caller | None:
        """Return the caller, or None for someone with no role who is not on the whitelist."""
        await self._client.wait_until_ready()
        home = self.home()
        if isinstance(user, discord.Member) and user.guild.id == home.id:
            held = user.roles
        else:
            try:
                held = (await home.fetch_member(user.id)).roles
            except discord.NotFound:
                held = []
        roles = [r for r, name in self._options.roles.items() if any(same_role(g.name, name) for g in held)]
        if not roles and not await whitelist.contains(self._synapse.db, str(user.id)):
            return None
        caller = Caller(f"{PREFIX}{user.id}", roles[0] if roles else "requester", user.name)
        # Quotas and automatic approval may name any of the server's roles.
        names = [name for given in held for name in (given.name, str(given.id))]
        if self._saved_roles.get(user.id) != names:
            await people.save(self._synapse.db, caller.id, roles=names)
            self._saved_roles[user.id] = names
        return caller

    async def admit(self, user: User, role: Role, attempt: str, **details: Any) -> Caller:
        """Return the caller if they have the role. Otherwise flag the attempt and raise `Denied`."""
        caller = await self.identify(user)
        if not (caller and caller.has("moderator")):
            self._limit_rate(user.id)
        if caller and caller.has(role):
            return caller
        raise self.refuse(
            user, caller, f'That needs the "{self._options.roles[role]}" role.', attempt, **details
        )

    def refuse(self, user: User, caller: Caller | None, reason: str, attempt: str, **details: Any) -> Denied:
        """Flag an attempt, and return the error to raise."""
        who = caller or Caller(f"{PREFIX}{user.id}")
        self.record(
            who, "refusal", attempt, details, "denied", reason, role=caller.role if caller else "none"
        )
        return Denied(reason)

    def record(
        self,
        caller: Caller,
        phase: str,
        action: str,
        details: dict[str, Any],
        status: str,
        error: str = "",
        *,
        role: str | None = None,
    ) -> None:
        """Audit an action that is not a tool call, as a run of its own."""
        synapse, run = self._synapse, RunRequest(f"Discord: {action}", caller)
        synapse.runner.record(run, error)
        entry = AuditEntry(
            at=time.time(),
            run_id=run.id,
            key="discord",
            phase=phase,
            caller=caller.id,
            role=role or caller.role,
            host=synapse.settings.host,
            tool=action,
            arguments=synapse.gate.redacted_json(details),
            effect="read" if phase == "refusal" else "write",
            status=status,
            detail={"error": error} if error else None,
        )
        synapse.audit.add(entry)

    def _limit_rate(self, user: int) -> None:
        if not (limit := self._options.rate_limit):
            return
        now = time.monotonic()
        self._recent = {other: times for other, times in self._recent.items() if now - times[-1] < _MINUTE}
        self._warned &= self._recent.keys()
        times = self._recent.setdefault(user, deque(maxlen=limit))
        if len(times) == limit and now - times[0] < _MINUTE:
            error = RateLimited(again=user in self._warned)
            self._warned.add(user)
            raise error
        self._warned.discard(user)
        times.append(now)
