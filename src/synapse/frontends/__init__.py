"""Frontends turn input into calls and events into output."""
