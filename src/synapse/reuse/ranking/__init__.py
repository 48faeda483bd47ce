"""Ranks the functions that might fit a request."""
