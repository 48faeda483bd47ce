"""Which functions might fit a request."""
