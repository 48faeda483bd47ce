"""Check the embedder, the reranker and the knowledge base for `synapse doctor`."""

from __future__ import annotations

from synapse.core.health import Check
from synapse.core.threads import in_thread
from synapse.embeddings.settings import SearchSettings
from synapse.errors import Unavailable
from synapse.knowledge.knowledge_base import KnowledgeBase, open_knowledge
from synapse.settings import Settings


async def check(settings: Settings) -> list[Check]:
    async with open_knowledge(settings) as base:
        return [await _embedder(base), *await _reranker(base), await _contents(base)]


async def _embedder(base: KnowledgeBase) -> Check:
    if not base.embeddings:
        return Check("embedder", "ok", "SYNAPSE_EMBEDDER is none: search uses keywords only.")
    try:
        vectors = await base.embeddings.embedder.embed(["probe"])
    except Unavailable as error:
        # Synapse works without the default one, which a machine with no network cannot fetch.
        return Check("embedder", "fail" if base.settings.reuse.embedder else "warn", str(error))
    return Check("embedder", "ok", f"{base.embeddings.embedder.name}, {vectors.shape[1]} dimensions.")


async def _reranker(base: KnowledgeBase) -> list[Check]:
    if not base.reranker:
        return []
    try:
        await in_thread(base.reranker.get)
    except Unavailable as error:
        return [Check("reranker", "fail", str(error))]
    return [Check("reranker", "ok", str(base.settings.section(SearchSettings).reranker))]


async def _contents(base: KnowledgeBase) -> Check:
    if not (origins := await base.origins()):
        return Check("knowledge", "ok", "Nothing has been ingested.")
    held = f"{sum(o.documents for o in origins):,} documents in {sum(o.chunks for o in origins):,} chunks."
    if base.embeddings and (missing := len(await base.embeddings.missing())):
        return Check(
            "knowledge", "warn", f"{held} {missing:,} lack a vector. Run `synapse knowledge reindex`."
        )
    if base.embeddings and base.db.postgres:
        from synapse.knowledge.vectors import has_pgvector

        if not await in_thread(has_pgvector, base.db):
            advice = "Postgres lacks pgvector, so each process holds the vectors in memory. Install it."
            return Check("knowledge", "warn", f"{held} {advice}")
    return Check("knowledge", "ok", held)
