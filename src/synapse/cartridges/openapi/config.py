"""An API's entry under `cartridges` in the config."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synapse.core.callers import ROLES, Role
from synapse.errors import ConfigError
from synapse.policy.secrets import Secrets, is_secret
from synapse.settings import Entry, Settings

_KINDS: dict[str, type] = {
    **dict.fromkeys(("openapi", "base_url", "instructions", "role", "username", "password"), str),
    **dict.fromkeys(("token", "client_id", "client_secret", "token_url"), str),
    **dict.fromkeys(("headers", "query", "credentials"), dict),
    **dict.fromkeys(("include", "exclude", "scopes"), list),
}
_KIND_NAMES: dict[type, str] = {str: "text", dict: "an object of texts", list: "a list of texts"}
_MAX_PREFIX = 24


@dataclass(frozen=True)
class ServiceConfig:
    """The entry's keys, checked, with `${NAME}` not yet filled."""

    prefix: str
    where: str
    folder: Path
    openapi: str
    base_url: str = ""
    instructions: str = ""
    role: Role = "admin"
    username: str = ""
    password: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    query: Mapping[str, str] = field(default_factory=dict, repr=False)
    token: str = field(default="", repr=False)
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    token_url: str = ""
    scopes: Sequence[str] = ()
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()

    @classmethod
    def parse(cls, name: str, entry: Entry) -> ServiceConfig:
        """Check an entry. A `ConfigError` names the key at fault."""
        where = f'{entry.file}: cartridge "{name}"'
        for key, value in entry.value.items():
            if key not in _KINDS:
                raise ConfigError(f'{where} has an unknown key "{key}". Use: {", ".join(_KINDS)}.')
            if not isinstance(value, _KINDS[key]) or not _all_text(value):
                raise ConfigError(f'{where}: "{key}" must be {_KIND_NAMES[_KINDS[key]]}.')
        if entry.value.get("role", "admin") not in ROLES:
            raise ConfigError(f'{where}: "role" must be one of {", ".join(ROLES)}.')
        prefix = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        if not prefix[:1].isalpha() or len(prefix) > _MAX_PREFIX:
            raise ConfigError(
                f"{where}: the name must start with a letter and have at most {_MAX_PREFIX} characters."
            )
        return cls(prefix, where, entry.file.parent, **entry.value)

    def path(self, relative: str) -> Path:
        """Resolve a path against the config file's folder."""
        return self.folder / Path(relative).expanduser()

    def register_secrets(self, settings: Settings, secrets: Secrets) -> None:
        """Register the credentials for masking, whatever their variables are called."""
        own = (self.password, self.token, self.client_secret, *self.credentials.values())
        for key, text in (*self.headers.items(), *self.query.items(), *(("secret", text) for text in own)):
            surely = key.lower() in ("authorization", "cookie") or is_secret(key.replace("-", "_"), text)
            for variable in re.findall(r"\$\{(\w+)\}", text):
                secrets.add(settings.get(variable) or "", surely=surely)
            if surely:
                secrets.add(text.rpartition(" ")[2], surely=True)
        try:
            secrets.add(self._basic(settings))
        except ConfigError:
            return  # Reported when the tools are first needed, so that other cartridges still work.

    def filled_headers(self, settings: Settings) -> dict[str, str]:
        """Return the headers of every request, with variables filled."""
        headers = {key: settings.expand(text, self.where).strip() for key, text in self.headers.items()}
        for key, text in headers.items():
            if not (key + text).isascii() or not (key + text).isprintable():
                raise ConfigError(f"{self.where}: the {key} header must be one line of ASCII.")
        if basic := self._basic(settings):
            headers["Authorization"] = f"Basic {basic}"
        return headers

    def filled_query(self, settings: Settings) -> dict[str, str]:
        """Return the query parameters of every request, with variables filled."""
        return {key: settings.expand(text, self.where) for key, text in self.query.items()}

    def _basic(self, settings: Settings) -> str:
        if not self.username and not self.password:
            return ""
        pair = settings.expand(f"{self.username}:{self.password}", self.where)
        return base64.b64encode(pair.encode()).decode()


def _all_text(value: Any) -> bool:
    return all(isinstance(item, str) for item in (value.values() if isinstance(value, dict) else value))
