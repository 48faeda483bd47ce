"""Media requests, from filing to arrival."""
