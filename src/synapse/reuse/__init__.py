"""Matches requests to stored functions, ranks those functions, and learns from the model's answers."""

from synapse.reuse.service import Functions

__all__ = ["Functions"]
