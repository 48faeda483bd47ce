"""Benchmarks of the log tools: their accuracy on public logs, and their speed and memory on large ones."""
