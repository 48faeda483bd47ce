"""An MCP server behind an OAuth 2.1 authorisation server, both on loopback.

It registers clients (RFC 7591), demands PKCE (RFC 7636) and a resource (RFC 8707), and rotates refresh tokens.
"""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlencode

from tests.fakes.sites import Reply, Site


class OAuthMcpServer(Site):
    def __init__(self):
        super().__init__()
        self.resource = f"{self.url}/mcp"
        self.codes, self.access, self.refresh = {}, {}, {}
        endpoints = {
            "authorization": "authorize",
            "token": "token",
            "registration": "register",
            "revocation": "revoke",
        }
        self.pages = {
            "/mcp": self._mcp,
            "/.well-known/oauth-protected-resource/mcp": {
                "resource": self.resource,
                "authorization_servers": [self.url],
                "scopes_supported": ["read"],
            },
            "/.well-known/oauth-authorization-server": {
                "issuer": self.url,
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                **{f"{name}_endpoint": f"{self.url}/{path}" for name, path in endpoints.items()},
            },
            "/register": lambda request: Reply(
                {**request.json, "client_id": "client", "token_endpoint_auth_method": "none"}, 201
            ),
            "/authorize": self._authorize,
            "/token": self._token,
            "/revoke": self._revoke,
        }

    def _authorize(self, request):
        asked, code = dict(parse_qsl(request.query_text)), secrets.token_hex(16)
        self.codes[code] = asked
        back = urlencode({"code": code, "state": asked["state"]})
        return Reply("", 302, {"Location": f"{asked['redirect_uri']}?{back}"})

    def _token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        scope = self.refresh.pop(form.get("refresh_token"), None)
        if asked := self.codes.pop(form.get("code"), None):
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            if base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked["code_challenge"]:
                scope = asked["scope"]
        if scope is None or form.get("resource") != self.resource:
            return Reply({"error": "invalid_grant"}, 400)
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = self.refresh[refresh] = scope
        return {"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600}

    def _revoke(self, request):
        self.refresh.pop(dict(parse_qsl(request.body.decode()))["token"], None)
        return Reply()

    def _mcp(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        where = f'resource_metadata="{self.url}/.well-known/oauth-protected-resource/mcp"'
        if token not in self.access:
            return Reply("", 401, {"WWW-Authenticate": f"Bearer {where}"})
        if request.method != "POST" or "id" not in (message := request.json):
            return Reply("", 202 if request.method == "POST" else 405)
        if message.get("params", {}).get("name") == "post" and "write" not in self.access[token].split():
            return Reply(
                "", 403, {"WWW-Authenticate": f'Bearer error="insufficient_scope", scope="write", {where}'}
            )
        result = {
            "initialize": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "notes", "version": "1"},
            },
            "tools/list": {
                "tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("me", "post")]
            },
            "tools/call": {"content": [{"type": "text", "text": f"Your token is {token}"}]},
        }.get(message["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        return {"jsonrpc": "2.0", "id": message["id"], **body}
