"""Defining, sandboxing, binding, ranking and trusting functions."""

from synapse.reuse.service import Functions

__all__ = ["Functions"]
