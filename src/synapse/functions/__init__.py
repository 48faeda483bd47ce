"""Stored functions: parsing, linking, sandboxing, running and storing them."""
