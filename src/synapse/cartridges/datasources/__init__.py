"""Read-only tools for Postgres, MySQL, SQLite, Redis and Loki. Each kind is a cartridge, loaded if it has a URL."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from synapse.cartridges.datasources.settings import DataSourceSettings
from synapse.cartridges.datasources.sources import DataSources
from synapse.cartridges.deps import CartridgeDeps
from synapse.core import Cartridge
from synapse.settings import Settings

KINDS = ("postgres", "mysql", "sqlite", "redis", "loki")

_READY = Path(__file__).parent / "ready"
#: Beyond a query's own limit, for connecting.
_GRACE_SECONDS = 30


def configured(settings: Settings) -> list[DataSources]:
    """Return the sources of each kind that has any."""
    given = settings.section(DataSourceSettings)
    kinds = (DataSources(settings, kind, getattr(given, kind), given.timeout) for kind in KINDS)
    return [sources for sources in kinds if sources.all]


def tools_for(sources: DataSources, settings: Settings) -> Sequence[Callable[..., Any]]:
    """Return the tools of one kind, importing only its module."""
    match sources.kind:
        case "postgres":
            from synapse.cartridges.datasources.postgres import PostgresTools

            return PostgresTools(sources).tools
        case "mysql":
            from synapse.cartridges.datasources.mysql import MysqlTools

            return MysqlTools(sources).tools
        case "sqlite":
            from synapse.cartridges.datasources.sqlite import SqliteTools

            return SqliteTools(sources, settings.cwd).tools
        case "redis":
            from synapse.cartridges.datasources.redis import RedisTools

            return RedisTools(sources).tools
    from synapse.cartridges.datasources.loki import LokiTools

    return LokiTools(sources).tools


def load(services: CartridgeDeps) -> list[Cartridge]:
    given, loaded = services.settings.section(DataSourceSettings), []
    for sources in configured(services.settings):
        ready = _READY / sources.kind
        cartridge = Cartridge(sources.kind, sources.instructions, functions=ready if ready.is_dir() else None)
        for function in tools_for(sources, services.settings):
            cartridge.tool(effect="read", role=given.role, timeout=given.timeout + _GRACE_SECONDS)(function)
        loaded.append(cartridge)
    return loaded
