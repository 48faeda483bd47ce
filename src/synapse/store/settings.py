"""The cache's settings."""

from __future__ import annotations

from synapse.settings.sections import Section, setting


class CacheSettings(Section):
    """Redis"""

    enabled: bool = setting(
        "REDIS_ENABLED", default=False, doc="Cache embeddings, search results and hot sessions in Redis."
    )
    url: str = setting("REDIS_URL", default="redis://127.0.0.1:6379/0", secret=True, doc="Where Redis is.")
