"""The loop, the planner and specialists."""
