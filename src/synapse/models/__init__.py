"""Model providers, the JSON proxy, the router and history. No SDK is imported until a model is needed."""

from synapse.models.registry import ModelRegistry
from synapse.models.router import Route

__all__ = ["ModelRegistry", "Route"]
