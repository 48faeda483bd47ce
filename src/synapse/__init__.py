"""Synapse: a model solves a request once; a sandboxed function answers the repeats."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from synapse.app import Synapse
    from synapse.core import Approval, Assessment, Caller, Cartridge, Context, Event, Result, Steering, Tool
    from synapse.errors import BadArguments, Denied, SynapseError, ToolError, Unavailable
    from synapse.server.stored_synth import StoredSynth
    from synapse.settings import Settings

__all__ = [
    "Approval",
    "Assessment",
    "BadArguments",
    "Caller",
    "Cartridge",
    "Context",
    "Denied",
    "Event",
    "Result",
    "Settings",
    "Steering",
    "StoredSynth",
    "Synapse",
    "SynapseError",
    "Tool",
    "ToolError",
    "Unavailable",
]


def __getattr__(name: str) -> Any:
    # Lazily, so that `synapse --help` and a cartridge's own import stay quick.
    if name in __all__:
        for home in ("errors", "settings", "core", "app", "server.stored_synth"):
            if found := getattr(importlib.import_module(f"synapse.{home}"), name, None):
                return found
    raise AttributeError(f"module 'synapse' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
