"""Each person's Discord roles and choice of delivery, and the quotas and approvals that apply to them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from synapse.cartridges.media.settings import MediaSettings
from synapse.core import Caller
from synapse.errors import ConfigError
from synapse.store import Database
from synapse.store.tables.media import people

Delivery = Literal["channel", "dm"]


@dataclass(frozen=True)
class Allowance:
    #: Films and seasons in one period. 0 means no limit.
    quota: int
    #: Whether requests are carried out without a moderator.
    automatic: bool


async def save(db: Database, caller_id: str, **values: Any) -> None:
    """Store a person's `roles` or `delivery`."""
    upsert = db.insert(people).on_conflict_do_update(index_elements=["caller"], set_=values)
    await db.execute(upsert, {"caller": caller_id, "roles": [], **values})


def deliveries(connection: sa.Connection, callers: Iterable[str]) -> dict[str, Delivery]:
    """Return the delivery of each of the callers who has chosen one."""
    query = sa.select(people.c.caller, people.c.delivery).where(people.c.caller.in_(list(callers)))
    return {row.caller: row.delivery for row in connection.execute(query) if row.delivery}


def allowance(connection: sa.Connection, options: MediaSettings, caller: Caller) -> Allowance:
    """Return what a caller may request. A quota for the user wins, and then their most generous role's."""
    if caller.has("moderator"):
        return Allowance(0, True)
    held = connection.scalar(sa.select(people.c.roles).where(people.c.caller == caller.id)) or []
    roles = {_normalize(f"role:{name}") for name in (*held, caller.role)}
    names = {_normalize(name) for name in (caller.id, caller.id.partition(":")[2], caller.name) if name}
    names = {name for name in names if not name.startswith("role:")}
    exceptions = quota_exceptions(options)
    quotas = [exceptions[name] for name in names & exceptions.keys()]
    quotas = quotas or [exceptions[role] for role in roles & exceptions.keys()] or [options.quota]
    automatic = any(_normalize(entry) in names | roles for entry in options.auto_approve)
    return Allowance(0 if 0 in quotas else max(quotas), automatic)


def quota_exceptions(options: MediaSettings) -> dict[str, int]:
    """Parse SYNAPSE_REQUEST_QUOTAS."""
    quotas = {}
    for entry in options.quotas:
        if not (match := re.fullmatch(r"(.*\S)\s*=\s*([0-9]{1,6})", entry.strip())):
            raise ConfigError(
                f"SYNAPSE_REQUEST_QUOTAS has {entry[:50]!r}. Write each entry as ann=20 or role:family=20."
            )
        quotas[_normalize(match[1])] = int(match[2])
    return quotas


def _normalize(name: str) -> str:
    """Drop case, extra spaces, and the marks that come with a pasted mention."""
    name = re.sub(r"^<@&(\d+)>$", r"role:\1", " ".join(name.casefold().split()))
    return re.sub(r"^role ?: ?@?", "role:", re.sub(r"^<@!?(\d+)>$", r"\1", name).removeprefix("@"))
