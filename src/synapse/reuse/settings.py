"""Settings of learning, beside the error budget, the embedder and the ranker."""

from __future__ import annotations

from synapse.settings.sections import Section, setting


class FunctionSettings(Section):
    """Functions"""

    distill: bool = setting(
        "SYNAPSE_DISTILL",
        default=True,
        doc="After a model has solved like requests three times with read-only tools, ask it for a function.",
    )
