"""The knowledge cartridge: what `synapse ingest` stored, for a model or a function to look up."""

from __future__ import annotations

from pathlib import Path

from synapse.cartridges.deps import CartridgeDeps
from synapse.cartridges.knowledge.tools import KnowledgeTools
from synapse.core import Cartridge, Context
from synapse.embeddings.settings import SearchSettings

_HERE = Path(__file__).parent


def load(services: CartridgeDeps) -> list[Cartridge]:
    cartridge = Cartridge("knowledge", _HERE / "instructions.md", functions=_HERE / "ready")
    manuals = KnowledgeTools(services)
    role = services.settings.section(SearchSettings).role

    async def has_documents(_: Context) -> bool:
        from synapse.knowledge import documents

        return await services.db.read(documents.any_ingested)

    for tool in (manuals.search_manuals, manuals.read_manual, manuals.list_manuals):
        cartridge.tool(effect="read", role=role, is_set_up=has_documents)(tool)
    return [cartridge]
