"""Settings of investigations: their tools and their limits."""

from synapse.settings import Section, setting


class AlertSettings(Section):
    """Investigations"""

    tools: tuple[str, ...] = setting(
        "SYNAPSE_ALERT_TOOLS",
        default=(),
        doc="More cartridges or tools that investigations may use, as globs. `!glob` takes some away.",
    )
    concurrency: int = setting(
        "SYNAPSE_ALERT_CONCURRENCY", default=4, minimum=1, doc="Kinds of alert investigated at once."
    )
    per_hour: int = setting(
        "SYNAPSE_ALERTS_PER_HOUR", default=100, minimum=0, doc="Alerts investigated in an hour."
    )
    per_name: int = setting(
        "SYNAPSE_ALERTS_PER_NAME", default=25, minimum=1, doc="How many of those may share one name."
    )
