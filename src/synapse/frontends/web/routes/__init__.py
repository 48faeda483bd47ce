"""Each module here has a `router`, which is mounted under /api behind the token check."""
