"""Stored runs and the sessions that group them."""
