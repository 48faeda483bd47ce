"""The dependencies that the application passes to a built-in cartridge."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from synapse.agent.agent import Agent
    from synapse.knowledge.knowledge_base import KnowledgeBase
    from synapse.models import ModelRegistry
    from synapse.policy.secrets import Secrets
    from synapse.settings import Settings
    from synapse.store import Database


@dataclass(frozen=True)
class CartridgeDeps:
    """The argument of `load`. The database is not open yet, so `load` should avoid I/O."""

    settings: Settings
    db: Database
    secrets: Secrets
    models: ModelRegistry
    agent: Agent
    #: The application's one knowledge base, made when it is first needed.
    knowledge: Callable[[], KnowledgeBase]
