"""Synapse as an MCP server: a media service's tools, or the learned functions."""
