"""Check each data source for `synapse doctor`."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from synapse.cartridges.datasources import configured, tools_for
from synapse.core.health import Check
from synapse.core.threads import in_thread
from synapse.errors import SynapseError
from synapse.settings import Settings


async def check(settings: Settings) -> list[Check]:
    probes = []
    for sources in configured(settings):
        [tool] = [
            each
            for each in tools_for(sources, settings)
            if each.__name__.endswith(("_schema", "_info", "_labels"))
        ]
        probes += [_probe(sources.kind, name, tool) for name in sources.all]
    return list(await asyncio.gather(*probes))


async def _probe(kind: str, name: str, tool: Callable[..., Any]) -> Check:
    try:
        found = await (
            tool(source=name) if inspect.iscoroutinefunction(tool) else in_thread(tool, source=name)
        )
    except SynapseError as error:
        return Check(kind, "fail", str(error))
    if kind == "redis":
        return Check(kind, "ok", f"{name} is Redis {found['info'].get('redis_version')}.")
    return Check(kind, "ok", f"{'Labels' if kind == 'loki' else 'Tables'} in {name}: {found['total']}.")
