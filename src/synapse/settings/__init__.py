"""Settings from flags, the environment and config files."""

from synapse.settings.layers import Entry, Settings
from synapse.settings.sections import Section, setting

__all__ = ["Entry", "Section", "Settings", "setting"]
