"""Settings of embedding and search."""

from __future__ import annotations

from synapse.core.callers import Role
from synapse.settings.sections import Section, setting


class SearchSettings(Section):
    """Search"""

    embedder_url: str | None = setting(
        "SYNAPSE_EMBEDDER_URL",
        doc="The server of an `openai`, `gemini` or `ollama` embedder. Unset: its usual.",
    )
    embedder_api_key: str | None = setting(
        "SYNAPSE_EMBEDDER_API_KEY", secret=True, doc="That server's key. Unset: the provider's own variable."
    )
    reranker: str | None = setting(
        "SYNAPSE_RERANKER",
        doc="A hub name or folder of an ONNX cross-encoder that reorders search results, such as "
        "cross-encoder/ms-marco-MiniLM-L6-v2. Unset: none.",
    )
    role: Role = setting(
        "SYNAPSE_KNOWLEDGE_ROLE", default="moderator", doc="The least role that may search what was ingested."
    )
