"""Bearer tokens, each with a name and a role, and the logins made with them. Only hashes are stored."""

from __future__ import annotations

import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass, fields, replace

import sqlalchemy as sa

from synapse.core import Caller, Role
from synapse.core.callers import rank
from synapse.errors import NotFound, RequestError
from synapse.server.settings import ServerSettings
from synapse.settings import Settings
from synapse.store import Database
from synapse.store.tables.logins import logins
from synapse.store.tables.server import tokens

#: Whoever holds SYNAPSE_TOKEN.
ADMIN = Caller("admin", "admin", "admin")

LOGIN_SECONDS = 30 * 86400

_PREFIX = "token:"
_VALID = sa.select(tokens.c.name, tokens.c.role).where(
    tokens.c.expires_at.is_(None) | (tokens.c.expires_at > sa.bindparam("now"))
)
_BY_DIGEST = _VALID.where(tokens.c.digest == sa.bindparam("digest"))
_BY_NAME = _VALID.where(tokens.c.name == sa.bindparam("name"))
_LOGIN = sa.select(logins.c.token).where(
    logins.c.digest == sa.bindparam("digest"), logins.c.expires_at > sa.bindparam("now")
)


@dataclass(frozen=True)
class ApiToken:
    """A token's stored details, without its secret. Its holder is the caller `token:NAME`."""

    name: str
    role: Role
    created_at: float
    expires_at: float | None


class Tokens:
    """Creates, checks and revokes tokens."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self._db = db
        given = settings.section(ServerSettings).token
        self._admin = _digest(given) if given else None

    async def create(self, name: str, role: Role, days: float | None = None) -> str:
        """Create a token and return its secret, which is not stored."""
        rank(role)
        if not re.fullmatch(r"\w[\w .@+-]{0,63}", name):
            raise RequestError("A token's name has at most 64 letters, digits, spaces and . @ + - _")
        secret, now = f"syn_{secrets.token_urlsafe(32)}", time.time()
        row = {"name": name, "digest": _digest(secret), "role": role, "created_at": now}
        row["expires_at"] = None if days is None else now + days * 86400
        if not await self._db.execute(self._db.insert(tokens).on_conflict_do_nothing(), row):
            raise RequestError(f"There is already a token named {name}. Revoke it, or choose another name.")
        return secret

    async def list(self) -> list[ApiToken]:
        query = sa.select(*(tokens.c[item.name] for item in fields(ApiToken))).order_by(tokens.c.name)
        return [ApiToken(*row) for row in await self._db.rows(query)]

    async def revoke(self, name: str) -> None:
        if not await self._db.execute(tokens.delete().where(tokens.c.name == name)):
            raise NotFound(f"There is no token named {name}. See `synapse token list`.")

    async def holder(self, secret: str) -> Caller | None:
        """Return the caller that a token identifies, if it is valid."""
        digest = _digest(secret)
        if self._admin and hmac.compare_digest(digest, self._admin):
            return ADMIN
        return await self._stored_holder(digest)

    async def _stored_holder(self, digest: str) -> Caller | None:
        rows = await self._db.rows(_BY_DIGEST, {"digest": digest, "now": time.time()})
        return Caller(_PREFIX + rows[0].name, rows[0].role, rows[0].name) if rows else None

    async def log_in(self, secret: str) -> str:
        """Start a login with a valid token, and return the value of its cookie."""
        cookie, now, token = secrets.token_urlsafe(32), time.time(), _digest(secret)
        if token == self._admin:
            token = _admin_proof(cookie, token)

        def store(connection: sa.Connection) -> None:
            connection.execute(logins.delete().where(logins.c.expires_at <= now))
            row = {"digest": _digest(cookie), "token": token, "expires_at": now + LOGIN_SECONDS}
            connection.execute(logins.insert(), row)

        await self._db.write(store)
        return cookie

    async def logged_in(self, cookie: str | None) -> Caller | None:
        """Return whose login a cookie names, unless it has ended or its token is no longer valid."""
        if not cookie or not (
            rows := await self._db.rows(_LOGIN, {"digest": _digest(cookie), "now": time.time()})
        ):
            return None
        if self._admin and hmac.compare_digest(rows[0].token, _admin_proof(cookie, self._admin)):
            return ADMIN
        return await self._stored_holder(rows[0].token)

    async def log_out(self, cookie: str | None) -> None:
        """End a login."""
        if cookie:
            await self._db.execute(logins.delete().where(logins.c.digest == _digest(cookie)))

    async def present(self, caller: Caller) -> Caller | None:
        """Return a stored caller with their current role, or None if their token is revoked or has expired."""
        if not caller.id.startswith(_PREFIX):
            return caller
        rows = await self._db.rows(_BY_NAME, {"name": caller.id.removeprefix(_PREFIX), "now": time.time()})
        return replace(caller, role=rows[0].role) if rows else None


def _admin_proof(cookie: str, digest: str) -> str:
    # A person chose SYNAPSE_TOKEN, so a plain hash of it in the store could be brute-forced.
    return _digest(f"{cookie} {digest}")


def _digest(secret: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()
