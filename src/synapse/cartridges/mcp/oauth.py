"""OAuth for servers at a URL. The SDK does discovery, registration, PKCE and refreshing."""

from __future__ import annotations

import re
import secrets
from collections.abc import Awaitable, Callable, Sequence

from mcp.client import oauth

from synapse.cartridges.mcp.entry import ServerConfig
from synapse.errors import ConfigError, Unavailable

#: Nothing listens here when the user pastes the address that their browser was sent to.
_PASTED_REDIRECT = "http://127.0.0.1:33418/{issuer_hash}/callback"


async def stored_auth(config: ServerConfig) -> oauth.UserAuth | None:
    """Return what adds and refreshes the server's token, or None if there is no login. It opens no browser."""
    if not config.url or "authorization" in map(str.lower, config.headers):
        return None
    if config.oauth.client_credentials:
        return _auth(config, config.oauth.issuer)
    tokens = await _auth(config, "").get_tokens() if config.state_folder.exists() else None
    return _auth(config, config.oauth.issuer or tokens.authorization_server.issuer) if tokens else None


async def login(
    config: ServerConfig,
    scopes: Sequence[str] = (),
    *,
    open_url: Callable[[str], Awaitable[object]] | None = None,
    paste: Callable[[str], Awaitable[str]] | None = None,
) -> None:
    """Sign in through a browser, and store the tokens. `scopes` are added to those that the server asks for.

    `paste` is for a browser on another machine: it shows the user an address, and returns where they ended up.
    """
    if not config.url:
        raise ConfigError(f'{config.name} is a local program, so it has no login. Give it its key in "env".')
    if "authorization" in map(str.lower, config.headers):
        raise ConfigError(
            f'{config.name} is sent an Authorization header. Remove it from "headers" to log in.'
        )
    if config.oauth.client_credentials:
        raise ConfigError(f"{config.name} signs in with its client secret, so it needs no login.")
    wanted = {"error": "insufficient_scope", "scope": " ".join(scopes)}
    challenge = oauth.Challenge(server_url=config.url, params=wanted) if scopes else None
    try:
        issuer = config.oauth.issuer
        if config.oauth.client_id and not issuer:
            issuer = (await _auth(config, "").discover()).authorization_server.issuer
        auth = _auth(config, issuer)
        if paste is None:
            await oauth.authorize_in_browser(auth, challenge, open_url=open_url)
        else:
            session, redirect = secrets.token_hex(16), config.oauth.redirect_uri or _PASTED_REDIRECT
            request = await auth.start_authorization(challenge, session_id=session, redirect_uri=redirect)
            await auth.finish_authorization((await paste(request.url)).strip(), session_id=session)
    except oauth.PreRegistrationRequiredError as error:
        raise ConfigError(
            f'{error.issuer} registers no clients by itself. Register Synapse there, and add "oauth": '
            f'{{"client_id": …, "redirect_uri": "http://127.0.0.1:PORT/callback"}} to {config.name} in {config.file}.'
        ) from None
    except oauth.OAuthError as error:
        # The SDK's advice names its own classes, where the user has the entry's `oauth` object.
        cause = re.sub(r"(\w+)=\w* in ServerSettings.*", r'"\1" under "oauth"', str(error))
        raise Unavailable(f"The login to {config.name} failed: {cause}") from None


async def logout(config: ServerConfig) -> bool:
    """Revoke and delete the server's tokens. Return whether there were any."""
    try:
        if auth := await stored_auth(config):
            await auth.delete_tokens()
    except oauth.OAuthError as error:
        raise Unavailable(f"The logout from {config.name} failed: {error}") from None
    return auth is not None


def advice(config: ServerConfig, error: oauth.OAuthError) -> str:
    """Say what the user can do about a token that is missing or too weak."""
    if not isinstance(error, oauth.AuthorizationRequiredError) or config.oauth.client_credentials:
        return f"OAuth failed: {error}"
    scopes = error.challenge.scopes if error.challenge and error.challenge.insufficient_scope else ()
    return f"Run `{config.login_command(scopes)}`."


def _auth(config: ServerConfig, issuer: str) -> oauth.UserAuth:
    given = config.oauth
    client = None
    if given.client_id and issuer:
        client = oauth.RegisteredClient(
            issuer=issuer, client_id=given.client_id, client_secret=given.client_secret or None
        )
    settings = oauth.ServerSettings(
        client=client,
        issuer=given.issuer or None,
        allow_insecure_http=given.allow_insecure_http,
        resource=given.resource or None,
        grant=oauth.client_credentials if given.client_credentials else None,
        scopes=given.scopes if given.scopes or given.client_credentials else None,
        redirect_uri=given.redirect_uri or None,
        allow_fixed_redirect_uri=bool(given.redirect_uri),
    )
    store = oauth.FileOAuthStore(config.state_folder, encryption_key=None)
    app = oauth.OAuthApp("Synapse", store=store, server_settings={config.url: settings})
    return app.auth(config.url, user_id="local")
