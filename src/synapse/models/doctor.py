"""Checks that the models are set up, without spending a token."""

from __future__ import annotations

from synapse.core.health import Check
from synapse.errors import SynapseError
from synapse.models import gguf, local
from synapse.models.arguments import parse_arguments
from synapse.models.capabilities import probe
from synapse.models.factory import CONNECT_TIMEOUT, connection
from synapse.models.registry import ModelRegistry
from synapse.models.resolution import ModelConfig
from synapse.models.router import TASK_TYPES
from synapse.models.settings import ModelSettings, RouterSettings
from synapse.settings import Settings

#: Below this many tokens, the tools leave little room for a conversation.
_SMALL_CONTEXT = 16000


async def check(settings: Settings) -> list[Check]:
    """Check the main model and each task's model."""
    models = ModelRegistry(settings)
    try:
        settings.section(ModelSettings)
        target = models.targets.resolve()
        target.check()
        main = _local(target, settings) if target.provider.name == "local" else await _served(target)
        routes = [
            models.route_task(kind) for kind in TASK_TYPES if getattr(settings.section(RouterSettings), kind)
        ]
    except SynapseError as error:
        return [Check("model", "fail", str(error))]
    return [
        main,
        *(
            Check(f"{r.type} model", "warn" if r.note else "ok", r.note or f"{r.model} ({r.provider})")
            for r in routes
        ),
    ]


def _local(target: ModelConfig, settings: Settings) -> Check:
    path = gguf.on_disk(target.model, settings.cwd)
    if path is None:
        remedy = f"Run `synapse init`, or ask in a terminal to download {target.model}"
        return Check("model", "warn", f"No model is ready, so only stored functions answer. {remedy}.")
    if not local.is_installed():
        return Check("model", "fail", f"{path} needs Synapse's 'local' extra: pip install \".[local]\".")
    return Check("model", "ok", f"{path}, on this machine")


async def _served(target: ModelConfig) -> Check:
    """Test the URL and the key with a free request."""
    import httpx2

    path, headers = target.provider.key_test(target.key or "none")
    async with connection(target, CONNECT_TIMEOUT) as http:
        try:
            response = await http.get(target.url + path, headers=headers)
        except httpx2.HTTPError:
            remedy = f"that it is running, and {target.url_variable}" if target.is_own else "the network"
            return Check("model", "fail", f"{target.where} cannot be reached. Check {remedy}.")
        if response.status_code in (401, 403) or "API_KEY_INVALID" in response.text:
            return Check("model", "fail", f"{target.where} refused the key. Check {target.key_variable}.")
        if not response.is_success:
            said = f"{target.where} is up, but answered {response.status_code} when asked for its models"
            return Check("model", "warn", f"{said}, so the key and {target.model} are untested.")
        if advice := target.provider.missing_model(target, parse_arguments(response.text)):
            return Check("model", "fail", advice)
        capabilities = await probe(target, http)
    found = f"{target.model or capabilities.model}, from {target.where}"
    if capabilities.context_window and capabilities.context_window < _SMALL_CONTEXT:
        holds = f"holds only {capabilities.context_window:,} tokens"
        return Check("model", "warn", f"{found}, {holds}. {target.provider.more_context}.")
    return Check("model", "ok", found)
