"""The knowledge cartridge: what `synapse ingest` stored, for a model or a function to look up."""

from __future__ import annotations

from pathlib import Path

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.knowledge.tools import KnowledgeTools
from synapse.core import Cartridge
from synapse.embeddings.settings import SearchSettings

_HERE = Path(__file__).parent


def load(services: CartridgeDeps) -> list[Cartridge]:
    cartridge = Cartridge("knowledge", _HERE / "instructions.md", functions=_HERE / "ready")
    manuals = KnowledgeTools(services)
    role = services.settings.section(SearchSettings).role
    for tool in (manuals.search_manuals, manuals.read_manual, manuals.list_manuals):
        cartridge.tool(effect="read", role=role)(tool)
    return [cartridge]
