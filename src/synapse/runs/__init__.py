"""The runner, and the stored runs, sessions and events that it writes."""
