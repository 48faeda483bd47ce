"""Ten incidents on real local servers, each investigated from a real Prometheus alert to its cause."""
