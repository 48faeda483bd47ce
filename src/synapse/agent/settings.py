"""Settings of the agent's memory."""

from __future__ import annotations

from synapse.settings.sections import Section, setting


class CompactionSettings(Section):
    """Long sessions"""

    tokens: int = setting(
        "SYNAPSE_COMPACT_TOKENS",
        default=100_000,
        minimum=1000,
        doc="A prompt past this size, or past 3/4 of the model's context, has its older part summarised.",
    )
