"""Put credentials where a spec's security schemes say, and fetch OAuth 2 client-credentials tokens."""

from __future__ import annotations

import asyncio
import base64
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urljoin, urlsplit

from synapse.cartridges.http_client import HttpClient, RemoteService
from synapse.cartridges.openapi.config import ServiceConfig
from synapse.cartridges.openapi.operations import Operation
from synapse.cartridges.openapi.schemas import listed, resolve
from synapse.cartridges.openapi.serialization import SerializedRequest, escape
from synapse.errors import ConfigError
from synapse.policy.secrets import Secrets
from synapse.settings import Settings

_BEARER = {"type": "http", "scheme": "bearer"}
_RENEW_EARLY_SECONDS = 30


class ClientCredentials:
    """An access token from OAuth 2's client credentials grant (RFC 6749, 4.4), kept in memory."""

    def __init__(
        self, name: str, url: str, client: tuple[str, str], scopes: Sequence[str], secrets: Secrets
    ) -> None:
        self._service = RemoteService(f"{name}'s token server", "token_url", "client_id and client_secret")
        self._url, self._client, self._scopes, self._secrets = url, client, scopes, secrets
        self._token = ""
        self._expires_at = 0.0
        self._lock = asyncio.Lock()

    def expire(self) -> None:
        self._expires_at = 0.0

    async def token(self) -> str:
        """Return the token, fetching a new one shortly before the old one expires."""
        async with self._lock:
            if time.monotonic() >= self._expires_at:
                reply = await self._fetch()
                if not isinstance(reply, dict) or not isinstance(reply.get("access_token"), str):
                    raise self._service.misplaced("gave no access token")
                self._token = reply["access_token"]
                self._secrets.add(self._token)
                given = str(reply.get("expires_in"))
                lifetime = int(given) if given.isdecimal() else 3600
                self._expires_at = time.monotonic() + lifetime - _RENEW_EARLY_SECONDS
            return self._token

    async def _fetch(self) -> Any:
        http, (client_id, secret) = HttpClient(self._service), self._client
        form = {"grant_type": "client_credentials"} | (
            {"scope": " ".join(self._scopes)} if self._scopes else {}
        )
        try:
            response = await http.fetch(
                "POST", self._url, data=form, auth=(escape(client_id), escape(secret))
            )
            if response.status in (400, 401):  # Some servers take the secret only in the form.
                form |= {"client_id": client_id, "client_secret": secret}
                response = await http.fetch("POST", self._url, data=form)
        finally:
            await http.close()
        if response.status == 400:
            raise self._service.refused(400)
        return http.json(http.check(response))


class Authenticator:
    """Adds credentials to requests. `named` holds values by scheme name, and `token` serves any one scheme."""

    def __init__(
        self,
        spec: Mapping[str, Any],
        token: str = "",
        named: Mapping[str, str] | None = None,
        oauth: ClientCredentials | None = None,
    ) -> None:
        self._schemes = _schemes(spec)
        self._token, self._named, self.oauth = token, dict(named or {}), oauth

    @classmethod
    def from_config(
        cls,
        config: ServiceConfig,
        settings: Settings,
        secrets: Secrets,
        spec: Mapping[str, Any],
        base_url: str,
    ) -> Authenticator | None:
        """Build the authenticator for a config entry, or None if the entry has no such credentials."""

        def filled(text: str) -> str:
            if not re.fullmatch(r"[ -~]*", value := settings.expand(text, config.where).strip()):
                raise ConfigError(f"{config.where}: a credential must be one line of ASCII.")
            return value

        schemes = _schemes(spec)
        if unknown := config.credentials.keys() - schemes.keys():
            raise ConfigError(
                f'{config.where}: the spec has no security scheme "{min(unknown)}". '
                f"It has: {', '.join(schemes) or 'none'}."
            )
        named = {name: filled(text) for name, text in config.credentials.items()}
        for value in named.values():
            secrets.add(_base64(value))
        oauth = None
        if config.client_id:
            url = filled(config.token_url) or _token_url(config, settings, spec, base_url)
            client = filled(config.client_id), filled(config.client_secret)
            oauth = ClientCredentials(config.prefix, url, client, config.scopes, secrets)
        return cls(spec, filled(config.token), named, oauth) if config.token or named or oauth else None

    @property
    def supplied(self) -> set[str]:
        """The names of the headers, cookies and query parameters that it may fill."""
        return {
            str(scheme.get("name"))
            for name, scheme in self._schemes.items()
            if scheme.get("type") == "apiKey" and (self._token or name in self._named)
        }

    async def apply(self, operation: Operation, request: SerializedRequest) -> None:
        """Add the credentials for the first of the operation's security requirements that can be met."""
        declared = operation.declared.get("security", operation.spec.get("security"))
        if declared == []:
            return
        choices = [list(each) for each in listed(declared) if isinstance(each, dict) and each]
        choices = choices or [[name] for name in self._schemes]
        # Credentials that were given by name come before the token.
        for names in sorted(choices, key=lambda names: not self._named.keys() >= set(names)):
            if all(map(self._can_meet, names)):
                for name in names:
                    scheme = self._schemes[name]
                    _place(scheme, self._named.get(name) or await self._default(scheme), request)
                return
        if self._token or self.oauth:
            _place(_BEARER, await self._default(_BEARER), request)

    def _can_meet(self, name: str) -> bool:
        if (scheme := self._schemes.get(name)) is None or name in self._named:
            return scheme is not None
        if scheme.get("type") == "apiKey":
            return bool(self._token)
        return _http_scheme(scheme) == "Bearer" and bool(self._token or self.oauth)

    async def _default(self, scheme: Mapping[str, Any]) -> str:
        return await self.oauth.token() if self.oauth and scheme.get("type") != "apiKey" else self._token


def _schemes(spec: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    declared = resolve(spec, spec.get("components")).get("securitySchemes") or spec.get("securityDefinitions")
    return {str(name): resolve(spec, scheme) for name, scheme in resolve(spec, declared).items()}


def _token_url(config: ServiceConfig, settings: Settings, spec: Mapping[str, Any], base_url: str) -> str:
    for scheme in _schemes(spec).values():
        flow = resolve(spec, resolve(spec, scheme.get("flows")).get("clientCredentials"))
        if named := (scheme if scheme.get("flow") == "application" else flow).get("tokenUrl"):
            url = urljoin(f"{base_url.rstrip('/')}/", str(named))
            downloaded = "://" in settings.expand(config.openapi, config.where)
            if downloaded and urlsplit(url)[:2] != urlsplit(base_url)[:2]:
                raise ConfigError(
                    f'{config.where}: its spec sends the secret to {url}. Set "token_url" to allow it.'
                )
            return url
    raise ConfigError(f'{config.where} needs a "token_url": its spec has no client credentials flow.')


def _http_scheme(scheme: Mapping[str, Any]) -> str:
    """Return the first word of the scheme's Authorization header. Swagger 2 has `type: basic`."""
    return "Basic" if scheme.get("type") == "basic" else str(scheme.get("scheme", "bearer")).capitalize()


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _place(scheme: Mapping[str, Any], value: str, request: SerializedRequest) -> None:
    name = str(scheme.get("name"))
    if scheme.get("type") != "apiKey":
        word = _http_scheme(scheme)
        request.headers["Authorization"] = f"{word} {_base64(value) if word == 'Basic' else value}"
    elif scheme.get("in") == "query":
        request.query.append(f"{escape(name)}={escape(value)}")
    elif scheme.get("in") == "cookie":
        request.cookies.append(f"{name}={value}")
    else:
        request.headers[name] = value
