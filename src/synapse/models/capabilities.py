"""Asks a self-hosted server which model it has, how much that holds and whether it takes tools."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import httpx2

from synapse.models.resolution import ModelConfig

#: What Ollama gives a model at most, short of 48 GB of GPU memory or a setting of its own.
_OLLAMA_CONTEXT = 32768
_QUICK = 5.0
_SMALL_BELOW = 6.5e9


@dataclass(frozen=True)
class Capabilities:
    """What is known before the first request. A server that will not say gets the benefit of the doubt."""

    context_window: int | None = None
    tools: bool = True
    model: str | None = None
    parameters: int | None = None
    #: Set by the user, in place of a judgement by size.
    small: bool | None = None

    def is_small(self, name: str) -> bool:
        """Whether the model is below 7B parameters, by its server's count or else by its name (`qwen3:4b`)."""
        if self.small is not None:
            return self.small
        stated = re.search(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])", name.lower())
        named = float(stated[1]) * (1e9 if stated[2] == "b" else 1e6) if stated else None
        # "1m" in a name is a context length; no model that can chat has so few parameters.
        return 5e7 < (self.parameters or named or 0) < _SMALL_BELOW


async def probe(target: ModelConfig, http: httpx2.AsyncClient) -> Capabilities:
    """What the target's server says of itself. Hosted providers are not asked."""
    root = target.url.removesuffix("/v1")
    headers = {"Authorization": f"Bearer {target.key}"} if target.key else {}

    async def ask(path: str, body: dict[str, Any] | None = None, timeout: float | None = _QUICK) -> Any:
        try:
            method = "POST" if body else "GET"
            response = await http.request(method, root + path, json=body, headers=headers, timeout=timeout)
            return response.raise_for_status().json()
        except (httpx2.HTTPError, ValueError):
            return None  # The request itself reports a server that is down.

    if target.provider.name == "ollama":
        shown = await ask("/api/show", {"model": target.model})
        if _at(shown, "details"):
            # The context is settled when the model is loaded, which a request with no prompt does.
            await ask("/api/generate", {"model": target.model, "stream": False}, http.timeout.read)
        return _ollama(target.model, shown, await ask("/api/ps"))
    if not target.provider.self_hosted:
        return Capabilities()
    served = _items(await ask("/v1/models"), "data")
    entry = next((each for each in served if target.model in ("", each.get("id"))), None)
    properties = None if target.provider.name == "vllm" else await ask("/props")
    return Capabilities(
        _count(_at(properties, "default_generation_settings", "n_ctx") or _at(entry, "max_model_len")),
        _at(properties, "chat_template_caps", "supports_tools") is not False,
        _at(entry, "id"),
        _count(_at(entry, "meta", "n_params")),
    )


def ollama_entry(model: str, listing: Any, key: str, field: str) -> dict[str, Any] | None:
    """A model in one of Ollama's lists. Its names ignore case, and one with no tag means `latest`."""
    names = (model.lower(), f"{model.lower()}:latest")
    return next((each for each in _items(listing, key) if str(each.get(field)).lower() in names), None)


def _ollama(model: str, shown: Any, running: Any) -> Capabilities:
    loaded = ollama_entry(model, running, "models", "name")
    stated = re.search(r"^num_ctx\s+(\d+)", str(_at(shown, "parameters")), re.MULTILINE)
    facts = _at(shown, "model_info") or {}
    trained = next((_count(value) for name, value in facts.items() if name.endswith(".context_length")), None)
    window = _count(_at(loaded, "context_length")) or (int(stated[1]) if stated else None)
    capabilities = _at(shown, "capabilities")
    return Capabilities(
        window or min(trained or _OLLAMA_CONTEXT, _OLLAMA_CONTEXT),
        not capabilities or "tools" in capabilities,
        parameters=_count(facts.get("general.parameter_count")),
    )


def _at(data: Any, *path: str) -> Any:
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _items(data: Any, key: str) -> list[dict[str, Any]]:
    items = _at(data, key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _count(value: Any) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
