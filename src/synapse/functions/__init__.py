"""Defining, sandboxing, binding, ranking and trusting functions."""

from synapse.functions.service import Functions

__all__ = ["Functions"]
