"""Synths: agents as state machines, written in YAML."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from synapse.synth.errors import (
        DefinitionError,
        InputError,
        InputWarning,
        TransitionError,
        TransitionFailed,
    )
    from synapse.synth.events import YieldTasks
    from synapse.synth.machine import Synth
    from synapse.synth.object_store import ObjectStore
    from synapse.synth.qdrant import QdrantRAG
    from synapse.synth.rag import RAG, RAGConfig
    from synapse.synth.tools import Tool
    from synapse.synth.user_defined_functions import udf

__all__ = [
    "RAG",
    "DefinitionError",
    "InputError",
    "InputWarning",
    "ObjectStore",
    "QdrantRAG",
    "RAGConfig",
    "Synth",
    "Tool",
    "TransitionError",
    "TransitionFailed",
    "YieldTasks",
    "udf",
]

# Synapse imports this package at start-up when synths are configured, so names load on first use.
_MODULES = {
    **dict.fromkeys(("DefinitionError", "InputError", "InputWarning"), "errors"),
    **dict.fromkeys(("TransitionError", "TransitionFailed"), "errors"),
    **dict.fromkeys(("RAG", "RAGConfig"), "rag"),
    "ObjectStore": "object_store",
    "QdrantRAG": "qdrant",
    "Synth": "machine",
    "Tool": "tools",
    "YieldTasks": "events",
    "udf": "user_defined_functions",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
