"""Chooses an application's models from its settings, opens them on first use and closes them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import cached_property

from synapse.models.messages import Model
from synapse.models.resolution import ModelConfig, ModelResolver
from synapse.models.router import TASK_TYPES, Route, classify
from synapse.models.settings import RouterSettings
from synapse.settings import Settings


class ModelRegistry:
    """Routes requests to models, and opens them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        #: Asks the user before a local model is downloaded. None if there is nobody to ask.
        self.confirm_download: Callable[[str], Awaitable[bool]] | None = None
        self._open: dict[ModelConfig, Model] = {}
        self._opening: dict[ModelConfig, asyncio.Lock] = {}
        self._resources = AsyncExitStack()

    @cached_property
    def targets(self) -> ModelResolver:
        return ModelResolver(self.settings)

    def route(self, request: str, name: str | None = None) -> Route:
        """Choose the model for a request. Naming one turns routing off."""
        return self.route_task(*classify(request), name=name)

    def route_task(self, kind: str, confidence: float = 1.0, *, name: str | None = None) -> Route:
        """Choose the model for a known type of task, such as a specialist's."""
        config = self.settings.section(RouterSettings)
        target, note = self.targets.resolve(name), ""
        if not name and config.auto_route and kind in TASK_TYPES and (wanted := getattr(config, kind)):
            routed = self.targets.for_task(wanted)
            if routed.lacks_key:
                note = (
                    f"The {kind} model, {wanted}, needs {routed.provider.key_variable}, which is not set. "
                    f"Using {target.model or target.provider.title}."
                )
            else:
                target = routed
        return Route(kind, confidence, target.model or None, target.provider.name, note)

    async def get(self, name: str | None = None, provider: str | None = None) -> Model:
        """Open a model, by default the main one. Raise `NoModel` if none is set up."""
        target = self.targets.resolve(name, provider)
        if target not in self._open:
            target.check()
            async with self._opening.setdefault(target, asyncio.Lock()):
                if target not in self._open:
                    from synapse.models.factory import open_model

                    self._open[target] = await open_model(
                        target, self.settings, self.confirm_download, self._resources
                    )
        return self._open[target]

    async def close(self) -> None:
        """Close connections and stop the local model."""
        self._open.clear()
        self._opening.clear()
        await self._resources.aclose()
