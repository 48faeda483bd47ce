"""Reuse through the public `ask()`: answered and wrong, repeats, ranking and scale."""
