"""Opens a target."""

from __future__ import annotations

from contextlib import AsyncExitStack
from typing import Any

from synapse.errors import NoModel
from synapse.models.messages import Model, Prompt, Reply
from synapse.models.settings import ModelSettings
from synapse.models.targets import Target


async def open_model(target: Target, models: Any, resources: AsyncExitStack) -> Model:
    if target.provider.name == "local":
        raise NoModel("No model is set up. Run `synapse init`.")
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from synapse.models.endpoint import Endpoint

    client = AsyncOpenAI(base_url=target.url, api_key=target.key or "none", max_retries=0)
    resources.push_async_callback(client.close)
    sdk = OpenAIChatModel(target.model, provider=OpenAIProvider(openai_client=client))
    endpoint = Endpoint(target, sdk, models.settings.section(ModelSettings))

    class Native:
        name = target.model
        context_window = sdk.context_window

        async def complete(self, prompt: Prompt, on_text: Any = None) -> Reply:
            return await endpoint.send(prompt, on_text or (lambda _: None))

    return Native()
