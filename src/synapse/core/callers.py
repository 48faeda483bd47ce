"""Callers and their roles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from synapse.errors import ConfigError

Role = Literal["requester", "moderator", "admin"]
ROLES: tuple[Role, ...] = ("requester", "moderator", "admin")


def rank(role: str) -> int:
    """Return a role's place in the order requester < moderator < admin."""
    if role not in ROLES:
        raise ConfigError(f"Unknown role {role!r}. Use requester, moderator or admin.")
    return ROLES.index(role)


@dataclass(frozen=True)
class Caller:
    """An id and a role. `name` is only for display."""

    id: str
    role: Role = "requester"
    name: str = ""

    def __post_init__(self) -> None:
        rank(self.role)

    def has(self, role: str) -> bool:
        """Return whether the caller's role is at least `role`."""
        return rank(self.role) >= rank(role)


#: The local user is an admin, because whoever can run Synapse here already owns its files.
LOCAL = Caller("local", "admin")
