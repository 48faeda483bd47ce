"""Settings of learning. The error budget, the embedder and the ranker are set elsewhere."""

from __future__ import annotations

from synapse.settings.sections import Section, setting


class FunctionSettings(Section):
    """Functions"""

    generate_hints: bool = setting(
        "SYNAPSE_GENERATE_HINTS",
        default=True,
        doc="When a function is defined without hints, ask the model for them in one background call.",
    )
    distill: bool = setting(
        "SYNAPSE_DISTILL",
        default=True,
        doc="After a model has solved like requests three times with read-only tools, ask it for a function.",
    )
