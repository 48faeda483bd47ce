"""The knowledge cartridge: what `synapse ingest` stored, for a model or a function to look up."""

from __future__ import annotations

from pathlib import Path

from synapse.cartridges.deps import Services
from synapse.cartridges.knowledge.tools import Manuals
from synapse.core import Cartridge
from synapse.embeddings.settings import SearchSettings

_HERE = Path(__file__).parent


def load(services: Services) -> list[Cartridge]:
    cartridge = Cartridge("knowledge", _HERE / "instructions.md", functions=_HERE / "ready")
    manuals = Manuals(services)
    role = services.settings.section(SearchSettings).role
    for tool in (manuals.search_manuals, manuals.read_manual, manuals.list_manuals):
        cartridge.tool(effect="read", role=role)(tool)
    return [cartridge]
