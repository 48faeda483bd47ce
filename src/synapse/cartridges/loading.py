"""Load cartridges: the built-in ones, and others by name, file or entry point."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from synapse.cartridges.deps import CartridgeDeps
from synapse.core import Cartridge
from synapse.errors import ConfigError, SynapseError
from synapse.settings import Entry

ENTRY_POINT_GROUP = "synapse.cartridges"

#: Each one's `load` returns nothing where its service is not configured.
BUILTINS = (
    "system",
    "coding",
    "knowledge",
    "prometheus",
    "containers",
    "datasources",
    "ssh",
    "alerts",
    "media",
    "mcp",
)


def load_cartridges(
    services: CartridgeDeps, wanted: Iterable[Cartridge | str | Path], *, builtins: bool
) -> list[Cartridge]:
    """Load the built-in, configured and requested cartridges, except those that are switched off."""
    settings = services.settings
    configured = settings.table("cartridges")
    off = {name for name, entry in configured.items() if entry.value is False}
    names = [name for name in BUILTINS if builtins and name not in off]
    loaded = [c for name in names for c in _builtin(services, name) if c.name not in off]
    asked: list[Cartridge | str | Path] = []
    for name, entry in configured.items():
        if entry.value is True:
            asked.append(name)
        elif isinstance(entry.value, str):
            asked.append(entry.path(entry.value) if _is_path(entry.value) else entry.value)
        elif entry.value is not False:
            asked += _described(services, name, entry)
    for item in dict.fromkeys([*asked, *wanted]):
        if isinstance(item, Cartridge):
            loaded.append(item)
        elif _is_path(item):
            loaded += _from_file(settings.cwd / Path(item).expanduser())
        elif item not in names and all(cartridge.name != item for cartridge in loaded):
            loaded += _by_name(services, str(item))
    return list(dict.fromkeys(loaded))


def _is_path(item: str | Path) -> bool:
    return isinstance(item, Path) or item.endswith(".py") or "/" in item


def _builtin(services: CartridgeDeps, name: str) -> list[Cartridge]:
    cartridges: list[Cartridge] = list(importlib.import_module(f"synapse.cartridges.{name}").load(services))
    for cartridge in cartridges:
        cartridge.built_in = True
    return cartridges


def _described(services: CartridgeDeps, name: str, entry: Entry) -> list[Cartridge]:
    if not isinstance(entry.value, dict) or "openapi" not in entry.value:
        raise ConfigError(
            f'{entry.file}: cartridge "{name}" must be true, false, a path, or an object with "openapi".'
        )
    from synapse.cartridges import openapi

    return [openapi.load_service(services, name, entry)]


def _by_name(services: CartridgeDeps, name: str) -> list[Cartridge]:
    if name in BUILTINS:
        return _builtin(services, name)
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        known = ", ".join(sorted({*BUILTINS, *installed.names}))
        raise ConfigError(f"There is no cartridge named {name}. Give a .py file, or one of: {known}.")
    try:
        found: Any = installed[name].load()
        found = found() if callable(found) else found
    except Exception as error:
        raise ConfigError(f"The {name} cartridge failed to load: {type(error).__name__}: {error}") from error
    return [found] if isinstance(found, Cartridge) else _held_by(found, f"The entry point {name}")


def _from_file(file: Path) -> list[Cartridge]:
    return _held_by(import_file(file), str(file))


def _held_by(holder: Any, name: str) -> list[Cartridge]:
    items = holder if isinstance(holder, list | tuple) else vars(holder).values()
    if found := [item for item in items if isinstance(item, Cartridge)]:
        return found
    raise ConfigError(f'{name} holds no cartridge. Add one: cartridge = Cartridge("name").')


def import_file(file: Path) -> Any:
    """Import a user's Python file, once for each version of it."""
    file = file.resolve()
    if not file.is_file():
        raise ConfigError(f"{file} does not exist.")
    name = f"synapse_user_{abs(hash((file, file.stat().st_mtime_ns)))}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ConfigError(f"{file} is not a Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        cause = error if isinstance(error, SynapseError) else f"{type(error).__name__}: {error}"
        raise ConfigError(f"{file} failed to load: {cause}") from error
    return module
