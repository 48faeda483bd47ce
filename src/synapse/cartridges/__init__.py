"""The built-in cartridges, one folder each. Each has `load(services)`, which returns its cartridges."""
