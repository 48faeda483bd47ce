"""Opens a model: starts its server if it is local, connects, and probes its capabilities."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from synapse.errors import ModelError
from synapse.models.messages import Model
from synapse.models.resolution import ModelConfig, ModelResolver
from synapse.models.settings import ModelSettings
from synapse.settings import Settings

if TYPE_CHECKING:
    import httpx2

CONNECT_TIMEOUT = 10.0


def connection(target: ModelConfig, timeout: float) -> httpx2.AsyncClient:
    """Make a connection pool that stays open between the steps of a run."""
    import httpx2

    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
        limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=100, keepalive_expiry=60),
        trust_env=target.provider.name != "local",
    )


async def open_model(
    target: ModelConfig,
    settings: Settings,
    confirm_download: Callable[[str], Awaitable[bool]] | None,
    resources: AsyncExitStack,
) -> Model:
    """Open the target's model, and add whatever must be closed later to `resources`."""
    config = settings.section(ModelSettings)
    is_main = target == ModelResolver(settings).resolve()
    async with AsyncExitStack() as opened:
        if target.provider.name == "local":
            from synapse.models import local

            target, with_cache = await local.start(target, settings, confirm_download, opened)
            if not settings.get("LLM_TIMEOUT"):
                config = replace(config, timeout=local.DEFAULT_TIMEOUT)

        from synapse.models.capabilities import probe
        from synapse.models.endpoint import Endpoint
        from synapse.models.fallbacks import ChatModel

        http = await opened.enter_async_context(connection(target, config.timeout))
        capabilities = await probe(target, http)
        if not (name := target.model or capabilities.model):
            raise ModelError(
                f"{target.where} did not say which model it serves. Check that it is running, and "
                f"{target.url_variable}; or set LLM_MODEL."
            )
        if is_main and config.context_window and target.provider.name != "local":
            capabilities = replace(capabilities, context_window=config.context_window)
        capabilities = replace(capabilities, small=config.small if is_main else None)
        target = replace(target, model=name)
        endpoint = Endpoint(target, target.provider.sdk_model(target, http), config, capabilities)
        model: Model = ChatModel(endpoint, cost_is_limited=settings.agent.max_cost_usd is not None)
        if target.provider.name == "local":
            model = with_cache(model, http)
        resources.push_async_exit(opened.pop_all())
        return model
