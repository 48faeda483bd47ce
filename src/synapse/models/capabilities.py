"""What a self-hosted server says of its model, and helpers to ask it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx2

    from synapse.models.resolution import ModelConfig

_TIMEOUT = 5.0
_SMALL_BELOW = 6.5e9


@dataclass(frozen=True)
class Capabilities:
    """What is known of a model before the first request. The defaults assume no restriction."""

    context_window: int | None = None
    tools: bool = True
    model: str | None = None
    parameters: int | None = None
    #: Set by the user, in place of a judgement by size.
    small: bool | None = None
    #: Sampling values to send unless a prompt has its own.
    temperature: float | None = None
    top_p: float | None = None

    @property
    def is_small(self) -> bool:
        """Whether the model is below 7B parameters by its server's count, unless the user has said otherwise."""
        return 0 < (self.parameters or 0) < _SMALL_BELOW if self.small is None else self.small


class ServerInfo:
    """Reads a server's informational routes."""

    def __init__(self, target: ModelConfig, http: httpx2.AsyncClient) -> None:
        self._target, self._http = target, http

    async def ask(self, path: str, body: dict[str, Any] | None = None, *, slow: bool = False) -> Any:
        """Return a route's JSON, or None on any failure: the first real request reports a server that is down."""
        import httpx2

        try:
            response = await self._http.request(
                "POST" if body else "GET",
                self._target.url.removesuffix("/v1") + path,
                json=body,
                headers={"Authorization": f"Bearer {self._target.key}"} if self._target.key else {},
                timeout=self._http.timeout.read if slow else _TIMEOUT,
            )
            return response.raise_for_status().json()
        except (httpx2.HTTPError, ValueError):
            return None

    async def served_model(self) -> dict[str, Any] | None:
        """Return the configured model's entry in `/v1/models`, or the first entry if none is configured."""
        served = objects_at(await self.ask("/v1/models"), "data")
        return next((entry for entry in served if self._target.model in ("", entry.get("id"))), None)


async def probe(target: ModelConfig, http: httpx2.AsyncClient) -> Capabilities:
    """Ask the server what the model can do. Hosted providers are not asked."""
    return await target.provider.probe(target, ServerInfo(target, http)) or Capabilities()


def value_at(data: Any, *path: str) -> Any:
    """Follow keys through nested JSON objects. Return None if one is missing."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def objects_at(data: Any, key: str) -> list[dict[str, Any]]:
    """Return the objects in the list under a key."""
    items = value_at(data, key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def positive(value: Any) -> int | None:
    """Return the value if it is a positive integer."""
    return value if isinstance(value, int) and value > 0 else None
